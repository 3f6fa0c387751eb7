"""The report's figures, read back from the page and checked against other sources."""

import json
import re
import warnings
from dataclasses import replace
from functools import partial
from html import unescape

import numpy as np
import plotly.graph_objects as go
import polars as pl
import pytest
from plotly.offline import get_plotlyjs
from shared_data import EXAMPLES
from sklearn import metrics
from sklearn.dummy import DummyClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from twin_models import COMMON_TITLES, INPUTS, raw_table, twins, with_columns_by_hand

import clearwood as cw
from clearwood.model import Model

pytestmark = pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")
JSON = r'<script type="application/json"[^>]*>(.*?)</script>'


class Page:
    def __init__(self, path):
        self.html = path.read_text("utf-8").replace(get_plotlyjs(), "")
        found = re.findall(r'<h3>(.*?)</h3>\s*<div class="chart">' + JSON, self.html)
        self.charts = {unescape(title): json.loads(figure) for title, figure in found}
        self.tree = json.loads(re.search('id="tree-data">(.*?)</script>', self.html)[1])
        self.baselines = re.findall(r'"baseline">baseline (.*?)<', self.html)[:3]
        self.scores = dict(re.findall(r"<div><dt>(.*?)</dt><dd>(.*?)</dd>", self.html)[:3])

    def candidates(self, condition="all rows"):
        position = [card["condition"] for card in self.tree["cards"]].index(condition)
        listed = self.tree["details"][position]["candidates"]
        return {each["feature"]: each for each in listed[::-1]}  # each feature's best

    def table(self, name):
        rows = re.search(f'<table id="{name}">(.*?)</table>', self.html, re.S)[1].split("<tr>")[2:]
        return [re.findall(r"<td[^>]*>(.*?)</td>", row) for row in rows]

    def points(self, title):
        trace = self.charts[title]["data"][-1]
        return np.array(trace["x"]), np.array(trace["y"])


@pytest.fixture
def report(tmp_path):
    def made(model, table, **options):
        model.report(table, tmp_path / "report.html", **options)
        return Page(tmp_path / "report.html")

    return made


def table_of(n_rows, seed):
    rng = np.random.default_rng(seed)
    a, b, noise = rng.normal(size=(3, n_rows))
    colour = rng.choice(["red", "green", "blue", "grey"], n_rows)
    y = 2 * a + np.isin(colour, ["red", "grey"]) + noise
    return pl.DataFrame(
        {"a": a, "b": b, "colour": colour, "y": y, "class": np.where(y > 1, "p", "n")}
    )


FEATURES, TRAINING, HELD_OUT = ["a", "b", "colour"], table_of(3000, 0), table_of(1500, 1)


@pytest.fixture(scope="module")
def cart():
    return cw.train(TRAINING, "class", features=FEATURES)


def test_it_says_whether_the_rows_were_trained_on(cart, report):
    with pytest.warns(cw.ClearwoodWarning, match="training rows"):
        assert "These are the training rows" in report(cart, TRAINING.reverse()).html
    with pytest.warns(cw.ClearwoodWarning, match="trained on"):
        mixed = report(cart, pl.concat([TRAINING[:1500], HELD_OUT]))
    assert "Many of these rows were trained on" in mixed.html
    with warnings.catch_warnings(action="error"):
        page = report(cart, HELD_OUT)
    assert "This is not the training table" in page.html
    assert "3,000 rows with 3 features" in page.html
    assert "Scores on 1,500 rows" in page.html


def test_classification_figures(report):
    model = cw.train(TRAINING, "class", cw.GradientBoosting(n_estimators=20), features=FEATURES)
    weights = np.arange(1500) % 3 + 1
    page, is_p = report(model, HELD_OUT, weight=weights), (HELD_OUT["class"] == "p").to_numpy()
    given = model.predict_proba(HELD_OUT)[:, 1]
    area = metrics.roc_auc_score(is_p, given, sample_weight=weights)
    assert page.scores["AUC"] == f"{area:.4f}"
    assert metrics.auc(*page.points("ROC")) == pytest.approx(area, abs=1e-3)
    matrix = metrics.confusion_matrix(is_p, given > 0.5, sample_weight=weights)
    cells = re.findall(r'<td (?:style="[^"]*"|class="zero")>(.*?)</td>', page.html)
    assert cells == [f"{count:,.0f}" for count in matrix.flat]

    sizes = [int(text.split()[0]) for text in page.charts["Calibration"]["data"][-1]["text"]]
    groups = np.split(np.argsort(given), np.cumsum(sizes)[:-1])
    for values, plotted in zip((given, is_p), page.points("Calibration"), strict=True):
        assert plotted == pytest.approx([np.average(values[g], weights=weights[g]) for g in groups])
    assert page.charts["Permutation importance"]["layout"]["yaxis"]["ticktext"] == [
        "a",
        "colour",
        "b",
    ]
    values, means = page.points("a")
    changed = HELD_OUT.with_columns(a=values[3])
    assert means[3] == pytest.approx(
        np.average(model.predict_proba(changed)[:, 1], weights=weights)
    )
    assert page.charts["Learning curve"]["data"][0]["y"] == next(
        iter(model.learning_curve.values())
    )


