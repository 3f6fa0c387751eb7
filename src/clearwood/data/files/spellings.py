"""Spellings of one category that differ only by case, blanks, width, a final period or .0."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence

import polars as pl

from clearwood.data.files.numbers import ZERO_FRACTION

_ZERO_FRACTION = re.compile(ZERO_FRACTION)


def variants(texts: pl.Series, distinct: pl.Series) -> list[list[str]]:
    """The groups of texts that look like one category, each with its commonest spelling first."""
    if len(set(map(_key, distinct))) == len(distinct):
        return []
    counts = dict(texts.alias("text").value_counts().rows())
    groups = [group for group in _grouped(distinct, _key).values() if len(group) > 1]
    return [sorted(group, key=counts.__getitem__, reverse=True) for group in groups]


def is_code(text: str) -> bool:
    """Whether its case may carry meaning: a letter, a genotype (Aa, AaBb) or a unit (mW)."""
    letters = "".join(filter(str.isalpha, text))
    if letters.lower() == letters.upper():
        return False
    is_odd = len(text) <= 4 and text not in (text.lower(), text.upper(), text.title())
    return len(letters) == 1 or is_odd or bool(re.fullmatch(r"((.)\2)+", letters.lower()))


def model_spellings(distinct: pl.Series, labels: Sequence[str]) -> dict[str, str]:
    """For each text that is no label but is a variant of exactly one, that label."""
    # Spreadsheets save 008 as 8.
    groups = _grouped(filter(str.isdigit, labels), lambda label: label.lstrip("0") or "0")
    groups.update(_grouped(labels, _key))
    targets = {key: group[0] for key, group in groups.items() if len(group) == 1}
    known = set(labels)
    unknown = [text for text in distinct if text not in known]
    return {text: targets[_key(text)] for text in unknown if _key(text) in targets}


def _grouped(texts: Iterable[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for text in texts:
        groups.setdefault(key(text), []).append(text)
    return groups


def _key(text: str) -> str:
    words = unicodedata.normalize("NFKC", text).lower().split()
    key = " ".join(words).removesuffix(".")
    return whole[1] if (whole := _ZERO_FRACTION.match(key)) else key
