"""What a user should know about a model that was just trained."""

from collections.abc import Iterator

import numpy as np

from clearwood.dataset.dataset import Dataset
from clearwood.ensemble.ensemble import Ensemble
from clearwood.ensemble.origin import Fit
from clearwood.errors import listing
from clearwood.learners.base import Learner
from clearwood.learners.trees import C45, ID3
from clearwood.table.column import Kind

_MOST_CODES = 10
_HEAVY_MEAN_WEIGHT = 5.0
_SIZE_LIMITS = (
    "max_depth",
    "max_leaf_nodes",
    "min_samples_leaf",
    "min_samples_split",
    "min_weight_fraction_leaf",
    "min_impurity_decrease",
    "min_child_weight",
    "gamma",
    "reg_alpha",
)


def notices_on(learner: Learner, dataset: Dataset, fitted: Fit) -> Iterator[str]:
    yield from fitted.notices
    # Every peer takes part in finding this, though only the first may hold the trees.
    lowest, highest = dataset.peers.ends(dataset.target)
    if fitted.ensemble.trees and _is_constant(fitted.ensemble):
        reason = "the target has only one value" if lowest == highest else _why(learner, fitted)
        yield f"The model is a constant, with one answer for every row: {reason}."
    if isinstance(learner, ID3 | C45) and (names := _codes_cut(dataset, fitted.ensemble)):
        yield (
            f"{learner.title} took {listing(names)} for numbers, and cut at thresholds. If these "
            "are codes for categories, list them in categorical (--categorical)."
        )
    if (
        isinstance(learner, C45)
        and not learner.textbook
        and dataset.mean_weight > _HEAVY_MEAN_WEIGHT
    ):
        yield (
            f"C4.5 counts weight as rows, so a row counts as {dataset.mean_weight:,.0f} on average "
            "and little is pruned. If the weights are not counts, divide them by their mean."
        )


def _is_constant(ensemble: Ensemble) -> bool:
    leaves = (tree.values[tree.nodes["n_children"] == 0] for tree in ensemble.trees)
    return all((values == values[0]).all() for values in leaves)


def _why(learner: Learner, fitted: Fit) -> str:
    if fitted.is_pruned_to_root:
        return (
            "pruning kept no split, so the tree is one leaf. To see the splits, set pruning to "
            "'none' (--pruning none)"
        )
    limits = [name for name in _SIZE_LIMITS if getattr(learner, name, None) not in (None, "auto")]
    if limits:
        return f"no split that helps is allowed by {' and '.join(limits)}"
    return (
        "no split on one column gains enough. There may be too few rows, or the columns may matter "
        "only together, which a random forest can learn"
    )


def _codes_cut(dataset: Dataset, ensemble: Ensemble) -> list[str]:
    """The columns that the tree cuts and that hold a few small whole numbers."""
    names = []
    for index in np.unique(ensemble.trees[0].tests["feature"]):
        column = dataset.schema.features[index]
        values = dataset.features[index][:]
        are_small = np.nanmin(values) >= 0 and np.nanmax(values) <= _MOST_CODES
        if column.kind is Kind.NUMBER and are_small:
            distinct = np.unique(values[~np.isnan(values)])
            if len(distinct) > 2 and (distinct == np.floor(distinct)).all():
                names.append(column.name)
    return names
