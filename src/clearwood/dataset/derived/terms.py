"""The terms of a text: its words, and its characters and pairs in scripts that have no blanks.

Exports must find the very same terms, so nothing here depends on a locale. A text is *folded*,
by replacing single characters, and a term is then in it if its `needle` is a substring.
"""

import re
import string
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# These do not count toward a text's length if they are at its ends, since a file's cells lose them.
BLANKS = " \t\n\r\xa0\u3000"
SEPARATORS = "".join(
    (
        string.punctuation,
        BLANKS[1:],
        "‘’‚“”„«»‹›–—…¿¡·",
        "、。，．！？：；（）《》「」『』【】",
        "\u060c\u061b\u061f\u06d4",  # Arabic and Urdu
        "\u0589\u0964\u0965\u0f0b\u0f0d\u1361\u1362\u1363",  # Armenian, Indic, Tibetan and Ethiopic
        "\u200b\u200c",  # blanks of no width, as in Khmer and Persian
    )
)
# Thai, Lao, Burmese, Khmer, Japanese, Chinese and Korean; then currency signs and emoji.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\uff66-\uff9f\u3400-\u9fff"
    "\U00020000-\U0003ffff\uac00-\ud7af\xa2-\xa5\u20a0-\u20bf\u2600-\u27bf\U0001f300-\U0001faff]+"
)
_CHARACTERS_PER_WORD = 2  # in those scripts, roughly
_END_OF_CASED_SCRIPTS = 0x2000


@cache
def folding() -> dict[int, str]:
    """For `str.translate`: a capital becomes its small letter, and a separator a blank."""
    capitals = (
        each
        for each in map(chr, range(_END_OF_CASED_SCRIPTS))
        if each != each.lower() and each == each.lower().upper()
    )
    return {ord(each): each.lower() for each in capitals} | dict.fromkeys(map(ord, SEPARATORS), " ")


def needle(term: str) -> str:
    """What to look for in a folded text that has a blank added at each end."""
    return term if _UNSPACED.search(term) else f" {term} "


def terms_in(text: str) -> set[str]:
    folded = text.translate(folding())
    terms = set(folded.split(" "))
    if not folded.isascii() and (runs := _UNSPACED.findall(folded)):
        terms = {word for word in terms if not _UNSPACED.search(word)}
        for run in runs:
            terms.update(run, map(str.__add__, run, run[1:]))
    terms.discard("")
    return terms


def count_words(text: str) -> float:
    n_spaced = len(_UNSPACED.sub(" ", text).translate(folding()).split())
    n_characters = sum(map(len, _UNSPACED.findall(text)))
    return n_spaced + n_characters / _CHARACTERS_PER_WORD


def is_term(text: str) -> bool:
    return text in terms_in(text)


class Incidence(NamedTuple):
    """Which texts have which terms, as pairs of positions."""

    texts: NDArray[np.int64]
    terms: NDArray[np.int64]

    @classmethod
    def of(cls, texts: Iterable[str], vocabulary: dict[str, int]) -> "Incidence":
        counts = []
        found: list[int] = []
        for text in texts:
            known = vocabulary.keys() & terms_in(text)
            counts.append(len(known))
            found += map(vocabulary.__getitem__, known)
        return cls(np.repeat(np.arange(len(counts)), counts), np.array(found, np.int64))
