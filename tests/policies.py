"""A table of insurance policies, whose claims are in proportion to their years."""

import numpy as np
import polars as pl

INPUTS = ["age", "years", "power", "region"]


def policies(n_rows=1500, seed=0):
    rng = np.random.default_rng(seed)
    age, power = rng.integers(18, 80, n_rows), rng.integers(1, 30, n_rows)
    region = rng.choice(["north", "south", "west"], n_rows)
    years = rng.uniform(0.1, 4, n_rows)
    rate = np.exp(-1 + 0.9 * (age < 30) + power / 30 + 0.4 * (region == "south"))
    claims = rng.poisson(rate * years)
    columns = {"age": age, "years": years, "power": power, "region": region, "rate": rate}
    columns |= {"log_years": np.log(years), "claims": claims, "claimed": claims > 0}
    columns |= {"cost": rng.gamma(2 * claims, 3.0), "size": rng.gamma(2, 5 * rate * years)}
    return pl.DataFrame(columns)
