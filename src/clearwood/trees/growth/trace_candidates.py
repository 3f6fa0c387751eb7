"""A paused node's candidates in the user's words.

Gains, thresholds and subsets of categories are the grower's own. Only the terms of their formulas,
which it does not keep, are added up here.
"""

import math
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from clearwood.ensemble.tree import LOOKUP, NODE, TEST, Tree
from clearwood.ensemble.view import Condition, conditions_of, or_missing
from clearwood.runtime.kernel import Ints
from clearwood.table.column import Label
from clearwood.trees.growth.buffers import place_thresholds
from clearwood.trees.growth.candidates import UNDECIDED, find_split
from clearwood.trees.growth.grower import ExactGrower
from clearwood.trees.growth.rules import gain_tolerance
from clearwood.trees.growth.workspace import active_node, fill_entries
from clearwood.trees.impurity import SQUARED_ERROR, impurity_of, variance_of
from clearwood.trees.splits.entries import CODE_SHIFT
from clearwood.trees.splits.gain_ratio import (
    C45_TOLERANCE,
    average_gain,
    eligible_ratio,
    gain_ratio,
)
from clearwood.trees.splits.scans import NO_SPLIT

MOST_LABELS = 6
_MOST_CANDIDATES = 20
_MOST_BRANCHES = 12


@dataclass
class Group:
    """The rows of a node or a branch."""

    weight: float
    impurity: float
    class_weights: dict[Label, float]  # of the classes present
    mean: float | None = None
    condition: str = ""


@dataclass
class Candidate:
    feature: str
    gain: float | None = None  # None if the grower allows this feature no split
    n_branches: int = 0  # that have rows
    branches: list[Group] = field(default_factory=list)  # empty if there are very many
    known: Group | None = None  # the rows that count, where others have no value
    # Only in C4.5:
    penalty: float = 0.0  # taken off a threshold's gain
    split_info: float | None = None
    gain_ratio: float | None = None
    in_average: bool = True
    is_eligible: bool = True  # of at least average gain

    def impurity_after(self, node: Group) -> float:
        """The mean impurity of the branches, by weight."""
        total = sum(each.weight * each.impurity for each in self.branches)
        return total / (self.known or node).weight

    def gain_before_penalty(self, node: Group) -> float:
        """The fall in the known rows' impurity, times their share of the node."""
        known = self.known or node
        return known.weight / node.weight * (known.impurity - self.impurity_after(node))


