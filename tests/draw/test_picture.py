"""What pictures say, in each format."""

import io
import json
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from browser import lacking, program
from PIL import Image
from shared_data import EXAMPLES, ROOT

import clearwood as cw
from clearwood.draw.formats import fonts
from clearwood.draw.palette import BLUE, INK, ORANGE, OTHER

AWKWARD = ["<script>", 'R&D "x"', "O'Brien", "a\\nb\\N", "&amp;", "]]>", "年龄"]
SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture(scope="module")
def melon():
    return cw.train(EXAMPLES / "watermelon2.csv", "好瓜", cw.ID3())


@pytest.fixture(scope="module")
def awkward():
    return cw.train(
        {"a[0]<b": AWKWARD, "size, cm": AWKWARD[::-1]}, "size, cm", cw.ID3(), features=["a[0]<b"]
    )


def nodes_of(picture):
    groups = ElementTree.fromstring(picture.to_svg()).iterfind(f".//{SVG}g[@class='node']")
    return {int(group.get("data-node")): group for group in groups}


def words(element):
    return [text.text for text in element.iter(f"{SVG}text")]


def parts(group, name):
    return group.findall(f"*[@class='{name}']")


def on_path(picture):
    nodes = nodes_of(picture).values()
    return [words(group) for group in nodes if parts(group, "box")[0].get("stroke") == INK]


def test_the_readme_picture_is_current(melon):
    """To renew it, draw this model to that path."""
    assert melon.draw().to_svg() == (ROOT / "docs/images/watermelon.svg").read_text("utf-8")


def test_nodes_say_what_the_book_does(melon):
    nodes = list(nodes_of(melon.draw()).values())
    assert words(nodes[0]) == ["纹理", "否: 53%", "17 rows"]
    assert ["清晰", "根蒂", "是: 78%", "9 rows"] in map(words, nodes)
    assert ["浅白", "是", "0 rows"] in map(words, nodes)
    widths = {bar.get("fill"): float(bar.get("width")) for bar in parts(nodes[0], "bar")}
    assert widths[BLUE] / widths[ORANGE] == pytest.approx(9 / 8, rel=0.01)
    assert "Missing values go down every branch" in melon.draw().to_svg()


def test_regression_nodes_show_mean_and_deviation():
    model = cw.train({"x": [1, 1, 2, 2], "y": [0.5, 2.5, 10.5, 14.5]}, "y", cw.CART(pruning="none"))
    assert [words(node) for node in nodes_of(model.draw()).values()][1:] == [
        ["≤ 1.5", "1.5", "± 1 · 2 rows"],
        ["> 1.5", "12.5", "± 2 · 2 rows"],
    ]


@pytest.mark.parametrize("gap_class", ["low", "high"])
def test_the_mark_is_where_a_missing_value_goes(gap_class):
    table = {
        "x": [1, 2, 8, 9, None, None] * 9,
        "y": (["low"] * 2 + ["high"] * 2 + [gap_class] * 2) * 9,
    }
    model = cw.train(table, "y", cw.RandomForest(n_estimators=1, max_depth=1))
    (marked,) = (node for node in nodes_of(model.draw()).values() if parts(node, "missing"))
    assert words(marked)[1] == model.predict({"x": [None]})[0] == gap_class


def test_a_surrogate_is_named_and_followed():
    table = {"x": [1, 2, 3, 7, 8, None], "z": [1, 2, 3, 7, 8, 2.5], "y": list("aaabbb")}
    model = cw.train(table, "y", cw.CART(pruning="none", max_depth=1))
    root, leaf = on_path(model.draw(row={"x": None, "z": 8}))
    assert "if missing: z" in root
    assert leaf[:2] == ["> 5", "b"]


def test_a_highlighted_path_ends_in_the_prediction(melon):
    table = cw.read_table(EXAMPLES / "watermelon2.csv")
    for index, prediction in enumerate(melon.predict(table)):
        assert on_path(melon.draw(row=table[index]))[-1][1] == prediction
    row = table.row(5, named=True)
    spellings = [row, [row], pd.Series(row), pd.DataFrame([row]), {k: [v] for k, v in row.items()}]
    assert len({melon.draw(row=each).to_svg() for each in spellings}) == 1


