"""Ranking at default settings: NDCG@10 over folds of whole queries, and time at equal shapes.

python benchmarks/jobs/ranking.py [--libraries clearwood xgboost ...] [--parts ndcg time]
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import ndcg_score

import clearwood as cw

DATA = Path(__file__).resolve().parents[3] / "shared/data"
N_FOLDS = 5
ROUNDS, DEPTH = 100, 6

# Each of these trains on rows that are sorted by query, and gives a function that scores new rows.


def clearwood(X, y, query, is_shaped):
    shape = {"n_estimators": ROUNDS, "max_depth": DEPTH} if is_shaped else {}
    return cw.train(X, y, cw.GradientBoosting(n_jobs=1, **shape), query=query).predict


def xgboost(X, y, query, is_shaped):
    from xgboost import XGBRanker

    shape = {"n_estimators": ROUNDS, "max_depth": DEPTH, "learning_rate": 0.1} if is_shaped else {}
    return XGBRanker(n_jobs=1, **shape).fit(X, y, qid=query).predict


def lightgbm(X, y, query, is_shaped):
    from lightgbm import LGBMRanker

    shape = {"n_estimators": ROUNDS, "max_depth": DEPTH, "num_leaves": 2**DEPTH}
    model = LGBMRanker(n_jobs=1, verbose=-1, **shape if is_shaped else {})
    return model.fit(X, y, group=np.unique(query, return_counts=True)[1]).predict


def catboost(X, y, query, is_shaped):
    from catboost import CatBoostRanker

    shape = {"iterations": ROUNDS, "depth": DEPTH} if is_shaped else {}
    model = CatBoostRanker(thread_count=1, verbose=0, allow_writing_files=False, **shape)
    return model.fit(X, y, group_id=query).predict


LIBRARIES = {each.__name__: each for each in (clearwood, xgboost, lightgbm, catboost)}


def mean_ndcg(library, X, y, query):
    scores = np.empty(len(y))
    fold_of = np.random.default_rng(0).permutation(query.max() + 1)[query] % N_FOLDS
    for fold in range(N_FOLDS):
        kept = fold_of != fold
        scores[~kept] = library(X[kept], y[kept], query[kept], False)(X[~kept])
    lists = [query == each for each in np.unique(query[y > 0])]
    return np.mean(
        [ndcg_score([2 ** y[own] - 1], [scores[own]], k=10) for own in lists if own.sum() > 1]
    )


def seconds(library, X, y, query):
    library(X[:500], y[:500], query[:500], True)
    start = time.process_time()
    library(X, y, query, True)
    return time.process_time() - start


def generated(n_queries=1000, size=60, width=40):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_queries * size, width))
    merit = X[:, :8].sum(axis=1) / 3 + X[:, 8] * X[:, 9] / 2 + rng.normal(size=len(X))
    return X, merit.clip(0, 4).astype(int), np.arange(len(X)) // size


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--libraries", nargs="+", choices=LIBRARIES, default=list(LIBRARIES))
    parser.add_argument("--parts", nargs="+", choices=["ndcg", "time"], default=["ndcg", "time"])
    parser.add_argument("--data", type=Path, default=DATA)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    table = pd.read_parquet(arguments.data / "raw/lightgbm-rank.parquet")
    table = table.sort_values("query", kind="stable")
    query = pd.factorize(table.pop("query"))[0]
    y = table.pop("relevance").to_numpy(int)
    real = table.to_numpy(float), y, query
    for name in arguments.libraries:
        library = LIBRARIES[name]
        line = f"{name:10}"
        if "ndcg" in arguments.parts:
            start = time.process_time()
            line += f"  NDCG@10 {mean_ndcg(library, *real):.4f}"
            line += f" in {(time.process_time() - start) / N_FOLDS:.2f} s a fold."
        if "time" in arguments.parts:
            line += f"  At equal shapes: {seconds(library, *real):.2f} s,"
            line += f" and {seconds(library, *generated()):.2f} s on 60,000 generated rows."
        print(line, flush=True)


if __name__ == "__main__":
    main()
