"""What the learners derive from dates, text and combinations, and what they leave alone."""

import json
import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from every_learner import outputs
from telling_tables import kinds_in, moments, notes, sources_in, telling_table

import clearwood as cw
from clearwood.dataset.derived.formulas import CalendarPart, CategoryTable, Linear, TextFormula

pytestmark = pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")
G = cw.GradientBoosting
QUICK = G(n_boosters=2, learning_rate=0.5, n_iter_no_change=2)
FOREST = cw.RandomForest(n_estimators=10)
by_default = pytest.mark.parametrize("learner", [cw.CART(), cw.RandomForest(), G()], ids=repr)
quickly = pytest.mark.parametrize(
    "learner", [cw.CART(), FOREST, cw.AdaBoost(n_estimators=5), QUICK], ids=lambda each: each.title
)


def chinese(rng, words):
    characters = list("的一是在不了有和人这中大为上个国我以要他退款")
    return [
        "".join([*rng.choice(characters, 5), each, *rng.choice(characters, 4)]) for each in words
    ]


def with_a_signal(signal, n_rows=1000):
    """`y` is the signal, but for a twentieth of the first 600 rows."""
    rng = np.random.default_rng(1)
    y = rng.random(n_rows) < 0.4
    if signal == "weekend":
        column = moments(rng, n_rows)
        y = (column.dt.day_of_week >= 5).to_numpy()
    elif signal == "word":
        column = notes(rng, np.where(y, rng.choice(["refund", "Refund,"], n_rows), "funds"))
    else:
        column = chinese(rng, np.where(y, "退款", "款退"))
    is_flipped = (rng.random(n_rows) < 0.05) & (np.arange(n_rows) < 600)
    return pd.DataFrame({"x": rng.normal(size=n_rows), "given": column, "y": y ^ is_flipped})


@by_default
@pytest.mark.parametrize("signal", ["weekend", "word", "Chinese"])
def test_defaults_learn(learner, signal):
    table = with_a_signal(signal)
    model = cw.train(table[:600], "y", learner)
    assert model.features == ["x", "given"]
    assert cw.evaluate(model, table[600:]).accuracy > 0.93


def test_a_file_is_learned_on_its_own_clock(tmp_path):
    """In UTC, Auckland's weekend starts at noon on Friday, or an hour before."""
    when = moments(np.random.default_rng(0), 1000).dt.tz_convert("Pacific/Auckland")
    table = pd.DataFrame({"when": when, "y": when.dt.day_of_week >= 5})
    table[:600].to_csv(path := tmp_path / "t.csv", index=False)
    model = cw.train(path, "y")
    assert model.n_leaves == 2
    assert cw.evaluate(model, table[600:]).accuracy == 1


def losses_with_and_without_combinations(table):
    models = (
        cw.train(table[:2000], "y", replace(QUICK, combinations=each)) for each in (None, False)
    )
    return [(cw.evaluate(model, table[2000:]).rmse, model) for model in models]


def test_the_booster_learns_a_slanted_boundary():
    table = pd.DataFrame(np.random.default_rng(2).normal(size=(3000, 4)), columns=[*"abcd"])
    table["y"] = 1.5 * (table.a + 2 * table.b - table.c > 0)
    (loss, model), (plain_loss, _) = losses_with_and_without_combinations(table)
    assert kinds_in(model) == {Linear}
    assert loss < 0.7 * plain_loss


def test_a_strong_combination_does_not_hide_a_weekday():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, (70, 2, 2, 2), (4000, 4))
    table = pd.DataFrame(np.char.add("k", codes.astype(str)), columns=list("abcd"))
    table["when"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 10**8, 4000), "s")
    is_weekend = table["when"].dt.day_of_week > 4
    table["y"] = rng.normal(0, 2, (70, 2, 2, 2))[tuple(codes.T)] + is_weekend
    model = cw.train(table, "y", cw.GradientBoosting(n_boosters=1, learning_rate=0.8))
    assert {"weekday of when", "score of a, b, c and d"} <= set(model.derived_features)


