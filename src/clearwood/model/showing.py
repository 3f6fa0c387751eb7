"""A model's trees as text, dicts and pictures."""

from typing import Any

from clearwood.draw.nested import tree_dict
from clearwood.draw.text import tree_text
from clearwood.errors import counted
from clearwood.layout import printable
from clearwood.model.predicting import Predicting


class Showing(Predicting):
    def to_dict(self, tree: int | None = None) -> Any:
        """{feature: {value or condition: subtree or prediction}}; for an ensemble, a list of them
        or the one numbered `tree`."""
        if tree is None and self.n_trees > 1:
            return [self.to_dict(index) for index in range(self.n_trees)]
        return tree_dict(self._tree(tree or 0), self.schema, self._is_boosted)

    def to_text(self, tree: int = 0) -> str:
        return tree_text(self._tree(tree), self.schema, self._is_boosted)

    def __str__(self) -> str:
        if self.n_trees == 1:
            return self.to_text()
        size = f"{counted(self.n_trees, 'tree')}, {counted(self.n_leaves, 'leaf', 'leaves')}"
        return f"{self.origin.learner} for {printable(self.target)}: {size}"
