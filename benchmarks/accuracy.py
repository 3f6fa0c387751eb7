"""Cross-validated log loss or RMSE at default settings, against the other libraries.

CatBoost needs about 15 minutes for each fold of soybean; --tables can leave that out.
"""

import argparse
import sys
import time
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
from at_defaults import FAMILIES
from sklearn.model_selection import KFold, StratifiedKFold
from suite import TUNING, problems
from timing import print_table, print_versions


class Result(NamedTuple):
    loss: float
    seconds: float  # of training, for one fold
    leaves: float


def cross_validated(contender, problem, n_folds, threads):
    X, y, n_classes = problem
    splitter = (StratifiedKFold if n_classes else KFold)(n_folds, shuffle=True, random_state=0)
    outputs, seconds, sizes = np.zeros((len(y), max(n_classes, 1))), 0.0, []
    for kept, held in splitter.split(X, y):
        start = time.perf_counter()
        predict, leaves = contender(X.iloc[kept], y[kept], n_classes, threads)
        seconds += (time.perf_counter() - start) / n_folds
        outputs[held] = np.reshape(predict(X.iloc[held]), (len(held), -1))
        sizes.append(leaves or 0)
    if n_classes:
        loss = -np.log(outputs[np.arange(len(y)), y].clip(1e-15)).mean()
    else:
        loss = np.sqrt(np.mean((outputs[:, 0] - y) ** 2))
    return Result(float(loss), seconds, float(np.median(sizes)))


def report(family, results):
    """`results` has each table's Result for each contender."""
    names = list(FAMILIES[family])
    # A flawless table has a loss of zero, which has no ratio.
    losses = np.array([[each.loss for each in row] for row in results.values()]).clip(1e-6)
    seconds = np.array([[each.seconds for each in row] for row in results.values()])
    ratios, is_tuned = losses / losses[:, 1:2], np.isin(list(results), TUNING)
    leaves = [row[0].leaves for row in results.values()]
    rows = [
        [
            table + " (tuning)" * (table in TUNING),
            *(f"{loss:.4g}" for loss in losses[index]),
            f"{ratios[index, 0]:.3f}",
            *(f"{each:.2f}" for each in seconds[index, :2]),
            f"{leaves[index]:,.0f}",
        ]
        for index, table in enumerate(results)
    ]
    header = ["", *names, "ratio", "our seconds", "theirs", "our leaves"]
    print_table(f"{family}: log loss or RMSE", header, rows)
    parts = {"all": ratios, "tuning": ratios[is_tuned], "confirming": ratios[~is_tuned]}
    figures = {
        f"geometric mean, {title}": np.exp(np.log(part).mean(axis=0))
        for title, part in parts.items()
        if len(part)
    }
    figures |= {"median": np.median(ratios, axis=0), "worst": ratios.max(axis=0)}
    if family != "tree":
        figures["training time"] = seconds.sum(axis=0) / seconds[:, 1].sum()
    rows = [[title, *(f"{each:.3f}" for each in row)] for title, row in figures.items()]
    print_table(f"{family}: relative to {names[1]}", ["", *names], rows)
    print(f"Our median number of leaves: {np.median(leaves):,.0f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds bench/ and classic/")
    parser.add_argument("--only", nargs="+", choices=FAMILIES, default=FAMILIES)
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print_versions("clearwood", "catboost", "lightgbm", "xgboost-cpu", "scikit-learn")
    suite = problems(arguments.data)
    for family in arguments.only:
        contenders = FAMILIES[family].values()
        for X, y, n_classes in (suite["crx"], suite["cpu"], suite["car"]):
            next(iter(contenders))(X, y, n_classes, 1)  # so that no table pays for compiling
        results = {}
        for name in arguments.tables or suite:
            given = suite[name], arguments.folds, arguments.threads
            results[name] = [cross_validated(each, *given) for each in contenders]
            print(family, name, *results[name], file=sys.stderr)
        report(family, results)