def test_regression_figures(report):
    model = cw.train(TRAINING, "y", features=FEATURES)
    page, residuals = report(model, HELD_OUT), HELD_OUT["y"].to_numpy() - model.predict(HELD_OUT)
    assert float(page.scores["RMSE"]) == pytest.approx(np.sqrt(np.mean(residuals**2)), rel=1e-5)
    centres, counts = page.points("Residuals")
    edges = [-np.inf, *(centres[1:] + centres[:-1]) / 2, np.inf]
    assert list(counts) == list(np.histogram(residuals, edges)[0])
    sizes = [
        int(text.split()[0]) for text in page.charts["Residuals by prediction"]["data"][0]["text"]
    ]
    assert page.points("Residuals by prediction")[1] @ sizes == pytest.approx(residuals.sum())
    assert page.charts["Pruning curve"]["layout"]["shapes"][0]["x0"] == model.chosen["cp"]


@pytest.mark.parametrize(
    ("target", "peer"),
    [("class", partial(DecisionTreeClassifier, criterion="entropy")), ("y", DecisionTreeRegressor)],
)
def test_candidates_equal_scikit_learns_stumps(report, target, peer):
    learner = cw.CART(max_depth=1, min_samples_leaf=100)
    page = report(cw.train(TRAINING, target, learner, features=FEATURES), HELD_OUT)
    condition = page.tree["cards"][1]["condition"]
    rows = HELD_OUT.filter(pl.col("a") <= float(condition.removeprefix("a <= ")))
    assert page.tree["details"][1]["rows"] == rows.height
    for name in ("a", "b"):
        stump = (
            peer(max_depth=1, min_samples_leaf=100).fit(rows[[name]].to_numpy(), rows[target]).tree_
        )
        gain = stump.impurity[0] - stump.impurity[1:] @ stump.n_node_samples[1:] / rows.height
        found = page.candidates(condition)[name]
        assert float(found["gain"]) == pytest.approx(gain, rel=1e-3, abs=5e-4)
        assert float(found["split"].removeprefix("<= ")) == pytest.approx(
            stump.threshold[0], abs=1e-5
        )


def test_gain_ratios_with_missing_values_equal_the_gains_table(report):
    table = cw.read_table(EXAMPLES / "weather-nominal.csv")
    table[11, "outlook"] = None
    page = report(cw.train(table, "play", cw.C45(pruning="none")), table)
    for row in cw.gains(table, "play").table.iter_rows(named=True):
        found = page.candidates()[row["feature"]]
        assert (found["gain"], found["ratio"]) == (f"{row['gain']:.3f}", f"{row['gain_ratio']:.3f}")


@pytest.mark.parametrize(
    "learner",
    [cw.ID3(), cw.CART(pruning="none", criterion="entropy", class_weight={"p": 3})],
    ids=repr,
)
def test_on_the_training_rows_every_node_has_its_rows_and_its_winner(report, learner):
    gappy = TRAINING[:120].with_columns(a=pl.when(pl.col("b") < 1).then("a"))
    model = cw.train(gappy, "class", learner, features=FEATURES)
    page, nodes = report(model, gappy), model.ensemble.trees[0].nodes
    for card, details in zip(page.tree["cards"], page.tree["details"], strict=True):
        weight = float(details["weight"] or details["rows"])
        assert weight == pytest.approx(nodes["weight"][card["node"]], abs=0.006)
        assert card["is_leaf"] or details["candidates"][0]["is_chosen"]


