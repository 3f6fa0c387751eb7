"""From probabilities to a decision: the likeliest class, or the positive one by a threshold."""

from dataclasses import replace
from typing import Any

import numpy as np

from clearwood.ensemble.ensemble import Ensemble, EnsembleKind
from clearwood.ensemble.origin import Origin
from clearwood.ensemble.winners import TIED_SHARES, likeliest
from clearwood.errors import ClearwoodError, listing, notice
from clearwood.learners.options import share
from clearwood.runtime.kernel import Floats, Ints
from clearwood.table.column import Column

_OF_DECISIONS = {"accuracy", "precision", "recall", "f1", "agreement"}
_COST = share(1e100)


def least_positive(threshold: float) -> float:
    """A probability that misses the threshold by rounding alone meets it."""
    return threshold * (1 - TIED_SHARES)


def decided(shares: Floats, threshold: float | None) -> Ints:
    """The position of the class that each row of probabilities predicts."""
    if threshold is None:
        return likeliest(shares)
    return (shares[:, 1] >= least_positive(threshold)).astype(np.int64)


def require_positive(target: Column, subject: str) -> None:
    """1 and True are plainly the positive class, but no word is."""
    if len(target.labels) != 2:
        raise ClearwoodError(f"{subject} needs a model of two classes.")
    if not target.has_positive and target.labels[1] != 1:
        raise ClearwoodError(
            f"{subject} needs to know which of {listing(target.labels)} is the positive class. "
            "Train with positive (--positive)."
        )


def threshold_for_costs(false_positive: Any, false_negative: Any) -> float:
    """Where the two decisions are expected to cost the same: (1 - p) * first = p * second."""
    if not (_COST.test(false_positive) and _COST.test(false_negative)):
        raise ClearwoodError("false_positive and false_negative must both be costs above 0.")
    return float(false_positive / (false_positive + false_negative))


def note_skewed_probabilities(ensemble: Ensemble, origin: Origin) -> None:
    if "class_weight" in origin.options or ensemble.kind is EnsembleKind.VOTE:
        cause = "AdaBoost's votes" if ensemble.kind is EnsembleKind.VOTE else "class_weight"
        notice(
            f"This model's probabilities come from {cause}, so they are not true chances, and "
            "another threshold may cost less."
        )


def with_threshold(
    ensemble: Ensemble, origin: Origin, threshold: float | None
) -> tuple[Ensemble, Origin]:
    """The recorded scores of decisions are dropped, as they were for another threshold."""
    target = ensemble.schema.target
    require_positive(target, "A threshold")
    if threshold is not None and not share().test(threshold):
        raise ClearwoodError(f"threshold must be {share().wording}, not {threshold!r}.")
    target = replace(target, threshold=threshold and float(threshold), has_positive=True)

    def kept(figures: dict[str, float]) -> dict[str, float]:
        return {
            name: figure
            for name, figure in figures.items()
            if name.removeprefix("baseline_").removeprefix("original_") not in _OF_DECISIONS
        }

    return replace(ensemble, schema=replace(ensemble.schema, target=target)), replace(
        origin,
        held_out=kept(origin.held_out),
        out_of_bag=kept(origin.out_of_bag),
        compaction=kept(origin.compaction),
    )
