"""Holding rows out by their place in the whole table, however it is shared among processes.

The rows are lined up by class and then by position, and cut into short runs. Each run deals one row
to each fold, starting at random. Only the classes' counts have to be shared.
"""

import numpy as np
from numpy.typing import NDArray

from clearwood.data.dataset import Dataset
from clearwood.runtime.arithmetic import uniform
from clearwood.runtime.kernel import Flags, Floats, Ints, kernel


def held_out_rows(dataset: Dataset, n_held: int, seed: int, fold: int = 0) -> Flags:
    """One row from each of `n_held` runs. Folds share no row while the runs are long enough."""
    n_classes, peers = dataset.schema.n_outputs, dataset.peers
    counts = np.array([dataset.n_rows])
    if n_classes > 1:
        counts = np.bincount(dataset.target.astype(np.int64), minlength=n_classes)
    by_peer: NDArray[np.int64] = np.array(peers.gather(counts))
    in_all = by_peer.sum(axis=0)
    places = np.cumsum(in_all) - in_all + by_peer[: peers.rank].sum(axis=0)
    n_rows, is_held = dataset.n_rows_in_all, np.empty(dataset.n_rows, np.bool_)
    _deal(dataset.target, places, n_rows, min(max(n_held, 1), n_rows - 1), seed, fold, is_held)
    return is_held


@kernel
def _deal(
    target: Floats, places: Ints, n_rows: int, n_runs: int, seed: int, fold: int, is_held: Flags
) -> None:
    for row in range(len(target)):
        own = int(target[row]) if len(places) > 1 else 0
        place, places[own] = places[own], places[own] + 1
        run = place * n_runs // n_rows
        start, end = -(-run * n_rows // n_runs), -(-(run + 1) * n_rows // n_runs)
        is_held[row] = place - start == (int(uniform(seed, run) * (end - start)) + fold) % (
            end - start
        )
