"""Checks on a loaded model. Kernels check no bounds, so whatever they rely on is checked here."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from clearwood.ensemble.ensemble import Ensemble, Link
from clearwood.ensemble.tree import SPREAD, Tree
from clearwood.limits import MAX_CLASSES
from clearwood.runtime.kernel import Ints, Records, record
from clearwood.runtime.ranges import concatenated_ranges, starts_of
from clearwood.table.column import Kind

_LATEST_TIME = 9e18  # microseconds that NumPy can still print as a date
_LARGEST_SUM = 1e300  # so that no sum over the trees overflows
_RECORDS_PER_BATCH = 1 << 15
_FEATURE = record(is_category="?", is_time="?", n_labels="i8")


def _require(holds: Any, what: str) -> None:
    if not np.all(holds):
        raise ValueError(f"invalid {what}")


def check_ensemble(ensemble: Ensemble) -> None:
    """Raise ValueError unless the ensemble is safe to route rows through and to print."""
    schema = ensemble.schema
    names = [column.name for column in schema.inputs]
    _require(names and len(set(names)) == len(names), "feature names")
    _require(schema.target.kind in (Kind.NUMBER, Kind.CATEGORY), "target")
    _require(schema.n_outputs <= MAX_CLASSES, "number of classes")
    for column in (*schema.inputs, schema.target):
        _require(column.kind is Kind.CATEGORY or not column.labels, "labels")
        _require(all(label == label for label in column.labels), "labels")  # not NaN
        _require(len(set(column.labels)) == len(column.labels), "labels")
        _require(len({isinstance(label, str) for label in column.labels}) <= 1, "labels")
        seconds = [second for second, _ in column.utc_offsets]
        _require(seconds == sorted(seconds), "time zone")
        _require(
            all(abs(a) < 2**40 and abs(b) < 86_400 for a, b in column.utc_offsets), "time zone"
        )
        _require(column.kind is Kind.CATEGORY or not column.is_text, "text column")
    for formula in schema.formulas:
        _require(max(formula.sources) < len(schema.inputs), "derived feature")
        _require(formula.fits(schema.sources_of(formula)), "derived feature")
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
        _require(0 < len(tree.nodes) == len(tree.values), "number of nodes")
        _require(np.isfinite(tree.values), "node values")
    for nodes, tests, lookups in _batches(ensemble.trees):
        _check_nodes(nodes)
        _check_tests(nodes, tests, lookups, features)
    _check_outputs(ensemble)


def _check_outputs(ensemble: Ensemble) -> None:
    schema = ensemble.schema
    link = ensemble.link
    trees = ensemble.trees
    n_raw = len(ensemble.base)
    for_classes = link in (Link.LOGISTIC, Link.SOFTMAX)
    _require(link is Link.IDENTITY or for_classes == schema.is_classification, "link")
    _require(n_raw > 0 and n_raw + (link is Link.LOGISTIC) == schema.n_outputs, "base score")
    _require(link is not Link.LOGISTIC or n_raw == 1, "link")
    _require({tree.values.shape[1] for tree in trees} in ({1}, {n_raw}), "node values")
    _require(len(trees) % (n_raw // ensemble.outputs_per_tree) == 0, "number of trees")
    _require(1 <= ensemble.n_boosters <= len(trees), "number of boosters")
    pairs = zip(ensemble.weights.tolist(), trees, strict=True)
    reach = sum(abs(weight) * (1 + float(np.abs(tree.values).max())) for weight, tree in pairs)
    _require(reach + float(np.abs(ensemble.base).max()) < _LARGEST_SUM, "size of values")
    if ensemble.samples:
        _require(not schema.is_classification and len(ensemble.samples) == len(trees), "samples")
        for samples, tree in zip(ensemble.samples, trees, strict=True):
            _require(len(samples) == len(tree.nodes) and np.isfinite(samples).all(), "samples")
    has_shares = schema.is_classification and (link is Link.IDENTITY or not ensemble.is_boosted)
    for tree in trees if has_shares else ():
        _require(tree.values.shape[1] == schema.n_outputs, "class shares")
        _require(tree.values >= 0, "class shares")
        _require(np.abs(tree.values.sum(axis=1) - 1) < 1e-6, "class shares")


class _Part(NamedTuple):
    """One kind of record, from several trees laid end to end."""

    records: Records
    tree_of: Ints  # for each record
    starts: Ints  # for each tree

    @classmethod
    def of(cls, arrays: Sequence[Records]) -> "_Part":
        lengths = np.array(list(map(len, arrays)))
        records = np.concatenate([array.view(np.uint8) for array in arrays]).view(arrays[0].dtype)
        return cls(records, np.repeat(np.arange(len(arrays)), lengths), starts_of(lengths))


def _batches(trees: Sequence[Tree]) -> Iterator[tuple[_Part, _Part, _Part]]:
    """Nodes, tests and lookups. Checking small trees one by one would take as long as training."""
    sizes = np.cumsum([len(tree.nodes) + len(tree.tests) + len(tree.lookups) for tree in trees])
    ends = np.flatnonzero(np.diff(sizes // _RECORDS_PER_BATCH)) + 1
    for start, end in pairwise([0, *ends, len(trees)]):
        nodes, _, tests, lookups = zip(*trees[start:end], strict=True)
        yield _Part.of(nodes), _Part.of(tests), _Part.of(lookups)


def _owned(owners: _Part, what: str, counts: Ints, items: _Part, expected: Ints) -> Ints:
    """The items of each owner in turn. Each one expected must have one owner, in its own tree.
    No count is negative."""
    _require(counts.sum(dtype=np.int64) == len(expected), f"number of {what} indices")
    firsts = owners.records[f"first_{what}"] + items.starts[owners.tree_of]
    owned = concatenated_ranges(firsts, counts)
    _require(np.sort(owned) == expected, f"{what} index")
    _require(items.tree_of[owned] == np.repeat(owners.tree_of, counts), f"{what} index")
    return owned


def _check_nodes(part: _Part) -> None:
    nodes = part.records
    places = np.arange(len(part.records)) - part.starts[part.tree_of]
    for figure in ("weight", "risk", "gain"):
        _require(np.isfinite(nodes[figure]) & (nodes[figure] >= 0), f"node {figure}")

    n_children, splits = nodes["n_children"], nodes["n_children"] > 0
    _require((n_children == 0) | (n_children >= 2), "number of children")
    _require((nodes["first_child"] > places)[splits], "child index")
    children = _owned(part, "child", n_children, part, np.flatnonzero(places))
    _require(((nodes["fallback"] >= SPREAD) & (nodes["fallback"] < n_children))[splits], "fallback")

    weights = nodes["weight"]
    parents = np.repeat(np.arange(len(nodes)), n_children)
    below = np.bincount(parents, weights[children], minlength=len(nodes))
    _require(weights[part.starts] > 0, "node weight")
    _require(((weights > 0) & (np.abs(below - weights) <= 1e-6 * weights))[splits], "node weight")


def _check_tests(of_nodes: _Part, of_tests: _Part, of_lookups: _Part, features: Records) -> None:
    nodes = of_nodes.records
    tests = of_tests.records
    lookups = of_lookups.records
    _require(
        np.where(nodes["n_children"] > 0, nodes["n_tests"] > 0, nodes["n_tests"] == 0), "tests"
    )
    owned = _owned(of_nodes, "test", nodes["n_tests"], of_tests, np.arange(len(tests)))
    n_branches, fallbacks = np.empty((2, len(tests)), np.int64)
    n_branches[owned] = np.repeat(nodes["n_children"], nodes["n_tests"])
    fallbacks[owned] = np.repeat(nodes["fallback"], nodes["n_tests"])
    _require((tests["feature"] >= 0) & (tests["feature"] < len(features)), "feature index")
    _require((tests["low_branch"] == 0) | (tests["low_branch"] == 1), "branch")
    _require(~np.isnan(tests["threshold"]), "threshold")

    tested = features[tests["feature"]]
    on_categories = tested["is_category"]
    on_times = tested["is_time"]
    n_labels = tested["n_labels"]
    n_lookups = tests["n_lookups"]
    _require(np.where(on_categories, n_lookups > 0, (n_lookups == 0) & (n_branches == 2)), "test")
    _require(
        (np.abs(tests["threshold"]) < _LATEST_TIME)[on_times & (tests["threshold"] != np.inf)],
        "threshold",
    )
    firsts = tests["first_lookup"] + of_lookups.starts[of_tests.tree_of]
    _require(firsts == starts_of(n_lookups), "lookup index")
    _require(n_lookups.sum(dtype=np.int64) == len(lookups), "number of lookups")

    test_of = np.repeat(np.arange(len(tests)), n_lookups)
    _require(of_tests.tree_of[test_of] == of_lookups.tree_of, "lookup index")
    _require((lookups["code"] >= 0) & (lookups["code"] < n_labels[test_of]), "category")
    _require((np.diff(lookups["code"]) > 0) | (np.diff(test_of) > 0), "order of categories")
    _require((lookups["branch"] >= 0) & (lookups["branch"] < n_branches[test_of]), "branch")
    # Every branch needs a category, unless it is the one for missing values.
    with_fallback = np.flatnonzero(on_categories & (fallbacks != SPREAD))
    taken = np.union1d(
        test_of << 32 | lookups["branch"], with_fallback << 32 | fallbacks[with_fallback]
    )
    _require(len(taken) == n_branches[on_categories].sum(dtype=np.int64), "branch")
