"""A model's trees as text, dicts and pictures, and its report."""

from __future__ import annotations

import os
from collections.abc import Mapping
from numbers import Number
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from clearwood.dataset.roles.examples import scored_examples
from clearwood.draw.nested import tree_dict
from clearwood.draw.text import tree_text
from clearwood.errors import ClearwoodError, counted, notice
from clearwood.formatting import printable
from clearwood.learners.options import whole_number
from clearwood.model.predicting import Predicting
from clearwood.runtime.atomic import write_atomically
from clearwood.table.table import TableLike

if TYPE_CHECKING:
    from clearwood.draw.picture import Picture
    from clearwood.draw.placement import Direction
    from clearwood.draw.sketch import Subject
    from clearwood.runtime.kernel import Floats

_MOST_NODES_INLINE, _MOST_DEPTH_INLINE = 80, 6


class Showing(Predicting):
    def to_dict(self, tree: int | None = None) -> Any:
        """{feature: {value or condition: subtree or prediction}}; for an ensemble, a list of them
        or the one numbered `tree`."""
        if tree is None and self.n_trees > 1:
            return [self.to_dict(index) for index in range(self.n_trees)]
        return tree_dict(self._tree(tree or 0), self.schema, self._is_boosted)

    def to_text(self, tree: int = 0) -> str:
        return tree_text(self._tree(tree), self.schema, self._is_boosted)

    def draw(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        tree: int = 0,
        max_depth: int | None = None,
        row: Any = None,
        direction: Direction | None = None,
        font: str | os.PathLike[str] | None = None,
    ) -> Picture:
        """Draw a tree. A notebook shows the picture that is returned.

        Args:
            path: A .svg, .png or .dot file to write.
            tree: Which of an ensemble's trees, counting from 0.
            max_depth: The most levels below the root. By default, as many as fit in 600 nodes.
            row: One row whose path to highlight: a dict of its values, or a table of one row.
            direction: "down" or "right". By default down, unless that is wider than a screen.
            font: A font file for a PNG to try before the installed fonts.
        """
        from clearwood.draw.picture import Picture
        from clearwood.draw.selection import MOST_DEPTH, MOST_NODES, down_to, path_of, top_of
        from clearwood.draw.sketch import sketch_of

        if max_depth is not None and not whole_number(0).test(max_depth):
            raise ClearwoodError(f"max_depth must be {whole_number(0).wording}, not {max_depth!r}.")
        if direction not in (None, "down", "right"):
            raise ClearwoodError(f"direction must be 'down' or 'right', not {direction!r}.")
        subject = self._subject(tree)
        reached = {} if row is None else path_of(subject.tree, self._encoded_row(row))
        if max_depth is not None:
            shown = down_to(subject.tree, max_depth)
        elif not (shown := top_of(subject.tree, MOST_NODES, MOST_DEPTH, reached)).all():
            notice(
                f"Drew {shown.sum():,} of {len(shown):,} nodes. Set max_depth for more or fewer."
            )
        font = None if font is None else Path(font)
        picture = Picture(sketch_of(subject, shown, reached), direction, font)
        if path is not None:
            picture.save(path)
        return picture

    def report(
        self,
        table: TableLike,
        path: str | os.PathLike[str],
        *,
        weight: Any = None,
        tree: int = 0,
        table_name: str | None = None,
    ) -> None:
        """Write one HTML page with scores, charts and a tree to browse. It works offline, and
        holds summaries of the table, not its rows.

        Args:
            table: Rows with the features and the target, best not those of training.
            path: The .html file to write.
            weight: A column's name, or a weight for each row.
            tree: Which of an ensemble's trees to show, counting from 0.
            table_name: What the page calls the table. By default its file's name, if any.
        """
        from clearwood.report.page import report_page

        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise ClearwoodError(f"A report's name must end in .html, unlike {path}.")
        subject, examples = self._subject(tree), scored_examples(table, self.schema, weight)
        if table_name is None and isinstance(table, str | os.PathLike):
            table_name = Path(table).name
        page = report_page(self.predictor, self.origin, subject, examples, table_name, self.n_jobs)
        write_atomically(path, page.encode())

    def _repr_svg_(self) -> str | None:
        """A notebook shows the top of a single tree. One tree would misrepresent an ensemble."""
        from clearwood.draw.picture import Picture
        from clearwood.draw.selection import top_of
        from clearwood.draw.sketch import sketch_of

        if self.n_trees > 1:
            return None
        shown = top_of(self._tree(0), _MOST_NODES_INLINE, _MOST_DEPTH_INLINE)
        return Picture(sketch_of(self._subject(0), shown, {})).to_svg()

    def __str__(self) -> str:
        if self.n_trees == 1:
            return self.to_text()
        size = f"{counted(self.n_trees, 'tree')}, {counted(self.n_leaves, 'leaf', 'leaves')}"
        return f"{self.origin.learner} for {printable(self.target)}: {size}"

    def _subject(self, index: int) -> Subject:
        from clearwood.draw.sketch import Subject

        self._tree(index)  # refuses a number out of range
        return Subject(self.ensemble, int(index), self.origin.learner, self._is_boosted)

    def _encoded_row(self, row: Any) -> Floats:
        if isinstance(row, Number):
            raise ClearwoodError("row must be a dict of a row's values, or a table of one row.")
        if getattr(row, "ndim", None) == 1:  # of a pandas frame, or of an array
            row = row.to_dict() if hasattr(row, "index") else np.asarray(row)[None]
        if isinstance(row, Mapping) and not any(map(np.ndim, row.values())):
            row = [row]
        encoded = self._encoded(row)
        columns = encoded.T if isinstance(encoded, np.ndarray) else encoded
        if len(columns[0]) != 1:
            raise ClearwoodError(f"row must be one row, not {len(columns[0]):,}.")
        return np.array([column[:][0] for column in columns], np.float64)
