"""Our tree in the form that Weka prints, as (depth, test, leaf) lines."""

import re

import pytest

from clearwood.ensemble.view import walk


def weka_lines(text):
    lines = []
    for line in text.splitlines():
        guides, test, leaf = re.fullmatch(
            r"((?:\| +)*)(.*?)(?:: (.*?)(?: \([\d./]+\))?)?", line
        ).groups()
        if number := re.fullmatch(r"(.* (?:<=|>)) (-?[\d.]+)", test):
            test = (number[1], pytest.approx(float(number[2]), abs=1e-6))
        lines.append((guides.count("|"), test, leaf))
    return lines


def our_lines(model, empty_leaf=None):
    lines = []
    for node in walk(model.ensemble.trees[0], model.schema):
        leaf = (
            (empty_leaf if node.weight == 0 and empty_leaf else node.prediction)
            if node.is_leaf
            else None
        )
        if condition := node.condition:
            head = f"{condition.column.name} {condition.operator}"
            test = (
                f"{head} {condition.labels[0]}" if condition.labels else (head, condition.threshold)
            )
            lines.append((node.depth - 1, test, leaf))
        elif node.is_leaf:
            lines.append((0, "", leaf))
    return lines
