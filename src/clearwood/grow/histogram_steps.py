"""The histogram grower's kernel. Every thread of a team runs it on its own shard.

They wait for each other where sums are combined, and share the features when searching. Each keeps
its own copy of the tree and reaches the same decisions, so none has to tell the others.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood.data.codes import BYTE_CODES
from clearwood.grow.shards import (
    LEARNING,
    Rows,
    Shard,
    add_to_histogram,
    fill_root,
    note_leaf,
    split_rows,
)
from clearwood.runtime.kernel import Flags, Floats, Ints, Records, kernel, record, subkernel
from clearwood.runtime.team import wait_for_team
from clearwood.split.newton import Objective, Ordering, best_value, improve_split, order_categories
from clearwood.tree.structure import Tree

FEATURE = record(
    n_codes="i8", place="i8", first_cell="i8", first_edge="i8", is_category="i4", direction="i4"
)
# A node while its tree grows. Monotone constraints keep its value from `lowest` to `highest`.
BUD = record(
    gradient="i8", hessian="i8", lowest="f8", highest="f8", score="f8", depth="i8", histogram="i8"
)
_LEAST_GAIN = 1e-10  # of the node's own score; less is rounding


class Growth(NamedTuple):
    max_depth: int
    max_leaves: int
    is_best_first: bool
    min_gain: float
    max_step: float
    row_share: float


class Shared(NamedTuple):
    barrier: Ints
    features: Records
    is_sampled: Flags  # per feature, for this tree
    edges: Floats
    wide_cells: Ints  # where each wide feature's cells start
    shard_cells: Ints  # (shards, cells * 2); zeros between uses
    histograms: Ints  # (open nodes, gradient or hessian, cells), cumulative
    reports: Ints  # (shards, padded): rows in each child, or the root's sums
    offers: Records  # (shards, padded): the best split that each found for each child


class Worker(NamedTuple):
    rank: int
    features: tuple[int, int]  # those that it searches
    shard: Shard
    tree: Tree
    buds: Records
    splits: Records  # each node's best
    open_nodes: Ints
    free_histograms: Ints
    branches: NDArray[np.uint8]  # by code, for the split being made
    ordering: Ordering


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
    buds, nodes, free = worker.buds, worker.tree.nodes, worker.free_histograms
    fill_root(worker.shard, growth.row_share, seed)
    root = buds[0]
    root.lowest, root.highest, root.depth, root.histogram = -growth.max_step, growth.max_step, 0, 0
    nodes[0].n_children = 0
    for index in range(len(free)):
        free[index] = len(free) - 1 - index
    n_nodes, n_open, n_free, n_lookups = 1, 0, len(free) - 1, 0

    # The histogram of `small` is summed from its rows, and that of `large` is what then remains.
    small, large = 0, -1
    while small >= 0:
        own_cells = shared.shard_cells[worker.rank]
        add_to_histogram(
            worker.shard,
            table,
            derivatives,
            objective,
            shared.wide_cells,
            small,
            buds[small].depth,
            own_cells,
        )
        if large < 0 and not _sum_root(objective, shared, worker):
            return 0, 0
        if not wait_for_team(shared.barrier):
            return 0, 0
        _search(objective, shared, worker, small, large)
        if not wait_for_team(shared.barrier):
            return 0, 0
        for child in range(2 if large >= 0 else 1):
            index = min(small, large) + child if large >= 0 else 0
            is_worth_it = _accept_best_offer(growth, shared, worker, index, int(index == large))
            if is_worth_it and growth.max_depth > 0:
                worker.open_nodes[n_open] = index
                n_open += 1
            else:
                free[n_free] = buds[index].histogram
                n_free += 1

        small = -1
        while small < 0 and n_open > 0 and n_nodes < 2 * growth.max_leaves - 1:
            index, n_open = _next_open(growth, worker, n_open), n_open - 1
            is_last = buds[index].depth + 1 == growth.max_depth or n_nodes == 2 * growth.max_leaves - 3
            n_lookups = _split(objective, table, shared, worker, index, n_nodes, n_lookups, is_last)
            n_nodes += 2
            if is_last:
                free[n_free] = buds[index].histogram
                n_free += 1
                continue
            small = _child_with_fewer_rows(shared, worker, n_nodes - 2)
            large, n_free = 2 * n_nodes - 3 - small, n_free - 1
            buds[small].histogram, buds[large].histogram = free[n_free], buds[index].histogram

    for index in range(n_nodes):
        node = nodes[index]
        if node.n_children == 0:
            node.gain = node.first_child = node.first_test = node.n_tests = node.fallback = 0
            note_leaf(worker.shard, table.leaves, index, buds[index].depth)
    return n_nodes, n_lookups


@subkernel
def _sum_root(objective: Objective, shared: Shared, worker: Worker) -> bool:
    """Any one feature's cells add up to the totals."""
    first, report = shared.features[0], shared.reports[worker.rank]
    cells = shared.shard_cells[worker.rank][2 * first.first_cell :]
    report[2] = report[3] = 0
    for code in range(first.n_codes + 1):
        report[2] += cells[2 * code]
        report[3] += cells[2 * code + 1]
    if not wait_for_team(shared.barrier):
        return False
    root = worker.buds[0]
    root.gradient = root.hessian = 0
    for rank in range(len(shared.reports)):
        root.gradient += shared.reports[rank, 2]
        root.hessian += shared.reports[rank, 3]
    value, root.score = best_value(objective, root.gradient, root.hessian, root)
    worker.tree.values[0, 0] = value if root.hessian else 0.0  # the sample may be empty
    return True


