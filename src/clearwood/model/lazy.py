"""Predicting for a Dask DataFrame, a partition at a time and only when asked."""

from copy import copy
from typing import Any


def by_partition(model: Any, method: str, frame: Any, *arguments: Any) -> Any:
    """A Dask array of what the model's method gives for each partition."""
    import dask
    import dask.array as da

    needed = set(model.features)
    frame = frame[[name for name in frame.columns if str(name) in needed]]
    empty = getattr(model, method)(frame._meta, *arguments)  # which also finds an absent column
    if model.n_jobs is None:  # the partitions fill Dask's threads
        model = copy(model)
        model.n_jobs = 1
    shared, shape = dask.delayed(model, traverse=False), (float("nan"), *empty.shape[1:])
    parts = [
        da.from_delayed(getattr(shared, method)(part, *arguments), shape, meta=empty)
        for part in frame.to_delayed()
    ]
    return da.concatenate(parts, allow_unknown_chunksizes=True)
