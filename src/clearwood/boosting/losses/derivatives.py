"""Each row's gradient and hessian, side by side in `out`, for the losses that must be quick.

Every kernel takes raw scores of shape (outputs, rows) and fills rows `start` to `stop`.
"""

from clearwood.runtime.arithmetic import exp
from clearwood.runtime.intrinsics import bits_of_float, float_from_bits
from clearwood.runtime.kernel import Floats, kernel, subkernel

CLIPPED, QUANTILE, POISSON, LOGISTIC, SOFTMAX = range(5)
_LEAST_CURVATURE = 1e-16
_BLOCK = 1024  # rows that stay in the fastest cache from one pass to the next


@kernel
def fill_derivatives(
    kind: int,
    parameter: float,
    doubt: float,
    raw: Floats,
    target: Floats,
    weight: Floats,
    start: int,
    stop: int,
    out: Floats,
    peaks: Floats,
    scratch: Floats,
) -> None:
    """`weight` is empty if all are 1. `peaks` gets each output's largest gradient and hessian.
    `doubt` is the share of each row's class that is spread evenly over all the classes."""
    for output in range(len(raw)):
        peaks[output, 0] = peaks[output, 1] = 0.0
    for first in range(start, stop, _BLOCK):
        last = min(first + _BLOCK, stop)
        if kind == SOFTMAX:
            _softmax(raw, first, last, scratch)
        for output in range(len(raw)):
            scores, y, pairs = raw[output][first:last], target[first:last], out[output][2 * first :]
            if kind == CLIPPED:  # squared error, or Huber's loss if the parameter is finite
                for row in range(len(y)):
                    error = scores[row] - y[row]
                    error = (
                        parameter
                        if error > parameter
                        else -parameter
                        if error < -parameter
                        else error
                    )
                    pairs[2 * row], pairs[2 * row + 1] = error, 1.0
            elif kind == QUANTILE:
                for row in range(len(y)):
                    above, below = scores[row] > y[row], scores[row] < y[row]
                    pairs[2 * row] = above * (1 - parameter) - below * parameter
                    pairs[2 * row + 1] = 1.0
            elif kind == POISSON:
                for row in range(len(y)):
                    mean = exp(scores[row])
                    pairs[2 * row], pairs[2 * row + 1] = mean - y[row], mean
            elif kind == LOGISTIC:
                for row in range(len(y)):
                    p = 1 / (1 + exp(-scores[row]))
                    pairs[2 * row] = p - (y[row] * (1 - doubt) + doubt / 2)
                    pairs[2 * row + 1] = _at_least(p * (1 - p))
            else:  # the parameter is 2 for XGBoost's bound on the full hessian
                shares = scratch[2 + output]
                for row in range(len(y)):
                    p = shares[row] * scratch[1, row]
                    pairs[2 * row] = p - ((y[row] == output) * (1 - doubt) + doubt / len(raw))
                    pairs[2 * row + 1] = _at_least(parameter * p * (1 - p))
            weights = weight[first:last]
            for row in range(len(weights)):
                pairs[2 * row] *= weights[row]
                pairs[2 * row + 1] *= weights[row]
            _raise_peaks(pairs, len(y), peaks[output])


@subkernel
def _at_least(curvature: float) -> float:
    return curvature if curvature > _LEAST_CURVATURE else _LEAST_CURVATURE


@subkernel
def _softmax(raw: Floats, first: int, last: int, scratch: Floats) -> None:
    """Class k's probability is scratch[2 + k] * scratch[1]."""
    largest, total, n = scratch[0], scratch[1], last - first
    for row in range(n):
        largest[row], total[row] = -1e300, 0.0
    for output in range(len(raw)):
        scores = raw[output][first:last]
        for row in range(n):
            largest[row] = scores[row] if scores[row] > largest[row] else largest[row]
    for output in range(len(raw)):
        scores, shares = raw[output][first:last], scratch[2 + output]
        for row in range(n):
            shares[row] = exp(scores[row] - largest[row])
            total[row] += shares[row]
    for row in range(n):
        total[row] = 1 / total[row]


@subkernel
def _raise_peaks(pairs: Floats, n: int, peaks: Floats) -> None:
    """Sizes order as their bits do, and a maximum of integers is vectorised. NaN comes out top."""
    gradient, hessian = bits_of_float(peaks[0]), bits_of_float(peaks[1])
    for row in range(n):
        gradient = max(gradient, bits_of_float(abs(pairs[2 * row])))
        hessian = max(hessian, bits_of_float(abs(pairs[2 * row + 1])))
    peaks[0], peaks[1] = float_from_bits(gradient), float_from_bits(hessian)


def scratch_shape(n_outputs: int) -> tuple[int, int]:
    return n_outputs + 2, _BLOCK
