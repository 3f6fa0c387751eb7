"""Entropy, Gini and the error rate of whole groups of rows, in NumPy, which needs no compiler.

The grower's kernels update the same figures one row at a time, in `splits.criteria`.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

SQUARED_ERROR = 0
GINI = 1
ENTROPY = 2
# With two classes Gini is twice the variance of a 0/1 target, which needs one running sum.
TWO_CLASS_GINI = 3
ERROR = 4

# Two gains, losses or weights that are closer than this share of their scale differ by rounding
# alone. They count as tied, and the earlier candidate wins.
TIE_TOLERANCE = 1e-11


def weighted_impurity(criterion: int, class_weights: Iterable[Any]) -> Any:
    """A group's weight W times its impurity, from the weight w of each class.

    Entropy gives W log W - sum w log w, Gini W - sum w^2 / W, and the error W - max w. Each class's
    weight is a number, or an array with a weight for each of many groups.
    """
    total: Any = 0.0
    terms: Any = 0.0
    for weight in class_weights:
        total = total + weight
        if criterion == ERROR:
            terms = np.maximum(terms, weight)
        else:
            terms = terms + (x_log_x(weight) if criterion == ENTROPY else weight * weight)
    if criterion == ENTROPY:
        return x_log_x(total) - terms
    return total - (terms if criterion == ERROR else ratio_or_zero(terms, total))


def impurity_of(criterion: int, class_weights: Iterable[float]) -> float:
    """The textbook's figure for one group. The entropy of a split's branch weights is its split
    information."""
    present = [weight for weight in class_weights if weight > 0]
    if len(present) < 2:
        return 0.0
    return float(weighted_impurity(criterion, present) / sum(present))


def variance_of(target: Any, weights: Any) -> tuple[float, float]:
    """The mean and the variance. Equal targets give exactly their value, and zero."""
    mean = float(target[0] + np.average(target - target[0], weights=weights))
    return mean, float(weights @ (target - mean) ** 2 / weights.sum())


def x_log_x(x: Any) -> Any:
    return x * np.log2(np.where(x > 0, x, 1))


def ratio_or_zero(numerator: Any, denominator: Any) -> Any:
    """Zero where the denominator is no more than the rounding error of the largest one."""
    is_positive = denominator > 1e-12 * np.max(denominator, initial=0)
    return np.where(is_positive, numerator / np.where(is_positive, denominator, 1), 0.0)
