"""Fitting a gradient-boosted ensemble: which rows each booster holds out, and when to stop."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from clearwood.data.bins import DEFAULT_BINS, binned
from clearwood.data.codes import Codes
from clearwood.data.dataset import Dataset
from clearwood.data.dealing import held_out_rows
from clearwood.data.folds import folds, hold_out
from clearwood.errors import ClearwoodError
from clearwood.learners.base import Fit
from clearwood.learners.boosting_plan import Plan, plan_for
from clearwood.learners.effects import find_effects
from clearwood.learners.ensembles import GradientBoosting
from clearwood.learners.rounds import Booster
from clearwood.learners.weights import with_class_weights
from clearwood.runtime.kernel import Flags, Floats
from clearwood.runtime.progress import progress
from clearwood.runtime.team import Team
from clearwood.runtime.threads import map_on_threads, thread_count
from clearwood.tree.predictor import Predictor
from clearwood.tree.structure import Ensemble, Tree

_DEFAULT_HELD_OUT_SHARE = 0.1
_MOST_ROWS_HELD_OUT = 100_000  # by default
_FEWEST_FOLDS = 5
_DEFAULT_PATIENCE = 10
_AUTOMATIC_PATIENCE = 20  # rounds, or a fifth of those so far
_LEAST_PROGRESS = 5e-4  # of the loss, in that time
_ROUNDS_PER_TURN = 10  # boosters on separate threads compare notes this often
_CELLS_PER_THREAD = 40_000  # with fewer, threads would spend their time waiting for each other
_CELLS_OF_A_LONG_TREE = 50_000_000


class _Run(NamedTuple):
    trees: list[list[Tree]]  # for each booster, those of the rounds that are kept
    curves: dict[str, list[float]]
    effects: Sequence[Tree] = ()
    loss: float = 0.0  # on the held-out rows


def fit_boosting(learner: GradientBoosting, dataset: Dataset, validation: Dataset | None) -> Fit:
    if validation is not None and learner.validation_fraction is not None:
        raise ClearwoodError("With a validation table, validation_fraction does nothing.")
    dataset, validation = with_class_weights(learner.class_weight, dataset, validation)
    if validation is not None and dataset.schema.is_classification:
        validation = validation.take(validation.target >= 0)  # an unknown class has no finite loss
    plan = plan_for(learner, dataset, validation is not None)
    loss = plan.new_loss(dataset)
    base = loss.best_constant(dataset)
    if learner.base_score is not None:
        base[:] = loss.raw_of(float(learner.base_score))
    bare = Ensemble(dataset.schema, (), np.empty(0), base, loss.link)

    rows, masks = _rows_and_masks(plan, dataset, validation)
    tables = [dataset] if validation is None else [dataset, validation]
    n_threads = thread_count(learner.n_jobs, dataset.n_rows * len(dataset.features) * len(masks))
    codes = binned(tables, int(learner.max_bins or DEFAULT_BINS), learner.seed, n_threads)
    boost = partial(_boost, base=base, rows=rows, codes=codes, n_threads=n_threads)
    run = boost(plan, masks)
    if plan.has_effects:
        # Trees can learn how a column of many categories interacts with others, but they overfit
        # its rare ones. So they are tried without such columns too, and effects are added to both.
        runs = run, boost(replace(plan, skips_many_categories=True), masks)
        run = min(
            (_with_effects(plan, bare, each, tables, masks) for each in runs),
            key=lambda run: run.loss,
        )
    n_rounds = len(run.trees[0]) // len(base)
    if validation is None and plan.is_automatic and dataset.blocks and dataset.blocks.in_time_order:
        # The rows held out are the latest, which say the most about the future.
        again = replace(plan, stops_early=False, most_rounds=n_rounds)
        run = run._replace(trees=boost(again, [np.zeros(rows.n_rows, np.bool_)]).trees)

    chosen = {"rounds": float(n_rounds)} if plan.stops_early else {}
    if len(run.trees) > 1:
        chosen["boosters"] = float(len(run.trees))
    if plan.is_automatic and learner.learning_rate is None:
        chosen["learning_rate"] = plan.rate
    return Fit(_averaged(bare, run.trees, plan.rate, run.effects), chosen, curves=run.curves)


def _rows_and_masks(
    plan: Plan, dataset: Dataset, validation: Dataset | None
) -> tuple[Dataset, list[Flags]]:
    """The targets and weights of all the rows, and which of them each booster holds out."""
    if validation is None:
        return dataset, _masks(plan, dataset) if plan.stops_early else [
            np.zeros(dataset.n_rows, np.bool_)
        ]
    target, weight = (
        np.append(dataset.target, validation.target),
        np.append(dataset.weight, validation.weight),
    )
    rows = Dataset(dataset.schema, (), target, weight, peers=dataset.peers)
    return rows, [np.arange(rows.n_rows) >= dataset.n_rows]


def _masks(plan: Plan, dataset: Dataset) -> list[Flags]:
    learner, n_rows, n_boosters = plan.learner, dataset.n_rows_in_all, plan.n_boosters
    if n_rows < max(n_boosters, 2):
        raise ClearwoodError(f"Early stopping needs at least {max(n_boosters, 2)} rows.")
    n_folds = max(n_boosters, _FEWEST_FOLDS)
    share = learner.validation_fraction or min(
        _DEFAULT_HELD_OUT_SHARE, _MOST_ROWS_HELD_OUT / n_rows
    )
    if dataset.blocks is None:
        n_held = round(share * n_rows) if n_boosters == 1 else n_rows // n_folds
        return [held_out_rows(dataset, n_held, learner.seed, fold) for fold in range(n_boosters)]
    splits = (
        folds(dataset, n_folds, learner.seed)[:n_boosters]
        if n_boosters > 1
        else [hold_out(dataset, float(share), learner.seed)]
    )
    if not splits or not len(splits[0][1]):
        raise ClearwoodError("Early stopping needs at least 2 groups or times.")
    return [np.bincount(held, minlength=n_rows) > 0 for _, held in splits]


def _boost(
    plan: Plan, masks: list[Flags], base: Floats, rows: Dataset, codes: Codes, n_threads: int
) -> _Run:
    """A booster for each mask, all taking the same number of rounds."""
    cells = rows.n_rows * len(codes.n_codes)
    n_at_once = min(n_threads, len(masks)) if rows.peers.size == 1 else 1
    team_size = min(n_threads // n_at_once, max(3, cells // _CELLS_PER_THREAD))
    with ExitStack() as stack:
        boosters = []
        for number, is_held in enumerate(masks):
            team = stack.enter_context(Team(team_size, cells > _CELLS_OF_A_LONG_TREE))
            boosters.append(Booster(plan, number, base, rows, codes, is_held, team))
        advance = stack.enter_context(progress("Boosting", plan.most_rounds))
        shares = np.array([booster.validation_weight or 1 for booster in boosters])
        curves: dict[str, list[float]] = {}
        done = 0
        while done < plan.most_rounds and not _has_stalled(plan, curves.get("validation", [])):
            step = min(_ROUNDS_PER_TURN if boosters[1:] else 1, plan.most_rounds - done)
            turns = list(map_on_threads(partial(Booster.run, n_rounds=step), boosters, n_at_once))
            for name in turns[0]:
                figures = (
                    np.array([turn[name] for turn in turns]) * (shares / shares.sum())[:, None]
                )
                curves.setdefault(name, []).extend(figures.sum(axis=0).tolist())
            advance(done := done + step)
    if not plan.stops_early:
        return _Run([booster.trees for booster in boosters], curves)
    best = int(np.argmin(curves["validation"]))
    kept = [booster.trees[: (best + 1) * len(base)] for booster in boosters]
    return _Run(kept, curves, loss=curves["validation"][best])


def _has_stalled(plan: Plan, curve: list[float]) -> bool:
    patience, least_progress = int(plan.learner.n_iter_no_change or _DEFAULT_PATIENCE), 0.0
    if plan.is_automatic and plan.learner.n_iter_no_change is None:
        patience, least_progress = max(_AUTOMATIC_PATIENCE, len(curve) // 5), _LEAST_PROGRESS
    if not plan.stops_early or len(curve) <= patience:
        return False
    before = min(curve[:-patience])
    return min(curve[-patience:]) >= before - least_progress * abs(before)


def _with_effects(
    plan: Plan, bare: Ensemble, run: _Run, tables: Sequence[Dataset], masks: list[Flags]
) -> _Run:
    boosters = [Predictor(_averaged(bare, [trees], plan.rate)) for trees in run.trees]
    effects, loss = find_effects(plan, boosters, tables, masks)
    return run._replace(effects=effects, loss=loss)


def _averaged(
    bare: Ensemble, boosters: list[list[Tree]], rate: float, effects: Sequence[Tree] = ()
) -> Ensemble:
    """The trees go round by round, so that the first of them make an earlier stage."""
    step = len(bare.base)
    trees = [
        tree
        for start in range(0, len(boosters[0]), step)
        for booster in boosters
        for tree in booster[start : start + step]
    ]
    weights = np.append(np.full(len(trees), rate / len(boosters)), np.ones(len(effects)))
    return replace(bare, trees=(*trees, *effects), weights=weights)
