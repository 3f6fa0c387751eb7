"""What pictures say, in each format."""

import io
import json
import re
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from browser import lacking, program
from PIL import Image
from shared_data import EXAMPLES, ROOT

import clearwood as cw
from clearwood.charts.palette import BLUE, INK, ORANGE, OTHER
from clearwood.draw.formats import fonts
from clearwood.ensemble.model_file import from_bytes, to_bytes
from clearwood.ensemble.view import walk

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


def test_missing_values_are_spoken_of_only_where_there_were_any(melon):
    assert "missing" not in melon.draw().to_svg().lower()
    row = dict.fromkeys(melon.features)
    with pytest.warns(cw.ClearwoodWarning):
        assert "Missing values go down every branch" in melon.draw(row=row).to_svg()
    table = {"x": [1, 1, 1, 2, 2, 2] * 3, "z": [1, 2, None] * 6, "y": [0.5, 2, 2, 9, 9, 9] * 3}
    nodes = cw.train(table, "y", cw.CART(cp=0)).draw().diagram.nodes
    assert [node.condition[0] for node in nodes if node.takes_missing] == ["z"]


def test_details_are_the_books_figures(melon):
    nodes = [words(node) for node in nodes_of(melon.draw(details=True)).values()]
    assert nodes[0][3:] == ["否: 9, 是: 8", "entropy 0.998", "gain 0.381"]
    assert nodes[2][4:] == ["否: 2, 是: 7", "entropy 0.764", "gain 0.458"]
    assert words(nodes_of(melon.draw(details=["gain"]))[0])[3:] == ["gain 0.381"]


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("learner", [cw.CART(), cw.CART(max_depth=4, cp=0, shrinkage=30)], ids=repr)
def test_counts_are_those_of_the_rows_though_the_shares_are_shrunk(learner, n_classes):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((400, 2)), columns=["a", "b"])
    table["y"] = ((table.a + table.b / 2 + rng.random(400) / 3) * n_classes // 2).astype(int)
    nodes = cw.train(table, "y", learner).draw(details=True).diagram.nodes
    reaching = [table]
    for node in nodes[1:]:
        reaching.append(reaching[node.parent].query(node.condition))
    assert len(nodes) > 4
    for node, rows in zip(nodes, reaching, strict=True):
        text = "\n".join(node.lines)
        counts = {int(label): int(n) for label, n in re.findall(r"(\d): (\d+)(?![\d%])", text)}
        assert {label: n for label, n in counts.items() if n} == rows.y.value_counts().to_dict()
        shares = rows.y.value_counts(normalize=True)
        entropy = f"entropy {shares @ np.log2(1 / shares):.3f}"
        assert (entropy if learner.cp is None else f"Gini {1 - shares @ shares:.3f}") in text


@pytest.mark.parametrize(
    "learner", [cw.CART(), cw.OptimalTree(), cw.CART(pruning="none", shrinkage=9)]
)
def test_counts_are_right_where_a_split_leaves_the_likeliest_class_as_it_was(learner):
    table = {"x": [0] * 40 + [1] * 40, "y": list("aabb" * 10 + "aacc" * 10)}
    nodes = cw.train(table, "y", learner).draw(details=["counts"]).diagram.nodes
    assert [node.lines[-1] for node in nodes[1:]] == ["a: 20, b: 20, c: 0", "a: 20, b: 0, c: 20"]


def many_towns(n_classes):
    rng = np.random.default_rng(0)
    towns = rng.integers(60, size=600)
    level = rng.random(60)[towns] + rng.random(600) / 2
    y = (level * n_classes // 1.5).astype(int) if n_classes else level
    return pd.DataFrame({"town": [f"t{each}" for each in towns], "y": y})


def details_and_rows(model, table):
    """The text of each node of the picture, with the rows that meet the tree's conditions."""
    path = []
    rows_at = {}
    for node in walk(model.ensemble.trees[0], model.schema):
        del path[node.depth :]
        path.append(path[-1][path[-1].town.isin(node.condition.labels)] if path else table)
        rows_at[node.index] = path[-1]
    nodes = model.draw(details=True).diagram.nodes
    assert len(nodes) > 2
    return [("\n".join(node.lines), rows_at[node.node]) for node in nodes]


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("learner", [cw.CART(), cw.OptimalTree()], ids=repr)
def test_counts_are_those_of_the_rows_though_categories_were_scored(learner, n_classes, tmp_path):
    table = many_towns(n_classes)
    cw.train(table, "y", learner).save(tmp_path / "towns.cw")
    for text, rows in details_and_rows(cw.load(tmp_path / "towns.cw"), table):
        counts = {int(label): int(n) for label, n in re.findall(r"(\d): (\d+)(?![\d%.])", text)}
        assert {label: n for label, n in counts.items() if n} == rows.y.value_counts().to_dict()


def test_variances_are_those_of_the_rows_though_categories_were_scored():
    table = many_towns(0)
    for text, rows in details_and_rows(cw.train(table, "y"), table):
        shown = float(re.search(r"variance (\S+)", text)[1])
        assert shown == pytest.approx(rows.y.var(ddof=0), rel=1e-3)


@pytest.mark.parametrize("count", [(999, 0, 1.0), (0, -1, 1.0), (1, 0, float("nan"))])
def test_a_file_whose_counts_do_not_fit_is_refused(melon, count):
    content = to_bytes(melon.ensemble, replace(melon.origin, leaf_counts=[count]))
    with pytest.raises(cw.ClearwoodError, match="class counts do not fit"):
        from_bytes(content)


def test_regression_leaves_are_shaded_by_value_and_noise_is_zero():
    table = {"x": [1, 1, 1, 2, 3], "y": [0.1, 0.2, -0.3, 5, 20]}
    model = cw.train(table, "y", cw.CART(pruning="none"))
    assert 0 < abs(model.predict(table)[0]) < 1e-15
    leaves = [node for node in model.draw().diagram.nodes if node.is_leaf]
    assert [node.title for node in leaves] == ["0", "5", "20"]
    assert leaves[0].fill > leaves[1].fill > leaves[2].fill  # from pale to deep
    booster = cw.train(table, "y", cw.GradientBoosting(n_estimators=1))
    assert booster.draw().diagram.nodes[0].lines[0] == "0"
    assert "e-" not in f"{model}{model.rules()}{model.explain(table).path(0)}"
    with pytest.raises(cw.ClearwoodError, match="no counts to show, only 'gain'"):
        booster.draw(details=["counts"])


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
        ("t.svg", {"details": ["size"]}, "details must be"),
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
    flags = [
        "--max-depth",
        2,
        "--direction",
        "right",
        "--data",
        data,
        "--row",
        9,
        "--details",
        "all",
    ]
    assert command("show", model, "-o", out, *flags) == (0, "", "")
    expected = melon.draw(
        max_depth=2, direction="right", row=cw.read_table(data)[9], details=True
    ).to_svg()
    assert out.read_text("utf-8") == expected
    assert command("show", model, "--rules") == (0, f"{melon.rules()}\n", "")
    assert command("show", model, "--rules", "--exact")[1] == f"{melon.rules(exact=True)}\n"
    assert json.loads(command("show", model, "--rules", "--json")[1]) == melon.rules().to_dict()
    for mistake in (
        ["--max-depth", 1],
        ["-o", out, "--row", 1],
        ["-o", out, "--json"],
        ["-o", model],
        ["-o", out, "--data", data, "--row", 17],
        ["--encoding", "gbk"],
        ["--exact"],
    ):
        status, printed, remarks = command("show", model, *mistake)
        assert (status, printed, remarks.count("\n")) == (1, "", 1)
    assert out.read_text("utf-8") == expected