def test_the_booster_learns_a_pair_of_categories():
    rng = np.random.default_rng(3)
    shop, item = rng.integers(70, size=3000), rng.integers(4, size=3000)
    y = rng.normal(size=(70, 4))[shop, item] + rng.normal(size=3000) / 5
    table = pd.DataFrame({"shop": shop.astype(str), "item": item.astype(str), "y": y})
    (loss, model), _ = losses_with_and_without_combinations(table)
    assert (0, 1) in [each.sources for each in model.schema.formulas]
    assert loss < 0.5


@quickly
def test_useless_dates_and_text_are_not_kept(learner):
    rng = np.random.default_rng(4)
    x = rng.normal(size=600)
    table = {"note": notes(rng, [""] * 600), "when": moments(rng, 600), "x": x}
    with pytest.warns(cw.ClearwoodWarning, match="Left out.*'note'"):
        model = cw.train(table, x + rng.normal(size=600) > 0, learner)
    assert (model.features, model.schema.formulas) == (["when", "x"], ())


@quickly
@pytest.mark.parametrize("usual", [None, "", "nothing to add"])
@pytest.mark.parametrize("roles", [{}, {"text": ["note"]}], ids=["found", "named"])
def test_no_rare_word_or_text_is_saved(learner, usual, roles, tmp_path):
    rng = np.random.default_rng(5)
    y = rng.random(600) < 0.4
    texts = notes(rng, np.where(y, "refund", ""))
    # Only the rarity of these speaks against them.
    texts[:8], y[:8] = ["refund Okonkwo"] * 4 + [f"Lindqvist {at}" for at in range(4)], True
    if usual is not None:
        texts[240:], y[240:] = [usual] * 360, False
    table = {"x": rng.normal(size=600), "note": texts}
    cw.train(table, y, replace(learner, words=True), **roles).save(path := tmp_path / "model.cw")
    saved = path.read_bytes()
    assert b"refund" in saved
    assert not re.search(rb"(?i)okonkwo|lindqvist|zq\d+x", saved)
    assert not any(text.encode() in saved for text, count in Counter(texts).items() if count < 5)


@pytest.mark.parametrize("learner", [cw.CART(), QUICK], ids=["cart", "boost"])
def test_a_rare_word_among_repeated_titles_is_in_nothing_made_from_the_model(learner, tmp_path):
    rng = np.random.default_rng(6)
    ranks = rng.choice(["Chief", "Deputy", "Junior"], 900)
    titles = [f"{rank} job{rng.integers(12)}" for rank in ranks]
    titles[:6] = ["Chief Okonkwo"] * 4 + ["Okonkwó job3", "Junior Chief"]
    y = (ranks == "Chief") + rng.normal(size=900) / 5
    y[:5] = 4
    table = pd.DataFrame({"title": titles, "x": rng.normal(size=900), "y": y})
    checkpoint = tmp_path / "progress" if learner is QUICK else None
    model = cw.train(table, "y", learner, steps=True, checkpoint=checkpoint)
    assert "Junior Chief" in model.schema.inputs[0].labels  # Its words are common.
    model.save(tmp_path / "model.cw")
    model.report(table, tmp_path / "report.html")
    model.draw(tmp_path / "tree.svg")
    made = [model.to_sql(), model.to_python(), model.rules(), model.steps(), model.formulas()]
    made += [path.read_bytes() for path in tmp_path.iterdir()]
    assert not [each for each in made if "okonkw" in str(each).lower()]


@pytest.mark.parametrize("usual", ["", "none"])
def test_a_few_remarks_after_many_blank_rows_are_text(usual):
    remarks = [usual] * 900 + notes(np.random.default_rng(9), ["refund", ""] * 50)
    model = cw.train({"remark": remarks, "y": ["refund" in each for each in remarks]}, "y")
    assert model.schema.inputs[0].labels == (usual,)
    assert model.predict({"remark": ["A refund, please", "Thanks"]}).tolist() == [True, False]


def test_short_chinese_names_are_categories():
    names = [first + second for first in "河湖山广江" for second in "北南东西苏"] * 10
    model = cw.train({"province": names, "y": ["北" in each for each in names]}, "y")
    assert not model.schema.inputs[0].is_text


