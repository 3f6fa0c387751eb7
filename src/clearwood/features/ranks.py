"""Lossless codes: each value's rank within its column."""

import numpy as np
from numpy.typing import NDArray

from clearwood.dataset.dataset import Dataset
from clearwood.features.codes import Codes
from clearwood.runtime.threads import map_on_threads
from clearwood.table.column import Kind


def rank(dataset: Dataset, n_threads: int = 1) -> Codes:
    features = dataset.schema.features

    def rank_column(index: int) -> tuple[NDArray[np.float64], NDArray[np.unsignedinteger]]:
        # Adding zero turns -0.0 into 0.0, so that row order cannot decide which one is kept.
        values = np.add(dataset.features[index], 0.0, dtype=np.float64)
        if features[index].kind is Kind.CATEGORY:
            n_codes = len(features[index].labels)
            distinct = np.empty(0)
            ranks = np.nan_to_num(values, nan=n_codes).astype(np.intp)
        else:
            distinct, ranks = np.unique(values, return_inverse=True)  # one NaN, last
            distinct = distinct[~np.isnan(distinct)]
            n_codes = len(distinct)
        return distinct, ranks.astype(np.min_scalar_type(n_codes))

    ranked = list(map_on_threads(rank_column, range(len(features)), n_threads))
    codes = Codes.unfilled(dataset.schema, [each[0] for each in ranked], dataset.n_rows, False)
    for index, (_, ranks) in enumerate(ranked):
        codes.of(index)[:] = ranks
    return codes
