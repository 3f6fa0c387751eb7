"""Checks on a loaded model. Kernels check no bounds, so whatever they rely on is checked here."""

from typing import Any

import numpy as np

from clearwood.data.schema import Kind
from clearwood.limits import MAX_CLASSES
from clearwood.runtime.kernel import Records, record
from clearwood.tree.structure import (
    SPREAD,
    Ensemble,
    Link,
    Tree,
    concatenated_ranges,
    parents_of,
    starts_of,
)

_LATEST_TIME = 9e18  # microseconds that NumPy can still print as a date
_LARGEST_SUM = 1e300  # so that no sum over the trees overflows
_FEATURE = record(is_category="?", is_time="?", n_labels="i8")


def _require(holds: Any, what: str) -> None:
    if not np.all(holds):
        raise ValueError(f"invalid {what}")


def check_ensemble(ensemble: Ensemble, is_boosted: bool = False) -> None:
    """Raise ValueError unless the ensemble is safe to route rows through and to print."""
    schema = ensemble.schema
    names = [column.name for column in schema.features]
    _require(names and len(set(names)) == len(names), "feature names")
    _require(schema.target.kind in (Kind.NUMBER, Kind.CATEGORY), "target")
    _require(schema.n_outputs <= MAX_CLASSES, "number of classes")
    for column in (*schema.features, schema.target):
        _require(column.kind is Kind.CATEGORY or not column.labels, "labels")
        _require(all(label == label for label in column.labels), "labels")  # not NaN
        _require(len(set(column.labels)) == len(column.labels), "labels")
        _require(len({isinstance(label, str) for label in column.labels}) <= 1, "labels")
    _require(0 < len(ensemble.trees) == len(ensemble.weights), "number of trees")
    _require(np.isfinite(ensemble.weights).all() and np.isfinite(ensemble.base).all(), "weights")
    features = np.array(
        [
            (each.kind is Kind.CATEGORY, each.kind.is_time, len(each.labels))
            for each in schema.features
        ],
        _FEATURE,
    )
    for tree in ensemble.trees:
        _check_nodes(tree)
        _check_tests(tree, features)
    _check_outputs(ensemble, is_boosted)


def _check_outputs(ensemble: Ensemble, is_boosted: bool) -> None:
    schema, link, trees, n_raw = ensemble.schema, ensemble.link, ensemble.trees, len(ensemble.base)
    for_classes = link in (Link.LOGISTIC, Link.SOFTMAX)
    _require(link is Link.IDENTITY or for_classes == schema.is_classification, "link")
    _require(n_raw > 0 and n_raw + (link is Link.LOGISTIC) == schema.n_outputs, "base score")
    _require(link is not Link.LOGISTIC or n_raw == 1, "link")
    _require({tree.values.shape[1] for tree in trees} in ({1}, {n_raw}), "node values")
    _require(len(trees) % ensemble.trees_per_round == 0, "number of trees")
    pairs = zip(ensemble.weights.tolist(), trees, strict=True)
    reach = sum(abs(weight) * (1 + float(np.abs(tree.values).max())) for weight, tree in pairs)
    _require(reach + float(np.abs(ensemble.base).max()) < _LARGEST_SUM, "size of values")
    if ensemble.samples:
        _require(not schema.is_classification and len(ensemble.samples) == len(trees), "samples")
        for samples, tree in zip(ensemble.samples, trees, strict=True):
            _require(len(samples) == len(tree.nodes) and np.isfinite(samples).all(), "samples")
    has_shares = schema.is_classification and (link is Link.IDENTITY or not is_boosted)
    for tree in trees if has_shares else ():
        _require(tree.values.shape[1] == schema.n_outputs, "class shares")
        _require(tree.values >= 0, "class shares")
        _require(np.abs(tree.values.sum(axis=1) - 1) < 1e-6, "class shares")


def _check_nodes(tree: Tree) -> None:
    nodes = tree.nodes
    _require(0 < len(nodes) == len(tree.values), "number of nodes")
    _require(np.isfinite(tree.values), "node values")
    for figure in ("weight", "risk", "gain"):
        _require(np.isfinite(nodes[figure]) & (nodes[figure] >= 0), f"node {figure}")

    n_children, splits = nodes["n_children"], nodes["n_children"] > 0
    _require((n_children == 0) | (n_children >= 2), "number of children")
    _require(n_children.sum(dtype=np.int64) == len(nodes) - 1, "number of children")
    _require((nodes["first_child"] > np.arange(len(nodes)))[splits], "child index")
    children = concatenated_ranges(nodes["first_child"], n_children)
    _require(np.sort(children) == np.arange(1, len(nodes)), "child index")
    _require(((nodes["fallback"] >= SPREAD) & (nodes["fallback"] < n_children))[splits], "fallback")

    weights = nodes["weight"]
    below = np.bincount(parents_of(tree)[1:], weights[1:], minlength=len(nodes))
    _require(weights[0] > 0, "node weight")
    _require(((weights > 0) & (np.abs(below - weights) <= 1e-6 * weights))[splits], "node weight")


def _check_tests(tree: Tree, features: Records) -> None:
    nodes, _, tests, lookups = tree
    _require(
        np.where(nodes["n_children"] > 0, nodes["n_tests"] > 0, nodes["n_tests"] == 0), "tests"
    )
    _require(nodes["n_tests"].sum(dtype=np.int64) == len(tests), "number of tests")
    owned = concatenated_ranges(nodes["first_test"], nodes["n_tests"])
    _require(np.sort(owned) == np.arange(len(tests)), "test index")
    n_branches, fallbacks = np.empty((2, len(tests)), np.int64)
    n_branches[owned] = np.repeat(nodes["n_children"], nodes["n_tests"])
    fallbacks[owned] = np.repeat(nodes["fallback"], nodes["n_tests"])
    _require((tests["feature"] >= 0) & (tests["feature"] < len(features)), "feature index")
    _require((tests["low_branch"] == 0) | (tests["low_branch"] == 1), "branch")
    _require(~np.isnan(tests["threshold"]), "threshold")

    tested = features[tests["feature"]]
    on_categories, on_times, n_labels = tested["is_category"], tested["is_time"], tested["n_labels"]
    n_lookups = tests["n_lookups"]
    _require(np.where(on_categories, n_lookups > 0, (n_lookups == 0) & (n_branches == 2)), "test")
    _require(
        (np.abs(tests["threshold"]) < _LATEST_TIME)[on_times & (tests["threshold"] != np.inf)],
        "threshold",
    )
    _require(tests["first_lookup"] == starts_of(n_lookups), "lookup index")
    _require(n_lookups.sum(dtype=np.int64) == len(lookups), "number of lookups")

    test_of = np.repeat(np.arange(len(tests)), n_lookups)
    _require((lookups["code"] >= 0) & (lookups["code"] < n_labels[test_of]), "category")
    _require((np.diff(lookups["code"]) > 0) | (np.diff(test_of) > 0), "order of categories")
    _require((lookups["branch"] >= 0) & (lookups["branch"] < n_branches[test_of]), "branch")
    # Every branch needs a category, unless it is the one for missing values.
    with_fallback = np.flatnonzero(on_categories & (fallbacks != SPREAD))
    taken = np.union1d(
        test_of << 32 | lookups["branch"], with_fallback << 32 | fallbacks[with_fallback]
    )
    _require(len(taken) == n_branches[on_categories].sum(dtype=np.int64), "branch")
