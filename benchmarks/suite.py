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
    "breast-cancer",
    "california-housing",
    "car",
    "cpu",
    "credit-g",
    "diabetes",
    "hypothyroid",
    "segment",
    "vote",
    "wine-quality",
]
_FEWEST_ROWS = 200


class Problem(NamedTuple):
    X: pd.DataFrame  # floats, and categories in sorted order
    y: np.ndarray  # numbers, or classes counted from 0
    n_classes: int  # 0 in regression


def problems(folder):
    """{name: Problem}, from `bench/index.json` and the ARFF and C4.5 files under `classic/`."""
    found = {}
    for about in json.loads((folder / "bench/index.json").read_text()):
        table = pd.read_parquet(folder / "bench" / about["file"])
        table = table.astype(dict.fromkeys(about["categorical_stored_as_numbers"], str))
        found[about["name"]] = _problem(table, about["task"] != "regression")
    for path in sorted([*folder.glob("classic/*.arff"), *folder.glob("classic/*/*.data")]):
        if len(table := cw.read_table(path)) >= _FEWEST_ROWS:
            found[path.stem] = _problem(table.to_pandas(), not table.dtypes[-1].is_numeric())
    return found


def _problem(table, has_classes):
    X, y = table.iloc[:, :-1].dropna(axis=1, how="all"), table.iloc[:, -1]
    X = pd.DataFrame(
        {
            f"x{index}": column.astype(float)
            if pd.api.types.is_numeric_dtype(column)
            else column.astype(object).astype("category")
            for index, (_, column) in enumerate(X.items())
        }
    )
    if not has_classes:
        return Problem(X, y.to_numpy(float), 0)
    classes, y = np.unique(y.astype(str), return_inverse=True)
    return Problem(X, y, len(classes))
