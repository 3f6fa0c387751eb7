"""Exact SHAP values against XGBoost's pred_contribs and the shap package.

Each library explains a model that it trained to the same shape. Clearwood's time is that of
`explain` on a model that has explained nothing yet.
"""

import argparse
import warnings
from functools import partial

import numpy as np
import shap
import xgboost
from sklearn.ensemble import RandomForestClassifier
from timing import best_times, print_table, print_versions
from workloads import Workload, table_for

import clearwood as cw
from clearwood.model import Model


def ours(model, rows, threads):
    explanation = Model(model.ensemble, model.origin, threads).explain(rows)
    return explanation.values.sum(axis=1) + explanation.base


def boosters(depth, n_rows, threads):
    X, y, X_test, _ = table_for(Workload("", 100_000, gaps=0.1))
    rows, shape = X_test[:n_rows], {"max_depth": depth, "reg_lambda": 1, "min_child_weight": 1}
    model = cw.train(X, y, cw.GradientBoosting(n_estimators=100, learning_rate=0.1, **shape))
    options = {"eta": 0.1, "objective": "binary:logistic", "nthread": threads, **shape}
    peer = xgboost.train(options, xgboost.DMatrix(X, y), 100)
    table = xgboost.DMatrix(rows)
    return f"100 boosted trees of depth {depth}, {n_rows:,} rows", {
        "Clearwood": (partial(ours, model, rows, threads), model.predict_raw(rows), model.n_leaves),
        "XGBoost": (
            lambda: peer.predict(table, pred_contribs=True).sum(axis=1),
            peer.predict(table, output_margin=True),
            sum(tree.count("leaf") for tree in peer.get_dump()),
        ),
    }


def forests(threads):
    X, y, X_test, _ = table_for(Workload("", 20_000))
    rows, shape = X_test[:96], {"n_estimators": 20, "min_samples_leaf": 1, "max_features": "sqrt"}
    model = cw.train(X, y, cw.RandomForest(**shape))
    peer = RandomForestClassifier(**shape, random_state=0).fit(X, y)
    explainer = shap.TreeExplainer(peer)
    return "20 full trees on 20,000 rows, 96 rows (shap has one thread)", {
        "Clearwood": (partial(ours, model, rows, threads), model.predict_raw(rows), model.n_leaves),
        "shap": (
            lambda: explainer.shap_values(rows).sum(axis=1) + explainer.expected_value,
            peer.predict_proba(rows),
            sum(tree.get_n_leaves() for tree in peer.estimators_),
        ),
    }


def chain(threads):
    X = np.arange(3000.0)[:, None]
    model = cw.train(X, np.arange(3000) % 2, cw.CART(pruning="none"), features=["x0"])
    return "A chain 3,000 deep, 3,000 rows", {
        "Clearwood": (partial(ours, model, X, threads), model.predict_raw(X), model.n_leaves)
    }


def report(title, contenders, threads):
    results = best_times({name: job for name, (job, _, _) in contenders.items()}, 3)
    rows = [
        [
            name,
            f"{contenders[name][2]:,}",
            f"{seconds:.3f}",
            f"{seconds / results['Clearwood'][0]:.1f}",
            f"{np.abs(sums - contenders[name][1]).max():.0e}",
        ]
        for name, (seconds, sums) in results.items()
    ]
    header = ["", "leaves", "seconds", "x ours", "sums off by"]
    print_table(f"{title}, threads: {threads}", header, rows)


if __name__ == "__main__":
    parts = {
        "boosting": partial(boosters, 6, 5_000),
        "deep": partial(boosters, 12, 500),
        "forest": forests,
        "chain": chain,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print_versions("clearwood", "xgboost-cpu", "shap")
    for part in arguments.only:
        for n_threads in arguments.threads:
            report(*parts[part](n_threads), n_threads)
