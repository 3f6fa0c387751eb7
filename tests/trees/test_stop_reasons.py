"""The reason that the steps give for a leaf is the grower's own."""

import pytest

import clearwood as cw

pytestmark = pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")

USEFUL = {"x": list("aaaabbbb"), "y": list("pppqqqqp")}
USELESS = {"x": list("aaaabbbb"), "y": list("ppqqppqq")}


@pytest.mark.parametrize(
    ("table", "learner", "stops"),
    [
        ({"x": list("aabb"), "y": list("ppqq")}, cw.ID3(), [None, "pure", "pure"]),
        (USEFUL, cw.ID3(), [None, "no_candidate", "no_candidate"]),
        (USEFUL, cw.ID3(max_depth=1), [None, "max_depth", "max_depth"]),
        (USEFUL, cw.ID3(min_samples_split=5), [None, "too_small", "too_small"]),
        (USEFUL, cw.ID3(min_impurity_decrease=0.5), ["small_gain"]),
        (USELESS, cw.ID3(min_impurity_decrease=0.5), ["no_gain"]),
        (USELESS, cw.CART(pruning="none", min_impurity_decrease=0.5), ["no_gain"]),
    ],
)
def test_each_leaf_says_why_it_is_one(table, learner, stops):
    steps = cw.train(table, "y", learner, steps=True).steps()
    assert [node.stop for node in steps.nodes] == stops
