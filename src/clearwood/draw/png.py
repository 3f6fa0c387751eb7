"""An SVG picture as PNG."""

import math
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

from clearwood.errors import ClearwoodError

# Small pictures are enlarged for sharp screens. Below the least zoom, text could not be read.
_MOST_ZOOM, _LEAST_ZOOM, _MOST_PIXELS_ENLARGED = 2.0, 0.7, 20e6
_MOST_PIXELS, _LONGEST_SIDE = 80e6, 32_000  # what common viewers still open


def png_of(svg: Element, font: Path | None) -> bytes:
    """The element is changed: each run of text names the font that has its characters."""
    try:
        from resvg_py import svg_to_bytes

        from clearwood.draw.fonts import fonts_for
    except ImportError:
        raise ClearwoodError(
            'PNG needs the png extra: pip install ".[png]". SVG needs nothing more.'
        ) from None

    zoom, texts = _zoom(int(svg.attrib["width"]), int(svg.attrib["height"])), list(svg.iter("text"))
    fonts = fonts_for({each for text in texts for each in text.text or ""}, font)
    repertoires = [(each.family, characters) for each, characters in fonts.items()]
    for text in texts:
        line, text.text = text.text or "", None
        for family, run in groupby(
            zip(_families(line, repertoires), line, strict=True), itemgetter(0)
        ):
            span = SubElement(text, "tspan", {"font-family": f'"{family}"'})
            span.text = "".join(character for _, character in run)
    files = sorted({str(each.path) for each in fonts})
    return svg_to_bytes(tostring(svg, "unicode"), zoom=zoom, font_files=files)


def _families(line: str, repertoires: list[tuple[str, set[str]]]) -> list[str]:
    """A font for each character: one for the whole line if possible, or the renderer would
    replace it with any that fits."""
    ranked = sorted(repertoires, key=lambda each: -len(each[1].intersection(line)))
    return [
        next((family for family, has in ranked if character in has), ranked[0][0])
        for character in line
    ]


def _zoom(width: int, height: int) -> float:
    fitting = min(math.sqrt(_MOST_PIXELS / (width * height)), _LONGEST_SIDE / max(width, height))
    if fitting < _LEAST_ZOOM:
        raise ClearwoodError(
            f"At {width:,} by {height:,} pixels this picture is too large for a PNG. "
            "Lower max_depth, or write .svg."
        )
    return min(_MOST_ZOOM, max(math.sqrt(_MOST_PIXELS_ENLARGED / (width * height)), 1), fitting)
