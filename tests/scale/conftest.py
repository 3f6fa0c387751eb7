import numpy as np
import pytest
from random_tables import random_table


@pytest.fixture(scope="session")
def awkward_table():
    """Gaps, weights, dates and IDs; a category, a class and a column that only some rows have."""

    def make(n_classes, n_rows=1200):
        table = random_table(3, n_rows, n_classes, most_categories=12).to_pandas()
        rng = np.random.default_rng(0)
        table["w"] = rng.random(n_rows) * (rng.random(n_rows) > 0.05)
        table["late"] = [None] * (n_rows - 100) + ["p", "q"] * 50
        table["when"] = np.datetime64("2024-01-01T00") + 24 * rng.integers(90, size=n_rows)
        table.loc[5, "when"] += np.timedelta64(1, "h")
        table["order_no"], table["serial"] = rng.permutation(n_rows) * 7, np.arange(n_rows)
        table["word"] = ["early"] * 30 + list(rng.choice(["b", "a", "c"], n_rows - 30))
        if n_classes:
            table.loc[n_rows - 9 :, "y"] = "A rare class"
        table.loc[::50, "y"] = None
        return table

    return make
