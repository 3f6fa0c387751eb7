"""Wild values in a numeric target, such as 99999999 among prices. Under squared error one of them
outweighs all the other rows. A tail that is merely heavy is left alone, to keep its mean."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from clearwood.data.dataset import Dataset, positions_of
from clearwood.errors import listing
from clearwood.runtime.kernel import Floats

_FEWEST_ROWS = 50
_SAMPLED_ROWS = 10_000  # for the median
_TAIL_ROWS = 20  # whose spacing says how heavy the tail is
_LEAST_RATIO = 10.0  # of a wild value's distance from the median to that of every other
_MEAN_SPACINGS = 12.0  # the tail leaves such a gap by itself with probability e^-12
# More rows than this are a population of their own, unless they all hold a code for "unknown".
_MOST_ROWS, _MOST_CODED_SHARE = 3, 0.05
_CODE = re.compile(r"-?9{3,}(\.(0|9+))?")


class Outliers(NamedTuple):
    lowest: float  # of the other rows
    highest: float
    description: str

    def capped(self, dataset: Dataset) -> Dataset:
        return replace(dataset, target=dataset.target.clip(self.lowest, self.highest))


def find_outliers(dataset: Dataset) -> Outliers | None:
    n_rows, target, peers = dataset.n_rows_in_all, dataset.target, dataset.peers
    if dataset.schema.is_classification or n_rows < _FEWEST_ROWS:
        return None
    step = -(-n_rows // _SAMPLED_ROWS)
    sample = np.concatenate(peers.gather(target[-dataset.first_row % step :: step]))
    median = np.median(sample)
    # Only rows beyond this can be wild, or be the tail that they are measured against.
    tail_share = min(2 * _MOST_CODED_SHARE + _TAIL_ROWS / len(sample), 1)
    near = np.quantile(np.abs(sample - median), 1 - tail_share, method="lower")
    is_far = (target >= median + near) | (target <= median - near)
    values = np.concatenate(peers.gather(target[is_far & (target != median)]))
    values = values[np.argsort(-np.abs(values - median))]
    n_wild = _count_wild(values, float(median), n_rows)
    if not n_wild:
        return None

    is_wild = np.isin(target, values[:n_wild])
    below, highest = peers.max(
        [each.max(initial=-np.inf) for each in (-target[~is_wild], target[~is_wild])]
    )
    rows = np.concatenate(peers.gather(positions_of(dataset)[is_wild] + dataset.first_row + 1))
    shown = ", ".join(f"{value:.12g}" for value in np.unique(values[:n_wild]))
    return Outliers(
        float(-below),
        float(highest),
        f"{dataset.schema.target.name!r} is {shown} in row{'s' * (n_wild > 1)} "
        f"{listing(rows.tolist())} (counting from 1), and otherwise runs from {-below + 0:.6g} to "
        f"{highest:.6g}.",
    )


def _count_wild(values: Floats, median: float, n_rows: int) -> int:
    """`values` are in order of falling distance from the median. In a tail that falls as a power,
    the k-th gap between the distances' logarithms, times k, is exponential with one mean (Hill)."""
    logs = np.log(np.abs(values - median))
    gaps = logs[:-1] - logs[1:]
    spacings = gaps * np.arange(1, len(gaps) + 1)
    for count in np.flatnonzero(gaps > np.log(_LEAST_RATIO))[::-1] + 1:
        is_few = count <= _MOST_ROWS or (
            count <= _MOST_CODED_SHARE * n_rows
            and all(_CODE.fullmatch(repr(value)) for value in set(values[:count].tolist()))
        )
        tail = spacings[count : count + _TAIL_ROWS]
        if (
            is_few
            and len(tail) == _TAIL_ROWS
            and spacings[count - 1] > _MEAN_SPACINGS * tail.mean()
        ):
            return int(count)
    return 0
