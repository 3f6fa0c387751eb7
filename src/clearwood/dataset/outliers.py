"""Wild values in a numeric target, such as 99999999 among prices. Under squared error one of them
outweighs all the other rows. A tail that is merely heavy is left alone, to keep its mean."""

import re
from typing import NamedTuple

import numpy as np

from clearwood.dataset.dataset import Dataset
from clearwood.errors import listing
from clearwood.runtime.kernel import Floats

_FEWEST_TAIL_ROWS = 5
_SAMPLED_ROWS = 10_000  # for the median
_TAIL_ROWS = 20  # whose spacing says how heavy the tail is
_LEAST_RATIO = 10.0  # of a wild value's distance from the median to that of every other
_SURE_RATIO = 1000.0  # which needs no other proof
_MEAN_SPACINGS = 12.0  # the tail leaves such a gap by itself with probability e^-12
# More rows than this may be a population of their own, unless they all hold a code for "unknown".
_MOST_ROWS = 3
_MOST_CODED_SHARE = 0.05
_MOST_NAMED_SHARE = 0.005  # up to which such a population is still pointed out
_CODE = re.compile(r"-?9{3,}(\.(0|9+))?")


class Outliers(NamedTuple):
    lowest: float  # of the other rows
    highest: float
    description: str
    may_be_real: bool  # there are enough of them to be a population of their own

    def capped(self, dataset: Dataset) -> Dataset:
        return dataset.with_rows(target=dataset.target.clip(self.lowest, self.highest))


def find_outliers(dataset: Dataset) -> Outliers | None:
    n_rows = dataset.n_rows_in_all
    target = dataset.target
    peers = dataset.peers
    if dataset.schema.is_classification or n_rows < _FEWEST_TAIL_ROWS:
        return None
    if dataset.schema.offset_position is not None:  # A large exposure explains a large target.
        return None
    if dataset.schema.target.query or dataset.schema.target.event:  # Their losses resist them.
        return None
    step = -(-n_rows // _SAMPLED_ROWS)
    sample = peers.concatenated(target[-dataset.first_row % step :: step])
    median = np.median(sample)
    # Only rows beyond this can be wild, or be the tail that they are measured against.
    tail_share = min(2 * _MOST_CODED_SHARE + _TAIL_ROWS / len(sample), 1)
    near = np.quantile(np.abs(sample - median), 1 - tail_share, method="lower")
    is_far = (target >= median + near) | (target <= median - near)
    values = peers.concatenated(target[is_far & (target != median)])
    values = values[np.argsort(-np.abs(values - median))]
    counts = _counts_before_gaps(values, float(median))
    sure = [count for count in counts if _are_errors(values[:count], n_rows)]
    n_wild = max(sure or [each for each in counts if each <= _MOST_NAMED_SHARE * n_rows] or [0])
    if not n_wild:
        return None

    is_wild = np.isin(target, values[:n_wild])
    lowest, highest = peers.ends(target[~is_wild])
    rows = peers.concatenated(dataset.rows.positions[is_wild] + dataset.first_row + 1)
    distinct = np.unique(values[:n_wild])
    shown = ", ".join(f"{value:.12g}" for value in distinct)
    if len(distinct) > _MOST_ROWS:
        shown = f"from {distinct[0]:.12g} to {distinct[-1]:.12g}"
    noun = "rows" if n_wild > 1 else "row"
    description = (
        f"{dataset.schema.target.name!r} is {shown} in {noun} {listing(rows.tolist())} "
        f"(counting from 1), and otherwise runs from {lowest + 0:.6g} to {highest:.6g}."
    )
    return Outliers(lowest, highest, description, may_be_real=not sure)


def _counts_before_gaps(values: Floats, median: float) -> list[int]:
    """`values` are in order of falling distance from the median. In a tail that falls as a power,
    the k-th gap between the distances' logarithms, times k, is exponential with one mean (Hill)."""
    logs = np.log(np.abs(values - median))
    gaps = logs[:-1] - logs[1:]
    spacings = gaps * np.arange(1, len(gaps) + 1)
    counts = []
    for count in np.flatnonzero(gaps > np.log(_LEAST_RATIO)) + 1:
        tail = spacings[count : count + _TAIL_ROWS]
        is_plain = gaps[count - 1] > np.log(_SURE_RATIO) or _are_codes(values[:count])
        if len(tail) >= _FEWEST_TAIL_ROWS and (
            is_plain
            or (len(tail) == _TAIL_ROWS and spacings[count - 1] > _MEAN_SPACINGS * tail.mean())
        ):
            counts.append(int(count))
    return counts


def _are_errors(wild: Floats, n_rows: int) -> bool:
    return len(wild) <= _MOST_ROWS or (len(wild) <= _MOST_CODED_SHARE * n_rows and _are_codes(wild))


def _are_codes(values: Floats) -> bool:
    return all(_CODE.fullmatch(repr(value)) for value in set(values.tolist()))
