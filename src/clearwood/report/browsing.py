"""The tree as the page's script draws it, with each node's candidates."""

import math
from typing import Any

import numpy as np

from clearwood.dataset.class_weights import with_class_weights
from clearwood.dataset.dataset import Dataset
from clearwood.draw.selection import MOST_DEPTH, MOST_NODES, top_of
from clearwood.draw.sketch import Subject, sketch_of
from clearwood.ensemble.tree import Tree
from clearwood.explain.rows import sampled_rows
from clearwood.formatting import count_text, printable
from clearwood.learners.base import BinaryLearner, ExactLearner
from clearwood.report.candidates import Candidate, Members, candidates_at, members_of, rater_for
from clearwood.report.evidence import Evidence
from clearwood.runtime.kernel import Ints

_MOST_ROWS, _MOST_FEATURES, _MOST_LISTED = 50_000, 50, 12
_IMPURITIES = {"gini": "Gini impurity", "entropy": "entropy", "error": "error rate"}


def browsable_tree(evidence: Evidence, subject: Subject, ranked: Ints) -> dict[str, Any]:
    """`ranked` has the features from the most important down."""
    tree, rater = subject.tree, rater_for(evidence.origin)
    shown = top_of(tree, MOST_NODES, MOST_DEPTH)
    sketch, dataset = sketch_of(subject, shown, {}), _rated_rows(evidence.dataset, rater)
    members, tested = members_of(tree, shown, dataset), _tested(tree, np.flatnonzero(shown))
    nodes_by_feature = {feature: set(members) for feature in ranked[:_MOST_FEATURES].tolist()}
    for node, feature in tested.items():
        nodes_by_feature.setdefault(feature, set()).add(node)
    found = candidates_at(members, dataset, nodes_by_feature, rater)
    details = [
        _details(members[card.node], found[card.node], tested.get(card.node), dataset)
        for card in sketch.cards
    ]
    return {
        "sketch": sketch,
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


def _tested(tree: Tree, nodes: Ints) -> dict[int, int]:
    splits = nodes[tree.nodes["n_children"][nodes] > 0]
    features = tree.tests["feature"][tree.nodes["first_test"][splits]]
    return dict(zip(splits.tolist(), features.tolist(), strict=True))


def _impurity(rater: ExactLearner, dataset: Dataset) -> str:
    if not dataset.schema.is_classification:
        return "variance"
    return _IMPURITIES[rater.criterion or "gini"] if isinstance(rater, BinaryLearner) else "entropy"


def _details(
    members: Members, candidates: list[Candidate], chosen: int | None, dataset: Dataset
) -> dict[str, Any]:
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
            "is_chosen": each.feature == chosen,
        }
        for place, each in enumerate(candidates)
        if place < _MOST_LISTED or each.feature == chosen
    ]
    rows, weight = members
    return {
        "rows": len(rows),
        "weight": None if (weight == 1).all() else count_text(weight.sum()),
        "candidates": listed,
        "unlisted": len(candidates) - len(listed),
    }
