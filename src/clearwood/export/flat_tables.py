"""An ensemble as flat tables, for exports that walk it in a loop.

A row moves from step to step. Each question is a step, numbered from 1, and a leaf is the negative
of its own number. A step that asks about no feature spreads the row over several others.
"""

from dataclasses import dataclass, field

from clearwood.ensemble.view import Fork, Question
from clearwood.export.terms import Term, Terms

NO_FEATURE = -1


@dataclass
class FlatSteps:
    roots: list[int] = field(default_factory=list)
    # For each step: where a row goes if its value is at most the threshold, above it, or missing.
    features: list[int] = field(default_factory=list)
    thresholds: list[float] = field(default_factory=list)
    lows: list[int] = field(default_factory=list)
    highs: list[int] = field(default_factory=list)
    gaps: list[int] = field(default_factory=list)
    # (step, category, next step), in order. Any other category goes where a missing value does.
    lookups: list[tuple[int, int, int]] = field(default_factory=list)
    spreads: list[tuple[int, int, float]] = field(default_factory=list)  # (step, next step, share)
    leaves: list[list[float]] = field(default_factory=list)  # the values of each

    @classmethod
    def of(cls, terms: Terms) -> "FlatSteps":
        steps = cls()
        for tree in terms.trees:
            steps._add_tree(tree)
        return steps

    def _add_tree(self, tree: Term) -> None:
        starts, free = [], len(self.features) + 1
        for fork, values in zip(tree.forks, tree.values.tolist(), strict=True):
            if fork:
                starts.append(free)
                free += len(fork.questions) + (fork.fallback is None)
            else:
                self.leaves.append(values)
                starts.append(-len(self.leaves))
        self.roots.append(starts[0])
        for fork in filter(None, tree.forks):
            self._add_fork(fork, starts[fork.children.start : fork.children.stop])

    def _add_fork(self, fork: Fork, targets: list[int]) -> None:
        for question in fork.questions[:-1]:
            self._add_question(question, targets, gap=len(self.features) + 2)
        if fork.fallback is not None:
            self._add_question(fork.questions[-1], targets, targets[fork.fallback])
            return
        step = len(self.features) + 2
        self._add_question(fork.questions[-1], targets, step)
        self._add(NO_FEATURE, 0.0, 0, 0, 0)
        pairs = zip(targets, fork.shares, strict=True)
        self.spreads += [(step, target, share) for target, share in pairs if share]

    def _add_question(self, question: Question, targets: list[int], gap: int) -> None:
        feature, threshold, low, branches = question
        if not branches:
            self._add(feature, threshold, targets[low], targets[1 - low], gap)
            return
        self._add(feature, 0.0, gap, gap, gap)
        step = len(self.features)
        self.lookups += [
            (step, code, targets[branch])
            for code, branch in branches.items()
            if targets[branch] != gap
        ]

    def _add(self, feature: int, threshold: float, low: int, high: int, gap: int) -> None:
        self.features.append(feature)
        self.thresholds.append(threshold)
        self.lows.append(low)
        self.highs.append(high)
        self.gaps.append(gap)
