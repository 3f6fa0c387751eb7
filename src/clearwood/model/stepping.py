"""How a model was worked out."""

from __future__ import annotations

from typing import TYPE_CHECKING

from clearwood.errors import ClearwoodError
from clearwood.model.predicting import Predicting

if TYPE_CHECKING:
    from clearwood.steps.steps import Steps


class Stepping(Predicting):
    recorded_steps: Steps | None = None  # not saved, as they can name rows

    def steps(self) -> Steps:
        """Each node's candidates, pruning decision and round, from `train(..., steps=True)`."""
        if self.recorded_steps is None:
            raise ClearwoodError(
                "This model has no steps. Train it with steps=True; they are not saved with it."
            )
        return self.recorded_steps
