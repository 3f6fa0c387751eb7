"""The accuracy benchmark's tables. Defaults are tuned on one half and confirmed on the other."""

import json
from typing import NamedTuple

import numpy as np
import pandas as pd

import clearwood as cw

TUNING = [
    "adult",
    "amazon-access",
    "ames",
    "bike-sharing",
    "breast-cancer",
    "california-housing",
    "car",
    "cpu",
    "credit-g",
    "diabetes",
    "employee-salaries",
    "gas-turbine",
    "hypothyroid",
    "letter",
    "magic",
    "online-shoppers",
    "open-payments",
    "pol",
    "segment",
    "sms-spam",
    "vote",
    "wine-quality",
]
# Their targets follow exact rules, so a loss can near zero and its ratio would swamp any mean.
NOISE_FREE = ["car", "mushroom", "tic-tac-toe"]
_FEWEST_ROWS = 200
_TASKS = ("regression", "binary", "multiclass")


class Problem(NamedTuple):
    X: pd.DataFrame  # floats, categories in sorted order, dates, and text as objects
    y: np.ndarray  # numbers, or classes counted from 0
    n_classes: int  # 0 in regression

    @property
    def is_plain(self):
        return self.X.select_dtypes(["datetime", object]).columns.empty


def problems(folder):
    """{name: Problem}, from the `index.json` of `bench/` and `raw/`, and the ARFF and C4.5 files
    under `classic/`."""
    found = {}
    listed = [
        (folder / "bench" / about["file"], about)
        for about in json.loads((folder / "bench/index.json").read_text())
    ]
    for name, about in json.loads((folder / "raw/index.json").read_text()).items():
        listed.append((folder / f"raw/{name}.parquet", about))
    for path, about in listed:
        if about["task"] in _TASKS:
            table = pd.read_parquet(path).drop(columns="PassengerId", errors="ignore")
            codes = about.get("categorical_stored_as_numbers", [])
            table = table.astype(dict.fromkeys(codes, str))
            found[path.stem] = _problem(table, about["task"] != "regression", about.get("text", []))
    for path in sorted([*folder.glob("classic/*.arff"), *folder.glob("classic/*/*.data")]):
        if len(table := cw.read_table(path)) >= _FEWEST_ROWS:
            found[path.stem] = _problem(table.to_pandas(), not table.dtypes[-1].is_numeric(), [])
    return found


def _problem(table, has_classes, text_columns):
    def typed(column):
        if pd.api.types.is_numeric_dtype(column):
            return column.astype(float)
        if pd.api.types.infer_dtype(column) in ("date", "datetime64"):
            return pd.to_datetime(column)
        column = column.astype(object)
        return column if column.name in text_columns else column.astype("category")

    X, y = table.iloc[:, :-1].dropna(axis=1, how="all"), table.iloc[:, -1]
    X = pd.DataFrame({f"x{index}": typed(column) for index, (_, column) in enumerate(X.items())})
    if not has_classes:
        return Problem(X, y.to_numpy(float), 0)
    classes, y = np.unique(y.astype(str), return_inverse=True)
    return Problem(X, y, len(classes))
