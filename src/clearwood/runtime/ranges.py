"""Runs of positions that are laid end to end."""

import numpy as np

from clearwood.runtime.kernel import Ints


def starts_of(lengths: Ints) -> Ints:
    """Where each run starts when runs of these lengths are laid end to end."""
    return np.cumsum(lengths, dtype=np.int64) - lengths


def concatenated_ranges(starts: Ints, lengths: Ints) -> Ints:
    """range(start, start + length) for each pair, one after another."""
    return np.repeat(starts - starts_of(lengths), lengths) + np.arange(lengths.sum())
