"""Following the rules gives the model's answer. The follower reads nothing but their text."""

import re
from dataclasses import replace
from datetime import date, datetime

import numpy as np
import pytest
from random_tables import random_table
from random_trees import random_model, random_rows
from shared_data import EXAMPLES
from twin_models import FORMULAS, LEARNERS, by_hand, raw_table, twins

import clearwood as cw
from clearwood.ensemble.ensemble import Ensemble
from clearwood.model import Model


def share_in(text):
    found = re.search(r"\(([^ ]+)%\)$", text)
    return float(found[1]) / 100 if found else 1.0


def holds(text, row):
    """For a condition on known values."""
    if found := re.fullmatch(r"(\S+) < (\w+ <= \S+)", text):
        return holds(found[2], row) and row[found[2].split()[0]] > float(found[1])
    name, operator, rest = re.fullmatch(r"(\w+) (<=|>|=|not in|in|is not) (.*)", text).groups()
    if (value := row[name]) is None:
        return False
    if operator in ("<=", ">"):
        return (value <= float(rest)) == (operator == "<=")
    return operator == "is not" or (value in rest.strip("{}").split(", ")) != (operator == "not in")


class Follower:
    holds = staticmethod(holds)

    def is_missing(self, text, row):
        return row[re.search(r"n\d|x\d|few|many", text)[0]] is None

    def __init__(self, text):
        blocks = [block.splitlines() for block in text.split("\n\n")]
        self.rules = [lines for lines in blocks if lines[0].startswith("rule ")]
        self.splits = {
            re.match(r"split (\d+)", lines[0])[1]: lines
            for lines in blocks
            if lines[0].startswith("split ")
        }

    def weights(self, row):
        return np.array(
            [
                np.prod([self.meets(line[7:], row) for line in lines[1:-1] if line != "  always"])
                for lines in self.rules
            ]
        )

    def meets(self, text, row):
        if found := re.fullmatch(r"(.*) (or|is) \(?missing[a-z ]*, and (.*)", text):
            is_met = found[2] == "or" and self.holds(found[1], row)
            return 1 if is_met else self.takes(found[3], row)
        if found := re.fullmatch(r"(.*) (or|is) missing(?: or rare)?( \(.*\))?", text):
            if self.is_missing(text, row):
                return share_in(text)
            return found[2] == "or" and self.holds(found[1], row)
        return self.holds(text, row)

    def takes(self, mark, row):
        number, branch = re.findall(r"\d+", mark)
        heading, *tests, otherwise = self.splits[number]
        before = self.takes(heading.partition("where")[2], row) if "where" in heading else 1
        for line in tests:
            condition, taken = re.fullmatch(r"  if (.*): branch (\d+)", line).groups()
            if self.holds(condition, row):
                return before * (taken == branch)
        parts = otherwise.removeprefix("  otherwise: ").split(", ")
        return before * sum(share_in(part) for part in parts if part.split()[1] == branch)


class DerivedFollower(Follower):
    """For the rules of `twins`, from the columns made by hand."""

    def value(self, text, row):
        """Of the first feature that the text names."""
        columns = dict(zip(twins("cart")[0].derived_features, FORMULAS, strict=True))
        name = re.search(rf"\b(?:{'|'.join([*columns, *row])})(?= )", text)[0]
        return by_hand(row)[columns.get(name, name)]

    def meets(self, text, row):
        return super().meets(text.replace(", or is missing", " or missing"), row)

    def is_missing(self, text, row):
        return self.value(text, row) is None

    def holds(self, text, row):
        if found := re.fullmatch(r'title (contains|does not contain) "(.*)"', text):
            words = re.findall(r"\w+", (row["title"] or "").lower())
            return (found[2] in words) == (found[1] == "contains")
        if (value := self.value(text, row)) is None:
            return False
        if found := re.fullmatch(r"when is (not )?(on a|in) (.*)", text):
            name = value.strftime("%B" if found[2] == "in" else "%A")
            return (name in re.split(", | or ", found[3])) != bool(found[1])
        if found := re.fullmatch(r"(?:(.+) < )?.+ (<=|>) (.+)", text):
            if "time of day" in text:
                value, read = f"{row['when']:%H:%M}", str
            else:
                read = datetime.fromisoformat if "when" in text else float
            is_above = found[1] is None or value > read(found[1])
            return is_above and (value <= read(found[3])) == (found[2] == "<=")
        return text.endswith(("not missing", "nor rare")) or holds(text, row)