def test_it_holds_no_rows(report):
    model = cw.train(TRAINING, "y", cw.CART(pruning="none", max_depth=8), features=FEATURES)
    page = report(model, HELD_OUT.with_columns(note=pl.lit("confidential")))
    numbers = {float(text) for text in re.findall(r"-?\d+\.\d+", page.html)}
    assert [len(numbers & set(HELD_OUT[name])) for name in ("a", "b", "y")] == [0, 0, 0]
    assert "confidential" not in page.html
    small = [each for each in page.tree["details"] if each["rows"] < 10]
    assert {
        found["split"] for each in small for found in each["candidates"] if not found["is_chosen"]
    } == {"withheld"}
    alone = report(model, HELD_OUT[0])
    assert not any(
        repr(value)[:9] in alone.html for value in HELD_OUT.row(0) if isinstance(value, float)
    )


@pytest.mark.parametrize(
    ("learner", "target", "expected"),
    [
        (cw.RandomForest(n_estimators=3), "many", "Out of bag"),
        (cw.AdaBoost(n_estimators=3), "colour", "Error by round"),
        (cw.AdaBoost(n_estimators=3), "y", "Residuals"),
        (cw.GradientBoosting(n_estimators=3), "colour", "grown on gradients"),
        (cw.C45(), "many", "The commonest mistakes"),
        (cw.CART(max_depth=0), "class", "1 tree, 1 leaf"),
        (cw.CART(), "same", "undefined"),
    ],
    ids=repr,
)
def test_every_kind_of_model_gives_valid_charts(report, learner, target, expected):
    table = TRAINING[:300].with_columns(
        day=(pl.col("a") * 99).cast(pl.Int32).cast(pl.Date),
        b=pl.when(pl.col("b") > 1).then(np.inf).when(pl.col("b") > -1).then("b"),
        many=(pl.col("y") * 4).round().cast(pl.String),
        same=pl.lit("one"),
    )
    model = cw.train(table[:200], target, learner, features=["day", "b"])
    page = report(model, table[200:], tree=model.n_trees - 1)
    assert expected in page.html
    assert not re.search(r"\b(NaN|Infinity)\b", "".join(re.findall(JSON, page.html)))
    for figure in page.charts.values():
        go.Figure(figure)  # raises for a setting that Plotly lacks


def test_options_in_a_model_file_are_only_text(cart, report):
    options = {"criterion": "<b>(", "min_samples_leaf": "-1", "class_weight": "print(1)"}
    page = report(Model(cart.ensemble, replace(cart.origin, options=options)), HELD_OUT)
    assert "criterion=&lt;b&gt;(" in page.html


def test_the_command(cart, command, tmp_path):
    model, data, out = tmp_path / "m.cw", tmp_path / "new rows.csv", tmp_path / "r.html"
    cart.save(model)
    HELD_OUT.with_columns(w=2).write_csv(data)
    assert command("report", model, data, "-o", out, "--weight", "w") == (0, "", "")
    written = out.read_text("utf-8")
    assert "1,500 weighted rows" in written
    assert "new rows.csv" in written
    assert str(tmp_path) not in written
    HELD_OUT.with_columns(pl.lit("other").alias("class")).write_csv(other := tmp_path / "other.csv")
    for arguments, message in [
        ([data], "--output"),
        ([data, "-o", data], "overwrite an input"),
        ([data, "-o", other], "must end in .html"),
        ([data, "-o", out, "--tree", 1], "tree must be"),
        ([other, "-o", out], "none of the model's classes"),
        ([EXAMPLES / "lenses.csv", "-o", out], "no column"),
    ]:
        status, printed, remarks = command("report", model, *arguments)
        assert status
        assert not printed
        assert message in remarks.splitlines()[-1]
    assert out.read_text("utf-8") == written


def test_of_many_features_a_node_still_lists_its_own(report):
    rng = np.random.default_rng(0)
    array = rng.random((400, 121))
    model = cw.train(array[:, :120], array[:, 120], cw.CART(pruning="none", max_leaf_nodes=120))
    page = report(model, array)
    assert len({card["title"] for card in page.tree["cards"] if not card["is_leaf"]}) > 50
    assert "Only the 50 features" in page.html
    for card, details in zip(page.tree["cards"], page.tree["details"], strict=True):
        chosen = [each["feature"] for each in details["candidates"] if each["is_chosen"]]
        assert chosen == [card["title"]] * (not card["is_leaf"])


