"""Boosting, forests and prediction against the C++ libraries. Needs Linux, for peak memory.

Each fit runs in a process of its own, after a small warm-up fit. Its time includes binning and
conversion, and its memory is the peak above what the process held with the input loaded.
"""

import argparse
import warnings
from dataclasses import replace
from functools import partial

from contenders import BOOSTERS, FORESTS, log_loss
from measuring import alone, measured
from timing import best_times, print_table, print_versions
from workloads import BOOSTING, FOREST, Workload, table_for


def measure(contender, work, threads):
    warnings.simplefilter("ignore")
    X, y, X_test, y_test = table_for(work)
    contender(replace(work, trees=2), X[:3000], y[:3000], threads)
    job = partial(contender, work, X, y, threads)
    return measured(job, partial(log_loss, X=X_test, y=y_test), work.repeats)


def training(title, contenders, work, threads):
    results = {name: alone(measure, each, work, threads) for name, each in contenders.items()}
    ours = results["Clearwood"]
    rows = [
        [name, f"{seconds:.2f}", f"{seconds / ours[0]:.1f}", f"{loss:.4f}", f"{memory:.0f}"]
        for name, (seconds, memory, loss) in results.items()
    ]
    header = ["", "seconds", "x ours", "test log loss", "peak MB"]
    print_table(f"{title}, {work.title}, threads: {threads}", header, rows)


def prediction(contenders, threads):
    work = Workload("", 100_000, gaps=0.1)
    X, y, _, _ = table_for(work)
    batch = table_for(replace(work, rows=500_000))[0]
    models = {
        name: each(work, X, y, threads) for name, each in contenders.items() if " " not in name
    }
    rows = [batch[index : index + 1].astype(float) for index in range(2000)]

    def one_by_one(predict):
        for row in rows:
            predict(row)

    batches = best_times({name: partial(each, batch) for name, each in models.items()}, 3)
    singles = best_times({name: partial(one_by_one, each) for name, each in models.items()}, 3)
    table = [
        [
            name,
            f"{batches[name][0]:.3f}",
            f"{batches[name][0] / batches['Clearwood'][0]:.1f}",
            f"{singles[name][0] / len(rows) * 1e6:.1f}",
            f"{singles[name][0] / singles['Clearwood'][0]:.1f}",
        ]
        for name in models
    ]
    header = ["", "500,000 rows, seconds", "x ours", "one row, microseconds", "x ours"]
    print_table(f"Prediction, 100 trees of depth 6, threads: {threads}", header, table)


def scaling(threads):
    rows, previous = [], None
    for n_rows in (100_000, 1_000_000, 10_000_000):
        work = replace(BOOSTING["million"], rows=n_rows, trees=30)
        seconds, memory, _ = alone(measure, BOOSTERS["Clearwood"], work, threads)
        rows.append(
            [
                f"{n_rows:,}",
                f"{seconds:.2f}",
                f"{seconds / (previous or seconds):.1f}",
                f"{memory:.0f}",
            ]
        )
        previous = seconds
    print_table(
        f"Scaling, 30 rounds, threads: {threads}",
        ["rows", "seconds", "x the last", "peak MB"],
        rows,
    )


if __name__ == "__main__":
    parts = [*BOOSTING, "forest", "prediction", "scaling"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--peers", nargs="*", default=[*BOOSTERS, *FORESTS])
    arguments = parser.parse_args()
    boosters, forests = (
        {name: each for name, each in group.items() if name in ("Clearwood", *arguments.peers)}
        for group in (BOOSTERS, FORESTS)
    )
    print_versions("clearwood", "xgboost-cpu", "lightgbm", "catboost", "scikit-learn", "ydf")
    for part in arguments.only:
        for n_threads in arguments.threads:
            if part in BOOSTING:
                training("Boosting", boosters, BOOSTING[part], n_threads)
            elif part == "forest":
                training("Forest", forests, FOREST, n_threads)
            elif part == "prediction":
                alone(prediction, boosters, n_threads)
            else:
                scaling(n_threads)
