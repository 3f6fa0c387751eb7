"""The histogram grower's kernel, which every thread of a team runs.

Each keeps its own copy of the tree and reaches the same decisions, so none has to tell the others.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood.boosting.histograms.histogram import Rows, in_units
from clearwood.boosting.histograms.search import ROOT_SUMS, Searcher, Shared, search, wait_for_sums
from clearwood.boosting.histograms.shards import (
    LEARNING,
    count_rows,
    fill_root,
    note_leaf,
    split_rows,
)
from clearwood.boosting.histograms.splitting import Objective, best_value, order_categories
from clearwood.ensemble.tree import Tree
from clearwood.features.codes import BLOCK, BLOCK_BITS, BYTE_CODES
from clearwood.runtime.intrinsics import black_box
from clearwood.runtime.kernel import Floats, Ints, Records, kernel, record, subkernel
from clearwood.runtime.team import wait_for_team

# A node while its tree grows. Monotone constraints keep its value from `lowest` to `highest`.
BUD = record(
    gradient="i8", hessian="i8", lowest="f8", highest="f8", score="f8", depth="i8", histogram="i8"
)


class Growth(NamedTuple):
    max_depth: int
    max_leaves: int
    is_best_first: bool
    min_gain: float
    max_step: float
    row_share: float


class Worker(NamedTuple):
    searcher: Searcher
    tree: Tree
    buds: Records
    splits: Records  # each node's best
    open_nodes: Ints
    free_histograms: Ints
    branches: NDArray[np.uint8]  # by code, for the split being made


@kernel
def grow_tree(
    growth: Growth,
    objective: Objective,
    table: Rows,
    derivatives: Floats,
    seed: int,
    shared: Shared,
    worker: Worker,
) -> tuple[int, int]:
    """Fill the worker's tree and its rows' leaves. Returns the numbers of nodes and lookups."""
    buds = worker.buds
    nodes = worker.tree.nodes
    free = worker.free_histograms
    rank = worker.searcher.rank
    fill_root(shared.shards, rank, growth.row_share, seed)
    if not _bud_root(growth, objective, derivatives, shared, worker):
        return 0, 0
    for index in range(len(free)):
        free[index] = len(free) - 1 - index
    n_nodes, n_open, n_free, n_lookups = 1, 0, len(free) - 1, 0

    small, large = 0 if growth.max_depth > 0 else -1, -1
    while small >= 0:
        offers = shared.offers[rank]
        if not search(
            table, derivatives, objective, shared, worker.searcher, buds, small, large, offers
        ):
            return 0, 0
        for index in range(max(n_nodes - 2, 0), n_nodes):
            if _accept_best_offer(growth, shared, worker, index, int(index == large)):
                worker.open_nodes[n_open] = index
                n_open += 1
            else:
                free[n_free] = buds[index].histogram
                n_free += 1

        small = -1
        while small < 0 and n_open > 0 and n_nodes < 2 * growth.max_leaves - 1:
            index, n_open = _next_open(growth, worker, n_open), n_open - 1
            is_last = (
                buds[index].depth + 1 == growth.max_depth or n_nodes == 2 * growth.max_leaves - 3
            )
            n_lookups = _split(objective, table, shared, worker, index, n_nodes, n_lookups, is_last)
            n_nodes += 2
            if is_last:
                free[n_free] = buds[index].histogram
                n_free += 1
                continue
            if not wait_for_team(shared.barrier):
                return 0, 0
            small, large, n_free = n_nodes - 2, n_nodes - 1, n_free - 1
            is_larger = count_rows(shared.shards, small) > count_rows(shared.shards, large)
            if shared.exchange:  # the workers must agree, and each has counted only its own rows
                is_larger = buds[small].hessian > buds[large].hessian
            if is_larger:
                small, large = large, small
            buds[small].histogram, buds[large].histogram = free[n_free], buds[index].histogram

    for index in range(n_nodes):
        node = nodes[index]
        if node.n_children == 0:
            node.gain = node.first_child = node.first_test = node.n_tests = node.fallback = 0
            note_leaf(shared.shards, rank, table.leaves, index, buds[index].depth)
    return n_nodes, n_lookups


@subkernel
def _bud_root(
    growth: Growth, objective: Objective, derivatives: Floats, shared: Shared, worker: Worker
) -> bool:
    rank, root = worker.searcher.rank, worker.buds[0]
    rows, gradient, hessian = shared.shards.rows[rank, 0], 0, 0
    for index in range(shared.shards.ranges[rank, 0, LEARNING, 1]):
        own_gradient, own_hessian = in_units(
            objective, derivatives, black_box(rows[index]) & 0xFFFFFFFF
        )
        gradient, hessian = gradient + own_gradient, hessian + own_hessian
    shared.root_sums[rank, 0], shared.root_sums[rank, 1] = gradient, hessian
    if not wait_for_sums(shared, rank, ROOT_SUMS):
        return False
    root.lowest, root.highest = -growth.max_step, growth.max_step
    root.gradient = root.hessian = root.depth = root.histogram = 0
    for other in range(len(shared.root_sums)):
        root.gradient += shared.root_sums[other, 0]
        root.hessian += shared.root_sums[other, 1]
    value, root.score = best_value(objective, root.gradient, root.hessian, root)
    worker.tree.values[0, 0] = value if root.hessian else 0.0  # the sample may be empty
    worker.tree.nodes[0].n_children = 0
    return True


@subkernel
def _accept_best_offer(
    growth: Growth, shared: Shared, worker: Worker, node: int, child: int
) -> bool:
    """Whether the node is worth splitting. Ties go to the earliest feature."""
    best = 0
    for rank in range(1, len(shared.offers)):
        if shared.offers[rank, child].gain > shared.offers[best, child].gain:
            best = rank
    worker.splits[node] = shared.offers[best, child]
    split = worker.splits[node]
    return bool(split.feature >= 0 and split.gain + split.toll >= growth.min_gain)


@subkernel
def _next_open(growth: Growth, worker: Worker, n_open: int) -> int:
    """Take the open node of greatest gain or, if the order cannot matter, the latest: going depth
    first needs the fewest histograms."""
    open_nodes, splits, chosen = worker.open_nodes, worker.splits, n_open - 1
    for place in range(n_open - 2 if growth.is_best_first else -1, -1, -1):
        if splits[open_nodes[place]].gain >= splits[open_nodes[chosen]].gain:
            chosen = place
    node = open_nodes[chosen]
    for place in range(chosen, n_open - 1):
        open_nodes[place] = open_nodes[place + 1]
    return int(node)


@subkernel
def _split(
    objective: Objective,
    table: Rows,
    shared: Shared,
    worker: Worker,
    index: int,
    first_child: int,
    n_lookups: int,
    is_last: bool,
) -> int:
    """Split a node in the tree and among the shard's rows. Returns the lookups now in use."""
    tree, split, bud = worker.tree, worker.splits[index], worker.buds[index]
    feature, branches = shared.features[split.feature], worker.branches
    node, test = tree.nodes[index], tree.tests[first_child >> 1]
    node.gain = max(split.gain + split.toll, 0.0)
    node.fallback, node.first_child = split.missing_branch, first_child
    node.n_children, node.first_test, node.n_tests = 2, first_child >> 1, 1
    test.feature = split.feature
    test.low_branch = 0
    test.first_lookup = n_lookups
    test.threshold = 0.0

    if feature.is_category:
        start, end = feature.first_cell, feature.first_cell + feature.n_codes
        histogram, ordering = shared.histograms[bud.histogram], worker.searcher.ordering
        count = order_categories(
            objective, histogram[0][start:end], histogram[1][start:end], ordering
        )
        for code in range(feature.n_codes):
            branches[code] = split.missing_branch
        for rank in range(count):
            branches[ordering.order[rank]] = rank > split.cut
        for present in range(count if worker.searcher.rank == 0 else 0):
            lookup = tree.lookups[n_lookups + present]
            lookup.code, lookup.branch = ordering.codes[present], branches[ordering.codes[present]]
        test.n_lookups = count
    else:
        test.threshold, test.n_lookups = shared.edges[feature.first_edge + split.cut], 0
        for code in range(feature.n_codes):
            branches[code] = code > split.cut
    branches[feature.n_codes] = split.missing_branch
    (narrow, wide), leaves = table.columns, table.leaves[: len(table.leaves) * is_last]
    shards, rank, place, depth = shared.shards, worker.searcher.rank, feature.place, bud.depth
    if feature.n_codes >= BYTE_CODES:
        split_rows(shards, rank, wide[place], 0, branches, index, depth, first_child, leaves)
    else:
        shift = 0 if len(narrow) else BLOCK_BITS  # a streamed table has its codes by row only
        column = table.by_row[place >> BLOCK_BITS][place % BLOCK :] if shift else narrow[place]
        split_rows(shards, rank, column, shift, branches, index, depth, first_child, leaves)
    _bud_children(objective, worker, bud, split, feature.direction, first_child)
    return int(n_lookups + test.n_lookups)


@subkernel
def _bud_children(
    objective: Objective, worker: Worker, parent: Any, split: Any, direction: int, first_child: int
) -> None:
    middle = 0.0
    for branch in range(2):
        bud = worker.buds[first_child + branch]
        bud.gradient = parent.gradient - split.gradient if branch else split.gradient
        bud.hessian = parent.hessian - split.hessian if branch else split.hessian
        bud.depth, bud.lowest, bud.highest = parent.depth + 1, parent.lowest, parent.highest
        value, bud.score = best_value(objective, bud.gradient, bud.hessian, parent)
        worker.tree.values[first_child + branch, 0] = value
        worker.tree.nodes[first_child + branch].n_children = 0
        middle += value / 2
    if direction:  # no descendant of the lower child may pass any of the higher's
        worker.buds[first_child + (direction < 0)].highest = middle
        worker.buds[first_child + (direction > 0)].lowest = middle
