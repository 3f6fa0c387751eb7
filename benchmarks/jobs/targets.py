"""Several targets: test loss at each library's defaults, and time at equal shapes.

    python benchmarks/jobs/targets.py DATA_FOLDER [--threads N] [--only NAME ...] [--tables ...]

The loss is the mean over the targets of the log loss (tmc2007) or the RMSE (irish-wind). The last
quarter of irish-wind is held out, and a random quarter of tmc2007. LightGBM has no way to take
several targets, so it fits each in turn. The others are given a date as its day of the year.
"""

import argparse
import json
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error

from clearwood.formatting import grid

TABLES = ("irish-wind", "tmc2007")
ROUNDS, DEPTH, RATE = 100, 6, 0.1  # the equal shape, with 255 bins and an L2 penalty of 1


def read(folder, name):
    """The training and test rows' features and targets, and whether those are labels."""
    about = json.loads((folder / "raw" / "index.json").read_text())[name]
    table = pd.read_parquet(folder / "raw" / about["file"])
    if are_labels := about["task"] == "multilabel":
        table = table.sample(frac=1, random_state=0).astype(np.float32)
    X, y = table.drop(columns=about["target"]), table[about["target"]].to_numpy()
    n = len(table) * 3 // 4
    return (X[:n], y[:n]), (X[n:], y[n:]), are_labels


def as_numbers(X):
    dates = X.select_dtypes("datetime")
    return X.assign(**{name: dates[name].dt.day_of_year for name in dates})


# Each contender trains, and gives a function from features to (rows, targets).


def clearwood(X, y, are_labels, threads, is_shaped):
    import clearwood as cw

    shape = {"n_estimators": ROUNDS, "max_depth": DEPTH, "learning_rate": RATE} if is_shaped else {}
    model = cw.train(X, y, cw.GradientBoosting(n_jobs=threads, **shape), features=list(X))
    return model.predict_proba if are_labels else model.predict


def xgboost(X, y, are_labels, threads, is_shaped):
    from xgboost import XGBClassifier, XGBRegressor

    shape = {"n_estimators": ROUNDS, "max_depth": DEPTH, "learning_rate": RATE, "max_bin": 255}
    kind = XGBClassifier if are_labels else XGBRegressor
    model = kind(n_jobs=threads, **shape if is_shaped else {}).fit(as_numbers(X), y)
    return lambda X: (model.predict_proba if are_labels else model.predict)(as_numbers(X))


def lightgbm(X, y, are_labels, threads, is_shaped):
    import lightgbm as lgb

    shape = {"max_depth": DEPTH, "num_leaves": 2**DEPTH, "learning_rate": RATE}
    shape |= {"reg_lambda": 1, "min_child_weight": 1, "min_child_samples": 1}
    options = {"objective": "binary" if are_labels else "l2", "n_jobs": threads or 0, "verbose": -1}
    options |= shape if is_shaped else {}
    rows = lgb.Dataset(as_numbers(X), y[:, 0], params=options).construct()  # binned only once
    models = [lgb.train(options, rows.set_label(target.copy()), ROUNDS) for target in y.T]
    return lambda X: np.column_stack([model.predict(as_numbers(X)) for model in models])


def catboost(X, y, are_labels, threads, is_shaped):
    """Its targets share each tree, so at the equal shape it has far fewer splits."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    shape = {"iterations": ROUNDS, "depth": DEPTH, "learning_rate": RATE, "l2_leaf_reg": 1}
    options = {"thread_count": threads or -1, "verbose": 0, "allow_writing_files": False}
    options["loss_function"] = "MultiLogloss" if are_labels else "MultiRMSE"
    kind = CatBoostClassifier if are_labels else CatBoostRegressor
    model = kind(**options, **shape if is_shaped else {}).fit(as_numbers(X), y)
    return lambda X: (model.predict_proba if are_labels else model.predict)(as_numbers(X))


CONTENDERS = {each.__name__: each for each in (clearwood, xgboost, lightgbm, catboost)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--threads", type=int, help="with 1, processor time is what is measured")
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    clock = time.process_time if given.threads == 1 else time.perf_counter
    for table in given.tables:
        (X, y), (test_X, test_y), are_labels = read(given.folder, table)
        loss = log_loss if are_labels else root_mean_squared_error
        lines = [["", "loss", "seconds", "loss, equal shapes", "seconds"]]
        for name in given.only:
            fit = CONTENDERS[name]
            fit(X[:1000], y[:1000, :2], are_labels, given.threads, True)  # so no import is timed
            lines.append([name])
            for is_shaped in (False, True):
                start = clock()
                predict = fit(X, y, are_labels, given.threads, is_shaped)
                seconds = clock() - start
                mean = np.mean(list(map(loss, test_y.T, predict(test_X).T)))
                lines[-1] += [f"{mean:.5f}", f"{seconds:.2f}"]
        print(f"\n{table}\n{grid(lines, '<>>>>')}", flush=True)


if __name__ == "__main__":
    main()
