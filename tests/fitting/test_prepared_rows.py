"""Scores, copies and outliers, where they meet the rest of the library."""

import warnings

import numpy as np
import pandas as pd
import pytest

import clearwood as cw

pytestmark = pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")


def notices_of(*arguments, **options):
    with warnings.catch_warnings(record=True, action="always") as heard:
        cw.train(*arguments, **options)
    return " ".join(str(each.message) for each in heard)


@pytest.fixture
def four_classes():
    random = np.random.default_rng(0)
    codes = random.integers(40, size=600)
    y = np.where(random.random(600) < 0.8, codes % 4, random.integers(4, size=600))
    cities = [f"c{code}" for code in codes]
    return pd.DataFrame({"city": cities, "x": random.normal(size=600), "y": y})


def test_gaps_go_in_the_model_where_they_went_in_training():
    """As a surrogate for x, the city would send most of the gaps to the lighter side."""
    random = np.random.default_rng(0)
    is_gap = np.arange(3000) >= 1000
    codes = np.where(is_gap, random.integers(10, size=3000), random.integers(40, size=3000))
    x = np.where(random.random(3000) < 0.9, codes >= 10, codes < 10) + random.random(3000) / 2
    y = np.where(is_gap, random.random(3000) < 0.4, x > 0.75)
    table = pd.DataFrame({"x": np.where(is_gap, np.nan, x), "city": codes.astype(str), "y": y})
    model = cw.train(table, "y", cw.CART(max_depth=1))
    assert model.predict_proba(table)[:, 1].mean() == pytest.approx(y.mean(), abs=0.02)


def test_steps_name_every_score_of_a_column(four_classes):
    steps = cw.train(four_classes, "y", steps=True).steps()
    assert "score 2 of city" in str(steps)


def test_max_features_counts_the_columns_of_the_table(four_classes):
    by_count, of_all = (
        cw.train(four_classes, "y", cw.RandomForest(n_estimators=3, max_features=each))
        for each in (2, None)
    )
    assert (by_count.predict_proba(four_classes) == of_all.predict_proba(four_classes)).all()
    with pytest.raises(cw.ClearwoodError, match="there are 2 features"):
        cw.train(four_classes, "y", cw.RandomForest(max_features=3))


@pytest.mark.parametrize("is_grouped", [False, True])
def test_copies_and_groups_make_no_column_a_leak(is_grouped):
    random = np.random.default_rng(1)
    table = pd.DataFrame(random.normal(size=(70, 6)), columns=[*"abcde", "y"])
    table = pd.concat([table] * 4).assign(y=lambda rows: rows.y > 0).reset_index(drop=True)
    group = None
    if is_grouped:
        table["e"], group = random.normal(size=280), np.arange(280) % 70
    assert "leak" not in notices_of(table, "y", group=group)
    assert "leak: 'a'" in notices_of(table.assign(y=table.a > 0), "y", group=group)


def test_wild_targets_too_many_to_cap_are_named_and_kept():
    random = np.random.default_rng(2)
    x = np.append(random.normal(size=2994), [9] * 6)
    y = random.normal(100, 10, size=3000) * np.where(x == 9, 10_000, 1)
    assert "in rows 2995, 2996" in notices_of({"x": x}, y)
    assert cw.train({"x": x}, y).predict({"x": [9]})[0] > 500_000
