"""Walks our tree and rpart's together. Where they part, the two choices must be a tie.

A rule is (column, first): `first` maps each value to True for the first branch, False for the
second and None for no answer. Ties are shown by scoring both rules here, from the definitions.
"""

import numpy as np
import pytest

from clearwood.ensemble.view import conditions_of


def _our_rule(model, test):
    first, second = conditions_of(model.ensemble.trees[0], model.schema, test, 2)
    if first.labels:
        return first.column.name, (set(first.labels), set(second.labels))
    return first.column.name, (first.threshold, first.operator == "<=")


def _their_rule(split):
    if "threshold" in split:
        return split["attribute"], (split["threshold"], split["left"] == "<")
    return split["attribute"], (set(split["left"]), set(split["right"]))


def _sides(table, rows, rule):
    """1 for the first branch, -1 for the second and 0 for no answer."""
    name, (a, b) = rule
    values = table[name].gather(rows)
    if isinstance(a, set):
        return np.array([(value in a) - (value in b) for value in values])
    values = values.to_numpy()
    return np.where(np.isnan(values), 0, np.where((values <= a) == b, 1, -1))


def _impurity(y):
    if y.dtype.kind in "fi":
        return ((y - y.mean()) ** 2).sum()
    return len(y) - (np.unique(y, return_counts=True)[1] ** 2).sum() / len(y)


def _gain(y, sides):
    return _impurity(y[sides != 0]) - _impurity(y[sides > 0]) - _impurity(y[sides < 0])


def _routed(table, rows, rules):
    sides = np.zeros(len(rows), int)
    for rule in rules:
        sides = np.where(sides == 0, _sides(table, rows, rule), sides)
    return sides


def ties_with_rpart(model, table, rpart_nodes):
    """Asserts that the trees are equal, except below the ties, which it returns."""
    tree, theirs = model.ensemble.trees[0], {node["id"]: node for node in rpart_nodes}
    y = table[model.target].to_numpy()
    blank = np.all([table[name].is_null().to_numpy() for name in model.features], axis=0)
    ties, pending = [], [(0, 1, np.flatnonzero(~blank))]
    while pending:
        index, their_id, rows = pending.pop()
        node, their_node = tree.nodes[index], theirs[their_id]
        assert node.weight == their_node["n"] == len(rows)
        assert node.risk == pytest.approx(their_node["risk"], rel=1e-9, abs=1e-9)
        assert bool(node.n_children) == bool(their_node["split"]), f"node {their_id}"
        if not node.n_children:
            continue
        ours = [_our_rule(model, test) for test in tree.tests[node.first_test :][: node.n_tests]]
        rules = [_their_rule(split) for split in (their_node["split"], *their_node["surrogates"])]
        our_sides, their_sides = _sides(table, rows, ours[0]), _sides(table, rows, rules[0])
        assert _gain(y[rows], our_sides) == pytest.approx(_gain(y[rows], their_sides), rel=1e-9)
        flip = 1 if (our_sides == their_sides).all() else -1
        if ours[0][0] != rules[0][0] or (our_sides != flip * their_sides).any():
            ties.append(f"node {their_id}: {ours[0]} and {rules[0]} gain the same")
            continue

        assert [name for name, _ in ours] == [name for name, _ in rules], f"node {their_id}"
        lead = their_sides.sum()
        for (_, (a, _)), (_, (their_a, _)) in zip(ours, rules, strict=True):
            assert isinstance(a, set) or a == pytest.approx(their_a, rel=1e-9), f"node {their_id}"
        for rule, their_rule in zip(ours, rules, strict=True):
            same = flip * _sides(table, rows, rule) == _sides(table, rows, their_rule)
            assert same.all() or isinstance(rule[1][0], set)
            assert flip * _sides(table, rows, rule) @ their_sides == (
                _sides(table, rows, their_rule) @ their_sides
            )
        sides = _routed(table, rows, rules)
        if (flip * _routed(table, rows, ours) != sides).any():
            ties.append(f"node {their_id}: a surrogate's category agrees as well either way")
        elif lead == 0 and (sides == 0).any():
            ties.append(f"node {their_id}: the branches are equally heavy")
        else:
            sides[sides == 0] = np.sign(lead)
            for branch, side in enumerate((flip, -flip)):
                their_child = 2 * their_id + (side < 0)
                pending.append((node.first_child + branch, their_child, rows[sides == side]))
    return ties