class PausedNode:
    """The node before which a replay has paused, and what a dry run finds there."""

    def __init__(self, grower: ExactGrower, node: Any, seed: int) -> None:
        self._grower, self._node, self._seed = grower, node, seed
        self._rules = grower.rules
        self._tolerance = gain_tolerance(grower.rules, node)
        self._samples, self._work, self.stop = grower.dry_run(seed)
        self._index = int(self._work.buffers.progress[0].node)
        self._found = self._work.search.candidates.copy()  # Later dry runs overwrite these.
        self.rows = self._samples["row"].astype(np.int64)
        self.weights = self._samples["weight"].copy()
        self.tried = np.flatnonzero(~np.isnan(self._found["gain"]))

    def group(self, chosen: Any, condition: str = "") -> Group:
        """The figures of the rows that `chosen` indexes."""
        dataset = self._grower.dataset
        target, weights = dataset.target[self.rows[chosen]], self.weights[chosen]
        weight = float(weights.sum())
        if not weight:
            return Group(0.0, 0.0, {}, None, condition)
        if self._rules.criterion == SQUARED_ERROR:
            mean, variance = variance_of(target, weights)
            return Group(weight, variance, {}, mean, condition)
        sums = np.bincount(target.astype(np.int64), weights)
        labels = dataset.schema.target.labels
        by_class = {labels[code]: float(sums[code]) for code in np.flatnonzero(sums)}
        impurity = impurity_of(self._rules.criterion, by_class.values())
        return Group(weight, impurity, by_class, None, condition)

    def candidates(self, winner: int | None) -> tuple[list[Candidate], float | None, list[str]]:
        """The best of the features that were tried, in the table's order; C4.5's average gain; and
        the features that tie with the winner."""
        weight = float(self._node.weight)
        scores = gains = self._found["gain"]
        tolerance = self._tolerance
        average = math.inf
        as_j48 = self._rules.follows_j48
        if self._rules.by_gain_ratio:
            average = average_gain(self._found, as_j48)
            scores = np.array(
                [eligible_ratio(each, average, weight, as_j48) for each in self._found]
            )
            tolerance = C45_TOLERANCE

        tried = self.tried
        ranked = tried[np.lexsort((-gains[tried], -scores[tried], tried != winner))]
        candidates, ties = [], []
        for feature in np.sort(ranked[:_MOST_CANDIDATES]).tolist():
            candidates.append(candidate := self._candidate(feature))
            if self._rules.by_gain_ratio:
                candidate.in_average = bool(self._found[feature].in_average) or not as_j48
                candidate.is_eligible = bool(scores[feature] > NO_SPLIT)
            if winner not in (None, feature) and scores[feature] >= scores[winner] - tolerance:
                ties.append(candidate.feature)
        return candidates, None if average == math.inf else float(average / weight), ties

    def thresholds(self, feature: int) -> tuple[dict[str, float], list[str]]:
        """The gain of each cut that is allowed, before any penalty, and the later cuts that tie
        with the best. The grower's search is run, uncompiled, on one cut at a time."""
        found = self._found[feature].copy()
        codes, missing = self._codes_of(feature)
        n_known = int(np.count_nonzero(codes != missing))
        places_missing = found.missing_branch != UNDECIDED and n_known < len(codes)
        if found.is_category or self._rules.cuts_at_random or places_missing:
            return {}, []  # These are not found by trying each cut of the known values.
        weight = self._node.weight
        with np.errstate(over="ignore"):  # Uncompiled, the wrapping in `uniform` would warn.
            active = active_node(self._work, self._index, self._samples, 0, self._seed)
        fill_entries(self._work, active)
        order = np.argsort(codes, kind="stable")
        gains = {}
        for below, above in pairwise(np.unique(codes[codes != missing])):
            keys = (codes[order] > below).astype(np.int64) << CODE_SHIFT | order
            find_split(self._work, keys, n_known, found, active, feature)
            if found.gain > NO_SPLIT:
                gains[self._cut(feature, below, above)[0].wording()] = max(found.gain, 0.0)
        least = max(gains.values()) - self._tolerance
        tied = [name for name, gain in gains.items() if gain >= least][1:]
        return {name: float(gain / weight) for name, gain in gains.items()}, tied

    def _candidate(self, feature: int) -> Candidate:
        found = self._found[feature]
        candidate = Candidate(self._grower.dataset.schema.features[feature].name)
        has_penalty = self._rules.follows_j48 and found.code_below < found.code_above
        # A threshold that its penalty has ruled out is still shown.
        if found.gain > NO_SPLIT or has_penalty:
            self._add_branches(candidate, feature)
        if found.gain == NO_SPLIT:
            return candidate

        weight = float(self._node.weight)
        candidate.gain = float(found.gain) / weight if found.gain > self._tolerance else 0.0
        if self._rules.by_gain_ratio:
            candidate.split_info = float(found.split_information) / weight
            candidate.gain_ratio = gain_ratio(found) if candidate.gain else 0.0
        if has_penalty:
            unpenalised = candidate.gain_before_penalty(self.group(slice(None)))
            candidate.penalty = max(unpenalised - candidate.gain, 0.0)
        return candidate

    def _add_branches(self, candidate: Candidate, feature: int) -> None:
        found = self._found[feature]
        codes, missing = self._codes_of(feature)
        is_missing = codes == missing
        if found.is_category:
            branches, conditions = self._category_branches(feature, codes, missing)
        else:
            branches = np.where(is_missing, found.missing_branch, codes > found.code_below)
            conditions = self._cut(feature, found.code_below, found.code_above)
        if found.missing_branch == UNDECIDED and is_missing.any():
            branches[is_missing] = UNDECIDED
            candidate.known = self.group(~is_missing)
        candidate.n_branches = len(conditions)
        if len(conditions) > _MOST_BRANCHES:
            return
        for branch, condition in enumerate(conditions):
            wording = condition.wording(MOST_LABELS)
            if is_missing[branches == branch].any() and condition.operator != "is missing":
                wording += or_missing(condition.column)
            candidate.branches.append(self.group(branches == branch, wording))

    def _category_branches(
        self, feature: int, codes: Ints, missing: int
    ) -> tuple[Ints, list[Condition]]:
        """Each row's branch, and each branch's condition."""
        column = self._grower.dataset.schema.features[feature]
        present, places = np.unique(codes, return_inverse=True)
        labels = [column.labels[code] for code in present[present != missing]]
        if self._rules.multiway:
            return places, [Condition(column, "=", labels=(label,)) for label in labels]
        # The search keeps only the latest feature's sets, so it is run again on this one.
        self._grower.dry_run(self._seed, feature)
        sides = self._work.search.subsets.sides[: len(present)]
        sides = sides ^ sides[0]
        sets = [
            tuple(label for label, its in zip(labels, sides, strict=False) if its == side)
            for side in (0, 1)
        ]
        operator: Any = "=" if max(map(len, sets)) == 1 else "in"
        return sides[places], [
            Condition(column, operator if each else "is missing", labels=each) for each in sets
        ]

    def _codes_of(self, feature: int) -> tuple[Ints, int]:
        """The rows' codes, and that of a missing value."""
        codes = self._grower.codes
        return codes.of(feature)[self.rows].astype(np.int64), int(codes.n_codes[feature])

    def _cut(self, feature: int, code_below: int, code_above: int) -> list[Condition]:
        """The conditions of a threshold's two branches."""
        schema, codes = self._grower.dataset.schema, self._grower.codes
        tests = np.array([(code_below, feature, 0, 0, 0)], TEST)
        place_thresholds(tests, np.array([code_above]), schema, codes, self._rules.follows_j48)
        tree = Tree(np.empty(0, NODE), np.empty(0), tests, np.empty(0, LOOKUP))
        return conditions_of(tree, schema, tests[0], 2)
