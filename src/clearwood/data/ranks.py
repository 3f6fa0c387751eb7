"""Each value's rank within its column. Growing a tree needs only the order of the values."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clearwood.data.dataset import Dataset
from clearwood.data.schema import Kind
from clearwood.runtime.threads import map_on_threads


@dataclass(frozen=True, eq=False)
class Ranks:
    codes: NDArray[np.uint32]  # (features, rows); a category keeps its own code
    n_codes: NDArray[np.int64]  # per feature; this is also the code of a missing value
    is_category: NDArray[np.bool_]
    distinct: list[NDArray[np.float64]]  # per feature, the value of each code


def rank(dataset: Dataset, n_threads: int = 1) -> Ranks:
    features = dataset.schema.features
    codes = np.empty((len(features), dataset.n_rows), np.uint32)

    def rank_column(index: int) -> NDArray[np.float64]:
        # Adding zero turns -0.0 into 0.0, so that row order cannot decide which one is kept.
        values = np.add(dataset.features[index], 0.0, dtype=np.float64)
        if features[index].kind is Kind.CATEGORY:
            n_labels = len(features[index].labels)
            codes[index] = np.nan_to_num(values, copy=False, nan=n_labels)
            return np.arange(float(n_labels))
        known = ~np.isnan(values) if features[index].had_missing else slice(None)
        distinct, known_codes = np.unique(values[known], return_inverse=True)
        codes[index] = len(distinct)
        codes[index][known] = known_codes
        return distinct

    distinct = map_on_threads(rank_column, range(len(features)), n_threads)
    return Ranks(
        codes,
        np.array([len(values) for values in distinct], np.int64),
        np.array([feature.kind is Kind.CATEGORY for feature in features]),
        distinct,
    )
