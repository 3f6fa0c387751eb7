import pytest
from shared_data import SHARED, needs_shared, reference

import clearwood as cw
from clearwood.ensemble.view import walk

pytestmark = needs_shared
TEXTBOOK = SHARED / "data/textbook"
TABLES = ["watermelon2", "watermelon3", "loan", "weather-nominal", "lenses"]


def close(value):
    return pytest.approx(value, abs=1e-9)


def read(name):
    """With TRUE and FALSE as the text that the reference has."""
    table = cw.read_table(TEXTBOOK / f"{name}.csv")
    if "windy" in table.columns:
        table = table.with_columns(table["windy"].cast(str).str.to_uppercase())
    return table, table.columns[-1]


def as_in_reference(model):
    path = []
    for node in walk(model.ensemble.trees[0], model.schema):
        del path[node.depth :]
        path.append({"label": node.prediction, "rows": node.weight})
        if condition := node.condition:
            parent = path[-2]
            parent["attribute"] = condition.column.name
            if not condition.labels:
                parent["threshold"] = close(condition.threshold)
            key = condition.labels[0] if condition.labels else condition.operator
            parent.setdefault("branches", {})[key] = path[-1]
    return path[0]


@pytest.mark.parametrize("name", [*TABLES, "watermelon2-train", "weather-numeric"])
def test_root_figures(name):
    expected, found = reference("textbook")["root"][name], cw.gains(*read(name))
    assert (found.entropy, found.gini) == (close(expected["entropy"]), close(expected["gini"]))
    assert found.class_counts == expected["class_counts"]
    assert found.table["feature"].to_list() == list(expected["attributes"])
    for row in found.table.iter_rows(named=True):
        figures, splits = expected["attributes"][row["feature"]], found.splits(row["feature"])
        for figure in ("gain", "split_info", "gain_ratio", "gini_index"):
            assert row[figure] == close(figures[figure])
        if "threshold" in figures:
            assert row["threshold"] == close(figures["threshold"])
            assert splits["threshold", "gain"].rows() == [
                close(tuple(pair)) for pair in figures["gain_by_threshold"]
            ]
            assert splits["gini_index"].min() == close(figures["gini_at_gini_threshold"])
        else:
            assert dict(splits["category", "gini_index"].rows()) == close(
                figures["gini_one_vs_rest"]
            )


@pytest.mark.parametrize("name", TABLES)
def test_id3_trees_and_the_gains_at_each_split(name):
    expected, (table, target) = reference("textbook")["id3_trees"][name], read(name)
    model = cw.train(table, target, cw.ID3(), classes=table[target].unique(maintain_order=True))
    assert as_in_reference(model) == expected["tree"]
    for split in expected["splits"]:
        gains = dict(cw.gains(table, target, where=split["path"]).table["feature", "gain"].rows())
        assert {name: gains[name] for name in split["gains"]} == close(split["gains"])


@pytest.mark.filterwarnings("ignore:.*does not read the validation table")
@pytest.mark.parametrize("order", ["book", "column_order", "book_order_other_label"])
@pytest.mark.parametrize(
    ("result", "options"),
    [
        ("unpruned", {}),
        ("pre_pruned", {"pruning": "pre"}),
        ("post_pruned", {"pruning": "reduced_error"}),
        ("post_pruned_also_on_equal", {"pruning": "reduced_error", "prune_ties": True}),
    ],
)
def test_pruning(order, result, options):
    expected, valid = reference("textbook")["pruning"][order], TEXTBOOK / "watermelon2-valid.csv"
    model = cw.train(
        TEXTBOOK / "watermelon2-train.csv",
        "好瓜",
        cw.ID3(**options),
        features=expected["attribute_priority"],
        classes=["是", "否"] if expected["majority_tie_label"] == "是" else None,
        validation=valid,
    )
    assert as_in_reference(model) == expected[result]["tree"]
    assert cw.evaluate(model, valid).accuracy == close(expected[result]["accuracy"])


def test_missing_values():
    expected, (table, target) = reference("textbook")["missing_values"], read("watermelon2-alpha")
    for row in cw.gains(table, target).table.iter_rows(named=True):
        figures = expected["attributes"][row["feature"]]
        assert (row["gain"], row["known"]) == close((figures["gain"], figures["rho"]))
        assert row["split_info"] == close(figures["split_info_with_missing_as_a_branch"])
        assert row["gain_ratio"] == close(figures["gain_ratio"])

        stump = cw.train(table, target, cw.ID3(max_depth=1), features=[row["feature"]])
        root, *branches = walk(stump.ensemble.trees[0], stump.schema)
        shares = {branch.condition.labels[0]: branch.weight / root.weight for branch in branches}
        assert shares == close(figures["branch_weights"])
        assert stump.ensemble.trees[0].nodes["gain"][0] / 17 == close(figures["gain"])
    assert list(cw.train(table, target, cw.ID3()).to_dict()) == expected["best"]
