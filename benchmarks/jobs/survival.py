"""Survival at default settings: concordance on held-out folds, and time at equal shapes.

    python benchmarks/jobs/survival.py [--libraries clearwood ...] [--parts concordance time]

LightGBM has no loss for censored times.
"""

import argparse
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import clearwood as cw

DATA = Path(__file__).resolve().parents[3] / "shared/data"
N_FOLDS = 3
ROUNDS, DEPTH = 100, 6

# Each of these trains, and gives a function whose values rise with a new row's time.


def clearwood(X, times, events, is_shaped):
    shape = {"n_estimators": ROUNDS, "max_depth": DEPTH} if is_shaped else {}
    return cw.train(X, times, cw.GradientBoosting(n_jobs=1, **shape), event=events).predict


def xgboost(loss, X, times, events, is_shaped):
    import xgboost as xgb

    matrix = partial(xgb.DMatrix, enable_categorical=True, nthread=1)
    if loss == "cox":
        rows = matrix(X, np.where(events, times, -times))
    else:
        rows = matrix(X, label_lower_bound=times, label_upper_bound=np.where(events, times, np.inf))
    shape = {"max_depth": DEPTH, "eta": 0.1} if is_shaped else {}
    model = xgb.train({"objective": f"survival:{loss}", "nthread": 1, **shape}, rows, ROUNDS)
    return lambda new: model.predict(matrix(new), output_margin=True) * (-1 if loss == "cox" else 1)


def catboost(loss, X, times, events, is_shaped):
    from catboost import CatBoostRegressor

    def coded(table):
        return pd.get_dummies(table, dtype=float)  # Its survival losses refuse categories.

    labels = np.column_stack([times, np.where(events, times, -1)])
    if loss == "Cox":
        labels = np.where(events, times, -times)
    shape = {"iterations": ROUNDS, "depth": DEPTH} if is_shaped else {}
    options = {"thread_count": 1, "verbose": 0, "allow_writing_files": False}
    model = CatBoostRegressor(loss_function=loss, **options, **shape).fit(coded(X), labels)
    return lambda new: model.predict(coded(new)) * (-1 if loss == "Cox" else 1)


LIBRARIES = {
    "clearwood": clearwood,
    "xgboost-cox": partial(xgboost, "cox"),
    "xgboost-aft": partial(xgboost, "aft"),
    "catboost-cox": partial(catboost, "Cox"),
    "catboost-aft": partial(catboost, "SurvivalAft"),
}


def concordance(predicted, times, events):
    is_known = events[:, None] & ((times[:, None] < times) | (times[:, None] == times) & ~events)
    return (np.sign(predicted - predicted[:, None])[is_known].mean() + 1) / 2


def mean_concordance(library, X, times, events):
    figures = []
    for fold in range(N_FOLDS):
        kept = np.arange(len(X)) % N_FOLDS != fold
        predicted = library(X[kept], times[kept], events[kept], False)(X[~kept])
        figures.append(concordance(predicted, times[~kept], events[~kept]))
    return np.mean(figures)


def seconds(library, X, times, events):
    library(X[:300], times[:300], events[:300], True)
    start = time.process_time()
    library(X, times, events, True)
    return time.process_time() - start


def main():
    parts = ["concordance", "time"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--libraries", nargs="+", choices=LIBRARIES, default=list(LIBRARIES))
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--data", type=Path, default=DATA)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    X = pd.read_parquet(arguments.data / "raw/support2.parquet").sample(frac=1, random_state=0)
    times, events = X.pop("time").to_numpy(float), X.pop("event").to_numpy(bool)
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    for name in arguments.libraries:
        library = LIBRARIES[name]
        line = f"{name:13}"
        if "concordance" in arguments.parts:
            start = time.process_time()
            line += f"  concordance {mean_concordance(library, X, times, events):.4f}"
            line += f" in {(time.process_time() - start) / N_FOLDS:.2f} s a fold."
        if "time" in arguments.parts:
            line += f"  At equal shapes: {seconds(library, X, times, events):.2f} s."
        print(line, flush=True)


if __name__ == "__main__":
    main()
