"""The steps agree with the textbooks' worked examples."""

import re

import pytest
from shared_data import EXAMPLES, SHARED, needs_shared, reference

import clearwood as cw

TEXTBOOK = SHARED / "data/textbook"


def close(value):
    return pytest.approx(value, abs=1e-9)


def steps_for(name, learner, **roles):
    table = cw.read_table(TEXTBOOK / f"{name}.csv")
    if "windy" in table.columns:
        table = table.with_columns(table["windy"].cast(str).str.to_uppercase())
    return cw.train(table, table.columns[-1], learner, steps=True, **roles).steps()


def by_feature(node):
    return {each.feature: each for each in node.candidates}


def assert_same_splits(steps, expected):
    found = {"".join(node.path).replace(" ", ""): node for node in steps.nodes if node.winner}
    assert len(found) == len(expected)
    for split in expected:
        node = found["".join(split["path"])]
        gains = {name: by_feature(node)[name].gain or 0 for name in split["gains"]}
        assert gains == close(split["gains"])
        assert node.rows.class_weights == {k: n for k, n in split["class_counts"].items() if n}
        assert node.winner == split["chosen"]
        assert {node.winner, *node.ties} == set(split["tied_best"])


def test_the_command_shows_the_three_way_tie(command):
    status, text, _ = command(
        "train", EXAMPLES / "watermelon2.csv", "--target", "好瓜", "--model", "id3", "--steps"
    )
    node = text.split("\n纹理 = 清晰\n-")[1].split("\n纹理 = 清晰 / ")[0]
    assert status == 0
    assert "9 rows (否: 2, 是: 7): 1, 2, 3, 4, 5, 6, 8, 10, 15" in node
    assert "gain(根蒂) = 0.764 - (1/9 * 0 + 3/9 * 0.918 + 5/9 * 0) = 0.764 - 0.306 = 0.458" in node
    assert "Tie at gain 0.458: 根蒂, 脐部 and 触感. 根蒂 is the earliest column." in node


@needs_shared
@pytest.mark.parametrize(
    "name", ["watermelon2", "watermelon3", "loan", "weather-nominal", "lenses"]
)
def test_id3_gains_and_ties_at_every_node(name):
    assert_same_splits(
        steps_for(name, cw.ID3()), reference("textbook")["id3_trees"][name]["splits"]
    )


@needs_shared
@pytest.mark.parametrize("feature", ["密度", "含糖率"])
def test_every_threshold(feature):
    expected = reference("textbook")["root"]["watermelon3"]["attributes"][feature]
    root = steps_for("watermelon3", cw.ID3(), features=[feature]).nodes[0]
    found = [(float(name.removeprefix("<= ")), gain) for name, gain in root.thresholds.items()]
    assert found == [close(tuple(pair)) for pair in expected["gain_by_threshold"]]


@needs_shared
@pytest.mark.parametrize("name", ["watermelon2", "loan", "weather-nominal", "lenses"])
def test_gain_ratios_and_gini_indexes(name):
    expected = reference("textbook")["root"][name]
    by_ratio, by_gini = (steps_for(name, each).nodes[0] for each in (cw.C45(), cw.CART(cp=0)))
    assert by_ratio.average_gain == close(expected["average_gain"])
    assert (by_ratio.rows.impurity, by_gini.rows.impurity) == close(
        (expected["entropy"], expected["gini"])
    )
    for feature, figures in expected["attributes"].items():
        found = by_feature(by_ratio)[feature]
        assert (found.split_info, found.gain_ratio) == close(
            (figures["split_info"], figures["gain_ratio"])
        )
        least = min(figures["gini_one_vs_rest"].values())
        assert expected["gini"] - by_feature(by_gini)[feature].gain == close(least)


@needs_shared
def test_missing_values():
    root = steps_for("watermelon2-alpha", cw.C45()).nodes[0]
    for feature, figures in reference("textbook")["missing_values"]["attributes"].items():
        found = by_feature(root)[feature]
        assert (found.known.weight, found.known.impurity) == close(
            (figures["known_rows"], figures["entropy_known"])
        )
        assert (found.gain, found.gain_ratio) == close((figures["gain"], figures["gain_ratio"]))
        shares = {each.condition[2:]: each.weight / found.known.weight for each in found.branches}
        assert shares == close(figures["branch_weights"])


@needs_shared
@pytest.mark.parametrize("order", ["book", "column_order", "book_order_other_label"])
@pytest.mark.parametrize(
    ("result", "options"),
    [
        ("pre_pruned", {"pruning": "pre"}),
        ("post_pruned", {"pruning": "reduced_error"}),
        ("post_pruned_also_on_equal", {"prune_ties": True}),
    ],
)
def test_pruning(order, result, options):
    expected = reference("textbook")["pruning"][order]
    steps = steps_for(
        "watermelon2-train",
        cw.ID3(**options),
        features=expected["attribute_priority"],
        classes=["是", "否"] if expected["majority_tie_label"] == "是" else None,
        validation=TEXTBOOK / "watermelon2-valid.csv",
    )
    assert_same_splits(steps, expected["splits"])
    is_pre, decisions = result == "pre_pruned", steps.pruning[0].decisions
    errors = 7 - (expected["root_only_correct"] if is_pre else expected["unpruned"]["correct"])
    for each in decisions:
        assert each.figures["before"] == errors
        errors = each.figures["after"] if (each.outcome == "keep") == is_pre else errors
    assert errors == 7 - expected[result]["correct"]


@needs_shared
def test_adaboost():
    steps = steps_for(
        "adaboost-8-1", cw.AdaBoost(n_estimators=3, criterion="error"), features=["x"]
    )
    table = steps.to_text().split("Rounds\n======\n\n")[1].splitlines()[1:4]
    expected = reference("textbook")["adaboost_8_1"]["rounds"]
    for found, line, each in zip(steps.rounds, table, expected, strict=True):
        assert (found["error"], found["weight"] / 2) == close((each["error"], each["alpha"]))
        assert found["next_shares"] == close(each["weights_after"])
        assert found["nodes"][0]["tied_thresholds"] == [f"<= {x}" for x in each["tied_thresholds"]]
        assert f"exp(-alpha) = {each['normaliser']:.4g}\n" in steps.to_text()
        assert int(line.split()[4]) == each["training_errors"]
        assert f" {each['label_below']} if x <= {each['threshold']}," in line


@needs_shared
def test_boosted_regression_trees():
    learner = cw.GradientBoosting(
        n_estimators=6, learning_rate=1, max_depth=1, base_score=0, second_order=False
    )
    text = steps_for("boosting-8-2", learner, features=["x"]).to_text()
    expected = reference("textbook")["boosting_8_2"]["rounds"]
    rounds = re.findall(r"(\S+)  (\S+) if x <= (\S+), else (\S+)", text)
    for found, each in zip(rounds, expected, strict=True):
        figures = [each[name] for name in ("loss", "left", "threshold", "right")]
        assert list(map(float, found)) == pytest.approx(figures, rel=5e-4)
    target, *residuals = map(float, text.split("round 6\n")[1].splitlines()[0].split()[1:])
    assert residuals == pytest.approx(
        [target - each["predictions"][0] for each in expected], abs=1e-4
    )

    root = steps_for("boosting-8-2", cw.CART(cp=0), features=["x"]).nodes[0]
    left = [root.risk - 10 * gain for gain in root.thresholds.values()]
    assert left == close([loss for _, loss in expected[0]["loss_by_threshold"]])
