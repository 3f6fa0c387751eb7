"""Boosting many yes/no labels with the same trees, which are then parted into a model for each."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from clearwood.boosting.fit import fit_boosting
from clearwood.boosting.plan import plan_for
from clearwood.dataset.dataset import Dataset
from clearwood.ensemble.joined import TreeViews
from clearwood.ensemble.origin import Fit
from clearwood.features.derived.categories import MANY_CATEGORIES
from clearwood.learners.ensembles import GradientBoosting
from clearwood.metrics.scores import HeldOut, held_out_figures

# Each of these speaks of one label's rows, scores or loss.
_OPTIONS_BY_LABEL = ("loss", "metric", "class_weight", "monotonic_cst", "base_score")


def share_trees(
    learner: GradientBoosting, datasets: Sequence[Dataset], has_validation: bool
) -> bool:
    """Numbers never do, as each gains more from derived features of its own."""
    schema = datasets[0].schema
    if not schema.is_classification or schema.offset_position is not None:
        return False
    if any(each.is_text or len(each.labels) > MANY_CATEGORIES for each in schema.inputs):
        return False  # Words and scores for categories are chosen for one label.
    if any(getattr(learner, name) is not None for name in _OPTIONS_BY_LABEL):
        return False
    return plan_for(learner, _with_labels(datasets), has_validation).has_vector_leaves


def fit_labels(
    learner: GradientBoosting, datasets: Sequence[Dataset], validations: Sequence[Dataset] | None
) -> list[Fit]:
    """The datasets differ only in their targets."""
    if not share_trees(learner, datasets, validations is not None):  # Too many rows were copies.
        pairs = zip_longest(datasets, validations or ())
        return [fit_boosting(learner, dataset, held_out, None) for dataset, held_out in pairs]
    validation = _with_labels(validations) if validations else None
    fitted = fit_boosting(learner, _with_labels(datasets), validation, None)
    joined = fitted.ensemble.joined
    fits = []
    for at, (dataset, table) in enumerate(zip(datasets, validations or datasets, strict=True)):
        ensemble = replace(
            fitted.ensemble,
            schema=dataset.schema,
            trees=TreeViews(joined._replace(values=np.ascontiguousarray(joined.values[:, [at]]))),
            base=fitted.ensemble.base[[at]],
        )
        parts = []
        if (unseen := fitted.unseen) is not None:
            yes = unseen.outputs[:, at]
            parts.append(HeldOut(np.column_stack([1 - yes, yes]), table.rows.take(unseen.rows)))
        held_out = held_out_figures(dataset, parts)
        fits.append(replace(fitted, ensemble=ensemble, held_out=held_out, unseen=None))
    return fits


def _with_labels(datasets: Sequence[Dataset]) -> Dataset:
    return datasets[0].with_rows(labels=np.column_stack([each.target == 1 for each in datasets]))
