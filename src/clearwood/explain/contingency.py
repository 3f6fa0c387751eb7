"""Gain, split information and Gini index for all the splits of one feature at once."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clearwood.dataset.dataset import Dataset
from clearwood.trees.impurity import ENTROPY, GINI, ratio_or_zero, weighted_impurity, x_log_x

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Splits:
    distinct: Floats  # the values present
    known_share: float
    multiway: dict[str, float | None]  # with a branch for each value
    two_way: dict[str, Floats]  # for each value: it (and, in numbers, all below) against the rest


def splits_of(values: Floats, dataset: Dataset, is_category: bool) -> Splits:
    """Gain counts the rows with a known value and is scaled by their share, as in C4.5."""
    known = ~np.isnan(values)
    distinct, codes = np.unique(values[known], return_inverse=True)
    whole_weight = dataset.weight.sum()
    known_share = float(dataset.weight[known].sum() / whole_weight)
    target = dataset.target[known]
    weight = dataset.weight[known] / whole_weight

    def group_sums(codes: NDArray[np.intp], figures: Floats) -> Floats:
        """Shape (4, values): the sum at each value, on each side of its split, and in all."""
        at_value = np.bincount(codes, figures, len(distinct)).astype(np.float64)
        first_side = at_value if is_category else np.cumsum(at_value)
        total = at_value.sum()
        return np.array([at_value, first_side, total - first_side, np.full(len(distinct), total)])

    def over_branches(figure: Floats) -> Floats:
        """The sum over the branches of the multiway split, then of each two-way split."""
        return np.append(figure[0].sum(), figure[1] + figure[2])

    weights = group_sums(codes, weight)
    if dataset.schema.is_classification:
        order = np.argsort(target, kind="stable")
        by_class = np.split(order, np.flatnonzero(np.diff(target[order])) + 1)
        # One class's sums are held at a time, since all of them could fill the memory.
        entropy, gini = (
            weighted_impurity(
                criterion, (group_sums(codes[rows], weight[rows]) for rows in by_class)
            )
            for criterion in (ENTROPY, GINI)
        )
        gain = np.maximum(entropy[3, :1].sum() - over_branches(entropy), 0)
        # The weights sum to 1 with the missing values, which count as one more branch.
        split_info = -over_branches(x_log_x(weights)) - x_log_x(1 - known_share)
        split_info[split_info < 1e-14] = 0
        figures = {
            "gain": gain,
            "split_info": split_info,
            "gain_ratio": ratio_or_zero(gain, split_info),
            "gini_index": np.maximum(over_branches(gini), 0) / (known_share or 1),
        }
    else:
        centred = target - np.average(target, weights=weight) if known.any() else target
        sums = group_sums(codes, weight * centred)
        figures = {"gain": over_branches(ratio_or_zero(sums**2, weights))}
    multiway = {name: float(each[0]) if known.any() else None for name, each in figures.items()}
    two_way = {name: each[1:] for name, each in figures.items()}
    return Splits(distinct, known_share, multiway, two_way)
