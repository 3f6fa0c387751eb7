"""An ensemble as the model file holds it, in format 2."""

from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import DTypeLike

from clearwood.dataset.derived.formulas import Formula
from clearwood.dataset.schema import Schema
from clearwood.ensemble.ensemble import Ensemble, EnsembleKind, Link
from clearwood.ensemble.origin import Origin
from clearwood.ensemble.tree import LOOKUP, NODE, TEST, Tree
from clearwood.runtime.kernel import Records
from clearwood.table.column import Column


class StoredTree(msgspec.Struct, forbid_unknown_fields=True):
    """Views, so that a large model is not copied on its way to or from the file's bytes."""

    nodes: memoryview
    values: memoryview
    tests: memoryview
    lookups: memoryview

    def to_tree(self) -> Tree:
        nodes = _array(self.nodes, NODE)
        values = _array(self.values).reshape(len(nodes), -1)
        return Tree(nodes, values, _array(self.tests, TEST), _array(self.lookups, LOOKUP))


class StoredModel(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True, kw_only=True):
    origin: Origin
    kind: EnsembleKind
    inputs: tuple[Column, ...]
    targets: Annotated[list[Column], msgspec.Meta(min_length=1, max_length=1)]
    trees: list[StoredTree]
    weights: list[float]
    base: list[float]
    link: Link
    n_boosters: int = 1
    samples: list[memoryview] = []
    formulas: tuple[Formula, ...] = ()

    @classmethod
    def of(cls, ensemble: Ensemble, origin: Origin) -> "StoredModel":
        if ensemble.schema.recoded:
            raise ValueError("A model's trees must test categories, not their ranks or scores.")
        return cls(
            origin=origin,
            kind=ensemble.kind,
            inputs=ensemble.schema.inputs,
            targets=[ensemble.schema.target],
            trees=[StoredTree(*map(_view, tree)) for tree in ensemble.trees],
            weights=ensemble.weights.tolist(),
            base=ensemble.base.tolist(),
            link=ensemble.link,
            n_boosters=ensemble.n_boosters,
            samples=list(map(_view, ensemble.samples)),
            formulas=ensemble.schema.formulas,
        )

    def to_ensemble(self) -> Ensemble:
        """As yet unchecked."""
        return Ensemble(
            kind=self.kind,
            schema=Schema(self.inputs, self.targets[0], self.formulas),
            trees=tuple(tree.to_tree() for tree in self.trees),
            weights=np.array(self.weights),
            base=np.array(self.base),
            link=self.link,
            n_boosters=self.n_boosters,
            samples=tuple(map(_array, self.samples)),
        )


def _view(array: Records) -> memoryview:
    return array.ravel().view(np.uint8).data


def _array(content: memoryview, dtype: DTypeLike = np.float64) -> Records:
    return np.frombuffer(bytearray(content), dtype)
