"""A model whose trees may test a formula of every kind, on the columns of the saved models."""

from dataclasses import replace
from functools import cache

from ensemble.format_1.make import HERE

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
from clearwood.dataset.roles.roles import Roles
from clearwood.ensemble.model_file import to_bytes
from clearwood.ensemble.origin import Origin
from clearwood.fitting.datasets import examples_for
from clearwood.fitting.fitters import FitContext, run_fitter

INPUTS = ["size", "grade", "颜色", "is new", "day", "instant"]
FORMULAS = (
    CalendarPart((4,), Part.WEEKDAY),
    CalendarPart((5,), Part.TIME_OF_DAY),
    Linear((0, 1), (1.0, 0.05), (-2.0, 0.0), (2.0, 20.0), (0.0, 10.0)),
    CategoryTable((2, 3), "score", (0, 4, 10), (1.0, -0.5, 2.0)),
    Contains((2,), ("青绿",)),
    Length((2,), ()),
    WordScore((2,), ("brien", "plain", "绿"), "score", (900, 700, -5)),
)


@cache
def derived_model():
    """The content of its file."""
    learner = cw.GradientBoosting(n_estimators=6, max_depth=3, colsample_bynode=0.3, words=True)
    roles = Roles(target="amount", features=INPUTS, text=["颜色"])
    rows = examples_for(learner, HERE / "training.csv", roles).for_training()
    rows = rows.under(replace(rows.schema, formulas=FORMULAS))
    ensemble = run_fitter(learner, rows, FitContext()).ensemble
    return to_bytes(ensemble, Origin(learner.title, {}, {}, rows=rows.n_rows))
