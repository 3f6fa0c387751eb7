"""What a model records of a training column, and the numbers that its trees test."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood.dataset.encoding.ranges import exceeds_fractions, rough_range
from clearwood.dataset.encoding.unused_labels import without_unused_labels
from clearwood.errors import ClearwoodError
from clearwood.limits import MAX_CATEGORIES, require_at_most
from clearwood.runtime.peers import Peers
from clearwood.table.cells import Cells
from clearwood.table.column import Column, Kind
from clearwood.table.partitions import as_shared_categories

_EXACT_INTEGERS = 2**53


def encode_for_training(
    name: str, cells: Cells, peers: Peers
) -> tuple[Column, NDArray[np.floating[Any]]]:
    stand_ins: tuple[int, ...] = ()
    if cells.kind is Kind.CATEGORY:
        cells, stand_ins = without_unused_labels(as_shared_categories(cells, peers), peers)
        subject = f"Column {name!r} has"
        advice = "Leave it out, or merge the rare ones."
        require_at_most(MAX_CATEGORIES, len(cells.labels), subject, "categories", advice)
    elif cells.kind is Kind.NUMBER:
        _refuse_merged_integers(name, cells, peers)
    column = Column(
        name,
        cells.kind,
        cells.labels,
        had_missing=peers.count(cells.n_missing) > 0,
        convention=cells.convention,
        is_ordered=cells.is_ordered,
        rough_range=rough_range(cells, peers),
        exceeds_fractions=exceeds_fractions(cells, peers),
        stand_ins=stand_ins,
    )
    return column, cells.floats()


def _refuse_merged_integers(name: str, cells: Cells, peers: Peers) -> None:
    integers = np.empty(0, np.int64) if cells.values.dtype.kind == "f" else cells.known()
    largest = max(-int(integers.min(initial=0)), int(integers.max(initial=0)))
    if peers.count(largest > _EXACT_INTEGERS):
        distinct = peers.distinct(integers)
        if len(np.unique(distinct.astype(np.float64))) < len(distinct):
            raise ClearwoodError(
                f"Column {name!r} has integers beyond 2^53 that are too close to tell apart as "
                "floating-point numbers. Subtract a constant, or list the column in `categorical`."
            )
