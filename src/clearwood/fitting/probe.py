"""Asking held-out rows whether some further features help, with a small and quick booster."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from clearwood.boosting.losses.builtin import loss_for
from clearwood.boosting.losses.loss import Loss
from clearwood.dataset.dataset import Dataset
from clearwood.dataset.folds import folds
from clearwood.ensemble.ensemble import Link
from clearwood.features.derived.candidates import Candidate
from clearwood.learners.base import Learner
from clearwood.learners.ensembles import GradientBoosting
from clearwood.predict.predictor import Predictor
from clearwood.runtime.kernel import Floats

_MOST_ROWS = 16_000
_MOST_CELLS = 1_000_000
_N_FOLDS = 4
_ENOUGH_HELD_OUT_ROWS = 1500
_MOST_ROUNDS, _FEWEST_ROUNDS = 50, 8
_MOST_TREES = 200


class Trial(NamedTuple):
    losses: Floats  # of each held-out row, weighted
    gains: Floats  # each feature's share of the gain of all the splits

    def beats(self, other: "Trial", standard_errors: float) -> bool:
        savings = other.losses - self.losses
        return bool(savings.sum() > standard_errors * savings.std() * np.sqrt(len(savings)))


class Probe:
    """Every trial has the same rows, folds and seed."""

    def __init__(self, rows: Dataset, learner: Learner) -> None:
        seed = learner.seed
        self._loss, options = _loss_and_options(learner, rows)
        size = min(rows.n_rows, _MOST_ROWS, max(_MOST_CELLS // len(rows.features), 2000))
        self.n_rows = size
        self._chosen = np.sort(np.random.default_rng(seed).choice(rows.n_rows, size, replace=False))
        rows = rows.take(self._chosen)
        self._rows = rows.with_rows(weight=rows.weight / rows.mean_weight)
        n_splits = -(-_ENOUGH_HELD_OUT_ROWS * _N_FOLDS // size)
        self._splits = folds(self._rows, _N_FOLDS, seed)[-n_splits:]
        n_trees_per_round = rows.schema.n_outputs
        self._learner = GradientBoosting(
            n_estimators=int(
                np.clip(_MOST_TREES // n_trees_per_round, _FEWEST_ROUNDS, _MOST_ROUNDS)
            ),
            learning_rate=0.25,
            max_depth=5,
            max_bins=64,
            splitter="mixed",
            n_iter_no_change=8,
            random_state=seed,
            n_jobs=learner.n_jobs,
            **options,
        )

    def without_offsets(self, rows: Dataset) -> Dataset:
        """With the targets that new features are fitted to: what the offsets leave to explain."""
        if self._loss is not None:
            return rows.as_rates()
        return rows if rows.schema.is_classification else rows.as_differences()

    def trial(self, candidates: Sequence[Candidate] = (), without: Collection[int] = ()) -> Trial:
        """With some more features, or without some of the inputs."""
        from clearwood.boosting.fit import fit_boosting  # Its kernels take time to load.

        rows = self._rows
        gaps = np.full(rows.n_rows, np.nan)
        inputs = (gaps if at in without else each for at, each in enumerate(rows.features))
        rows = replace(
            rows,
            schema=replace(rows.schema, formulas=tuple(each.formula for each in candidates)),
            features=(*inputs, *(each.values[self._chosen] for each in candidates)),
        )
        losses = [np.zeros(1)]
        gains = np.zeros(len(rows.features))
        for kept, held in self._splits:
            held_out = rows.take(held)
            ensemble = fit_boosting(self._learner, rows.take(kept), held_out, None).ensemble
            losses.append(self._losses(Predictor(ensemble), held_out) * held_out.weight)
            gains += ensemble.gains_by_feature()
        return Trial(np.concatenate(losses), gains / (gains.sum() or 1))

    def _losses(self, predictor: Predictor, rows: Dataset) -> Floats:
        if self._loss is not None:
            return self._loss.by_row(predictor.raw(rows.features, 1).T, rows.rows)
        return _usual_losses(predictor.outputs(rows.features, 1), rows)


def _loss_and_options(learner: Learner, rows: Dataset) -> tuple[Loss | None, dict[str, Any]]:
    """What the probe takes from a booster: its interaction constraints, and a loss with a log link.
    The usual loss for the task stands in for any other."""
    if not isinstance(learner, GradientBoosting):
        return None, {}
    options: dict[str, Any] = {"interaction_cst": learner.interaction_cst}
    loss = loss_for(learner, rows.schema)
    if loss.link is not Link.EXP:
        return None, options
    return loss, options | {name: getattr(learner, name) for name in ("loss", "link", "power")}


def _usual_losses(outputs: Floats, rows: Dataset) -> Floats:
    if not rows.schema.is_classification:
        return np.asarray((outputs[:, 0] - rows.target) ** 2)
    return np.asarray(-np.log(outputs[np.arange(rows.n_rows), rows.target.astype(int)].clip(1e-6)))
