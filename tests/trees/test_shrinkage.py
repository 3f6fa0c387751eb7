import numpy as np
import pytest
from random_tables import random_table

import clearwood as cw
from clearwood.draw.node_details import own_shares


@pytest.mark.parametrize("learner", [cw.CART(), cw.RandomForest(n_estimators=3)], ids=repr)
def test_default_probabilities_are_never_certain(learner):
    table = {"x": list("abc") * 40, "y": list("ABC") * 40}
    shares = cw.train(table, "y", learner).predict_proba(table)
    assert 0 < shares.min() < 0.95 < shares.max() < 1
    assert shares.sum(axis=1) == pytest.approx(1)


def test_each_step_is_divided_by_one_plus_strength_over_the_parents_rows():
    table = {"x": [1, 1, 2, 2, 3, 3, 3, 3], "y": [0, 0, 2, 2, 9, 9, 9, 9]}
    model = cw.train(table, "y", cw.CART(pruning="none", shrinkage=4), task="regression")
    low = 5 + (1 - 5) / (1 + 4 / 8)
    assert model.predict({"x": [1, 2, 3]}) == pytest.approx([low - 0.5, low + 0.5, 5 + 4 / 1.5])


@pytest.mark.parametrize("options", [{"cp": 0.001}, {"pruning": "none"}, {"shrinkage": 0}])
def test_reference_settings_keep_the_plain_shares(options):
    table = random_table(0, 900, gaps=0)
    (tree,) = cw.train(table, "y", cw.CART(**options)).ensemble.trees
    counts = tree.values * tree.nodes["weight"][:, None]
    assert counts == pytest.approx(np.round(counts))


def test_smoothing_trusts_a_step_by_the_sizes_of_both_branches():
    table = {"x": [1, 1, 2, 2, 3, 3, 3, 3], "y": [0, 0, 2, 2, 9, 9, 9, 9]}
    model = cw.train(table, "y", cw.CART(pruning="none", smoothing=1), task="regression")
    low = 5 - 4 * 2 / (2 + 1)  # 4 * 4 / (4 + 4) = 2 rows, and below it 2 * 2 / (2 + 2) = 1
    assert model.predict({"x": [1, 2, 3]}) == pytest.approx([low - 0.5, low + 0.5, 10 - low])


@pytest.mark.parametrize("n_classes", [0, 2, 6])
@pytest.mark.parametrize("smoothing", [0.5, 64])
def test_smoothed_values_stay_possible(n_classes, smoothing):
    table = random_table(1, 1500, n_classes)
    (tree,) = cw.train(table, "y", cw.CART(pruning="none", smoothing=smoothing)).ensemble.trees
    if n_classes:
        assert tree.values.min() > 0
        assert tree.values.sum(axis=1) == pytest.approx(1)
    else:
        assert table["y"].min() <= tree.values.min() < tree.values.max() <= table["y"].max()


def test_a_picture_can_recover_the_counts_of_a_smoothed_tree():
    table = random_table(2, 600, n_classes=4)
    plain, smooth = (
        cw.train(table, "y", cw.CART(cp=0.005, smoothing=each)).ensemble for each in (0, 8)
    )
    assert own_shares(smooth.trees[0], smooth.kind) == pytest.approx(plain.trees[0].values)
