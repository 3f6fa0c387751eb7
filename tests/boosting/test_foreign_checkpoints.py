"""A checkpoint is carried on only by the fit that wrote it."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

import clearwood as cw
from clearwood.boosting.booster import Booster

ROWS = np.arange(200)
TABLE = {"x": np.sin(ROWS), "y": 100 * np.sin(ROWS) + np.cos(7 * ROWS)}


def with_dead_zone(width):
    return lambda target, raw: ((raw - target) * (abs(raw - target) > width), 1.0)


def fitted(path, roles=None, **options):
    learner = cw.GradientBoosting(n_estimators=3, **options)
    return cw.train(TABLE, "y", learner, checkpoint=path, **roles or {})


def swapped(values):
    return values[[1, 0, *ROWS[2:]]]


STOPPING = {"validation_fraction": 0.3}
PAIRS = {
    "a list": ({"monotonic_cst": [-1]}, {"monotonic_cst": [1]}),
    "an array": ({"monotonic_cst": np.array([0])}, {"monotonic_cst": np.array([1])}),
    "a closure": tuple({"loss": with_dead_zone(each), "base_score": 500} for each in (0.5, 2)),
    "a hessian": tuple({"loss": lambda y, raw, h=each: (raw - y, h)} for each in (1.0, 2.0)),
    "weights": tuple({"roles": {"weight": np.full(200, each)}} for each in (1.0, 2.0)),
    "groups": tuple({"roles": {"group": ROWS // each}, **STOPPING} for each in (4, 5)),
    "held-out rows": tuple(
        {"roles": {"validation": each}} for each in (TABLE, TABLE | {"y": swapped(TABLE["y"])})
    ),
}


@pytest.mark.parametrize("pair", PAIRS)
def test_another_fit_is_refused_and_the_same_one_resumes(pair, tmp_path, monkeypatch):
    (first, second), path = PAIRS[pair], tmp_path / "progress"
    model = fitted(path, **first)
    with pytest.raises(cw.ClearwoodError, match="other options"):
        fitted(path, **second)
    # Only the small booster that calibrates the intervals, which has one feature more, may run.
    run = Booster.run

    def only_for_intervals(booster, n_rounds):
        assert len(booster._dataset.schema.features) > len(model.features)
        return run(booster, n_rounds)

    monkeypatch.setattr(Booster, "run", only_for_intervals)
    assert pickle.dumps(fitted(path, **first)) == pickle.dumps(model)


def test_an_equal_function_resumes_in_a_new_process(tmp_path):
    fitted(path := tmp_path / "progress", loss=with_dead_zone(2), monotonic_cst=[1])
    program = (
        f"import runpy; own = runpy.run_path({__file__!r}); "
        f"own['fitted']({str(path)!r}, loss=own['with_dead_zone'](2), monotonic_cst={{'x': 1}})"
    )
    subprocess.run([sys.executable, "-c", program], check=True, timeout=120)
