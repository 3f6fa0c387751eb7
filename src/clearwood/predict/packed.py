"""A layout for predicting with many binary trees, derived from them and tested against routing.

A block of rows goes through a tree level by level, without a branch that depends on the data. Each
value is held twice: once with missing as the lowest value, and once as NaN, which fails every
`<=`. A node reads the copy that sends missing values down its fallback. A leaf leads to itself.
"""

import math
from itertools import takewhile
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood.ensemble.ensemble import Ensemble
from clearwood.ensemble.tree import SPREAD, Tree
from clearwood.predict.links import link_row
from clearwood.runtime.kernel import Floats, Ints, Records, kernel, signed, subkernel, unsigned
from clearwood.runtime.ranges import starts_of
from clearwood.table.column import Kind

BLOCK = 64  # rows
# A node that knows fewer than one in this many of its feature's categories lists them instead.
_MOST_BITS_PER_LOOKUP = 512
_MOST_OUTPUTS = 64  # with more, adding the values outweighs routing, and a copy of them is large
# The columns of `Packed.trees` and of `Packed.features`.
FIRST_NODE, DEPTH, HAS_CATEGORIES, FIRST_OUTPUT = range(4)
COLUMN, N_LABELS, HAD_MISSING = range(3)
_SURE_LEVELS = 8  # below these, each level asks whether any row still moves

Words = NDArray[np.uint32]


class Packed(NamedTuple):
    trees: Ints
    features: Ints  # only those that some tree tests
    thresholds: Floats  # per node
    copies: Words  # per node: which of a block's rows of values it reads
    children: Words  # per node: its first child, counted from its tree's root
    # Per node: where its table starts, with a bit for each category and missing; or, negated, where
    # its list does: the number of lookups, the fallback, and 2 * code + branch for each lookup.
    first_bits: Ints
    tables: NDArray[np.uint8]
    lists: Words
    values: Floats  # (nodes, outputs of a tree), times the tree's weight


def _is_binary(tree: Tree) -> bool:
    """With one test at each split, and one branch for the rows that it does not answer."""
    has_one_test = len(tree.nodes) == 2 * len(tree.tests) + 1
    is_odd = (tree.nodes["n_children"] > 2) | (tree.nodes["fallback"] == SPREAD)
    return has_one_test and not is_odd.any() and not tree.tests["low_branch"].any()


