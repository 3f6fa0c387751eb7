"""Each value as a small integer that keeps its order. Growing a tree needs nothing more."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood.data.schema import Kind, Schema

BYTE_CODES = 256


class Columns(NamedTuple):
    """(features, rows) in two arrays: features whose codes fit a byte, and the rest."""

    narrow: NDArray[np.uint8]
    wide: NDArray[np.uint32]


@dataclass(frozen=True, eq=False)
class Codes:
    columns: Columns
    n_codes: NDArray[np.int64]  # per feature; this is also the code of a missing value
    places: NDArray[np.int64]  # each feature's index in `narrow` or in `wide`
    is_category: NDArray[np.bool_]  # such a feature keeps its own codes
    # For each code of each number in turn: the value of a rank, or the upper edge of a bin.
    values: NDArray[np.float64]
    first_values: NDArray[np.int64]
    are_bins: bool

    @classmethod
    def unfilled(
        cls, schema: Schema, values: Sequence[NDArray[np.float64]], n_rows: int, are_bins: bool
    ) -> "Codes":
        """`values` has an array for each feature, empty for categories."""
        lengths = np.array([len(each) for each in values], np.int64)
        n_codes = lengths + np.array([len(feature.labels) for feature in schema.features], np.int64)
        is_wide = n_codes >= BYTE_CODES
        places = np.where(is_wide, np.cumsum(is_wide), np.cumsum(~is_wide)) - 1
        columns = Columns(
            np.empty((np.count_nonzero(~is_wide), n_rows), np.uint8),
            np.empty((np.count_nonzero(is_wide), n_rows), np.uint32),
        )
        is_category = np.array([feature.kind is Kind.CATEGORY for feature in schema.features])
        first_values = np.cumsum(lengths) - lengths
        return cls(
            columns, n_codes, places, is_category, np.concatenate(values), first_values, are_bins
        )

    def of(self, feature: int) -> NDArray[np.unsignedinteger]:
        is_wide = self.n_codes[feature] >= BYTE_CODES
        return np.asarray(
            (self.columns.wide if is_wide else self.columns.narrow)[self.places[feature]]
        )

    @property
    def most_categories(self) -> int:
        return int(self.n_codes[self.is_category].max(initial=2))
