import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from random_tables import random_table
from scipy import stats

import clearwood as cw
from clearwood.dataset.dataset import Dataset
from clearwood.dataset.folds import folds, hold_out
from clearwood.dataset.row_data import RowData
from clearwood.dataset.schema import Schema
from clearwood.fitting.fitters import run_fitter
from clearwood.table.column import Column, Kind

QUICK = [cw.CART(), cw.RandomForest(n_estimators=30)]


@pytest.mark.parametrize(("n_classes", "n_models"), [(2, 7), (0, 5)])
def test_every_suitable_learner_and_a_baseline(n_classes, n_models):
    found = cw.compare(random_table(1, 150, n_classes), "y", folds=3)
    table = found.table
    assert len(table) == n_models
    assert table[found.metric].is_sorted()
    assert table["model"][0] == found.best != "Baseline"
    assert found.leaks == {}
    assert all(name in str(found) for name in table["model"])


def test_each_learners_scores_are_its_cross_validation():
    table = random_table(2)
    found = cw.compare(table, "y", {"mine": cw.C45()}, folds=4)
    assert found.scores["mine"] == cw.cross_validate(table, "y", cw.C45(), folds=4)
    shares = table["y"].value_counts(normalize=True)["proportion"]
    assert found.scores["Baseline"].log_loss == pytest.approx(stats.entropy(shares), abs=1e-3)


def test_twins_are_too_close_to_call_and_the_baseline_is_not():
    twins = [cw.RandomForest(n_estimators=60, random_state=seed) for seed in (1, 2)]
    found = cw.compare(random_table(0, 2000), "y", twins)
    assert found.table["too_close_to_best"].to_list() == [False, True, False]
    assert "too close to call" in str(found)


def test_t_and_p_are_a_paired_test_with_nadeau_and_bengios_correction():
    found = cw.compare(random_table(2, 200), "y", [cw.C45()], folds=4)
    worse, best = list(found.scores)[::-1]
    losses = [[fold["log_loss"] for fold in found.scores[name].folds] for name in (worse, best)]
    t = stats.ttest_rel(*losses).statistic * np.sqrt((1 / 4) / (1 / 4 + 1 / 3))
    p = 2 * stats.t.cdf(-t, 3)
    assert found.t_test(worse, best) == pytest.approx((t, p, 3))
    assert found.table["t", "p"].rows() == [(None, None), pytest.approx((t, p))]
    assert str(found).splitlines()[3].split()[-2:] == [f"{t:.2f}", f"{p:.2g}"]
    assert found.t_test(best, best) == (0, 1, 3)


def customers(n_rows=600):
    """Each customer's rows are alike, and their class is a toss of a coin."""
    rng = np.random.default_rng(0)
    customer = rng.integers(60, size=n_rows)
    columns = {f"x{index}": rng.normal(size=60)[customer] for index in range(4)}
    columns = {name: each + rng.normal(size=n_rows) / 20 for name, each in columns.items()}
    return pl.DataFrame({**columns, "who": customer, "y": (rng.random(60) < 0.5)[customer]})


def test_groups_keep_a_model_from_scoring_on_what_it_memorised():
    table = customers()
    careless = cw.cross_validate(table.drop("who"), "y", QUICK[1])
    honest = cw.compare(table, "y", {"forest": QUICK[1]}, group="who").scores["forest"]
    assert honest.accuracy < 0.7 < 0.95 < careless.accuracy


def test_early_stopping_and_pruning_respect_groups():
    table, booster = customers(), cw.GradientBoosting(n_boosters=5)
    careless = cw.train(table.drop("who"), "y", booster)
    honest = cw.train(table, "y", booster, group="who")
    assert "who" not in honest.features
    assert honest.chosen["rounds"] * 5 < careless.chosen["rounds"]
    with pytest.warns(cw.ClearwoodWarning, match="pruning kept no split"):
        cw.train(table, "y", group="who")


def test_in_time_order_a_learner_sees_only_the_past(monkeypatch):
    table = random_table(0, 240)
    days = np.random.default_rng(0).permutation(240) // 4
    table = table.with_columns(day=pl.date(2024, 1, 1) + pl.duration(days=pl.Series(days)))
    seen = []

    def spy(learner, dataset, context):
        seen.append(dataset)
        return run_fitter(learner, dataset, context)

    monkeypatch.setattr("clearwood.fitting.fitters.run_fitter", spy)
    scores = cw.cross_validate(table, "y", folds=3, time="day")
    assert [days[each.rows.positions].max() for each in seen] == [14, 29, 44]
    assert [fold["rows"] for fold in scores.folds] == [60, 60, 60]
    kept, held = (seen[-1].rows.positions[rows] for rows in hold_out(seen[-1], 0.2, 0))
    assert days[kept].max() < days[held].min()


def test_a_booster_in_time_order_ends_by_learning_from_the_latest_rows():
    model = cw.train(random_table(0), "y", cw.GradientBoosting(), time=np.arange(300))
    assert model.ensemble.trees[0].nodes["weight"][0] == 300


