"""Writing a network as an ONNX model, node by node."""

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper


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

    def model(self, outputs: list[str]) -> bytes:
        """The graph as a model that gives these float32 values."""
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
        return model.SerializeToString()

    def _constant(self, value: np.ndarray) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value, order="C"), name))
        return name