def test_dependence_tries_no_value_that_few_rows_have(report):
    rng = np.random.default_rng(0)
    names = ["common"] * 30 + [f"person {each}" for each in range(30)]
    table = pl.DataFrame({"name": names, "pay": rng.random(60), "flag": [0, 1] * 30})
    table = table.with_columns(y=pl.col("pay") + pl.col("flag") + (pl.col("name") == "common"))
    model = cw.train(table, "y", cw.CART(pruning="none"), features=["name", "pay", "flag"])
    page = report(model, table[20:40])
    assert page.charts["name"]["layout"]["yaxis"]["ticktext"] == ["common"]
    assert "Shown: 1 of 31 categories." in page.html
    assert list(page.points("flag")[0]) == [0, 1]
    runs = np.sort(table[20:40]["pay"]).reshape(4, 5)
    assert page.points("pay")[0] == pytest.approx(runs.mean(axis=1))
    assert "name" not in report(model, table[30:]).charts


@pytest.mark.parametrize("learner", [cw.ID3(), cw.C45(pruning="none"), cw.CART(cp=0)], ids=repr)
def test_candidates_on_the_training_rows_equal_those_of_the_steps(report, learner):
    gappy = TRAINING[:200].with_columns(a=pl.when(pl.col("b") < 1).then("a"))
    model = cw.train(gappy, "class", learner, features=FEATURES, steps=True)
    found, worked = report(model, gappy).candidates(), model.steps().nodes[0].candidates
    assert {name: float(each["gain"]) for name, each in found.items()} == pytest.approx(
        {each.feature: each.gain for each in worked if each.gain is not None}, abs=5e-4
    )


def test_a_feature_that_only_a_boosters_effects_use_is_not_overlooked(report):
    rng = np.random.default_rng(0)
    shop = rng.integers(70, size=1400)
    table = pl.DataFrame({"shop": [f"s{each}" for each in shop], "x": rng.random(1400).round(1)})
    table = table.with_columns(y=rng.normal(size=70)[shop] + rng.normal(size=1400))
    model = cw.train(table[:700], "y", cw.GradientBoosting(n_estimators=1), features=["shop"])
    # Older boosters ended with trees that gave each category an effect, and that have no gains.
    (tree,) = model.ensemble.trees
    tree.nodes["gain"] = 0
    effects = replace(model.ensemble, trees=(tree, tree), weights=np.full(2, 0.5))
    page = report(Model(effects, model.origin), table[700:])
    assert "shop" in page.charts
    assert "without the per-category effects" in page.html


@pytest.mark.parametrize("learner", ["cart", "boost"])
def test_derived_features_are_rated_and_charted_by_the_users_columns(report, learner):
    model, plain = twins(learner)
    table = raw_table(3, 200)
    page, by_hand = report(model, table), report(plain, with_columns_by_hand(table))
    assert "secret" not in page.html
    assert "1 × clip(a, -1, 1)" in page.html
    for title in ("Permutation importance", "Gain importance"):
        assert sorted(page.charts[title]["layout"]["yaxis"]["ticktext"]) == sorted(INPUTS)
    assert page.charts["title"]["layout"]["yaxis"]["ticktext"] == COMMON_TITLES
    own, other = ([each["gain"] for each in one.candidates().values()] for one in (page, by_hand))
    assert own == other
    assert page.candidates()['"chief" in title']["split"] == 'does not contain "chief"'


def test_it_withholds_the_rare_labels_of_a_text(report):
    rare = [f"private note {each}" for each in range(40)]
    notes = pl.Series(["good news"] * 60 + ["bad news"] * 60 + rare)
    table = pl.DataFrame({"note": notes, "y": np.r_[[9] * 60, [0] * 60, [0, 9] * 20]})
    model = cw.train(table, "y", cw.CART(cp=0), features=["note"])
    assert "private" in model.to_text()
    schema = replace(model.schema, inputs=(replace(model.schema.inputs[0], is_text=True),))
    page = report(Model(replace(model.ensemble, schema=schema), model.origin), table)
    assert "private" not in page.html
    assert page.tree["cards"][1]["condition"] == "note in {bad news, ... 20 more}"


