"""Each learner at its defaults against a baseline, on tables as they are and made awkward.

A figure is the loss on untouched test rows over that of predicting the training rows' mean or class
shares: the Brier score for classes, and the squared error for numbers.
The last column is the target.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import polars as pl

import clearwood as cw

LEARNERS = (cw.CART, cw.RandomForest, cw.AdaBoost, cw.GradientBoosting, cw.C45, cw.ID3)
_SUFFIXES = (".parquet", ".arff", ".csv", ".data")


def variants(table, is_regression):
    target = table.columns[-1]
    yield "noise", table
    table = table.drop("noise")
    yield "clean", table
    yield "copies", pl.concat([table, table])
    if is_regression:
        values = table[target].cast(pl.Float64)
        yield "wild", table.with_columns(values.scatter(0, 1e4 * (values.abs().max() + 1)))


def relative_loss(model, training, test):
    actual, known = test[model.target].to_numpy(), training[model.target].to_numpy()
    if model.task == "regression":
        return np.mean((model.predict(test) - actual) ** 2) / np.mean((known.mean() - actual) ** 2)
    classes = np.array(model.classes, object)
    actual, shares = actual[:, None] == classes, (known[:, None] == classes).mean(axis=0)
    return ((model.predict_proba(test) - actual) ** 2).sum() / ((shares - actual) ** 2).sum()


def report(path, most_rows):
    table = cw.read_table(path)
    target = table.columns[-1]
    table = table.drop_nulls(target).sample(fraction=1, shuffle=True, seed=0)
    n_training = min(len(table) * 3 // 4, most_rows)
    codes = np.random.default_rng(0).integers(max(n_training // 8, 2), size=len(table))
    table = table.insert_column(0, pl.Series("noise", [f"c{code}" for code in codes]))
    training, test = table[:n_training], table[n_training:][:most_rows]
    task = cw.train(table, target, cw.CART(cp=1)).task
    for learner in LEARNERS if task == "classification" else LEARNERS[:4]:
        figures = []
        for name, rows in variants(training, task == "regression"):
            model = cw.train(rows, target, learner(), task=task)
            figures.append(f"{name} {relative_loss(model, training, test):.3f}")
        print(path.stem, learner.__name__, *figures, sep="\t", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of tables")
    parser.add_argument("--most-rows", type=int, default=5000, help="to train on, and to test on")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for path in sorted(arguments.data.rglob("*")):
        if path.suffix in _SUFFIXES:
            try:
                report(path, arguments.most_rows)
            except cw.ClearwoodError as error:
                print(path.stem, "refused", error, sep="\t", flush=True)
