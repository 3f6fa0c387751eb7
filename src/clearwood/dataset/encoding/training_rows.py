"""What a model records of a training column, and the numbers that its trees test."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood.dataset.encoding.ranges import exceeds_fractions, rough_range
from clearwood.dataset.encoding.zones import utc_offsets
from clearwood.errors import ClearwoodError
from clearwood.limits import MAX_CATEGORIES, require_at_most
from clearwood.runtime.peers import Peers
from clearwood.table.cells import Cells, Unused, categories
from clearwood.table.column import Column, Kind
from clearwood.table.partitions import as_shared_categories

_EXACT_INTEGERS = 2**53


def encode_for_training(
    name: str, cells: Cells, peers: Peers
) -> tuple[Column, NDArray[np.floating[Any]]]:
    stand_ins: tuple[int, ...] = ()
    given = cells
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
        utc_offsets=utc_offsets(cells.zone),
        is_text=given.is_text,
        is_free_text=given.is_free_text,
        is_identifier=given.is_identifier,
    )
    return column, cells.floats()


def _refuse_merged_integers(name: str, cells: Cells, peers: Peers) -> None:
    integers = np.empty(0, np.int64) if cells.values.dtype.kind == "f" else cells.known()
    largest = max(-int(integers.min()), int(integers.max())) if len(integers) else 0
    if peers.count(largest > _EXACT_INTEGERS):
        distinct = peers.distinct(integers)
        if len(np.unique(distinct.astype(np.float64))) < len(distinct):
            raise ClearwoodError(
                f"Column {name!r} has integers beyond 2^53 that are too close to tell apart as "
                "floating-point numbers. Subtract a constant, or list the column in `categorical`."
            )


def without_empty_branches(cells: Cells) -> Cells:
    """A feature for a binary learner, to which even ARFF's unused values are unseen."""
    return replace(cells, unused=Unused.UNSEEN) if cells.unused is Unused.KEPT else cells


def without_unused_labels(cells: Cells, peers: Peers) -> tuple[Cells, tuple[int, ...]]:
    """The column with the labels that the model will know, and its `Column.stand_ins`."""
    if not cells.is_declared or cells.is_ordered or cells.unused is Unused.KEPT:
        return cells, ()
    is_used = peers.sum(np.bincount(cells.known(), minlength=len(cells.labels))) > 0
    used = np.flatnonzero(is_used)
    if is_used.all():
        return cells, ()
    if cells.unused is Unused.NEAREST and len(used):
        nearest = np.searchsorted((used[:-1] + used[1:]) / 2, np.arange(len(is_used)))
        return cells, tuple(used[nearest].tolist())
    labels = [cells.labels[code] for code in used]
    return categories(cells.recoded(np.cumsum(is_used) - 1), labels, is_declared=True), ()
