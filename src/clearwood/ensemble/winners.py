"""Which class some shares predict."""

from typing import Any

import numpy as np

from clearwood.runtime.kernel import Floats, Ints, kernel, subkernel

# Shares that differ by rounding alone are tied, and a tie goes to the first class.
TIED_SHARES = 1e-9


@subkernel
def ties_with(share: Any, largest: Any) -> Any:
    """Whether a share, or each of an array of them, is as good as the largest."""
    return share >= largest - TIED_SHARES


def likeliest(shares: Floats) -> Ints:
    """The winning class of each row of class shares."""
    winners = np.empty(len(shares), np.int64)
    _find_likeliest(np.require(shares, np.float64, ("C", "W")), winners)
    return winners


@kernel
def _find_likeliest(shares: Floats, winners: Ints) -> None:
    for row in range(len(shares)):
        winners[row] = likeliest_in_row(shares[row])


@subkernel
def likeliest_in_row(shares: Floats) -> int:
    """`likeliest` for one row, inside a kernel."""
    largest = shares[0]
    for output in range(len(shares)):
        largest = max(largest, shares[output])
    winner = 0
    for output in range(len(shares)):  # This counts the losers before the winner, without a jump.
        winner += (winner == output) & (not ties_with(shares[output], largest))
    return winner
