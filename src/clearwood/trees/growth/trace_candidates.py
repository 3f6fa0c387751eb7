"""A paused node's candidates in the user's words.

Gains, thresholds and sets of categories are the grower's own. Only the terms of their formulas,
which it does not keep, are added up here.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property, reduce
from itertools import pairwise
from typing import Any

import numpy as np

from clearwood.ensemble.tree import LOOKUP, NODE, TEST, Tree
from clearwood.ensemble.view import Condition, conditions_of
from clearwood.runtime.kernel import Floats, Ints, Records
from clearwood.table.column import Label
from clearwood.trees.growth.candidates import TIE, UNDECIDED, rate
from clearwood.trees.growth.grower import ExactGrower
from clearwood.trees.growth.thresholds import place_thresholds
from clearwood.trees.growth.workspace import Search
from clearwood.trees.splits.criteria import (
    GINI,
    SQUARED_ERROR,
    TWO_CLASS_GINI,
    class_term,
    impurity,
    with_term,
)
from clearwood.trees.splits.entries import CODE_SHIFT
from clearwood.trees.splits.gain_ratio import AVERAGE_SLACK, TOLERANCE
from clearwood.trees.splits.scans import NO_SPLIT

MOST_CANDIDATES = 20
_MOST_BRANCHES = 12
_MOST_LABELS = 6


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


@dataclass
class NodeRows:
    grower: ExactGrower
    rows: Ints
    weights: Floats
    node: Any

    @cached_property
    def tolerance(self) -> float:
        """Weighted gains that differ by no more than this are tied."""
        rules, node = self.grower.rules, self.node
        if rules.by_gain_ratio:
            return float(TOLERANCE * node.weight)
        return float(TIE * (node.risk if rules.criterion == SQUARED_ERROR else node.weight))

    def group(self, chosen: Any, condition: str = "") -> Group:
        dataset, kind = self.grower.dataset, self.grower.rules.criterion
        target, weights = dataset.target[self.rows[chosen]], self.weights[chosen]
        weight = float(weights.sum())
        if not weight:
            return Group(0.0, 0.0, {}, None, condition)
        if kind == SQUARED_ERROR:
            mean = float(target[0] + np.average(target - target[0], weights=weights))
            return Group(
                weight, float(weights @ (target - mean) ** 2) / weight, {}, mean, condition
            )
        sums, labels = np.bincount(target.astype(np.int64), weights), dataset.schema.target.labels
        by_class = {labels[code]: float(sums[code]) for code in np.flatnonzero(sums)}
        kind, logs = GINI if kind == TWO_CLASS_GINI else kind, np.empty(0)
        terms = (class_term(kind, each, logs) for each in by_class.values())
        total = reduce(lambda sum_, term: with_term(kind, sum_, term, 0.0), terms, 0.0)
        figure = impurity(kind, weight, total, logs) / weight if len(by_class) > 1 else 0.0
        return Group(weight, figure, by_class, None, condition)

    def codes_of(self, feature: int) -> tuple[Ints, int]:
        """The rows' codes, and that of a missing value."""
        codes = self.grower.codes
        return codes.of(feature)[self.rows].astype(np.int64), int(codes.n_codes[feature])

    def cut(self, feature: int, code_below: int, code_above: int) -> list[Condition]:
        grower, tests = self.grower, np.array([(code_below, feature, 0, 0, 0)], TEST)
        schema, above = grower.dataset.schema, np.array([code_above])
        place_thresholds(tests, above, schema, grower.codes, grower.rules.by_gain_ratio)
        tree = Tree(np.empty(0, NODE), np.empty(0), tests, np.empty(0, LOOKUP))
        return conditions_of(tree, schema, tests[0], 2)

    def thresholds(self, feature: int, search: Search) -> tuple[dict[str, float], list[str]]:
        """The gain of each cut that is allowed, before any penalty, and the later cuts that tie
        with the best. The grower's rating is run, uncompiled, on one cut at a time."""
        rules, (codes, missing) = self.grower.rules, self.codes_of(feature)
        n_known = int(np.count_nonzero(codes != missing))
        if self.grower.codes.is_category[feature] or rules.cuts_at_random:
            return {}, []
        order, present = np.argsort(codes, kind="stable"), np.unique(codes[codes != missing])
        gains, candidate = {}, search.candidates[feature].copy()
        if candidate.missing_branch != UNDECIDED and n_known < len(codes):
            return {}, []  # the rating would also try the missing values by themselves
        for below, above in pairwise(present):
            keys = (codes[order] > below).astype(np.int64) << CODE_SHIFT | order
            rate(rules, search, keys, n_known, candidate, self.node.weight, 1.0, self.tolerance, 0)
            if candidate.gain > NO_SPLIT:
                gains[self.cut(feature, below, above)[0].wording()] = max(candidate.gain, 0.0)
        least = max(gains.values()) - self.tolerance
        tied = [name for name, gain in gains.items() if gain >= least][1:]
        return {name: float(gain / self.node.weight) for name, gain in gains.items()}, tied


