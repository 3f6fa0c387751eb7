"""Names, labels, dates and storage types."""

from datetime import UTC, date, datetime, timedelta

import polars as pl
import pytest
from export_engines import answers_of

import clearwood as cw

UNPRUNED = cw.CART(pruning="none")
NAMES = [
    "size, cm",
    "a[0]<b",
    "年龄",
    "select",
    'say "x"',
    "it's %s ?",
    "row",
    "key_0",
    "a\\\n--*/",
]
TEXTS = ["O'Brien", 'R&D <"x">', "否", "NULL", "", " a", "a", "A", "\\'); --", '"""\n{x}', "None"]


def memorised(values, learner=UNPRUNED, **roles):
    """A model that gives each value its own number."""
    table = pl.DataFrame({"x": values}).with_columns(y=pl.int_range(pl.len()) * 1.5)
    return cw.train(table, "y", learner, features=["x"], task="regression", **roles)


@pytest.mark.parametrize(
    "learner",
    [
        cw.ID3(),
        UNPRUNED,
        cw.RandomForest(n_estimators=2, bootstrap=False),
        cw.AdaBoost(max_depth=9),
        cw.GradientBoosting(n_estimators=1, max_depth=9, min_child_weight=0, reg_lambda=0),
    ],
    ids=lambda learner: learner.title,
)
def test_any_text_stays_text(learner, agrees):
    # Each column alone tells one row from the rest, so every one is needed.
    columns = {
        name: [TEXTS[at + 1] if row == at else TEXTS[0] for row in range(len(TEXTS) - 1)]
        for at, name in enumerate(NAMES)
    }
    table = pl.DataFrame(columns)
    model = cw.train(table, TEXTS[1:], learner, features=NAMES)
    assert model.predict(table).tolist() == TEXTS[1:]
    agrees(model, table)


def test_letter_case_and_blanks_part_categories(agrees):
    agrees(memorised(TEXTS), pl.DataFrame({"x": [*TEXTS, "a ", "o'brien", None]}))


@pytest.mark.parametrize("classes", [[2, 5, 7], [False, True, True], [0.1, 2.5, 1e-7]])
def test_classes_keep_their_type(classes, agrees):
    table = pl.DataFrame({"x": [1.0, 2.0, 3.0], "y": classes})
    agrees(cw.train(table, "y", UNPRUNED, task="classification"), table.drop("y"))


CATEGORIES = {
    "booleans": ([True, False], [[True, None, False], [0, 1], ["TRUE", "false", "", "1"]]),
    "whole numbers": ([3, 1, 20], [[1, 3, 4, None], [1.0, 1.5, float("nan")], ["03", "20.0", "x"]]),
    "decimals": (
        [0.1, 1 / 3, 0.0],
        [[0.1, 1 / 3, -0.0, 0.3], pl.Series([0.1, 0], dtype=pl.Float32)],
    ),
    "long codes": ([2**60, 2**60 + 1, 5], [[2**60 + 1, 2**60, 2**60 + 2, 5]]),
    "numbers as text": (["007", "8", "08", "9.5", "x"], [[7, 8, 9], [7.0, 9.5], ["7", "007"]]),
    "nan as text": (["nan", "inf", "1.0", "a"], [[float("nan"), float("inf"), 1.0], ["nan", "a"]]),
    "yes and no": (["yes", "no", "t"], [["yes", "t", "true", None], [1, 0]]),
    "booleans as text": (["True", "False", "maybe"], [[True, False, None]]),
    "dates": (
        [date(2024, 1, 31), date(1960, 2, 1), date(2000, 1, 1)],
        [
            [date(1960, 2, 1), date(2024, 1, 31), None],
            [datetime(2024, 1, 31), datetime(2000, 1, 1, 1)],
        ],
    ),
    "instants": (
        instants := [datetime(2024, 1, 31, hour, 0, 0, 500_000 * hour, UTC) for hour in (0, 1)],
        [instants],
    ),
}


@pytest.mark.parametrize("case", CATEGORIES)
def test_categories_match_by_value_however_they_are_stored(case, agrees):
    labels, columns = CATEGORIES[case]
    model = memorised(labels, categorical=["x"])
    for column in columns:
        agrees(model, pl.DataFrame({"x": column}))


@pytest.mark.parametrize("engine", ["duckdb", "postgres"])
def test_words_that_a_database_made_booleans_stop_the_query(engine, request):
    postgres = request.getfixturevalue("postgres") if engine == "postgres" else None
    with pytest.raises(Exception, match="is boolean, but was text in training"):
        answers_of(engine, memorised(["yes", "no"]), pl.DataFrame({"x": [True]}), postgres)


@pytest.mark.parametrize("zone", [None, UTC])
def test_times_to_the_microsecond(zone, agrees):
    starts = [datetime(year, 12, 31, 23, 59, 59, 999_990, zone) for year in (1965, 2024)]
    moments = [start + timedelta(microseconds=step) for start in starts for step in range(0, 20, 3)]
    near = [start + timedelta(microseconds=step) for start in starts for step in range(-1, 21)]
    agrees(memorised(moments), pl.DataFrame({"x": [*near, None]}))


def test_a_model_of_dates_ignores_the_time_of_day(agrees):
    days = [date(1969, 12, 30), date(1969, 12, 31), date(1970, 1, 1), date(2024, 2, 29)]
    model, late = memorised(days), timedelta(microseconds=-1)
    agrees(model, pl.DataFrame({"x": [*days, None, date(9999, 12, 31)]}))
    agrees(model, pl.DataFrame({"x": days}).cast(pl.Datetime("us")).select(pl.col("x") + late))
    agrees(model, pl.DataFrame({"x": [*map(str, days), None]}))


def test_numbers_stored_otherwise(agrees):
    model = memorised([0.05, 0.15, 2, 1700000000, 1700000001])
    agrees(model, pl.DataFrame({"x": [0, 2, 1700000000, 1700000001, None]}))
    agrees(model, pl.DataFrame({"x": pl.Series([0.1, 0.09], dtype=pl.Float32)}))
    agrees(model, pl.DataFrame({"x": ["0.1", "2", "1e10", "nan", None]}))
