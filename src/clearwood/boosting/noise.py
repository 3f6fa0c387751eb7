"""What a free parameter gains from noise alone: sum(g^2) / sum(h).

It is the unit of the penalty on categories, and of the noise that is added to gains.
"""

import numpy as np

from clearwood.boosting.histograms.grower import unit_for
from clearwood.dataset.dataset import Dataset
from clearwood.runtime.kernel import Floats, Ints, kernel, signed
from clearwood.runtime.llvm.intrinsics import bits_of_float

_MEAN_PER_GEOMETRIC_MEAN = 3.56  # for the squares of normal errors
_LIGHTEST = 2.0**-20  # of the heaviest weight; a lighter row counts for even less than it should
# A float's upper 32 bits are 2^20 * (its logarithm to base 2, plus about this).
_LOG_OFFSET = 1023 - 0.0573


class NoiseGauge:
    """Sums over some rows are taken as integers, so that they do not depend on the peers."""

    def __init__(self, dataset: Dataset, positions: Ints, n_outputs: int, is_robust: bool) -> None:
        self._peers = dataset.peers
        self._positions = positions
        self._n_rows = dataset.peers.count(len(positions))
        self._is_robust = is_robust
        lightest = _LIGHTEST * dataset.heaviest
        self._inverse_weights = 1 / np.maximum(dataset.weight[positions], lightest)
        self._largest_inverse = float(dataset.peers.max(self._inverse_weights.max(initial=0)))
        self._sums = np.empty((n_outputs, 4), np.int64)

    def gains(self, pairs: Floats, max_abs: list[list[float]]) -> list[float]:
        """For each output. `pairs` and `max_abs` are those of `Derivatives`."""
        units = []
        for output, (gradient, hessian) in enumerate(max_abs):
            bound = gradient * self._largest_inverse * gradient
            square_unit = unit_for(bound, self._n_rows)
            hessian_unit = unit_for(hessian, self._n_rows)
            rows = self._positions, self._inverse_weights
            _sum_terms(pairs, output, *rows, 1 / square_unit, 1 / hessian_unit, self._sums)
            units.append((square_unit, hessian_unit))
        gains = []
        for (square_unit, hessian_unit), sums in zip(
            units, self._peers.sum(self._sums).tolist(), strict=True
        ):
            squares, hessians, logs, n_wrong = sums
            squares *= square_unit
            if self._is_robust and n_wrong:
                # A few huge errors would forbid all other splits. A geometric mean resists them.
                mean = 2 ** (logs / n_wrong / 2**20 - _LOG_OFFSET)
                squares = min(squares, self._n_rows * _MEAN_PER_GEOMETRIC_MEAN * mean)
            gains.append(squares / max(hessians * hessian_unit, 1e-300))
        return gains


@kernel
def _sum_terms(
    pairs: Floats,
    output: int,
    positions: Ints,
    inverse_weights: Floats,
    square_scale: float,
    hessian_scale: float,
    out: Ints,
) -> None:
    """The sums of g^2 / weight, of h, of the former's upper bits, and of whether it is above 0."""
    squares = hessians = logs = n_wrong = 0
    for index in range(len(positions)):
        gradient = pairs[output, 2 * positions[index]]
        hessian = pairs[output, 2 * positions[index] + 1]
        square = gradient * inverse_weights[index] * gradient
        squares += signed(square * square_scale)
        hessians += signed(hessian * hessian_scale)
        logs += bits_of_float(square) >> 32
        n_wrong += square > 0
    out[output, 0] = squares
    out[output, 1] = hessians
    out[output, 2] = logs
    out[output, 3] = n_wrong
