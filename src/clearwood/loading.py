"""Opening a saved model."""

import os

from clearwood.ensemble.model_file import read_members
from clearwood.errors import ClearwoodError
from clearwood.learners.options import THREADS
from clearwood.model import Model
from clearwood.multi_target import MultiTargetModel


def load(path: str | os.PathLike[str], n_jobs: int | None = None) -> Model:
    """Open a saved model. The file is checked in full, and nothing in it is run."""
    if n_jobs is not None and not THREADS.test(n_jobs):
        raise ClearwoodError(f"n_jobs must be {THREADS.wording}, not {n_jobs!r}.")
    members = [Model(*each, n_jobs) for each in read_members(path)]
    return members[0] if len(members) == 1 else MultiTargetModel(members, n_jobs)
