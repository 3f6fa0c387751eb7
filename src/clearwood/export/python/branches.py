"""One small tree as `if` statements."""

import keyword
import math
import re
from collections.abc import Iterable, Iterator

from clearwood.dataset.schema import Derived
from clearwood.export.trees import ExportTree, Split, SplitTest
from clearwood.table.column import Column
from clearwood.table.times import time_text

_INDENT = "    "


def literal(value: object) -> str:
    """Source for a label or number. `repr` escapes whatever could end a string or a line."""
    is_infinite = isinstance(value, float) and math.isinf(value)
    return repr(value).replace("inf", "math.inf") if is_infinite else repr(value)


def _variable_names(features: dict[int, Column]) -> dict[int, str]:
    """A column's own name, if Python would keep it as it is and it hides no other name."""
    names = {}
    taken = {"len", "math", "row"}
    for feature, column in features.items():
        name = column.name
        if isinstance(column, Derived):
            name = "_".join(re.findall(r"\w+", name))
        is_plain = name.isidentifier() and name.isascii() and not name.startswith("_")
        is_free = not keyword.iskeyword(name) and name not in taken
        names[feature] = name if is_plain and is_free else f"_x{feature}"
        taken.add(name)
    return names


class Branches:
    """The body of a function that has each feature in a variable, NaN where it is missing."""

    def __init__(self, tree: ExportTree, features: dict[int, Column], base: list[float]) -> None:
        self.splits = tree.splits
        self.values = (tree.values + base).tolist()
        self.features = features
        self.names = _variable_names(features)

    def lines(self, node: int = 0, margin: str = _INDENT) -> Iterator[str]:
        """Recursion is safe, as only a shallow tree is written this way."""
        split = self.splits[node]
        if split is None:
            yield f"{margin}return {self.values[node]}"
        elif split.fallback is None:
            yield from self._spreading(split, margin)
        else:
            others = [at for at in range(len(split.children)) if at != split.fallback]
            for branch in others:
                word = "if" if branch == others[0] else "elif"
                yield f"{margin}{word} {self._condition(split, branch)}:{self._date_comment(split)}"
                yield from self.lines(split.children[branch], margin + _INDENT)
            yield f"{margin}else:"
            yield from self.lines(split.children[split.fallback], margin + _INDENT)

    def _spreading(self, split: Split, margin: str) -> Iterator[str]:
        """A row that is spread needs every branch, so those that split again are functions."""
        results = []
        for child in split.children:
            if self.splits[child]:
                yield f"{margin}def _node_{child}():"
                yield from self.lines(child, margin + _INDENT)
            results.append(f"_node_{child}()" if self.splits[child] else str(self.values[child]))
        for branch, result in enumerate(results):
            yield f"{margin}if {self._condition(split, branch)}:{self._date_comment(split)}"
            yield f"{margin}{_INDENT}return {result}"
        parts = zip(split.shares, results, strict=True)
        mixed = ", ".join(f"({share}, {result})" for share, result in parts if share)
        yield f"{margin}return _mixed({mixed})"

    def _condition(self, split: Split, branch: int) -> str:
        """True if the first test that can place the row picks this branch."""
        *earlier, last = split.tests
        choices = [
            f"{self._comparison(each, branch)} if {self._can_place(each)} else " for each in earlier
        ]
        condition = "".join(choices) + self._comparison(last, branch)
        return f"({condition})" if earlier else condition

    def _comparison(self, test: SplitTest, branch: int) -> str:
        if test.branches:
            codes = [code for code, picked in test.branches.items() if picked == branch]
            return self._among(test.feature, codes)
        operator = "<=" if branch == test.low_branch else ">"
        return f"{self.names[test.feature]} {operator} {literal(test.threshold)}"

    def _date_comment(self, split: Split) -> str:
        """A comment that says which date a threshold in microseconds is."""
        feature, threshold, *_ = split.tests[0]
        kind = self.features[feature].kind
        is_date = kind.is_time and math.isfinite(threshold)
        return f"  # {time_text(threshold, kind)}" if is_date else ""

    def _can_place(self, test: SplitTest) -> str:
        if test.branches:
            return self._among(test.feature, test.branches)
        return f"not math.isnan({self.names[test.feature]})"

    def _among(self, feature: int, codes: Iterable[int]) -> str:
        labels = [literal(self.features[feature].labels[code]) for code in codes]
        if len(labels) <= 1:
            return f"{self.names[feature]} == {labels[0]}" if labels else "False"
        return f"{self.names[feature]} in {{{', '.join(labels)}}}"
