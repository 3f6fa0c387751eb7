"""Time and memory on tables of extreme shapes, for each learner at its defaults. Needs Linux.

Each learner gets a process for each case, and a small warm-up fit. Memory is the peak above what
the process held with the table loaded. Where cost follows the work, the full size costs about ten
times the tenth; with ten times the classes as well as the rows, up to a hundred times.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from measuring import alone, megabytes
from timing import print_table, print_versions

import clearwood as cw

LEARNERS = (cw.ID3, cw.C45, cw.CART, cw.RandomForest, cw.AdaBoost, cw.GradientBoosting)


def numbers(random, n_rows, n_columns):
    return pl.DataFrame(random.standard_normal((n_rows, n_columns)).round(3))


def with_two_classes(table, random, effect=0):
    signal = table[:, 0] + table[:, 1] * table[:, 2] + effect
    return table.with_columns(y=signal + random.logistic(size=len(table)) / 2 > 0)


def many_categories(random, n):
    """Each has a row, and as many rows again go mostly to a few."""
    codes = random.permutation(np.append(np.arange(n), (n * random.random(n) ** 4).astype(int)))
    table = numbers(random, 2 * n, 5).with_columns(item="item " + pl.Series(codes).cast(str))
    return with_two_classes(table, random, random.standard_normal(n)[codes])


def many_columns(random, n):
    return with_two_classes(numbers(random, 1000, n), random)


def many_classes(random, n):
    codes = random.permutation(10 * n) % n
    table = numbers(random, 10 * n, 10) + pl.DataFrame(random.normal(0, 2, (n, 10))[codes].round(3))
    return table.with_columns(y="class " + pl.Series(codes).cast(str))


def unique_target(random, n):
    return numbers(random, n, 5).with_columns(y="order " + pl.int_range(n).cast(str))


CASES = {
    "categories": ("A column of {:,} categories, in twice as many rows", many_categories, 100_000),
    "columns": ("{:,} columns of 1,000 rows", many_columns, 10_000),
    "classes": ("{:,} classes of 10 rows each", many_classes, 500),
    "unique": ("A text target that differs in each of {:,} rows", unique_target, 100_000),
}


def at_both_sizes(make, size, learner):
    warnings.simplefilter("ignore")
    random = np.random.default_rng(0)
    cw.train(many_categories(random, 100), "y", learner())
    tenth = measure(make(random, size // 10), learner)
    return *measure(make(random, size), learner), *tenth


def measure(table, learner):
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    before, start = megabytes("VmRSS"), time.perf_counter()
    try:
        leaves = f"{cw.train(table, 'y', learner()).n_leaves:,}"
    except cw.ClearwoodError:
        leaves = "refused"
    return f"{time.perf_counter() - start:.2f}", f"{megabytes('VmHWM') - before:.0f}", leaves


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES)
    print_versions("clearwood", "numba")
    for title, make, size in map(CASES.get, parser.parse_args().only):
        rows = [[each.title, *alone(at_both_sizes, make, size, each)] for each in LEARNERS]
        header = ["", "seconds", "peak MB", "leaves", "a tenth: seconds", "peak MB", "leaves"]
        print_table(title.format(size), header, rows)
