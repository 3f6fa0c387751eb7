"""A few numbers for each row that stand for its many targets."""

from collections.abc import Sequence

import numpy as np

from clearwood.dataset.dataset import Dataset
from clearwood.runtime.kernel import Floats
from clearwood.runtime.threads import serial_blas


def standardised(datasets: Sequence[Dataset]) -> tuple[Floats, Floats]:
    """The targets as (rows, targets), less their means and over their scales; and those scales.
    A number's scale is its standard deviation, and a yes/no label's is 1."""
    weight = datasets[0].weight
    targets = np.column_stack([each.target for each in datasets])
    targets -= targets[0].copy()  # so that a constant is exactly 0
    targets -= np.average(targets, axis=0, weights=weight)
    scales = np.sqrt(np.average(targets**2, axis=0, weights=weight))
    scales[(scales == 0) | datasets[0].schema.is_classification] = 1
    return targets / scales, scales


def leading_components(centred: Floats, weight: Floats, count: int) -> Floats:
    """(rows, count): the principal components of greatest variance, the greatest last."""
    with serial_blas:
        axes = np.linalg.eigh((centred.T * weight) @ centred)[1][:, -count:]
    # Unlike a matrix product, this gives equal rows equal results.
    return np.asarray(np.einsum("rt,tc->rc", centred, axes))
