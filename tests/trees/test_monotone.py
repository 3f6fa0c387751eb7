"""Monotone constraints on CART and forests."""

import pickle

import numpy as np
import polars as pl
import pytest
from sklearn.ensemble import RandomForestRegressor

import clearwood as cw

pytestmark = pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")
WANTED = {"up": 1, "down": -1}


def wavy(n_rows, seed=0):
    """The target follows neither constraint everywhere. `twin` would have `up` as a surrogate."""
    rng = np.random.default_rng(seed)
    up, down = rng.uniform(0, 6, (2, n_rows))
    town = rng.integers(60, size=n_rows)
    y = (
        up
        + 2 * np.sin(3 * up)
        - down
        + np.cos(4 * down)
        + 3 * np.sin(town)
        + rng.normal(size=n_rows)
    )
    columns = {"up": up, "down": down, "twin": rng.normal(-up, 0.3)}
    columns = {name: np.where(rng.random(n_rows) < 0.1, np.nan, x) for name, x in columns.items()}
    return pl.DataFrame(columns | {"town": [f"t{each}" for each in town], "y": y})


def largest_violation(model, table):
    worst = 0.0
    for name, direction in WANTED.items():
        varied = (table.with_columns(**{name: x}) for x in np.linspace(-1, 7, 50))
        predict = (lambda rows: model.predict_proba(rows)[:, 1]) if model.classes else model.predict
        worst = max(worst, (-direction * np.diff([predict(each) for each in varied], axis=0)).max())
    return worst


@pytest.mark.parametrize("classifies", [False, True])
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (cw.CART, {}),
        (cw.CART, {"pruning": "none"}),
        (cw.RandomForest, {"n_estimators": 5}),
        (cw.RandomForest, {"n_estimators": 5, "splitter": "random"}),
    ],
)
def test_predictions_are_monotone(kind, options, classifies):
    table, new = wavy(1500), wavy(150, seed=1)
    if classifies:
        table = table.with_columns(pl.col("y") > 0)
    assert largest_violation(cw.train(table, "y", kind(**options)), new) > 0.01
    model = cw.train(table, "y", kind(monotonic_cst=WANTED, **options), steps=3)
    assert largest_violation(pickle.loads(pickle.dumps(model)), new) <= 1e-12
    assert str(model.steps())
    scores = cw.evaluate(model, new.with_columns(pl.col("y") > 0) if classifies else new)
    assert scores.accuracy > 0.7 if classifies else scores.r2 > 0.5


def test_a_split_the_wrong_way_is_dropped():
    table = {"x": [1, 2, 3, 4] * 5, "y": [0.5, 0.5, 9.5, 5.5] * 5}
    model = cw.train(table, "y", cw.CART(pruning="none", monotonic_cst=[1]))
    assert (model.n_leaves, model.predict({"x": [2, 3, 4]}).tolist()) == (2, [0.5, 7.5, 7.5])


def test_a_forest_loses_no_more_than_scikit_learns():
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(2000, 4))
    truth = 3 * X[:, 0] - 2 * X[:, 1] ** 2 + np.sin(6 * X[:, 2])
    y = truth + rng.normal(0, 0.5, len(X))
    options = {"n_estimators": 30, "max_features": 2, "monotonic_cst": [1, -1, 0, 0]}
    ours = cw.train(X[:1000], y[:1000], cw.RandomForest(**options))
    theirs = RandomForestRegressor(random_state=0, **options).fit(X[:1000], y[:1000])
    errors = [np.std(each.predict(X[1000:]) - truth[1000:]) for each in (ours, theirs)]
    assert errors[0] < 1.1 * errors[1]


def test_three_classes_are_refused():
    with pytest.raises(cw.ClearwoodError, match="needs regression, or two classes"):
        cw.train({"x": [1, 2, 3], "y": ["a", "b", "c"]}, "y", cw.CART(monotonic_cst=[1]))
