"""What a model knows of itself, and its predictions."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood.dataset.encoding.new_rows import Surprises, encode_table
from clearwood.dataset.encoding.ranges import is_percentage
from clearwood.ensemble.ensemble import Ensemble, Link
from clearwood.ensemble.origin import Origin
from clearwood.ensemble.tree import Tree
from clearwood.ensemble.winners import likeliest
from clearwood.errors import ClearwoodError
from clearwood.io.tables import open_table
from clearwood.learners.options import whole_number
from clearwood.model.lazy import by_partition
from clearwood.predict.predictor import Encoded, Predictor
from clearwood.table.column import Kind, Label
from clearwood.table.labels import exact_array
from clearwood.table.table import TableLike


def _is_dask(table: TableLike) -> bool:
    return type(table).__module__.startswith("dask") and hasattr(table, "columns")


class Predicting:
    def __init__(self, ensemble: Ensemble, origin: Origin, n_jobs: int | None = None) -> None:
        self.ensemble = ensemble
        self.origin = origin
        self.schema = ensemble.schema
        self.n_jobs = n_jobs  # the most threads for prediction; not saved
        self.predictor = Predictor(ensemble)
        # The shortcut for one row skips `encode`, which must check a column of percentages.
        needs_checks = any(is_percentage(each.convention) for each in self.schema.inputs)
        self._one_row = None if needs_checks else (1, len(self.schema.inputs))
        self._is_classification = self.schema.is_classification

    @property
    def task(self) -> str:
        return "classification" if self.schema.is_classification else "regression"

    @property
    def target(self) -> str:
        return self.schema.target.name

    @property
    def features(self) -> list[str]:
        return [column.name for column in self.schema.inputs]

    @property
    def classes(self) -> list[Label] | None:
        """In the order of `predict_proba`'s columns. None in regression."""
        return list(self.schema.target.labels) if self.schema.is_classification else None

    @property
    def chosen(self) -> dict[str, float]:
        """The values that unset options were given from the data, such as CART's cp."""
        return dict(self.origin.chosen)

    @property
    def n_leaves(self) -> int:
        return sum(tree.n_leaves for tree in self.ensemble.trees)

    @property
    def n_trees(self) -> int:
        return len(self.ensemble.trees)

    @property
    def out_of_bag(self) -> dict[str, float]:
        """A forest's accuracy, or rmse and r2, with the numbers of rows scored and left out."""
        return dict(self.origin.out_of_bag)

    @property
    def held_out(self) -> dict[str, float]:
        """The scores on the rows that training held out, if any, and a baseline's on the same."""
        return dict(self.origin.held_out)

    @property
    def learning_curve(self) -> dict[str, list[float]]:
        """By round: a booster's training and validation loss, or AdaBoost's error and weight."""
        return self.origin.curves_by_round

    def predict(self, table: TableLike) -> NDArray[Any]:
        """A class or a number for each row. For a Dask frame, each method gives a lazy array."""
        if _is_dask(table):
            return by_partition(self, "predict", table)  # type: ignore[no-any-return]
        return self.predictions_from(self._outputs(table))

    def predict_proba(self, table: TableLike) -> NDArray[np.float64]:
        """(rows, classes)."""
        self._require_classes()
        if _is_dask(table):
            return by_partition(self, "predict_proba", table)  # type: ignore[no-any-return]
        return self._outputs(table)

    def predict_raw(self, table: TableLike) -> NDArray[np.float64]:
        """The sum over the trees, before any link: a number for each row, or one for each class."""
        if _is_dask(table):
            return by_partition(self, "predict_raw", table)  # type: ignore[no-any-return]
        raw = self.predictor.raw(self._encoded(table), self.n_jobs)
        return raw[:, 0] if self.ensemble.link is Link.LOGISTIC or self.classes is None else raw

    def predict_quantiles(
        self, table: TableLike, quantiles: Sequence[float]
    ) -> NDArray[np.float64]:
        """(rows, quantiles) of the target, from a regression forest."""
        if not self.ensemble.samples:
            raise ClearwoodError("Only a random forest for regression predicts quantiles.")
        levels = np.atleast_1d(quantiles)
        if (
            levels.ndim > 1
            or levels.dtype.kind not in "fi"
            or not ((levels >= 0) & (levels <= 1)).all()
        ):
            raise ClearwoodError(f"quantiles must be numbers from 0 to 1, not {quantiles!r}.")
        if _is_dask(table):
            return by_partition(self, "predict_quantiles", table, levels)  # type: ignore[no-any-return]
        return self.predictor.quantiles(self._encoded(table), levels, self.n_jobs)

    def staged_predict(self, table: TableLike) -> Iterator[NDArray[Any]]:
        """The predictions after each round, or each of a forest's trees."""
        return map(self.predictions_from, self._staged(table))

    def staged_predict_proba(self, table: TableLike) -> Iterator[NDArray[np.float64]]:
        self._require_classes()
        return self._staged(table)

    def predictions_from(self, outputs: NDArray[np.float64]) -> NDArray[Any]:
        """What `predict` gives for rows with these probabilities, or this column of numbers."""
        if not self.schema.is_classification:
            return outputs[:, 0]
        return exact_array(self.schema.target.labels)[likeliest(outputs)]

    def _require_classes(self) -> None:
        if not self._is_classification:
            raise ClearwoodError("A regression model has no class probabilities.")

    def _staged(self, table: TableLike) -> Iterator[NDArray[np.float64]]:
        return self.predictor.staged(self._encoded(table))

    def _outputs(self, table: TableLike) -> NDArray[np.float64]:
        if type(table) is np.ndarray and table.shape == self._one_row and table.dtype.kind == "f":
            shortcut = self.predictor.settled(table) is table and self.predictor.one_row
            if (
                shortcut
                and (outputs := shortcut(np.array(table, np.float64, order="C"))) is not None
            ):
                return outputs
        return self.predictor.outputs(self._encoded(table), self.n_jobs)

    def _encoded(self, source: TableLike) -> Encoded:
        features, names = self.schema.inputs, self.features
        table = open_table(source, only=names, expected=features, array_names=names)
        surprises = Surprises()
        columns = encode_table(table, features, surprises)
        surprises.report()
        is_plain = table.matrix is not None and all(each.kind is Kind.NUMBER for each in features)
        encoded = table.matrix if is_plain and table.names == names else columns
        return self.predictor.settled(encoded)

    def _tree(self, index: int) -> Tree:
        if not whole_number(0).test(index) or index >= self.n_trees:
            raise ClearwoodError(f"tree must be from 0 to {self.n_trees - 1}, not {index!r}.")
        return self.ensemble.trees[index]

    @property
    def _is_boosted(self) -> bool:
        return self.ensemble.is_boosted
