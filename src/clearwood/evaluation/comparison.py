"""Several learners and a baseline on the same folds."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Unpack, cast

import numpy as np

from clearwood.dataset.dataset import Examples
from clearwood.dataset.folds import Split
from clearwood.dataset.roles.examples import training_examples
from clearwood.dataset.roles.roles import Roles, TableKeywords, open_with_roles
from clearwood.errors import ClearwoodError, listing, notice
from clearwood.evaluation.cross_validation import Fold, run_fold, splits_of
from clearwood.evaluation.ranking import Comparison
from clearwood.learners.base import Learner
from clearwood.learners.ensembles import AdaBoost, GradientBoosting, RandomForest
from clearwood.learners.options import options_set
from clearwood.learners.trees import C45, CART, ID3, checked
from clearwood.runtime.progress import progress
from clearwood.table.column import Kind
from clearwood.table.frames import library_of
from clearwood.table.table import ColumnLike, Table, TableLike

_LEARNERS = (ID3, C45, CART, RandomForest, AdaBoost, GradientBoosting)
_BASELINE = "Baseline"
_WARM_UP_ROWS = 200

Learners = Sequence[Learner] | Mapping[str, Learner] | None


def compare(
    table: TableLike,
    target: ColumnLike,
    learners: Learners = None,
    *,
    folds: int = 5,
    random_state: int = 0,
    n_jobs: int | None = None,
    **keywords: Unpack[TableKeywords],
) -> Comparison:
    """Cross-validate learners on the same folds, beside a baseline that ignores the features.

    Args:
        table: A file's path, a frame, an Arrow table, a dict or an array. With a Dask frame, the
            folds run on the active client's cluster.
        target: The name of the column to predict, or a value for each row.
        learners: A list, or a dict by name. By default, each that suits the task, at its defaults.
        folds: How many. They are stratified, unless there is a group or time.
        random_state: The seed of the folds, and of learners that have none.
        n_jobs: The most threads, for learners that do not say.
        keywords: `train`'s features, exclude, categorical, weight, task, classes, group and time,
            and the options for reading a file.
    """
    client = None
    if library_of(table) == "dask":
        from clearwood.distributed.fitting import active_client

        notice("Each fold needs the whole table, so it is gathered and copied to every worker.")
        client = active_client()
        table = cast(Any, table).compute()
    return compare_on(
        *open_with_roles(table, target, keywords), learners, folds, random_state, n_jobs, client
    )


def compare_on(
    table: Table,
    roles: Roles,
    learners: Learners,
    n_folds: int,
    seed: int,
    n_jobs: int | None,
    client: Any = None,
) -> Comparison:
    common = checked(CART(random_state=seed, n_jobs=n_jobs))
    named = _named(learners)
    tasks = {each.likely_task() for each in named.values()} - {None} if learners else set()
    examples = training_examples(table, roles, tasks.pop() if len(tasks) == 1 else None)
    if examples.target.kind is not Kind.CATEGORY:
        unfit = [name for name, each in named.items() if not each.can_regress]
        if unfit and learners is not None:
            raise ClearwoodError(f"This is regression, and {listing(unfit)} predicts classes only.")
        named = {name: each for name, each in named.items() if name not in unfit}
    splits = splits_of(examples, n_folds, common.seed)

    results = {_BASELINE: [_baseline(examples, split) for split in splits]}
    pending = _started(named, common, examples, splits, client)
    with progress("Comparing", len(named) * len(splits)) as advance:
        for number, (name, calls) in enumerate(pending.items()):
            try:
                done = []
                for call in calls:
                    done.append(call())
                    advance(number * len(splits) + len(done))
                results[name] = done
            except ClearwoodError as error:
                if learners is not None:
                    raise ClearwoodError(f"{name}: {error}") from None
                notice(f"Left out {name}: {error}")
    return Comparison.of(results, examples, splits)


def _started(
    named: dict[str, Learner], common: Learner, examples: Examples, splits: list[Split], client: Any
) -> dict[str, list[Callable[[], Fold]]]:
    """A call that gives each learner's folds. On a cluster they are all under way."""
    defaults = options_set(common)
    start: Any = partial(partial, _fold, (examples, splits))
    if client is not None:
        from clearwood.distributed.tasks import Tasks

        defaults = {"n_jobs": 1} | defaults  # the folds fill the workers' threads
        start = partial(Tasks(client, (examples, splits)).start, _fold)
    return {
        name: [
            start(replace(learner, **defaults | options_set(learner)), at, at == 0 or bool(client))
            for at in range(len(splits))
        ]
        for name, learner in named.items()
    }


def _named(learners: Learners) -> dict[str, Learner]:
    if learners is None:
        return {kind.title: kind() for kind in _LEARNERS}
    if not isinstance(learners, list | tuple | Mapping) or not learners:
        raise ClearwoodError(
            "learners must be a list or dict of learners, such as [CART(), C45()]."
        )
    if isinstance(learners, Mapping):
        named = {str(name): checked(each) for name, each in learners.items()}
    else:
        listed = list(map(checked, learners))
        named = {repr(each) if options_set(each) else each.title: each for each in listed}
    if len(named) < len(learners) or _BASELINE in named:
        raise ClearwoodError(f"The learners must differ, and none may be named {_BASELINE!r}.")
    return named


def _fold(
    shared: tuple[Examples, list[Split]], learner: Learner, number: int, warms_up: bool
) -> Fold:
    examples, splits = shared
    if warms_up:  # Load or compile the kernels, so that no fold's time includes that.
        rows = np.arange(0, examples.n_rows, -(-examples.n_rows // _WARM_UP_ROWS))
        brief: dict[str, Any] = {"n_estimators": 2} if hasattr(learner, "n_estimators") else {}
        with contextlib.suppress(ClearwoodError):  # so few rows may not suit the options
            run_fold(replace(learner, **brief), examples, (rows, rows))
    return run_fold(learner, examples, splits[number])


def _baseline(examples: Examples, split: Split) -> Fold:
    """The training rows' mean, or their class shares with half a row added to each class."""
    target = examples.target.values[split[0]]
    weight = examples.weight[split[0]]
    if examples.target.kind is Kind.CATEGORY:
        totals = np.bincount(target, weight, len(examples.target.labels))
        totals = totals + min(1.0, weight.mean()) / 2
        constant = totals / totals.sum()
    else:
        constant = np.average(target, weights=weight, keepdims=True)
    return Fold(np.tile(constant, (len(split[1]), 1)), n_trees=0, n_leaves=1, seconds=0.0)
