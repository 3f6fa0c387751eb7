"""Predicting: with the default booster, a booster of 100 trees, forests and one tree.

A cost is that of one call, once the model has answered the same rows before.
"""

from functools import partial

import contenders
import numpy as np
import pandas as pd
from measuring import Race, measured
from scipy import sparse
from workloads import Workload, skewed_table, table_for

import clearwood as cw

_FRAME_ROWS = 40_000
_SINGLE_ROWS = 500
_TABLES = {
    "adult": ("bench/adult.parquet", "income"),
    "magic, of numbers": ("raw/magic.parquet", "Class"),
    "employee-salaries, with text and dates": (
        "raw/employee-salaries.parquet",
        "current_annual_salary",
    ),
}


def _real(name, data):
    """(X, y, X_test, y_test). A numeric target becomes whether it is above its median."""
    path, target = _TABLES[name]
    X = pd.read_parquet(data / path).sample(frac=1, random_state=0)
    y = X.pop(target)
    y = y > y.median() if pd.api.types.is_float_dtype(y) else y
    y = np.unique(y, return_inverse=True)[1]
    n_test = len(X) // 5
    return X[n_test:], y[n_test:], X[:n_test], y[:n_test]


def _timed(predict, rows, y_test, n_calls=1):
    """`rows` start with those of the test."""

    def loss_of(shares):
        return contenders.log_loss(lambda _: shares[: len(y_test)], None, y_test)

    predict(rows)
    found = measured(partial(predict, rows), loss_of, repeats=5)
    return found._replace(cost=found.cost / n_calls)


def _timed_one_by_one(predict, rows, y_test):
    rows = rows[:_SINGLE_ROWS]
    return _timed(
        lambda rows: np.vstack([predict(row) for row in rows]), rows, y_test[: len(rows)], len(rows)
    )


def _lengthened(X):
    return X.iloc[np.arange(_FRAME_ROWS) % len(X)]


# The default booster, on a table as it comes


def _our_default(name, is_one_row, data):
    X, y, X_test, y_test = _real(name, data)
    predict = cw.train(X, y, cw.GradientBoosting(n_jobs=1)).predict_proba
    if is_one_row:
        return _timed_one_by_one(predict, X_test.to_dict("records"), y_test)
    return _timed(predict, _lengthened(X_test), y_test)


def _default_catboost(name, is_one_row, data):
    """It takes no dict, gap in a category or date. Only listing a dict's values is timed."""
    from catboost import CatBoostClassifier

    X, y, X_test, y_test = _real(name, data)
    words = [each for each in X if not pd.api.types.is_numeric_dtype(X[each])]
    X, X_test = (
        part.astype(dict.fromkeys(words, str)).fillna(dict.fromkeys(words, ""))
        for part in (X, X_test)
    )
    model = CatBoostClassifier(verbose=False, allow_writing_files=False, cat_features=words)
    predict = partial(model.fit(X, y).predict_proba, thread_count=1)
    if is_one_row:
        rows, names = X_test.to_dict("records"), list(X)
        return _timed_one_by_one(lambda row: predict([row[each] for each in names]), rows, y_test)
    return _timed(predict, _lengthened(X_test), y_test)


# Fixed shapes, on arrays


def _adult_as_codes(data):
    X, y, X_test, y_test = _real("adult", data)
    both = pd.concat([X, _lengthened(X_test)])
    for name in both.select_dtypes(exclude="number"):
        both[name] = both[name].astype("category").cat.codes
    return *np.split(both.to_numpy(np.float32), [len(X)]), y, y_test


def _adult_forest(peer, data):
    """Ours takes the frame as it is, and a peer takes ordinal codes that are made beforehand."""
    if peer is None:
        X, y, X_test, y_test = _real("adult", data)
        model = cw.train(X, y, cw.RandomForest(n_jobs=1))
        return _timed(model.predict_proba, _lengthened(X_test), y_test)
    X, X_test, y, y_test = _adult_as_codes(data)
    return _timed(peer(Workload("", 0), X, y, 1), X_test, y_test)


