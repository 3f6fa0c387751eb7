"""Seeded tables whose target follows the parts of dates, words, and combinations of columns."""

import numpy as np
import pandas as pd

FILLERS = ["the", "parcel", "came", "on", "time", "and", "was", "left", "at", "door", "Привет"]


def moments(rng, n_rows):
    """Over two years, on Berlin's clock."""
    minutes = pd.to_timedelta(rng.integers(730 * 1440, size=n_rows), "min")
    return pd.Series(pd.Timestamp("2022-01-01", tz="UTC") + minutes).dt.tz_convert("Europe/Berlin")


def notes(rng, words):
    """Each has its row's word among fillers, and a name that no other row has."""
    return [
        " ".join(filter(None, rng.permutation([*rng.choice(FILLERS, 4), word, f"zq{name}x"])))
        for word, name in zip(words, rng.permutation(10**5), strict=False)
    ]


def telling_table(n_rows=1200, seed=0):
    """With gaps. `remark` is useless unique text, and `w` is a weight."""
    rng = np.random.default_rng(seed)
    when, is_urgent = moments(rng, n_rows), rng.random(n_rows) < 0.3
    a, b = rng.normal(size=(2, n_rows)).round(3) + rng.normal(size=n_rows).round(3) * 3
    shop, item = rng.integers(70, size=n_rows), rng.integers(2, size=n_rows)
    y = 2 * (when.dt.day_of_week >= 5) + 2 * is_urgent + 2 * (a > b) + np.sin(shop**2) * (1 + item)
    table = pd.DataFrame(
        {
            "remark": notes(rng, [""] * n_rows),
            "when": when,
            "note": notes(rng, np.where(is_urgent, "URGENT!", "")),
            "a": a.round(3),
            "b": b.round(3),
            "shop": [f"s{each}" for each in shop],
            "item": np.array(["tea", "jam"])[item],
        }
    )
    table = table.mask(rng.random(table.shape) < 0.02)
    noise = rng.normal(size=n_rows) / 5
    return table.assign(w=rng.integers(1, 4, n_rows) / 2, y=(y + noise).round(3))


def kinds_in(model):
    return set(map(type, model.schema.formulas))


def sources_in(model):
    return {model.features[at] for each in model.schema.formulas for at in each.sources}
