"""Seeded tables with ties, gaps and categories, whose target `y` depends on the features."""

import numpy as np
import polars as pl


def random_table(seed, n_rows=300, n_classes=2, gaps=0.1, most_categories=8, n_features=6):
    """With `n_classes=0` the target is a number."""
    rng = np.random.default_rng(seed)
    shared_cause = rng.normal(size=n_rows)
    columns, scores = {}, rng.normal(size=(n_rows, max(n_classes, 1)))
    for index in range(n_features):
        values = rng.uniform(0, 2) * shared_cause + rng.normal(size=n_rows)
        n_levels = rng.integers(2, most_categories + 1)
        levels = values.argsort().argsort() * n_levels // n_rows
        scores += rng.normal(size=(n_levels, scores.shape[1]))[levels]
        kind = rng.integers(3)
        if kind == 0:
            cells = [f"c{level:02}" for level in rng.permutation(n_levels)[levels]]
        else:
            cells = values.round(0 if kind == 1 else 2).tolist()
        missing = rng.random(n_rows) < gaps * rng.integers(3)
        missing[0] = False
        columns[f"x{index}"] = [
            None if gap else cell for cell, gap in zip(cells, missing, strict=True)
        ]
    y = [f"k{each}" for each in scores.argmax(axis=1)] if n_classes else scores[:, 0].round(3)
    return pl.DataFrame({**columns, "y": y})
