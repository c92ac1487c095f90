"""Running ONNX models, and writing a network as one, node by node."""

import numpy as np
import onnxruntime
from onnx import NodeProto, TensorProto, helper, numpy_helper


def open_session(model: bytes) -> onnxruntime.InferenceSession:
    """An ONNX model, ready to run on one core."""
    options = onnxruntime.SessionOptions()
    # The cores work on different pictures instead, so results do not depend on their number.
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # a plan for each input shape would pile up
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


class Graph:
    """Its input `images` is uint8 RGB, (n, height, width, 3)."""

    def __init__(self) -> None:
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: str | np.ndarray, **attributes: object) -> str:
        """Apply an operator to named values and constants, and return its output's name."""
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        output = f"value{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))  # type: ignore[arg-type]
        return output

    def session(self, outputs: list[str]) -> onnxruntime.InferenceSession:
        """The graph, ready to run and give these float32 values."""
        model = helper.make_model(
            helper.make_graph(
                self._nodes,
                "network",
                [helper.make_tensor_value_info("images", TensorProto.UINT8, ["n", "h", "w", 3])],
                [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
                self._constants,
            ),
            opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)],
            ir_version=8,
        )
        return open_session(model.SerializeToString())

    def _constant(self, value: np.ndarray) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value, order="C"), name))
        return name
