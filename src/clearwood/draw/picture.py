"""A drawn tree, which a notebook shows and `save` writes."""

import os
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import tostring

from clearwood.draw.formats.dot import dot_of
from clearwood.draw.formats.png import png_of
from clearwood.draw.formats.svg import svg_of
from clearwood.draw.placement import Direction
from clearwood.draw.sketch import Sketch
from clearwood.errors import ClearwoodError, counted
from clearwood.runtime.atomic import write_atomically

_SUFFIXES = (".svg", ".png", ".dot", ".gv")


@dataclass(frozen=True, repr=False)
class Picture:
    sketch: Sketch
    direction: Direction | None = None
    font: Path | None = None

    def to_svg(self) -> str:
        return tostring(svg_of(self.sketch, self.direction), "unicode") + "\n"

    def to_png(self) -> bytes:
        return png_of(svg_of(self.sketch, self.direction), self.font)

    def to_dot(self) -> str:
        return dot_of(self.sketch, self.direction)

    def save(self, path: str | os.PathLike[str]) -> None:
        """As SVG, PNG or DOT, by the name's ending."""
        suffix = Path(path).suffix.lower()
        if suffix not in _SUFFIXES:
            raise ClearwoodError(f"A picture's name must end in .svg, .png or .dot, unlike {path}.")
        if suffix == ".png":
            content = self.to_png()
        elif self.font is not None:
            raise ClearwoodError("font is for PNG only. SVG and DOT use their reader's fonts.")
        else:
            content = (self.to_svg() if suffix == ".svg" else self.to_dot()).encode()
        write_atomically(path, content)

    def _repr_svg_(self) -> str:
        return self.to_svg()

    def __repr__(self) -> str:
        return f"<Picture of {self.sketch.heading}, {counted(len(self.sketch.cards), 'node')}>"
