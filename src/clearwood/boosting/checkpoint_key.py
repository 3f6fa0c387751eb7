"""What a fit must share with a checkpoint to carry it on, in any process or on any cluster."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood.boosting.losses.function import LossFunction, try_loss
from clearwood.boosting.plan import Plan
from clearwood.dataset.dataset import Dataset
from clearwood.dataset.fingerprint import fingerprint_of
from clearwood.ensemble.ensemble import Ensemble, Link
from clearwood.features.codes import Codes
from clearwood.learners.options import spelled_options
from clearwood.runtime.kernel import Flags, Floats

# Distances from a centre, for successive rows. An odd number of them pairs each with both centres.
_PROBE_OFFSETS = np.array([0, *(sign * 4.0**power for power in range(-4, 3) for sign in (1, -1))])


def checkpoint_key(
    plan: Plan, bare: Ensemble, tables: Sequence[Dataset], masks: list[Flags], codes: Codes
) -> str:
    """An option that is no plain value counts by its effect: on weights, directions or results."""
    learner, training = plan.learner, tables[0]
    options = spelled_options(replace(learner, monotonic_cst=None, class_weight=None))
    digests = [_digest(table, table.weight) for table in tables]
    digests += [_digest(training, mask[: training.n_rows]) for mask in masks]
    if callable(learner.loss):
        digests += [_digest(training, each) for each in _probed(learner.loss, bare, training)]
    described = repr(
        (options, plan.directions.tolist(), bare.base.tolist(), training.is_timed, digests)
    )
    return hashlib.sha256(described.encode() + codes.values.tobytes()).hexdigest()


def _probed(function: LossFunction, bare: Ensemble, dataset: Dataset) -> Iterator[Floats]:
    """The function's results near where a fit starts, and near where it would end.

    A name says too little, as closures share theirs, and an address changes with the process.
    """
    positions = _positions(dataset)
    centres = np.repeat(bare.base[:, None], dataset.n_rows, axis=1)
    if bare.link is Link.IDENTITY:
        centres = np.where(positions % 2, dataset.target, centres)
    turns = positions + np.arange(len(bare.base))[:, None]
    raw = centres + _PROBE_OFFSETS[turns % len(_PROBE_OFFSETS)]
    for part in try_loss(function, raw, dataset.target):
        yield from np.atleast_2d(part)


def _digest(dataset: Dataset, by_row: NDArray[Any]) -> str:
    """Of each row's target and value. A fingerprint ignores order, so positions go in too."""
    return fingerprint_of(replace(dataset, features=(_positions(dataset), by_row))).digest


def _positions(dataset: Dataset) -> NDArray[Any]:
    return dataset.first_row + np.arange(dataset.n_rows)
