"""A layout for predicting with many binary trees, derived from them and tested against routing.

A block of rows goes through a tree level by level, without a branch that depends on the data. Each
feature has two slots for its value. A missing value is -inf in the first, and NaN, which fails
every `<=`, in the second. A node reads the slot that sends missing values down its fallback branch.
A leaf is its own child, so a row that has reached one stays there.
"""

import math
from collections.abc import Sequence
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood.ensemble.ensemble import Ensemble
from clearwood.ensemble.tree import SPREAD, Tree
from clearwood.predict.links import link_row
from clearwood.runtime.kernel import Floats, Ints, kernel, signed, subkernel, unsigned
from clearwood.runtime.ranges import starts_of
from clearwood.table.column import Kind

BLOCK = 64  # rows
# A node that knows fewer than one in this many of its feature's categories lists them instead.
_MOST_BITS_PER_LOOKUP = 512
_MOST_OUTPUTS = 64  # with more, adding the values outweighs routing, and a copy of them is large
# The columns of `Packed.trees` and of `Packed.features`.
FIRST_NODE, DEPTH, HAS_CATEGORIES, FIRST_OUTPUT = range(4)
COLUMN, N_LABELS, HAD_MISSING = range(3)
_UNCHECKED_LEVELS = 8  # deeper levels stop early once every row is at a leaf

Words = NDArray[np.uint32]


class Packed(NamedTuple):
    trees: Ints
    features: Ints  # only those that some tree tests
    thresholds: Floats  # per node
    slots: Words  # per node: 2 * its feature's row in `features` + its fallback branch
    children: Words  # per node: its first child, counted from its tree's root
    # Per node on categories. If positive, it is where the node's bits start in `tables`: the branch
    # of each category, and then of a missing value. If negative, it is minus where the node's words
    # start in `lists`: the number of lookups, the fallback, and 2 * code + branch for each lookup.
    first_bits: Ints
    tables: NDArray[np.uint8]
    lists: Words
    values: Floats  # (nodes, outputs of a tree), times the tree's weight

    def add_trees(self, first: int, last: int, rows: Floats, raw: Floats) -> None:
        """Add some trees' values to `raw`, for `rows` of shape (rows, features)."""
        size = 2 * len(self.features) * BLOCK
        block = np.empty(size)  # the values of BLOCK rows as (slots, BLOCK), flattened
        codes = np.empty(size, np.uint32)  # the same for categories
        reached = np.empty(BLOCK, np.uint32)  # each row's node
        _add_packed_trees(self, first, last, rows, raw, (block, codes, reached))


def _is_binary(tree: Tree) -> bool:
    """Whether each split has two children, one test and a fallback branch."""
    has_one_test = len(tree.nodes) == 2 * len(tree.tests) + 1
    is_irregular = (tree.nodes["n_children"] > 2) | (tree.nodes["fallback"] == SPREAD)
    return has_one_test and not is_irregular.any() and not tree.tests["low_branch"].any()


def tested_features(trees: Sequence[Tree]) -> Ints:
    """Feature 0 is always among them, so that a leaf has a value to read."""
    return np.unique(np.concatenate([[0], *(np.unique(tree.tests["feature"]) for tree in trees)]))


