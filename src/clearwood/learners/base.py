"""What every learner has. Learners only hold options, and load the compiler when they fit."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

from clearwood.learners.options import (
    CLASS_WEIGHTS,
    THREADS,
    check_options,
    option,
    options_set,
    whole_number,
)

if TYPE_CHECKING:
    from clearwood.data.dataset import Dataset
    from clearwood.data.roles import Task
    from clearwood.tree.structure import Ensemble


@dataclass(frozen=True)
class Fit:
    ensemble: Ensemble
    chosen: dict[str, float] = field(default_factory=dict)  # unset options, from the data
    notices: list[str] = field(default_factory=list)


@dataclass(kw_only=True, eq=False, repr=False)
class Learner:
    title: ClassVar[str]
    can_regress: ClassVar[bool] = True

    class_weight: Any = option(
        "Multiplies the rows' weights: 'balanced', or a weight for each of some classes.",
        CLASS_WEIGHTS,
    )
    random_state: int | None = option(
        "The seed for every random choice. [default: 0]", whole_number(0)
    )
    n_jobs: int | None = option(
        "The most threads to use. The model does not depend on it. [default: every CPU]", THREADS
    )

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={value!r}" for name, value in options_set(self).items())
        return f"{type(self).__name__}({options})"

    @property
    def seed(self) -> int:
        return int(self.random_state or 0)

    def check(self) -> None:
        """Raise if an option is invalid, or could not act."""
        check_options(self)

    def likely_task(self) -> Task | None:
        """The task that the learner and its options point to, for a target of numbers."""
        return "classification" if not self.can_regress or self.class_weight is not None else None

    def reads_validation(self) -> bool:
        """Whether a validation table would change the model."""
        return False

    def learn(self, dataset: Dataset, validation: Dataset | None) -> Fit:
        raise NotImplementedError
