"""Model files with a right checksum and wrong contents, of kinds that fuzzing seldom reaches."""

import math

import msgspec
import pytest
from damage.derived_model import derived_model
from damage.mutations import body_of, with_body
from ensemble.format_1.make import HERE

import clearwood as cw

pytestmark = pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")


@pytest.fixture
def changed(tmp_path):
    def load(name, place, value):
        content = derived_model() if name == "derived" else (HERE / f"{name}.cw").read_bytes()
        stored = part = msgspec.msgpack.decode(body_of(content))
        *outer, last = (int(key) if key.isdigit() else key for key in place.split("."))
        for key in outer:
            part = part[key]
        part[last] = value
        body = msgspec.msgpack.encode(stored)
        (tmp_path / "model.cw").write_bytes(with_body(content, body))
        return cw.load(tmp_path / "model.cw")

    return load


@pytest.mark.parametrize(
    ("name", "place", "value", "reason"),
    [
        ("boost-classes", "origin.learner", "CART", "class shares"),
        ("boost-numbers", "weights.0", 1e308, "size of values"),
        ("id3", "origin.rows", -1, "rows"),
        ("id3", "schema.features.0.labels", ["a"], "labels"),
        ("id3", "schema.features.6.labels.0", math.nan, "labels"),
        ("cart-numbers", "schema.target.labels", ["a"], "labels"),
        ("id3", "schema.target.labels", list(range(10**5)), "number of classes"),
    ],
)
def test_it_is_refused(changed, name, place, value, reason):
    with pytest.raises(cw.ClearwoodError, match=f"damaged model file.*{reason}"):
        changed(name, place, value)


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("formulas", []),
        ("formulas.0.type", "python"),
        ("formulas.0.part", "week"),
        *(("formulas.0.sources", each) for each in ([], [-1], [0], [6], [4, 5])),
        ("formulas.2.sources", [0, 2]),
        ("formulas.2.weights", [1.0]),
        ("formulas.2.weights.0", math.nan),
        ("formulas.2.lows.0", 5.0),
        ("formulas.2.highs.0", math.inf),
        ("formulas.3.sources", [2, 3, 3, 3, 3]),
        ("formulas.3.sources", [2, 0]),
        *(("formulas.3.keys", each) for each in ([4, 0, 10], [0, 0, 10], [0, 4, 15], [0])),
        *(("formulas.4.terms", each) for each in ([], [""], ["a", "b"], ["A"], ["a b"], ["'"])),
        ("formulas.5.sources", [3]),
        ("formulas.6.terms.1", "brien"),
        ("formulas.6.weights", [1]),
        ("formulas.6.weights.0", 2**40),
        ("inputs.2.is_text", False),
        ("inputs.0.is_text", True),
        ("inputs.5.utc_offsets", [[5, 0], [1, 0]]),
        ("inputs.5.utc_offsets", [[0, 2**62]]),
    ],
    ids=str,
)
def test_a_damaged_formula_is_refused(changed, place, value):
    assert changed("derived", "formulas.0.part", "weekday").schema.formulas
    with pytest.raises(cw.ClearwoodError, match="damaged model file"):
        changed("derived", place, value)


def test_the_report_never_counts_numbers_as_classes(changed, tmp_path):
    model = changed("cart-numbers", "origin.learner", "ID3")
    with pytest.raises(cw.ClearwoodError, match="ID3 predicts classes"):
        model.report(HERE / "new.csv", tmp_path / "report.html")


@pytest.mark.parametrize("text", ["-" * 20_000 + "1", "1+" * 20_000 + "1"], ids=["deep", "long"])
def test_the_report_survives_an_option_too_deep_to_parse(changed, tmp_path, text):
    model = changed("cart-numbers", "origin.options.min_samples_leaf", text)
    model.report(HERE / "new.csv", tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size


def test_predictions_that_overflow_are_not_scored(changed):
    with pytest.raises(cw.ClearwoodError, match="overflow"):
        cw.evaluate(changed("boost-counts", "base.0", 1000.0), HERE / "new.csv")


@pytest.mark.parametrize(
    "name", ["cart-numbers", "forest-classes", "adaboost-classes", "boost-classes"]
)
def test_format_1_with_a_title_of_the_users_own_keeps_its_kind(changed, name):
    model = changed(name, "origin.learner", "Mine")
    assert model.ensemble.kind == cw.load(HERE / f"{name}.cw").ensemble.kind
