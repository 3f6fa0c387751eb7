"""The grower against a search that tries every split in plain Python. Scores are compared, so ties
do not matter, at every node of the tree."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest
from random_tables import random_table

import clearwood as cw
from clearwood.ensemble.view import conditions_of

pytestmark = pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")


def impurity(cases, criterion):
    """Weighted, for a list of (row, weight)."""
    total = sum(weight for _, weight in cases)
    if criterion == "squared_error":
        mean = sum(row["y"] * weight for row, weight in cases) / total
        return sum(weight * (row["y"] - mean) ** 2 for row, weight in cases)
    classes = Counter()
    for row, weight in cases:
        classes[row["y"]] += weight / total
    if criterion == "gini":
        return total * (1 - sum(share**2 for share in classes.values()))
    return -total * sum(share * math.log2(share) for share in classes.values())


def gain(groups, criterion):
    whole = impurity([case for group in groups for case in group], criterion)
    return whole - sum(impurity(group, criterion) for group in groups if group)


def every_split(cases, name, multiway):
    known = [case for case in cases if case[0][name] is not None]
    values = sorted({row[name] for row, _ in known})
    if len(values) < 2:
        return
    if not isinstance(values[0], str):
        firsts = [values[:count] for count in range(1, len(values))]
    elif multiway:
        yield [[case for case in known if case[0][name] == value] for value in values]
        return
    else:
        sizes = range(1, len(values))
        firsts = [first for size in sizes for first in itertools.combinations(values[1:], size)]
    for first in firsts:
        yield [[case for case in known if (case[0][name] in first) == side] for side in (1, 0)]


def branch_of(row, conditions):
    value = row[conditions[0].column.name]
    if value is None or not conditions[0].labels:
        return (
            value
            if value is None
            else int((value <= conditions[0].threshold) != (conditions[0].operator == "<="))
        )
    return next((index for index, each in enumerate(conditions) if value in each.labels), None)


def nodes_with_cases(model, table, weights):
    """(node, its cases, those of known value by branch), routed by the readable view."""
    tree = model.ensemble.trees[0]
    cases = list(zip(table.iter_rows(named=True), weights, strict=True))
    if model.origin.learner == "CART":
        cases = [
            case for case in cases if any(case[0][name] is not None for name in model.features)
        ]
    pending = [(0, cases)]
    while pending:
        index, cases = pending.pop()
        node = tree.nodes[index]
        assert node.weight == pytest.approx(sum(weight for _, weight in cases))
        tests = [
            conditions_of(tree, model.schema, test, node.n_children)
            for test in tree.tests[node.first_test :][: node.n_tests]
        ]
        branches = range(node.n_children)
        groups = [[case for case in cases if branch_of(case[0], tests[0]) == b] for b in branches]
        yield node, cases, groups
        known = sum(weight for group in groups for _, weight in group)
        for branch, group in enumerate(groups):
            share, below = sum(weight for _, weight in group) / known, []
            for row, weight in cases:
                answers = (branch_of(row, test) for test in tests)
                taken = next((answer for answer in answers if answer is not None), node.fallback)
                if taken == branch or (taken == -1 and share):
                    below.append((row, weight if taken == branch else weight * share))
            pending.append((node.first_child + branch, below))


def case_for(seed, n_classes):
    table = random_table(
        seed, 45, n_classes, gaps=0.1 * (seed % 2), most_categories=6, n_features=4
    )
    rng = np.random.default_rng(seed)
    weights = (np.ones(45), rng.integers(1, 4, 45) * 1.0, rng.uniform(0.3, 3, 45))[seed % 3]
    return table, weights


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(
    ("criterion", "n_classes"),
    [("gini", 2), ("gini", 4), ("entropy", 2), ("entropy", 3), ("squared_error", 0), ("id3", 3)],
)
def test_every_split_has_the_best_gain(seed, criterion, n_classes):
    table, weights = case_for(seed, n_classes)
    multiway = criterion == "id3"
    learner = (
        cw.ID3(max_depth=4)
        if multiway
        else cw.CART(criterion=criterion, pruning="none", max_depth=4)
    )
    model = cw.train(table, "y", learner, weight=weights, features=table.columns[:-1])
    assert model.n_leaves > 2
    for node, cases, groups in nodes_with_cases(model, table, weights):
        if groups:
            splits = (
                split for name in model.features for split in every_split(cases, name, multiway)
            )
            best = max(gain(split, criterion) for split in splits)
            assert gain(groups, criterion) == pytest.approx(best, abs=1e-9)
            assert node.gain == pytest.approx(best, abs=1e-9)


def c45_candidate(cases, name, n_classes):
    """(gain, gain ratio) by Quinlan's rules, or None."""

    def weight_of(group):
        return sum(weight for _, weight in group)

    total, splits = weight_of(cases), list(every_split(cases, name, multiway=True))
    if not splits:
        return None
    known = sum(map(weight_of, splits[0]))
    is_number = not isinstance(splits[0][0][0][0][name], str)
    least = min(max(0.1 * known / n_classes, 2), 25) if is_number else 2
    splits = [s for s in splits if sum(weight_of(group) > least - 1e-6 for group in s) >= 2]
    if not splits:
        return None
    gains = [gain(split, "entropy") for split in splits]
    chosen = next(index for index, each in enumerate(gains) if each > max(gains) - 1e-9)
    figure = (gains[chosen] - math.log2(len(splits))) / total
    shares = [weight / total for weight in (*map(weight_of, splits[chosen]), total - known)]
    information = -sum(share * math.log2(share) for share in shares if share > 1e-12)
    return None if is_number and figure <= 1e-6 else (figure, figure / information)


