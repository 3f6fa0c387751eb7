"""The public face of a model."""

import inspect
from dataclasses import replace

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import clearwood as cw
from clearwood.dataset.derived.formulas import Linear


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


@pytest.mark.parametrize("target", [[1.5, 2.5, 4.5, 9.5], ["a", "a", "b", "b"]])
@pytest.mark.parametrize("method", ["to_sql", "to_python", "to_onnx", "explain"])
def test_an_unknown_link_is_never_taken_for_another(method, target):
    table = {"x": [1.0, 2.0, 3.0, 4.0], "y": target}
    task = "classification" if "a" in target else "regression"
    trained = cw.train(table, "y", cw.CART(pruning="none"), features=["x"], task=task)
    model = cw.Model(replace(trained.ensemble, link="probit"), trained.origin)
    with pytest.raises(AssertionError, match="probit"):
        model.explain(table) if method == "explain" else getattr(model, method)()


def test_a_derived_feature_is_listed_apart_and_credited_to_its_input():
    table = {"x": [1.0, 2.0, 3.0, 4.0], "z": [0.0] * 4, "y": ["a", "a", "b", "b"]}
    trained = cw.train(table, "y", cw.CART(pruning="none"), features=["z", "x"])
    (tree,) = trained.ensemble.trees
    tests = tree.tests.copy()
    tests["feature"] = 2
    formula = Linear((trained.features.index("x"),), (1,), (0,), (9,), (2,))
    schema = replace(trained.schema, formulas=(formula,))
    ensemble = replace(trained.ensemble, schema=schema, trees=(tree._replace(tests=tests),))
    model = cw.Model(ensemble, trained.origin)
    assert (model.features, model.derived_features) == (trained.features, ["1 × x"])
    assert (trained.derived_features, trained.formulas()) == ([], {})
    assert "1 × x <= 2.5" in model.to_text()
    assert model.importance(method="gain").table.rows() == [("x", 1.0), ("z", 0.0)]
