"""Runs of positions that are laid end to end."""

import numpy as np

from clearwood.runtime.kernel import Floats, Ints, subkernel, unsigned
from clearwood.runtime.llvm.intrinsics import black_box


def starts_of(lengths: Ints) -> Ints:
    """Where each run starts when runs of these lengths are laid end to end."""
    return np.cumsum(lengths, dtype=np.int64) - lengths


def concatenated_ranges(starts: Ints, lengths: Ints) -> Ints:
    """range(start, start + length) for each pair, one after another."""
    return np.repeat(starts - starts_of(lengths), lengths) + np.arange(lengths.sum())


@subkernel
def first_above(values: Floats, start: int, end: int, bound: float) -> int:
    """start + values[start:end].searchsorted(bound, "right"), with no jump on a comparison."""
    remaining = end - start
    while remaining > 1:
        half = remaining >> 1
        start += half & -black_box(values[unsigned(start + half - 1)] <= bound)
        remaining -= half
    return start + (remaining > 0 and values[unsigned(start)] <= bound)
