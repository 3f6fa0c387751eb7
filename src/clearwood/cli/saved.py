"""Opening the saved model of a command that speaks of one target."""

from pathlib import Path

from clearwood.errors import ClearwoodError, listing
from clearwood.loading import load
from clearwood.model import Model


def load_one(path: Path, target: str | None, n_jobs: int | None = None) -> Model:
    model = load(path, n_jobs)
    if target is None and len(model.targets) > 1:
        raise ClearwoodError(
            f"The model has several targets ({listing(model.targets)}). Choose one with --target."
        )
    return model if target is None else model.with_target(target)