def check_following(rules, model, table, reader=Follower):
    follower = reader(str(rules))
    weights = np.array([follower.weights(row) for row in table.iter_rows(named=True)])
    results = np.array([rule.shares or (rule.prediction,) for rule in rules])
    expected = model.predict_raw(table).reshape(len(table), -1)
    # Percentages are printed to four digits. A row that meets one rule outright is exact.
    np.testing.assert_allclose(weights @ results, expected, atol=2e-3)
    np.testing.assert_allclose(weights.sum(axis=1), 1, atol=1e-3)
    is_whole = weights.max(axis=1) == 1
    np.testing.assert_allclose((weights @ results)[is_whole], expected[is_whole], atol=1e-12)
    return follower, weights


@pytest.mark.parametrize("seed", range(60))
def test_any_sound_tree(seed):
    model = random_model(seed)
    check_following(model.rules(exact=True), model, random_rows(seed, 60))


@pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")
def test_a_tree_of_every_learner(trained):
    model, table = trained
    # The last tree that tests only the table's own columns, which the follower can look up.
    tested = [tree.tests["feature"].max(initial=0) for tree in model.ensemble.trees]
    index = np.flatnonzero(np.array(tested) < len(model.features))[-1]
    table = table[300:]
    rules, tree = model.rules(tree=index, exact=True), model.ensemble.trees[index]
    alone = replace(Ensemble.of_one(model.schema, tree), base=np.zeros(tree.values.shape[1]))
    follower, weights = check_following(rules, Model(alone, model.origin), table)
    assert len(rules) == len(rules.table) == tree.n_leaves
    assert rules.table["support"].sum() == pytest.approx(1)
    if model.n_trees == 1 and model.classes:
        for row, answer in zip(weights, model.predict(table), strict=True):
            outcome = follower.rules[row.argmax()][-1].split()[3]
            assert row.max() < 1 or outcome == answer


@pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")
@pytest.mark.parametrize("learner", LEARNERS)
def test_a_tree_on_derived_features(learner):
    model, _ = twins(learner)
    alone = Model(Ensemble.of_one(model.schema, model.ensemble.trees[0]), model.origin)
    check_following(model.rules(exact=True), alone, raw_table(2, 40), DerivedFollower)


@pytest.mark.parametrize("learner", [cw.CART(pruning="none", max_depth=3), cw.C45()], ids=repr)
def test_plain_rules_cover_the_training_rows_with_their_support_and_confidence(learner):
    table = random_table(1, gaps=0)
    model = cw.train(table, "y", learner)
    rules = model.rules()
    body, ending = str(rules).rsplit("\n\n", 1)
    assert not re.search("missing|split", body)
    assert ending.startswith("If a value is missing")
    _, weights = check_following(rules, model, table)
    for rule, rows in zip(rules.table.iter_rows(named=True), weights.T == 1, strict=True):
        assert rule["rows"] == rows.sum()
        assert rule["support"] == pytest.approx(rows.mean())
        right = (table["y"].filter(rows) == rule["prediction"]).mean()
        assert rule["confidence"] == pytest.approx(right)


@pytest.mark.parametrize(
    "learner",
    [
        cw.CART(max_depth=3, cp=0, shrinkage=20),
        cw.AdaBoost(n_estimators=2),
        cw.RandomForest(n_estimators=1, max_depth=3),
    ],
    ids=repr,
)
def test_a_leaf_has_one_share_in_the_tree_its_picture_and_its_rule(learner):
    model = cw.train(random_table(1, gaps=0), "y", learner)
    in_rules = re.findall(r"confidence (\d+%)", str(model.rules()))
    leaves = (node for node in model.draw().diagram.nodes if node.is_leaf)
    assert (
        in_rules
        == re.findall(r"\d+%", model.to_text())
        == [each.lines[0].split()[0] for each in leaves]
    )
    assert len(set(in_rules)) > 1


