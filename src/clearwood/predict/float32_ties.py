"""A float32 that is a threshold, but for its rounding, must take the threshold's own branch."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood.ensemble.ensemble import Ensemble
from clearwood.table.float32 import Floats, least_meant, singles_of
from clearwood.table.sparse import SparseColumn


def has_singles(encoded: Floats | Sequence[Any]) -> bool:
    columns = [encoded] if isinstance(encoded, np.ndarray) else encoded
    return any(map(_is_single, columns))


class Ties:
    """For each feature, the thresholds that round up to a float32, which would then pass them."""

    def __init__(self, ensemble: Ensemble) -> None:
        tests = np.concatenate([tree.tests for tree in ensemble.trees])
        thresholds, singles = tests["threshold"], singles_of(tests["threshold"])
        tests = tests[(least_meant(singles) <= thresholds) & (thresholds < singles)]
        self._thresholds = {
            feature: np.unique(tests["threshold"][tests["feature"] == feature])
            for feature in np.unique(tests["feature"]).tolist()
        }

    def settled(self, encoded: Floats | Sequence[Any]) -> Floats | Sequence[Any]:
        """The same rows, with each such float32 replaced by its threshold."""
        if not self._thresholds:
            return encoded
        columns = list(encoded.T if isinstance(encoded, np.ndarray) else encoded)
        for feature, thresholds in self._thresholds.items():
            if _is_single(column := columns[feature]):
                values = _settled(_stored(column), thresholds)
                is_sparse = isinstance(column, SparseColumn)
                columns[feature] = replace(column, stored=values) if is_sparse else values
        return columns


def _is_single(column: Any) -> bool:
    """A streamed column is left alone: it is the training table's, and is read only in pieces."""
    return isinstance(values := _stored(column), np.ndarray) and values.dtype == np.float32


def _stored(column: Any) -> Any:
    return column.stored if isinstance(column, SparseColumn) else column


def _settled(values: NDArray[np.float32], thresholds: Floats) -> NDArray[Any]:
    singles = singles_of(thresholds)
    places = singles.searchsorted(values).clip(max=len(singles) - 1)
    return np.where(singles[places] == values, thresholds[places], values)
