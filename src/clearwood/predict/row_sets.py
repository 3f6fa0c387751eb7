"""A set of rows as a vector with a bit for each, which kernels combine with &, | and ^."""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba.extending import lower_builtin, type_callable
from numpy.typing import NDArray

from clearwood.runtime.llvm.vectors import Vector, loader

N_WORDS = 16
BLOCK = 64 * N_WORDS  # rows

RowSets = NDArray[np.uint64]  # (sets, N_WORDS)


class _RowSet(Vector):
    layout = ir.VectorType(ir.IntType(64), N_WORDS)


_ROW_SET = _RowSet()
load = loader(_ROW_SET)


def _define(operation: Any, instruction: str) -> None:
    def signature_for(left: Any, right: Any) -> Any:
        return _ROW_SET if left == right == _ROW_SET else None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments)

    type_callable(operation)(lambda _: signature_for)
    lower_builtin(operation, _RowSet, _RowSet)(emit)


_define(operator.and_, "and_")
_define(operator.or_, "or_")
_define(operator.xor, "xor")
