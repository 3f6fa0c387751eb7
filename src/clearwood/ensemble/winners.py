"""Which class some shares predict."""

import numpy as np

from clearwood.runtime.kernel import Floats, Ints

# Shares that differ by rounding alone are tied, and a tie goes to the first class.
TIED_SHARES = 1e-9


def likeliest(shares: Floats) -> Ints:
    """The winning class of each row of class shares."""
    near_best = shares >= shares.max(axis=1, keepdims=True) - TIED_SHARES
    return np.asarray(near_best.argmax(axis=1), np.int64)
