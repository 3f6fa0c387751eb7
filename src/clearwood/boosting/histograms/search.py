"""A team's search for the best split of a node, or of two siblings.

A large node is summed by rows: each thread takes its shard's, and the sums are combined. For a
small one that would cost more than the summing, so each thread sums its own features over all the
rows. Either way the threads share out the features to search.
"""

from typing import Any, NamedTuple

from clearwood.boosting.histograms.histogram import NARROW_CELLS, Chunk, Rows, add_rows
from clearwood.boosting.histograms.shards import LEARNING, Shards, count_rows
from clearwood.boosting.histograms.splitting import (
    Objective,
    Ordering,
    improve_split,
    order_categories,
)
from clearwood.features.codes import BYTE_CODES
from clearwood.runtime.arithmetic import uniform
from clearwood.runtime.intrinsics import call_address
from clearwood.runtime.kernel import Floats, Ints, Records, record, subkernel
from clearwood.runtime.team import wait_for_team

FEATURE = record(
    n_codes="i8", place="i8", first_cell="i8", first_edge="i8", is_category="i4", direction="i4"
)
ROOT_SUMS, CELLS = range(2)


class Shared(NamedTuple):
    barrier: Ints
    shards: Shards
    features: Records
    turns: Ints  # per feature: its place in a shuffle of the tree's features, or -1
    edges: Floats
    blocks: Records  # groups that cover all the features
    least_rows_by_shard: int
    cells: Ints  # (threads, cells * 2); zeros between uses
    histograms: Ints  # (open nodes, gradient or hessian, cells), cumulative
    root_sums: Ints  # (threads, padded)
    offers: Records  # (threads, padded): the best split that each found for each node
    # On a cluster, the address of a function that adds the other workers' sums to this one's.
    exchange: int


class Searcher(NamedTuple):
    rank: int
    groups: Records  # the features that this thread searches
    chunk: Chunk
    ordering: Ordering


@subkernel
def wait_for_sums(shared: Shared, rank: int, which: int) -> bool:
    """Returns once ROOT_SUMS or CELLS cover all the rows; False if abandoned instead."""
    if shared.exchange and wait_for_team(shared.barrier) and rank == 0:
        call_address(shared.exchange, which)
    return wait_for_team(shared.barrier)


@subkernel
def search(
    table: Rows,
    derivatives: Floats,
    objective: Objective,
    shared: Shared,
    searcher: Searcher,
    buds: Records,
    small: int,
    large: int,
    offers: Records,
) -> bool:
    """Fill this thread's two `offers`. The histogram of `small` is summed from its rows, and that
    of its sibling `large`, if any, is what remains of their parent's. False if abandoned."""
    shards, rank = shared.shards, searcher.rank
    is_by_shard = count_rows(shards, small) >= shared.least_rows_by_shard
    n_blocks, n_shards = len(shared.blocks) * is_by_shard, len(shards.rows)
    for child in range(2):
        offers[child].gain, offers[child].feature = 0.0, -1
    for turn in range(n_blocks + len(searcher.groups)):
        group = shared.blocks[turn] if turn < n_blocks else searcher.groups[turn - n_blocks]
        for shard in range(n_shards):
            if (turn < n_blocks and shard == rank) or not is_by_shard:
                start = shards.ranges[shard, small, LEARNING, 0]
                end = shards.ranges[shard, small, LEARNING, 1]
                rows = shards.rows[shard, buds[small].depth & 1][start:]
                add_rows(
                    table,
                    derivatives,
                    objective,
                    group,
                    rows,
                    end - start,
                    searcher.chunk,
                    shared.cells[rank],
                    group.narrow * is_by_shard,
                )
        if turn == n_blocks - 1 and not wait_for_sums(shared, rank, CELLS):
            return False
        if turn >= n_blocks and group.n_narrow & 1 and not is_by_shard:
            spare = shared.cells[rank][2 * group.n_narrow * NARROW_CELLS :]
            for index in range(2 * NARROW_CELLS):
                spare[index] = 0
        sources = shared.cells if is_by_shard else shared.cells[rank : rank + 1]
        for feature in range(group.first, group.end if turn >= n_blocks else 0):
            # Summing alone, a thread uses the same cells for each group, so they stay in the cache.
            about = shared.features[feature]
            is_moved = about.n_codes < BYTE_CODES and not is_by_shard
            cell = about.first_cell - is_moved * group.narrow * NARROW_CELLS
            _search_feature(
                objective,
                shared,
                searcher.ordering,
                sources,
                cell,
                feature,
                buds,
                small,
                large,
                offers,
            )
    return wait_for_team(shared.barrier)


@subkernel
def _search_feature(
    objective: Objective,
    shared: Shared,
    ordering: Ordering,
    sources: Ints,
    first_cell: int,
    index: int,
    buds: Records,
    small: int,
    large: int,
    offers: Records,
) -> None:
    feature: Any = shared.features[index]
    start, end = feature.first_cell, feature.first_cell + feature.n_codes
    summed = shared.histograms[buds[small].histogram]
    _combine(sources, first_cell, summed[0][start:end], summed[1][start:end])
    for child in range((2 if large >= 0 else 1) * (shared.turns[index] >= 0)):
        bud = buds[large if child else small]
        histogram = shared.histograms[bud.histogram]
        gradients, hessians = histogram[0][start:end], histogram[1][start:end]
        if child:
            _subtract(gradients, summed[0][start:end])
            _subtract(hessians, summed[1][start:end])
        # A node tries a run of the shuffled features, from a start of its own.
        draws = 4 * (large if child else small) * len(shared.features)
        turn = shared.turns[index] - int(uniform(objective.seed, draws) * objective.n_in_tree)
        if turn + objective.n_in_tree * (turn < 0) >= objective.n_in_node:
            continue
        draws += 4 * index
        toll = -objective.jitter * uniform(objective.seed, draws + 1)
        is_random = uniform(objective.seed, draws + 2) < objective.random_share
        draw = uniform(objective.seed, draws + 3) if is_random else -1.0
        if feature.is_category:
            count = order_categories(objective, gradients, hessians, ordering)
            gradients, hessians = ordering.gradients[:count], ordering.hessians[:count]
            toll += objective.category_toll * max(count - 2, 0)
        if len(hessians):
            improve_split(
                objective,
                gradients,
                hessians,
                index,
                feature.direction,
                toll,
                draw,
                bud,
                offers[child],
            )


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
    for index in range(length):
        total[index] = 0


@subkernel
def _subtract(whole: Ints, part: Ints) -> None:
    for index in range(len(whole)):
        whole[index] -= part[index]