def rows_of(classes=None, **by_row):
    n_rows = len(next(iter(by_row.values())))
    target = np.zeros(n_rows) if classes is None else classes.astype(float)
    column = Column("y", Kind.NUMBER) if classes is None else Column("y", Kind.CATEGORY, (0, 1, 2))
    return Dataset(Schema((), column), (), RowData(target=target, weight=np.ones(n_rows), **by_row))


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 12), min_size=2), st.integers(2, 6), st.booleans(), st.booleans())
def test_no_split_parts_a_group_or_runs_backward(blocks, n_folds, is_timed, has_classes):
    blocks = np.array([*blocks, 13])
    classes = np.arange(len(blocks)) % 3 if has_classes else None
    rows = rows_of(classes, **{"times" if is_timed else "groups": blocks})
    splits = folds(rows, n_folds, 0)
    for kept, held in [*splits, hold_out(rows, 0.3, 0)]:
        assert set(blocks[kept]).isdisjoint(blocks[held])
        assert len(kept) * len(held) > 0
        assert not is_timed or blocks[kept].max() < blocks[held].min()
    assert is_timed or sorted(np.concatenate([held for _, held in splits])) == [*range(len(blocks))]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6)), min_size=1))
def test_with_group_and_time_no_split_parts_a_group_or_runs_backward(pairs):
    groups, times = np.array([*pairs, (0, 7), (7, 7)]).T
    rows = rows_of(groups=groups, times=times)
    for kept, held in [*folds(rows, 3, 0), hold_out(rows, 0.3, 0)]:
        assert set(groups[kept]).isdisjoint(groups[held])
        assert len(kept) * len(held) > 0
        assert times[kept].max() < times[held].min()


def test_a_rare_class_breaks_nothing():
    table = random_table(0, 90).with_columns(y=pl.Series(["rare"] + ["a", "b"] * 44 + ["a"]))
    figures = cw.compare(table, "y", folds=3).table
    assert len(figures) == 7
    assert figures["log_loss"].is_finite().all()


@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_leaks_are_pointed_out(n_classes):
    table = random_table(0, 500, n_classes)
    rank = table["y"].rank("dense").to_numpy()
    noise = np.random.default_rng(0).random(500)
    table = table.with_columns(score=np.exp((rank + noise / 2) / rank.max()), noise=noise)
    wanted = {"score"}
    if n_classes:
        closed = np.where(rank == 1, np.nan, noise) if n_classes == 2 else rank * 7 % 5
        table = table.with_columns(closed=closed, word=pl.Series([f"w{each}" for each in rank]))
        wanted |= {"closed", "word"}
    found = cw.compare(table, "y", [cw.CART(max_depth=2)], folds=2)
    assert set(found.leaks) == wanted
    assert "Likely leak: 'score'" in str(found)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"group": [1] * 300}, "same group"),
        ({"time": ["May", "June"] * 150}, "dates or numbers"),
        ({"time": [None, *range(299)]}, "missing in 1 row"),
        ({"folds": 1}, "folds must be"),
        ({"learners": cw.CART()}, "list or dict"),
        ({"learners": [cw.CART(), cw.CART()]}, "must differ"),
        ({"n_jobs": 0}, "n_jobs must be"),
    ],
)
def test_mistakes(arguments, message):
    with pytest.raises(cw.ClearwoodError, match=message):
        cw.compare(random_table(0), "y", **{"learners": QUICK} | arguments)


def test_the_command(command, tmp_path):
    customers().write_csv(tmp_path / "table.csv")
    flags = "--target", "y", "--group", "who", "--models", "cart,c45", "--folds", 3
    status, out, _ = command("compare", tmp_path / "table.csv", *flags, "--json")
    found = json.loads(out)
    assert (status, found["folding"], len(found["models"])) == (0, "by group", 3)
    assert "3 folds, by group" in command("compare", tmp_path / "table.csv", *flags)[1]


def test_a_class_of_one_row_costs_every_model_alike():
    table = random_table(0, 150).with_columns(y=pl.Series(["rare", *random_table(0, 150)["y"][1:]]))
    assert cw.compare(table, "y", QUICK[1:]).best != "Baseline"


def test_yearly_rows_still_compare_the_booster():
    table = random_table(0, 240).with_columns(year=np.repeat([2020, 2021, 2022, 2023], 60))
    found = cw.compare(table, "y", [cw.GradientBoosting()], folds=3, time="year")
    assert len(found.scores["Gradient boosting"].folds) == 3


def test_a_group_given_as_the_tables_own_column_is_no_feature():
    table = customers()
    assert "who" not in cw.train(table, "y", cw.CART(cp=0.1), group=table["who"]).features


def test_the_share_held_out_by_group_counts_rows():
    groups = np.repeat(np.arange(50), [1000] * 5 + [5] * 45)
    _, held = hold_out(rows_of(groups=groups), 0.1, 0)
    assert 0.1 <= len(held) / len(groups) < 0.3
