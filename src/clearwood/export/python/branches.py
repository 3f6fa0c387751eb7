"""One small tree as `if` statements."""

import keyword
import math
from collections.abc import Iterable, Iterator

from clearwood.ensemble.view import Fork, Question
from clearwood.export.terms import Term
from clearwood.table.column import Column
from clearwood.table.times import time_text

_INDENT = "    "


def literal(value: object) -> str:
    """Source for a label or number. `repr` escapes whatever could end a string or a line."""
    is_infinite = isinstance(value, float) and math.isinf(value)
    return repr(value).replace("inf", "math.inf") if is_infinite else repr(value)


def variable_names(features: dict[int, Column]) -> dict[int, str]:
    """A column's own name, if Python would keep it as it is and it hides no other name."""

    def is_usable(name: str) -> bool:
        is_plain = name.isidentifier() and name.isascii() and not name.startswith("_")
        return is_plain and not keyword.iskeyword(name) and name not in ("math", "row")

    return {
        feature: column.name if is_usable(column.name) else f"_x{feature}"
        for feature, column in features.items()
    }


class Branches:
    """The body of a function that has each feature in a variable, NaN where it is missing."""

    def __init__(self, tree: Term, features: dict[int, Column], base: list[float]) -> None:
        self.forks, self.values = tree.forks, (tree.values + base).tolist()
        self.features, self.names = features, variable_names(features)

    def lines(self, node: int = 0, margin: str = _INDENT) -> Iterator[str]:
        """This recurses, as the tree is shallow."""
        fork = self.forks[node]
        if fork is None:
            yield f"{margin}return {self.values[node]}"
        elif fork.fallback is None:
            yield from self._spreading(fork, margin)
        else:
            others = [at for at in range(len(fork.children)) if at != fork.fallback]
            for branch in others:
                word = "if" if branch == others[0] else "elif"
                yield f"{margin}{word} {self._picks(fork.questions, branch)}:{self._dates(fork)}"
                yield from self.lines(fork.children[branch], margin + _INDENT)
            yield f"{margin}else:"
            yield from self.lines(fork.children[fork.fallback], margin + _INDENT)

    def _spreading(self, fork: Fork, margin: str) -> Iterator[str]:
        """A row with no answer needs every branch, so those that fork again are functions."""
        results = []
        for child in fork.children:
            if self.forks[child]:
                yield f"{margin}def _node_{child}():"
                yield from self.lines(child, margin + _INDENT)
            results.append(f"_node_{child}()" if self.forks[child] else str(self.values[child]))
        for branch, result in enumerate(results):
            yield f"{margin}if {self._picks(fork.questions, branch)}:{self._dates(fork)}"
            yield f"{margin}{_INDENT}return {result}"
        parts = zip(fork.shares, results, strict=True)
        mixed = ", ".join(f"({share}, {result})" for share, result in parts if share)
        yield f"{margin}return _mixed({mixed})"

    def _picks(self, questions: list[Question], branch: int) -> str:
        """True if the first of the questions that answers picks the branch."""
        *earlier, last = questions
        choices = [f"{self._is(each, branch)} if {self._answers(each)} else " for each in earlier]
        condition = "".join(choices) + self._is(last, branch)
        return f"({condition})" if earlier else condition

    def _is(self, question: Question, branch: int) -> str:
        if question.branches:
            codes = [code for code, picked in question.branches.items() if picked == branch]
            return self._among(question.feature, codes)
        operator = "<=" if branch == question.low_branch else ">"
        return f"{self.names[question.feature]} {operator} {literal(question.threshold)}"

    def _dates(self, fork: Fork) -> str:
        """A comment that says which date a threshold in microseconds is."""
        feature, threshold, *_ = fork.questions[0]
        kind = self.features[feature].kind
        is_date = kind.is_time and math.isfinite(threshold)
        return f"  # {time_text(threshold, kind)}" if is_date else ""

    def _answers(self, question: Question) -> str:
        if question.branches:
            return self._among(question.feature, question.branches)
        return f"not math.isnan({self.names[question.feature]})"

    def _among(self, feature: int, codes: Iterable[int]) -> str:
        labels = [literal(self.features[feature].labels[code]) for code in codes]
        if len(labels) <= 1:
            return f"{self.names[feature]} == {labels[0]}" if labels else "False"
        return f"{self.names[feature]} in {{{', '.join(labels)}}}"
