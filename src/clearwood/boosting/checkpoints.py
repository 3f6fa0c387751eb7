"""Saving a boosting fit as it goes, so that another can carry on to the same model.

A round depends only on the trees before it, so they are all that is kept. They are stored as a
model file is, behind a signature of their own.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from clearwood.dataset.schema import Schema
from clearwood.ensemble.ensemble import Ensemble
from clearwood.ensemble.model_file import from_bytes, to_bytes
from clearwood.ensemble.origin import Origin
from clearwood.ensemble.tree import Tree
from clearwood.errors import ClearwoodError
from clearwood.limits import MAX_BOOSTERS
from clearwood.runtime.atomic import write_atomically
from clearwood.table.column import Column

_SIGNATURE = b"CLEARWOOD CHECKPOINT\n"
_MIN_SECONDS_APART = 2.0
_MAX_SHARE_OF_TIME = 0.02


@dataclass
class Progress:
    """The trees and losses of one run of boosters. An automatic fit may have two runs."""

    trees: list[list[Tree]]  # for each booster; a round that was cut short may follow
    curves: dict[str, list[float]] = field(default_factory=dict)

    @property
    def n_rounds(self) -> int:
        return min(map(len, self.curves.values()), default=0)


class Checkpoints:
    """`stored` is an earlier fit's last checkpoint, and `write` takes each new one."""

    def __init__(
        self,
        stored: bytes | None = None,
        write: Callable[[bytes], None] | None = None,
        name: str = "",
    ) -> None:
        self.stored, self.write, self.name = stored, write, name
        self._runs: list[Progress] = []
        self._n_runs_begun = 0
        self._due = time.monotonic() + _MIN_SECONDS_APART

    @classmethod
    def in_file(cls, path: Path) -> "Checkpoints":
        write = partial(write_atomically, path)
        try:
            with path.open("rb") as file:
                if (start := file.read(len(_SIGNATURE))) not in (_SIGNATURE, b""):
                    raise ClearwoodError(f"{path} is not a checkpoint, and would be overwritten.")
                return cls(start + file.read() or None, write, str(path))
        except FileNotFoundError:
            write(b"")  # A place that cannot be written is refused before any work is done.
        except OSError as error:
            raise ClearwoodError(f"Cannot read the checkpoint {path}: {error.strerror}.") from None
        return cls(None, write, str(path))

    def open(self, empty: Ensemble, key: str, trees_per_round: int) -> None:
        """Read the stored runs. `empty` has no trees, and `key` stands for the rows and options."""
        # These trees need only each feature's kind and labels. Derived ones may share a name.
        features = enumerate(empty.schema.features)
        columns = tuple(
            Column(f"{at} {each.name}", each.kind, each.labels) for at, each in features
        )
        self._empty = replace(empty, schema=Schema(columns, empty.schema.target))
        self._key, self._trees_per_round = key, trees_per_round
        self._runs, self._n_runs_begun = [], 0
        if self.stored is None:
            return
        ensemble, origin = from_bytes(self.stored[len(_SIGNATURE) :], self.name)
        if origin.options.get("key") != key or ensemble.schema != self._empty.schema:
            raise self.mismatch()
        runs: dict[str, Progress] = {}
        for label, curve in origin.curves.items():
            number, _, name = label.partition(" ")
            runs.setdefault(number, Progress([])).curves[name] = curve
        start = 0
        for number, run in runs.items():
            n_boosters = origin.chosen.get(number, 0)
            for _ in range(int(n_boosters) if 0 < n_boosters <= MAX_BOOSTERS else 0):
                end = start + run.n_rounds * trees_per_round
                run.trees.append(list(ensemble.trees[start:end]))
                start = end
        if start != len(ensemble.trees):
            raise self.mismatch()
        self._runs = list(runs.values())

    def next_run(self, n_boosters: int) -> Progress:
        """The next run's stored progress, if any. What the caller adds to it will be saved."""
        if self._n_runs_begun == len(self._runs):
            self._runs.append(Progress([[] for _ in range(n_boosters)]))
        self._n_runs_begun += 1
        run = self._runs[self._n_runs_begun - 1]
        if len(run.trees) != n_boosters:
            raise self.mismatch()
        return run

    def mismatch(self) -> ClearwoodError:
        return ClearwoodError(
            f"The checkpoint {self.name} is from another table, other options or another version. "
            "Delete it, or choose another name."
        )

    def save(self, only_if_due: bool = False) -> None:
        start = time.monotonic()
        runs = [run for run in self._runs if run.n_rounds]
        if self.write is None or not runs or (only_if_due and start < self._due):
            return
        trees: list[Tree] = []
        curves: dict[str, list[float]] = {}
        for number, run in enumerate(runs):
            for own in run.trees:
                trees += own[: run.n_rounds * self._trees_per_round]
            for name, curve in run.curves.items():
                curves[f"{number} {name}"] = curve[: run.n_rounds]
        ensemble = replace(self._empty, trees=tuple(trees), weights=np.ones(len(trees)))
        n_boosters = {str(number): float(len(run.trees)) for number, run in enumerate(runs)}
        origin = Origin("Checkpoint", {"key": self._key}, n_boosters, curves=curves)
        self.write(_SIGNATURE + to_bytes(ensemble, origin))
        now = time.monotonic()
        self._due = now + max(_MIN_SECONDS_APART, (now - start) / _MAX_SHARE_OF_TIME)
