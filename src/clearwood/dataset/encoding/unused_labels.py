"""What a model makes of the declared labels that none of its training rows has."""

from dataclasses import replace

import numpy as np

from clearwood.runtime.peers import Peers
from clearwood.table.cells import Cells, Unused, categories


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
