"""Spellings of one category that differ only by case, blanks, width or a final period."""

import re
from collections.abc import Sequence

import polars as pl


def variants(texts: pl.Series, distinct: pl.Series) -> list[list[str]]:
    """The groups of texts that look like one category, each with its commonest spelling first."""
    shared = distinct.filter(_key(distinct).is_duplicated())
    if shared.is_empty():
        return []
    counts = texts.to_frame("text").filter(pl.col("text").is_in(shared.implode()))
    counts = counts.group_by("text", maintain_order=True).len()
    counts = counts.sort("len", descending=True, maintain_order=True)
    groups = counts.with_columns(key=_key(counts["text"])).group_by("key", maintain_order=True)
    return groups.agg("text")["text"].to_list()


def is_code(text: str) -> bool:
    """Whether its case may carry meaning: a letter, a genotype (Aa, AaBb) or a unit (mW)."""
    letters = "".join(filter(str.isalpha, text))
    if letters.lower() == letters.upper():
        return False
    is_odd = len(text) <= 4 and text not in (text.lower(), text.upper(), text.title())
    return len(letters) == 1 or is_odd or bool(re.fullmatch(r"((.)\2)+", letters.lower()))


def model_spellings(distinct: pl.Series, labels: Sequence[str]) -> dict[str, str]:
    """For each text that is no label but is a variant of exactly one, that label."""
    known = pl.Series(labels, dtype=pl.String)
    unknown = distinct.filter(~distinct.is_in(known.implode()))
    if unknown.is_empty():
        return {}
    targets = pl.DataFrame({"label": known, "key": _key(known)}).unique("key", keep="none")
    texts = pl.DataFrame({"text": unknown, "key": _key(unknown)})
    return dict(texts.join(targets, on="key", maintain_order="left").select("text", "label").rows())


def _key(texts: pl.Series) -> pl.Series:
    text = pl.first().str.normalize("NFKC").str.to_lowercase().str.strip_chars()
    text = text.str.replace_all(r"\s+", " ").str.replace(r"(\p{L})\.$", "${1}")
    return texts.to_frame().select(text).to_series()