def pack(ensemble: Ensemble, weights: Floats, first_outputs: Ints) -> Packed | None:
    """Pack the trees before the first that is not binary. None if there are no such trees."""
    schema = ensemble.schema
    trees = tuple(takewhile(_is_binary, ensemble.trees))
    if not trees or trees[0].values.shape[1] > _MOST_OUTPUTS:
        return None
    used = tested_features(trees)
    columns = [schema.features[index] for index in used]
    n_labels = [len(each.labels) if each.kind is Kind.CATEGORY else -1 for each in columns]
    features = np.array([used, n_labels, [each.had_missing for each in columns]], np.int64).T.copy()
    places = np.zeros(len(schema.features), np.int64)
    places[used] = np.arange(len(used))

    bits, words = np.array([_lookup_sizes(tree, features[:, N_LABELS], places) for tree in trees]).T
    sizes = np.array([len(tree.nodes) for tree in trees])
    n_nodes = int(sizes.sum())
    packed = Packed(
        trees=np.zeros((len(trees), 4), np.int64),
        features=features,
        thresholds=np.empty(n_nodes),
        slots=np.empty(n_nodes, np.uint32),
        children=np.empty(n_nodes, np.uint32),
        first_bits=np.zeros(n_nodes if bits.any() or words.any() else 0, np.int64),
        tables=np.zeros(bits.sum() // 8 + 2, np.uint8),
        lists=np.empty(words.sum() + 1, np.uint32),
        values=np.concatenate(
            [tree.values * weight for tree, weight in zip(trees, weights, strict=False)]
        ),
    )
    packed.trees[:, FIRST_NODE] = starts_of(sizes)
    packed.trees[:, FIRST_OUTPUT] = first_outputs[: len(trees)]
    # Nothing starts at 0, which in `first_bits` marks a node that tests no category.
    free = 8, 1
    depths = np.empty(sizes.max(), np.int64)
    for header, tree in zip(packed.trees, trees, strict=True):
        free = _pack_tree(packed, header, tree, places, free, depths)
    return packed


def _lookup_sizes(tree: Tree, n_labels: Ints, places: Ints) -> tuple[int, int]:
    """The bits that a tree's tables need, and the words that its lists do."""
    if not len(tree.lookups):
        return 0, 0
    n_bits = n_labels[places[tree.tests["feature"]]] + 1
    n_lookups = tree.tests["n_lookups"].astype(np.int64)
    is_listed = n_bits > _MOST_BITS_PER_LOOKUP * n_lookups
    return int(n_bits[~is_listed].sum()), int((n_lookups[is_listed] + 2).sum())


@kernel
def _pack_tree(
    packed: Packed, header: Ints, tree: Tree, places: Ints, free: tuple[int, int], depths: Ints
) -> tuple[int, int]:
    """`free` is the first unused bit of `tables` and word of `lists`. Returns them updated."""
    first_bit, first_word = free
    nodes, _, tests, lookups = tree
    depths[0] = 0
    for index in range(len(nodes)):
        node = nodes[index]
        at = header[FIRST_NODE] + index
        packed.thresholds[at] = math.inf
        packed.slots[at] = 0
        packed.children[at] = index
        header[DEPTH] = max(header[DEPTH], depths[index])
        if node.n_children == 0:
            continue
        test = tests[node.first_test]
        place = places[test.feature]
        depths[node.first_child] = depths[node.first_child + 1] = depths[index] + 1
        packed.slots[at] = 2 * place + node.fallback
        packed.children[at] = node.first_child
        if test.n_lookups == 0:
            packed.thresholds[at] = test.threshold
            continue
        header[HAS_CATEGORIES] = 1
        packed.slots[at] = 2 * place  # no value here fails the infinite threshold
        own = lookups[test.first_lookup : test.first_lookup + test.n_lookups]
        n_bits = packed.features[place, N_LABELS] + 1
        if n_bits > _MOST_BITS_PER_LOOKUP * len(own):
            packed.first_bits[at] = -first_word
            words = packed.lists[first_word:]
            words[0], words[1] = len(own), node.fallback
            for lookup in range(len(own)):
                words[2 + lookup] = 2 * own[lookup].code + own[lookup].branch
            first_word += 2 + len(own)
            continue
        packed.first_bits[at] = first_bit
        # Every bit starts as the fallback, and is flipped for a category that goes the other way.
        for bit in range(first_bit, first_bit + n_bits * node.fallback):
            packed.tables[bit >> 3] |= 1 << (bit & 7)
        for lookup in range(len(own)):
            bit = first_bit + own[lookup].code
            packed.tables[bit >> 3] ^= (own[lookup].branch ^ node.fallback) << (bit & 7)
        first_bit += n_bits
    return first_bit, first_word


@subkernel
def _load_row(
    features: Ints, row: Floats, block: Floats, codes: Words, lane: int, width: int
) -> bool:
    """Fill one lane of every slot. Returns whether a gap is new to its column."""
    has_new_gap = False
    for place in range(len(features)):
        value = row[features[place, COLUMN]]
        at = 2 * place * width + lane
        is_missing = math.isnan(value)
        n_labels = features[place, N_LABELS]
        block[at] = -math.inf if is_missing else value
        block[at + width] = value
        code = 0 if n_labels < 0 else n_labels if is_missing else int(value)
        codes[at] = codes[at + width] = code
        has_new_gap |= is_missing and not features[place, HAD_MISSING]
    return has_new_gap


@subkernel
def _branch_by_table(packed: Packed, at: int, code: int) -> int:
    """A node on numbers, or a leaf, reads bit 0, which is clear."""
    first_bit = packed.first_bits[unsigned(at)]
    if first_bit < 0:
        return _branch_by_list(packed.lists[-first_bit:], signed(code))
    bit = first_bit + code * (first_bit > 0)
    return signed(signed(packed.tables[unsigned(bit >> 3)]) >> (bit & 7) & 1)


@subkernel
def _branch_by_list(words: Words, code: int) -> int:
    first, remaining = 2, signed(words[0])
    while remaining > 1:
        half = remaining >> 1
        first += half * (signed(words[first + half]) >> 1 <= code)
        remaining -= half
    found = signed(words[first])
    return found & 1 if found >> 1 == code else signed(words[1])


@kernel
def _add_packed_trees(
    packed: Packed, first: int, last: int, rows: Floats, raw: Floats, scratch: tuple[Any, ...]
) -> None:
    block, codes, reached = scratch
    n_outputs = packed.values.shape[1]
    for start in range(0, len(rows), BLOCK):
        n = min(BLOCK, len(rows) - start)
        for lane in range(BLOCK):  # a short block repeats its last row
            _load_row(packed.features, rows[start + min(lane, n - 1)], block, codes, lane, BLOCK)
        for tree in range(first, last):
            first_node, depth = packed.trees[tree, FIRST_NODE], packed.trees[tree, DEPTH]
            thresholds, slots = packed.thresholds[first_node:], packed.slots[first_node:]
            children = packed.children[first_node:]
            for lane in range(BLOCK):
                reached[lane] = 0
            for level in range(depth):
                if packed.trees[tree, HAS_CATEGORIES] or level >= _UNCHECKED_LEVELS:
                    if not _advance_level(packed, tree, block, codes, reached):
                        break
                    continue
                for lane in range(BLOCK):
                    node = reached[lane]
                    value = block[unsigned(signed(slots[node]) * BLOCK + lane)]
                    reached[lane] = children[node] + (not value <= thresholds[node])
            values = packed.values[first_node:]
            first_output = packed.trees[tree, FIRST_OUTPUT]
            for output in range(n_outputs):
                for lane in range(n):
                    raw[start + lane, first_output + output] += values[reached[lane], output]


@subkernel
def _advance_level(packed: Packed, tree: int, block: Floats, codes: Words, reached: Words) -> bool:
    """One level of a tree that is deep or tests categories. Returns whether any row moved."""
    first_node = packed.trees[tree, FIRST_NODE]
    has_categories = packed.trees[tree, HAS_CATEGORIES]
    moved = False
    for lane in range(BLOCK):
        at = unsigned(first_node + signed(reached[lane]))
        place = unsigned(signed(packed.slots[at]) * BLOCK + lane)
        node = signed(packed.children[at]) + (not block[place] <= packed.thresholds[at])
        if has_categories:
            node += _branch_by_table(packed, at, codes[place])
        moved |= node != signed(reached[lane])
        reached[lane] = node
    return moved


@kernel
def predict_row(
    trees: Ints,
    features: Ints,
    thresholds: Floats,
    slots: Words,
    children: Words,
    values: Floats,
    base: Floats,
    link: int,
    row: Floats,
    scratch: Floats,
    out: Floats,
) -> bool:
    """Write the output for one row of numbers. Returns whether a gap is new to its column.
    It takes the fields of `Packed` one by one, because a tuple is slower to pass."""
    n_values = 2 * len(features)
    n_outputs = values.shape[1]
    block, raw = scratch[:n_values], scratch[n_values : n_values + len(base)]
    reached = scratch[n_values + len(base) :].view(np.uint32)
    has_new_gap = _load_row(features, row[0], block, reached, 0, 1)
    for output in range(len(base)):
        raw[output] = base[output]
    # With only one row, the lanes that advance together are trees.
    for start in range(0, len(trees), BLOCK):
        group = trees[start : start + BLOCK]
        depth = 0
        for lane in range(len(group)):
            reached[lane] = group[lane, FIRST_NODE]
            depth = max(depth, group[lane, DEPTH])
        for _ in range(depth):
            for lane in range(len(group)):
                at = reached[lane]
                goes_right = not block[slots[at]] <= thresholds[at]
                reached[lane] = group[lane, FIRST_NODE] + signed(children[at]) + goes_right
        for lane in range(len(group)):
            first_output = group[lane, FIRST_OUTPUT]
            for output in range(n_outputs):
                raw[first_output + output] += values[reached[lane], output]
    link_row(link, raw, out[0])
    return has_new_gap
