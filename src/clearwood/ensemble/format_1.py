"""Guarding models whose files do not say which columns held numbers too large to be fractions."""

from dataclasses import replace

import numpy as np

from clearwood.ensemble.ensemble import Ensemble
from clearwood.table.column import Kind


def with_known_scales(ensemble: Ensemble) -> Ensemble:
    """Where the schema lacks `exceeds_fractions`, the thresholds stand for the training values."""
    columns = ensemble.schema.features
    if all(column.exceeds_fractions is not None for column in columns):
        return ensemble
    votes = np.zeros(len(columns))
    for tree in ensemble.trees:
        cuts = tree.tests[np.isfinite(tree.tests["threshold"])]
        np.add.at(votes, cuts["feature"], np.where(np.abs(cuts["threshold"]) > 1, 1, -1))
    features = tuple(
        replace(column, exceeds_fractions=column.kind is Kind.NUMBER and vote > 0)
        for column, vote in zip(columns, votes.tolist(), strict=True)
    )
    return replace(ensemble, schema=replace(ensemble.schema, inputs=features))
