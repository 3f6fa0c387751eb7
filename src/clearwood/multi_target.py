"""A model of several targets, which holds a `Model` for each."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn, TypeVar

import numpy as np
from numpy.typing import NDArray

from clearwood.dataset.encoding.encoder import Encoder
from clearwood.dataset.schema import Schema
from clearwood.ensemble.ensemble import EnsembleKind
from clearwood.ensemble.model_file import members_from_bytes, members_to_bytes
from clearwood.errors import ClearwoodError, counted, kept_notices, listing, notice
from clearwood.formatting import printable
from clearwood.metrics.scores import Scores, TargetScores
from clearwood.model import Model, lazy_for_dask
from clearwood.runtime.atomic import write_atomically
from clearwood.table.column import Label
from clearwood.table.table import TableLike

_Result = TypeVar("_Result")
_MOST_NAMED = 4


class MultiTargetModel(Model):
    """What `train` gives for a list of targets. Its predictions have a column for each.

    `with_target` gives a plain model of one target, to draw, export or report on.
    """

    def __init__(self, members: Sequence[Model], n_jobs: int | None = None) -> None:
        self._members = {each.target: each for each in members}
        self.n_jobs = n_jobs
        self._is_classification = members[0].schema.is_classification
        # Only a text whose words help some of the targets is an input of fewer than all.
        by_size = sorted(members, key=lambda each: -len(each.features))
        inputs = {column.name: column for each in by_size for column in each.schema.inputs}
        self.inputs = tuple(inputs.values())
        self._encoder = Encoder(Schema(self.inputs, members[0].schema.target))

    @property
    def targets(self) -> list[str]:
        """The names of the columns that are predicted, in the order of `predict`'s columns."""
        return list(self._members)

    def with_target(self, name: str) -> Model:
        """The model of one target. It predicts that column of `predict`."""
        if not isinstance(name, str) or name not in self._members:
            raise ClearwoodError(f"The model's targets are {listing(self._members)}, not {name!r}.")
        member = self._members[name]
        member.n_jobs = self.n_jobs
        return member

    @property
    def members(self) -> list[Model]:
        """The model of each target."""
        return list(map(self.with_target, self._members))

    def __getattr__(self, name: str) -> NoReturn:
        """A method that is not provided for here needs one of these, and so is refused."""
        if name not in ("ensemble", "origin", "schema", "predictor", "recorded_steps"):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        raise ClearwoodError(
            f"This is for one target, and the model has {len(self._members)}. Take one with "
            f"with_target({self.targets[0]!r})."
        )

    # What the model is

    @property
    def features(self) -> list[str]:
        """The names of the columns that a table must have."""
        return [column.name for column in self.inputs]

    @property
    def derived_features(self) -> list[str]:
        """The names of the features that the model computes, for any target."""
        return list(dict.fromkeys(name for each in self.members for name in each.derived_features))

    @property
    def classes(self) -> list[Label] | None:
        """No and then yes, if every target has the same two classes."""
        first, *others = (each.classes for each in self.members)
        return first if all(each == first for each in others) else None

    @property
    def positive(self) -> Label | None:
        """The yes of those classes."""
        return classes[1] if (classes := self.classes) else None

    @property
    def threshold(self) -> float | None:
        """The least probability at which a label is predicted, if one was set."""
        return self.members[0].threshold

    @property
    def is_one_tree(self) -> bool:
        """Whether the targets share one tree, as in CART."""
        return self.members[0].ensemble.kind is EnsembleKind.TREE

    @property
    def n_trees(self) -> int:
        """The number of trees."""
        return 1 if self.is_one_tree else sum(each.n_trees for each in self.members)

    @property
    def n_leaves(self) -> int:
        """The number of leaves in all the trees."""
        leaves = [each.n_leaves for each in self.members]
        return leaves[0] if self.is_one_tree else sum(leaves)

    @property
    def chosen(self) -> dict[str, float]:
        """The values that unset options were given from the data, where all targets agree."""
        first, *others = (each.chosen for each in self.members)
        return {name: own for name, own in first.items() if all(x.get(name) == own for x in others)}

    @property
    def metric(self) -> str:
        """The name of the score that judges each target, unless another is asked for."""
        return self.members[0].metric

    @property
    def out_of_bag(self) -> Scores:
        """A forest's scores, as means over the targets."""
        return TargetScores.of({each.target: each.out_of_bag for each in self.members})

    @property
    def held_out(self) -> Scores:
        """The scores on the rows that training held out, as means over the targets."""
        return TargetScores.of({each.target: each.held_out for each in self.members})

    # Predictions

    @lazy_for_dask
    def predict(self, table: TableLike) -> NDArray[Any]:
        """Numbers or labels, of shape (rows, targets)."""
        return _side_by_side(self._for_each(Model.predict, table))

    @lazy_for_dask
    def predict_proba(self, table: TableLike) -> NDArray[np.float64]:
        """The probability of each label's second class, its yes, of shape (rows, targets)."""
        self._require_classes()
        return _side_by_side([each[:, 1] for each in self._for_each(Model.predict_proba, table)])

    @lazy_for_dask
    def predict_raw(self, table: TableLike) -> NDArray[np.float64]:
        """The sums over the trees, before any link, with the targets on the second axis."""
        return _side_by_side(self._for_each(Model.predict_raw, table))

    @lazy_for_dask
    def predict_quantiles(
        self, table: TableLike, quantiles: Sequence[float]
    ) -> NDArray[np.float64]:
        """A regression forest's quantiles, of shape (rows, targets, quantiles)."""
        return _side_by_side(self._for_each(Model.predict_quantiles, table, quantiles))

    @lazy_for_dask
    def predict_interval(self, table: TableLike, coverage: float = 0.9) -> NDArray[np.float64]:
        """Bounds of shape (rows, targets, 2). The coverage is that of each target by itself."""
        return _side_by_side(self._for_each(Model.predict_interval, table, coverage))

    def staged_predict(self, table: TableLike) -> Iterator[NDArray[Any]]:
        """Refused, as each target stops at a round of its own."""
        self.__getattr__("predictor")

    def with_threshold(self, *args: Any, **kwargs: Any) -> Model:
        """A new model with this threshold, or these costs, for every label."""
        members = _with_one_of_each_notice(
            lambda: [each.with_threshold(*args, **kwargs) for each in self.members]
        )
        return MultiTargetModel(members, self.n_jobs)

    # Explanations

    def explain(self, table: TableLike, *args: Any, **kwargs: Any) -> Any:
        """A dict from each target's name to its `Explanation`."""
        return self._by_name(lambda each: each.explain(table, *args, **kwargs))

    def importance(self, *args: Any, **kwargs: Any) -> Any:
        """A dict from each target's name to its `Importance`."""
        return self._by_name(lambda each: each.importance(*args, **kwargs))

    def partial_dependence(self, *args: Any, **kwargs: Any) -> Any:
        """A dict from each target's name to its `Dependence`."""
        return self._by_name(lambda each: each.partial_dependence(*args, **kwargs))

    def to_text(self, tree: int = 0) -> str:
        """CART's tree as indented text, with a column for each target."""
        from clearwood.draw.text import shared_tree_text

        if not self.is_one_tree:
            self.__getattr__("ensemble")
        self._tree_index(tree)
        return shared_tree_text([each.ensemble for each in self.members])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file. An existing one is replaced only once the new one is whole."""
        write_atomically(path, self._content())

    # Python's and notebooks' protocols

    def __repr__(self) -> str:
        leaves = counted(self.n_leaves, "leaf", "leaves")
        learner = self.members[0].origin.learner
        return f"<{learner} model of {listing(self._members, _MOST_NAMED)}, {leaves}>"

    def __str__(self) -> str:
        if self.is_one_tree:
            return self.to_text()
        size = f"{counted(self.n_trees, 'tree')}, {counted(self.n_leaves, 'leaf', 'leaves')}"
        names = printable(listing(self._members, _MOST_NAMED))
        return f"{self.members[0].origin.learner} for {names}: {size}"

    def _repr_svg_(self) -> None:
        return None

    def _repr_html_(self) -> None:
        return None

    def __reduce__(self) -> tuple[Callable[..., Model], tuple[bytes, int | None]]:
        return _unpickle, (self._content(), self.n_jobs)

    # Shared by the methods above

    def _content(self) -> bytes:
        return members_to_bytes([(each.ensemble, each.origin) for each in self.members])

    def _for_each(
        self, method: Callable[..., NDArray[Any]], source: TableLike, *arguments: Any
    ) -> list[NDArray[Any]]:
        """The table is opened once. A matrix is quicker as it is, if it suits every member."""
        members = self.members
        suits_all = all(len(each.schema.inputs) == len(self.inputs) for each in members)
        is_matrix = hasattr(source, "shape") and not hasattr(source, "columns")
        table = source if is_matrix and suits_all else self._encoder.opened(source)
        return _with_one_of_each_notice(lambda: [method(x, table, *arguments) for x in members])

    def _by_name(self, work: Callable[[Model], _Result]) -> dict[str, _Result]:
        return _with_one_of_each_notice(lambda: {each.target: work(each) for each in self.members})


def _with_one_of_each_notice(work: Callable[[], _Result]) -> _Result:
    with kept_notices() as messages:
        result = work()
    for message in dict.fromkeys(messages):
        notice(message)
    return result


def _side_by_side(columns: list[NDArray[Any]]) -> NDArray[Any]:
    """Labels of different types keep them."""
    is_mixed = len({each.dtype.kind for each in columns}) > 1
    return np.stack(columns, axis=1, dtype=object if is_mixed else None)


def _unpickle(content: bytes, n_jobs: int | None) -> Model:
    """Existing pickles refer to this function by its module and name."""
    return MultiTargetModel([Model(*each) for each in members_from_bytes(content)], n_jobs)