@pytest.mark.parametrize("seed", range(30))
def test_every_c45_split_has_the_best_ratio_among_average_gains(seed):
    table, weights = case_for(seed, 3)
    model = cw.train(
        table, "y", cw.C45(pruning="none"), weight=weights, features=table.columns[:-1]
    )
    tests = model.ensemble.trees[0].tests
    for node, cases, groups in nodes_with_cases(model, table, weights):
        if groups:
            found = {
                name: c45_candidate(cases, name, len(model.classes)) for name in model.features
            }
            valid = [each for each in found.values() if each]
            average = np.mean([figure for figure, _ in valid])
            best = max(ratio for figure, ratio in valid if figure >= average - 1e-3)
            assert found[model.features[tests[node.first_test].feature]][1] == pytest.approx(
                best, abs=2e-6
            )


@pytest.mark.parametrize("seed", range(5))
def test_many_categories_with_many_classes_come_near_the_best_subset(seed):
    rng = np.random.default_rng(seed)
    counts = np.array([rng.multinomial(40, rng.dirichlet(np.ones(4))) for _ in range(21)])
    cells = np.repeat(np.arange(counts.size), counts.ravel())
    table = {"x": [f"c{cell // 4}" for cell in cells], "y": [f"k{cell % 4}" for cell in cells]}
    model = cw.train(table, "y", cw.CART(pruning="none", max_depth=1))

    left = np.zeros((1, 4))
    for row in counts[1:]:
        left = np.concatenate([left, left + row])
    sides = [left[1:], counts.sum(axis=0) - left[1:], counts.sum(axis=0, keepdims=True)]
    first, second, whole = ((side**2).sum(axis=1) / side.sum(axis=1) for side in sides)
    best = (first + second - whole).max()
    assert 0.97 * best <= model.ensemble.trees[0].nodes["gain"][0] <= best + 1e-9


def test_a_full_tree_on_many_distinct_numbers_equals_scikit_learns_in_score():
    from sklearn.tree import DecisionTreeRegressor

    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 5)).astype(np.float32)
    y = X[:, 0] * X[:, 1] + rng.normal(size=5000)
    for options in (
        {"min_samples_leaf": 20},
        {"max_leaf_nodes": 25},
        {"min_impurity_decrease": 0.002},
        {"min_weight_fraction_leaf": 0.03},
    ):
        weights = rng.uniform(0.5, 2, 5000)
        ours = cw.train(X, y, cw.CART(pruning="none", **options), weight=weights)
        theirs = DecisionTreeRegressor(**options).fit(X, y, weights)
        np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-9)
