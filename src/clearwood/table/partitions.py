"""Making the parts of a column, one on each peer, mean what the whole column would."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, pairwise
from typing import TypeVar

import numpy as np

from clearwood.errors import ClearwoodError
from clearwood.runtime.peers import Peers
from clearwood.table.cells import Cells, categories
from clearwood.table.column import Kind

Item = TypeVar("Item")


def with_shared_kind(name: str, cells: Cells, peers: Peers) -> Cells:
    """A part with no values cannot tell its kind, and one with no times of day looks like dates."""
    if peers.size == 1:
        return cells
    has_values = cells.n_missing < len(cells)
    kinds = set(peers.gather(cells.kind if has_values else None)) - {None}
    if kinds == {Kind.DATE, Kind.DATETIME}:
        kinds = {Kind.DATETIME}
    if len(kinds) > 1:
        raise ClearwoodError(
            f"Column {name!r} has another type in some partitions than in others. Convert it."
        )
    kind = next(iter(kinds), None) or Kind.CATEGORY
    if not has_values and kind is not cells.kind:
        cells = Cells(kind, np.full(len(cells), -1), np.ones(len(cells), np.bool_))
    zones = peers.gather(cells.zone if has_values else None) if kind is Kind.INSTANT else []
    return replace(cells, kind=kind, zone=next(filter(None, zones), None))


def as_shared_categories(cells: Cells, peers: Peers) -> Cells:
    """With the labels of all the parts: in their declared order, or else sorted."""
    own = cells.as_categories()
    if peers.size == 1:
        return own
    parts, are_declared, are_ordered, unused = zip(
        *peers.gather((own.labels, own.is_declared, own.is_ordered, own.unused)), strict=True
    )
    labels, agree = shared_order(parts)
    if len({isinstance(label, str) for label in labels}) > 1:
        raise ClearwoodError("A column holds text in some partitions, and numbers in others.")
    labels = labels if any(are_declared) else sorted(labels)
    places = {label: place for place, label in enumerate(labels)}
    shared = categories(own.recoded([places[label] for label in own.labels]), labels, True)
    return replace(shared, is_ordered=any(are_ordered) and agree, unused=max(unused))


def shared_order(parts: Sequence[Sequence[Item]]) -> tuple[list[Item], bool]:
    """The labels of all the parts, and whether one part settles their order and none differs."""
    places = {label: place for place, label in enumerate(max(parts, key=len))}
    if all(
        places.keys() >= set(part) and all(places[a] < places[b] for a, b in pairwise(part))
        for part in parts
    ):
        return list(places), True
    return list(dict.fromkeys(chain(*parts))), False
