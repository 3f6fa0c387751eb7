"""A trained model, as users see it."""

import os
from typing import Any

from clearwood.ensemble.model_file import from_bytes, read_model, to_bytes, write_model
from clearwood.errors import ClearwoodError, counted
from clearwood.learners.options import THREADS
from clearwood.model.explaining import Explaining
from clearwood.model.exporting import Exporting
from clearwood.model.showing import Showing
from clearwood.model.stepping import Stepping


class Model(Showing, Explaining, Exporting, Stepping):
    """Made by `train` or `load`."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """An existing file is replaced only once the new one is whole."""
        write_model(path, self.ensemble, self.origin)

    def __repr__(self) -> str:
        leaves = counted(self.n_leaves, "leaf", "leaves")
        return f"<{self.origin.learner} model of {self.target!r}, {leaves}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickled model holds the model file, so it opens in later releases too."""
        return _unpickle, (to_bytes(self.ensemble, self.origin), self.n_jobs)


def _unpickle(content: bytes, n_jobs: int | None) -> Model:
    return Model(*from_bytes(content), n_jobs)


def load(path: str | os.PathLike[str], n_jobs: int | None = None) -> Model:
    """Open a saved model. The file is checked in full, and nothing in it is run."""
    if n_jobs is not None and not THREADS.test(n_jobs):
        raise ClearwoodError(f"n_jobs must be {THREADS.wording}, not {n_jobs!r}.")
    return Model(*read_model(path), n_jobs)
