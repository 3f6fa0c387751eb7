"""A model recognises its training rows, and records how cp was chosen."""

import pickle

import numpy as np
import pytest

import clearwood as cw
from clearwood.dataset.encoding.new_rows import Surprises
from clearwood.dataset.fingerprint import is_training_table, overlaps_training_table
from clearwood.dataset.roles.examples import scored_examples


def random_table(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    x = np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(size=n_rows))
    colour = rng.choice(["red", "green", "blue"], n_rows)
    return {"x": x, "colour": colour, "y": (x > 0) ^ (rng.random(n_rows) < 0.1)}


def taken(table, rows):
    return {name: values[rows] for name, values in table.items()}


def verdicts(model, table):
    rows = scored_examples(table, model.schema).under(model.schema, Surprises())
    known = model.origin.fingerprint, model.origin.rows
    return is_training_table(rows, *known), overlaps_training_table(rows, *known)


@pytest.mark.parametrize("n_rows", [2000, 100_000])
def test_training_rows_are_recognised_in_any_order(n_rows):
    whole = random_table(n_rows * 2)
    whole["x"] = np.nan_to_num(whole["x"], nan=0) + np.arange(n_rows * 2) * 1e-9
    training = taken(whole, slice(n_rows))
    model = pickle.loads(pickle.dumps(cw.train(training, "y", cw.CART(max_depth=1, cp=0))))
    assert model.origin.rows == n_rows
    assert verdicts(model, taken(training, slice(None, None, -1))) == (True, True)
    assert verdicts(model, whole) == (False, True)
    assert verdicts(model, taken(training, slice(n_rows // 2))) == (False, True)
    assert verdicts(model, taken(whole, slice(n_rows, None))) == (False, False)


def test_one_changed_cell_makes_another_table():
    table = random_table(50)
    model = cw.train(table, "y", cw.C45())
    assert verdicts(model, table)[0]
    assert not verdicts(model, table | {"y": table["y"] ^ (np.arange(50) == 7)})[0]


def test_rows_that_repeat_by_chance_are_no_overlap():
    first, second = (random_table(3000, seed) for seed in (1, 2))
    model = cw.train(first | {"x": first["x"].round(2)}, "y", cw.C45())
    assert verdicts(model, second | {"x": second["x"].round(2)}) == (False, False)


def test_the_pruning_curve_holds_the_chosen_cp():
    model = cw.train(random_table(300), "y")
    cps, losses = model.origin.curves["cp"], model.origin.curves["held_out_loss"]
    assert cps.index(model.chosen["cp"]) <= np.argmin(losses)
    assert losses[0] == pytest.approx(0.5, abs=0.02)  # the Brier score of an even guess
    assert model.origin.curves_by_round == {}
