"""Effects: a step for each category of a column, or of a pair, added after a booster's trees.

A rare category has too few rows to earn a split, but a small ridge step toward their errors still
helps. The columns and pairs take such steps in turn, for as long as the held-out loss falls.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood.boosting.losses.loss import Derivatives, Rows
from clearwood.boosting.plan import MANY_CATEGORIES, Plan
from clearwood.dataset.dataset import Dataset
from clearwood.ensemble.tree import LOOKUP, NODE, TEST, Tree, parents_of
from clearwood.runtime.kernel import Flags, Floats, Ints
from clearwood.runtime.ranges import starts_of
from clearwood.runtime.team import Team

_LEARNING_RATE = 0.15
_RIDGE_ROWS = 3.0
_MAX_PASSES = 40
_MAX_PAIRS = 60
_MAX_PAIR_LEAVES = 150_000  # in a model; the smallest effects are left out
_MAX_STEPS = 2_000_000  # in one column's or pair's table, over all outputs
_STANDARD_ERRORS_TO_ENTER = 2.0


class Grouping(NamedTuple):
    """The rows by their categories in one or two features. The last group has any missing."""

    features: tuple[int, ...]
    codes: Ints  # (features, groups but the last), sorted
    of_row: Ints

    @classmethod
    def of(cls, features: tuple[int, ...], columns: Sequence[Ints]) -> "Grouping":
        """A missing value's code is negative."""
        is_known = np.minimum(columns[0], columns[-1]) >= 0
        keys, groups = np.unique((columns[0] << 32 | columns[-1])[is_known], return_inverse=True)
        of_row = np.full(len(is_known), len(keys))
        of_row[is_known] = groups
        return cls(features, np.array([keys >> 32, keys & 0xFFFFFFFF])[: len(features)], of_row)

    @property
    def is_pair(self) -> bool:
        return len(self.features) > 1

    @property
    def n_groups(self) -> int:
        return int(self.codes.shape[1]) + 1


class Part:
    """One booster's raw scores, as (outputs, rows), for its training rows or its held-out ones."""

    def __init__(self, raw: Floats, rows: Rows, is_chosen: Flags) -> None:
        self.positions = np.flatnonzero(is_chosen)
        self.raw = raw[self.positions].T.copy()
        self.rows = rows.take(self.positions)

    def raw_after(self, steps: Floats, grouping: Grouping) -> Floats:
        return np.ascontiguousarray(self.raw + steps[:, grouping.of_row[self.positions]])


def find_effects(
    plan: Plan, raws: Iterable[Floats], rows: Rows, tables: Sequence[Dataset], masks: list[Flags]
) -> tuple[list[Tree], float, list[Part]]:
    """The effects, averaged over the boosters, and the held-out loss and scores with them. `raws`
    and `masks` have each booster's scores and held-out rows, among the `rows` of all the tables."""
    training, held = [], []
    for raw, is_held in zip(raws, masks, strict=True):
        training.append(Part(raw, rows, ~is_held))
        held.append(Part(raw, rows, is_held))
    descent = _CoordinateDescent(plan, training, held)

    found: list[tuple[Grouping, Floats]] = []
    for grouping in _groupings(tables):
        if grouping.n_groups * plan.loss.n_outputs > _MAX_STEPS:
            continue
        if (steps := descent.step(grouping, _STANDARD_ERRORS_TO_ENTER)) is not None:
            found.append((grouping, steps))
    active = found
    for _ in range(_MAX_PASSES):
        helped = []
        for grouping, sums in active:
            if (steps := descent.step(grouping, 0.0)) is not None:
                sums += steps
                helped.append((grouping, sums))
        active = helped
    held_weight = np.concatenate([part.rows.weight for part in held]).sum()
    return effect_trees(found, tables[0].weight), float(descent.losses.sum() / held_weight), held


def _groupings(tables: Sequence[Dataset]) -> Iterator[Grouping]:
    """Each column of many categories, and then pairs of such a column with another."""

    def codes_of(feature: int) -> Ints:
        values = np.concatenate([table.features[feature][:] for table in tables])
        return np.asarray(np.nan_to_num(values, nan=-1), np.int64)

    sizes = [len(feature.labels) for feature in tables[0].schema.features]
    order = [index for index in np.argsort(sizes, kind="stable")[::-1].tolist() if sizes[index] > 1]
    codes = {index: codes_of(index) for index in order}
    singles = [(index,) for index in order if sizes[index] > MANY_CATEGORIES]
    # The narrower of a pair comes first, so that its tree has fewer inner nodes.
    pairs = ((narrow, wide) for wide, narrow in combinations(order, 2) if (wide,) in singles)
    for features in (*singles, *islice(pairs, _MAX_PAIRS)):
        yield Grouping.of(features, [codes[index] for index in features])


