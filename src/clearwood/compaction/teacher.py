"""What a student learns from: the user's rows and variants of them, with the teacher's answers."""

from typing import Any

import numpy as np

from clearwood.dataset.dataset import Dataset
from clearwood.dataset.encoding.derived import derived_columns
from clearwood.dataset.encoding.new_rows import Surprises, encode, texts_of
from clearwood.dataset.row_data import RowData
from clearwood.dataset.schema import Schema
from clearwood.explain.rows import on_tested_features
from clearwood.explain.variation import sources_of
from clearwood.predict.predictor import Predictor
from clearwood.runtime.kernel import Floats, Ints
from clearwood.table.column import Kind
from clearwood.table.table import Table

_SWAPPED_SHARE = 0.15  # of a variant's inputs, which come from another row
_LEAST_WEIGHT = 0.03  # of a class in a row
_PROBED_ROWS = 2000
_ROUNDING = 1e-12


class Teacher:
    """A model and a table. Rows are (rows, features) arrays of the features that the model tests,
    which `schema` treats as inputs."""

    def __init__(
        self, predictor: Predictor, table: Table, random: np.random.Generator, n_jobs: int | None
    ) -> None:
        self.ensemble = predictor.ensemble
        self._whole = whole = predictor.ensemble.schema
        self.features, self._predictor = on_tested_features(predictor)
        self.schema = Schema(tuple(whole.features[at] for at in self.features), whole.target)
        self._random = random
        self._n_jobs = n_jobs
        self._read = sorted({at for each in self.features for at in sources_of(whole, each)})
        cells = [table.cells(column.name) for column in whole.inputs]
        self._inputs = {at: encode(cells[at], whole.inputs[at], Surprises()) for at in self._read}
        self._texts = texts_of(cells, whole)

    def rows(self, positions: Ints) -> Floats:
        return self._mixed(positions, positions, 0.0)

    def variants(self, positions: Ints, count: int) -> Floats:
        """New rows near these. They show the student what the teacher does between the real ones,
        so that it need not guess."""
        donors = self._random.choice(positions, count)
        return self._mixed(np.resize(positions, count), donors, _SWAPPED_SHARE)

    def _mixed(self, positions: Ints, donors: Ints, share: float) -> Floats:
        """Inputs are swapped before features are derived, so that those agree with each other."""
        inputs: list[Any] = [None] * len(self._whole.inputs)
        texts = dict(self._texts)
        for at in self._read:
            chosen = np.where(self._random.random(len(positions)) < share, donors, positions)
            inputs[at] = self._inputs[at][chosen]
            if (name := self._whole.inputs[at].name) in texts:
                texts[name] = texts[name].take(chosen)
        columns = inputs + derived_columns(self._whole, inputs, texts)
        snapped = self._predictor.snap_to_thresholds([columns[at][:] for at in self.features])
        return np.array(snapped, np.float64).T

    def outputs(self, rows: Floats) -> Floats:
        return self._predictor.outputs(rows, self._n_jobs)

    def lessons(self, rows: Floats, weight: Floats) -> Dataset:
        """The rows with the teacher's answers as their target.

        A row is repeated for each class, with its probability as the weight, so the usual losses
        measure the distance from the teacher. An unlikely class is kept only by chance, and then
        weighs more, which leaves the expected loss the same.
        """
        outputs = self.outputs(rows)
        target = outputs[:, 0]
        if self.schema.is_classification:
            # With one draw for the row, its classes' weights add up to nearly 1.
            rare = np.minimum(outputs / _LEAST_WEIGHT, 1).cumsum(axis=1)
            counts = np.floor(rare + self._random.random((len(rows), 1)))
            positions, classes = np.nonzero(np.diff(counts, prepend=0))
            weight = weight[positions] * np.maximum(outputs[positions, classes], _LEAST_WEIGHT)
            target = classes.astype(np.float64)
            rows = rows.T.take(positions, axis=1).T
        data = RowData(target=np.ascontiguousarray(target), weight=weight)
        return Dataset(self.schema, tuple(np.ascontiguousarray(rows.T)), data)

    def directions(self, rows: Floats) -> dict[str, int]:
        """1 for each feature with which the answers never fell when it was shuffled, -1 if they
        never rose, and 0 if they never moved. So every monotone constraint is among these."""
        rows = rows[:_PROBED_ROWS].copy()
        before = self._predictor.raw(rows, self._n_jobs)[:, -1]
        found = {}
        for place, column in enumerate(self.schema.inputs):
            if column.kind is Kind.CATEGORY and not column.is_ordered:
                continue
            own = rows[:, place].copy()
            rows[:, place] = self._random.permutation(own)
            steps = self._predictor.raw(rows, self._n_jobs)[:, -1] - before
            steps *= (rows[:, place] > own) * 1.0 - (rows[:, place] < own)
            rows[:, place] = own
            noise = _ROUNDING * np.abs(before).max()
            has_risen, has_fallen = bool((steps > noise).any()), bool((steps < -noise).any())
            if not (has_risen and has_fallen):
                found[column.name] = has_risen - has_fallen
        return found
