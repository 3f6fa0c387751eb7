"""A model's score on rows that it did not learn from, beside a baseline's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clearwood.dataset.dataset import Dataset
from clearwood.ensemble.ensemble import Ensemble
from clearwood.metrics.scores import headline, log_loss
from clearwood.predict.predictor import Predictor
from clearwood.runtime.kernel import Floats, Ints

_MOST_ROWS = 10_000  # that are predicted only to be scored


class HeldOut(NamedTuple):
    """Some held-out rows, and what was predicted for them."""

    outputs: Floats
    target: Floats
    weight: Floats

    @classmethod
    def of(cls, ensemble: Ensemble, table: Dataset, rows: Ints, n_jobs: int | None) -> "HeldOut":
        """Of very many rows, evenly spaced ones stand for all."""
        counts = table.peers.gather(len(rows))
        step = max(-(-sum(counts) // _MOST_ROWS), 1)
        rows = rows[-sum(counts[: table.peers.rank]) % step :: step]
        some = table.take(rows)
        return cls(Predictor(ensemble).outputs(some.features, n_jobs), some.target, some.weight)


def held_out_figures(training: Dataset, parts: Sequence[HeldOut]) -> dict[str, float]:
    """Accuracy and log loss, or RMSE. The baseline predicts the training rows' shares or mean."""
    if training.schema.is_classification:
        totals = training.class_weights()
        constant = totals / totals.sum()
    else:
        constant = np.array([training.total(training.target * training.weight)])
        constant /= training.total(training.weight)
    columns = (
        np.concatenate([whole for own in column for whole in training.peers.gather(own)])
        for column in zip(*parts, strict=True)
    )
    held = HeldOut(*columns) if parts else None
    if held is None or not len(held.target):
        return {}
    baseline = held._replace(outputs=np.broadcast_to(constant, held.outputs.shape))
    classifies = training.schema.is_classification
    figures = {"rows": float(len(held.target))}
    for prefix, rows in (("", held), ("baseline_", baseline)):
        scores = headline(*rows, classifies) | ({"log_loss": log_loss(*rows)} if classifies else {})
        figures |= {prefix + name: figure for name, figure in scores.items()}
    return figures
