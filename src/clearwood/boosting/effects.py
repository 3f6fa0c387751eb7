"""Effects: a step for each category of a column, or of a pair, added after a booster's trees.

A rare category has too few rows to earn a split, but a small ridge step toward their errors still
helps. The columns and pairs take such steps in turn, for as long as the held-out loss falls.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, islice

import numpy as np

from clearwood.boosting.effect_trees import Grouping, effect_trees
from clearwood.boosting.losses.loss import Derivatives, Rows
from clearwood.boosting.plan import MANY_CATEGORIES, Plan
from clearwood.dataset.dataset import Dataset
from clearwood.ensemble.tree import Tree
from clearwood.runtime.kernel import Flags, Floats, Ints
from clearwood.runtime.team import Team

_LEARNING_RATE = 0.15
_RIDGE_ROWS = 3.0
_MAX_PASSES = 40
_MAX_PAIRS = 60
_MAX_STEPS = 2_000_000  # in one column's or pair's table, over all outputs
_STANDARD_ERRORS_TO_ENTER = 2.0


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
