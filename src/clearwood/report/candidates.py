"""Each feature's best split of the rows that reach a node.

They come from the exact grower itself, asked for a stump on one feature at a time.
"""

import ast
import contextlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from clearwood.dataset.dataset import Dataset
from clearwood.dataset.schema import Schema
from clearwood.ensemble.origin import Origin
from clearwood.ensemble.tree import Tree
from clearwood.ensemble.view import conditions_of
from clearwood.features.codes import rank
from clearwood.features.ordered import as_ranks
from clearwood.learners.base import ExactLearner
from clearwood.learners.trees import C45, CART, ID3
from clearwood.predict.members import Members
from clearwood.report.context import FEWEST_ROWS
from clearwood.runtime.kernel import Floats
from clearwood.runtime.progress import progress
from clearwood.table.column import Kind
from clearwood.trees.growth.grower import ExactGrower
from clearwood.trees.growth.rules import GrowthRules
from clearwood.trees.impurity import ENTROPY, impurity_of
from clearwood.trees.presets import rules_for

# The options that decide which splits a node may consider, and how they are rated.
_RATING_OPTIONS = {"criterion", "min_samples_leaf", "min_weight_fraction_leaf", "class_weight"}
_RATING_OPTIONS |= {"textbook", "pruning", "cp"}  # Only the default CART may split on "is missing".
_MOST_LABELS = 4


@dataclass(frozen=True)
class Candidate:
    feature: int
    split: str
    gain: float  # the fall in impurity, for each unit of the node's weight
    gain_ratio: float | None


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
    members: dict[int, Members],
    dataset: Dataset,
    nodes_by_feature: Mapping[int, Iterable[int]],
    rater: ExactLearner,
) -> dict[int, list[Candidate]]:
    """For each node, best first. A feature that cannot split a node is not among them."""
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
    for candidates in found.values():
        # Rounded, so that a tie goes to the earliest column, as it does in training.
        candidates.sort(key=lambda each: -float(f"{each.gain_ratio or each.gain:.10g}"))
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
            split = _wording(stump, alone.schema, values[rows], rules.multiway)
            yield node, Candidate(feature, split, gain, ratio)


def _split_information(stump: Tree, known_share: float) -> float:
    """Missing values count as one more branch."""
    weights = stump.nodes["weight"]
    shares = np.append(known_share * weights[1:] / weights[0], 1 - known_share)
    return impurity_of(ENTROPY, shares.tolist())


def _wording(stump: Tree, schema: Schema, values: Floats, is_multiway: bool) -> str:
    """A condition that sets apart only a few rows would disclose their values."""
    test = stump.tests[0]
    known = values[~np.isnan(values)]
    if schema.features[0].kind is not Kind.CATEGORY:
        is_first = known <= test.threshold
    elif is_multiway:
        return "by value"
    else:
        is_first = np.isin(known, stump.lookups["code"][stump.lookups["branch"] == 0])
    if min(is_first.sum(), (~is_first).sum()) < FEWEST_ROWS:
        return "withheld"
    return conditions_of(stump, schema, test, 2)[0].wording(_MOST_LABELS)
