"""The algorithms as the books state them, against the books' definitions in plain Python."""

import math
from collections import Counter
from itertools import pairwise, product

import numpy as np
import pytest
from shared_data import EXAMPLES, needs_shared, reference
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import clearwood as cw

pytestmark = pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")


def entropy(labels):
    return -sum(n / len(labels) * math.log2(n / len(labels)) for n in Counter(labels).values())


def gini(labels):
    return 1 - sum((n / len(labels)) ** 2 for n in Counter(labels).values())


def classes(rows):
    return [row["y"] for row in rows]


def splits_of(rows, name):
    """Each way to split on a column, as the rows of each branch."""
    values = sorted({row[name] for row in rows})
    if isinstance(values[0], str):
        by_value = {value: [row for row in rows if row[name] == value] for value in values}
        return [by_value] if values[1:] else []
    cuts = [round((low + high) / 2, 6) for low, high in pairwise(values)]
    return [
        {
            f"<= {cut:g}": [row for row in rows if row[name] <= cut],
            f"> {cut:g}": [row for row in rows if row[name] > cut],
        }
        for cut in cuts
    ]


def book_tree(rows, impurity, by_ratio):
    def gain(split):
        after = sum(len(each) * impurity(classes(each)) for each in split.values()) / len(rows)
        return round(impurity(classes(rows)) - after, 9)

    def score(name):
        sizes = [key for key, each in best[name].items() for _ in each]
        return round(gain(best[name]) / entropy(sizes), 7) if by_ratio else gain(best[name])

    found = {name: splits_of(rows, name) for name in rows[0] if name != "y"}
    best = {name: max(splits, key=gain) for name, splits in found.items() if splits}
    if not any(gain(split) > 0 for split in best.values()):
        return max(sorted(set(classes(rows))), key=classes(rows).count)
    least = np.mean([gain(split) for split in best.values()]) - 1e-8 if by_ratio else 0
    name = max((name for name in best if gain(best[name]) >= least), key=score)
    return {name: {key: book_tree(each, impurity, by_ratio) for key, each in best[name].items()}}


def assert_same(found, expected):
    """Clearwood also has a leaf for each category that no row at the node has."""
    if not isinstance(expected, dict):
        assert found == expected
        return
    assert found.keys() == expected.keys()
    ((name, branches),) = expected.items()
    for key, subtree in branches.items():
        assert_same(found[name][key], subtree)


def random_rows(seed, n_rows=30):
    rng = np.random.default_rng(seed)
    return [
        {
            "colour": str(rng.choice(list("rgb"))),
            "size": int(rng.integers(12)) + 20.0,
            "shape": str(rng.choice(list("abcdefghij"))),
            "mass": int(rng.integers(90)) / 4,
            "y": str(rng.choice(list("pqr")[: 2 + seed % 2])),
        }
        for _ in range(n_rows)
    ]


def book_rows(name):
    table = cw.read_table(EXAMPLES / f"{name}.csv")
    return table.rename({table.columns[-1]: "y"}).to_dicts()


@pytest.mark.parametrize("seed", ["watermelon2", "watermelon3", "loan", *range(20)])
def test_whole_trees(seed):
    rows = book_rows(seed) if isinstance(seed, str) else random_rows(seed)
    assert_same(
        cw.train(rows, "y", cw.C45(textbook=True)).to_dict(), book_tree(rows, entropy, True)
    )
    assert_same(
        cw.train(rows, "y", cw.ID3(criterion="gini")).to_dict(), book_tree(rows, gini, False)
    )


@needs_shared
@pytest.mark.parametrize("name", ["watermelon3", "weather-numeric"])
def test_the_books_figures_at_the_root(name):
    expected = reference("textbook")["root"][name]
    by_ratio, by_gini = (
        cw.train(book_rows(name), "y", learner, steps=True).steps().nodes[0]
        for learner in (cw.C45(textbook=True), cw.ID3(criterion="gini"))
    )
    assert [by_ratio.winner] == expected["best"]["gain_ratio_among_at_least_average_gain"]
    assert by_ratio.average_gain == pytest.approx(expected["average_gain"])
    for rated, indexed in zip(by_ratio.candidates, by_gini.candidates, strict=True):
        figures = expected["attributes"][rated.feature]
        assert rated.gain_ratio == pytest.approx(figures["gain_ratio"], abs=1e-9)
        index = figures.get("gini_at_gini_threshold", figures["gini_index"])
        assert indexed.impurity_after(by_gini.rows) == pytest.approx(index)


