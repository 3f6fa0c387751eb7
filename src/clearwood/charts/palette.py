"""Colours that stay apart for colour-blind readers: Okabe and Ito's, and greys."""

import numpy as np

from clearwood.runtime.kernel import Floats

BLUE, ORANGE, SKY_BLUE = "#0072b2", "#e69f00", "#56b4e9"
SERIES = (BLUE, ORANGE, "#009e73", "#cc79a7", SKY_BLUE, "#d55e00", "#f0e442", "#000000")
OTHER = "#a6adb4"
INK, FAINT_INK, LINE, TRACK = "#1b2127", "#525c66", "#9aa3ac", "#e3e7eb"


def class_colours(shares: Floats) -> list[str]:
    """Only eight colours can be told apart, so any rarer classes share a grey."""
    largest = np.sort(np.argsort(-shares, kind="stable")[: len(SERIES)])
    colours = dict(zip(largest.tolist(), SERIES, strict=False))
    return [colours.get(index, OTHER) for index in range(len(shares))]


def tint(colour: str, strength: float = 0.14) -> str:
    """Mixed with white, as a background for dark text."""
    channels = (255 - (255 - level) * strength for level in bytes.fromhex(colour[1:]))
    return "#" + bytes(map(round, channels)).hex()
