"""Telling copies of a row from rows that are equal by chance.

A copy that is held out while its twin is trained on rewards memorising. Rows that are equal by
chance are honest evidence, as new rows will match them too. So repeated rows count as copies only
if chance would seldom have repeated them.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood.dataset.dataset import Dataset
from clearwood.dataset.fingerprint import Keys, hashed
from clearwood.dataset.row_data import Rows

_NEGLIGIBLE_SHARE = 0.01  # of a class's rows; fewer repeats cannot mislead a held-out score
# The most twins that chance may be expected to give a row that counts as copied. A large set of
# equal rows is often one item that many rows describe, so it needs stronger proof.
_LARGEST_SMALL_SET = 3
_MOST_EXPECTED_IF_SMALL = 0.5
_MOST_EXPECTED_IF_LARGE = 0.01
# Copies never differ in their target. If more than this share of the unlikely sets do, then
# equal features come naturally in this table.
_MOST_DISAGREEING = 0.1
_FEWEST_TILED_ROWS = 100
_LEAST_EXCESS = 3.0  # of the rows that are repeated, over those that chance would repeat


def originals_of(dataset: Dataset) -> Rows | None:
    """For each row of all the peers, the first row of which it is a copy, or else itself.
    None if there are too few copies to matter."""
    if dataset.rows.queries is not None:  # Each takes a place of its own in its query.
        return None
    table = _Hashes(dataset)
    keys = table.row_keys()
    if keys is None:
        return None
    _, firsts, set_of, sizes = np.unique(
        keys, return_index=True, return_inverse=True, return_counts=True
    )
    is_copied = sizes > 1
    # Chance never gives every one of many rows just as many twins, as a table joined twice has.
    if len(sizes) < _FEWEST_TILED_ROWS or not 1 < np.gcd.reduce(sizes) <= _LARGEST_SMALL_SET:
        is_copied = _are_beyond_chance(table, keys, firsts, sizes)
    positions = np.arange(len(keys))
    originals = np.where(is_copied[set_of], firsts[set_of], positions)
    return originals if np.count_nonzero(originals != positions) >= table.fewest_repeats else None


def merged(dataset: Dataset, originals: Rows) -> Dataset:
    """Each set of copies as its first row, with the weight of them all."""
    own = dataset.first_row + np.arange(dataset.n_rows)
    weights = np.bincount(originals, dataset.peers.concatenated(dataset.weight))
    is_original = originals[own] == own
    return dataset.take(np.flatnonzero(is_original)).with_rows(weight=weights[own[is_original]])


def grouped(dataset: Dataset, originals: Rows) -> Dataset:
    """With each set of copies in one group."""
    if dataset.rows.groups is not None:  # copies are of one group already
        return dataset
    return dataset.with_rows(groups=originals[dataset.first_row :][: dataset.n_rows])


def with_copies_grouped(dataset: Dataset) -> Dataset:
    originals = originals_of(dataset)
    return dataset if originals is None else grouped(dataset, originals)


class _Hashes:
    """A row's key is the sum of its cells' hashes, so a column can be taken out again."""

    def __init__(self, dataset: Dataset) -> None:
        self._peers = dataset.peers
        blocks = [each for each in (dataset.rows.groups, dataset.rows.times) if each is not None]
        if dataset.rows.events is not None:
            blocks.append(dataset.rows.events.astype(np.int64))
        self._columns: list[Any] = [dataset.target, *blocks, *dataset.features]
        self.inputs = range(1, len(self._columns))
        self.has_classes = dataset.schema.is_classification
        smallest_class = dataset.n_rows_in_all
        if dataset.strata is not None:
            classes = dataset.strata.astype(np.int64)
            counts = self._peers.sum(np.bincount(classes, minlength=dataset.schema.n_outputs))
            smallest_class = counts[counts > 0].min()
        self.fewest_repeats = max(_NEGLIGIBLE_SHARE * smallest_class, 2)

    def column(self, index: int) -> Keys:
        """Column 0 is the target."""
        return self._peers.concatenated(hashed(self._columns[index][:], index))

    def row_keys(self) -> Keys | None:
        """None as soon as the first columns show that hardly any rows repeat."""
        keys = self.column(0)
        for index in self.inputs:
            keys += self.column(index)
            if index.bit_count() == 1 or index == self.inputs[-1]:
                in_order = np.sort(keys)
                if np.count_nonzero(in_order[1:] == in_order[:-1]) < self.fewest_repeats:
                    return None
        return keys


def _are_beyond_chance(table: _Hashes, keys: Keys, firsts: Rows, sizes: Rows) -> NDArray[np.bool_]:
    """For each distinct row, of which there are `sizes`. The twins that chance would give it are
    estimated in two ways: as if the columns were independent, and from the rows that differ from it
    in one column."""
    targets = table.column(0)
    n_rows = len(keys)
    inputs = keys - targets
    with_other_target = _matches(inputs, firsts) - sizes
    if_independent = np.full(len(firsts), float(n_rows))
    from_neighbours = np.zeros(len(firsts))
    for index in table.inputs:
        column = table.column(index)
        share = _matches(column, firsts) / n_rows
        n_neighbours = _matches(inputs - column, firsts) - sizes - with_other_target
        if_independent *= share
        from_neighbours = np.maximum(from_neighbours, n_neighbours * share)
    expected = np.maximum(if_independent, from_neighbours)

    is_small = sizes <= _LARGEST_SMALL_SET
    most = np.where(is_small, _MOST_EXPECTED_IF_SMALL, _MOST_EXPECTED_IF_LARGE)
    is_unlikely = (expected < most) & (sizes > 1)
    n_disagreeing = np.count_nonzero(with_other_target[is_unlikely])
    is_natural = n_disagreeing > _MOST_DISAGREEING * np.count_nonzero(is_unlikely)
    expected = np.maximum(expected, sizes if is_natural else with_other_target)
    if not table.has_classes:  # an equal number as target is further proof
        expected *= np.where(is_small, _matches(targets, firsts) / n_rows, 1)
    is_copied = (expected < most) & (sizes > 1)
    # Among many unlikely rows, chance still repeats some. Of two twins, only one is a repeat.
    by_chance = expected[expected < most].sum() / 2
    return np.asarray(is_copied & (is_copied.sum() > _LEAST_EXCESS * by_chance))


def _matches(keys: Keys, rows: Rows) -> Rows:
    """For each of `rows`, the number of rows with its key."""
    distinct, counts = np.unique(keys, return_counts=True)
    return counts[distinct.searchsorted(keys[rows])]
