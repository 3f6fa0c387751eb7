"""The migration from model format 1, which told an ensemble's kind only by its learner's title."""

from dataclasses import replace

import msgspec
import numpy as np
from numpy.typing import DTypeLike

from clearwood.dataset.schema import Schema
from clearwood.ensemble.ensemble import Ensemble, EnsembleKind, Link
from clearwood.ensemble.origin import Origin
from clearwood.ensemble.tree import LOOKUP, NODE, TEST, Tree
from clearwood.runtime.kernel import Records
from clearwood.table.column import Column, Kind

_BY_TITLE = {
    "ID3": ("id3", EnsembleKind.TREE),
    "C4.5": ("c45", EnsembleKind.TREE),
    "CART": ("cart", EnsembleKind.TREE),
    "Random forest": ("forest", EnsembleKind.FOREST),
    "AdaBoost": ("adaboost", EnsembleKind.VOTE),
    "Gradient boosting": ("boost", EnsembleKind.BOOSTED),
}


class _Schema(msgspec.Struct):
    features: tuple[Column, ...]
    target: Column


class _Tree(msgspec.Struct, forbid_unknown_fields=True):
    """Each array's bytes as they lie in memory."""

    nodes: memoryview
    values: memoryview
    tests: memoryview
    lookups: memoryview

    def to_tree(self) -> Tree:
        nodes = _array(self.nodes, NODE)
        values = _array(self.values).reshape(len(nodes), -1)
        return Tree(nodes, values, _array(self.tests, TEST), _array(self.lookups, LOOKUP))


class _Model(msgspec.Struct, forbid_unknown_fields=True):
    origin: Origin
    schema: _Schema
    trees: list[_Tree]
    weights: list[float]
    base: list[float]
    link: Link
    samples: list[memoryview]


def from_format_1(body: memoryview) -> tuple[Ensemble, Origin]:
    """As yet unchecked."""
    old = msgspec.msgpack.decode(body, type=_Model)
    algorithm, kind = _BY_TITLE.get(old.origin.learner) or ("", _kind_by_shape(old))
    n_boosters = old.origin.chosen.get("boosters", 1)
    ensemble = Ensemble(
        kind=kind,
        schema=Schema(_with_scales(old), old.schema.target),
        trees=tuple(tree.to_tree() for tree in old.trees),
        weights=np.array(old.weights),
        base=np.array(old.base),
        link=old.link,
        n_boosters=int(n_boosters) if 1 <= n_boosters <= len(old.trees) else 1,
        samples=tuple(_array(each).copy() for each in old.samples),
    )
    return ensemble, replace(old.origin, algorithm=algorithm)


def _array(content: memoryview, dtype: DTypeLike = np.float64) -> Records:
    return np.frombuffer(content, dtype)


def _kind_by_shape(old: _Model) -> EnsembleKind:
    """For a subclass of a learner that had a title of its own."""
    if "error" in old.origin.curves:
        return EnsembleKind.VOTE
    if "training" in old.origin.curves:
        return EnsembleKind.BOOSTED
    return EnsembleKind.FOREST if old.trees[1:] or old.samples else EnsembleKind.TREE


def _with_scales(old: _Model) -> tuple[Column, ...]:
    """Format 1 lacks `Column.exceeds_fractions`, so thresholds stand for the training values."""
    columns = old.schema.features
    tests = np.frombuffer(b"".join(tree.tests for tree in old.trees), TEST)
    is_sound = (tests["feature"] >= 0) & (tests["feature"] < len(columns))
    tests = tests[is_sound & np.isfinite(tests["threshold"])]
    signs = np.where(np.abs(tests["threshold"]) > 1, 1, -1)
    votes = np.bincount(tests["feature"], signs, len(columns))
    return tuple(
        replace(column, exceeds_fractions=column.kind is Kind.NUMBER and vote > 0)
        for column, vote in zip(columns, votes.tolist(), strict=True)
    )
