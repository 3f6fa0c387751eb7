"""Every export adds the exposure or offset, and none answers for a row with a wrong one."""

import numpy as np
import polars as pl
import pytest
from export_engines import answers_of
from policies import policies

import clearwood as cw


def trained(target, **roles):
    learner = cw.GradientBoosting(n_estimators=3, max_depth=2)
    return cw.train(policies(300), target, learner, features=["age", "region"], **roles)


@pytest.mark.parametrize(
    ("target", "role"), [("claims", "exposure"), ("size", "offset"), ("claimed", "offset")]
)
def test_exports_agree(agrees, target, role):
    model = trained(target, **{role: "years"})
    frame = policies(40, seed=1).select(model.features)
    agrees(model, frame)
    agrees(model, frame.cast({"years": pl.Float32}))


def test_a_wrong_exposure_gets_no_answer(engine, request):
    model = trained("claims", exposure="years")
    frame = policies(4).select(model.features).with_columns(years=pl.Series([None, 0.0, -1.0, 1.0]))
    if engine == "python":
        module = {}
        exec(model.to_python(), module)
        for row in frame.head(3).to_dicts():
            with pytest.raises(ValueError, match="must be above 0"):
                module["predict"](row)
    elif engine == "onnx":
        import onnxruntime

        feeds = {name: frame[name].to_numpy() for name in frame.columns}
        feeds["age"] = feeds["age"].astype(float)
        (found,) = onnxruntime.InferenceSession(model.to_onnx()).run(None, feeds)
        assert np.isnan(found).tolist() == [True, True, True, False]
    else:
        postgres = request.getfixturevalue("postgres") if "postgres" in engine else None
        found = answers_of(engine, model, frame, postgres).predictions
        assert [each is None for each in found] == [True, True, True, False]
