"""An ensemble as flat tables, for exports that walk it in a loop.

A row moves from step to step. Each test is a step, numbered from 1, and a leaf is the negative of
its own number. A step that tests no feature spreads the row over several others.
"""

from typing import NamedTuple

from clearwood.export.trees import ExportEnsemble, ExportTree, Split, SplitTest

NO_FEATURE = -1


class Step(NamedTuple):
    """Where a row goes if its value is at most the threshold, above it, or missing."""

    feature: int
    threshold: float
    low: int
    high: int
    gap: int


class FlatTables:
    def __init__(self, ensemble: ExportEnsemble) -> None:
        self.roots: list[int] = []
        self.steps: list[Step] = []
        # (step, category, next step), in order. Any other category goes where a missing value does.
        self.lookups: list[tuple[int, int, int]] = []
        self.spreads: list[tuple[int, int, float]] = []  # (step, next step, share)
        self.leaves: list[list[float]] = []  # the values of each
        for tree in ensemble.trees:
            self._add_tree(tree)

    def _add_tree(self, tree: ExportTree) -> None:
        starts = []  # each node's first step, or its leaf
        free = len(self.steps) + 1
        for split, values in zip(tree.splits, tree.values.tolist(), strict=True):
            if split:
                starts.append(free)
                free += len(split.tests) + (split.fallback is None)
            else:
                self.leaves.append(values)
                starts.append(-len(self.leaves))
        self.roots.append(starts[0])
        for split in filter(None, tree.splits):
            self._add_split(split, starts[split.children.start : split.children.stop])

    def _add_split(self, split: Split, targets: list[int]) -> None:
        # The test being added is step len + 1, so len + 2 is its surrogate or its spreading step.
        for test in split.tests[:-1]:
            self._add_test(test, targets, gap=len(self.steps) + 2)
        if split.fallback is not None:
            self._add_test(split.tests[-1], targets, targets[split.fallback])
            return
        step = len(self.steps) + 2
        self._add_test(split.tests[-1], targets, step)
        self.steps.append(Step(NO_FEATURE, 0.0, 0, 0, 0))
        pairs = zip(targets, split.shares, strict=True)
        self.spreads += [(step, target, share) for target, share in pairs if share]

    def _add_test(self, test: SplitTest, targets: list[int], gap: int) -> None:
        feature, threshold, low, branches = test
        if not branches:
            self.steps.append(Step(feature, threshold, targets[low], targets[1 - low], gap))
            return
        self.steps.append(Step(feature, 0.0, gap, gap, gap))
        for code, branch in branches.items():
            if targets[branch] != gap:
                self.lookups.append((len(self.steps), code, targets[branch]))
