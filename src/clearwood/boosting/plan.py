"""What the booster's options mean, and what the unset ones become.

With `n_estimators` set, the rest default to XGBoost's one booster of best splits. Without it the
fit is *automatic*: randomised boosters are stopped early on different folds, and averaged.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from clearwood.boosting.histograms.grower import Penalties
from clearwood.boosting.histograms.tree_kernel import Growth
from clearwood.boosting.losses.losses import Loss, loss_for
from clearwood.dataset.dataset import Dataset
from clearwood.errors import ClearwoodError, listing
from clearwood.features.bins import DEFAULT_BINS
from clearwood.learners.ensembles import GradientBoosting
from clearwood.limits import UNLIMITED
from clearwood.runtime.kernel import Ints
from clearwood.table.column import Kind

MANY_CATEGORIES = 64
_FEWEST_AUTOMATIC_ROWS = 50  # fewer cannot say when to stop
_CATEGORY_SMOOTHING = 10.0  # rows

# An automatic fit may grow trees that cost this much in all, counted in cells summed.
_BUDGET = 5e9
_COST_OF_A_BIN, _COST_OF_A_TREE = 30, 200_000
_FEWEST_ROUNDS, _MOST_ROUNDS = 300, 1000  # for each booster
_MOST_BOOSTERS = 5
_ROUNDS_TO_HALVE_RIDGE = 250
_SMALL_TABLE = 1500  # rows


class Style(NamedTuple):
    depth: int
    node_share: float  # of the tree's features, that a node tries
    random_share: float  # of those, that get one cut at random
    ridge: float = 1.0  # multiplies reg_lambda


# Taken in turn, as some tables need sharp steps, some smooth slopes and some deep interactions.
_MIXED_STYLES = (Style(5, 0.5, 0.3), Style(3, 0.5, 1.0), Style(9, 0.5, 1.0), Style(5, 0.7, 0.0))
# In a small table, the best of many cuts is mostly luck.
_SMALL_TABLES_STYLES = (
    Style(6, 1, 1.0),
    Style(2, 0.4, 1.0),
    Style(9, 0.4, 1.0),
    Style(4, 0.5, 0.5),
)


@dataclass(frozen=True)
class Plan:
    learner: GradientBoosting
    is_automatic: bool
    stops_early: bool
    n_boosters: int
    most_rounds: int
    rate: float
    styles: tuple[Style, ...]
    jitter: float  # on each gain, in units of the gain that noise gives
    row_share: float
    doubt: float
    one_row: float  # the weight that counts as a row
    has_effects: bool
    directions: Ints
    skips_many_categories: bool = False

    @property
    def most_leaves(self) -> int:
        depth = min(max(style.depth for style in self.styles), 62)
        return min(int(self.learner.max_leaf_nodes or UNLIMITED), 1 << depth)

    def new_loss(self, dataset: Dataset) -> Loss:
        loss = loss_for(self.learner, dataset)
        loss.doubt = self.doubt
        return loss

    def style_of(self, booster: int, rounds_done: int) -> Style:
        """In a long run the hessians become so small that a fixed ridge would stall it."""
        style = self.styles[(booster + rounds_done) % len(self.styles)]
        if self.is_automatic and self.learner.reg_lambda is None:
            return style._replace(ridge=1 / (1 + (rounds_done / _ROUNDS_TO_HALVE_RIDGE) ** 2))
        return style

    def growth(self, loss: Loss) -> Growth:
        learner = self.learner
        return Growth(
            max_depth=max(style.depth for style in self.styles),
            max_leaves=self.most_leaves,
            is_best_first=learner.max_leaf_nodes is not None,
            min_gain=float(learner.gamma or 0),
            max_step=math.inf if callable(learner.loss) and learner.link is None else loss.max_step,
            row_share=self.row_share,
        )

    def penalties(self) -> Penalties:
        """Unset figures are in rows' worth, or weights that sum to 1 would allow no split."""
        learner, one_row = self.learner, self.one_row
        usual = one_row if _given(learner.second_order, True) else 0.0
        reg_lambda, min_hessian = (2 * usual, 1e-3 * usual) if self.is_automatic else (usual, usual)
        return Penalties(
            reg_lambda=float(_given(learner.reg_lambda, reg_lambda)),
            reg_alpha=float(learner.reg_alpha or 0),
            min_hessian=float(_given(learner.min_child_weight, min_hessian)),
            min_rows=int(learner.min_samples_leaf or 0),
            category_smoothing=_CATEGORY_SMOOTHING * one_row,
        )


