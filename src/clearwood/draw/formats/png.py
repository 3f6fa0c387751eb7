"""An SVG picture as PNG."""

import math
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

from clearwood.charts.text_metrics import text_width
from clearwood.draw.layout import TEXT_SIZE
from clearwood.errors import ClearwoodError
from clearwood.runtime.extras import require

# Small pictures are enlarged for sharp screens. Below the least zoom, text could not be read.
_LEAST_ZOOM, _MOST_ZOOM = 0.7, 2.0
_MOST_PIXELS_ENLARGED = 20e6
_MOST_PIXELS, _LONGEST_SIDE = 80e6, 32_000  # what common viewers still open


def png_of(svg: Element, font: Path | None) -> bytes:
    """The element is changed: each run of text names the font that has its characters."""
    for package in ("resvg_py", "fontTools"):
        require(package, extra="png", purpose="Unlike SVG, PNG")
    from resvg_py import svg_to_bytes

    from clearwood.draw.formats.fonts import fonts_for

    zoom = _zoom(int(svg.attrib["width"]), int(svg.attrib["height"]))
    fonts = fonts_for({each for text in svg.iter("text") for each in text.text or ""}, font)
    repertoires = [(each.family, characters) for each, characters in fonts.items()]
    for group in svg:
        for text in group.iter("text"):
            runs = _runs(text.text or "", repertoires)
            _set_runs(text, runs, is_centred=group.get("text-anchor") == "middle")
    files = sorted({str(each.path) for each in fonts})
    return svg_to_bytes(tostring(svg, "unicode"), zoom=zoom, font_files=files)


def _runs(line: str, repertoires: list[tuple[str, set[str]]]) -> list[tuple[str, str]]:
    """The line in as few pieces as one font each can write, with their fonts' families."""
    visible = set().union(*(has for _, has in repertoires))

    def reach(has: set[str]) -> int:
        """How far into the line a font with these characters can write."""
        lacking = (at for at, each in enumerate(line) if each in visible and each not in has)
        return next(lacking, len(line))

    runs = []
    while line:
        family, has = max(repertoires, key=lambda each: reach(each[1]))
        runs.append((family, line[: reach(has)]))
        line = line[reach(has) :]
    return runs


def _set_runs(text: Element, runs: list[tuple[str, str]], is_centred: bool) -> None:
    """Each run gets a position of its own, as the renderer can crash on two fonts in one line."""
    size = float(text.get("font-size", TEXT_SIZE))
    widths = [text_width(run, size, is_bold="font-weight" in text.attrib) for _, run in runs]
    anchor = 0.5 if is_centred else 0.0  # the share of a text's width that lies left of its x
    left = float(text.attrib["x"]) - anchor * sum(widths)
    text.text = None
    for (family, run), width in zip(runs, widths, strict=True):
        place = f"{left + anchor * width:.1f}"
        SubElement(text, "tspan", {"x": place, "font-family": f'"{family}"'}).text = run
        left += width


def _zoom(width: int, height: int) -> float:
    fitting = min(math.sqrt(_MOST_PIXELS / (width * height)), _LONGEST_SIDE / max(width, height))
    if fitting < _LEAST_ZOOM:
        raise ClearwoodError(
            f"At {width:,} by {height:,} pixels this picture is too large for a PNG. "
            "Lower max_depth, or write .svg."
        )
    return min(_MOST_ZOOM, max(math.sqrt(_MOST_PIXELS_ENLARGED / (width * height)), 1), fitting)
