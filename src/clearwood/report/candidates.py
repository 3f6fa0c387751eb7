"""Each feature's best split of the rows that reach a node.

They come from the exact grower itself, asked for a stump on one feature at a time.
"""

import ast
import contextlib
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from clearwood.dataset.dataset import Dataset
from clearwood.dataset.schema import Schema
from clearwood.ensemble.origin import Origin
from clearwood.ensemble.tree import Tree
from clearwood.ensemble.view import Condition, conditions_of
from clearwood.features.codes import rank
from clearwood.features.ordered import as_ranks
from clearwood.learners.base import ExactLearner
from clearwood.learners.trees import C45, CART, ID3
from clearwood.predict.members import Members
from clearwood.report.context import FEWEST_ROWS
from clearwood.runtime.kernel import Flags, Floats, Ints
from clearwood.runtime.progress import progress
from clearwood.table.column import Kind
from clearwood.trees.growth.grower import ExactGrower
from clearwood.trees.growth.rules import GrowthRules
from clearwood.trees.impurity import ENTROPY, SQUARED_ERROR, impurity_of, variance_of
from clearwood.trees.presets import rules_for

# The options that decide which splits a node may consider, and how they are rated.
_RATING_OPTIONS = {
    "criterion",
    "min_samples_leaf",
    "min_weight_fraction_leaf",
    "class_weight",
    "textbook",
}
_RATING_OPTIONS |= {"pruning", "cp"}  # Only the default CART may split on "is missing".
_MOST_LABELS = 4


@dataclass(frozen=True)
class Candidate:
    feature: int
    split: str
    gain: float  # the fall in impurity, for each unit of the node's weight
    gain_ratio: float | None
    condition: Condition | None = None  # of its first branch, unless it has one for each category
    is_own: bool = False  # It is the tree's split at the node.


def rater_for(origin: Origin) -> ExactLearner:
    """The model's own learner or, for an ensemble, a CART with those of its options that apply."""
    kind = next((each for each in (ID3, C45) if each.algorithm == origin.algorithm), CART)
    options: dict[str, Any] = {}
    spelled = {"criterion": repr(origin.criterion)} | origin.options
    for name in {each.name for each in fields(kind)} & _RATING_OPTIONS & spelled.keys():
        # An option that was saved as something other than a plain value is left out.
        with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            kind(**(option := {name: ast.literal_eval(spelled[name])})).check()
            options |= option
    return kind(**options)


def candidates_at(
    tree: Tree,
    members: dict[int, Members],
    dataset: Dataset,
    nodes_by_feature: Mapping[int, Iterable[int]],
    rater: ExactLearner,
) -> dict[int, list[Candidate]]:
    """For each node, best first, with the tree's own split. A feature that cannot split a node is
    not among them."""
    rules = rules_for(rater, dataset)._replace(
        max_depth=1, n_surrogates=0, splits_without_gain=True
    )
    mixed = {
        node: each for node, each in members.items() if len(np.unique(dataset.target[each[0]])) > 1
    }
    found: dict[int, list[Candidate]] = {node: [] for node in members}
    with progress("Rating splits", len(nodes_by_feature)) as advance:
        for done, feature in enumerate(sorted(nodes_by_feature), 1):
            wanted = {node: mixed[node] for node in nodes_by_feature[feature] if node in mixed}
            for node, candidate in _candidates_of(feature, wanted, dataset, rules):
                found[node].append(candidate)
            advance(done)
    for node, candidates in found.items():
        if tree.nodes[node].n_children and len(members[node][0]):
            _add_own(candidates, _own_split(tree, node, members[node], dataset, rules))
        # Rounded, so that a tie goes to the earliest column, as it does in training.
        candidates.sort(
            key=lambda each: (-float(f"{each.gain_ratio or each.gain:.10g}"), each.feature)
        )
    return found


