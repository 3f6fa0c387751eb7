"""Building a graph one operator at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

_MACHINE_LEARNING = ("LabelEncoder", "TreeEnsemble")


class Graph:
    def __init__(self, input_names: Sequence[str]) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._prefix = "_"
        while any(name.startswith(self._prefix) for name in input_names):
            self._prefix += "_"

    def add(self, operator: str, *operands: Any, output: str = "", **attributes: Any) -> str:
        """An operand is the name of a result, or else a constant. Gives the new result's name."""
        names = [each if isinstance(each, str) else self._constant(each) for each in operands]
        output = output or f"{self._prefix}{operator}{len(self.nodes)}"
        domain = "ai.onnx.ml" if operator in _MACHINE_LEARNING else None
        tensors = {
            name: numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
            for name, value in attributes.items()
        }
        self.nodes.append(helper.make_node(operator, names, [output], domain=domain, **tensors))
        return output

    def sorted(self, rows: str, width: int) -> tuple[str, str]:
        """Each row in rising order, and where each value was."""
        values = self.add("TopK", rows, [width], axis=1, largest=0)
        self.nodes[-1].output.append(f"{values}_places")
        return values, f"{values}_places"

    def first_true(self, rows: str, keeps_axis: bool = False) -> str:
        ones = self.add("Cast", rows, to=TensorProto.INT32)
        return self.add("ArgMax", ones, axis=1, keepdims=int(keeps_axis))

    def _constant(self, value: Any) -> str:
        name = f"{self._prefix}constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name
