"""The optimal tree against a search that tries every split of the user's own values."""

from functools import cache
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from every_learner import learned, outputs
from random_tables import random_table

import clearwood as cw

pytestmark = pytest.mark.filterwarnings(
    "ignore::clearwood.ClearwoodWarning", "error::RuntimeWarning"
)
TASKS = [("error", 2), ("error", 4), ("gini", 2), ("gini", 3), ("entropy", 3), ("squared_error", 0)]


def small_table(rng, n_rows, n_classes, n_columns, most_values=4):
    columns = {}
    for index in range(n_columns):
        cells = rng.integers(rng.integers(2, most_values + 1), size=n_rows)
        cells = [f"c{each}" for each in cells] if rng.random() < 0.5 else (cells / 2).tolist()
        gaps = rng.random(n_rows) < rng.choice([0, 0.2])
        columns[f"x{index}"] = [None if gap else at for at, gap in zip(cells, gaps, strict=True)]
    y = rng.integers(n_classes, size=n_rows).astype(str) if n_classes else rng.normal(size=n_rows)
    return pl.DataFrame({**columns, "y": y})


def every_split(column):
    """As sets of rows."""
    cells = column.to_list()
    values = sorted(set(cells) - {None})
    if column.dtype == pl.String:
        sides = [each for n in range(len(values) + 1) for each in combinations(values, n)]
    else:
        sides = [values[:n] for n in range(len(values) + 1)]
    sides += [[*side, None] for side in sides]
    return {frozenset(row for row, cell in enumerate(cells) if cell in side) for side in sides}


def loss_of(predicted, target, weights, criterion):
    """`target` has a column for each class, or one for a number."""
    if criterion == "error":
        return weights @ (1 - target[np.arange(len(target)), predicted.argmax(axis=1)])
    if criterion == "entropy":
        return weights @ -np.log((predicted * target).sum(axis=1))
    return weights @ ((predicted - target) ** 2).sum(axis=1)


def target_of(table, criterion):
    y = table["y"].to_numpy()[:, None]
    return y if criterion == "squared_error" else (y == np.unique(y)) * 1.0


def least_losses(table, weights, criterion, depth, min_rows=1):
    """By the number of leaves."""
    splits = set().union(*map(every_split, table.drop("y")))
    target = target_of(table, criterion)

    @cache
    def best(rows, depth):
        own = list(rows)
        mean = np.average(target[own], axis=0, weights=weights[own])
        found = {1: loss_of(np.tile(mean, (len(own), 1)), target[own], weights[own], criterion)}
        for low in {rows & split for split in splits} if depth else ():
            if min_rows <= len(low) <= len(rows) - min_rows:
                for n_low, low_loss in best(low, depth - 1).items():
                    for n_high, high_loss in best(rows - low, depth - 1).items():
                        size = n_low + n_high
                        found[size] = min(found.get(size, np.inf), low_loss + high_loss)
        return found

    return best(frozenset(range(len(table))), depth)


def training_loss(model, table, weights, criterion):
    predicted = outputs(model, table).reshape(len(table), -1)
    return loss_of(predicted, target_of(table, criterion), weights, criterion)


def trained(table, weights=None, **options):
    return cw.train(table, "y", cw.OptimalTree(**options), weight=weights)


@pytest.mark.parametrize(("criterion", "n_classes"), TASKS)
@pytest.mark.parametrize("seed", range(10))
def test_it_equals_brute_force(seed, criterion, n_classes):
    rng = np.random.default_rng([seed, n_classes])
    depth = [1, 2, 3, 3, 4][seed % 5]
    table = small_table(rng, 40, n_classes, 4, 3 if depth == 4 else 4)
    weights = rng.lognormal(size=40) if seed % 2 else np.ones(40)
    min_rows = [1, 1, 4][seed % 3]
    least = least_losses(table, weights, criterion, depth, min_rows)
    options = {"criterion": criterion, "max_depth": depth, "min_samples_leaf": min_rows}
    for most_leaves, cp in [(2**depth, 0), (3, 0), (6, 0), (2**depth, 0.043)]:
        model = trained(table, weights, max_leaf_nodes=most_leaves, cp=cp, **options)
        costs = {n: least[n] + cp * least[1] * n for n in least if n <= most_leaves}
        size = min(n for n in costs if costs[n] < min(costs.values()) + 1e-9)
        assert model.n_leaves == size
        assert training_loss(model, table, weights, criterion) == pytest.approx(least[size])


