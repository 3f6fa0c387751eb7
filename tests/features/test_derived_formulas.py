"""Each formula, on a user's table, against plain Python."""

import math
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from clearwood.dataset.derived.formulas import (
    MONTHS,
    WEEKDAYS,
    CalendarPart,
    CategoryTable,
    Contains,
    Length,
    Linear,
    Part,
    WordScore,
)
from clearwood.dataset.derived.terms import folding, needle, terms_in
from clearwood.dataset.encoding.new_rows import Surprises, encode_table
from clearwood.dataset.encoding.zones import utc_offsets
from clearwood.dataset.schema import Schema
from clearwood.io.tables import open_table
from clearwood.table.column import Column, Kind

PARTS = {
    Part.WEEKDAY: lambda time: WEEKDAYS.index(f"{time:%A}"),
    Part.MONTH: lambda time: MONTHS.index(f"{time:%B}"),
    Part.TIME_OF_DAY: lambda time: time.hour * 60 + time.minute,
    Part.DAY_OF_MONTH: lambda time: time.day,
    Part.DAY_OF_YEAR: lambda time: time.timetuple().tm_yday,
}
TEXT = Column("text", Kind.CATEGORY, ("a label",), is_text=True)


def computed(columns, formula, *values):
    schema = Schema(tuple(columns), Column("y", Kind.NUMBER), (formula,))
    table = open_table({column.name: own for column, own in zip(columns, values, strict=True)})
    return encode_table(table, schema, Surprises())[-1]


def assert_parts(column, given, on_its_clock):
    for part, of in PARTS.items():
        found = computed([column], CalendarPart((0,), part), [*given, None])
        np.testing.assert_array_equal(found, [*map(of, on_its_clock), np.nan], str(part))


def around(times):
    steps = [timedelta(microseconds=each) for each in (-(10**6), -1, 0, 1)]
    return [time + step for time in times for step in steps]


def test_times_around_leap_days_and_1970():
    years = (1900, 1904, 1960, 1969, 1970, 2000, 2023, 2024, 2025, 2100)
    times = around(datetime(year, month, 1) for year in years for month in (1, 3))
    assert_parts(Column("t", Kind.DATETIME), times, times)


def test_dates_of_any_year_have_no_time_of_day():
    days = [date(1, 1, 1), date(1600, 2, 29), date(1969, 12, 31), date(9999, 12, 31)]
    midnights = [datetime(day.year, day.month, day.day) for day in days]
    assert_parts(Column("t", Kind.DATE), days, midnights)
    assert_parts(Column("t", Kind.DATE), [each.replace(hour=23) for each in midnights], midnights)


@pytest.mark.parametrize(
    "name", ["Europe/Berlin", "America/Sao_Paulo", "Australia/Lord_Howe", "Pacific/Apia", "UTC"]
)
def test_instants_are_on_the_columns_clock_whatever_zone_new_rows_have(name):
    zone, start = ZoneInfo(name), datetime(1970, 1, 1, tzinfo=UTC)
    column = Column("t", Kind.INSTANT, utc_offsets=utc_offsets(zone))
    seconds = np.random.default_rng(0).integers(-2 * 10**9, 4 * 10**9, 2000).tolist()
    times = [start + timedelta(seconds=each) for each in seconds]
    times += around(start + timedelta(seconds=change) for change, _ in column.utc_offsets[1:])
    elsewhere = [time.astimezone(ZoneInfo("Asia/Tokyo")) for time in times]
    assert_parts(column, elsewhere, [time.astimezone(zone) for time in times])


