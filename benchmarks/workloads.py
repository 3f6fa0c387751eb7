"""The ensemble benchmark's tables and tree shapes."""

from dataclasses import dataclass
from importlib.metadata import distribution

import numpy as np


@dataclass(frozen=True)
class Workload:
    title: str
    rows: int
    columns: int = 30
    classes: int = 2
    trees: int = 100
    leaves: int | None = None  # else depth 6, or for a forest no limit
    gaps: float = 0.0
    repeats: int = 1


BOOSTING = {
    "million": Workload("1M x 30 with gaps", 1_000_000, gaps=0.1),
    "small": Workload("5,000 x 30", 5_000, repeats=7),
    "wide": Workload("10,000 x 1,000", 10_000, columns=1000),
    "classes": Workload("100,000 x 30, 7 classes", 100_000, classes=7),
    "leaves": Workload("200,000 x 30, 255 leaves x 500 trees", 200_000, trees=500, leaves=255),
    "flights": Workload("nycflights13, 6 columns of categories", 0, repeats=2),
}
FOREST = Workload("100,000 x 30, 50 full trees", 100_000, trees=50)
N_TEST_ROWS = 50_000


def table_for(work):
    """(X, y, X_test, y_test). Twenty columns matter, through curves and pairs, under noise."""
    if not work.rows:
        return _flights()
    rng, n = np.random.default_rng(0), work.rows + N_TEST_ROWS
    X = rng.standard_normal((n, work.columns), np.float32)
    scores = rng.gumbel(size=(n, work.classes))
    for output in range(work.classes):
        for term in range(12):
            a, b = (X[:, index] for index in rng.choice(20, 2, replace=False))
            scores[:, output] += rng.normal() * (a, a * b, np.sin(2 * a), (a > 0.5) * b)[term % 4]
    for column in range(0, work.columns, 2) if work.gaps else ():
        X[rng.random(n) < work.gaps, column] = np.nan
    y = scores.argmax(axis=1)
    return X[: work.rows], y[: work.rows], X[work.rows :], y[work.rows :]


def skewed_table(rows=500_000):
    """Like `table_for`, with gaps in half of the columns. A third of the columns have a long tail,
    and another third are zero in most rows, as amounts and counts are."""
    X, y, X_test, y_test = table_for(Workload("", rows, gaps=0.1))
    for part in (X, X_test):
        part[:, 0::3] = np.exp(2 * part[:, 0::3])
        part[:, 1::3] = np.maximum(part[:, 1::3] - 0.5, 0)
    return X, y, X_test, y_test


def _flights():
    """Whether a flight from New York in 2013 arrived over 15 minutes late."""
    import pandas as pd

    path = distribution("nycflights13").locate_file("nycflights13/data/flights.csv.zip")
    flights = pd.read_csv(path).dropna(subset="arr_delay").sample(frac=1, random_state=0)
    words = ["carrier", "flight", "tailnum", "origin", "dest", "month"]
    numbers = ["day", "sched_dep_time", "sched_arr_time", "distance"]
    X = flights[words].astype(str).astype("category").join(flights[numbers].astype(float))
    y = (flights["arr_delay"] > 15).to_numpy(int)
    return X[N_TEST_ROWS:], y[N_TEST_ROWS:], X[:N_TEST_ROWS], y[:N_TEST_ROWS]
