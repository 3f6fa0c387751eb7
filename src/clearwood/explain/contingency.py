"""Gain, split information and Gini index for all the splits of one feature at once."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clearwood.dataset.dataset import Dataset

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Splits:
    distinct: Floats  # the values present
    known_share: float
    multiway: dict[str, float | None]  # with a branch for each value
    two_way: dict[str, Floats]  # for each value: it (and, in numbers, all below) against the rest


def _x_log_x(x: Floats) -> Floats:
    return np.asarray(x * np.log2(np.where(x > 0, x, 1)))


def _per(total: Floats, weight: Floats) -> Floats:
    return np.divide(
        total, weight, out=np.zeros_like(total), where=weight > 1e-12 * weight.max(initial=0)
    )


def splits_of(values: Floats, dataset: Dataset, is_category: bool) -> Splits:
    """Gain counts the rows with a known value and is scaled by their share, as in C4.5."""
    known = ~np.isnan(values)
    distinct, codes = np.unique(values[known], return_inverse=True)
    whole_weight = dataset.weight.sum()
    target, weight = dataset.target[known], dataset.weight[known] / whole_weight

    def groups(cells: Floats) -> Floats:
        """From sums per value: those, the two sides of each value's split, and the total."""
        inside, total = cells if is_category else np.cumsum(cells), cells.sum()
        return np.array([cells, inside, total - inside, np.full(len(cells), total)])

    def class_sums() -> Iterator[Floats]:
        order = np.argsort(target, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(target[order])) + 1):
            yield groups(np.bincount(codes[rows], weight[rows], len(distinct)).astype(np.float64))

    def summed(figure: Floats) -> Floats:
        """Over the branches: of the multiway split, then of each two-way split."""
        return np.append(figure[0].sum(), figure[1] + figure[2])

    weights = groups(np.bincount(codes, weight, len(distinct)).astype(np.float64))
    known_share = float(dataset.weight[known].sum() / whole_weight)
    if dataset.schema.is_classification:
        entropy, squares = _x_log_x(weights), np.zeros_like(weights)
        for sums in class_sums():
            entropy, squares = entropy - _x_log_x(sums), squares + sums**2
        gain = np.maximum(entropy[3, :1].sum() - summed(entropy), 0)
        split_info = np.maximum(-summed(_x_log_x(weights)) - _x_log_x(np.array(1 - known_share)), 0)
        split_info[split_info < 1e-14] = 0
        figures = {
            "gain": gain,
            "split_info": split_info,
            "gain_ratio": _per(gain, split_info),
            "gini_index": np.maximum(summed(weights - _per(squares, weights)), 0)
            / (known_share or 1),
        }
    else:
        centred = target - np.average(target, weights=weight) if known.any() else target
        sums = groups(np.bincount(codes, weight * centred, len(distinct)).astype(np.float64))
        figures = {"gain": summed(_per(sums**2, weights))}
    multiway = {name: float(each[0]) if known.any() else None for name, each in figures.items()}
    return Splits(
        distinct, known_share, multiway, {name: each[1:] for name, each in figures.items()}
    )
