"""Finding an installed font for each character. A renderer would draw a box and say nothing."""

import os
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import NamedTuple

from fontTools.ttLib import TTFont

from clearwood.errors import ClearwoodError, listing

_FOLDERS = (
    "/usr/share/fonts",
    "/usr/local/share/fonts",
    "$HOME/.fonts",
    "$HOME/.local/share/fonts",
    "$CONDA_PREFIX/fonts",
    "/System/Library/Fonts",
    "/Library/Fonts",
    "$HOME/Library/Fonts",
    "$WINDIR/Fonts",
    "$LOCALAPPDATA/Microsoft/Windows/Fonts",
)
_SUFFIXES = (".ttf", ".otf", ".ttc", ".otc")
_PREFERRED = (
    *("Arial", "Helvetica", "Liberation Sans", "Noto Sans", "DejaVu Sans"),
    *("Noto Sans CJK SC", "Microsoft YaHei", "Hiragino Sans GB", "WenQuanYi Micro Hei"),
)


class Font(NamedTuple):
    path: Path
    number: int  # within a collection
    family: str


def fonts_for(characters: Iterable[str], chosen: Path | None) -> dict[Font, set[str]]:
    """Fonts that have all the visible characters between them, best first, with those they have."""
    wanted = {each for each in characters if _is_visible(each)}
    own = [] if chosen is None else list(_fonts_in(chosen))
    if chosen is not None and not own:
        raise ClearwoodError(f"Cannot read {chosen} as a TrueType or OpenType font.")
    found = {}
    lacking = set(wanted)
    for font in (*own, *sorted(installed_fonts(), key=_preference)):
        codes = _codes_of(font)
        if (present := {each for each in wanted if ord(each) in codes}) & lacking:
            found[font] = present
        if not (lacking := lacking - present):
            return found
    raise ClearwoodError(
        f"No installed font has {listing(sorted(lacking))}, so a PNG would show "
        "empty boxes. Install one that has (Debian: fonts-noto-core, fonts-noto-cjk), give its "
        "file as `font`, or write .svg, which uses its reader's fonts."
    )


def installed_fonts() -> Iterator[Font]:
    for folder in _FOLDERS:
        for path in sorted(Path(os.path.expandvars(folder)).rglob("*")):
            # macOS's last resort has every character, as a box.
            if path.suffix.lower() in _SUFFIXES and "lastresort" not in path.name.lower():
                yield from _fonts_in(path)


def _is_visible(character: str) -> bool:
    is_variation_selector = "\ufe00" <= character <= "\ufe0f"
    return not is_variation_selector and unicodedata.category(character) not in ("Zs", "Cf")


def _preference(font: Font) -> tuple[int, bool, int]:
    """Among one family's files, the plain face has the shortest name or is called regular."""
    rank = _PREFERRED.index(font.family) if font.family in _PREFERRED else len(_PREFERRED)
    return rank, "Sans" not in font.family, len(font.path.stem.replace("-Regular", ""))


def _fonts_in(path: Path) -> Iterator[Font]:
    for number in count() if path.suffix.lower() in (".ttc", ".otc") else [0]:
        try:
            with path.open("rb") as file:
                names = TTFont(file, fontNumber=number, lazy=True)["name"]
                family = names.getDebugName(16) or names.getDebugName(1)
        except Exception:  # past a collection's end, or damaged, which raises anything
            return
        if family:
            yield Font(path, number, family)


def _codes_of(font: Font) -> set[int]:
    try:
        with font.path.open("rb") as file:
            face = TTFont(file, fontNumber=font.number, lazy=True)
            # Made-up glyph names save parsing the outlines for the real ones.
            face.setGlyphOrder([str(glyph) for glyph in range(face["maxp"].numGlyphs)])
            return set(face.getBestCmap() or ())
    except Exception:
        return set()
