"""Impurity inside kernels, updated one entry at a time. `trees.impurity` has the NumPy form.

All figures are weighted: a group's impurity is its weight times the textbook's figure, so the gain
of a split is the parent's impurity less the sum of the children's.
"""

import math
from typing import NamedTuple

from clearwood.runtime.kernel import Floats, Ints, Records, signed, subkernel
from clearwood.trees.impurity import ENTROPY, ERROR, GINI, SQUARED_ERROR, TWO_CLASS_GINI
from clearwood.trees.splits.entries import POSITION


class Scan(NamedTuple):
    """What every scan reads, and its scratch."""

    criterion: int
    logs: Floats  # x * log2(x) for x = 0, 1, 2, ...
    entries: Records
    class_weights: Floats  # one per class; all zero between calls
    class_terms: Floats  # likewise
    left_impurities: Floats
    right_impurities: Floats


@subkernel
def counts_classes(kind: int) -> bool:
    """Whether the criterion needs each class's weight. The others need one sum of the target."""
    return (kind != SQUARED_ERROR) & (kind != TWO_CLASS_GINI)


@subkernel
def x_log_x(x: float, logs: Floats) -> float:
    if 0 <= x < len(logs) and x == int(x):
        return float(logs[int(x)])
    return x * math.log2(x) if x > 0 else 0.0


@subkernel
def class_term(kind: int, class_weight: float, logs: Floats) -> float:
    """One class's part in `impurity`."""
    if kind == ENTROPY:
        return x_log_x(class_weight, logs)
    return class_weight * class_weight if kind == GINI else class_weight


@subkernel
def with_term(kind: int, terms: float, term: float, in_place_of: float) -> float:
    """Terms are summed, except that the error needs the largest. A term never falls."""
    return max(terms, term) if kind == ERROR else terms + (term - in_place_of)


@subkernel
def impurity(kind: int, weight: float, terms: float, logs: Floats) -> float:
    """Gini is W - sum w^2 / W, entropy is W log W - sum w log w, and error is W - max w."""
    if kind == ENTROPY:
        return x_log_x(weight, logs) - terms
    return weight - (terms / weight if kind == GINI else terms)


@subkernel
def running_impurity(scan: Scan, keys: Ints, is_backward: bool, out: Floats) -> float:
    """Set out[i] to the impurity of the entries from one end to key i. Returns that of them all.

    Only one class changes at each step, so the cost does not grow with the number of classes.
    """
    kind, logs, entries, class_weights, class_terms, _, _ = scan
    weight = terms = figure = 0.0
    for taken in range(len(keys)):
        index = (len(keys) - 1 - taken if is_backward else taken) & POSITION
        entry = entries[keys[index] & POSITION]
        class_weights[entry.class_id] += entry.weight
        term = class_term(kind, class_weights[entry.class_id], logs)
        terms = with_term(kind, terms, term, class_terms[entry.class_id])
        class_terms[entry.class_id] = term
        weight += entry.weight
        figure = out[index] = impurity(kind, weight, terms, logs)
    # Clear the scratch by class or by key, whichever is fewer.
    n_classes = len(class_weights)
    for index in range(min(n_classes, len(keys))):
        class_id = (
            index if n_classes <= len(keys) else signed(entries[keys[index] & POSITION].class_id)
        )
        class_weights[class_id] = class_terms[class_id] = 0.0
    return figure