@subkernel
def _search(objective: Objective, shared: Shared, worker: Worker, small: int, large: int) -> None:
    """For this worker's features: combine the shards' cells, and offer each node's best split."""
    n_nodes, ordering = 2 if large >= 0 else 1, worker.ordering
    for child in range(n_nodes):
        offer = shared.offers[worker.rank, child]
        offer.gain, offer.feature = (
            _LEAST_GAIN * abs(worker.buds[large if child else small].score),
            -1,
        )
    for index in range(worker.features[0], worker.features[1]):
        feature = shared.features[index]
        start, end = feature.first_cell, feature.first_cell + feature.n_codes
        summed = shared.histograms[worker.buds[small].histogram]
        _combine(shared.shard_cells, start, summed[0][start:end], summed[1][start:end])
        for child in range(n_nodes if shared.is_sampled[index] else 0):
            bud = worker.buds[large if child else small]
            histogram = shared.histograms[bud.histogram]
            gradients, hessians = histogram[0][start:end], histogram[1][start:end]
            if child:
                _subtract(gradients, summed[0][start:end])
                _subtract(hessians, summed[1][start:end])
            if feature.is_category:
                count = order_categories(objective, gradients, hessians, ordering)
                gradients, hessians = ordering.gradients[:count], ordering.hessians[:count]
            if len(hessians):
                offer = shared.offers[worker.rank, child]
                improve_split(objective, gradients, hessians, index, feature.direction, bud, offer)


@subkernel
def _combine(shard_cells: Ints, start: int, gradients: Ints, hessians: Ints) -> None:
    """Make one feature's cumulative histogram from the shards' cells, and clear those."""
    length = 2 * len(hessians) + 2  # with the cell of missing values
    total = shard_cells[0][2 * start :][:length]
    for rank in range(1, len(shard_cells)):
        cells = shard_cells[rank][2 * start :][:length]
        for index in range(length):
            total[index] += cells[index]
            cells[index] = 0
    gradient = hessian = 0
    for code in range(len(hessians)):
        gradient += total[2 * code]
        hessian += total[2 * code + 1]
        gradients[code], hessians[code] = gradient, hessian
    for index in range(length):
        total[index] = 0


@subkernel
def _subtract(whole: Ints, part: Ints) -> None:
    for index in range(len(whole)):
        whole[index] -= part[index]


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
    return bool(worker.splits[node].feature >= 0 and worker.splits[node].gain >= growth.min_gain)


@subkernel
def _next_open(growth: Growth, worker: Worker, n_open: int) -> int:
    """Take the open node of greatest gain or, if the order cannot matter, the latest: going depth
    first needs the fewest histograms."""
    open_nodes, chosen = worker.open_nodes, n_open - 1
    for place in range(n_open - 1 if growth.is_best_first else 0, -1, -1):
        if (
            growth.is_best_first
            and worker.splits[open_nodes[place]].gain >= worker.splits[open_nodes[chosen]].gain
        ):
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
    node.gain, node.fallback, node.first_child = split.gain, split.missing_branch, first_child
    node.n_children, node.first_test, node.n_tests = 2, first_child >> 1, 1
    test.feature, test.low_branch, test.first_lookup, test.threshold = (
        split.feature,
        0,
        n_lookups,
        0.0,
    )

    if feature.is_category:
        start, end = feature.first_cell, feature.first_cell + feature.n_codes
        histogram, ordering = shared.histograms[bud.histogram], worker.ordering
        count = order_categories(
            objective, histogram[0][start:end], histogram[1][start:end], ordering
        )
        for code in range(feature.n_codes):
            branches[code] = split.missing_branch
        for rank in range(count):
            branches[ordering.order[rank]] = rank > split.cut
        for present in range(count if worker.rank == 0 else 0):
            lookup = tree.lookups[n_lookups + present]
            lookup.code, lookup.branch = ordering.codes[present], branches[ordering.codes[present]]
        test.n_lookups = count
    else:
        test.threshold, test.n_lookups = shared.edges[feature.first_edge + split.cut], 0
        for code in range(feature.n_codes):
            branches[code] = code > split.cut
    branches[feature.n_codes] = split.missing_branch
    (narrow, wide), leaves = table.columns, table.leaves[: len(table.leaves) * is_last]
    if feature.n_codes < BYTE_CODES:
        split_rows(worker.shard, narrow[feature.place], branches, index, bud.depth, first_child, leaves)
    else:
        split_rows(worker.shard, wide[feature.place], branches, index, bud.depth, first_child, leaves)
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


@subkernel
def _child_with_fewer_rows(shared: Shared, worker: Worker, first_child: int) -> int:
    ranges = worker.shard.ranges
    first, second = ranges[first_child, LEARNING], ranges[first_child + 1, LEARNING]
    shared.reports[worker.rank, 0] = (first[1] - first[0]) - (second[1] - second[0])
    wait_for_team(shared.barrier)
    excess = 0
    for rank in range(len(shared.reports)):
        excess += shared.reports[rank, 0]
    return first_child + (excess > 0)
