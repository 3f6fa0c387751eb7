"""A table of loans, of which a sixth go bad."""

import numpy as np
import polars as pl


def loans(n_rows=800, seed=0):
    rng = np.random.default_rng(seed)
    debt, late = rng.uniform(0, 1, n_rows).round(2), rng.poisson(0.5, n_rows)
    home = rng.choice(["owns", "rents"], n_rows)
    risk = 1 / (1 + np.exp(4.8 - 4 * debt - 0.7 * late - 0.5 * (home == "rents")))
    y = np.where(rng.random(n_rows) < risk, "bad", "good")
    return pl.DataFrame({"debt": debt, "late": late, "home": home, "y": y})