def _candidates_of(
    feature: int, members: dict[int, Members], dataset: Dataset, rules: GrowthRules
) -> Iterator[tuple[int, Candidate]]:
    values = np.asarray(dataset.features[feature], np.float64)
    is_known = ~np.isnan(values)
    column = dataset.schema.features[feature]
    schema = Schema((replace(column, had_missing=not is_known.all()),), dataset.schema.target)
    alone = as_ranks(replace(dataset, schema=schema, features=(values,)))
    values = np.asarray(alone.features[0], np.float64)
    grower = ExactGrower(alone, rank(alone), rules)
    for node, (rows, weights) in members.items():
        if len((stump := grower.grow(rows, weights)).nodes) > 1:
            gain = float(stump.nodes[0].gain / stump.nodes[0].weight)
            known_share = weights[is_known[rows]].sum() / weights.sum()
            ratio = gain / _split_information(stump, known_share) if rules.by_gain_ratio else None
            if rules.multiway and alone.schema.features[0].kind is Kind.CATEGORY:
                yield node, Candidate(feature, "by value", gain, ratio)
                continue
            condition = conditions_of(stump, alone.schema, stump.tests[0], 2)[0]
            split = (
                "withheld" if _discloses(stump, values[rows]) else condition.wording(_MOST_LABELS)
            )
            yield node, Candidate(feature, split, gain, ratio, condition)


def _split_information(stump: Tree, known_share: float) -> float:
    """Missing values count as one more branch."""
    weights = stump.nodes["weight"]
    shares = np.append(known_share * weights[1:] / weights[0], 1 - known_share)
    return impurity_of(ENTROPY, shares.tolist())


def _discloses(stump: Tree, values: Floats) -> bool:
    """A condition that sets apart only a few rows would disclose their values."""
    is_first = _branches(stump, stump.tests[0], values[~np.isnan(values)]) == 0
    return bool(min(is_first.sum(), (~is_first).sum()) < FEWEST_ROWS)


def _branches(tree: Tree, test: Any, values: Floats) -> Ints:
    """The branch that a split gives each value, or -1. "Is missing" has an answer for them all."""
    if test.n_lookups:
        lookups = tree.lookups[test.first_lookup :][: test.n_lookups]
        places = np.searchsorted(lookups["code"], values).clip(max=len(lookups) - 1)
        return np.where(lookups["code"][places] == values, lookups["branch"][places], -1)
    if_missing = 1 if test.threshold == math.inf else -1
    return np.where(np.isnan(values), if_missing, values > test.threshold)


def _own_split(
    tree: Tree, index: int, members: Members, dataset: Dataset, rules: GrowthRules
) -> Candidate:
    """Rated as a candidate is: on the rows that it has an answer for, times their share."""
    node = tree.nodes[index]
    test = tree.tests[node.first_test]
    rows, weights = members
    branches = _branches(tree, test, np.asarray(dataset.features[test.feature][rows], np.float64))
    conditions = conditions_of(tree, dataset.schema, test, int(node.n_children))
    if conditions[-1].operator == "is missing":
        branches[branches < 0] = len(conditions) - 1

    def impurity(chosen: Flags) -> float:
        target, weight = dataset.target[rows[chosen]], weights[chosen]
        if not len(target):
            return 0.0
        if rules.criterion == SQUARED_ERROR:
            return float(weight.sum() * variance_of(target, weight)[1])
        return float(
            weight.sum() * impurity_of(rules.criterion, np.bincount(target.astype(int), weight))
        )

    after = sum(impurity(branches == each) for each in np.unique(branches[branches >= 0]))
    gain = max(impurity(branches >= 0) - after, 0) / float(weights.sum())
    split_information = impurity_of(ENTROPY, np.bincount(branches + 1, weights))
    ratio = gain / (split_information or math.inf) if rules.by_gain_ratio else None
    if rules.multiway and test.n_lookups:
        return Candidate(int(test.feature), "by value", gain, ratio, None, True)
    split = conditions[0].wording(_MOST_LABELS)
    return Candidate(int(test.feature), split, gain, ratio, conditions[0], True)


def _add_own(candidates: list[Candidate], own: Candidate) -> None:
    """It replaces its feature's best split if that is the same one, or parts the rows as well."""
    for place, best in enumerate(candidates):
        if best.feature != own.feature:
            continue
        wordings = {each.condition and each.condition.wording() for each in (best, own)}
        if len(wordings) == 1 or math.isclose(best.gain, own.gain):
            candidates[place] = replace(best, split=own.split, is_own=True)
            return
    candidates.append(own)
