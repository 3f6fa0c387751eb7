"""Every operation at its defaults, through each interface, on a table and on a tenth of it."""

import argparse
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import polars as pl
from timing import best_times, print_table, print_versions

import clearwood as cw
from clearwood import estimators

LEARNERS = {"cart": cw.CART, "forest": cw.RandomForest, "boost": cw.GradientBoosting}


def command(*arguments):
    line = [sys.executable, "-m", "clearwood", *map(str, arguments)]
    return partial(subprocess.run, line, capture_output=True, check=True)


def operations(name, table, folder):
    """The last column must hold classes."""
    target, learner = table.columns[-1], LEARNERS[name]
    X, y = table.drop(target), table[target]
    data, saved = folder / "table.csv", folder / "model.cw"
    table.write_csv(data)
    model = cw.train(table, target, learner())
    estimator = getattr(estimators, f"{learner.__name__}Classifier")()
    return {
        "train": partial(cw.train, table, target, learner()),
        "predict": partial(model.predict, table),
        "explain 100 rows": lambda: model.explain(table[:100]).values,
        "importance": partial(model.importance, table),
        "rules": lambda: str(model.rules()),
        "report": partial(model.report, table, folder / "report.html"),
        "export SQL": model.to_sql,
        "save": partial(model.save, saved),
        "load": partial(cw.load, saved),
        "compare": partial(cw.compare, table, target, [learner()]),
        "estimator: fit": partial(estimator.fit, X, y),
        "estimator: predict": partial(estimator.predict, X),
        "command: train": command("train", data, "--target", target, "--model", name, "-o", saved),
        "command: predict": command("predict", saved, data),
        "command: explain a row": command("explain", saved, data, "--row", 1),
        "command: report": command("report", saved, data, "-o", folder / "report.html"),
    }


def seconds(name, table):
    with tempfile.TemporaryDirectory() as folder:
        times = best_times(operations(name, table, Path(folder)), 1)
    return {operation: each[0] for operation, each in times.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="a Parquet file whose last column has classes")
    whole = pl.read_parquet(parser.parse_args().table).sample(fraction=1, shuffle=True, seed=0)
    tenth = whole[: len(whole) // 10]
    warnings.simplefilter("ignore")
    print_versions("clearwood")
    columns = []
    for name in LEARNERS:
        seconds(name, tenth)  # compiles and loads the kernels
        columns.append((seconds(name, tenth), seconds(name, whole)))
    rows = [
        [
            operation,
            *(f"{small[operation]:.3f}, {large[operation]:.3f}" for small, large in columns),
        ]
        for operation in columns[0][0]
    ]
    print_table(f"seconds for {len(tenth):,} and {len(whole):,} rows", ["", *LEARNERS], rows)
