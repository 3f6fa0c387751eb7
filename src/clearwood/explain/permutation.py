"""Permutation importance: how much worse a model scores when one column is shuffled."""

from collections import defaultdict
from functools import cached_property
from typing import Literal

import numpy as np

from clearwood.dataset.dataset import Dataset
from clearwood.dataset.encoding.new_rows import Surprises
from clearwood.dataset.fingerprint import overlaps_training_table
from clearwood.dataset.folds import spaced_queries
from clearwood.dataset.roles.examples import scored_examples
from clearwood.dataset.schema import Schema
from clearwood.ensemble.origin import Origin
from clearwood.errors import counted, notice
from clearwood.explain.importance import MOST_ROWS, Importance
from clearwood.explain.rows import count_within_budget, require_count, sampled_rows
from clearwood.explain.variation import Changes, VariedRows, tested_inputs
from clearwood.limits import MAX_REPEATS, require_at_most
from clearwood.metrics.table import Metric
from clearwood.predict.predictor import Predictor
from clearwood.runtime.kernel import Floats, Ints
from clearwood.runtime.progress import progress
from clearwood.table.table import ColumnLike, TableLike

_ROWS_RANGE = (1_000, MOST_ROWS)
_REPEATS_RANGE = (2, 5)
# Routing a row through a tree twice costs as much as this many packed trees, or values loaded.
_COST_OF_REROUTING = 20


def rows_to_score(
    table: TableLike, weight: ColumnLike | None, schema: Schema, origin: Origin
) -> Dataset:
    """The encoded table, with a notice if the model was trained on it."""
    surprises = Surprises()
    dataset = scored_examples(table, schema, weight).under(schema, surprises)
    surprises.report()
    if overlaps_training_table(dataset, origin.fingerprint, origin.rows):
        notice("Many of these rows were trained on, so what was memorised counts as important.")
    return dataset


def permutation_importance(
    predictor: Predictor,
    dataset: Dataset,
    metric: Metric,
    *,
    n_repeats: int | None = None,
    max_rows: int | Literal["auto"] | None = "auto",
    random_state: int = 0,
    n_jobs: int | None = None,
) -> Importance:
    """Unless they are set, a large model gets fewer repeats, and then fewer rows."""
    schema = predictor.ensemble.schema
    wording = f"{'Fall' if metric.higher_is_better else 'Rise'} in {metric.title}"
    used = tested_inputs(predictor.ensemble)
    rows = sampled_rows(dataset.n_rows, MOST_ROWS if max_rows == "auto" else max_rows, random_state)
    if n_repeats is None:
        n_repeats = count_within_budget(predictor, len(used) * len(rows), _REPEATS_RANGE)
    require_count("n_repeats", n_repeats)
    require_at_most(MAX_REPEATS, n_repeats, "n_repeats asks for", "shuffles")
    if max_rows == "auto":
        most = count_within_budget(predictor, len(used) * n_repeats, _ROWS_RANGE)
        rows = sampled_rows(dataset.n_rows, most, random_state)
    if (queries := dataset.rows.queries) is not None:
        rows = spaced_queries(queries, np.arange(dataset.n_rows), -(-dataset.n_rows // len(rows)))
    permuted = _PermutedOutputs(VariedRows(predictor, dataset.features, rows), n_jobs)
    scored = dataset.rows.take(rows)

    def loss_of(outputs: Floats) -> float:
        return float(metric.as_loss(metric.defined_score(outputs, scored)))

    baseline = loss_of(permuted.original)
    rises = np.zeros((len(schema.inputs), n_repeats))
    rng = np.random.default_rng(random_state)
    with progress("Shuffling", n_repeats * len(used)) as advance:
        for repeat in range(n_repeats):
            # Every column gets the same permutation, so its figure does not depend on its position.
            order = rng.permutation(len(rows))
            for position, column in enumerate(used):
                outputs = permuted.outputs(column, order)
                rises[column, repeat] = loss_of(outputs) - baseline
                advance(repeat * len(used) + position + 1)
    return Importance(
        [column.name for column in schema.inputs],
        rises.mean(axis=1),
        "permutation",
        f"{wording} when a feature is shuffled, on {counted(len(rows), 'row')}",
        rises.std(axis=1, ddof=1) if n_repeats > 1 else None,
    )


class _PermutedOutputs:
    """A model's outputs for rows in which one input is permuted, with all that is derived from it.

    In a wide table few trees test any one column, so only those are evaluated again. Evaluating
    them all for each column would cost the square of the width.
    """

    def __init__(self, rows: VariedRows, n_jobs: int | None) -> None:
        self._rows = rows
        self._n_jobs = n_jobs
        self._predictor = predictor = rows.predictor
        self._sums = predictor.sums(rows.matrix, n_jobs)
        self.original = predictor.outputs_from(self._sums)
        self._trees_testing: dict[int, list[int]] = defaultdict(list)
        for index, tree in enumerate(predictor.ensemble.trees):
            for feature in set(tree.tests["feature"].tolist()):
                self._trees_testing[feature].append(index)

    def outputs(self, source: int, order: Ints) -> Floats:
        changes = self._rows.shuffled(source, order)
        trees = sorted({tree for feature in changes for tree in self._trees_testing[feature]})
        cost_of_all = len(self._predictor.ensemble.trees) + self._rows.matrix.shape[1]
        is_offset = self._predictor.ensemble.schema.offset_position in changes
        if not is_offset and _COST_OF_REROUTING * len(trees) < cost_of_all:
            return self._rerouted(trees, changes)
        return self._rows.outputs(changes, self._n_jobs)

    @cached_property
    def _columns(self) -> Floats:
        return self._rows.matrix.T.copy()

    def _rerouted(self, trees: list[int], changes: Changes) -> Floats:
        features = list(changes)
        before, after = np.zeros((2, *self._sums.shape))
        self._predictor.add_routed(trees, self._columns, before)
        self._columns[features] = list(changes.values())
        self._predictor.add_routed(trees, self._columns, after)
        self._columns[features] = self._rows.matrix[:, features].T
        return self._predictor.outputs_from(self._sums + (after - before))
