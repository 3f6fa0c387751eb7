"""Every route that takes new rows checks them against those of training."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest

import clearwood as cw

pytestmark = pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")
STUMP = cw.CART(pruning="none", max_depth=1)


def saved(path, spelling, rates=range(1, 40)):
    rows = (f"{spelling.format(rate)},{'high' if rate > 20 else 'low'}\n" for rate in rates)
    path.write_text("rate,y\n" + "".join(rows))
    return path


@pytest.mark.parametrize(("old", "new"), [("{}%", "{}"), ("{}", "{}%")])
@pytest.mark.parametrize(
    "use",
    [
        lambda model, old, new: model.predict(new),
        lambda model, old, new: model.explain(new),
        lambda model, old, new: model.importance(new),
        lambda model, old, new: model.partial_dependence(new, "rate"),
        lambda model, old, new: model.report(new, new.with_suffix(".html")),
        lambda model, old, new: cw.evaluate(model, new),
        lambda model, old, new: cw.train(old, "y", cw.GradientBoosting(), validation=new),
    ],
)
def test_a_file_on_the_other_scale_is_refused(tmp_path, old, new, use):
    old, new = saved(tmp_path / "old.csv", old), saved(tmp_path / "new.csv", new, [5, 12, 30])
    with pytest.raises(cw.ClearwoodError, match=r"'rate' ha[sd] percentages"):
        use(cw.train(old, "y", STUMP), old, new)


@pytest.mark.parametrize(("old", "new"), [("{}%", "{}"), ("{}", "{}%")])
def test_the_command_refuses_it_too(tmp_path, command, old, new):
    cw.train(saved(tmp_path / "old.csv", old), "y", STUMP).save(tmp_path / "model.cw")
    status, _, remarks = command("predict", tmp_path / "model.cw", saved(tmp_path / "new.csv", new))
    assert status
    assert "percentages" in remarks


@pytest.mark.parametrize(
    "form",
    [
        lambda value: {"rate": [value]},
        lambda value: [{"rate": str(value)}],
        lambda value: pd.DataFrame({"rate": [value, None]}),
        lambda value: np.array([[value]], float),
        lambda value: np.array([[value], [0.1]], np.float32),
    ],
)
def test_a_model_of_percentages_takes_fractions_but_not_their_hundredfold(tmp_path, form):
    model = cw.train(saved(tmp_path / "old.csv", "{}%"), "y", STUMP)
    assert [model.predict(form(value))[0] for value in (0.12, 0.95)] == ["low", "high"]
    with pytest.raises(cw.ClearwoodError, match="5 would be 500%"):
        model.predict(form(5))


def test_a_large_percentage_that_has_its_sign_is_taken(tmp_path):
    model = cw.train(saved(tmp_path / "old.csv", "{}%"), "y", STUMP)
    assert model.predict(saved(tmp_path / "new.csv", "{}%", [5, 500])).tolist() == ["low", "high"]


def test_dates_far_beyond_training_are_pointed_out(recwarn):
    days = pd.date_range("2020-01-01", periods=730)
    model = cw.train({"day": days, "y": np.arange(730) / 2}, "y", STUMP)
    recwarn.clear()
    model.predict({"day": [dt.date(2019, 11, 1), dt.date(2022, 6, 1)]})
    assert not recwarn
    with pytest.warns(cw.ClearwoodWarning, match=r"Dates far outside.*2 rows of 'day'"):
        model.predict({"day": ["1970-01-01", "2021-01-01", "2024-01-01"]})
