"""The compact coding of trees loses nothing, and no damage to it gets past the checks."""

import contextlib
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from damage.mutations import body_of, with_body
from random_tables import random_table
from random_trees import random_model, random_rows

import clearwood as cw
from clearwood.ensemble.file.arrays import Coding, StoredArray
from clearwood.ensemble.model_file import from_bytes, to_bytes
from clearwood.ensemble.stored import StoredModel
from clearwood.ensemble.tree import cut
from clearwood.limits import FREE_INFLATION_BYTES, MAX_INFLATION

pytestmark = pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")


def content_of(model):
    return to_bytes(model.ensemble, model.origin)


def reloaded(model):
    return cw.Model(*from_bytes(content_of(model)))


def bits_of(model):
    """`cut` puts the tests in one order, which is all that saving may change."""
    trees = [[array.tobytes() for array in cut(tree)] for tree in model.ensemble.trees]
    return trees, [each.tobytes() for each in model.ensemble.samples]


def memory_of(model):
    return sum(array.nbytes for array in model.ensemble.joined)


def test_an_array_comes_back_bit_for_bit_in_every_coding():
    random, codings = np.random.default_rng(0), set()
    for size in (0, 1, 7, 50_000):
        noise = random.integers(-(2**63), 2**63 - 1, size)
        arrays = [noise, noise[random.integers(size // 50 + 1, size=size)], noise.view(np.float64)]
        arrays += [noise & 0xFF0700, noise & 0, noise >> 62, noise & -(2**40), np.arange(size)]
        for array in arrays:
            stored = StoredArray.of(array)
            codings.add(stored.coding)
            assert stored.words().tobytes() == array.tobytes()
    assert codings == set(Coding)


@pytest.mark.parametrize("n_classes", [0, 2, 5])
def test_any_tree_comes_back_bit_for_bit(n_classes):
    for seed in range(30):
        model = random_model(seed, n_classes, depth=seed % 6)
        assert bits_of(reloaded(model)) == bits_of(model)


@pytest.mark.parametrize("n_classes", [0, 3])
@pytest.mark.parametrize(
    "learner",
    [
        cw.CART(pruning="none"),
        cw.RandomForest(n_estimators=3),
        cw.AdaBoost(n_estimators=3),
        cw.GradientBoosting(n_estimators=3, max_depth=3),
    ],
    ids=lambda learner: learner.algorithm,
)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_loaded_model_says_and_exports_the_same(learner, n_classes, is_weighted):
    table = random_table(1, n_classes=n_classes)
    weight = np.random.default_rng(0).uniform(0.5, 2, len(table)) if is_weighted else None
    model = cw.train(table, "y", learner, weight=weight)

    def answers(model):
        figures = model.predict_raw(table), model.explain(table[:5]).values
        exports = model.to_sql(), model.to_sql(layout="tables"), model.to_python()
        return [each.tobytes() for each in figures], model.to_text(), exports, bits_of(model)

    before, loaded = answers(model), reloaded(model)
    assert answers(loaded) == before
    assert content_of(loaded) == content_of(model)


@pytest.mark.parametrize("learner", [cw.RandomForest(n_estimators=10), cw.GradientBoosting()])
@pytest.mark.parametrize("is_number", [False, True])
def test_a_default_ensembles_file_is_under_a_fifth_of_its_memory(learner, is_number):
    random = np.random.default_rng(0)
    x = random.normal(size=(3000, 4)).round(1)
    y = (np.sin(3 * x).prod(axis=1) + x[:, 0] + random.normal(0, 0.3, len(x))).round(2)
    model = cw.train(x, y if is_number else y > 0, learner)
    assert 5 * len(content_of(model)) < memory_of(model)


def test_a_regular_model_is_padded_and_without_its_padding_is_refused():
    model = random_model(0, depth=6)
    n_trees = 2 * FREE_INFLATION_BYTES // memory_of(model)
    trees = (model.ensemble.trees[0],) * n_trees
    model = cw.Model(replace(model.ensemble, trees=trees, weights=np.ones(n_trees)), model.origin)
    content = content_of(model)
    assert memory_of(reloaded(model)) <= MAX_INFLATION * len(content) + FREE_INFLATION_BYTES

    stored = msgspec.msgpack.decode(body_of(content))
    del stored["padding"]
    with pytest.raises(cw.ClearwoodError, match="claims more than a file of its size"):
        from_bytes(with_body(content, msgspec.msgpack.encode(stored)))


@pytest.mark.parametrize("n_classes", [0, 3])
def test_a_wrong_number_in_any_array_is_refused_or_harmless(n_classes):
    content, rows = content_of(random_model(3, n_classes)), random_rows(0, 20)
    random, n_accepted = np.random.default_rng(0), 0
    for _ in range(600):
        stored = msgspec.msgpack.decode(body_of(content), type=StoredModel)
        trees = stored.trees
        places = [(trees.splits, name) for name in trees.splits]
        for arrays in (trees.sizes, trees.distinct_tests, trees.values):
            places += [(arrays, at) for at in range(len(arrays))]
        arrays, key = places[random.integers(len(places))]
        words = arrays[key].words()
        words[random.integers(len(words))] ^= random.choice([1, 2, 5, 2**31, 2**32, 2**62, -1])
        arrays[key] = StoredArray.of(words)
        with contextlib.suppress(cw.ClearwoodError):
            model = cw.Model(*from_bytes(with_body(content, msgspec.msgpack.encode(stored))))
            assert np.isfinite(model.predict_raw(rows)).all()
            assert str(model)
            n_accepted += 1
    assert 20 < n_accepted < 300
