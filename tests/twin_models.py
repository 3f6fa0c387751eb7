"""A model with every kind of derived feature, and its twin on the same columns made by hand."""

import calendar
import math
import re
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache

import numpy as np
import polars as pl

import clearwood as cw
from clearwood.dataset.derived.formulas import (
    CalendarPart,
    CategoryTable,
    Contains,
    Length,
    Linear,
    Part,
    WordScore,
)
from clearwood.dataset.schema import Schema

INPUTS = ["when", "title", "a", "b", "c", "shop", "team"]
COMMON_TITLES = ["Chief cook", "clerk"]
WORDS = ["chief", "CHIEF,", "mischief", "cook", "senior", "of", "night"]
PAIRS = {("east", "red"): 1.5, ("west", "blue"): -2.0, (None, "red"): 0.5}
FORMULAS = {
    "weekday": CalendarPart((0,), Part.WEEKDAY),
    "month": CalendarPart((0,), Part.MONTH),
    "minutes": CalendarPart((0,), Part.TIME_OF_DAY),
    "chief": Contains((1,), ("chief",)),
    "length": Length((1,), ()),
    "words": WordScore((1,), ("cook", "senior"), "score", (3, -5)),
    "slant": Linear((2, 3, 4), (1, -2, 0.5), (-1, -1, -4), (1, 1, 1), (0, 0.5, 0)),
    "pair": CategoryTable((5, 6), "score", (1, 3, 7), (1.5, -2.0, 0.5)),
}
LEARNERS = {
    "cart": cw.CART(cp=0, max_depth=7),
    "forest": cw.RandomForest(n_estimators=25, max_depth=2, calendar=False, words=False),
    "boost": cw.GradientBoosting(n_estimators=25, calendar=False, words=False, combinations=False),
}


def terms_of(row):
    """Each number's term in "slant", from its centre."""
    limits = zip("abc", (1, -2, 0.5), (-1, -1, -4), (0, 0.5, 0), strict=True)
    return [
        0 if row[name] is None else weight * (min(max(row[name], low), 1) - centre)
        for name, weight, low, centre in limits
    ]


def by_hand(row):
    when, title = row["when"], row["title"] or ""
    words = re.findall(r"\w+", title.lower())
    return row | {
        "title": title if title in COMMON_TITLES else None,
        "weekday": when and calendar.day_name[when.weekday()],
        "month": when and calendar.month_name[when.month],
        "minutes": when and 60 * when.hour + when.minute,
        "chief": float("chief" in words),
        "length": len(title),
        "words": (3 * ("cook" in words) - 5 * ("senior" in words)) / math.sqrt(len(title) + 10),
        "slant": sum(terms_of(row)) - 1,
        "pair": PAIRS.get((row["shop"], row["team"]), 0.0),
    }


def with_columns_by_hand(table):
    rows = pl.DataFrame(list(map(by_hand, table.iter_rows(named=True))), infer_schema_length=None)
    days, months = pl.Enum(list(calendar.day_name)), pl.Enum(calendar.month_name[1:])
    return rows.cast({"weekday": days, "month": months})


def raw_table(seed, n_rows):
    rng = np.random.default_rng(seed)
    seconds = rng.integers(10**8, size=n_rows).tolist()
    rare = [" ".join([*rng.choice(WORDS, 3), f"secret{seed}x{at}"]) for at in range(n_rows)]
    columns = {
        "when": [datetime(1968, 6, 1) + timedelta(seconds=each) for each in seconds],
        "title": np.where(rng.random(n_rows) < 0.3, rng.choice(COMMON_TITLES, n_rows), rare),
        **{name: rng.normal(size=n_rows) for name in "abc"},
        "shop": rng.choice(["east", "west"], n_rows),
        "team": rng.choice(["blue", "red"], n_rows),
    }
    table = pl.DataFrame(columns).with_columns(
        pl.when(pl.Series(rng.random(n_rows) > 0.1)).then(name) for name in INPUTS
    )
    effects = with_columns_by_hand(table).select(
        pl.col("weekday").is_in(["Saturday", "Sunday"]) * 3,
        pl.col("month").is_in(["June", "July", "August"]) * 3,
        (pl.col("minutes") < 450) * 3,
        (pl.col("title") == "clerk") * 3,
        pl.col("chief") * 3,
        (pl.col("length") > 28) * 3,
        pl.col("words") * 3,
        "slant",
        "pair",
    )
    return table.with_columns(y=effects.sum_horizontal() + rng.normal(size=n_rows) / 5)


@cache
def twins(learner):
    """The same trees twice: on the derived features, and on the columns made by hand."""
    table = with_columns_by_hand(raw_table(0, 600))
    plain = cw.train(table, "y", LEARNERS[learner], features=[*INPUTS, *FORMULAS])
    inputs = list(plain.schema.inputs[: len(INPUTS)])
    inputs[1] = replace(inputs[1], is_text=True, is_free_text=True, omits_labels=True)
    schema = Schema(tuple(inputs), plain.schema.target, tuple(FORMULAS.values()))
    return cw.Model(replace(plain.ensemble, schema=schema), plain.origin), plain
