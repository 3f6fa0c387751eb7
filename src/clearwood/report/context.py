"""The model and the scored table, from which every part of the report is made."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from clearwood.dataset.dataset import Dataset
from clearwood.dataset.fingerprint import is_training_table, overlaps_training_table
from clearwood.draw.palette import class_colours
from clearwood.ensemble.origin import Origin
from clearwood.predict.predictor import Predictor
from clearwood.runtime.kernel import Floats

FEWEST_ROWS = 5  # a mean or a condition that describes fewer would describe single rows


class Overlap(StrEnum):
    """How the table relates to the one that the model was trained on."""

    TRAINING = "training"
    OVERLAPPING = "overlapping"
    OTHER = "other"


@dataclass(frozen=True)
class ReportContext:
    predictor: Predictor
    origin: Origin
    dataset: Dataset
    n_jobs: int | None

    @cached_property
    def outputs(self) -> Floats:
        return self.predictor.outputs(self.dataset.features, self.n_jobs)

    @cached_property
    def overlap(self) -> Overlap:
        compared = self.dataset, self.origin.fingerprint, self.origin.rows
        if is_training_table(*compared):
            return Overlap.TRAINING
        return Overlap.OVERLAPPING if overlaps_training_table(*compared) else Overlap.OTHER

    @cached_property
    def colours(self) -> list[str]:
        """Each class's colour, as in the first tree's picture."""
        ensemble = self.predictor.ensemble
        root = ensemble.trees[0].values[0]
        return class_colours(self.outputs.sum(0) if ensemble.is_boosted else root)
