"""The booster's objective, and one feature's best split from its histogram.

A node's loss is taken as G w + (H + lambda) w^2 / 2 + alpha |w|, for the sums G and H of its rows'
gradients and hessians. Its *score* is twice the loss that its best value w removes.

Sums are integers, in units that the caller chose, so they do not depend on the order of adding.
A histogram is cumulative: bin b holds the sums of bins 0 to b.
"""

from typing import Any, NamedTuple

from clearwood.runtime.kernel import Floats, Ints, record, subkernel
from clearwood.runtime.llvm.intrinsics import lowest_set_bit
from clearwood.trees.splits.sorting import order_by, order_roughly

_MAX_SORTED_EXACTLY = 128
_CUTS_AT_ONCE = 64  # a bit of one word for each
_MIN_GAIN = 1e-10  # A gain below this share of the node's own score is rounding error.
# Rounding must never make the quick test of a cut rule out a winner, or a gain that ties with it.
_SAFETY_FACTOR, _TIE_FACTOR = 1 - 1e-12, 1 - 2.0**-28

# A node while its tree grows.
NODE_STATE = record(
    gradient="i8",
    hessian="i8",
    lowest="f8",  # Monotone constraints keep its value from here to `highest`.
    highest="f8",
    score="f8",
    depth="i8",
    number="i8",  # its place among the tree's nodes
    histogram="i8",
    seed="i8",
    first_sampled="i8",  # where its sample starts among the tree's shuffled features
)
SPLIT = record(
    gain="f8",  # less the penalty
    penalty="f8",
    feature="i8",  # its number in the schema
    slot="i8",  # and its position in the binned table
    cut="i8",  # the last bin of the first branch; for categories, in the order of their values
    gradient="i8",  # the first branch's sums
    hessian="i8",
    missing_branch="i8",
)


class Objective(NamedTuple):
    reg_lambda: float
    reg_alpha: float
    min_child_weight: float
    min_rows: int
    category_smoothing: float
    category_penalty: float  # taken off a split's gain for each category present, beyond two
    # The grower sets the rest for each tree.
    gradient_unit: float = 1.0
    hessian_unit: float = 1.0
    min_hessian: int = 1  # `min_child_weight`, in units
    row_bits: int = 0  # If `min_rows` is set, this many low bits of a hessian sum count its rows.


class Trial(NamedTuple):
    """How one feature is tried at one node."""

    slot: int
    feature: int
    direction: int  # 1 if the second branch must not be lower than the first, -1 if not higher
    penalty: float  # taken off the gain


class Ordering(NamedTuple):
    """The categories present at a node, in order, with their own cumulative histogram."""

    scores: Floats
    codes: Ints  # ascending
    order: Ints  # the codes by score
    gradients: Ints
    hessians: Ints
    spare: Ints


@subkernel
def best_value(objective: Objective, gradient: int, hessian: int, node: Any) -> tuple[float, float]:
    """w = -G / (H + lambda), with G shrunk by alpha and w in the node's bounds, and its score."""
    g = gradient * objective.gradient_unit
    h = hessian * objective.hessian_unit + objective.reg_lambda
    shrunk = g - min(max(g, -objective.reg_alpha), objective.reg_alpha)
    value = min(max(-shrunk / h, node.lowest), node.highest)
    return value, -(2 * g * value + h * value * value + 2 * objective.reg_alpha * abs(value))


@subkernel
def may_beat(objective: Objective, gradient: int, hessian: int, node: Any, score: float) -> bool:
    """Whether a cut's children are heavy enough, and could together beat `score`. Theirs is at most
    G_left^2 / H_left + G_right^2 / H_right, which is compared without division or branches."""
    other_hessian = node.hessian - hessian
    reg_lambda = objective.reg_lambda / objective.hessian_unit
    g_left, g_right = float(gradient), float(node.gradient - gradient)
    h_left, h_right = hessian + reg_lambda, other_hessian + reg_lambda
    in_units = score / objective.gradient_unit * objective.hessian_unit / objective.gradient_unit
    return bool(
        (min(hessian, other_hessian) >= objective.min_hessian)
        & (g_left * g_left * h_right + g_right * g_right * h_left > in_units * h_left * h_right)
    )


@subkernel
def may_split(objective: Objective, hessian: int) -> bool:
    """Whether a node has the weight and the rows for two children."""
    n_rows = hessian & ((1 << objective.row_bits) - 1)
    return hessian >> 1 >= objective.min_hessian and n_rows >= 2 * objective.min_rows


