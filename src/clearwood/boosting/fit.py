"""Fitting a gradient-boosted ensemble: running its boosters side by side, and stopping them."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from clearwood.boosting.booster import Booster
from clearwood.boosting.checkpoint_key import checkpoint_key
from clearwood.boosting.checkpoints import Checkpoints, Progress
from clearwood.boosting.effects import find_effects
from clearwood.boosting.holdouts import Holdout, rows_and_holdouts
from clearwood.boosting.losses.function import best_constant_of
from clearwood.boosting.plan import MANY_CATEGORIES, Plan, plan_for
from clearwood.dataset.class_weights import with_class_weights
from clearwood.dataset.dataset import Dataset
from clearwood.ensemble.ensemble import Ensemble, EnsembleKind
from clearwood.ensemble.origin import Fit
from clearwood.ensemble.size import ModelSize
from clearwood.ensemble.tree import Tree
from clearwood.errors import ClearwoodError
from clearwood.features.bins import DEFAULT_BINS, binned
from clearwood.learners.ensembles import GradientBoosting
from clearwood.limits import MAX_TREES, require_at_most
from clearwood.metrics.held_out import HeldOut, held_out_figures
from clearwood.predict.predictor import Predictor
from clearwood.runtime.progress import progress
from clearwood.runtime.team import Team
from clearwood.runtime.threads import map_on_threads, thread_count

_DEFAULT_PATIENCE = 10
_AUTOMATIC_PATIENCE = 20  # rounds, or a fifth of those so far
_LEAST_PROGRESS = 5e-4  # of the loss, in that time
_ROUNDS_PER_TURN = 10  # boosters on separate threads compare notes this often
_CELLS_PER_THREAD = 40_000  # with fewer, threads would spend their time waiting for each other
_CELLS_OF_A_LONG_TREE = 50_000_000  # such a tree grows off the main thread, which hears Ctrl-C


class _Run(NamedTuple):
    trees: list[list[Tree]]  # for each booster, those of the rounds that are kept
    curves: dict[str, list[float]]
    effects: Sequence[Tree] = ()
    loss: float = 0.0  # on the held-out rows, with the effects
    held_out: Sequence[HeldOut] = ()  # likewise


def fit_boosting(
    learner: GradientBoosting,
    dataset: Dataset,
    validation: Dataset | None,
    checkpoints: Checkpoints | None,
) -> Fit:
    if validation is not None and learner.validation_fraction is not None:
        raise ClearwoodError("With a validation table, validation_fraction does nothing.")
    dataset, validation = with_class_weights(learner.class_weight, dataset, validation)
    if validation is not None and dataset.schema.is_classification:
        validation = validation.take(validation.target >= 0)  # an unknown class has no finite loss
    plan = plan_for(learner, dataset, validation is not None)
    if dataset.peers.is_cluster:
        _refuse_what_cannot_spread(plan, dataset)
    job = _Job(plan, dataset, validation, checkpoints)

    run = job.boost(plan, job.holdouts)
    if plan.has_effects:
        # Trees can learn how a column of many categories interacts with others, but they overfit
        # its rare ones. So they are tried without such columns too, and effects are added to both.
        runs = run, job.boost(replace(plan, skips_many_categories=True), job.holdouts)
        run = min(map(job.with_effects, runs), key=lambda each: each.loss)
    n_rounds = len(run.trees[0]) // len(job.bare.base)
    held_out = (
        held_out_figures(dataset, run.held_out or job.held_out(run)) if plan.stops_early else {}
    )
    if validation is None and plan.is_automatic and dataset.is_timed:
        # The rows held out are the latest, which say the most about the future.
        again = replace(plan, stops_early=False, most_rounds=n_rounds)
        run = run._replace(trees=job.boost(again, [Holdout.none(dataset.n_rows)]).trees)

    chosen = {"rounds": float(n_rounds)} if plan.stops_early else {}
    if len(run.trees) > 1:
        chosen["boosters"] = float(len(run.trees))
    if plan.is_automatic and learner.learning_rate is None:
        chosen["learning_rate"] = plan.rate
    return Fit(job.averaged(run.trees, run.effects), chosen, curves=run.curves, held_out=held_out)


def _refuse_what_cannot_spread(plan: Plan, dataset: Dataset) -> None:
    if plan.new_loss(dataset).refits_leaves:
        raise ClearwoodError(
            f"The loss {plan.learner.named_loss!r} sorts each leaf's errors on one machine, so it "
            "cannot train on a cluster."
        )
    if plan.has_effects:
        raise ClearwoodError(
            f"Automatic boosting lists the pairs of categories in a column with over "
            f"{MANY_CATEGORIES}, which a cluster cannot do. Set gamma=0 to leave that step out."
        )


class _Job:
    """What a fit's runs share."""

    def __init__(
        self,
        plan: Plan,
        dataset: Dataset,
        validation: Dataset | None,
        checkpoints: Checkpoints | None,
    ) -> None:
        learner, loss = plan.learner, plan.new_loss(dataset)
        base = loss.best_constant(dataset)
        n_trees = plan.most_rounds * plan.n_boosters * len(base)
        advice = "Each round grows one for each class and booster. Lower n_estimators."
        require_at_most(MAX_TREES, n_trees, "The model could have", "trees", advice)
        if learner.base_score is not None:
            raw = loss.raw_of(float(learner.base_score))
            base[:] = 0
            base[-1] = raw if len(base) <= 2 else 0  # three or more classes start alike
        elif callable(learner.loss):
            base = best_constant_of(learner.loss, dataset, base)
        self.bare = Ensemble(
            kind=EnsembleKind.BOOSTED,
            schema=dataset.schema,
            trees=(),
            weights=np.empty(0),
            base=base,
            link=loss.link,
        )
        self._plan, self._tables = plan, [dataset] if validation is None else [dataset, validation]
        self._rows, self.holdouts = rows_and_holdouts(plan, dataset, validation)
        self._masks = [each.is_held for each in self.holdouts]
        self._cells = dataset.n_rows * len(dataset.features)
        self._n_threads = thread_count(learner.n_jobs, self._cells * len(self._masks))
        max_bins = int(learner.max_bins or DEFAULT_BINS)
        self._codes = binned(self._tables, max_bins, learner.seed, self._n_threads, by_row=True)

        key = ""
        if checkpoints is not None:
            key = checkpoint_key(plan, self.bare, self._tables, self._masks, self._codes)
        self._checkpoints, self._n_runs = checkpoints or Checkpoints(), 0
        self._progress = self._checkpoints.open(self.bare, key, len(self._masks))

    def boost(self, plan: Plan, holdouts: list[Holdout]) -> _Run:
        """A booster for each holdout, all taking the same number of rounds."""
        self._n_runs += 1
        if len(self._progress) < self._n_runs:
            self._progress.append(Progress([[] for _ in holdouts]))
        state, rows = self._progress[self._n_runs - 1], self._rows
        most_leaves = min(plan.most_leaves, rows.n_rows // 4)
        is_long = self._cells + 4 * most_leaves * self._codes.n_codes.sum() > _CELLS_OF_A_LONG_TREE
        n_at_once = 1 if is_long or rows.peers.size > 1 else min(self._n_threads, len(holdouts))
        team_size = min(self._n_threads // n_at_once, max(3, self._cells // _CELLS_PER_THREAD))
        with ExitStack() as stack:
            stack.callback(self._checkpoints.save)  # also after Ctrl-C
            boosters = []
            for number, (holdout, trees) in enumerate(zip(holdouts, state.trees, strict=True)):
                team = stack.enter_context(Team(team_size, bool(is_long)))
                boosters.append(
                    Booster(plan, number, self.bare.base, rows, self._codes, holdout, team)
                )
                boosters[-1].trees = trees
            if state.n_rounds:
                self._resume(boosters, state)
            advance = stack.enter_context(
                progress("Boosting", plan.most_rounds, rows.peers.rank == 0)
            )
            turn = _ROUNDS_PER_TURN if boosters[1:] and not plan.learner.n_iter_no_change else 1
            size = ModelSize()
            while state.n_rounds < plan.most_rounds and not _has_stalled(plan, state):
                n_before = len(state.trees[0])
                run = partial(Booster.run, n_rounds=min(turn, plan.most_rounds - state.n_rounds))
                for name, figures in _pooled(
                    boosters, list(map_on_threads(run, boosters, n_at_once))
                ).items():
                    state.curves.setdefault(name, []).extend(figures)
                size.add([tree for trees in state.trees for tree in trees[n_before:]])
                self._checkpoints.save(only_if_due=True)
                advance(state.n_rounds)
        n_kept = _rounds_to_keep(plan, state)
        return _Run([trees[: n_kept * len(self.bare.base)] for trees in state.trees], state.curves)

    def _resume(self, boosters: list[Booster], state: Progress) -> None:
        """The losses must come out as they were saved, or else the rows have changed."""
        for booster in boosters:
            predictor, start = Predictor(self.averaged([booster.trees])), 0
            for table in self._tables:
                raw = predictor.raw(table.features, self._plan.learner.n_jobs)
                booster.raw[:, start : (start := start + table.n_rows)] = raw.T
        losses = [{name: [loss] for name, loss in each.losses().items()} for each in boosters]
        if _pooled(boosters, losses) != {name: each[-1:] for name, each in state.curves.items()}:
            raise self._checkpoints.mismatch()

    def with_effects(self, run: _Run) -> _Run:
        boosters = [Predictor(self.averaged([trees])) for trees in run.trees]
        effects, loss, held_out = find_effects(self._plan, boosters, self._tables, self._masks)
        return run._replace(effects=effects, loss=loss, held_out=held_out)

    def held_out(self, run: _Run) -> list[HeldOut]:
        """Each booster's predictions for the rows that it held out."""
        table, n_jobs = self._tables[-1], self._plan.learner.n_jobs
        first_row = self._rows.n_rows - table.n_rows
        return [
            HeldOut.of(self.averaged([trees]), table, holdout.scored - first_row, n_jobs)
            for trees, holdout in zip(run.trees, self.holdouts, strict=True)
        ]

    def averaged(self, boosters: list[list[Tree]], effects: Sequence[Tree] = ()) -> Ensemble:
        """The trees go round by round, so that the first of them make an earlier stage."""
        step = len(self.bare.base)
        trees = [
            tree
            for start in range(0, len(boosters[0]), step)
            for booster in boosters
            for tree in booster[start : start + step]
        ]
        weights = np.full(len(trees), self._plan.rate / len(boosters))
        return replace(
            self.bare,
            n_boosters=len(boosters),
            trees=(*trees, *effects),
            weights=np.append(weights, np.ones(len(effects))),
        )


def _pooled(
    boosters: list[Booster], curves: list[dict[str, list[float]]]
) -> dict[str, list[float]]:
    """The boosters' mean losses, by the weight that each holds out."""
    weights = [booster.validation_weight or 1.0 for booster in boosters]
    return {
        name: [
            sum(
                weight / sum(weights) * figure
                for weight, figure in zip(weights, figures, strict=True)
            )
            for figures in zip(*(own[name] for own in curves), strict=True)
        ]
        for name in curves[0]
    }


def _rounds_to_keep(plan: Plan, state: Progress) -> int:
    if not plan.stops_early:
        return state.n_rounds
    best = int(np.argmin(state.curves["validation"])) + 1
    # The curve is that of boosters alone. Their average overfits later.
    is_average = plan.is_automatic and plan.n_boosters > 1 and not plan.learner.n_iter_no_change
    return min(best + best // 4 * is_average, state.n_rounds)


def _has_stalled(plan: Plan, state: Progress) -> bool:
    patience, least_progress = int(plan.learner.n_iter_no_change or _DEFAULT_PATIENCE), 0.0
    if plan.is_automatic and plan.learner.n_iter_no_change is None:
        patience, least_progress = max(_AUTOMATIC_PATIENCE, state.n_rounds // 5), _LEAST_PROGRESS
    if not plan.stops_early or state.n_rounds <= patience:
        return False
    curve = state.curves["validation"]
    before = min(curve[:-patience])
    return min(curve[-patience:]) >= before - least_progress * abs(before)
