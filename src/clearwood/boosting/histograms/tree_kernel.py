"""The histogram grower's kernel, which every thread of a team runs.

Each keeps its own copy of the tree and reaches the same decisions, so none has to tell the others.
"""

from clearwood.boosting.histograms.histogram import BinnedRows, in_units
from clearwood.boosting.histograms.search import (
    ROOT_SUMS,
    Growth,
    Shared,
    Task,
    Worker,
    histogram_of,
    search,
    wait_for_sums,
)
from clearwood.boosting.histograms.shards import (
    Partition,
    assign_leaf,
    count_in_bag,
    fill_root,
    rows_in_bag,
    split_rows,
)
from clearwood.boosting.histograms.splitting import best_value, order_categories
from clearwood.features.codes import BLOCK, BLOCK_BITS, BYTE_CODES
from clearwood.runtime.intrinsics import black_box
from clearwood.runtime.kernel import kernel, subkernel
from clearwood.runtime.team import wait_for_team


@kernel
def grow_tree(task: Task, shared: Shared, worker: Worker) -> tuple[int, int]:
    """Fill the worker's tree and its rows' leaves. Returns the numbers of nodes and lookups, which
    are 0 if the team abandoned the work."""
    table, growth, _, sampling = task
    states, rank = worker.states, worker.rank
    fill_root(shared.shards, rank, growth.subsample, sampling.row_seed)
    if not _start_root(task, shared, worker):
        return 0, 0
    free = worker.free_histograms
    n_free = len(free) - 1  # The root has histogram 0.
    for index in range(n_free):
        free[index] = n_free - index
    n_nodes, max_nodes = 1, 2 * growth.max_leaves - 1
    n_open = n_lookups = 0

    smaller = 0 if growth.max_depth > 0 else -1  # the two newest nodes, or -1 for none
    larger = -1
    while smaller >= 0:
        if not search(task, shared, worker, smaller, larger):
            return 0, 0
        for node in range(max(n_nodes - 2, 0), n_nodes):
            if _take_best_candidate(growth, shared, worker, node, int(node == larger)):
                worker.open_nodes[n_open] = node
                n_open += 1
            else:
                free[n_free] = states[node].histogram
                n_free += 1

        # Split open nodes until one has children that may be split in their turn.
        smaller = -1
        while smaller < 0 and n_open > 0 and n_nodes < max_nodes:
            node = _pop_open_node(growth, worker, n_open)
            n_open -= 1
            left, right = n_nodes, n_nodes + 1
            n_nodes += 2
            is_last = states[node].depth + 1 == growth.max_depth or n_nodes == max_nodes
            n_lookups += _write_split(task, shared, worker, node, left, n_lookups)
            _partition(table, shared, worker, node, left, is_last)
            _start_children(task, worker, node, left)
            if is_last:
                free[n_free] = states[node].histogram
                n_free += 1
                continue
            if not wait_for_team(shared.barrier):
                return 0, 0
            if shared.all_reduce:  # The workers must agree, and each has counted only its own rows.
                is_left_larger = states[left].hessian > states[right].hessian
            else:
                shards = shared.shards
                is_left_larger = count_in_bag(shards, left) > count_in_bag(shards, right)
            smaller, larger = (right, left) if is_left_larger else (left, right)
            n_free -= 1
            states[smaller].histogram = free[n_free]
            states[larger].histogram = states[node].histogram

    for node in range(n_nodes):
        leaf = worker.tree.nodes[node]
        if leaf.n_children == 0:
            leaf.gain = leaf.first_child = leaf.first_test = leaf.n_tests = leaf.fallback = 0
            assign_leaf(shared.shards, rank, table.leaves, node, states[node].depth)
    return n_nodes, n_lookups


@subkernel
def _start_root(task: Task, shared: Shared, worker: Worker) -> bool:
    table, growth, objective, _ = task
    rank = worker.rank
    rows, n_rows = rows_in_bag(shared.shards, rank, 0, 0)
    gradient = hessian = 0
    for index in range(n_rows):
        g, h = in_units(objective, table.derivatives, black_box(rows[index]) & 0xFFFFFFFF)
        gradient, hessian = gradient + g, hessian + h
    shared.root_sums[rank, 0], shared.root_sums[rank, 1] = gradient, hessian
    if not wait_for_sums(shared, rank, ROOT_SUMS):
        return False
    root = worker.states[0]
    root.lowest, root.highest = -growth.max_step, growth.max_step
    root.gradient = root.hessian = root.depth = root.histogram = 0
    for other in range(len(shared.root_sums)):
        root.gradient += shared.root_sums[other, 0]
        root.hessian += shared.root_sums[other, 1]
    value, root.score = best_value(objective, root.gradient, root.hessian, root)
    worker.tree.values[0, 0] = value if root.hessian else 0.0  # The sample may be empty.
    worker.tree.nodes[0].n_children = 0
    return True


