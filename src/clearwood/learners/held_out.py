"""A model's score on rows that it did not learn from, beside a baseline's."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clearwood.data.dataset import Dataset
from clearwood.runtime.kernel import Floats, Ints
from clearwood.tree.prediction import likeliest
from clearwood.tree.predictor import Predictor
from clearwood.tree.structure import Ensemble

LEAST_PROBABILITY = 1e-15  # keeps the log loss of a confident mistake finite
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
    scores = _class_scores if training.schema.is_classification else _number_scores
    of_baseline = {f"baseline_{name}": figure for name, figure in scores(baseline).items()}
    return {"rows": float(len(held.target)), **scores(held), **of_baseline}


def _class_scores(held: HeldOut) -> dict[str, float]:
    classes = held.target.astype(np.int64)  # negative for a class that training lacks
    given = held.outputs[np.arange(len(classes)), classes] * (classes >= 0)
    losses = -np.log(given.clip(LEAST_PROBABILITY, 1))
    return {
        "accuracy": float(np.average(likeliest(held.outputs) == classes, weights=held.weight)),
        "log_loss": float(np.average(losses, weights=held.weight)) + 0.0,
    }


def _number_scores(held: HeldOut) -> dict[str, float]:
    errors = held.outputs[:, 0] - held.target
    return {"rmse": math.sqrt(np.average(errors**2, weights=held.weight))}
