"""Peak memory of `clearwood predict` on a file and on one ten times as long.

python benchmarks/scoring.py [--rows 1000000]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from timing import print_table, print_versions

ROWS_PER_PART = 100_000
# What is read, and what is written. A pipe is CSV on standard input and output.
ROUTES = [("csv", "csv"), ("csv", "parquet"), ("parquet", "parquet"), ("pipe", "pipe")]


def part(seed):
    import numpy as np
    import polars as pl

    rng, n = np.random.default_rng(seed), ROWS_PER_PART
    x = rng.normal(size=(5, n)).round(4)
    return pl.DataFrame(
        {
            "id": np.arange(n) + seed * n,
            **{f"x{at}": np.where(rng.random(n) < 0.05, np.nan, each) for at, each in enumerate(x)},
            "city": rng.choice([f"city {at}" for at in range(50)], n),
            "day": np.datetime64("2020-01-01") + rng.integers(1500, size=n),
            "y": np.where(x[0] * x[1] + x[2] + rng.logistic(size=n) > 0, "yes", "no"),
        },
        nan_to_null=True,
    )


def prepare(folder, sizes):
    import polars as pl

    import clearwood as cw

    model = cw.train(part(0).drop("id"), "y", cw.GradientBoosting(n_estimators=50))
    model.save(folder / "model.cw")
    model.predict(part(0))  # so that no measured run compiles
    parts = [folder / f"part{seed}" for seed in range(-(-max(sizes) // ROWS_PER_PART))]
    for seed, path in enumerate(parts):
        part(seed).write_parquet(path)
    for size in sizes:
        pl.scan_parquet(parts).head(size).sink_csv(folder / f"{size}.csv")
        pl.scan_parquet(parts).head(size).sink_parquet(folder / f"{size}.parquet")


def score(folder, size, source, result):
    """Peak megabytes, and seconds."""
    command = [sys.executable, "-m", "clearwood", "predict", "model.cw"]
    command += ["-"] if source == "pipe" else [f"{size}.{source}", "-o", f"out.{result}"]
    with (folder / f"{size}.csv").open("rb") as rows, (folder / "piped").open("wb") as piped:
        start = time.perf_counter()
        process = subprocess.Popen(
            [*command, "--proba", "--keep", "id"], cwd=folder, stdin=rows, stdout=piped
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(process.returncode)
    return usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3), time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the shorter file")
    short = parser.parse_args().rows
    sizes, rows = (short, 10 * short), []
    print_versions("clearwood", "polars")
    with tempfile.TemporaryDirectory() as name:
        # In a process of its own, because a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(prepare, Path(name), sizes).result()
        for route in ROUTES:
            (few, _), (many, seconds) = (score(Path(name), size, *route) for size in sizes)
            figures = f"{few:.0f}", f"{many:.0f}", f"{many / few:.2f}", f"{sizes[1] / seconds:,.0f}"
            rows.append([" to ".join(route), *figures])
    header = ["", *(f"MB, {size:,} rows" for size in sizes), "ratio", "rows a second"]
    print_table("Peak memory of predict --proba --keep id, 7 features, 50 rounds", header, rows)


if __name__ == "__main__":
    main()