class _CoordinateDescent:
    """Moves every booster's scores by Newton steps, for one grouping of the rows at a time."""

    def __init__(self, plan: Plan, training: list[Part], held: list[Part]) -> None:
        self._plan = plan
        self._training, self._held = training, held
        self._team = Team(1)  # A team of one starts no thread.
        self.losses = self._losses_at([part.raw for part in held])  # of each held-out row, weighted

    def step(self, grouping: Grouping, standard_errors: float) -> Floats | None:
        """Take a step for each group, if that lowers the held-out loss by so many standard errors.
        Returns the boosters' mean steps, of shape (outputs, groups)."""
        steps = [self._newton_steps(part, grouping) for part in self._training]
        raws = [part.raw_after(own, grouping) for part, own in zip(self._held, steps, strict=True)]
        losses = self._losses_at(raws)
        savings = self.losses - losses
        if not savings.sum() > standard_errors * savings.std() * np.sqrt(len(savings)):
            return None
        self.losses = losses
        for training, held, own, raw in zip(self._training, self._held, steps, raws, strict=True):
            training.raw = training.raw_after(own, grouping)
            held.raw = raw
        return np.asarray(np.mean(steps, axis=0))

    def _losses_at(self, raws: list[Floats]) -> Floats:
        pairs = zip(raws, (part.rows for part in self._held), strict=True)
        return np.concatenate(
            [self._plan.loss.by_row(raw, rows) * rows.weight for raw, rows in pairs]
        )

    def _newton_steps(self, part: Part, grouping: Grouping) -> Floats:
        plan, loss = self._plan, self._plan.loss
        groups = grouping.of_row[part.positions]
        out = Derivatives(loss.n_outputs, part.rows.weight, np.zeros(len(groups), bool), self._team)
        loss.fill_derivatives(part.raw, part.rows, out)
        g = np.array([np.bincount(groups, pairs[::2], grouping.n_groups) for pairs in out.pairs])
        h = np.array([np.bincount(groups, pairs[1::2], grouping.n_groups) for pairs in out.pairs])
        steps = np.clip(-g / (h + _RIDGE_ROWS * plan.one_row), -loss.max_step, loss.max_step)
        if grouping.is_pair:
            steps[:, -1] = 0  # A pair with a missing value has no effect.
        return np.asarray(float(plan.learner.learning_rate or _LEARNING_RATE) * steps)


def effect_trees(effects: Sequence[tuple[Grouping, Floats]], weight: Floats) -> list[Tree]:
    """A multiway tree for each output of each effect. `weight` is that of the training rows."""
    weights, sizes, pair_sizes = [], [], [np.empty(0)]
    for grouping, steps in effects:
        weights.append(np.bincount(grouping.of_row[: len(weight)], weight, grouping.n_groups))
        sizes.append((steps**2).sum(axis=0) * weights[-1])
        if grouping.is_pair:
            pair_sizes.append(sizes[-1])
    ranked = np.sort(np.concatenate(pair_sizes))[::-1]
    trees = []
    for (grouping, steps), own, size in zip(effects, weights, sizes, strict=True):
        max_kept = _MAX_PAIR_LEAVES // len(steps)
        threshold = ranked[max_kept] if grouping.is_pair and len(ranked) > max_kept else 0.0
        if len(kept := np.flatnonzero(size[:-1] > threshold)):
            trees += _trees(grouping, steps, own, kept)
    return trees


def _trees(grouping: Grouping, steps: Floats, weights: NDArray[Any], kept: Ints) -> list[Tree]:
    """The root tests the first feature, and for a pair its children test the second. Each split has
    a branch for each category kept, and a last one for the rest."""
    firsts, branches, counts = np.unique(
        grouping.codes[0, kept], return_inverse=True, return_counts=True
    )
    n_lookups, codes = np.array([len(firsts)]), firsts  # of all the splits, in node order
    if grouping.is_pair:
        n_lookups, codes = np.append(n_lookups, counts), np.append(codes, grouping.codes[1, kept])
    n_splits = len(n_lookups)
    first_children = 1 + starts_of(n_lookups + 1)
    nodes = np.zeros(1 + (n_lookups + 1).sum(), NODE)
    splits = nodes[:n_splits]
    splits["first_child"], splits["n_children"] = first_children, n_lookups + 1
    splits["first_test"], splits["n_tests"] = np.arange(n_splits), 1
    splits["fallback"] = n_lookups
    tests = np.zeros(n_splits, TEST)
    tests["feature"][0], tests["feature"][1:] = grouping.features[0], grouping.features[-1]
    tests["first_lookup"], tests["n_lookups"] = starts_of(n_lookups), n_lookups
    lookups = np.zeros(len(codes), LOOKUP)
    lookups["code"] = codes
    lookups["branch"] = np.arange(len(codes)) - np.repeat(starts_of(n_lookups), n_lookups)

    rest = 1 + len(firsts)  # the root's last child
    places = np.full(grouping.n_groups, rest)  # the leaf of each group
    leaves = 1 + branches  # of the groups kept
    if grouping.is_pair:
        leaves = first_children[leaves] + lookups["branch"][len(firsts) :]
        position = np.searchsorted(firsts, grouping.codes[0]).clip(max=len(firsts) - 1)
        own_rest = (first_children + n_lookups)[1 + position]
        places[:-1] = np.where(firsts[position] == grouping.codes[0], own_rest, rest)
    places[kept] = leaves
    shape = Tree(nodes, np.empty(0), tests, lookups)
    np.add.at(nodes["weight"], places, weights)
    nodes["weight"] = _summed_upward(shape, nodes["weight"])

    trees = []
    for own in steps:
        values = np.zeros(len(nodes))
        values[leaves], values[rest] = own[kept], own[-1]
        sums = _summed_upward(shape, values * nodes["weight"])
        values[:n_splits] = sums[:n_splits] / splits["weight"]
        trees.append(shape._replace(values=values[:, None]))
    return trees


def _summed_upward(tree: Tree, of_leaves: Floats) -> Floats:
    """Each node's sum over its leaves, in a tree of depth 2 at most."""
    sums = of_leaves + np.bincount(parents_of(tree), of_leaves, len(of_leaves))
    sums[0] = of_leaves.sum()
    return np.asarray(sums, np.float64)
