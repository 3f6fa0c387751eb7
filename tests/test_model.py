"""The public face of a model."""

import inspect

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import clearwood as cw


def test_every_public_method_is_documented():
    public = {name: each for name, each in vars(cw.Model).items() if not name.startswith("_")}
    assert [name for name, each in public.items() if not inspect.getdoc(each)] == []


def test_a_dask_frame_is_predicted_lazily_and_bad_arguments_are_refused_at_once():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["x", "y"])
    model = cw.train(table, "y", cw.RandomForest(n_estimators=3))
    frame = dd.from_pandas(table, npartitions=2)
    lazy = model.predict_quantiles(table=frame, quantiles=[0.1, 0.9])
    expected = model.predict_quantiles(table, [0.1, 0.9])
    assert np.array_equal(lazy.compute(scheduler="sync"), expected)
    with pytest.raises(cw.ClearwoodError, match="from 0 to 1"):
        model.predict_quantiles(frame, [2])
    with pytest.raises(cw.ClearwoodError, match="no class probabilities"):
        model.predict_proba(frame)
