"""Trees as CASE expressions: the readable layout, and the quickest where it fits."""

import math
from collections.abc import Iterable

from clearwood.ensemble.view import Fork, Question
from clearwood.export.sql.dialects import Dialect, added
from clearwood.export.sql.inputs import Input
from clearwood.export.terms import Term, Terms
from clearwood.table.times import time_text

# A tree that spreads rows is a sum of products, all of which are worked out for every row.
_MOST_SPREADING_NODES, _MOST_SPREAD_BRANCHES = 1000, 50
_MOST_PLAIN_NODES = 500
_BRANCHES_PER_STEP = (
    16  # about as many as a CASE passes over in the time of one step through tables
)


def nesting_of(forks: list[Fork | None]) -> list[int]:
    """How many CASEs deep each node's expression is. A node's deepest branch continues its own
    CASE, so a tree of n leaves nests log2(n) deep at most, however long its paths."""
    levels = [0] * len(forks)
    for node in reversed(range(len(levels))):
        if fork := forks[node]:
            *_, second, first = sorted(levels[child] for child in fork.children)
            levels[node] = first + 1 if fork.fallback is None else max(first, second + 1)
    return levels


def nesting(terms: Terms) -> int:
    return max(nesting_of(tree.forks)[0] for tree in terms.trees)


def is_short(terms: Terms, dialect: Dialect) -> bool:
    """Whether CASE is the quicker layout. It repeats a tree for each class, and tries a fork's
    branches one by one, where tables look the right one up."""
    size = terms.n_nodes * terms.width
    widths = [
        max((len(fork.children) for fork in tree.forks if fork), default=0) for tree in terms.trees
    ]
    if terms.spreads:
        return size <= _MOST_SPREADING_NODES and max(widths) <= _MOST_SPREAD_BRANCHES
    n_steps = sum(tree.depth for tree in terms.trees)
    is_wide = size > _MOST_PLAIN_NODES and sum(widths) > _BRANCHES_PER_STEP * n_steps
    return size <= dialect.most_case_nodes and not is_wide


def _without_idle_forks(forks: list[Fork | None], values: list[float]) -> list[Fork | None]:
    """A fork whose branches all give one value becomes a leaf, and gets that value in `values`."""
    forks = list(forks)
    for node in reversed(range(len(forks))):
        if fork := forks[node]:
            first = values[fork.children[0]]
            if all(forks[child] is None and values[child] == first for child in fork.children):
                forks[node], values[node] = None, first
    return forks


class Cases:
    def __init__(self, terms: Terms, inputs: dict[int, Input], dialect: Dialect) -> None:
        self.terms, self.inputs, self.dialect = terms, inputs, dialect
        self._is_large = terms.n_nodes * terms.width > _MOST_PLAIN_NODES
        self._indent = "" if self._is_large else "  "

    def total(self, output: int) -> str:
        """The base score plus every tree's value for one output."""
        base = self.terms.base[output]
        parts = [self.dialect.number(base)] if base else []
        for tree in self.terms.trees:
            if output in tree.outputs:
                values = tree.values[:, output - tree.first_output].tolist()
                parts.append(self._tree(tree, values))
        return self.dialect.total(added(parts, "\n  "), self._is_large)

    def _tree(self, tree: Term, values: list[float]) -> str:
        forks = _without_idle_forks(tree.forks, values)
        levels = nesting_of(forks)

        # This recurses only as deep as the SQL nests.
        def written(node: int, margin: str) -> str:
            whens, inner = [], margin + self._indent
            while (fork := forks[node]) and fork.fallback is not None:
                node = max(fork.children[fork.fallback], *fork.children, key=levels.__getitem__)
                for child, condition in self._conditions(fork, node):
                    whens.append(f"{inner}WHEN {condition} THEN {written(child, inner)}")
            if fork:
                branches = {
                    branch: written(child, inner)
                    for branch, child in enumerate(fork.children)
                    if forks[child] or values[child]
                }
                last = self._spread(fork, branches, inner)
            else:
                last = self.dialect.number(values[node])
            return f"CASE{''.join(whens)}{inner}ELSE {last}{margin}END" if whens else last

        return written(0, "\n" + self._indent)

    def _conditions(self, fork: Fork, last: int) -> Iterable[tuple[int, str]]:
        """Each child but `last`, and when a row goes there. The fallback is asked about after the
        others, as it takes every row that is left and is not for `last`."""
        answers = self._answers(fork)
        pairs = enumerate(fork.children)
        yield from (
            (child, answers[at]) for at, child in pairs if at != fork.fallback and child != last
        )
        if fork.fallback is not None and fork.children[fork.fallback] != last:
            yield fork.children[fork.fallback], f"({answers[last - fork.children[0]]}) IS NOT TRUE"

    def _spread(self, fork: Fork, branches: dict[int, str], margin: str) -> str:
        """Each branch's value, times the part of the row that takes it."""
        unanswered = " AND ".join(map(self._unanswered, fork.questions))
        answers, shares = self._answers(fork), list(map(self.dialect.number, fork.shares))
        parts = [
            f"CASE WHEN {answers[at]} THEN 1 WHEN {unanswered} THEN {shares[at]} "
            f"ELSE 0 END * {value}"
            for at, value in branches.items()
        ]
        return f"({margin}{added(parts, margin)})"

    def _answers(self, fork: Fork) -> list[str]:
        """For each branch, a condition that is true if the fork's questions pick it."""
        width, (*earlier, last) = len(fork.children), fork.questions
        if not earlier:
            return self._picks(last, width)
        asked = [
            *(self._picks_or_passes(each, width) for each in earlier),
            self._picks(last, width),
        ]
        return [f"COALESCE({', '.join(conditions)})" for conditions in zip(*asked, strict=True)]

    def _picks_or_passes(self, question: Question, width: int) -> list[str]:
        """NULL where the question has no answer, so that a surrogate is asked."""
        picks = self._picks(question, width)
        if not question.branches:
            return picks
        answered = self._among(question.feature, question.branches)
        return [f"CASE WHEN {answered} THEN {each} END" for each in picks]

    def _picks(self, question: Question, width: int) -> list[str]:
        if question.branches:
            groups: list[list[int]] = [[] for _ in range(width)]
            for code, branch in question.branches.items():
                groups[branch].append(code)
            return [self._among(question.feature, group) for group in groups]
        feature, threshold = self.inputs[question.feature], question.threshold
        limit = self.dialect.exact(threshold)
        if feature.column.kind.is_time and math.isfinite(threshold):
            limit += f" /* {time_text(threshold, feature.column.kind)} */"
        sides = [f"{feature.name} <= {limit}", f"{feature.name} > {limit}"]
        return sides[::-1] if question.low_branch else sides

    def _unanswered(self, question: Question) -> str:
        if question.branches:
            return f"({self._among(question.feature, question.branches)}) IS NOT TRUE"
        return f"{self.inputs[question.feature].name} IS NULL"

    def _among(self, feature: int, codes: Iterable[int]) -> str:
        name, labels = self.inputs[feature].name, [self.inputs[feature].labels[at] for at in codes]
        if len(labels) <= 1:
            return f"{name} = {labels[0]}" if labels else "1 = 0"
        return f"{name} IN ({', '.join(labels)})"
