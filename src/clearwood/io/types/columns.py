"""Read one column of text as numbers, times, booleans or words."""

import re
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

import polars as pl

from clearwood.errors import ClearwoodError, listing
from clearwood.io.notes import Notes
from clearwood.io.options import ReadOptions, option_and_flag
from clearwood.io.request import Pick
from clearwood.io.text_table import MISSING_WORDS, PLACEHOLDERS, WORKBOOK, TextTable
from clearwood.io.types import clocks, dates, numbers, spellings
from clearwood.io.types.conventions import Conventions, Readings, first
from clearwood.table.column import Kind

_FEWEST_SWAPPED = 6  # fewer dates may all fall early in the month by chance


@dataclass
class TextColumn:
    """One column's cells, and the ways to read them. Slow work is done once per distinct text."""

    cells: TextTable
    pick: Pick
    options: ReadOptions
    conventions: Conventions
    notes: Notes

    @cached_property
    def texts(self) -> pl.Series:
        """The cells, with null for missing ones."""
        words = set(MISSING_WORDS if self.options.missing is None else self.options.missing)
        if self.cells.declared:
            words = set()
        if self.pick.expected:
            words.difference_update(self.pick.expected.labels)
        column = self.cells.columns[self.pick.position]
        is_missing = column.is_in(["", *words])
        return column.set(is_missing, None) if is_missing.any() else column

    @cached_property
    def distinct(self) -> pl.Series:
        return self.texts.drop_nulls().unique(maintain_order=True)

    @cached_property
    def values(self) -> pl.Series:
        """The distinct texts that must parse if this is not a column of words."""
        if self.options.missing is not None or self.cells.declared:
            return self.distinct
        return self.distinct.filter(~self.distinct.is_in(PLACEHOLDERS))

    @cached_property
    def number_readings(self) -> Readings:
        return self.conventions.number_readings(self.values)

    @cached_property
    def time_readings(self) -> Readings:
        return self.conventions.time_readings(self.values)

    def error(self, value: str, problem: str) -> ClearwoodError:
        return self.cells.error(self.pick.position, value, problem)

    def note(self, what: str, example: str) -> None:
        self.notes.add(what, self.pick.name, example)

    @cached_property
    def python_numbers(self) -> pl.Series | None:
        """The quick way, for a column that holds nothing but plainly spelled numbers."""
        read = numbers.to_numbers(self.texts)
        if read.null_count() > self.texts.null_count():
            return None
        return (
            read if read.dtype == pl.Int64 or self.conventions.reads_as_python(self.texts) else None
        )

    def as_numbers(self, advice: str) -> pl.Series:
        read = self.python_numbers
        plain = self.texts
        if read is None:
            plain = self._expand(self._plain_numbers(advice))
            read = numbers.to_numbers(plain)
        for text in numbers.rounded_integers(plain, read).head(1):
            self.note("rounded whole numbers too long for a float", repr(text))
        return read

    def as_times(self, kind: Kind | None, advice: str) -> pl.Series:
        """Dates or times of this `kind`, or with None, of the kind that the cells show."""
        if self.values.is_empty():
            return dates.as_kind(
                self._expand(pl.Series(dtype=pl.Datetime("us"))), kind or Kind.DATE
            )
        for text in self.values.filter(first(self.time_readings).is_null()).head(1):
            if any(dates.read_times(pl.Series([text]), order)[0] for order in dates.ORDERS):
                raise self.error(
                    text, f"does not fit this column's {option_and_flag('date_order')}."
                )
            if re.fullmatch(dates.SERIAL, text):
                advice = "If it is a spreadsheet's count of days, format the cells as dates."
            raise self.error(text, f"is not a date. {advice}")
        times = self.conventions.settle_times(self.pick, self.values, self.time_readings)
        self._refuse_swapped_dates(times)
        kinds = dates.kinds(self.values)
        if kind is None:
            kind = Kind(kinds[0]) if (kinds == kinds[0]).all() else Kind.DATETIME
        if kind is Kind.INSTANT:
            self._refuse(kinds != Kind.INSTANT, "has no time zone, unlike this column's times.")
        else:
            self._refuse(kinds == Kind.INSTANT, "has a time zone, unlike this column's times.")
        if kind is Kind.DATE and (times != times.dt.truncate("1d")).any():
            kind = Kind.DATETIME  # the model drops the time of day, as it does a frame's
        return dates.as_kind(self._expand(self._in_their_century(times)), kind)

    @property
    def has_colons(self) -> bool:
        return self.texts.str.contains(":", literal=True).any()

    def as_clocks(self, trained: str = "") -> pl.Series | None:
        """Times of day or durations. None unless every value is one."""
        if (reading := clocks.read_clocks(self.values, trained)) is None:
            return None
        if reading.convention:
            self.conventions.used[self.pick.name] = reading.convention
        if reading.assumed:
            self.note(*reading.assumed)
        read = self._expand(reading.durations)
        fits_a_day = reading.convention != clocks.MINUTES and (read < timedelta(days=1)).all()
        return read.dt.total_nanoseconds().cast(pl.Time) if fits_a_day else read

    def as_booleans(self) -> pl.Series | None:
        """None unless every value is true or false."""
        if any(text.lower() not in ("true", "false") for text in self.values):
            return None
        return self._expand(self.values.str.to_lowercase() == "true")

    def as_words(self) -> pl.Series:
        """Text, with the spellings of each category merged into the commonest."""
        if self.options.missing is None and self._has_na_among_codes():
            way_out = f"if it is a code, list the words for missing in {option_and_flag('missing')}"
            self.note("read 'NA' as missing", way_out)
        changes, kept_apart = spellings.merged(self.texts, self.distinct)
        if kept_apart:
            self.note("kept codes apart that differ only by case", listing(kept_apart))
        return self._respelled(changes)

    def as_labels(self, labels: list[str]) -> pl.Series:
        """Text, spelled as a model's `labels` are."""
        return self._respelled(spellings.model_spellings(self.distinct, labels))

    def as_enum(self, labels: list[str]) -> pl.Series:
        for text in self.distinct.filter(~self.distinct.is_in(labels)).head(1):
            raise self.error(text, f"is not one of the declared values {listing(labels)}.")
        return self.texts.cast(pl.Enum(labels))

    def _in_their_century(self, times: pl.Series) -> pl.Series:
        is_short, latest = dates.lacks_century(self.values), dates.latest_year(self.pick.name)
        for at in is_short.arg_true().head(1):
            is_too_late = is_short & (times.dt.year() > latest)
            times = times.dt.offset_by("-100y").zip_with(is_too_late, times)
            example = (
                f"{self.values[at]!r} as {times[at].year}; if that is wrong, write four digits"
            )
            self.note(f"took two-digit years to lie between {latest - 99} and {latest}", example)
        return times

    def _has_na_among_codes(self) -> bool:
        n_codes = self.distinct.str.contains("^[A-Z]{2,5}$").sum()
        return 2 * n_codes > len(self.distinct) and "NA" in self.cells.columns[self.pick.position]

    def _refuse_swapped_dates(self, times: pl.Series) -> None:
        """A spreadsheet set to the other order swaps what it can, and leaves the rest as text."""
        if self.cells.separator == WORKBOOK and not self.options.date_order:
            is_text = self.values.str.contains(dates.OPEN_ORDER)
            if (~is_text).sum() >= _FEWEST_SWAPPED and (is_text == (times.dt.day() > 12)).all():
                self._refuse(
                    is_text,
                    "is text, like every date here after the 12th, so the spreadsheet has probably "
                    "swapped day and month in the others. Import them again or, if they are "
                    f"right, set {option_and_flag('date_order')}.",
                )

    def _plain_numbers(self, advice: str) -> pl.Series:
        readings = self.number_readings
        for text in self.values.filter(first(readings).is_null()).head(1):
            if any(numbers.plain_numbers(pl.Series([text]), mark)[0] for mark in numbers.MARKS):
                raise self.error(
                    text, f"does not fit this column's {option_and_flag('decimal')} mark."
                )
            raise self.error(text, f"is not a number. {advice}")
        plain = self.conventions.settle_numbers(self.pick, self.values, readings)
        signs = self.values.str.normalize("NFKC").str.extract(f"({numbers.UNIT})")
        read = numbers.to_numbers(plain)
        for sign in signs.drop_nulls().head(1):
            if sign == "%":
                used = self.conventions.used
                used[self.pick.name] = used.get(self.pick.name, "").rstrip("%") + "%"
            # Among percentages 0.12 is one of them, but 12 may have lost its sign.
            is_bare = signs.is_null() & (read.abs() >= 1) & (sign == "%")
            self._refuse(
                is_bare | (signs != sign), f"is in another unit than the column's, {sign}."
            )
        for at in (plain != self.values).arg_true().head(1):
            has_comma = "," in self.values[at] and "." in plain[at] and "." not in self.values[at]
            what = "read decimal commas" if has_comma else "read formatted numbers"
            what = "read percentages as fractions" if signs[at] == "%" else what
            self.note(what, f"{self.values[at]!r} as {read[at]}")
        return plain

    def _respelled(self, changes: dict[str, str]) -> pl.Series:
        if not changes:
            return self.texts
        old, new = next(iter(changes.items()))
        self.note("merged spellings of a category", f"{old!r} into {new!r}")
        return self.texts.replace(changes)

    def _expand(self, read: pl.Series) -> pl.Series:
        """From a result for each of `values` to one for each cell."""
        if len(self.values) < len(self.distinct):
            gaps = self.distinct.filter(self.distinct.is_in(PLACEHOLDERS))
            self.note("read placeholders as missing", listing(gaps))
        if read.is_empty():
            return read.clear(len(self.texts))
        return self.texts.replace_strict(self.values, read, default=None, return_dtype=read.dtype)

    def _refuse(self, is_wrong: pl.Series, problem: str) -> None:
        for text in self.values.filter(is_wrong).head(1):
            raise self.error(text, problem)
