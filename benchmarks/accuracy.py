"""Cross-validated log loss or RMSE at default settings, against the other libraries.

Clearwood gets each table as it is. The others get hand-made columns for its dates and text, and the
time to make those is not counted.
"""

import argparse
import sys
import time
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
from at_defaults import FAMILIES
from hand_made import with_hand_made_columns
from sklearn.model_selection import KFold, StratifiedKFold
from suite import NOISE_FREE, TUNING, problems
from timing import print_table, print_versions

_ROWS_FOR_ONE_FOLD = 10_000  # One fold of such a table has rows enough to score.
_TOO_SLOW = {("boosting", "soybean")}  # CatBoost needs about 15 minutes for each fold.


class Result(NamedTuple):
    loss: float
    seconds: float  # of training, for one fold
    leaves: float


def splits_of(problem, n_folds, seed=0):
    X, y, n_classes = problem
    splitter = (StratifiedKFold if n_classes else KFold)(n_folds, shuffle=True, random_state=seed)
    return list(splitter.split(X, y))[: 1 if len(y) >= _ROWS_FOR_ONE_FOLD else None]


def cross_validated(contender, problem, splits, threads, is_peer):
    X, y, n_classes = problem
    losses, seconds, sizes = [], [], []
    for kept, held in splits:
        training, held_out = X.iloc[kept], X.iloc[held]
        if is_peer and not problem.is_plain:
            training, held_out = with_hand_made_columns(training, y[kept], held_out)
        start = time.perf_counter()
        predict, leaves = contender(training, y[kept], n_classes, threads)
        seconds.append(time.perf_counter() - start)
        sizes.append(leaves or 0)
        outputs = np.reshape(predict(held_out), (len(held), -1))
        if n_classes:
            losses.append(-np.log(outputs[np.arange(len(held)), y[held]].clip(1e-15)))
        else:
            losses.append((outputs[:, 0] - y[held]) ** 2)
    loss = np.concatenate(losses).mean() ** (1 if n_classes else 0.5)
    return Result(float(loss), float(np.mean(seconds)), float(np.median(sizes)))


def geometric_mean(values):
    return np.exp(np.log(values).mean(axis=0))


def report(family, results, suite):
    """`results` has each table's Result for each contender."""
    names = list(FAMILIES[family])
    # A flawless table has a loss of zero, which has no ratio.
    losses = np.array([[each.loss for each in row] for row in results.values()]).clip(1e-6)
    seconds = np.array([[each.seconds for each in row] for row in results.values()])
    ratios, speeds = losses / losses[:, 1:2], seconds[:, 1:2] / seconds
    leaves = [row[0].leaves for row in results.values()]
    rows = [
        [
            table + " (tuning)" * (table in TUNING),
            *(f"{loss:.4g}" for loss in losses[index]),
            f"{ratios[index, 0]:.3f}",
            *(f"{each:.2f}" for each in seconds[index, :2]),
            f"{speeds[index, 0]:.1f}",
            f"{leaves[index]:,.0f}",
        ]
        for index, table in enumerate(results)
    ]
    header = ["", *names, "ratio", "our seconds", "theirs", "speed", "our leaves"]
    print_table(f"{family}: log loss or RMSE", header, rows)

    is_noisy = ~np.isin(list(results), NOISE_FREE)
    is_tuned = np.isin(list(results), TUNING)
    is_plain = np.array([suite[table].is_plain for table in results])
    figures = {}
    for kind, is_kind in {"plain": is_noisy & is_plain, "dates or text": ~is_plain}.items():
        halves = {"": is_kind, ", tuning": is_kind & is_tuned, ", confirming": is_kind & ~is_tuned}
        for half, chosen in halves.items():
            if chosen.any():
                figures[f"loss, {kind}{half}"] = geometric_mean(ratios[chosen])
        figures[f"worst loss, {kind}"] = ratios[is_kind].max(axis=0, initial=0)
    if family != "tree" and is_noisy.any():
        figures["speed"] = geometric_mean(speeds[is_noisy])
        figures["median speed"] = np.median(speeds[is_noisy], axis=0)
        figures["worst speed"] = speeds.min(axis=0)
    rows = [[title, *(f"{each:.3f}" for each in row)] for title, row in figures.items()]
    print_table(f"{family}: geometric means, relative to {names[1]}", ["", *names], rows)
    print(f"Our median number of leaves: {np.median(leaves):,.0f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds bench/, raw/ and classic/")
    parser.add_argument("--only", nargs="+", choices=FAMILIES, default=FAMILIES)
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--folds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print_versions("clearwood", "catboost", "lightgbm", "xgboost-cpu", "scikit-learn")
    suite = problems(arguments.data)
    for family in arguments.only:
        contenders = list(FAMILIES[family].values())
        for name in ("crx", "cpu", "car", "sms-spam"):
            contenders[0](*suite[name], 1)  # so that no table pays for compiling
        results = {}
        for name in arguments.tables or [each for each in suite if (family, each) not in _TOO_SLOW]:
            given = suite[name], splits_of(suite[name], arguments.folds), arguments.threads
            results[name] = [
                cross_validated(each, *given, is_peer=each is not contenders[0])
                for each in contenders
            ]
            print(family, name, *results[name], file=sys.stderr)
        report(family, results, suite)
