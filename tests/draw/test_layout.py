"""Nothing overlaps or is clipped, as a browser measures it with real fonts."""

import numpy as np
import pytest
from browser import chromium
from shared_data import EXAMPLES, SHARED, needs_shared

import clearwood as cw
from clearwood.draw.layout import level_centres

MEASURE = """() => {
  const edges = (each) => {
    const box = each.getBoundingClientRect();
    return [box.left, box.top, box.right, box.bottom];
  };
  const all = (selector, root = document) => [...root.querySelectorAll(selector)].map(edges);
  return {
    page: all("svg")[0],
    key: all(".key text"),
    nodes: [...document.querySelectorAll(".node")].map((node) => (
      {frames: all(".box, .label", node), texts: all("text", node)})),
  };
}"""
NAMES = [
    "ЖЮЩ широкие буквы в очень длинном названии столбца, которое не умещается в строку" * 2,
    "WWWWMMMM@@@@%%%%" * 5,
    "很长的中文名字没有空格也要换行" * 3,
    "Ελληνικά ΩΩΩ",
    "한국어 이름",
    "QOGD 0000000000",
]


def awkward_names():
    rng = np.random.default_rng(0)
    table = {name: rng.choice(NAMES, 60) for name in NAMES[:4]} | {"x": rng.random(60) * 1e-7}
    return cw.train(table, NAMES[0], cw.CART(pruning="none"))


def two_hundred_leaves():
    rng = np.random.default_rng(0)
    learner = cw.CART(pruning="none", max_leaf_nodes=200)
    return cw.train(rng.random((2000, 4)), rng.random(2000), learner)


@pytest.fixture(scope="module")
def page():
    with chromium() as browser:
        yield browser.new_page()


def holds(outer, inner):
    """For each pair, within a pixel."""
    outer, inner = np.array(outer)[:, None], np.array(inner)
    return ((inner[:, :2] >= outer[..., :2] - 1) & (inner[:, 2:] <= outer[..., 2:] + 1)).all(axis=2)


@pytest.mark.parametrize(
    "trained",
    [
        lambda: cw.train(EXAMPLES / "watermelon2.csv", "好瓜", cw.ID3()),
        lambda: cw.train(EXAMPLES / "lenses.csv", "contact-lenses", cw.ID3()),
        lambda: cw.train(EXAMPLES / "lenses.csv", "contact-lenses", cw.ID3(max_depth=0)),
        pytest.param(
            lambda: cw.train(SHARED / "data/classic/credit-g.arff", "class", cw.C45()),
            marks=needs_shared,
        ),
        awkward_names,
        two_hundred_leaves,
    ],
    ids=["watermelon", "lenses", "one leaf", "credit-g", "awkward names", "200 leaves"],
)
def test_text_stays_in_its_box_and_boxes_stay_apart(page, trained):
    model = trained()
    for direction in ("down", "right"):
        page.set_content(model.draw(direction=direction).to_svg())
        seen = page.evaluate(MEASURE)
        assert len(seen["nodes"]) == len(model.ensemble.trees[0].nodes)
        for node in seen["nodes"]:
            assert holds(node["frames"], node["texts"]).any(axis=0).all()
        frames = np.array(
            [frame for node in seen["nodes"] for frame in node["frames"]] + seen["key"]
        )
        assert holds([seen["page"]], frames).all()
        starts_within = (frames[:, None, :2] + 2 < frames[None, :, 2:]).all(axis=2)
        assert (starts_within & starts_within.T).sum() == len(frames)


@pytest.mark.parametrize("seed", range(20))
def test_tidy_levels_keep_their_order_and_parents_are_centred(seed):
    rng = np.random.default_rng(seed)
    parents, depths, spine = [0], [0], [0]
    for node in range(1, 80):
        del spine[rng.integers(max(1, len(spine) - 3), len(spine) + 1) :]
        parents.append(spine[-1])
        depths.append(len(spine))
        spine.append(node)
    breadths, depths = rng.uniform(1, 50, 80), np.array(depths)
    centres = np.array(level_centres(parents, list(breadths), 5))
    near, far = centres - breadths / 2, centres + breadths / 2
    assert near.min() == pytest.approx(0, abs=1e-9)
    for depth in set(depths):
        assert (near[depths == depth][1:] - far[depths == depth][:-1] >= 5 - 1e-9).all()
    for parent in set(parents):
        children = centres[1:][np.array(parents[1:]) == parent]
        assert centres[parent] == pytest.approx((children[0] + children[-1]) / 2)
