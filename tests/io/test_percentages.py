"""A new file's percentages must be on the scale that the model learned."""

import pytest

import clearwood as cw
from clearwood.cli.predictions import predictions
from clearwood.io.options import ReadOptions
from clearwood.io.read import read_batches

pytestmark = pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")
ANSWERS = ["low"] * 10 + ["high"] * 10


def saved(path, spell):
    path.write_text("rate,y\n" + "".join(f"{spell(at)},{y}\n" for at, y in enumerate(ANSWERS)))
    return path


def trained(tmp_path, spell):
    return cw.train(saved(tmp_path / "old.csv", spell), "y", cw.CART(pruning="none", n_jobs=1))


def test_percentages_are_refused_by_a_model_of_plain_numbers(tmp_path):
    model, new = trained(tmp_path, str), saved(tmp_path / "new.csv", "{}%".format)

    def in_batches(path):
        batches = read_batches(path, ReadOptions(), model.schema.features)
        return list(predictions(model, batches, False, []))

    for use in (model.predict, lambda path: cw.evaluate(model, path), in_batches):
        with pytest.raises(cw.ClearwoodError, match="'rate' has percentages"):
            use(new)


@pytest.mark.parametrize(
    ("old", "new"), [(lambda at: at / 100, "{}%".format), ("{}00%".format, "{}00%".format)]
)
def test_percentages_suit_a_model_of_fractions_or_percentages(tmp_path, old, new):
    assert trained(tmp_path, old).predict(saved(tmp_path / "new.csv", new)).tolist() == ANSWERS
