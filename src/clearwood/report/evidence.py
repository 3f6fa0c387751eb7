"""What every part of the report works from."""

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


class Rows(StrEnum):
    """How the table relates to the one that the model was trained on."""

    TRAINING = "training"
    OVERLAPPING = "overlapping"
    OTHER = "other"


@dataclass(frozen=True)
class Evidence:
    predictor: Predictor
    origin: Origin
    dataset: Dataset
    n_jobs: int | None

    @cached_property
    def outputs(self) -> Floats:
        return self.predictor.outputs(self.dataset.features, self.n_jobs)

    @cached_property
    def rows(self) -> Rows:
        question = self.dataset, self.origin.fingerprint, self.origin.rows
        if is_training_table(*question):
            return Rows.TRAINING
        return Rows.OVERLAPPING if overlaps_training_table(*question) else Rows.OTHER

    @cached_property
    def colours(self) -> list[str]:
        """Of the classes, as in the tree."""
        ensemble = self.predictor.ensemble
        root = ensemble.trees[0].values[0]
        return class_colours(
            root if len(root) == ensemble.schema.n_outputs else self.outputs.sum(0)
        )
