"""Each value as a small integer that keeps its order. Growing a tree needs nothing more."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood.dataset.dataset import Dataset
from clearwood.dataset.schema import Schema
from clearwood.runtime.kernel import Flags, Floats, Ints, kernel
from clearwood.runtime.llvm.vectors import aligned_zeros
from clearwood.runtime.threads import map_on_threads
from clearwood.table.column import Kind

Bytes = NDArray[np.uint8]

BYTE_CODES = 256
BLOCK_BITS = 5
BLOCK = 1 << BLOCK_BITS  # narrow features whose codes may also be held side by side, for each row


class Columns(NamedTuple):
    """(features, rows) in two arrays: features whose codes fit a byte, and the rest."""

    narrow: NDArray[np.uint8]
    wide: NDArray[np.uint32]


class StoredCodes(NamedTuple):
    """The codes of sparse features, which are in no column. Only unusual ones are stored."""

    usual_codes: Ints  # per feature; -1 for one that is not sparse
    starts: Ints  # of each feature's cells, and then the end of the last
    rows: NDArray[np.uint32]
    codes: Bytes

    @classmethod
    def none(cls, n_features: int) -> "StoredCodes":
        starts = np.zeros(n_features + 1, np.int64)
        return cls(np.full(n_features, -1), starts, np.empty(0, np.uint32), np.empty(0, np.uint8))


@dataclass(frozen=True, eq=False)
class Codes:
    columns: Columns
    n_codes: Ints  # per feature; this is also the code of a missing value
    places: Ints  # each feature's index in `narrow` or in `wide`
    is_category: Flags  # such a feature keeps its own codes
    # For each code of each number in turn: the value of a rank, or the upper edge of a bin.
    values: Floats
    first_values: Ints
    are_bins: bool
    stored: StoredCodes
    only_by_row: Bytes | None = None  # to save memory; `narrow` is then empty

    @classmethod
    def unfilled(
        cls,
        schema: Schema,
        values: Sequence[Floats],
        n_rows: int,
        are_bins: bool,
        only_by_row: bool = False,
    ) -> "Codes":
        """`values` has an array for each feature, empty for categories."""
        lengths = np.array([len(each) for each in values], np.int64)
        n_codes = lengths + np.array([len(feature.labels) for feature in schema.features], np.int64)
        is_wide = n_codes >= BYTE_CODES
        places = np.where(is_wide, np.cumsum(is_wide), np.cumsum(~is_wide)) - 1
        n_narrow = int(np.count_nonzero(~is_wide))
        columns = Columns(
            np.empty((0 if only_by_row else n_narrow, n_rows), np.uint8),
            np.empty((np.count_nonzero(is_wide), n_rows), np.uint32),
        )
        return cls(
            columns=columns,
            n_codes=n_codes,
            places=places,
            is_category=np.array([feature.kind is Kind.CATEGORY for feature in schema.features]),
            values=np.concatenate(values),
            first_values=np.cumsum(lengths) - lengths,
            are_bins=are_bins,
            stored=StoredCodes.none(len(n_codes)),
            only_by_row=new_blocks(n_narrow, n_rows) if only_by_row else None,
        )

    def of(self, feature: int) -> NDArray[np.unsignedinteger]:
        narrow, wide = self.columns
        place = self.places[feature]
        if (usual_code := self.stored.usual_codes[feature]) >= 0:
            cells = slice(*self.stored.starts[feature : feature + 2])
            column = np.full(narrow.shape[1], usual_code, np.uint8)
            column[self.stored.rows[cells]] = self.stored.codes[cells]
            return column
        if self.n_codes[feature] >= BYTE_CODES:
            return np.asarray(wide[place])
        if self.only_by_row is None:
            return np.asarray(narrow[place])
        return self.only_by_row[place // BLOCK, place % BLOCK :: BLOCK][: wide.shape[1]]

    @cached_property
    def by_row(self) -> Bytes:
        """The narrow codes as (blocks, rows * BLOCK)."""
        return blocks_of(self.columns.narrow) if self.only_by_row is None else self.only_by_row

    @property
    def most_categories(self) -> int:
        return int(self.n_codes[self.is_category].max(initial=2))


def new_blocks(n_narrow: int, n_rows: int) -> Bytes:
    """With two spare rows, as a group that starts within a block reads a whole block's length."""
    return aligned_zeros((max(-(-n_narrow // BLOCK), 1), (n_rows + 2) * BLOCK), np.uint8)


def blocks_of(columns: Bytes) -> Bytes:
    """From (features, rows) to (blocks, rows * BLOCK)."""
    blocks = new_blocks(*columns.shape)
    for index, block in enumerate(blocks):
        _transpose(columns[index * BLOCK :][:BLOCK], block)
    return blocks


@kernel
def _transpose(columns: Bytes, out: Bytes) -> None:
    for start in range(0, columns.shape[1], 512):
        for feature in range(len(columns)):
            column = columns[feature][start : start + 512]
            rows = out[start * BLOCK + feature :]
            for row in range(len(column)):
                rows[row * BLOCK] = column[row]


def rank(dataset: Dataset, n_threads: int = 1) -> Codes:
    """Lossless codes: each value's rank within its column. `bins` has the coarse ones."""
    features = dataset.schema.features

    def rank_column(index: int) -> tuple[NDArray[np.float64], NDArray[np.unsignedinteger]]:
        # Adding zero turns -0.0 into 0.0, so that row order cannot decide which one is kept.
        values = np.add(dataset.features[index], 0.0, dtype=np.float64)
        if features[index].kind is Kind.CATEGORY:
            n_codes = len(features[index].labels)
            distinct = np.empty(0)
            ranks = np.nan_to_num(values, nan=n_codes).astype(np.intp)
        else:
            distinct, ranks = np.unique(values, return_inverse=True)  # one NaN, last
            distinct = distinct[~np.isnan(distinct)]
            n_codes = len(distinct)
        return distinct, ranks.astype(np.min_scalar_type(n_codes))

    ranked = list(map_on_threads(rank_column, range(len(features)), n_threads))
    codes = Codes.unfilled(dataset.schema, [each[0] for each in ranked], dataset.n_rows, False)
    for index, (_, ranks) in enumerate(ranked):
        codes.of(index)[:] = ranks
    return codes
