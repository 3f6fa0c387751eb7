"""Impurity, and the gain of every cut through a list of entries.

All figures are weighted: a group's impurity is its weight times the textbook's figure, so the gain
of a split is the parent's impurity less the sum of the children's.
"""

import math
from typing import NamedTuple

from clearwood.runtime.kernel import Floats, Records, subkernel

SQUARED_ERROR = 0
GINI = 1
ENTROPY = 2
# With two classes Gini is twice the variance of a 0/1 target, which needs one running sum.
TWO_CLASS_GINI = 3


class Criterion(NamedTuple):
    kind: int
    class_weights: Floats  # scratch, one per class; all zero between calls
    class_terms: Floats  # likewise
    whole_x_log_x: Floats  # x * log2(x) for x = 0, 1, 2, ...


@subkernel
def counts_classes(kind: int) -> bool:
    return (kind == GINI) | (kind == ENTROPY)


@subkernel
def x_log_x(x: float, whole_x_log_x: Floats) -> float:
    if 0 <= x < len(whole_x_log_x) and x == int(x):
        return float(whole_x_log_x[int(x)])
    return x * math.log2(x) if x > 0 else 0.0


@subkernel
def class_term(kind: int, class_weight: float, whole_x_log_x: Floats) -> float:
    """One class's part in `impurity`."""
    return class_weight * class_weight if kind == GINI else x_log_x(class_weight, whole_x_log_x)


@subkernel
def impurity(kind: int, weight: float, terms: float, whole_x_log_x: Floats) -> float:
    """W * (1 - sum p^2) = W - sum w^2 / W, or W * -sum p log p = W log W - sum w log w."""
    return weight - terms / weight if kind == GINI else x_log_x(weight, whole_x_log_x) - terms


@subkernel
def running_impurity(
    criterion: Criterion, entries: Records, first: int, count: int, step: int, out: Floats
) -> float:
    """Set out[i] to the impurity of the entries from `first` to i. Returns the last figure.

    Only one class changes at each step, so the cost does not grow with the number of classes.
    """
    kind, class_weights, class_terms, table = criterion
    weight = terms = figure = 0.0
    for taken in range(count):
        entry = entries[first + taken * step]
        class_weights[entry.slot] += entry.weight
        term = class_term(kind, class_weights[entry.slot], table)
        terms += term - class_terms[entry.slot]
        class_terms[entry.slot] = term
        weight += entry.weight
        figure = out[first + taken * step] = impurity(kind, weight, terms, table)
    for taken in range(count):
        slot = entries[first + taken * step].slot
        class_weights[slot] = class_terms[slot] = 0.0
    return figure


@subkernel
def cut_gains(
    criterion: Criterion,
    entries: Records,
    weight: float,
    amount: float,
    gains: Floats,
    spare: Floats,
) -> None:
    """Set gains[i] to the gain of cutting after entry i, given the entries' totals."""
    n = len(entries)
    if counts_classes(criterion.kind):
        # Each side is summed from its own end, as subtracting from the total loses small sides.
        whole = running_impurity(criterion, entries, 0, n, 1, gains)
        running_impurity(criterion, entries, n - 1, n, -1, spare)
        for index in range(n - 1):
            gains[index] = whole - gains[index] - spare[index + 1]
        return

    # The sum of squares between the sides: (S_left - W_left * mean)^2 * W / (W_left * W_right).
    mean = amount / weight
    scale = 2.0 if criterion.kind == TWO_CLASS_GINI else 1.0
    left_weight = left_amount = 0.0
    for index in range(n - 1):
        left_weight += entries[index].weight
        left_amount += entries[index].amount
        excess = left_amount - left_weight * mean
        right_weight = max(weight - left_weight, 1e-15 * weight)  # rounding may leave nothing
        gains[index] = scale * weight * excess * excess / (left_weight * right_weight)
