"""Effects: a step for each category of a column, or of a pair, added after a booster's trees.

A rare category has too few rows to earn a split, but a small ridge step toward their errors still
helps. The columns and pairs take such steps in turn, for as long as the held-out loss falls.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, islice

import numpy as np

from clearwood.boosting.effect_trees import Grouping, effect_trees
from clearwood.boosting.losses.derivatives import fill_derivatives, scratch_shape
from clearwood.boosting.plan import MANY_CATEGORIES, Plan
from clearwood.dataset.dataset import Dataset
from clearwood.ensemble.tree import Tree
from clearwood.metrics.held_out import HeldOut
from clearwood.predict.predictor import Predictor
from clearwood.runtime.kernel import Flags, Floats, Ints

_RATE, _RIDGE = 0.15, 3.0  # the latter in rows
_MOST_PASSES = 40
_MOST_PAIRS = 60
_MOST_STEPS = 2_000_000  # in one column's or pair's table, over all outputs
_STANDARD_ERRORS_TO_ENTER = 2.0


@dataclass
class _Part:
    """Some of one booster's rows."""

    rows: Ints
    raw: Floats  # (outputs, rows)
    target: Floats
    weight: Floats


def find_effects(
    plan: Plan, boosters: Sequence[Predictor], tables: Sequence[Dataset], masks: Sequence[Flags]
) -> tuple[list[Tree], float, list[HeldOut]]:
    """The effects, averaged over the boosters, and the held-out loss and rows with them."""
    dataset, n_outputs = tables[0], len(boosters[0].ensemble.base)
    target, weight = (
        np.concatenate([getattr(t, name) for t in tables]) for name in ("target", "weight")
    )
    parts = []
    for booster, is_held in zip(boosters, masks, strict=True):
        split = np.flatnonzero(~is_held), np.flatnonzero(is_held)
        raw = np.concatenate([booster.raw(each.features, plan.learner.n_jobs) for each in tables])
        parts.append(
            [_Part(rows, raw[rows].T.copy(), target[rows], weight[rows]) for rows in split]
        )
    stepper = _Stepper(plan, dataset, parts)

    found: list[tuple[Grouping, Floats]] = []
    for grouping in _groupings(tables):
        is_affordable = grouping.n_groups * n_outputs <= _MOST_STEPS
        if (
            is_affordable
            and (steps := stepper.step(grouping, _STANDARD_ERRORS_TO_ENTER)) is not None
        ):
            found.append((grouping, steps))
    active = found
    for _ in range(_MOST_PASSES):
        helped = []
        for grouping, sums in active:
            if (steps := stepper.step(grouping, 0.0)) is not None:
                sums += steps
                helped.append((grouping, sums))
        active = helped
    held_out = [
        HeldOut(boosters[0].outputs_from(part.raw.T.copy()), part.target, part.weight)
        for _, part in parts
    ]
    return effect_trees(found, dataset.weight), stepper.mean_loss, held_out


def _groupings(tables: Sequence[Dataset]) -> Iterator[Grouping]:
    """Each column of many categories, and then pairs of such a column with another."""
    sizes = [len(feature.labels) for feature in tables[0].schema.features]
    order = [index for index in np.argsort(sizes, kind="stable")[::-1].tolist() if sizes[index] > 1]
    codes = {
        index: np.concatenate([np.nan_to_num(t.features[index][:], nan=-1) for t in tables]).astype(
            np.int64
        )
        for index in order
    }
    many = [index for index in order if sizes[index] > MANY_CATEGORIES]
    # The narrower of a pair comes first, so that its tree has fewer inner nodes.
    pairs = (pair[::-1] for pair in combinations(order, 2) if pair[0] in many)
    for features in (*zip(many), *islice(pairs, _MOST_PAIRS)):
        yield Grouping.of(features, [codes[index] for index in features])


class _Stepper:
    """Holds each booster's raw scores, for the rows that it learned from and those held out."""

    def __init__(self, plan: Plan, dataset: Dataset, parts: list[list[_Part]]) -> None:
        self._loss, self._ridge = plan.new_loss(dataset), _RIDGE * plan.one_row
        self._rate = float(plan.learner.learning_rate or _RATE)
        self._training, self._held = zip(*parts, strict=True)
        self._held_weight = np.concatenate([part.weight for part in self._held])
        self._losses = self._losses_at([part.raw for part in self._held])

    @property
    def mean_loss(self) -> float:
        return float(self._losses.sum() / self._held_weight.sum())

    def step(self, grouping: Grouping, standard_errors: float) -> Floats | None:
        """Take a step for each group, if that lowers the held-out loss by so many standard errors.
        Returns the boosters' mean steps, of shape (outputs, groups)."""
        steps = [self._newton_steps(part, grouping) for part in self._training]
        raws = [
            part.raw + own[:, grouping.of_row[part.rows]]
            for part, own in zip(self._held, steps, strict=True)
        ]
        losses = self._losses_at(raws)
        savings = self._losses - losses
        if not savings.sum() > standard_errors * savings.std() * np.sqrt(len(savings)):
            return None
        self._losses = losses
        for training, held, own, raw in zip(self._training, self._held, steps, raws, strict=True):
            training.raw += own[:, grouping.of_row[training.rows]]
            held.raw = np.ascontiguousarray(raw)
        return np.asarray(np.mean(steps, axis=0))

    def _losses_at(self, raws: list[Floats]) -> Floats:
        pairs = zip(raws, self._held, strict=True)
        return np.concatenate(
            [self._loss.by_row(raw, part.target) * part.weight for raw, part in pairs]
        )

    def _newton_steps(self, part: _Part, grouping: Grouping) -> Floats:
        loss, (n_outputs, n_rows) = self._loss, part.raw.shape
        derivatives, groups = np.empty((n_outputs, 2 * n_rows)), grouping.of_row[part.rows]
        scratch = np.empty((n_outputs, 2)), np.empty(scratch_shape(n_outputs))
        given = loss.kind, loss.parameter, loss.doubt, part.raw, part.target, part.weight
        fill_derivatives(*given, 0, n_rows, derivatives, *scratch)
        gradients, hessians = (
            np.array([np.bincount(groups, own[lane::2], grouping.n_groups) for own in derivatives])
            for lane in range(2)
        )
        steps = np.clip(-gradients / (hessians + self._ridge), -loss.max_step, loss.max_step)
        steps[:, -1] *= len(grouping.features) == 1  # a pair with a gap has no effect
        return np.asarray(self._rate * steps)
