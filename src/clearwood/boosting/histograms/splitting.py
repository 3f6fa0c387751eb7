"""The booster's objective, and one feature's best split from its histogram.

A node's loss is taken as G w + (H + lambda) w^2 / 2 + alpha |w|, for the sums G and H of its rows'
gradients and hessians. Its *score* is twice the loss that its best value w removes.

Sums are integers, in units that the caller chose, so they do not depend on the order of adding.
A histogram is cumulative: bin b holds the sums of bins 0 to b.
"""

from typing import Any, NamedTuple

from clearwood.runtime.kernel import Floats, Ints, record, subkernel
from clearwood.trees.splits.sorting import order_by, order_roughly

_MOST_SORTED_EXACTLY = 128
_LEAST_GAIN = 1e-10  # of the node's own score; less is rounding

SPLIT = record(
    gain="f8",  # less the toll
    toll="f8",
    feature="i8",
    cut="i8",  # the last bin of the first branch; for categories, in the order of their values
    gradient="i8",  # the first branch's sums
    hessian="i8",
    missing_branch="i8",
)


class Objective(NamedTuple):
    reg_lambda: float
    reg_alpha: float
    min_hessian: int  # in units
    min_rows: int
    row_bits: int  # a hessian sum's lowest bits count its rows, if there is a minimum
    gradient_unit: float
    hessian_unit: float
    category_smoothing: float
    category_toll: float  # taken off a split's gain for each category present, beyond two
    jitter: float  # the spread of the noise on each feature's gain at each node
    n_in_tree: int  # features
    n_in_node: int
    random_share: float  # of those, the share that get one cut at random rather than their best
    seed: int


class Ordering(NamedTuple):
    """The categories present at a node, in order, with their own cumulative histogram."""

    codes: Ints
    gradients: Ints
    hessians: Ints
    scores: Floats
    order: Ints
    spare: Ints


@subkernel
def best_value(objective: Objective, gradient: int, hessian: int, node: Any) -> tuple[float, float]:
    """The value, within the node's bounds, and its score."""
    g = gradient * objective.gradient_unit
    h = hessian * objective.hessian_unit + objective.reg_lambda
    shrunk = g - min(max(g, -objective.reg_alpha), objective.reg_alpha)
    value = min(max(-shrunk / h, node.lowest), node.highest)
    return value, -(2 * g * value + h * value * value + 2 * objective.reg_alpha * abs(value))


@subkernel
def _may_pass(objective: Objective, gradient: int, hessian: int, node: Any, bar: float) -> bool:
    """Whether a split's children are heavy enough, and could score above `bar`. Without division
    or branches: G_left^2 / H_left + G_right^2 / H_right is their score but for bounds and alpha."""
    other_hessian = node.hessian - hessian
    reg_lambda = objective.reg_lambda / objective.hessian_unit
    g_left, g_right = float(gradient), float(node.gradient - gradient)
    h_left, h_right = hessian + reg_lambda, other_hessian + reg_lambda
    bar = bar / objective.gradient_unit * objective.hessian_unit / objective.gradient_unit
    return bool(
        (min(hessian, other_hessian) >= objective.min_hessian)
        & (g_left * g_left * h_right + g_right * g_right * h_left > bar * h_left * h_right)
    )


@subkernel
def improve_split(
    objective: Objective,
    gradients: Ints,
    hessians: Ints,
    feature: int,
    direction: int,
    toll: float,
    draw: float,
    node: Any,
    best: Any,
) -> None:
    """Replace `best` if a cut through the known values' bins gains more. `direction` is 1 or -1
    if the second branch must not be lower, or higher, than the first. With a `draw` from 0 to 1
    only the cut so far through the node's bins is tried."""
    n_bins, row_mask = len(hessians), (1 << objective.row_bits) - 1
    missing_gradient = node.gradient - gradients[n_bins - 1]
    missing_hessian = node.hessian - hessians[n_bins - 1]
    first_cut, end_cut = 0, n_bins
    if draw >= 0:
        lowest = _first_above(hessians, 0)
        highest = _first_above(hessians, hessians[n_bins - 1] - 1)
        first_cut = lowest + int(draw * (highest - lowest + (missing_hessian > 0)))
        end_cut = first_cut + 1
    for missing_first in range(2 if missing_hessian else 1):
        gradient, hessian = missing_gradient * missing_first, missing_hessian * missing_first
        bar = (node.score + toll + best.gain) * (1 - 1e-12)
        hopes = int(draw >= 0)
        for cut in range(0 if hopes else n_bins):  # vectorised, and enough to dismiss most features
            hopes |= _may_pass(
                objective, gradient + gradients[cut], hessian + hessians[cut], node, bar
            )
        for cut in range(first_cut, end_cut if hopes else 0):
            g, h = gradient + gradients[cut], hessian + hessians[cut]
            if not _may_pass(objective, g, h, node, bar):
                continue
            if min(h & row_mask, (node.hessian - h) & row_mask) < objective.min_rows:
                continue
            first, first_score = best_value(objective, g, h, node)
            second, second_score = best_value(objective, node.gradient - g, node.hessian - h, node)
            gain = _rounded(first_score + second_score - node.score - toll)
            is_real = first_score + second_score > node.score + _LEAST_GAIN * abs(node.score)
            if gain > best.gain and is_real and direction * (second - first) >= 0:
                best.toll = toll
                best.gain, best.feature, best.gradient, best.hessian = gain, feature, g, h
                # If every known value goes first, so should any other: the test is "is missing".
                best.cut = n_bins - 1 if hessians[cut] == hessians[n_bins - 1] else cut
                heavier = int(node.hessian - h > h)
                best.missing_branch = 1 - missing_first if missing_hessian else heavier
                bar = (node.score + toll + gain) * (1 - 1e-12)


@subkernel
def _first_above(cumulative: Ints, bound: int) -> int:
    """The first bin whose sum passes the bound, or else the last."""
    first, remaining = 0, len(cumulative)
    while remaining > 1:
        half = remaining >> 1
        first += half * (cumulative[first + half - 1] <= bound)
        remaining -= half
    return first


@subkernel
def _rounded(gain: float) -> float:
    """To 30 bits, so that gains that differ by rounding alone are tied. Unlike a tolerance, this
    picks the same winner however the features are shared among threads."""
    magnified = gain * (2.0**23 + 1)
    return magnified - (magnified - gain)


@subkernel
def order_categories(objective: Objective, gradients: Ints, hessians: Ints, out: Ordering) -> int:
    """Order the categories present by value, as the best set is then a cut. Returns how many."""
    count = gradient = hessian = 0
    for code in range(len(hessians)):
        if hessians[code] > hessian:
            h = (hessians[code] - hessian) * objective.hessian_unit
            out.codes[count] = code
            out.scores[count] = _rounded(
                (gradient - gradients[code]) / (h + objective.category_smoothing)
            )
            count += 1
        gradient, hessian = gradients[code], hessians[code]
    if count > _MOST_SORTED_EXACTLY:
        order_roughly(out.scores, count, out.order, out.spare)
    else:
        order_by(out.scores, count, out.order, out.spare)
    gradient = hessian = 0
    for rank in range(count):
        code = out.order[rank] = out.codes[out.order[rank]]
        gradient += gradients[code] - (gradients[code - 1] if code else 0)
        hessian += hessians[code] - (hessians[code - 1] if code else 0)
        out.gradients[rank], out.hessians[rank] = gradient, hessian
    return count
