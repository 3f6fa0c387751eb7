"""An ensemble as flat tables, for exports that walk it in a loop.

A row moves from step to step. Each test is a step, numbered from 1, and a leaf is the negative of
its own number. A step that tests no feature spreads the row over several others.
"""

from dataclasses import dataclass, field

from clearwood.export.trees import ExportEnsemble, ExportTree, Split, SplitTest

NO_FEATURE = -1


@dataclass
class FlatTables:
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
    def of(cls, ensemble: ExportEnsemble) -> "FlatTables":
        tables = cls()
        for tree in ensemble.trees:
            tables._add_tree(tree)
        return tables

    def _add_tree(self, tree: ExportTree) -> None:
        starts = []  # each node's first step, or its leaf
        free = len(self.features) + 1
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
            self._add_test(test, targets, gap=len(self.features) + 2)
        if split.fallback is not None:
            self._add_test(split.tests[-1], targets, targets[split.fallback])
            return
        step = len(self.features) + 2
        self._add_test(split.tests[-1], targets, step)
        self._add(NO_FEATURE, 0.0, 0, 0, 0)
        pairs = zip(targets, split.shares, strict=True)
        self.spreads += [(step, target, share) for target, share in pairs if share]

    def _add_test(self, test: SplitTest, targets: list[int], gap: int) -> None:
        feature, threshold, low, branches = test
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
