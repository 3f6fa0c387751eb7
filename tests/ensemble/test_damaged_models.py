"""Model files with a right checksum and wrong contents, of kinds that fuzzing seldom reaches."""

import hashlib
import math

import msgspec
import pytest
from ensemble.format_1.make import HERE

import clearwood as cw

pytestmark = pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")


@pytest.fixture
def changed(tmp_path):
    def load(name, place, value):
        content = (HERE / f"{name}.cw").read_bytes()
        stored = part = msgspec.msgpack.decode(content[44:])
        *outer, last = (int(key) if key.isdigit() else key for key in place.split("."))
        for key in outer:
            part = part[key]
        part[last] = value
        body = msgspec.msgpack.encode(stored)
        (tmp_path / "model.cw").write_bytes(content[:12] + hashlib.sha256(body).digest() + body)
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