@quickly
def test_useless_text_is_not_kept_along_with_useful_text(learner):
    model = cw.train(telling_table(), "y", learner, weight="w")
    assert model.features == ["when", "note", "a", "b", "shop", "item"]


@quickly
def test_useless_text_does_not_hide_copies(learner):
    rng = np.random.default_rng(8)
    table = pd.DataFrame({"x": rng.normal(size=300), "y": rng.random(300) < 0.5})
    table = pd.concat([table, table], ignore_index=True)
    with pytest.warns(cw.ClearwoodWarning, match="Found 300 copies"):
        model = cw.train(table.assign(note=notes(rng, [""] * 600)), "y", learner)
    np.testing.assert_array_equal(
        outputs(model, table), outputs(cw.train(table, "y", learner), table)
    )


@by_default
def test_useless_text_and_dates_cost_under_a_hundredth(learner):
    rng = np.random.default_rng(7)
    table = pd.DataFrame(rng.normal(size=(4000, 3)), columns=[*"abc"])
    table["y"] = np.sin(2 * table.a) + table.b * table.c + rng.normal(size=4000)
    when = moments(rng, 4000)
    useless = table.assign(when=when, note=notes(rng, [""] * 4000))
    loss, plain_loss = (
        cw.evaluate(cw.train(each[:1500], "y", learner), each[1500:]).rmse
        for each in (useless, table)
    )
    assert loss < 1.01 * plain_loss


KINDS = {"calendar": CalendarPart, "words": TextFormula, "combinations": Linear | CategoryTable}


def options_at_work(model):
    formulas = model.schema.formulas
    return {name for name, kind in KINDS.items() if any(isinstance(f, kind) for f in formulas)}


@pytest.mark.parametrize("option", KINDS)
def test_each_option_off_and_on(option):
    table = telling_table()
    without = cw.train(table, "y", replace(QUICK, **{option: False}))
    assert options_at_work(without) == KINDS.keys() - {option}
    assert ("note" in without.features) == (option != "words")
    assert options_at_work(cw.train(table, "y", G(n_estimators=10, **{option: True}))) == {option}


@pytest.mark.parametrize(
    "learner",
    [cw.ID3(max_depth=3), cw.C45(), cw.CART(cp=0.01), cw.CART(pruning="none"), G(n_estimators=5)],
    ids=repr,
)
def test_reference_settings_derive_nothing(learner):
    table = telling_table(300)
    model = cw.train(table.assign(y=table.y > 2), "y", learner)
    assert not model.schema.formulas
    assert "note" not in model.features


@pytest.mark.parametrize("learner", [cw.CART(cp=0.01), FOREST], ids=repr)
@pytest.mark.parametrize("option", ["calendar", "words"])
def test_trees_obey_their_options(learner, option):
    options = {"calendar": False, "words": False} | {option: True}
    model = cw.train(telling_table(), "y", replace(learner, **options), exclude=["shop"])
    assert options_at_work(model) == {option}


@pytest.fixture
def few_titles():
    """Too few different ones to be taken for text."""
    titles = [f"{rank} {job}" for rank in ("Chief", "Junior") for job in "abcdefgh"] * 15
    return pd.DataFrame({"title": titles, "n": range(240), "y": ["Chief" in t for t in titles]})


def test_text_names_a_column_that_would_be_a_category(few_titles, command, tmp_path):
    new = {"title": ["chief z", "junior z"]}
    assert not cw.train(few_titles, "y", cw.CART(words=True)).schema.formulas
    few_titles[["title", "y"]].to_csv(data := tmp_path / "t.csv", index=False)
    flags = "--target", "y", "--text", "title", "--words", "--json", "-o", tmp_path / "m.cw"
    status, output, _ = command("train", data, *flags)
    assert (status, list(json.loads(output)["features"])) == (0, ["title"])
    in_python = cw.train(data, "y", cw.CART(words=True), text="title")
    for model in (cw.load(tmp_path / "m.cw"), in_python):
        assert model.predict(new).tolist() == [True, False]


def test_categorical_keeps_a_column_from_being_text():
    model = cw.train(with_a_signal("word", 300), "y", categorical=["given"])
    assert not model.schema.formulas