def pack(ensemble: Ensemble, weights: Floats, first_outputs: Ints) -> Packed | None:
    """The trees before the first with a route that this layout cannot hold, if there are any."""
    trees, schema = tuple(takewhile(_is_binary, ensemble.trees)), ensemble.schema
    if not trees or trees[0].values.shape[1] > _MOST_OUTPUTS:
        return None
    used = np.unique(np.concatenate([[0], *(np.unique(tree.tests["feature"]) for tree in trees)]))
    columns = [schema.features[index] for index in used]
    n_labels = [len(each.labels) if each.kind is Kind.CATEGORY else -1 for each in columns]
    features = np.array([used, n_labels, [each.had_missing for each in columns]], np.int64).T.copy()
    places = np.zeros(len(schema.features), np.int64)
    places[used] = np.arange(len(used))

    bits, words = np.array([_room(tree, features[:, N_LABELS], places) for tree in trees]).T
    sizes = np.array([len(tree.nodes) for tree in trees])
    n_nodes = int(sizes.sum())
    packed = Packed(
        np.zeros((len(trees), 4), np.int64),
        features,
        np.empty(n_nodes),
        np.empty(n_nodes, np.uint32),
        np.empty(n_nodes, np.uint32),
        np.zeros(n_nodes if bits.any() or words.any() else 0, np.int64),
        np.zeros(bits.sum() // 8 + 2, np.uint8),
        np.empty(words.sum() + 1, np.uint32),
        np.concatenate(
            [tree.values * weight for tree, weight in zip(trees, weights, strict=False)]
        ),
    )
    packed.trees[:, FIRST_NODE], depths = starts_of(sizes), np.empty(sizes.max(), np.int64)
    packed.trees[:, FIRST_OUTPUT] = first_outputs[: len(trees)]
    firsts = zip((starts_of(bits) + 8).tolist(), (starts_of(words) + 1).tolist(), strict=True)
    for index, (tree, first) in enumerate(zip(trees, firsts, strict=True)):
        _pack_tree(packed, index, tree.nodes, tree.tests, tree.lookups, places, *first, depths)
    return packed


def _room(tree: Tree, n_labels: Ints, places: Ints) -> tuple[int, int]:
    """The bits that a tree's tables need, and the words that its lists do."""
    if not len(tree.lookups):
        return 0, 0
    n_bits = n_labels[places[tree.tests["feature"]]] + 1
    n_lookups = tree.tests["n_lookups"].astype(np.int64)
    is_listed = n_bits > _MOST_BITS_PER_LOOKUP * n_lookups
    return int(n_bits[~is_listed].sum()), int((n_lookups[is_listed] + 2).sum())


@kernel
def _pack_tree(
    packed: Packed,
    number: int,
    nodes: Records,
    tests: Records,
    lookups: Records,
    places: Ints,
    first_bit: int,
    first_word: int,
    depths: Ints,
) -> None:
    about, tables = packed.trees[number], packed.tables
    depths[0] = 0
    for index in range(len(nodes)):
        node, at = nodes[index], about[FIRST_NODE] + index
        packed.thresholds[at], packed.copies[at], packed.children[at] = math.inf, 0, index
        about[DEPTH] = max(about[DEPTH], depths[index])
        if node.n_children == 0:
            continue
        test = tests[node.first_test]
        place = places[test.feature]
        depths[node.first_child] = depths[node.first_child + 1] = depths[index] + 1
        packed.copies[at], packed.children[at] = 2 * place + node.fallback, node.first_child
        if test.n_lookups == 0:
            packed.thresholds[at] = test.threshold
            continue
        about[HAS_CATEGORIES], packed.copies[at], packed.first_bits[at] = 1, 2 * place, first_bit
        n_bits = packed.features[place, N_LABELS] + 1
        if n_bits > _MOST_BITS_PER_LOOKUP * test.n_lookups:
            packed.first_bits[at], words = -first_word, packed.lists[first_word:]
            words[0], words[1], own = test.n_lookups, node.fallback, lookups[test.first_lookup :]
            for lookup in range(test.n_lookups):
                words[2 + lookup] = 2 * own[lookup].code + own[lookup].branch
            first_word += 2 + test.n_lookups
            continue
        for bit in range(first_bit, first_bit + n_bits * node.fallback):
            tables[bit >> 3] |= 1 << (bit & 7)
        for lookup in range(test.first_lookup, test.first_lookup + test.n_lookups):
            bit = first_bit + lookups[lookup].code
            tables[bit >> 3] ^= (lookups[lookup].branch ^ node.fallback) << (bit & 7)
        first_bit += n_bits


@subkernel
def _load_row(
    features: Ints, row: Floats, block: Floats, codes: Words, lane: int, width: int
) -> bool:
    """Returns whether a value is missing in a column that had none."""
    is_surprising = False
    for place in range(len(features)):
        value, at = row[features[place, COLUMN]], 2 * place * width + lane
        is_missing, n_labels = math.isnan(value), features[place, N_LABELS]
        block[at], block[at + width] = -math.inf if is_missing else value, value
        codes[at] = codes[at + width] = (
            0 if n_labels < 0 else n_labels if is_missing else int(value)
        )
        is_surprising |= is_missing and not features[place, HAD_MISSING]
    return is_surprising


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
def add_trees(
    packed: Packed,
    first_tree: int,
    last_tree: int,
    rows: Floats,
    raw: Floats,
    block: Floats,
    codes: Words,
    reached: Words,
) -> None:
    """Add some trees' values to `raw`, for `rows` of shape (rows, features)."""
    n_outputs = packed.values.shape[1]
    for start in range(0, len(rows), BLOCK):
        n = min(BLOCK, len(rows) - start)
        for lane in range(BLOCK):  # a short block repeats its last row
            _load_row(packed.features, rows[start + min(lane, n - 1)], block, codes, lane, BLOCK)
        for tree in range(first_tree, last_tree):
            first_node, depth = packed.trees[tree, FIRST_NODE], packed.trees[tree, DEPTH]
            thresholds, copies = packed.thresholds[first_node:], packed.copies[first_node:]
            children = packed.children[first_node:]
            for lane in range(BLOCK):
                reached[lane] = 0
            for level in range(depth):
                if packed.trees[tree, HAS_CATEGORIES] or level >= _SURE_LEVELS:
                    if not _step_with_care(packed, tree, block, codes, reached):
                        break
                    continue
                for lane in range(BLOCK):
                    node = reached[lane]
                    value = block[unsigned(signed(copies[node]) * BLOCK + lane)]
                    reached[lane] = children[node] + (not value <= thresholds[node])
            values, first_output = packed.values[first_node:], packed.trees[tree, FIRST_OUTPUT]
            for output in range(n_outputs):
                for lane in range(n):
                    raw[start + lane, first_output + output] += values[reached[lane], output]


@subkernel
def _step_with_care(packed: Packed, tree: int, block: Floats, codes: Words, reached: Words) -> bool:
    """One level of a tree that is deep or tests categories. Returns whether any row moved."""
    first_node = packed.trees[tree, FIRST_NODE]
    has_categories = packed.trees[tree, HAS_CATEGORIES]
    moved = False
    for lane in range(BLOCK):
        at = unsigned(first_node + signed(reached[lane]))
        place = unsigned(signed(packed.copies[at]) * BLOCK + lane)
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
    copies: Words,
    children: Words,
    values: Floats,
    base: Floats,
    link: int,
    row: Floats,
    scratch: Floats,
    out: Floats,
) -> bool:
    """The linked output for one row of numbers. The arguments are plain arrays, as they are the
    quickest to pass. Returns whether a value is missing in a column that had none."""
    n_values, n_outputs = 2 * len(features), values.shape[1]
    block, raw = scratch[:n_values], scratch[n_values : n_values + len(base)]
    reached = scratch[n_values + len(base) :].view(np.uint32)
    is_surprising = _load_row(features, row[0], block, reached, 0, 1)
    for output in range(len(base)):
        raw[output] = base[output]
    # Here it is a block of trees that advances level by level.
    for start in range(0, len(trees), BLOCK):
        some, depth = trees[start : start + BLOCK], 0
        for lane in range(len(some)):
            reached[lane], depth = some[lane, FIRST_NODE], max(depth, some[lane, DEPTH])
        for _ in range(depth):
            for lane in range(len(some)):
                at = reached[lane]
                second = not block[copies[at]] <= thresholds[at]
                reached[lane] = some[lane, FIRST_NODE] + signed(children[at]) + second
        for lane in range(len(some)):
            first_output = some[lane, FIRST_OUTPUT]
            for output in range(n_outputs):
                raw[first_output + output] += values[reached[lane], output]
    link_row(link, raw, out[0])
    return is_surprising
