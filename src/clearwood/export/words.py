"""What an export needs to find a model's terms in a text."""

from collections.abc import Iterable

from clearwood.dataset.derived.formulas import WordScore
from clearwood.dataset.derived.terms import folding, needle


def folding_for(terms: Iterable[str]) -> dict[str, str]:
    """The replacements that matter. A word with any other capital is no term either way."""
    wanted = {" ", *"".join(terms)}
    return {chr(old): new for old, new in folding().items() if new in wanted}


def weights_by_search(score: WordScore) -> tuple[dict[str, int], dict[str, int]]:
    """Of the terms that are whole words, and of those that may be anywhere in a text."""
    words: dict[str, int] = {}
    substrings: dict[str, int] = {}
    for term, weight in zip(score.terms, score.weights, strict=True):
        (substrings if needle(term) == term else words)[term] = weight
    return words, substrings
