"""YuNet's published graph, with its heads merged.

At each stride, four heads of 1, 1, 4 and 10 channels read the same features. As one head of 16 they
give the same numbers in a quarter of the steps, and fill the processor's vectors.
"""

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper, numpy_helper

HEADS = ("cls", "obj", "bbox", "kps")


def with_merged_heads(published: bytes, strides: tuple[int, ...]) -> bytes:
    """A model with an output (n, 16, rows, columns) for each stride, whose scores are logits."""
    model = onnx.load_from_string(published)
    graph = model.graph
    makers = {node.output[0]: node for node in graph.node}
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}

    def convolution_before(name: str) -> NodeProto:
        node = makers[name]
        return node if node.op_type == "Conv" else convolution_before(node.input[0])

    def merged(layers: list[NodeProto], source: str, name: str, group: int) -> str:
        inputs = [source, f"{name}.weight", f"{name}.bias"]
        for place in (1, 2):
            constants[inputs[place]] = np.concatenate([constants[n.input[place]] for n in layers])
        pads = [constants[inputs[1]].shape[-1] // 2] * 4
        makers[name] = helper.make_node("Conv", inputs, [name], group=group, pads=pads)
        return name

    outputs = []
    for stride in strides:
        depthwise = [convolution_before(f"{head}_{stride}") for head in HEADS]
        pointwise = [makers[layer.input[0]] for layer in depthwise]
        mixed = merged(pointwise, pointwise[0].input[0], f"mixed_{stride}", group=1)
        outputs.append(merged(depthwise, mixed, f"cells_{stride}", group=16))

    needed = set(outputs)
    for name in reversed(makers):
        needed.update(makers[name].input if name in needed else ())
    smaller = helper.make_graph(
        [node for name, node in makers.items() if name in needed],
        "yunet",
        graph.input,
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
        [numpy_helper.from_array(values, k) for k, values in constants.items() if k in needed],
    )
    model.graph.CopyFrom(smaller)
    return model.SerializeToString()
