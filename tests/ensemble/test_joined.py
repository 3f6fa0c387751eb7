import weakref
from dataclasses import replace

import numpy as np
import pytest

import clearwood as cw
from clearwood.ensemble.joined import tree_at
from clearwood.ensemble.tree import Tree
from clearwood.runtime.kernel import kernel


@pytest.fixture
def ensemble():
    random = np.random.default_rng(0)
    table = {"x": random.normal(size=200), "c": random.choice(list("abcd"), 200)}
    table["y"] = np.where((table["x"] > 0) ^ (table["c"] < "c"), "yes", "no")
    trained = cw.train(table, "y", cw.RandomForest(n_estimators=5)).ensemble
    return replace(trained, trees=tuple(Tree(*map(np.copy, tree)) for tree in trained.trees))


def contents(trees):
    return [[array.tobytes() for array in tree] for tree in trees]


def test_joined_trees_are_the_same_trees(ensemble):
    before = contents(ensemble.trees)
    assert ensemble.joined.lookups.tobytes() == b"".join(tree[3] for tree in before) != b""
    assert contents(ensemble.trees) == before
    assert contents(ensemble.trees[1::2]) == before[1::2]
    assert contents([ensemble.trees[-1]]) == before[-1:]
    assert replace(ensemble, n_boosters=1).joined is ensemble.joined
    with pytest.raises(IndexError):
        ensemble.trees[5]


def test_joining_lets_go_of_the_separate_trees(ensemble):
    first = weakref.ref(ensemble.trees[0].nodes)
    assert np.shares_memory(ensemble.joined.nodes, ensemble.trees[0].nodes)
    assert first() is None


def test_a_kernel_can_take_one_tree(ensemble):
    def count_tests(joined, index):
        return len(tree_at(joined, index).tests)

    count_tests.__module__ = tree_at.__module__  # whose sources key the compiled code
    assert kernel(count_tests)(ensemble.joined, 3) == len(ensemble.trees[3].tests)
