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
from clearwood.runtime.atomic import write_atomically
from clearwood.table.column import Column

_SIGNATURE = b"CLEARWOOD CHECKPOINT\n"
_LEAST_SECONDS_APART = 2.0
_MOST_SHARE_OF_TIME = 0.02


@dataclass
class Progress:
    """Of one run of boosters. A fit has two runs if it tries two ways or trains again."""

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
        self._due = time.monotonic() + _LEAST_SECONDS_APART

    @classmethod
    def in_file(cls, path: Path) -> "Checkpoints":
        write = partial(write_atomically, path)
        try:
            with path.open("rb") as file:
                if (start := file.read(len(_SIGNATURE))) not in (_SIGNATURE, b""):
                    raise ClearwoodError(f"{path} is not a checkpoint, and would be overwritten.")
                return cls(start + file.read() or None, write, str(path))
        except FileNotFoundError:
            write(b"")  # a place that cannot be written is refused before any work is done
        except OSError as error:
            raise ClearwoodError(f"Cannot read the checkpoint {path}: {error.strerror}.") from None
        return cls(None, write, str(path))

    def open(self, bare: Ensemble, key: str, n_boosters: int) -> list[Progress]:
        """The runs so far, to which the caller adds. `key` stands for the table and options."""
        # A file holds no derived features, and these trees need only each one's kind and labels.
        columns = tuple(Column(each.name, each.kind, each.labels) for each in bare.schema.features)
        bare = replace(bare, schema=Schema(columns, bare.schema.target))
        self._bare, self._key, self._runs = bare, key, []
        if self.stored is None:
            return self._runs
        ensemble, origin = from_bytes(self.stored[len(_SIGNATURE) :], self.name)
        if origin.options.get("key") != key or ensemble.schema != bare.schema:
            raise self.mismatch()
        curves: dict[str, dict[str, list[float]]] = {}
        for label, figures in origin.curves.items():
            run, _, name = label.partition(" ")
            curves.setdefault(run, {})[name] = figures
        start = 0
        for own in curves.values():
            run_size = Progress([], own).n_rounds * len(bare.base)
            starts = range(start, start := start + n_boosters * run_size, run_size or 1)
            self._runs.append(
                Progress([list(ensemble.trees[at : at + run_size]) for at in starts], own)
            )
        if start != len(ensemble.trees):
            raise self.mismatch()
        return self._runs

    def mismatch(self) -> ClearwoodError:
        return ClearwoodError(
            f"The checkpoint {self.name} is from another table, other options or another version. "
            "Delete it, or choose another name."
        )

    def save(self, only_if_due: bool = False) -> None:
        start, runs = time.monotonic(), [run for run in self._runs if run.n_rounds]
        if self.write is None or not runs or (only_if_due and start < self._due):
            return
        trees: list[Tree] = []
        curves: dict[str, list[float]] = {}
        for number, run in enumerate(runs):
            trees += [
                tree for own in run.trees for tree in own[: run.n_rounds * len(self._bare.base)]
            ]
            curves |= {
                f"{number} {name}": each[: run.n_rounds] for name, each in run.curves.items()
            }
        ensemble = replace(self._bare, trees=tuple(trees), weights=np.ones(len(trees)))
        origin = Origin("Checkpoint", {"key": self._key}, {}, curves=curves)
        self.write(_SIGNATURE + to_bytes(ensemble, origin))
        now = time.monotonic()
        self._due = now + max(_LEAST_SECONDS_APART, (now - start) / _MOST_SHARE_OF_TIME)
