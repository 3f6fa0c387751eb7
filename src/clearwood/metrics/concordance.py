"""Harrell's concordance: of the pairs of rows whose order of events is known, the share that are
predicted in that order. A tie in the predictions counts half."""

import numpy as np

from clearwood.dataset.row_data import RowData
from clearwood.runtime.kernel import Flags, Floats, Ints, kernel, subkernel


def concordance(outputs: Floats, rows: RowData[Floats], _: None) -> float | None:
    """A row censored at the time of another's event outlived it. A pair's weights multiply."""
    events = np.asarray(rows.events)
    order = np.lexsort((events, -rows.target))
    distinct, ranks = np.unique(outputs[order, 0], return_inverse=True)
    weight = rows.weight[order] / rows.weight.max()
    sums = np.zeros(len(distinct) + 1)
    agreeing, in_all = _count_pairs(rows.target[order], events[order], ranks, weight, sums)
    return float(agreeing / in_all) if in_all else None


@kernel
def _count_pairs(
    times: Floats, events: Flags, ranks: Ints, weight: Floats, sums: Floats
) -> tuple[float, float]:
    """The rows come latest first. `sums` is a Fenwick tree of those that outlived the current one,
    by the ranks of their predictions."""
    agreeing = in_all = later = 0.0
    n_added = 0
    for row in range(len(times)):
        if not events[row]:
            continue
        while times[n_added] > times[row] or not events[n_added]:
            node = ranks[n_added] + 1
            while node < len(sums):
                sums[node] += weight[n_added]
                node += node & -node
            later += weight[n_added]
            n_added += 1
        wrong = (_weight_below(sums, ranks[row]) + _weight_below(sums, ranks[row] + 1)) / 2
        agreeing += weight[row] * (later - wrong)
        in_all += weight[row] * later
    return agreeing, in_all


@subkernel
def _weight_below(sums: Floats, rank: int) -> float:
    total = 0.0
    while rank:
        total += sums[rank]
        rank &= rank - 1
    return total