@subkernel
def score_to_beat(node: Any, penalty: float, best: Any) -> float:
    return float((node.score + penalty + best.gain * _TIE_FACTOR) * _SAFETY_FACTOR)


@subkernel
def is_better(gain: float, feature: int, best: Any) -> bool:
    """Ties go to the earliest feature."""
    return bool(gain > best.gain or (gain == best.gain and feature < best.feature))


@subkernel
def random_cut(draw: float, lowest: int, highest: int, has_missing: int) -> int:
    """After one of a node's bins. After the highest, it parts the missing values from the rest."""
    return lowest + int(draw * (highest - lowest + has_missing))


@subkernel
def improve_split(
    objective: Objective,
    gradients: Ints,
    hessians: Ints,
    trial: Trial,
    draw: float,
    node: Any,
    best: Any,
) -> None:
    """Replace `best` if a cut through the known values' bins gains more. Missing values are tried
    on each side. A `draw` from 0 to 1 picks one cut, and at -1 all are tried."""
    last = len(hessians) - 1
    known = gradients[last], hessians[last]
    has_missing = int(known[1] < node.hessian)
    first_cut, end_cut = 0, len(hessians)
    if draw >= 0:
        lowest, highest = _first_above(hessians, 0), _first_above(hessians, known[1] - 1)
        first_cut = random_cut(draw, lowest, highest, has_missing)
        end_cut = first_cut + 1
    for missing_left in range(1 + has_missing):
        gradient = (node.gradient - known[0]) * missing_left
        hessian = (node.hessian - known[1]) * missing_left
        to_beat = score_to_beat(node, trial.penalty, best)
        for start in range(first_cut, end_cut, _CUTS_AT_ONCE):
            own_gradients = gradients[start : min(start + _CUTS_AT_ONCE, end_cut)]
            own_hessians = hessians[start:]
            # This loop is vectorised, and is enough to dismiss most cuts.
            promising = 0
            for cut in range(len(own_gradients)):
                g, h = gradient + own_gradients[cut], hessian + own_hessians[cut]
                promising |= may_beat(objective, g, h, node, to_beat) << (cut & 63)
            while promising:
                cut = start + lowest_set_bit(promising)
                promising &= promising - 1
                below = gradients[cut], hessians[cut]
                if may_beat(objective, gradient + below[0], hessian + below[1], node, to_beat):
                    try_cut(objective, trial, (cut, last), below, known, missing_left, node, best)
                    to_beat = score_to_beat(node, trial.penalty, best)


@subkernel
def try_cut(
    objective: Objective,
    trial: Trial,
    bins: tuple[int, int],
    below: tuple[int, int],
    known: tuple[int, int],
    missing_left: int,
    node: Any,
    best: Any,
) -> None:
    """gain = score(left) + score(right) - score(node) - penalty.

    `bins` has the last bin before the cut, and the feature's last. `below` and `known` have the
    gradient and hessian of the known values up to each of those.
    """
    g = below[0] + (node.gradient - known[0]) * missing_left
    h = below[1] + (node.hessian - known[1]) * missing_left
    row_mask = (1 << objective.row_bits) - 1
    if not may_beat(objective, g, h, node, score_to_beat(node, trial.penalty, best)):
        return
    if min(h & row_mask, (node.hessian - h) & row_mask) < objective.min_rows:
        return
    left, left_score = best_value(objective, g, h, node)
    right, right_score = best_value(objective, node.gradient - g, node.hessian - h, node)
    gain = _rounded(left_score + right_score - node.score - trial.penalty)
    is_real = left_score + right_score > node.score + _MIN_GAIN * abs(node.score)
    if is_better(gain, trial.feature, best) and is_real and trial.direction * (right - left) >= 0:
        best.gain, best.penalty = gain, trial.penalty
        best.gradient, best.hessian = g, h
        best.feature, best.slot = trial.feature, trial.slot
        # If every known value goes left, so should any other: the test is "is missing".
        best.cut = bins[1] if below[1] == known[1] else bins[0]
        heavier = int(node.hessian - h > h)
        best.missing_branch = 1 - missing_left if known[1] < node.hessian else heavier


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
            minus_g = gradient - gradients[code]
            h = (hessians[code] - hessian) * objective.hessian_unit
            out.codes[count] = code
            out.scores[count] = _rounded(minus_g / (h + objective.category_smoothing))
            count += 1
        gradient, hessian = gradients[code], hessians[code]
    if count > _MAX_SORTED_EXACTLY:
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
