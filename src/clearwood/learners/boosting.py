"""Fitting a gradient-boosted ensemble: what the options mean, and when to stop."""

import math
from collections.abc import Mapping

import numpy as np

from clearwood.data.bins import DEFAULT_BINS, binned
from clearwood.data.dataset import Dataset
from clearwood.data.folds import hold_out
from clearwood.data.schema import Kind
from clearwood.errors import ClearwoodError, listing
from clearwood.grow.histogram import HistogramGrower, Penalties
from clearwood.grow.histogram_steps import Growth
from clearwood.grow.rules import UNLIMITED
from clearwood.learners.base import Fit
from clearwood.learners.ensembles import GradientBoosting
from clearwood.learners.losses import Loss, loss_for
from clearwood.learners.rounds import Rounds
from clearwood.learners.weights import with_class_weights
from clearwood.runtime.kernel import Ints
from clearwood.runtime.progress import progress
from clearwood.runtime.team import Team
from clearwood.runtime.threads import thread_count
from clearwood.tree.structure import Ensemble, Tree

_DEFAULT_ROUNDS = 100
_DEFAULT_DEPTH = 6
_DEFAULT_HELD_OUT_SHARE = 0.1
_DEFAULT_PATIENCE = 10
_CATEGORY_SMOOTHING = 10.0
_CELLS_PER_THREAD = 40_000  # with fewer, threads would spend their time waiting for each other
_CELLS_OF_A_LONG_TREE = 50_000_000


def fit_boosting(learner: GradientBoosting, dataset: Dataset, validation: Dataset | None) -> Fit:
    if validation is not None and learner.validation_fraction is not None:
        raise ClearwoodError("With a validation table, validation_fraction does nothing.")
    dataset, validation = with_class_weights(learner.class_weight, dataset, validation)
    stops_early = learner.stops_early(validation is not None)
    if validation is not None and dataset.schema.is_classification:
        validation = validation.take(validation.target >= 0)  # an unknown class has no finite loss
    if stops_early and validation is None:
        if dataset.n_rows < 2:
            raise ClearwoodError("Early stopping needs at least 2 rows.")
        share = float(learner.validation_fraction or _DEFAULT_HELD_OUT_SHARE)
        dataset, validation = map(dataset.take, hold_out(dataset, share, learner.seed))

    loss, directions = loss_for(learner, dataset), _directions(learner, dataset)
    base = loss.best_constant(dataset)
    if learner.base_score is not None:
        base[:] = loss.raw_of(float(learner.base_score))
    if len(base) > 1 and directions.any():
        raise ClearwoodError(
            "monotonic_cst needs regression, or two classes and the logistic loss."
        )
    cells = dataset.n_rows * len(dataset.features)
    n_threads = min(thread_count(learner.n_jobs, cells), max(3, cells // _CELLS_PER_THREAD))
    tables = [dataset] if validation is None else [dataset, validation]
    codes = binned(tables, int(learner.max_bins or DEFAULT_BINS), learner.seed, n_threads)

    trees: list[Tree] = []
    curves: dict[str, list[float]] = {}
    n_rounds, best = int(learner.n_estimators or _DEFAULT_ROUNDS), 0
    with (
        Team(n_threads, cells > _CELLS_OF_A_LONG_TREE) as team,
        progress("Boosting", n_rounds) as advance,
    ):
        settings = _growth(learner, loss), _penalties(learner, dataset)
        grower = HistogramGrower(codes, dataset.n_rows, *settings, directions, team)
        rounds = Rounds(learner, loss, base, tables, grower, directions, team)
        for done in range(1, n_rounds + 1):
            trees += rounds.next_trees()
            for name, figure in rounds.losses().items():
                curves.setdefault(name, []).append(figure)
            if (
                not stops_early
                or done == 1
                or curves["validation"][-1] < curves["validation"][best - 1]
            ):
                best = done
            if done - best >= int(learner.n_iter_no_change or _DEFAULT_PATIENCE):
                break
            advance(done)

    kept = tuple(trees[: best * len(base)])
    ensemble = Ensemble(dataset.schema, kept, np.full(len(kept), rounds.rate), base, loss.link)
    return Fit(ensemble, {"rounds": float(best)} if stops_early else {}, curves=curves)


def _growth(learner: GradientBoosting, loss: Loss) -> Growth:
    depth = UNLIMITED if learner.max_leaf_nodes else _DEFAULT_DEPTH
    return Growth(
        max_depth=depth if learner.max_depth is None else int(learner.max_depth),
        max_leaves=int(learner.max_leaf_nodes or UNLIMITED),
        is_best_first=learner.max_leaf_nodes is not None,
        min_gain=float(learner.gamma or 0),
        max_step=math.inf if callable(learner.loss) else loss.max_step,
        row_share=float(learner.subsample or 1),
    )


def _penalties(learner: GradientBoosting, dataset: Dataset) -> Penalties:
    # Unset figures are in rows' worth, or weights that sum to 1 would allow no split.
    one_row = dataset.one_row
    usual = one_row if learner.second_order is None or learner.second_order else 0.0
    return Penalties(
        reg_lambda=usual if learner.reg_lambda is None else float(learner.reg_lambda),
        reg_alpha=float(learner.reg_alpha or 0),
        min_hessian=usual if learner.min_child_weight is None else float(learner.min_child_weight),
        min_rows=int(learner.min_samples_leaf or 0),
        category_smoothing=_CATEGORY_SMOOTHING * one_row,
    )


def _directions(learner: GradientBoosting, dataset: Dataset) -> Ints:
    features, given = dataset.schema.features, learner.monotonic_cst
    names = [feature.name for feature in features]
    if given is None or isinstance(given, Mapping):
        if unknown := [name for name in given or () if name not in names]:
            raise ClearwoodError(f"monotonic_cst names {listing(unknown)}, which is not a feature.")
        given = [(given or {}).get(name, 0) for name in names]
    if len(given) != len(names):
        raise ClearwoodError(
            f"monotonic_cst has {len(given)} items for the features {listing(names)}."
        )
    for feature, direction in zip(features, given, strict=True):
        if direction and feature.kind is Kind.CATEGORY:
            raise ClearwoodError(f"monotonic_cst cannot order the categories of {feature.name!r}.")
    return np.array(given, np.int64)
