"""A trained model, as users see it."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood.data.encoding import Surprises, encode
from clearwood.data.schema import Label
from clearwood.data.table import TableLike, open_table
from clearwood.draw.nested import tree_dict
from clearwood.draw.text import tree_text
from clearwood.errors import ClearwoodError, counted, listing
from clearwood.tree.model_file import Origin, from_bytes, read_model, to_bytes, write_model
from clearwood.tree.prediction import likeliest, predict_raw
from clearwood.tree.structure import Ensemble


class Model:
    """Made by `train` or `load`."""

    def __init__(self, ensemble: Ensemble, origin: Origin) -> None:
        self.ensemble = ensemble
        self.origin = origin
        self.schema = ensemble.schema

    @property
    def task(self) -> str:
        return "classification" if self.schema.is_classification else "regression"

    @property
    def target(self) -> str:
        return self.schema.target.name

    @property
    def features(self) -> list[str]:
        return [column.name for column in self.schema.features]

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

    def predict(self, table: TableLike) -> NDArray[Any]:
        """A class or a number for each row."""
        return self.predictions_from(self.predict_raw(table))

    def predict_proba(self, table: TableLike) -> NDArray[np.float64]:
        """(rows, classes)."""
        if not self.schema.is_classification:
            raise ClearwoodError("A regression model has no class probabilities.")
        return self.predict_raw(table)

    def predict_raw(self, table: TableLike) -> NDArray[np.float64]:
        """The sum over the trees: (rows, classes) of class shares, or a number for each row."""
        raw = predict_raw(self.ensemble, self._encoded(table))
        return raw if self.schema.is_classification else raw[:, 0]

    def predictions_from(self, outputs: NDArray[np.float64]) -> NDArray[Any]:
        """What `predict` gives for rows with these probabilities, or these numbers."""
        if not self.schema.is_classification:
            return outputs
        labels = self.schema.target.labels
        return np.array(labels, object if isinstance(labels[0], str) else None)[likeliest(outputs)]

    def _encoded(self, source: TableLike) -> NDArray[np.float64]:
        features, names = self.schema.features, self.features
        table = open_table(source, only=names, expected=features, array_names=names)
        if absent := [name for name in names if table.find(name) is None]:
            raise ClearwoodError(
                f"The table lacks {counted(len(absent), 'column')} that the model needs: "
                f"{listing(absent)}."
            )
        columns, surprises = np.empty((len(features), table.n_rows)), Surprises()
        for values, feature in zip(columns, features, strict=True):
            values[:] = encode(table.cells(feature.name), feature, surprises)
        surprises.report()
        return columns

    def to_dict(self) -> Any:
        """{feature: {value or condition: subtree or prediction}}."""
        return tree_dict(self.ensemble.trees[0], self.schema)

    def save(self, path: str | os.PathLike[str]) -> None:
        """An existing file is replaced only once the new one is whole."""
        write_model(path, self.ensemble, self.origin)

    def __str__(self) -> str:
        return tree_text(self.ensemble.trees[0], self.schema)

    def __repr__(self) -> str:
        leaves = counted(self.n_leaves, "leaf", "leaves")
        return f"<{self.origin.learner} model of {self.target!r}, {leaves}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickled model holds the model file, so it opens in later releases too."""
        return _unpickle, (to_bytes(self.ensemble, self.origin),)


def _unpickle(content: bytes) -> Model:
    return Model(*from_bytes(content))


def load(path: str | os.PathLike[str]) -> Model:
    """Open a saved model. The file is checked in full, and nothing in it is run."""
    return Model(*read_model(path))
