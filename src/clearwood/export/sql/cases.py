"""Trees as CASE expressions: the readable layout, and the quickest where it fits."""

import math
from collections.abc import Iterable

from clearwood.export.sql.dialects import Dialect, summed
from clearwood.export.sql.features import Features
from clearwood.export.trees import ExportEnsemble, ExportTree, Split, SplitTest
from clearwood.table.times import time_text

# A tree that spreads rows is a sum of products, all of which are worked out for every row.
_MOST_SPREADING_NODES = 1000
_MOST_SPREAD_BRANCHES = 50
_MOST_PLAIN_NODES = 500
# A CASE passes over about this many branches in the time of one step through tables.
_BRANCHES_PER_STEP = 16


def nesting_of(splits: list[Split | None]) -> list[int]:
    """How many CASEs deep each node's expression is. A node's deepest branch continues its own
    CASE, so a tree of n leaves nests log2(n) deep at most, however long its paths."""
    levels = [0] * len(splits)
    for node in reversed(range(len(levels))):
        if split := splits[node]:
            *_, second, first = sorted(levels[child] for child in split.children)
            levels[node] = first + 1 if split.fallback is None else max(first, second + 1)
    return levels


def is_quicker_as_cases(ensemble: ExportEnsemble, dialect: Dialect) -> bool:
    """Whether CASE is the quicker layout. It repeats a tree for each class, and tries a split's
    branches one by one, where tables look the right one up."""
    size = ensemble.n_nodes * ensemble.outputs_per_tree
    widths = [
        max((len(split.children) for split in tree.splits if split), default=0)
        for tree in ensemble.trees
    ]
    if ensemble.spreads:
        return size <= _MOST_SPREADING_NODES and max(widths) <= _MOST_SPREAD_BRANCHES
    n_steps = sum(tree.depth for tree in ensemble.trees)
    is_wide = size > _MOST_PLAIN_NODES and sum(widths) > _BRANCHES_PER_STEP * n_steps
    return size <= dialect.most_case_nodes and not is_wide


def _without_constant_splits(splits: list[Split | None], values: list[float]) -> list[Split | None]:
    """A split whose branches all give one value becomes a leaf, and gets that value in `values`."""
    splits = list(splits)
    for node in reversed(range(len(splits))):
        if split := splits[node]:
            first = values[split.children[0]]
            if all(splits[child] is None and values[child] == first for child in split.children):
                splits[node], values[node] = None, first
    return splits


class Cases:
    def __init__(self, ensemble: ExportEnsemble, features: Features, dialect: Dialect) -> None:
        self.ensemble, self.features, self.dialect = ensemble, features, dialect
        self._is_large = ensemble.n_nodes * ensemble.outputs_per_tree > _MOST_PLAIN_NODES
        self._indent = "" if self._is_large else "  "

    def total(self, output: int) -> str:
        """The base score plus every tree's value for one output."""
        base = self.ensemble.base[output]
        parts = [self.dialect.number(base)] if base else []
        for tree in self.ensemble.trees:
            if output in tree.outputs:
                values = tree.values[:, output - tree.first_output].tolist()
                parts.append(self._tree(tree, values))
        return self.dialect.total(summed(parts, "\n  "), self._is_large)

    def _tree(self, tree: ExportTree, values: list[float]) -> str:
        splits = _without_constant_splits(tree.splits, values)
        levels = nesting_of(splits)

        # This recurses only as deep as the SQL nests.
        def expression(node: int, margin: str) -> str:
            whens = []
            inner = margin + self._indent
            while (split := splits[node]) and split.fallback is not None:
                fallback = split.children[split.fallback]
                node = max(fallback, *split.children, key=levels.__getitem__)
                for child, condition in self._whens(split, fallback, node).items():
                    whens.append(f"{inner}WHEN {condition} THEN {expression(child, inner)}")
            if split:
                branches = {
                    branch: expression(child, inner)
                    for branch, child in enumerate(split.children)
                    if splits[child] or values[child]
                }
                last = self._spread(split, branches, inner)
            else:
                last = self.dialect.number(values[node])
            return f"CASE{''.join(whens)}{inner}ELSE {last}{margin}END" if whens else last

        return expression(0, "\n" + self._indent)

    def _whens(self, split: Split, fallback: int, last: int) -> dict[int, str]:
        """When a row goes to each child but `last`. The fallback comes after the others, as it
        takes every remaining row that is not bound for `last`."""
        whens = dict(zip(split.children, self._branch_conditions(split), strict=True))
        del whens[fallback]
        if fallback != last:
            whens[fallback] = f"({whens.pop(last)}) IS NOT TRUE"
        return whens

    def _spread(self, split: Split, branches: dict[int, str], margin: str) -> str:
        """Each branch's value, times the part of the row that takes it."""
        unanswered = " AND ".join(map(self._unanswered, split.tests))
        answers = self._branch_conditions(split)
        shares = list(map(self.dialect.number, split.shares))
        parts = [
            f"CASE WHEN {answers[at]} THEN 1 WHEN {unanswered} THEN {shares[at]} "
            f"ELSE 0 END * {value}"
            for at, value in branches.items()
        ]
        return f"({margin}{summed(parts, margin)})"

    def _branch_conditions(self, split: Split) -> list[str]:
        """For each branch, a condition that is true if the split's tests pick it."""
        width = len(split.children)
        *earlier, last = split.tests
        if not earlier:
            return self._test_conditions(last, width)
        asked = [self._nullable_conditions(each, width) for each in earlier]
        asked.append(self._test_conditions(last, width))
        return [f"COALESCE({', '.join(conditions)})" for conditions in zip(*asked, strict=True)]

    def _nullable_conditions(self, test: SplitTest, width: int) -> list[str]:
        """NULL where the test has no answer, so that a surrogate is asked."""
        picks = self._test_conditions(test, width)
        if not test.branches:
            return picks
        answered = self._among(test.feature, test.branches)
        return [f"CASE WHEN {answered} THEN {each} END" for each in picks]

    def _test_conditions(self, test: SplitTest, width: int) -> list[str]:
        if test.branches:
            groups: list[list[int]] = [[] for _ in range(width)]
            for code, branch in test.branches.items():
                groups[branch].append(code)
            return [self._among(test.feature, group) for group in groups]
        feature = self.features[test.feature]
        threshold = test.threshold
        limit = self.dialect.exact(threshold)
        if feature.column.kind.is_time and math.isfinite(threshold):
            limit += f" /* {time_text(threshold, feature.column.kind)} */"
        sides = [f"{feature.value} <= {limit}", f"{feature.value} > {limit}"]
        return sides[::-1] if test.low_branch else sides

    def _unanswered(self, test: SplitTest) -> str:
        if test.branches:
            return f"({self._among(test.feature, test.branches)}) IS NOT TRUE"
        return f"{self.features[test.feature].value} IS NULL"

    def _among(self, feature: int, codes: Iterable[int]) -> str:
        name = self.features[feature].value
        labels = list(map(self.features[feature].label, codes))
        if len(labels) <= 1:
            return f"{name} = {labels[0]}" if labels else "1 = 0"
        return f"{name} IN ({', '.join(labels)})"
