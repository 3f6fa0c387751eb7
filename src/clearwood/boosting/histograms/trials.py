"""Trying one feature at one node: whether it is sampled there, and what is random about its cut.

Every draw depends only on the node's path and the feature's number. So a tree is the same in
whatever order its nodes are grown, and however its features are stored.
"""

from typing import Any

from clearwood.boosting.histograms.splitting import Trial, improve_split, order_categories
from clearwood.boosting.histograms.state import Growth, Sampling, Shared, Task, Worker
from clearwood.runtime.arithmetic import uniform
from clearwood.runtime.kernel import Ints, subkernel

# Each feature has these places of its own in a node's stream of random numbers.
_NOISE, _IS_RANDOM, _CUT = range(3)
_PLACES = 3


@subkernel
def shuffle_features(growth: Growth, sampling: Sampling, seed: int, positions: Ints) -> None:
    """Fisher and Yates's shuffle. If every node has every feature, any positions will do."""
    usable = growth.usable
    for count in range(len(usable) if sampling.n_in_node < len(usable) else 0):
        other = usable[int(uniform(seed, count) * (count + 1))]
        positions[usable[count]] = positions[other]
        positions[other] = count


@subkernel
def _is_sampled(sampling: Sampling, position: int, node: Any) -> bool:
    """A tree's sample is the start of the shuffled features. A node's is a run of those, which
    starts at random and wraps around."""
    place = position - node.first_sampled
    place += sampling.n_in_tree * (place < 0)
    return bool((position < sampling.n_in_tree) & (place < sampling.n_in_node))


@subkernel
def may_try(task: Task, shared: Shared, worker: Worker, feature: int, node: Any) -> bool:
    """Whether a feature is sampled at a node, and shares a set with all those tested above it."""
    memberships = shared.growth.memberships
    is_allowed = memberships.shape[1] == 0
    for word in range(memberships.shape[1]):
        is_allowed |= (memberships[feature, word] & worker.open_sets[node.number, word]) != 0
    return bool(is_allowed and _is_sampled(task.sampling, worker.positions[feature], node))


@subkernel
def cut_draw(node: Any, feature: Any) -> float:
    return uniform(node.seed, _PLACES * feature.number + _CUT)


@subkernel
def trial_of(task: Task, shared: Shared, node: Any, slot: int, penalty: float) -> Trial:
    number = shared.table.features[slot].number
    noise = task.sampling.gain_noise * uniform(node.seed, _PLACES * number + _NOISE)
    return Trial(slot, number, shared.growth.directions[number], penalty - noise)


@subkernel
def try_histogram(
    task: Task,
    shared: Shared,
    worker: Worker,
    node: Any,
    slot: int,
    histogram: tuple[Ints, Ints],
    best: Any,
) -> None:
    """Improve `best` by the table's feature at `slot`, given its cumulative sums at the node."""
    feature = shared.table.features[slot]
    gradients, hessians = histogram
    penalty = 0.0
    if feature.is_category:
        ordering = worker.ordering
        count = order_categories(task.objective, gradients, hessians, ordering)
        gradients, hessians = ordering.gradients[:count], ordering.hessians[:count]
        penalty = task.objective.category_penalty * max(count - 2, 0)
    if len(hessians):
        chance = uniform(node.seed, _PLACES * feature.number + _IS_RANDOM)
        draw = cut_draw(node, feature) if chance < task.sampling.random_cut_share else -1.0
        trial = trial_of(task, shared, node, slot, penalty)
        improve_split(task.objective, gradients, hessians, trial, draw, node, best)