def plan_for(learner: GradientBoosting, dataset: Dataset, has_validation: bool) -> Plan:
    loss, has_own_split = loss_for(learner, dataset), has_validation or learner.validation_fraction
    is_automatic = (
        learner.n_estimators is None
        and bool(_given(learner.early_stopping, True))
        and not callable(learner.loss)
        and dataset.n_rows_in_all >= _FEWEST_AUTOMATIC_ROWS
        and dataset.n_separable > 1
    )
    is_timed = dataset.is_timed
    if (has_own_split or is_timed) and (learner.n_boosters or 1) > 1:
        raise ClearwoodError(
            "n_boosters needs folds of its own, so it cannot go with a validation table, "
            "validation_fraction or time."
        )
    n_boosters, n_rounds, rate, is_small = 1, 100, 0.1, dataset.n_rows_in_all < _SMALL_TABLE
    if is_automatic:
        affordable = _affordable_trees(dataset) // len(loss.best_constant(dataset))
        most = 1 if has_own_split or is_timed else min(_MOST_BOOSTERS, dataset.n_separable)
        n_boosters = int(learner.n_boosters or np.clip(affordable // _FEWEST_ROUNDS, 1, most))
        n_rounds = int(np.clip(affordable // n_boosters, _FEWEST_ROUNDS, _MOST_ROUNDS))
        rate = round(max(60 / n_rounds, 0.07) * loss.caution, 3)
        # A lower rate of the user's needs more rounds to get as far.
        n_rounds = int(n_rounds * np.clip(rate / (learner.learning_rate or rate), 1, 20))
    splitter = learner.splitter or ("mixed" if is_automatic else "best")
    directions = _directions(learner, dataset)
    if directions.any() and len(loss.best_constant(dataset)) > 1:
        raise ClearwoodError(
            "monotonic_cst needs regression, or two classes and the logistic loss."
        )
    return Plan(
        learner,
        is_automatic,
        stops_early=is_automatic or learner.stops_early(has_validation),
        n_boosters=int(learner.n_boosters or n_boosters),
        most_rounds=int(learner.n_estimators or n_rounds),
        rate=float(learner.learning_rate or rate),
        styles=_styles(learner, splitter, is_small),
        jitter=2.0 if splitter == "mixed" else 0.0,
        row_share=float(learner.subsample or ((0.6 if is_small else 0.8) if is_automatic else 1)),
        # One row's worth, so that no class is ever thought much rarer than one in all the rows.
        doubt=1 / dataset.n_rows_in_all if is_automatic else 0.0,
        one_row=dataset.mean_weight if is_automatic else dataset.one_row,
        has_effects=is_automatic and not is_timed and _suits_effects(learner, dataset, loss),
        directions=directions,
    )


def _given(value: Any, default: Any) -> Any:
    return default if value is None else value


def _affordable_trees(dataset: Dataset) -> int:
    n_rows = dataset.n_rows_in_all
    n_bins = sum(len(each.labels) or min(n_rows, DEFAULT_BINS) for each in dataset.schema.features)
    cost = n_rows * len(dataset.features) + _COST_OF_A_BIN * n_bins + _COST_OF_A_TREE
    return int(_BUDGET / cost)


def _styles(learner: GradientBoosting, splitter: str, is_small: bool) -> tuple[Style, ...]:
    mixed = _SMALL_TABLES_STYLES if is_small else _MIXED_STYLES
    styles = mixed if splitter == "mixed" else (Style(6, 1.0, float(splitter == "random")),)
    return tuple(
        style._replace(
            depth=learner.depth_or(style.depth),
            node_share=float(learner.colsample_bynode or style.node_share),
        )
        for style in styles
    )


def _suits_effects(learner: GradientBoosting, dataset: Dataset, loss: Loss) -> bool:
    """Effects are trees with a leaf for each category, which would break any limit on leaves."""
    limits = ["max_leaf_nodes", "min_samples_leaf", "min_child_weight"]
    limits += ["gamma", "reg_lambda", "reg_alpha"]
    return (
        any(len(feature.labels) > MANY_CATEGORIES for feature in dataset.schema.features)
        and learner.max_depth in ("auto", None)
        and all(getattr(learner, name) is None for name in limits)
        and not loss.refits_leaves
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