@pytest.mark.parametrize(
    ("learner", "roles", "message"),
    [
        (cw.CART(), {"text": ["titel"]}, "no column 'titel'"),
        (cw.CART(), {"text": ["y"]}, "'y', which is not a feature"),
        (cw.CART(), {"text": ["title"], "exclude": ["title"]}, "not a feature"),
        (cw.CART(), {"text": ["n"]}, "'n', which does not hold text"),
        (cw.CART(), {"text": ["title"], "categorical": ["title"]}, "both name 'title'"),
        (cw.CART(), {"text": True}, "text must be a list"),
        (cw.CART(words=False), {"text": ["title"]}, "text does nothing"),
        (cw.ID3(), {"text": ["title"]}, "text does nothing"),
        (cw.CART(words="yes"), {}, "words must be"),
        (G(combinations=2), {}, "combinations must be"),
    ],
)
def test_misuse_is_explained(few_titles, learner, roles, message):
    with pytest.raises(cw.ClearwoodError, match=message):
        cw.train(few_titles, "y", learner, **roles)


def test_the_command_turns_a_kind_off_and_refuses_one_that_a_learner_lacks(command, tmp_path):
    with_a_signal("weekend", 300).to_csv(data := tmp_path / "t.csv", index=False)
    start = "train", data, "--target", "y", "-o", tmp_path / "m.cw"
    assert command(*start, "--no-calendar")[0] == 0
    assert not cw.load(tmp_path / "m.cw").schema.formulas
    assert "not an option of --model cart" in command(*start, "--combinations")[2]


@pytest.mark.parametrize(
    "directions", [{"when": 1, "a": -1}, [1, -1, 0, 0, 0, 0]], ids=["by name", "listed"]
)
def test_monotone_constraints_hold(directions):
    """The table pulls the other way. A list has no items for unique text."""
    table = telling_table()
    learner = G(n_estimators=20, calendar=True, words=True, combinations=True)
    model = cw.train(table, "y", replace(learner, monotonic_cst=directions))
    assert {"note", "shop"} <= sources_in(model)
    days = pd.date_range("2022-03-01", periods=60, freq="19h", tz="Europe/Berlin")
    for name, values, sign in (("when", days, 1), ("a", np.linspace(-8, 8, 60), -1)):
        rows = table.loc[table.index[:40].repeat(60)].assign(**{name: list(values) * 40})
        assert (sign * np.diff(model.predict(rows).reshape(40, 60)) >= 0).all()


AWKWARD = {
    "only useless text": lambda t: t[["remark", "y"]],
    "one class": lambda t: t.assign(y="same"),
    "one number": lambda t: t.assign(y=1.5),
    "a class of one row": lambda t: t.assign(y=["rare", *np.where(t.y[1:] > 2, "p", "q")]),
    "two rows": lambda t: t[:2],
    "one date": lambda t: t.assign(when=t.when.where(t.index == 3)),
    "blank text": lambda t: t.assign(note=["", " ", "?!"] * 100),
    "infinity": lambda t: t.assign(a=t.a.where(t.index % 3 > 0, np.inf), b=t.b * 1e300),
    "copies": lambda t: pd.concat([t, t], ignore_index=True),
    "ordered text": lambda t: t.assign(note=pd.Categorical(t.note, ordered=True)),
    "ordered shops": lambda t: t.assign(shop=pd.Categorical(t.shop, ordered=True)),
    "a derived name": lambda t: t.assign(**{"weekday of when": t.a, "length of note": t.b}),
}


@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.parametrize(
    "learner",
    [
        cw.CART(),
        cw.CART(cp=0.01),
        replace(FOREST, n_estimators=2),
        replace(QUICK, combinations=True),
    ],
    ids=["cart", "rpart", "forest", "boost"],
)
def test_awkward_tables_train_and_save(name, learner, tmp_path):
    table = AWKWARD[name](telling_table(300))
    text = ["note"] if "note" in table else []
    model = cw.train(table, "y", replace(learner, calendar=True, words=True), text=text)
    model.save(tmp_path / "model.cw")
    found = outputs(cw.load(tmp_path / "model.cw"), table)
    assert np.isfinite(found).all()
    np.testing.assert_array_equal(found, outputs(model, table))