def subtree_costs(tree, rows):
    """The rows * entropy and the leaves of every way to prune a book's tree."""
    costs = [(len(rows) * entropy(classes(rows)), 1)]
    if isinstance(tree, dict):
        ((name, branches),) = tree.items()
        split = next(each for each in splits_of(rows, name) if each.keys() == branches.keys())
        below = (subtree_costs(branches[key], split[key]) for key in branches)
        costs += [tuple(map(sum, zip(*parts, strict=True))) for parts in product(*below)]
    return costs


@pytest.mark.parametrize("seed", ["watermelon2", "loan", *range(6)])
def test_pruning_by_entropy_gives_the_subtree_of_least_cost(seed):
    rows = book_rows(seed) if isinstance(seed, str) else random_rows(seed)
    costs = subtree_costs(book_tree(rows, entropy, False), rows)
    for alpha in (0, 1, 2, 2.6, 3.3, 7, 9):
        model = cw.train(rows, "y", cw.ID3(entropy_alpha=alpha))
        bits, leaves = min(costs, key=lambda each: (round(each[0] + alpha * each[1], 9), each[1]))
        given = model.predict_proba(rows)[
            range(len(rows)), list(map(model.classes.index, classes(rows)))
        ]
        assert -np.log2(given).sum() == pytest.approx(bits, abs=1e-9)
        assert sum(rule.rows > 0 for rule in model.rules()) == leaves


def test_pruning_by_entropy_needs_classes():
    with pytest.raises(cw.ClearwoodError, match="cannot do regression"):
        cw.train({"x": [1, 2], "y": [0.5, 1]}, "y", cw.CART(entropy_alpha=1), task="regression")


@pytest.mark.parametrize("seed", range(4))
def test_the_sequence_of_subtrees_is_scikit_learns(seed):
    """With one column there are no ties between columns, so the full trees are the same."""
    rng = np.random.default_rng(seed)
    x = rng.permutation(120)[:, None] / 4
    y = np.sin(x[:, 0] / 4) + rng.normal(size=120) / 2
    training, held_out = np.c_[x, y][:80], np.c_[x + 0.01, y][80:]
    learner = cw.CART(criterion="squared_error", shrinkage=0, pruning="cost_complexity")
    model = cw.train(training, "x1", learner, validation=held_out, steps=500)
    stage = model.steps().pruning[-1]
    path = DecisionTreeRegressor().cost_complexity_pruning_path(x[:80], y[:80])
    assert [each.alpha / 80 for each in stage.sequence] == pytest.approx(path.ccp_alphas)
    assert [each.risk / 80 for each in stage.sequence] == pytest.approx(path.impurities)
    assert stage.leaves_before == stage.sequence[0].leaves == 80
    assert stage.leaves_after == stage.sequence[stage.chosen_subtree].leaves == model.n_leaves
    for each in stage.sequence[-8:]:
        peer = DecisionTreeRegressor(ccp_alpha=each.alpha / 80 * 1.000001).fit(x[:80], y[:80])
        errors = peer.predict(held_out[:, :1]) - y[80:]
        assert (each.leaves, each.held_out_loss) == pytest.approx(
            (peer.get_n_leaves(), np.mean(errors**2))
        )


def test_each_subtrees_held_out_error_rate():
    rng = np.random.default_rng(0)
    x = rng.permutation(300)[:, None] + np.repeat([[0], [0.1]], 150, axis=0)
    y = np.sin(x[:, 0] / 30) + rng.normal(size=300) / 2 > 0
    training, held_out = ({"x": x[part, 0], "y": y[part]} for part in (np.s_[:150], np.s_[150:]))
    steps = cw.train(
        training, "y", cw.CART(criterion="gini", smoothing=0), validation=held_out, steps=True
    ).steps()
    for each in steps.pruning[-1].sequence[-4:]:
        peer = DecisionTreeClassifier(ccp_alpha=each.alpha / 150 * 1.000001).fit(x[:150], y[:150])
        assert each.leaves == peer.get_n_leaves()
        assert each.held_out_error == pytest.approx(1 - peer.score(x[150:], y[150:]))
        assert f"{each.held_out_error:.1%}" in str(steps).split("The sequence of subtrees")[1]
