"""Routing float32 values that equal a threshold but for their rounding.

The float32 nearest 0.1 is 0.10000000149, so it would fail the test `value <= 0.1`. Such a value is
replaced by the threshold before it is routed.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood.ensemble.ensemble import Ensemble
from clearwood.table.float32 import Floats, least_meant, singles_of
from clearwood.table.sparse import SparseColumn


def has_float32(encoded: Floats | Sequence[Any]) -> bool:
    columns = [encoded] if isinstance(encoded, np.ndarray) else encoded
    return any(map(_is_float32, columns))


class Float32Ties:
    """For each feature, the thresholds whose nearest float32 lies just above them."""

    def __init__(self, ensemble: Ensemble) -> None:
        tests = np.concatenate([tree.tests for tree in ensemble.trees])
        thresholds = tests["threshold"]
        rounded = singles_of(thresholds)
        tests = tests[(least_meant(rounded) <= thresholds) & (thresholds < rounded)]
        self._thresholds = {
            feature: np.unique(tests["threshold"][tests["feature"] == feature])
            for feature in np.unique(tests["feature"]).tolist()
        }

    def snap(self, encoded: Floats | Sequence[Any]) -> Floats | Sequence[Any]:
        """The same rows, with each such float32 replaced by its threshold."""
        if not self._thresholds:
            return encoded
        columns = list(encoded.T if isinstance(encoded, np.ndarray) else encoded)
        for feature, thresholds in self._thresholds.items():
            if _is_float32(column := columns[feature]):
                values = _snapped(_stored(column), thresholds)
                is_sparse = isinstance(column, SparseColumn)
                columns[feature] = replace(column, stored=values) if is_sparse else values
        return columns


def _is_float32(column: Any) -> bool:
    """A streamed column is left alone: it is the training table's, and is read only in pieces."""
    return isinstance(values := _stored(column), np.ndarray) and values.dtype == np.float32


def _stored(column: Any) -> Any:
    return column.stored if isinstance(column, SparseColumn) else column


def _snapped(values: NDArray[np.float32], thresholds: Floats) -> NDArray[Any]:
    rounded = singles_of(thresholds)
    places = rounded.searchsorted(values).clip(max=len(rounded) - 1)
    return np.where(rounded[places] == values, thresholds[places], values)
