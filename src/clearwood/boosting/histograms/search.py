"""A team's search for the best split of a node, or of two siblings.

A large node is summed by rows: each thread takes its shard's, and the sums are combined. For a
small one that would cost more than the summing, so each thread sums its own features over all the
rows. Either way the threads share out the features to search.
"""

from typing import Any, NamedTuple

from clearwood.boosting.histograms.histogram import NARROW_CELLS, Accumulator, BinnedRows, add_rows
from clearwood.boosting.histograms.shards import Shards, count_in_bag, rows_in_bag
from clearwood.boosting.histograms.splitting import (
    Objective,
    Ordering,
    Trial,
    improve_split,
    order_categories,
)
from clearwood.ensemble.tree import Tree
from clearwood.features.codes import BYTE_CODES, Bytes
from clearwood.runtime.arithmetic import uniform
from clearwood.runtime.intrinsics import call_address
from clearwood.runtime.kernel import Floats, Ints, Records, record, subkernel
from clearwood.runtime.team import wait_for_team

FEATURE = record(n_codes="i8", place="i8", first_cell="i8", first_edge="i8", is_category="i8")
ROOT_SUMS, CELLS = range(2)


class Sampling(NamedTuple):
    """What is random in one tree."""

    positions: Ints  # each feature's place in a shuffle of the tree's features, or -1 if left out
    n_in_tree: int  # features
    n_in_node: int
    random_cut_share: float  # of a node's features, which get a random cut rather than their best
    gain_noise: float  # Up to this much is added to each feature's gain at each node.
    row_seed: int
    node_seed: int


class Growth(NamedTuple):
    max_depth: int
    max_leaves: int
    is_best_first: bool
    min_gain: float
    max_step: float
    subsample: float
    directions: Ints  # of each feature's monotone constraint


class Task(NamedTuple):
    """One tree to grow."""

    table: BinnedRows
    growth: Growth
    objective: Objective
    sampling: Sampling


class Shared(NamedTuple):
    """What all the threads of a team use."""

    barrier: Ints
    shards: Shards
    features: Records
    edges: Floats
    blocks: Records  # groups that cover all the features
    min_rows_by_shard: int  # A node of this size is summed by rows rather than by features.
    cells: Ints  # (threads, cells * 2); zeros between uses
    histograms: Ints  # (open nodes, gradient or hessian, cells), cumulative
    root_sums: Ints  # (threads, padded)
    candidates: Records  # (threads, padded): the best split that each found for each sibling
    # On a cluster, the address of a function that adds the other workers' sums to this one's.
    all_reduce: int


class Worker(NamedTuple):
    """What one thread uses alone."""

    rank: int
    groups: Records  # the features that this thread searches
    states: Records  # by node
    accumulator: Accumulator
    ordering: Ordering
    tree: Tree
    splits: Records  # each node's best
    open_nodes: Ints  # those that are waiting to be split
    free_histograms: Ints  # a stack
    branches: Bytes  # by code, for the split being made


@subkernel
def wait_for_sums(shared: Shared, rank: int, which: int) -> bool:
    """Returns once ROOT_SUMS or CELLS cover all the rows; False if abandoned instead."""
    if shared.all_reduce and wait_for_team(shared.barrier) and rank == 0:
        call_address(shared.all_reduce, which)
    return wait_for_team(shared.barrier)


