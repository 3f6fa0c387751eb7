"""Charts hold the figures of their results, and notebooks show each result as a table."""

import re
from html import unescape

import numpy as np
import plotly.io
import polars as pl
import pytest

import clearwood as cw
from clearwood.charts.chart import tick_texts

pytestmark = pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")
ODD = "<b>$a$ &amp;%{meta}"


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 300))
    kind = rng.choice(["p", "q", ODD], 300)
    y = a + b * (kind == "q") + rng.normal(size=300) / 4
    day = (np.datetime64("2024-01-01") + (b * 30).astype(int)).tolist()
    return pl.DataFrame(
        {"a": a, "b": b, ODD: kind, "day": day, "y": y, "class": np.where(y > 0, "up", ODD)}
    )


@pytest.fixture(scope="module")
def booster(table):
    return cw.train(table, "class", cw.GradientBoosting(n_estimators=8), exclude=["y"])


@pytest.mark.parametrize("target", ["class", "y"])
def test_a_boundarys_cell_has_the_prediction_for_every_point_in_it(table, target):
    model = cw.train(table, target, cw.CART(cp=0, max_depth=5), features=["a", "b"])
    regions, *points = model.plot_boundary(table).figure["data"]
    across, up = (np.searchsorted(regions[side], table[name]) - 1 for side, name in ("xa", "yb"))
    found = regions["z"][up, across]
    assert list(np.array(model.classes)[found] if model.classes else found) == list(
        model.predict(table)
    )
    assert sorted(x for each in points for x in each["x"]) == sorted(table["a"])


def test_a_boundary_holds_other_columns_at_their_usual_values(table, booster):
    chart = booster.plot_boundary(table, ["a", ODD])
    regions = chart.figure["data"][0]
    centres = (regions["x"][1:] + regions["x"][:-1]) / 2
    usual = {name: pl.lit(table[name].sort()[149]) for name in ("b", "day")}
    for kind, found in zip([ODD, "p", "q"], regions["z"], strict=True):
        rows = pl.DataFrame({"a": centres}).with_columns(**usual, **{ODD: pl.lit(kind)})
        assert list(np.array(booster.classes)[found]) == list(booster.predict(rows))
    assert "median or commonest" in chart.caption
    for features in (None, ["a"], ["a", "a"], "ab"):
        with pytest.raises(cw.ClearwoodError, match="Name two features"):
            booster.plot_boundary(table, features)


def test_charts_hold_their_results_figures(table, booster):
    importance = booster.importance(table)
    assert (
        list(importance.plot().figure["data"][0]["x"]) == importance.table["importance"].to_list()
    )
    one = booster.partial_dependence(table, "a")
    assert list(one.plot().figure["data"][0]["y"]) == one.table["p_up"].to_list()
    two = booster.partial_dependence(table, {"a": [1, None, -1], "b": [2, 0]})
    cells = two.plot(ODD).figure["data"][0]["z"]
    assert list(cells.flat) == two.table.sort("a", "b", nulls_last=True)[f"p_{ODD}"].to_list()
    why = booster.explain(table)
    moves, ends = why.plot(5).figure["data"]
    assert sorted(moves["x"]) == sorted(why.values[5][why.values[5] != 0])
    assert list(ends["x"]) == pytest.approx([why.base, booster.predict_raw(table)[5]])
    assert (
        booster.plot_learning_curve().figure["data"][0]["y"] == booster.learning_curve["training"]
    )
    with pytest.raises(cw.ClearwoodError, match="have a curve"):
        cw.train(table, "class", cw.C45()).plot_learning_curve()


def test_every_chart_is_valid_and_keeps_text_as_text(table, booster, tmp_path):
    charts = [
        booster.plot_boundary(table, ["day", ODD]),
        booster.importance(method="gain").plot(),
        booster.partial_dependence(table, ODD).plot(),
        booster.partial_dependence(table, [ODD, "day"], n_points=3).plot(),
        booster.explain(table).plot(),
    ]
    for chart in charts:
        figure = chart.to_plotly().to_dict()  # This raises for a setting that Plotly lacks.
        for trace in figure["data"]:
            trace.pop("meta", None)  # which is never drawn
        assert "&lt;b&gt;&#36;a" in repr(figure)
        assert "<b>" not in repr(figure)
        assert "%{meta}" not in repr(figure)  # Plotly would put the raw name there.
    charts[1].save(tmp_path / "chart.html")
    assert "Gain importance" in (tmp_path / "chart.html").read_text("utf-8")
    with pytest.raises(cw.ClearwoodError, match=r"must end in \.html"):
        charts[1].save(tmp_path / "chart.png")


def test_a_notebook_is_given_the_chart(booster, monkeypatch):
    monkeypatch.setattr(plotly.io.renderers, "default", "plotly_mimetype")
    bundle = booster.plot_learning_curve()._repr_mimebundle_(include=None, exclude=None)
    assert bundle["application/vnd.plotly.v1+json"]["layout"]["title"]["text"] == "Learning curve"


def test_long_names_stay_apart():
    start = "How satisfied were you, all things considered, with the "
    names = [
        start + end for end in ("price", "delivery", "delivery " * 9 + "a", "delivery " * 9 + "b")
    ]
    ticks = tick_texts([*names, "short", "short"])
    assert len(set(ticks)) == 6
    assert [tick.split("…")[-1] for tick in ticks[:4]] == ["the price", "very", "ery a", "ery b"]


def test_a_notebook_shows_each_result_as_a_table_with_the_words_that_it_prints(table, booster):
    tree = cw.train(table, "class", cw.CART(cp=0.02), exclude=["y"])
    results = [
        cw.evaluate(booster, table),
        cw.train(table, "y").held_out,
        cw.gains(table, "class"),
        cw.compare(table, "class", {ODD: cw.C45()}, folds=2),
        booster.importance(table),
        booster.partial_dependence(table, ODD),
        booster.explain(table, [0]),
        booster.explain(table),
        tree.explain(table).path(0),
    ]
    for result in results:
        html = result._repr_html_()
        assert "<table>" in html
        assert "<b>" not in html
        shown = unescape(re.sub("<[^>]*>", "", html))
        assert "".join(shown.split()) == "".join(repr(result).replace("#", "").split())
    html = tree.rules()._repr_html_()
    assert (html.count("<tr>"), "<b>" in html) == (1 + tree.n_leaves, False)
    assert "8 trees" in booster._repr_html_()
