"""Class weights, as multipliers of the rows' own weights."""

from typing import Any

import numpy as np

from clearwood.dataset.dataset import Dataset
from clearwood.errors import ClearwoodError, listing
from clearwood.table.cells import from_objects
from clearwood.table.labels import UNMATCHED, positions_in


def with_class_weights(
    class_weight: Any, dataset: Dataset, validation: Dataset | None
) -> tuple[Dataset, Dataset | None]:
    """Both tables reweighted alike, so that pruning counts errors as growing does."""
    if class_weight is None:
        return dataset, validation
    if not dataset.schema.is_classification:
        raise ClearwoodError("class_weight has no meaning in regression.")
    classes = dataset.schema.target.labels
    multipliers = np.ones(len(classes) + 1)  # the last is for classes that training lacks
    if isinstance(class_weight, str):
        totals = dataset.class_weights()
        present = np.flatnonzero(totals)
        multipliers[present] = totals.sum() / (len(present) * totals[present])
    for label, multiplier in {} if isinstance(class_weight, str) else class_weight.items():
        position = positions_in(classes, from_objects([label]).as_categories().labels or [""])[0]
        if position == UNMATCHED:
            raise ClearwoodError(
                f"class_weight names {label!r}; the classes are {listing(classes)}."
            )
        multipliers[position] = multiplier

    def reweighted(table: Dataset) -> Dataset:
        table = table.with_rows(weight=table.weight * multipliers[table.target.astype(np.int64)])
        if not table.heaviest:
            raise ClearwoodError("class_weight gives every row a weight of zero.")
        return table if multipliers.all() else table.take(table.weight > 0)

    return reweighted(dataset), validation and reweighted(validation)
