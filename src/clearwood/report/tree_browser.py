"""The tree as the page's script draws it, with each node's candidates."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from clearwood.dataset.class_weights import with_class_weights
from clearwood.dataset.dataset import Dataset
from clearwood.draw.diagram import diagram_of
from clearwood.draw.selection import Limits, top_nodes
from clearwood.ensemble.tree import Tree
from clearwood.explain.rows import sampled_rows
from clearwood.explain.variation import sources_of
from clearwood.formatting import count_text, printable
from clearwood.learners.base import BinaryLearner, ExactLearner
from clearwood.predict.members import Members, members_of
from clearwood.report.candidates import Candidate, candidates_at, rater_for
from clearwood.report.context import ReportContext, without_rare_texts
from clearwood.runtime.kernel import Ints

_MOST_ROWS = 50_000
_MOST_FEATURES = 50
_MOST_LISTED = 12  # candidates at a node
_IMPURITIES = {"gini": "Gini impurity", "entropy": "entropy", "error": "error rate"}


def browsable_tree(context: ReportContext, index: int, ranked: Ints) -> dict[str, Any]:
    """`ranked` has the inputs from the most important down."""
    schema = without_rare_texts(context.dataset)
    ensemble = replace(context.predictor.ensemble, schema=schema)
    tree = ensemble.trees[index]
    rater = rater_for(context.origin)
    shown = top_nodes(tree, Limits())
    diagram = diagram_of(ensemble, index, context.origin, shown)
    dataset = _rated_rows(replace(context.dataset, schema=schema), rater)
    members = members_of(tree, shown, dataset)
    tested = _split_features(tree, np.flatnonzero(shown))
    leading = set(ranked[:_MOST_FEATURES].tolist())
    rated = (at for at in range(len(schema.features)) if leading.issuperset(sources_of(schema, at)))
    nodes_by_feature = {feature: set(members) for feature in rated}
    for node, feature in tested.items():
        nodes_by_feature.setdefault(feature, set()).add(node)
    found = candidates_at(tree, members, dataset, nodes_by_feature, rater)
    details = [_details(members[each.node], found[each.node], dataset) for each in diagram.nodes]
    return {
        "diagram": diagram,
        "details": details,
        "n_rows": dataset.n_rows,
        "n_features": min(len(ranked), _MOST_FEATURES),
        "impurity": _impurity(rater, dataset),
    }


def _rated_rows(dataset: Dataset, rater: ExactLearner) -> Dataset:
    rows = sampled_rows(dataset.n_rows, _MOST_ROWS, 0)
    if dataset.schema.is_classification:
        rows = rows[dataset.target[rows] >= 0]  # without classes that the model lacks
    return with_class_weights(rater.class_weight, dataset.take(rows), None)[0]


def _split_features(tree: Tree, nodes: Ints) -> dict[int, int]:
    splits = nodes[tree.nodes["n_children"][nodes] > 0]
    features = tree.tests["feature"][tree.nodes["first_test"][splits]]
    return dict(zip(splits.tolist(), features.tolist(), strict=True))


def _impurity(rater: ExactLearner, dataset: Dataset) -> str:
    if not dataset.schema.is_classification:
        return "variance"
    usual = "gini" if isinstance(rater, BinaryLearner) else "entropy"
    return _IMPURITIES[getattr(rater, "criterion", None) or usual]


def _details(members: Members, candidates: list[Candidate], dataset: Dataset) -> dict[str, Any]:
    # Three places as in the books, or more where the gains would all look alike.
    largest = max((each.gain for each in candidates), default=0) or 1
    style = f".{np.clip(1 - math.floor(math.log10(largest)), 3, 9)}f"
    style = style if dataset.schema.is_classification else ".4g"
    listed = [
        {
            "feature": printable(dataset.schema.features[each.feature].name),
            "split": printable(each.split),
            "gain": format(each.gain, style),
            "ratio": None if each.gain_ratio is None else format(each.gain_ratio, style),
            "is_chosen": each.is_own,
        }
        for place, each in enumerate(candidates)
        if place < _MOST_LISTED or each.is_own
    ]
    rows, weight = members
    return {
        "rows": len(rows),
        "weight": None if (weight == 1).all() else count_text(weight.sum()),
        "candidates": listed,
        "unlisted": len(candidates) - len(listed),
    }