@subkernel
def search(task: Task, shared: Shared, worker: Worker, smaller: int, larger: int) -> bool:
    """Fill this thread's two candidates. The histogram of `smaller` is summed from its rows. That
    of its sibling `larger`, unless -1, is what remains of their parent's. False if abandoned."""
    table, _, objective, sampling = task
    shards, rank, out = shared.shards, worker.rank, worker.accumulator
    depth = worker.states[smaller].depth
    candidates = shared.candidates[rank]
    for sibling in range(2):
        candidates[sibling].gain, candidates[sibling].feature = 0.0, -1
    is_by_shard = count_in_bag(shards, smaller) >= shared.min_rows_by_shard
    if is_by_shard:
        rows, n_rows = rows_in_bag(shards, rank, smaller, depth)
        for block in shared.blocks:
            add_rows(table, objective, block, rows, n_rows, out, block.narrow)
        if not wait_for_sums(shared, rank, CELLS):
            return False
    sources = shared.cells if is_by_shard else shared.cells[rank : rank + 1]

    for group in worker.groups:
        if not is_by_shard:
            # Summing alone, a thread uses the same cells for each group, so they stay in the cache.
            for shard in range(len(shards.rows)):
                rows, n_rows = rows_in_bag(shards, shard, smaller, depth)
                add_rows(table, objective, group, rows, n_rows, out, 0)
            if group.n_narrow & 1:  # Features are added in twos, so clear the odd one's partner.
                _clear(out.cells[2 * group.n_narrow * NARROW_CELLS :][: 2 * NARROW_CELLS])
        for index in range(group.first, group.end):
            feature = shared.features[index]
            source_cell = feature.first_cell
            if not is_by_shard and feature.n_codes < BYTE_CODES:
                source_cell -= group.narrow * NARROW_CELLS
            gradients, hessians = histogram_of(shared, worker.states[smaller], feature)
            _combine(sources, source_cell, gradients, hessians)
            if sampling.positions[index] < 0:
                continue
            if larger >= 0:
                rest = histogram_of(shared, worker.states[larger], feature)
                _subtract(rest[0], gradients)
                _subtract(rest[1], hessians)
            for sibling in range(2 if larger >= 0 else 1):
                node = larger if sibling else smaller
                _try_feature(task, shared, worker, node, index, candidates[sibling])
    return wait_for_team(shared.barrier)


@subkernel
def _try_feature(
    task: Task, shared: Shared, worker: Worker, node: int, index: int, best: Any
) -> None:
    """Improve `best` by the feature numbered `index`, if that is in the node's sample."""
    _, growth, objective, sampling = task
    # Each node and feature has four places of its own in the seed's stream of random numbers.
    seed, counter = sampling.node_seed, 4 * node * len(shared.features)
    # A node's sample is a run of the shuffled features. It starts at random, and wraps around.
    position = sampling.positions[index] - int(uniform(seed, counter) * sampling.n_in_tree)
    if position < 0:
        position += sampling.n_in_tree
    if position >= sampling.n_in_node:
        return
    counter += 4 * index
    penalty = -sampling.gain_noise * uniform(seed, counter + 1)
    is_random = uniform(seed, counter + 2) < sampling.random_cut_share
    draw = uniform(seed, counter + 3) if is_random else -1.0

    feature, state = shared.features[index], worker.states[node]
    gradients, hessians = histogram_of(shared, state, feature)
    if feature.is_category:
        ordering = worker.ordering
        count = order_categories(objective, gradients, hessians, ordering)
        gradients, hessians = ordering.gradients[:count], ordering.hessians[:count]
        penalty += objective.category_penalty * max(count - 2, 0)
    if len(hessians):
        trial = Trial(index, growth.directions[index], penalty, draw)
        improve_split(objective, gradients, hessians, trial, state, best)


@subkernel
def histogram_of(shared: Shared, node: Any, feature: Any) -> tuple[Ints, Ints]:
    """A feature's cumulative gradients and hessians at a node, without the missing values."""
    histogram = shared.histograms[node.histogram]
    start, end = feature.first_cell, feature.first_cell + feature.n_codes
    return histogram[0][start:end], histogram[1][start:end]


@subkernel
def _combine(sources: Ints, start: int, gradients: Ints, hessians: Ints) -> None:
    """Make one feature's cumulative histogram from the threads' cells, and clear those."""
    length = 2 * len(hessians) + 2  # with the cell of missing values
    total = sources[0][2 * start :][:length]
    for rank in range(1, len(sources)):
        cells = sources[rank][2 * start :][:length]
        for index in range(length):
            total[index] += cells[index]
            cells[index] = 0
    gradient = hessian = 0
    for code in range(len(hessians)):
        gradient += total[2 * code]
        hessian += total[2 * code + 1]
        gradients[code], hessians[code] = gradient, hessian
    _clear(total)


@subkernel
def _clear(cells: Ints) -> None:
    for index in range(len(cells)):
        cells[index] = 0


@subkernel
def _subtract(whole: Ints, part: Ints) -> None:
    for index in range(len(whole)):
        whole[index] -= part[index]
