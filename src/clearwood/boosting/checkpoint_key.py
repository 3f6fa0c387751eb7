"""What a fit must share with a checkpoint to carry it on, in any process or on any cluster."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood.boosting.plan import Plan
from clearwood.dataset.dataset import Dataset
from clearwood.dataset.fingerprint import fingerprint_of
from clearwood.features.codes import Codes
from clearwood.learners.options import spelled_options
from clearwood.runtime.kernel import Flags, Floats


def checkpoint_key(
    plan: Plan, base: Floats, tables: Sequence[Dataset], masks: list[Flags], codes: Codes
) -> str:
    """An option that is no plain value counts by its effect: on weights, directions or results."""
    training = tables[0]
    options = spelled_options(replace(plan.learner, monotonic_cst=None, class_weight=None))
    digests = [_digest(table, table.weight) for table in tables]
    digests += [_digest(training, mask[: training.n_rows]) for mask in masks]
    digests += [_digest(training, each) for each in plan.loss.probes(base, training)]
    described = repr((options, plan.directions.tolist(), base.tolist(), training.is_timed, digests))
    return hashlib.sha256(described.encode() + codes.values.tobytes()).hexdigest()


def _digest(dataset: Dataset, by_row: NDArray[Any]) -> str:
    """A hash of each row's target and value. A fingerprint ignores order, so positions go in."""
    positions: NDArray[Any] = dataset.first_row + np.arange(dataset.n_rows)
    return fingerprint_of(replace(dataset, features=(positions, by_row))).digest
