"""Data as tutorials paste it: a list of rows, with names beside it and the target last."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from shared_data import EXAMPLES

import clearwood as cw

pytestmark = pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")

CODED = "0000n 0001n 0101y 0110y 0000n 1000n 1001n 1111y 1012y 1012y 2012y 2011y 2101y 2102y 2000n"
LOANS = [[*map(int, row[:4]), row[4]] for row in CODED.split()]
NAMES = ["age", "job", "house", "credit"]


@pytest.mark.parametrize("categorical", ["all", [0, 1, 2, 3], ["age", -2], np.arange(4)])
@pytest.mark.parametrize("columns", [NAMES, [*NAMES, "grant"]])
def test_the_coded_loan_table_gives_the_books_gains_and_tree(columns, categorical):
    roles = {"target": -1, "columns": columns, "categorical": categorical}
    table = cw.gains(LOANS, **roles).table
    assert table["feature"].to_list() == NAMES
    assert table["gain"].round(3).to_list() == [0.083, 0.324, 0.420, 0.363]
    model = cw.train(LOANS, learner=cw.ID3(), **roles)
    assert model.target == ("grant" if columns[4:] else "y")
    assert list(model.predict([row[:4] for row in LOANS])) == [row[4] for row in LOANS]
    if "age" not in list(categorical):
        assert model.to_dict() == {"house": {0: {"job": {0: "n", 1: "y"}}, 1: "y"}}


def test_a_validation_table_has_the_same_columns():
    rows = [[row[4], 1 + row[1], *row[:4]] for row in LOANS]
    roles = {"target": 0, "weight": 1, "columns": ["w", *NAMES], "exclude": [2]}
    pasted = cw.train(rows, learner=cw.CART(), validation=rows[::2], **roles)
    frame = pd.DataFrame(rows, columns=["y", "w", *NAMES])
    named = cw.train(frame, "y", weight="w", exclude=["age"], validation=frame[::2])
    assert (str(pasted), pasted.held_out) == (str(named), named.held_out)
    assert cw.cross_validate(rows, folds=3, **roles).rows == 15


def test_a_name_comes_before_a_position():
    frame = pd.DataFrame(LOANS, columns=[4, 3, 2, 1, 0])
    assert cw.train(frame, 0).features == cw.train(frame, -1).features == list("4321")
    model = cw.train(LOANS, -1, cw.ID3(), columns=["all", *NAMES[1:]], categorical="all")
    assert [bool(each.labels) for each in model.schema.inputs] == [True, False, False, False]


def test_all_leaves_the_target_a_number_and_an_id_out():
    rows = [[number, *row[:4], number / 7] for number, row in enumerate(LOANS)]
    model = cw.train(rows, -1, columns=["id", *NAMES], categorical="all")
    assert (model.task, model.features) == ("regression", NAMES)


def test_the_command_takes_positions(command):
    named = command(
        "gains", EXAMPLES / "loan.csv", "--target", "类别", "--features", "年龄,信贷情况"
    )
    flags = ["--target", "-1", "--features", "0,3", "--categorical", "all"]
    assert command("gains", EXAMPLES / "loan.csv", *flags) == named
    assert named[0] == 0


@pytest.mark.parametrize(
    ("table", "roles", "message"),
    [
        (LOANS, {"target": 5}, "5 columns, so none is at position 5"),
        (LOANS, {"target": -1, "categorical": [-6]}, "position -6"),
        (LOANS, {"target": -1, "columns": NAMES[:2]}, "columns has 2 names"),
        (LOANS, {"target": "credit", "columns": NAMES}, "columns has 4 names"),
        (LOANS, {"target": -1, "columns": ["a"] * 4}, "more than one column"),
        (pd.DataFrame(LOANS), {"target": -1, "columns": NAMES}, "has its own names"),
        (pd.DataFrame(LOANS, columns=range(1, 6)), {"target": 0}, "no column '0'"),
    ],
)
def test_mistakes_are_named(table, roles, message):
    with pytest.raises(cw.ClearwoodError, match=message):
        cw.train(table, **roles)


def test_the_target_may_be_a_column_of_a_sparse_matrix():
    dense = np.random.default_rng(0).normal(size=(60, 3)).clip(min=0)
    assert str(cw.train(csr_array(dense), -1)) == str(cw.train(dense, -1))