def rate_candidates(
    rows: NodeRows, figures: Records, winner: int | None, seed: int
) -> tuple[list[Candidate], float | None, list[str]]:
    """The best of the features that were tried, in the table's order; C4.5's average gain; and
    the features that tie with the winner."""
    weight, features = float(rows.node.weight), rows.grower.dataset.schema.features
    gains, average = figures["gain"], None
    can_split = gains > NO_SPLIT
    merits, slack, is_eligible = np.where(can_split, gains, NO_SPLIT), rows.tolerance, can_split
    if rows.grower.rules.by_gain_ratio:
        if (averaged := can_split & (figures["in_average"] != 0)).any():
            average = float(gains[averaged].mean()) / weight
        is_eligible = gains >= (math.inf if average is None else average - AVERAGE_SLACK) * weight
        ratios = merits / np.maximum(figures["split_information"], TOLERANCE)
        merits, slack = np.where(is_eligible, ratios, NO_SPLIT), TOLERANCE

    tried = np.flatnonzero(~np.isnan(gains))
    ranked = tried[np.lexsort((-gains[tried], -merits[tried], tried != winner))]
    shown = np.sort(ranked[:MOST_CANDIDATES]).tolist()
    candidates = [_candidate(rows, feature, figures[feature], seed) for feature in shown]
    for feature, candidate in zip(shown, candidates, strict=True):
        if rows.grower.rules.by_gain_ratio:
            candidate.in_average = bool(figures[feature].in_average)
            candidate.is_eligible = bool(is_eligible[feature])
    bar = math.inf if winner is None else merits[winner] - slack
    ties = [features[each].name for each in shown if each != winner and merits[each] >= bar]
    return candidates, average, ties


def _candidate(rows: NodeRows, feature: int, figures: Any, seed: int) -> Candidate:
    rules, weight = rows.grower.rules, float(rows.node.weight)
    candidate = Candidate(rows.grower.dataset.schema.features[feature].name)
    pays_for_cut = rules.by_gain_ratio and figures.code_below < figures.code_above
    if figures.gain == NO_SPLIT and not pays_for_cut:
        return candidate

    codes, missing = rows.codes_of(feature)
    sides, conditions = _branches(rows, feature, figures, codes, missing, seed)
    if figures.missing_branch != UNDECIDED and not figures.is_category:
        sides[codes == missing] = figures.missing_branch
    elif figures.missing_branch == UNDECIDED and (codes == missing).any():
        sides[codes == missing] = -1
        candidate.known = rows.group(codes != missing)
    candidate.n_branches = len(conditions)
    for side, condition in enumerate(conditions if len(conditions) <= _MOST_BRANCHES else ()):
        takes_missing = (
            codes[sides == side] == missing
        ).any() and condition.operator != "is missing"
        wording = condition.wording(_MOST_LABELS) + " or missing" * bool(takes_missing)
        candidate.branches.append(rows.group(sides == side, wording))
    if figures.gain == NO_SPLIT:
        return candidate

    candidate.gain = float(figures.gain) / weight if figures.gain > rows.tolerance else 0.0
    if rules.by_gain_ratio:
        candidate.split_info = float(figures.split_information) / weight
        candidate.gain_ratio = candidate.gain / max(candidate.split_info, TOLERANCE)
    if pays_for_cut:
        known = candidate.known or rows.group(slice(None))
        fall = known.weight * known.impurity - sum(
            b.weight * b.impurity for b in candidate.branches
        )
        candidate.penalty = max(fall / weight - candidate.gain, 0.0)
    return candidate


def _branches(
    rows: NodeRows, feature: int, figures: Any, codes: Ints, missing: int, seed: int
) -> tuple[Ints, list[Condition]]:
    """Each row's branch, and each branch's condition."""
    if not figures.is_category:
        sides = (codes > figures.code_below).astype(np.int64)
        return sides, rows.cut(feature, figures.code_below, figures.code_above)
    column = rows.grower.dataset.schema.features[feature]
    present, places = np.unique(codes, return_inverse=True)
    labels = [column.labels[code] for code in present[present != missing]]
    if rows.grower.rules.multiway:
        return places, [Condition(column, "=", labels=(label,)) for label in labels]
    # The search keeps only the latest feature's sets.
    sides = rows.grower.rehearse(seed, feature)[1].subsets.sides[: len(present)]
    sides = sides ^ sides[0]
    sets = [
        tuple(label for label, its in zip(labels, sides, strict=False) if its == side)
        for side in (0, 1)
    ]
    operator: Any = "=" if max(map(len, sets)) == 1 else "in"
    return sides[places], [
        Condition(column, operator if each else "is missing", labels=each) for each in sets
    ]