def test_scores_are_explained_beside_a_baseline_with_precision_and_recall(cart, report):
    page, actual = report(cart, HELD_OUT), HELD_OUT["class"]
    dummy = DummyClassifier().fit(HELD_OUT, actual)
    expected = (
        dummy.score(HELD_OUT, actual),
        metrics.log_loss(actual, dummy.predict_proba(HELD_OUT)),
        0.5,
    )
    assert page.baselines == [f"{each:.4f}" for each in expected]
    precision, recall, _, rows = metrics.precision_recall_fscore_support(
        actual, cart.predict(HELD_OUT)
    )
    assert page.table("by-class") == [
        [label, f"{rows[at]:,}", f"{precision[at]:.3f}", f"{recall[at]:.3f}"]
        for at, label in enumerate("np")
    ]
    assert page.html.count('<dd class="note">') == 3
    assert page.html.index('id="tree"') < page.html.index('id="scores"')


@pytest.mark.parametrize("target", ["class", "y"])
def test_one_table_gets_held_out_scores(tmp_path, command, target):
    table, path = TRAINING[:300].select(*FEATURES, target), tmp_path / "r.html"
    learner = cw.CART(pruning="none")
    with warnings.catch_warnings(action="error"):
        model = cw.train_and_report(table, target, learner, path=path)
    page, honest = Page(path), cw.cross_validate(table, target, learner)
    assert str(model) == str(cw.train(table, target, learner))
    assert "Each row was held out" in page.html
    assert "training rows." not in page.html
    if target == "y":
        assert float(page.scores["RMSE"]) == pytest.approx(honest.rmse, rel=1e-5)
        assert float(page.baselines[0]) == pytest.approx(table["y"].std(ddof=0), rel=1e-5)
    else:
        assert page.scores["accuracy"] == f"{honest.accuracy:.4f}" < "0.9"
        assert metrics.auc(*page.points("ROC")) == pytest.approx(honest.auc, abs=1e-3)
    table.write_csv(data := tmp_path / "t.csv")
    arguments = ["train", data, "--target", target, "--pruning", "none", "--report"]
    assert command(*arguments, tmp_path / "c.html")[:2] == (0, f"{model}\n")
    assert Page(tmp_path / "c.html").scores == page.scores
    assert "must end in .html" in command(*arguments, data)[2]


def test_the_bold_candidate_is_the_trees_own_split(report):
    model = cw.train(
        TRAINING,
        "y",
        cw.RandomForest(n_estimators=2, max_depth=3, max_features=3),
        features=FEATURES,
    )
    page = report(model, HELD_OUT)
    cards = page.tree["cards"]
    for card, first_branch, details in zip(cards, cards[1:], page.tree["details"], strict=False):
        own = [
            f"{each['feature']} {each['split']}"
            for each in details["candidates"]
            if each["is_chosen"]
        ]
        assert own == [first_branch["condition"]] * (not card["is_leaf"])
    (own,) = (each for each in page.tree["details"][0]["candidates"] if each["is_chosen"])
    is_first = HELD_OUT.to_pandas().eval(cards[1]["condition"]).to_numpy()
    left = sum(
        side.var(ddof=0) * len(side) for side in map(HELD_OUT["y"].filter, (is_first, ~is_first))
    )
    assert float(own["gain"]) == pytest.approx(HELD_OUT["y"].var(ddof=0) - left / 1500, rel=1e-3)


def test_dependence_charts_share_a_scale(report):
    page = report(cw.train(TRAINING, "y", cw.CART(cp=0.0005), features=FEATURES), HELD_OUT)
    limits = [
        page.charts[name]["layout"][side]["range"]
        for name, side in [("a", "yaxis"), ("b", "yaxis"), ("colour", "xaxis")]
    ]
    assert limits[0] == limits[1] == limits[2]
    assert limits[0][0] < min(page.points("a")[1]) < max(page.points("a")[1]) < limits[0][1]


def test_of_many_classes_a_lone_mistake_is_shaded_and_those_left_out_are_counted(report):
    x = np.arange(19).repeat(40)
    model = cw.train({"x": x, "y": x.astype(str)}, "y", cw.CART(pruning="none"))
    page = report(model, {"x": np.append(x, 3), "y": np.append(x, 7).astype(str)})
    (shade,) = re.findall(r'background: #(\w+)">1<', page.html)
    assert min(bytes.fromhex(shade)) < 200
    assert page.html.count('class="zero"') == 19 * 18 - 1
    assert page.html.count("Shown: the 8 largest of 19 classes.") == 2  # ROC and dependence