def test_it_finds_the_parity_of_three_columns_that_greedy_splits_miss():
    X = np.random.default_rng(0).integers(2, size=(600, 12))
    y = X[:, 4] ^ X[:, 7] ^ X[:, 11]
    model = cw.train(X, y, cw.OptimalTree())
    assert model.n_leaves == 8
    assert (model.predict(X) == y).all()
    assert (cw.train(X, y, cw.CART(max_depth=3, pruning="none")).predict(X) == y).mean() < 0.7


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("max_work", [1e-6, 20])
def test_it_is_never_worse_than_cart_on_its_training_rows(n_classes, max_work):
    criterion = "entropy" if n_classes else "squared_error"
    for seed in range(4):
        table = random_table(seed, 400, n_classes, gaps=0, most_categories=30)
        models = [
            trained(table, pruning="none", max_work=max_work),
            cw.train(table, "y", cw.CART(max_depth=3, pruning="none", criterion=criterion)),
        ]
        ours, greedy = (training_loss(each, table, np.ones(400), criterion) for each in models)
        assert ours <= greedy + 1e-9


@pytest.mark.parametrize("depth", [3, 4])
def test_a_search_that_runs_out_of_work_says_so(depth, recwarn):
    table = random_table(1, 200, n_classes=0, gaps=0, most_categories=3, n_features=20)
    options = {"max_depth": depth, "max_bins": 2, "pruning": "none"}
    proven = trained(table, **options)
    assert not recwarn
    with pytest.warns(cw.ClearwoodWarning, match="unproven"):
        hurried = trained(table, max_work=1e-3, **options)
    assert cw.evaluate(proven, table).rmse <= cw.evaluate(hurried, table).rmse


def test_cross_validation_chooses_the_size_unless_it_is_set():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 5))
    y = ((X[:, 0] > 0) & (X[:, 1] > -0.5)) ^ (rng.random(2000) < 0.15)
    model = cw.train(X, y, cw.OptimalTree())
    assert model.n_leaves == 3
    assert model.held_out["accuracy"] == pytest.approx(0.85, abs=0.03)
    assert cw.train(X, y, cw.OptimalTree(max_leaf_nodes=6)).n_leaves == 6
    assert cw.train(X, y, cw.OptimalTree(pruning="none")).n_leaves == 8
    assert cw.train(X, rng.normal(size=2000), cw.OptimalTree()).n_leaves == 1


def test_a_validation_table_chooses_the_size():
    table = random_table(3, 600, n_classes=0)
    noise = table.with_columns(pl.col("y").shuffle(0))
    sizes = [
        cw.train(table, "y", cw.OptimalTree(), validation=each).n_leaves for each in (table, noise)
    ]
    assert sizes == [8, 1]


def test_the_tree_is_the_same_on_any_number_of_threads():
    table = random_table(5, 3000, n_classes=3)
    weights = np.random.default_rng(0).random(3000)
    first, second = (learned(trained(table, weights, n_jobs=each)) for each in (1, 3))
    assert first == second


def test_the_steps_list_the_best_loss_of_each_size():
    table = small_table(np.random.default_rng(0), 40, 2, 3)
    least = least_losses(table, np.ones(40), "error", 2)
    learner = cw.OptimalTree(max_depth=2, criterion="error", pruning="none")
    rows = [
        line.split() for line in str(cw.train(table, "y", learner, steps=True).steps()).split("\n")
    ]
    listed = {int(row[0]): float(row[1]) for row in rows if row[1:] and row[1][0] in "01"}
    assert listed == pytest.approx({n: least[n] / least[1] for n in least}, abs=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"criterion": "squared_error"}, "does not suit classification"),
        ({"max_depth": 9}, "from 0 to 8"),
        ({"pruning": "none", "cp": 0.1}, "cp does nothing"),
        ({"cp": 0.1, "cv": 3}, "not both"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(cw.ClearwoodError, match=message):
        trained(random_table(0, 60), **options)