def test_plain_rules_name_the_gaps_that_training_had_and_shorten_long_sets():
    gappy = {"x": [1, 2, 8, 9, None] * 9, "y": list("aabba") * 9}
    rules = cw.train(gappy, "y", cw.RandomForest(n_estimators=1, max_depth=1)).rules()
    assert [each[0].endswith(" or missing") for each in rules.table["conditions"]] == [True, False]
    towns = {"town": [f"t{each:02}" for each in range(40)] * 5, "y": ["a", "b"] * 100}
    model = cw.train(towns, "y", cw.CART(cp=0))
    assert "town in {t00, t02, t04, t06, t08, t10, t12, t14, ... 12 more}\n" in str(model.rules())
    assert "t38}" in str(model.rules(exact=True))


def test_conditions_on_a_column_are_merged_in_its_own_values():
    days = [date(2024, 1, day) for day in (1, 3, 5, 7, 9, 11)]
    model = cw.train({"day": days, "y": list("aabbcc")}, "y", cw.CART(pruning="none"))
    assert model.rules().table["conditions"][1][0].startswith("2024-01-04 < day <= 2024-01-08")


def test_the_textbook_tree():
    rules = cw.train(EXAMPLES / "weather-nominal.csv", "play", cw.C45()).rules(exact=True)
    assert "  if   outlook = overcast or missing (28.57%)\n  then play = yes" in str(rules)
    assert not rules.splits


def test_a_tree_that_is_one_leaf():
    rules = cw.train({"x": [1, 1], "y": ["a", "a"]}, "y", features=["x"]).rules()
    assert str(rules) == "rule 1: support 100% (2 rows), confidence 100%\n  always\n  then y = a"
    assert rules.table["conditions"].to_list() == [[]]


def test_a_chain_3000_deep_has_short_rules():
    x = np.arange(3000.0)
    table = {"x": x, "twin": -x, "y": x.astype(int) % 2}
    model = cw.train(table, "y", cw.CART(pruning="none"), features=["x", "twin"])
    rules = model.rules(exact=True)
    assert len(rules) == 3000
    assert len(str(rules)) < 400 * 3000


def test_names_stay_text():
    table = {"<script>\x1b[2J": ['R&D "x"', "a\nb"] * 3, "y": ["O'Brien", "年龄"] * 3}
    rules = cw.train(table, "y", cw.ID3()).rules()
    assert '<script>\\x1b[2J = R&D "x"' in str(rules)
    assert "= a\\nb" in str(rules)
    assert rules.table["prediction"].to_list() == ["O'Brien", "年龄"]


@pytest.mark.parametrize("tree", [1, -1, "0", 0.0])
def test_a_tree_that_is_not_there(tree):
    with pytest.raises(cw.ClearwoodError, match="tree must be from 0 to 0"):
        random_model(0).rules(tree)


@pytest.mark.parametrize("learner", [cw.CART(max_depth=2), cw.CART(max_depth=2, cp=0)], ids=repr)
def test_a_new_category_is_said_to_go_with_most_rows_only_if_it_does(learner):
    """Most towns are alike, and a new one is scored as the average, which lies above them."""
    towns = np.arange(800) % 40
    table = {
        "town": [f"t{each}" for each in towns],
        "y": (towns >= 24) * 1.5 + (towns >= 32) * 8.0,
    }
    model = cw.train(table, "y", learner)
    goes_with_most = model.predict({"town": ["new"]})[0] == model.predict({"town": ["t0"]})[0]
    assert goes_with_most == (learner.cp == 0)
    assert ("the way that most did" in str(model.rules())) == goes_with_most