@pytest.mark.parametrize(
    ("term", "having", "lacking"),
    [
        ("chief", ["chief", "Deputy CHIEF.", "(chief)", "a\nchief_of"], ["mischief", "chiefs"]),
        ("café", ["CAFÉ", "un café\xa0noir", "«Café»"], ["cafe", "cafés"]),
        ("москва", ["МОСКВА", "г.Москва, ул"], ["московский", "москвах"]),
        ("ёж", ["ЁЖ!"], ["еж", "ёжик"]),
        ("退款", ["我要退款。", "退款", "ok退款ok"], ["退，款", "款退", "退 款"]),
        ("退", ["我要退款", "退"], ["款"]),
        ("वापसी", ["मुझे चाहिए वापसी।", "वापसी, कृपया"], ["वापस"]),
        ("سيء", ["المنتج سيء، جدا", "سيء؟"], ["سيئة"]),
        ("100", ["100%", "it's 100", "$100.5"], ["1000", "a100"]),
        ("€", ["5€", "€ 5"], ["$5"]),
    ],
)
def test_contains(term, having, lacking):
    lacking = [*lacking, "a label", "", None]
    found = computed([TEXT], Contains((0,), (term,)), having + lacking)
    assert found.tolist() == [1] * len(having) + [0] * len(lacking)


def test_a_text_has_a_term_just_if_it_has_its_needle():
    rng, letters = np.random.default_rng(0), list("aAbÉéЖжİßΣ退款€ ,'%_\n，1")
    texts = ["".join(rng.choice(letters, rng.integers(8))) for _ in range(400)]
    terms = set().union(*map(terms_in, texts))
    for text in texts:
        folded = f" {text.translate(folding())} "
        assert terms_in(text) == {term for term in terms if needle(term) in folded}


def test_length_counts_code_points():
    texts = ["a label", "é", "e\u0301", "我要退款", "😀", "\u3000a b \n", "", None]
    assert computed([TEXT], Length((0,), ()), texts).tolist() == [7, 1, 2, 4, 1, 3, 0, 0]


def test_a_word_score_counts_each_term_once():
    weights = {"good": 300, "bad": -1000, "退款": 7}
    texts = ["good good", "Good, BAD", "bad 要退款", "neither", ""]
    wanted = [
        sum(weight for term, weight in weights.items() if term in text.lower())
        / math.sqrt(len(text) + 10)
        for text in texts
    ]
    formula = WordScore((0,), tuple(weights), "score", tuple(weights.values()))
    assert computed([TEXT], formula, [*texts, None]).tolist() == [*wanted, 0]


@pytest.mark.parametrize("nothing", [[], [None], [np.nan, np.nan]])
def test_a_batch_with_no_text(nothing):
    assert computed([TEXT], Contains((0,), ("label",)), nothing).tolist() == [0] * len(nothing)


def test_a_linear_formula_clips_and_fills_gaps():
    formula = Linear((0, 1), (0.1, -3.0), lows=(0.0, -1.0), highs=(10.0, 1.0), centres=(4.0, 0.5))
    columns = [Column(name, Kind.NUMBER) for name in "ab"]
    found = computed(columns, formula, [3, None, 99, -math.inf], [0.7, 0.0, None, math.inf])
    assert found.tolist() == [0.1 * 3 - 3 * 0.7, 0.1 * 4, 0.1 * 10 - 3 * 0.5, -3]


def test_a_table_of_pairs_takes_an_unseen_category_as_missing():
    columns = [Column("a", Kind.CATEGORY, ("p", "q")), Column("b", Kind.CATEGORY, (1, 2, 3))]
    table = {("p", 2): 0.5, ("q", 1): -1.0, ("q", None): 2.0, (None, 3): 3.0}
    formula = CategoryTable((0, 1), "score", (1, 4, 7, 10), tuple(table.values()))
    pairs = [(a, b) for a in ("p", "q", None, "new") for b in (1, 2, 3, None, 9)]
    wanted = [table.get((a if a != "new" else None, b if b != 9 else None), 0) for a, b in pairs]
    assert computed(columns, formula, *map(list, zip(*pairs, strict=True))).tolist() == wanted


def test_a_combination_of_several_columns_is_named_as_a_list():
    sources = [Column(name, Kind.CATEGORY, ("x", "y")) for name in "abcd"]
    formula = CategoryTable((0, 1, 2, 3), "score", (), ())
    assert formula.column(sources).name == "score of a, b, c and d"