@subkernel
def _take_best_candidate(
    growth: Growth, shared: Shared, worker: Worker, node: int, sibling: int
) -> bool:
    """Returns whether the node is worth splitting. Ties go to the earliest feature."""
    best = 0
    for rank in range(1, len(shared.candidates)):
        if shared.candidates[rank, sibling].gain > shared.candidates[best, sibling].gain:
            best = rank
    worker.splits[node] = shared.candidates[best, sibling]
    split = worker.splits[node]
    return bool(split.feature >= 0 and split.gain + split.penalty >= growth.min_gain)


@subkernel
def _pop_open_node(growth: Growth, worker: Worker, n_open: int) -> int:
    """Take the open node of greatest gain or, if the order cannot matter, the latest: going depth
    first needs the fewest histograms."""
    open_nodes = worker.open_nodes
    chosen = n_open - 1
    if growth.is_best_first:
        for place in range(n_open - 2, -1, -1):
            if worker.splits[open_nodes[place]].gain >= worker.splits[open_nodes[chosen]].gain:
                chosen = place
    node = open_nodes[chosen]
    for place in range(chosen, n_open - 1):
        open_nodes[place] = open_nodes[place + 1]
    return int(node)


@subkernel
def _write_split(
    task: Task, shared: Shared, worker: Worker, index: int, first_child: int, first_lookup: int
) -> int:
    """Put a node's best split in the tree and in `branches`. Returns the lookups that it uses."""
    split, branches = worker.splits[index], worker.branches
    node = worker.tree.nodes[index]
    node.gain = max(split.gain + split.penalty, 0.0)
    node.fallback = split.missing_branch
    node.first_child, node.n_children = first_child, 2
    node.first_test, node.n_tests = first_child >> 1, 1
    test = worker.tree.tests[node.first_test]
    test.feature = split.feature
    test.first_lookup = first_lookup
    test.low_branch = test.n_lookups = test.threshold = 0

    feature = shared.features[split.feature]
    if feature.is_category:
        ordering = worker.ordering
        gradients, hessians = histogram_of(shared, worker.states[index], feature)
        test.n_lookups = count = order_categories(task.objective, gradients, hessians, ordering)
        for code in range(feature.n_codes):
            branches[code] = split.missing_branch
        for place in range(count):
            branches[ordering.order[place]] = place > split.cut
        if worker.rank == 0:  # Only this thread's tree is kept.
            for place in range(count):
                lookup = worker.tree.lookups[first_lookup + place]
                lookup.code, lookup.branch = ordering.codes[place], branches[ordering.codes[place]]
    else:
        test.threshold = shared.edges[feature.first_edge + split.cut]
        for code in range(feature.n_codes):
            branches[code] = code > split.cut
    branches[feature.n_codes] = split.missing_branch
    return int(test.n_lookups)


@subkernel
def _partition(
    table: BinnedRows, shared: Shared, worker: Worker, node: int, first_child: int, is_last: bool
) -> None:
    rank = worker.rank
    feature = shared.features[worker.splits[node].feature]
    leaves = table.leaves if is_last else table.leaves[:0]
    partition = Partition(node, worker.states[node].depth, first_child, worker.branches, leaves)
    narrow, wide = table.columns
    place = feature.place
    if feature.n_codes >= BYTE_CODES:
        split_rows(shared.shards, rank, partition, wide[place], 0)
    else:
        shift = 0 if len(narrow) else BLOCK_BITS  # A streamed table has its codes by row only.
        column = table.by_row[place >> BLOCK_BITS][place % BLOCK :] if shift else narrow[place]
        split_rows(shared.shards, rank, partition, column, shift)


@subkernel
def _start_children(task: Task, worker: Worker, node: int, first_child: int) -> None:
    states, split = worker.states, worker.splits[node]
    parent, left, right = states[node], states[first_child], states[first_child + 1]
    left.gradient, right.gradient = split.gradient, parent.gradient - split.gradient
    left.hessian, right.hessian = split.hessian, parent.hessian - split.hessian
    middle = 0.0
    for index in range(first_child, first_child + 2):
        child = states[index]
        child.depth = parent.depth + 1
        child.lowest, child.highest = parent.lowest, parent.highest
        value, child.score = best_value(task.objective, child.gradient, child.hessian, parent)
        worker.tree.values[index, 0] = value
        worker.tree.nodes[index].n_children = 0
        middle += value / 2
    # Under a monotone constraint, no descendant of the lower child may pass any of the higher's.
    direction = task.growth.directions[split.feature]
    if direction > 0:
        left.highest = right.lowest = middle
    elif direction < 0:
        left.lowest = right.highest = middle
