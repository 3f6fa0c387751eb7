"""Ordered categories are learned as their ranks. `ensemble.categories` turns them back."""

from dataclasses import replace
from typing import Any

import numpy as np

from clearwood.dataset.dataset import Dataset
from clearwood.dataset.file_columns import FileColumn
from clearwood.dataset.schema import Recoded, Recoding, Schema
from clearwood.table.column import Column, Kind


def as_ranks(dataset: Dataset) -> Dataset:
    """The same rows, with each ordered input a number, and each Enum's labels those it uses."""
    schema = dataset.schema
    if not any(column.is_ordered or column.stand_ins for column in schema.inputs):
        return dataset
    inputs, features = zip(*map(_with_used_labels, schema.inputs, dataset.features), strict=True)
    features += dataset.features[len(inputs) :]
    # An ordered column's codes already are its ranks.
    ranks = {
        position: Recoded(
            column.name,
            Kind.NUMBER,
            had_missing=column.had_missing,
            recoding=Recoding.RANK,
            source=column,
        )
        for position, column in enumerate(inputs)
        if column.is_ordered
    }
    return replace(
        dataset, schema=Schema(inputs, schema.target, schema.formulas, ranks), features=features
    )


def _with_used_labels(column: Column, values: Any) -> tuple[Column, Any]:
    if not column.stand_ins:
        return column, values
    used, codes = np.unique(column.stand_ins, return_inverse=True)
    column = replace(column, labels=tuple(column.labels[code] for code in used), stand_ins=())
    if isinstance(values, FileColumn):
        return column, FileColumn(values.stored, column, values.rows, values.batch_size)
    return column, np.append(codes, np.nan)[np.nan_to_num(values, nan=-1).astype(np.int64)]
