"""The model and the scored table, from which every part of the report is made."""

from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from clearwood.charts.palette import class_colours
from clearwood.dataset.dataset import Dataset
from clearwood.dataset.fingerprint import is_training_table, overlaps_training_table
from clearwood.dataset.schema import Schema
from clearwood.ensemble.origin import Origin
from clearwood.ensemble.view import WITHHELD
from clearwood.metrics.scores import HeldOut, Scores
from clearwood.metrics.table import Metric
from clearwood.predict.predictor import Predictor

FEWEST_ROWS = 5  # a mean or a condition that describes fewer would describe single rows


class Overlap(StrEnum):
    """How the table relates to the one that the model was trained on."""

    TRAINING = "training"
    OVERLAPPING = "overlapping"
    OTHER = "other"


class Scored(NamedTuple):
    """The predictions that the page's scores, and its charts of them, speak of."""

    scores: Scores
    rows: HeldOut


class ReportContext:
    def __init__(
        self,
        predictor: Predictor,
        origin: Origin,
        metric: Metric,
        dataset: Dataset,
        n_jobs: int | None,
    ) -> None:
        self.predictor = predictor
        self.origin = origin
        self.metric = metric
        self.dataset = dataset
        self.n_jobs = n_jobs
        self.outputs = predictor.outputs(dataset.features, n_jobs)
        self.overlap = Overlap.OTHER
        if is_training_table(dataset, origin.fingerprint, origin.rows):
            self.overlap = Overlap.TRAINING
        elif overlaps_training_table(dataset, origin.fingerprint, origin.rows):
            self.overlap = Overlap.OVERLAPPING
        # Each class's colour, as in the first tree's picture.
        root = predictor.ensemble.trees[0].values[0]
        self.colours = class_colours(self.outputs.sum(0) if predictor.ensemble.is_boosted else root)


def without_rare_texts(dataset: Dataset) -> Schema:
    """The schema for wording conditions, in which the texts of few of these rows are withheld.
    Free text has only labels that were common in training."""
    inputs = list(dataset.schema.inputs)
    for position, column in enumerate(inputs):
        if column.is_text and not column.is_free_text:
            codes = np.asarray(dataset.features[position])
            counts = np.bincount(codes[~np.isnan(codes)].astype(int), minlength=len(column.labels))
            labels = zip(column.labels, counts >= FEWEST_ROWS, strict=True)
            shown = tuple(label if is_common else WITHHELD for label, is_common in labels)
            inputs[position] = replace(column, labels=shown)
    return replace(dataset.schema, inputs=tuple(inputs))