def test_a_spread_row_shows_its_shares(melon):
    row = dict.fromkeys(melon.features, "硬滑") | {"纹理": None, "根蒂": "蜷缩", "色泽": "青绿"}
    with pytest.warns(cw.ClearwoodWarning):
        path = on_path(melon.draw(row=row))
    assert [node[-1] for node in path if node[0] in ("模糊", "清晰", "稍糊")] == [
        f"{rows / 17:.0%} of the row" for rows in (3, 9, 5)
    ]


def test_a_depth_limit_counts_what_it_hides(melon):
    nodes = [words(node) for node in nodes_of(melon.draw(max_depth=1)).values()]
    assert [node[-1] for node in nodes[1:]] == [
        "100% · 3 rows",
        "+ 6 more leaves",
        "+ 2 more leaves",
    ]
    assert words(nodes_of(melon.draw(max_depth=0))[0])[-1] == "+ 9 more leaves"


def test_a_chain_3000_deep_is_cut_by_default_and_whole_on_request():
    x = np.arange(3000)
    model = cw.train({"x": x, "y": x % 2}, "y", cw.CART(pruning="none"), features=["x"])
    with pytest.warns(cw.ClearwoodWarning, match="Drew 61 of 5,999 nodes"):
        model.draw()
    with pytest.warns(cw.ClearwoodWarning):
        assert len(on_path(model.draw(row={"x": 100}))) > 100
    whole = model.draw(max_depth=3000)
    assert len(nodes_of(whole)) == 5999
    with pytest.raises(cw.ClearwoodError, match="too large for a PNG"):
        whole.to_png()


def test_of_thousands_of_branches_the_heaviest_are_drawn():
    codes = [f"c{index}" for index in range(2000)] + ["c1999"] * 5
    table = {"code": codes, "y": [code[-1] in "13579" for code in codes]}
    with pytest.warns(cw.ClearwoodWarning):
        nodes = nodes_of(cw.train(table, "y", cw.ID3(), features=["code"]).draw())
    assert words(nodes[0])[-1] == "+ 1,941 more leaves"  # one is for other values
    assert ["c1999", "True", "100% · 6 rows"] in map(words, nodes.values())


def test_past_eight_classes_the_rarest_are_grey():
    classes = [*"abcdefghijk", *"defghijk"]
    picture = cw.train({"x": classes, "y": classes}, "y", cw.ID3(), features=["x"]).draw()
    assert [name for _, name in picture.diagram.swatches] == [*"defghijk", "other classes"]
    assert parts(nodes_of(picture)[0], "bar")[-1].get("fill") == OTHER


def test_any_tree_of_an_ensemble():
    lenses = EXAMPLES / "lenses.csv"
    booster = cw.train(
        lenses, "contact-lenses", cw.GradientBoosting(n_estimators=2, min_samples_leaf=1)
    )
    picture = booster.draw(tree=4)
    assert picture.diagram.heading.startswith("Gradient boosting: contact-lenses = none, tree 4 of")
    values = booster.ensemble.trees[4].values[:, 0]
    for node in (node for node in picture.diagram.nodes if node.is_leaf):
        assert float(node.title) == pytest.approx(values[node.node], rel=1e-3)
    # A vote is all or nothing, but the root must still show the mix: 15 of 24 rows.
    voter = cw.train(lenses, "contact-lenses", cw.AdaBoost(n_estimators=2))
    assert words(nodes_of(voter.draw())[0])[1] in ("none: 62%", "none: 63%")
    assert voter._repr_svg_() is None


def test_notebooks_show_models_and_pictures(melon):
    assert melon._repr_svg_() == melon.draw()._repr_svg_() == melon.draw().to_svg()


def test_users_text_stays_text_in_svg(awkward):
    root = ElementTree.fromstring(awkward.draw().to_svg())
    assert {*AWKWARD, "a[0]<b"} <= set(words(root))
    tags = {each.tag.removeprefix(SVG) for each in root.iter()}
    assert tags <= {"svg", "title", "g", "rect", "polyline", "path", "text"}
    controls = cw.train({"\x00\n": ["\x1b", "\uffff"] * 2, "y": [1, 2] * 2}, "y", cw.ID3())
    assert {"\\x00\\n", "\\x1b", "\\uffff"} <= set(
        words(ElementTree.fromstring(controls.draw().to_svg()))
    )


