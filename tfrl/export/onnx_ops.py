"""TensorFlow operations that stock Keras layers emit, and that tf2onnx does not translate."""

import functools
from typing import Any

import numpy as np
from tf2onnx import utils
from tf2onnx.handler import tf_op


@functools.cache
def register() -> None:
    """Teach them to tf2onnx, which takes a handler as a class with a method for each opset."""

    @tf_op(["Erfc", "Expm1"])
    class OneApart:
        """GELU needs `erfc(x) = 1 - erf(x)`, and CELU `expm1(x) = exp(x) - 1`."""

        @classmethod
        def version_9(cls, graph: Any, node: Any, **_: object) -> None:
            dtype = utils.map_onnx_to_numpy_type(graph.get_dtype(node.input[0]))
            one = graph.make_const(utils.make_name("one"), np.ones((), dtype)).output[0]
            is_erfc = node.type == "Erfc"
            inner = graph.make_node("Erf" if is_erfc else "Exp", node.input).output[0]
            node.type = "Sub"
            graph.replace_inputs(node, [one, inner] if is_erfc else [inner, one])