def _on_array(contender, table, work, threads, data):
    X, y, X_test, y_test = table()
    return _timed(contender(work, X, y, threads), X_test, y_test)


def _scikit_learn_forest(work, X, y, threads):
    from sklearn.ensemble import RandomForestClassifier

    return RandomForestClassifier(work.trees, n_jobs=threads).fit(X, y).predict_proba


def _onedal_forest(work, X, y, threads):
    from sklearnex.ensemble import RandomForestClassifier

    return RandomForestClassifier(work.trees, n_jobs=threads).fit(X, y).predict_proba


def _our_tree(work, X, y, threads):
    full = cw.CART(pruning="none", min_samples_split=2, min_samples_leaf=1, n_jobs=threads)
    return cw.train(X, y, full).predict_proba


def _scikit_learn_tree(work, X, y, threads):
    from sklearn.tree import DecisionTreeClassifier

    return DecisionTreeClassifier().fit(X, y).predict_proba


def _array_race(title, table, work, ours, peers, threads=1):
    def timed(contender):
        return partial(_on_array, contender, table, work, threads)

    return Race(title, timed(ours), {name: timed(each) for name, each in peers.items()})


# A row's cost as a table grows. The peer is our own model of the small table.


def _row_of_categories(n_categories, data):
    rng = np.random.default_rng(0)
    codes = rng.permutation(300_000) % n_categories
    x = rng.standard_normal(len(codes))
    y = (rng.standard_normal(n_categories)[codes] + x > 0) * 1
    X = pd.DataFrame({"shop": codes.astype(str), "x": x})
    predict = contenders.clearwood_booster(Workload("", 0), X, y, 1)
    return _timed_one_by_one(predict, X[:_SINGLE_ROWS].to_dict("records"), y)


def _sparse_row(width, data):
    X = sparse.random_array((2000, width), density=50 / width, format="csr", rng=0)
    y = (X[:, : width // 10].sum(axis=1) > 2.5) * 1
    predict = contenders.clearwood_booster(Workload("", 0), X, y, 1)
    return _timed_one_by_one(predict, [X[row : row + 1] for row in range(_SINGLE_ROWS)], y)


_FORESTS = {"scikit-learn": _scikit_learn_forest, "oneDAL": _onedal_forest}
_NUMBERS = Workload("", 50_000, trees=50)

RACES = [
    *(
        Race(
            f"default booster, {'one row as a dict' if is_one_row else '40,000 rows'}: {name}",
            partial(_our_default, name, is_one_row),
            {"CatBoost": partial(_default_catboost, name, is_one_row)},
        )
        for name in _TABLES
        for is_one_row in (True, False)
    ),
    *(
        _array_race(
            f"booster of 500,000 x 30 with gaps and skew, {threads} thread{'s' * (threads > 1)}",
            skewed_table,
            Workload("", 0),
            contenders.clearwood_booster,
            {"hessboost": contenders.hessboost},
            threads,
        )
        for threads in (1, 2)
    ),
    Race(
        "forest: adult",
        partial(_adult_forest, None),
        {name: partial(_adult_forest, peer) for name, peer in _FORESTS.items()},
    ),
    _array_race(
        "forest: 50,000 x 30",
        partial(table_for, _NUMBERS),
        _NUMBERS,
        contenders.clearwood_forest,
        _FORESTS,
    ),
    _array_race(
        "one full tree: 50,000 x 30",
        partial(table_for, _NUMBERS),
        _NUMBERS,
        _our_tree,
        {"scikit-learn": _scikit_learn_tree},
    ),
    Race(
        "one row, 100,000 categories",
        partial(_row_of_categories, 100_000),
        {"ours with 100": partial(_row_of_categories, 100)},
    ),
    Race(
        "one sparse row, 50,000 wide",
        partial(_sparse_row, 50_000),
        {"ours 500 wide": partial(_sparse_row, 500)},
    ),
]
