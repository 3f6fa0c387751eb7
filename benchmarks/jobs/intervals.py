"""90% intervals at default settings: the share of new rows that they cover, and their mean width.

    python benchmarks/jobs/intervals.py [TABLE ...] [--models boost forest ...] [--rows N]

The peer is LightGBM's 5% and 95% quantiles, conformalised on a fifth of the training rows.
"""

import argparse
import json
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import clearwood as cw

COVERAGE = 0.9
TAILS = [0.05, 0.95]
DATA = Path(__file__).resolve().parents[3] / "shared/data"


def regression_tables(data):
    """By name: the file and its target."""
    tables = {}
    for folder in (data / "bench", data / "raw"):
        index = json.loads((folder / "index.json").read_text())
        for entry in index.values() if isinstance(index, dict) else index:
            if entry["task"] == "regression":
                tables[Path(entry["file"]).stem] = folder / entry["file"], entry["target"]
    return tables


def intervals(learner, X, y, new):
    return cw.train(X, y, learner(n_jobs=1)).predict_interval(new, COVERAGE)


def quantiles(X, y, new):
    return cw.train(X, y, cw.GradientBoosting(quantile=TAILS, n_jobs=1)).predict(new)


def lightgbm(X, y, new):
    from lightgbm import LGBMRegressor

    both = pd.concat([X, new]).set_axis(range(X.shape[1]), axis=1)
    for name in both.select_dtypes(exclude="number"):
        is_date = pd.api.types.is_datetime64_any_dtype(both[name])
        both[name] = both[name].astype("int64" if is_date else "category")
    n_kept = len(y) * 4 // 5
    models = [LGBMRegressor(objective="quantile", alpha=at, n_jobs=1, verbose=-1) for at in TAILS]
    bounds = np.column_stack(
        [model.fit(both[:n_kept], y[:n_kept]).predict(both[n_kept:]) for model in models]
    )
    held, bounds = np.split(bounds, [len(y) - n_kept])
    scores = np.maximum(held[:, 0] - y[n_kept:], y[n_kept:] - held[:, 1])
    margin = np.sort(scores)[int(np.ceil(COVERAGE * (len(scores) + 1))) - 1]
    return bounds + np.array([-margin, margin])


MODELS = {
    "lightgbm": lightgbm,
    "boost": partial(intervals, cw.GradientBoosting),
    "forest": partial(intervals, cw.RandomForest),
    "cart": partial(intervals, cw.CART),
    "quantiles": quantiles,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--rows", type=int, help="the most rows to train on")
    parser.add_argument("--data", type=Path, default=DATA)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    tables = regression_tables(arguments.data)
    print(f"{'coverage, width, seconds':26}", *(f"{name:>22}" for name in arguments.models))
    for name in arguments.tables or tables:
        path, target = tables[name]
        X = pd.read_parquet(path).sample(frac=1, random_state=0)
        y = X.pop(target).to_numpy(float)
        end = min(len(y) * 2 // 3, arguments.rows or len(y))
        cells = []
        for model in arguments.models:
            start = time.process_time()
            low, high = MODELS[model](X[:end], y[:end], X[end:]).T
            covered = np.mean((low <= y[end:]) & (y[end:] <= high))
            seconds = time.process_time() - start
            cells.append(f"{covered:7.1%} {np.mean(high - low):9.4g} {seconds:4.1f}")
        print(f"{name:26}", *cells, flush=True)


if __name__ == "__main__":
    main()
