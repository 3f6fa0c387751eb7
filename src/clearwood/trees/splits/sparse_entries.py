"""A node's entries in the order of a sparse feature, at a cost that goes by its stored cells.

Each stored cell of the node's rows keeps its own entry. All its other rows have the feature's usual
code, and share one entry for each class: the node's totals, less those of the stored cells.
"""

from typing import NamedTuple

import numpy as np

from clearwood.features.codes import BYTE_CODES, StoredCodes
from clearwood.runtime.kernel import Ints, Records, signed, subkernel, unsigned
from clearwood.trees.splits.entries import CODE_SHIFT, ENTRY, POSITION, Bins, sort_keys
from clearwood.trees.splits.scans import LEAST_SHARE

_MARK_SHIFT = 32


class SparseNode(NamedTuple):
    """What is known of the node at hand. It is empty unless the table has sparse features."""

    # For each row: the number of the last node that had it, above its position there.
    marks: Ints
    totals: Records  # of the node's entries, by class

    @classmethod
    def empty(cls, n_rows: int, n_classes: int) -> "SparseNode":
        return cls(np.empty(n_rows, np.int64), np.empty(n_classes, ENTRY))


@subkernel
def note_node(
    sparse: SparseNode, number: int, samples: Records, entries: Records, n_classes: int
) -> None:
    for class_id in range(n_classes):
        total = sparse.totals[class_id]
        total.weight, total.target_sum, total.rows = 0.0, 0.0, 0
    for position in range(len(samples)):
        sparse.marks[samples[position].row] = number << _MARK_SHIFT | position
        entry = entries[position]
        total = sparse.totals[entry.class_id]
        total.weight += entry.weight
        total.target_sum += entry.target_sum
        total.rows += 1


@subkernel
def find_stored(
    sparse: SparseNode, number: int, stored: StoredCodes, feature: int, keys: Ints
) -> int:
    """Write the keys of the feature's stored cells in a node, and return how many there are."""
    count = 0
    for cell in range(stored.starts[feature], stored.starts[feature + 1]):
        mark = sparse.marks[stored.rows[unsigned(cell)]]
        keys[unsigned(count)] = signed(stored.codes[unsigned(cell)]) << CODE_SHIFT | mark & POSITION
        count += mark >> _MARK_SHIFT == number
    return count


@subkernel
def sort_stored(
    sparse: SparseNode,
    bins: Bins,
    count: int,
    usual_code: int,
    entries: Records,
    n_samples: int,
    n_classes: int,
) -> int:
    """Complete and sort the keys from `find_stored`. Returns how many there are now."""
    keys = bins.keys
    rest = entries[n_samples:]
    for class_id in range(n_classes):
        entry, total = rest[class_id], sparse.totals[class_id]
        entry.weight, entry.target_sum, entry.rows = total.weight, total.target_sum, total.rows
        entry.class_id = class_id
    for index in range(count):
        own = entries[keys[index] & POSITION]
        entry = rest[own.class_id]
        entry.weight -= own.weight
        entry.target_sum -= own.target_sum
        entry.rows -= 1
    for class_id in range(n_classes):
        entry = rest[class_id]
        if entry.rows:
            entry.weight = max(entry.weight, LEAST_SHARE * sparse.totals[class_id].weight)
            keys[count] = usual_code << CODE_SHIFT | (n_samples + class_id)
            count += 1
    sort_keys(keys[:count], BYTE_CODES - 1, bins.spare_keys, bins.digit_counts)
    return count
