"""Models saved in format 1 must open, and answer the same, in every later release."""

import hashlib
import json
import pickle

import msgspec
import numpy as np
import pytest
from damage.mutations import body_of
from ensemble.format_1.make import HERE, MODELS, answers_of

import clearwood as cw
from clearwood.ensemble.model_file import to_bytes

pytestmark = pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")
HEADER_SIZE = 44


def holds(whole, part):
    """A later release may store more."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], part[key]) for key in part)
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return (type(whole), whole) == (type(part), part)


@pytest.fixture(scope="module")
def new_rows():
    return cw.read_table(HERE / "new.csv")


@pytest.mark.parametrize("name", MODELS)
def test_it_opens_whole(name):
    model, saved = cw.load(HERE / f"{name}.cw"), (HERE / f"{name}.cw").read_bytes()
    assert saved.startswith(b"CLEARWOOD\n\1\0")
    again = to_bytes(model.ensemble, model.origin)
    new, old = (msgspec.msgpack.decode(body_of(each)) for each in (again, saved))
    assert again.startswith(b"CLEARWOOD\n\2\0")
    schema = {"features": new["inputs"], "target": new["targets"][0]}
    trees = [
        {name: array.tobytes() for name, array in tree._asdict().items()}
        for tree in model.ensemble.trees
    ]
    samples = [each.tobytes() for each in model.ensemble.samples]
    assert holds(new | {"schema": schema, "trees": trees, "samples": samples}, old)
    target, learner = MODELS[name]
    assert (model.target, model.origin.learner) == (target, learner.title)
    assert model.origin.algorithm == learner.algorithm
    kinds = {"forest": "forest", "adaboost": "vote", "boost": "boosted"}
    assert model.ensemble.kind == kinds.get(learner.algorithm, "tree")


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("is_saved_again", [False, True])
def test_it_answers_the_same(name, is_saved_again, new_rows, tmp_path):
    path = HERE / f"{name}.cw"
    if is_saved_again:
        cw.load(path).save(path := tmp_path / "again.cw")
    found = answers_of(cw.load(path), new_rows)
    expected = json.loads((HERE / f"{name}.json").read_bytes())
    assert found.keys() == expected.keys()
    for method, answers in expected.items():
        if np.array(answers).dtype.kind == "f":
            np.testing.assert_allclose(found[method], answers, rtol=1e-12, atol=1e-12)
        else:
            assert found[method] == answers


def test_it_reads_a_file_by_the_conventions_of_training(tmp_path):
    model, path = cw.load(HERE / "cart-numbers.cw"), tmp_path / "row.csv"
    path.write_text(";".join(model.features) + "\n1,250;;;03/02/2020;;;\n", encoding="utf-8")
    with pytest.warns(cw.ClearwoodWarning, match="'dmy', as in the training file"):
        model.predict(path)


def test_it_knows_its_training_rows():
    model, rows = cw.load(HERE / "boost-numbers.cw"), cw.read_table(HERE / "training.csv")
    for some in (rows, rows[1:]):
        with pytest.warns(cw.ClearwoodWarning, match="were trained on"):
            model.importance(some, n_repeats=1)


def test_a_pickled_model_opens_too():
    """Its pickle names a function, which must stay where it is."""
    content = (HERE / "id3.cw").read_bytes()
    size = len(content).to_bytes(4, "little")
    pickled = b"cclearwood.model\n_unpickle\n(B" + size + content + b"NtR."
    assert str(pickle.loads(pickled)) == str(cw.load(HERE / "id3.cw"))


def test_its_thresholds_say_which_columns_held_more_than_fractions(tmp_path):
    content, rows = (HERE / "cart-numbers.cw").read_bytes(), tmp_path / "rows.csv"
    model = cw.load(HERE / "cart-numbers.cw")
    rows.write_text(",".join(model.features) + "\n12%,,,,,,\n", encoding="utf-8")
    assert len(model.predict(rows)) == 1

    stored = msgspec.msgpack.decode(content[HEADER_SIZE:])
    tests = model.ensemble.trees[0].tests.copy()
    tests["threshold"][tests["feature"] == 0] += 50
    stored["trees"][0]["tests"] = tests.tobytes()
    body = msgspec.msgpack.encode(stored)
    (tmp_path / "large.cw").write_bytes(content[:12] + hashlib.sha256(body).digest() + body)
    with pytest.raises(cw.ClearwoodError, match="has percentages"):
        cw.load(tmp_path / "large.cw").predict(rows)