def test_graphviz_draws_the_same_text(awkward, tmp_path):
    awkward.draw(tmp_path / "tree.dot")
    run = subprocess.run(
        [program("dot"), "-Tjson", tmp_path / "tree.dot"], capture_output=True, check=True
    )
    graph = json.loads(run.stdout)

    def first_lines(items):
        return [next(step["text"] for step in each["_ldraw_"] if "text" in step) for each in items]

    assert first_lines(graph["objects"])[0] == "a[0]<b"
    assert sorted(first_lines(graph["objects"])[1:]) == sorted(AWKWARD)
    assert sorted(first_lines(graph["edges"])) == sorted(AWKWARD)


def png_titled(name):
    picture = cw.train({name: list("aabb"), "y": [0, 0, 1, 1]}, "y", cw.ID3()).draw()
    try:
        return Image.open(io.BytesIO(picture.to_png()))
    except cw.ClearwoodError as error:
        lacking(f"A font ({error})")


@pytest.mark.parametrize(
    ("one", "other"), ["纹理", "ЖЩ", "ab", ("a纹", "a理"), ("office 纹 لا", "office 理 لا")]
)
def test_a_png_has_real_letters(one, other):
    """Empty boxes, or no text at all, would make these the same."""
    first, second = png_titled(one), png_titled(other)
    assert first.size == second.size
    assert first.tobytes() != second.tobytes()


def test_a_png_is_refused_when_no_font_has_the_script(melon, tmp_path, monkeypatch):
    installed = list(fonts.installed_fonts())
    latin = [font for font in installed if font.family in ("DejaVu Sans", "Arial")]
    chinese = [font for font in installed if font.family == "Noto Sans CJK SC"]
    if not (latin and chinese):
        lacking("DejaVu Sans or Noto Sans CJK")
    monkeypatch.setattr(fonts, "installed_fonts", lambda: latin)
    with pytest.raises(cw.ClearwoodError, match=r"No installed font has '乌'.*fonts-noto-cjk"):
        melon.draw(tmp_path / "tree.png")
    assert not list(tmp_path.iterdir())
    melon.draw(tmp_path / "tree.png", font=chinese[0].path)
    assert Image.open(tmp_path / "tree.png").format == "PNG"


def test_the_png_extra_is_named(melon, monkeypatch):
    monkeypatch.setitem(sys.modules, "resvg_py", None)
    with pytest.raises(cw.ClearwoodError, match=r'pip install ".\[png\]"'):
        melon.draw().to_png()


@pytest.mark.parametrize(
    ("path", "options", "message"),
    [
        ("t.jpg", {}, "must end in"),
        ("no/t.svg", {}, "Cannot write"),
        ("t.svg", {"tree": 1}, "tree must be"),
        ("t.svg", {"max_depth": -1}, "max_depth must be"),
        ("t.svg", {"direction": "up"}, "direction must be"),
        ("t.svg", {"row": EXAMPLES / "watermelon2.csv"}, "one row, not 17"),
        ("t.svg", {"row": 3}, "row must be"),
        ("t.svg", {"row": {"纹理": "清晰"}}, "lacks 5 columns"),
        ("t.svg", {"font": "a.ttf"}, "PNG only"),
        ("t.png", {"font": __file__}, "Cannot read"),
    ],
)
def test_mistakes_write_nothing(melon, tmp_path, path, options, message):
    with pytest.raises(cw.ClearwoodError, match=message):
        melon.draw(tmp_path / path, **options)
    assert not list(tmp_path.iterdir())


def test_the_command(melon, command, tmp_path):
    model, out, data = tmp_path / "m.cw", tmp_path / "t.svg", EXAMPLES / "watermelon2.csv"
    melon.save(model)
    flags = ["--max-depth", 2, "--direction", "right", "--data", data, "--row", 9]
    assert command("show", model, "-o", out, *flags) == (0, "", "")
    expected = melon.draw(max_depth=2, direction="right", row=cw.read_table(data)[9]).to_svg()
    assert out.read_text("utf-8") == expected
    assert command("show", model, "--rules") == (0, f"{melon.rules()}\n", "")
    assert json.loads(command("show", model, "--rules", "--json")[1]) == melon.rules().to_dict()
    for mistake in (
        ["--max-depth", 1],
        ["-o", out, "--row", 1],
        ["-o", out, "--json"],
        ["-o", model],
        ["-o", out, "--data", data, "--row", 17],
        ["--encoding", "gbk"],
    ):
        status, printed, remarks = command("show", model, *mistake)
        assert (status, printed, remarks.count("\n")) == (1, "", 1)
    assert out.read_text("utf-8") == expected
