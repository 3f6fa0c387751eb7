"""Deciding whether a target holds classes or numbers, and checking it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from clearwood.errors import ClearwoodError, listing, notice
from clearwood.limits import MAX_CLASSES, MAX_THIN_CLASSES, require_at_most
from clearwood.runtime.peers import Peers
from clearwood.table.cells import Cells, Unused, categories, from_objects
from clearwood.table.column import Kind, Label
from clearwood.table.labels import UNMATCHED, positions_in
from clearwood.table.partitions import as_shared_categories

Task = Literal["classification", "regression"]

_MOST_NUMBERED_CLASSES = 10
_MOST_DOUBTFUL_NUMBERS = 30  # A target with more whole numbers than this is plainly a quantity.
_MOST_PLAIN_CLASSES = 20
# Sums of squares of weights and targets must neither overflow nor vanish.
LARGEST, SMALLEST = 1e50, 1e-50


def typed_target(
    name: str,
    target: Cells,
    given_task: Task | None,
    likely_task: Task | None,
    classes: Sequence[Label] | None,
    peers: Peers,
) -> Cells:
    if target.kind.is_time and given_task != "classification":
        raise ClearwoodError(
            f"The target {name!r} holds dates. Predict a number of days, or set task to "
            "'classification'."
        )
    task = given_task or ("classification" if classes is not None else None)
    if task is None and target.kind is Kind.NUMBER:
        task = _task_for_numbers(name, target.values, likely_task, peers)
    if task == "regression":
        return _numeric_target(name, target, peers)

    target, n_rows = as_shared_categories(target, peers), peers.count(len(target))
    _check_number_of_classes(name, target.labels, n_rows, given_task is not None or bool(classes))
    if classes is not None:
        target = _in_class_order(name, target, classes, peers)
    return replace(target, is_declared=True, unused=Unused.KEPT)  # every fold has every class


def _check_number_of_classes(name: str, labels: Sequence[Label], n_rows: int, meant: bool) -> None:
    is_thin = len(labels) > max(_MOST_PLAIN_CLASSES, n_rows / 2)
    cause = (
        f"Few of its {n_rows:,} rows share a value ({listing(labels, 3)}). If it is an ID or "
        "free text, predict another column. If it is a quantity, give numbers to a learner that "
        "regresses."
    )
    subject = f"The target {name!r} has"
    require_at_most(MAX_CLASSES, len(labels), subject, "classes", cause if is_thin else "")
    if is_thin and not meant:
        message = f"{subject} {len(labels):,} classes. {cause}"
        if len(labels) > MAX_THIN_CLASSES:
            raise ClearwoodError(f"{message} If they are classes, set task to 'classification'.")
        notice(message)


def _task_for_numbers(
    name: str, numbers: NDArray[Any], likely_task: Task | None, peers: Peers
) -> Task:
    distinct = peers.distinct(numbers, _MOST_DOUBTFUL_NUMBERS)
    n_rows = peers.count(len(numbers))
    is_whole = not peers.count(numbers.dtype.kind == "f" and (numbers != np.floor(numbers)).any())
    if likely_task == "classification" and not is_whole and len(distinct) > _MOST_NUMBERED_CLASSES:
        raise ClearwoodError(
            f"The target {name!r} holds many different numbers, but this learner and "
            "its options predict classes. Use CART for regression, or set task to 'classification'."
        )
    if likely_task or not is_whole:
        return likely_task or "regression"
    has_few = len(distinct) <= min(_MOST_NUMBERED_CLASSES, max(3, n_rows // 2))
    task: Task = "classification" if has_few else "regression"
    is_yes_or_no = len(distinct) == 1 or distinct.tolist() in ([0, 1], [-1, 1])
    could_be_classes = has_few or len(distinct) <= min(_MOST_DOUBTFUL_NUMBERS, n_rows // 2)
    if could_be_classes and not is_yes_or_no:
        taken, other = ("classes", "a quantity") if has_few else ("a quantity", "classes")
        other_task = "regression" if has_few else "classification"
        notice(
            f"The target {name!r} has {len(distinct)} different whole numbers, which were taken "
            f"as {taken}. If they are {other}, set task to {other_task!r} (--task {other_task})."
        )
    return task


def _numeric_target(name: str, target: Cells, peers: Peers) -> Cells:
    if target.kind is not Kind.NUMBER:
        target = as_shared_categories(target, peers)
        if any(isinstance(label, str) for label in target.labels):
            raise ClearwoodError(
                f"Regression needs numbers, but {name!r} holds {listing(target.labels, 3)}."
            )
        target = Cells(Kind.NUMBER, np.array(target.labels, np.float64)[target.values])
    lowest, highest = peers.ends(target.values)
    if max(-lowest, highest) > LARGEST or 0 < highest - lowest < SMALLEST:
        raise ClearwoodError(
            f"The target {name!r} runs from {lowest:g} to {highest:g}. It must stay within "
            f"±{LARGEST:g} and, if it varies, vary by {SMALLEST:g} or more."
        )
    return target


def _in_class_order(name: str, target: Cells, classes: Sequence[Label], peers: Peers) -> Cells:
    given = from_objects(classes).as_categories()
    wanted = [given.labels[code] for code in given.known()]
    positions = np.array(positions_in(wanted, target.labels), np.int64)
    if len(given.labels) < len(classes):
        raise ClearwoodError("classes must name each class once.")
    used = peers.distinct(target.values)
    if absent := [target.labels[code] for code in used if positions[code] == UNMATCHED]:
        raise ClearwoodError(f"classes lacks {listing(absent)}, which the target {name!r} has.")
    # The command gives classes as text; where the table has them all, its own values are kept.
    own = dict(zip(positions, target.labels, strict=True))
    if all(position in own for position in range(len(wanted))):
        wanted = [own[position] for position in range(len(wanted))]
    return categories(target.recoded(positions), wanted)


def with_positive_second(name: str, target: Cells, positive: Any, is_in_order: bool) -> Cells:
    """Log-odds, scores and thresholds all speak of the second of two classes."""
    labels = target.labels
    if len(labels) != 2:
        raise ClearwoodError(f"positive needs two classes, but {name!r} has {listing(labels)}.")
    given = from_objects([positive]).as_categories().labels
    position = positions_in(labels, given)[0] if given else UNMATCHED
    if position == UNMATCHED:
        raise ClearwoodError(f"positive must be one of {listing(labels)}, not {positive!r}.")
    if position == 1:
        return target
    if is_in_order:
        raise ClearwoodError("The positive class must be the second in classes.")
    swapped = categories(target.recoded([1, 0]), labels[::-1])
    return replace(swapped, is_declared=True, unused=Unused.KEPT)
