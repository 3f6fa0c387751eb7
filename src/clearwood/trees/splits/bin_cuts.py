"""The best cut of a column of one-byte codes, straight from its histogram.

It gives what sorting and scanning give for a mean or two classes, in half the time or less. A
forest spends most of its time here.
"""

from clearwood.features.codes import BYTE_CODES
from clearwood.runtime.intrinsics import add_pair, black_box, lowest_set_bit, take_flags
from clearwood.runtime.kernel import Floats, Records, signed, subkernel, unsigned
from clearwood.trees.splits.entries import Bins
from clearwood.trees.splits.scans import NO_SPLIT

# The gain, the codes on either side of the cut, and the weight below it.
Cut = tuple[float, int, int, float]


@subkernel
def fill_bins(bins: Bins, codes: Records, samples: Records, entries: Records) -> None:
    for position in range(len(samples)):  # A loop of their own lets these scattered loads overlap.
        bins.keys[position] = black_box(codes[samples[position].row])
    for position in range(len(samples)):
        code, entry = bins.keys[position], entries[position]
        add_pair(bins.cells, code, entry.weight, entry.target_sum)
        bins.used[unsigned(code)] = True


@subkernel
def best_cut_by_mean(
    bins: Bins, weight: float, scale: float, to_beat: float, tolerance: float
) -> Cut:
    """The best cut that gains more than `to_beat`. The target sums must total zero. A cut then
    gains scale * S_left^2 / (W_left * W_right)."""
    left_weight = left_sum = weight_below = 0.0
    gain = NO_SPLIT
    below = cut = 0  # `cut` packs the codes on either side of the best cut, a byte each.
    least = max(to_beat / scale, -1.0)
    least_weight = 1e-15 * weight
    for word in range(BYTE_CODES >> 6):
        bits = take_flags(bins.used, word << 6)
        while bits:
            above = (word << 6) + lowest_set_bit(bits)
            bits &= bits - 1
            weights = left_weight * max(weight - left_weight, least_weight)
            if left_sum * left_sum > least * weights:
                gain, weight_below = scale * left_sum * left_sum / weights, left_weight
                least = (gain + tolerance) / scale
                cut = below << 8 | above
            below = above
            cell = bins.cells[unsigned(above)]
            left_weight += cell.weight
            left_sum += cell.target_sum
            cell.weight = cell.target_sum = 0.0
    return gain, cut >> 8, cut & 255, weight_below


@subkernel
def _entropy(x_log_x: Floats, weight: int, second: int) -> float:
    terms = x_log_x[unsigned(second)] + x_log_x[unsigned(weight - second)]
    return float(x_log_x[unsigned(weight)] - terms)


@subkernel
def best_cut_by_entropy(
    bins: Bins, weight: int, second: int, x_log_x: Floats, to_beat: float, tolerance: float
) -> Cut:
    """The same for two classes and whole weights. `second`, like each cell's target sum, is the
    second class's weight."""
    left_weight = left_second = weight_below = below = cut = 0
    gain = NO_SPLIT
    whole = _entropy(x_log_x, weight, second)
    most = whole - to_beat  # A better cut leaves less entropy than this.
    for word in range(BYTE_CODES >> 6):
        bits = take_flags(bins.used, word << 6)
        while bits:
            above = (word << 6) + lowest_set_bit(bits)
            bits &= bits - 1
            left = _entropy(x_log_x, left_weight, left_second)
            remaining = left + _entropy(x_log_x, weight - left_weight, second - left_second)
            if remaining < most and left_weight:
                gain, weight_below = whole - remaining, left_weight
                most = remaining - tolerance
                cut = below << 8 | above
            below = above
            cell = bins.cells[unsigned(above)]
            left_weight += signed(cell.weight)
            left_second += signed(cell.target_sum)
            cell.weight = cell.target_sum = 0.0
    return gain, cut >> 8, cut & 255, float(weight_below)
