"""`clearwood compare`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

from clearwood.cli.flags import LEARNERS, ColumnFlags, Json, ReadFlags, read_options
from clearwood.cli.lists import ListFlag, listed
from clearwood.cli.output import print_json
from clearwood.errors import ClearwoodError, listing


def compare(
    data: Path,
    /,
    *,
    columns: ColumnFlags,
    models: ListFlag = None,
    folds: int = 5,
    random_state: int = 0,
    n_jobs: int | None = None,
    scheduler: str | None = None,
    as_json: Json = False,
    read_flags: ReadFlags = None,
) -> None:
    """Cross-validate the learners and a baseline on the same folds.

    Args:
        data: A CSV, Parquet, Excel, ARFF or C4.5 file.
        models: Some of id3, c45, cart, forest, adaboost and boost. [default: all that suit]
        folds: How many. They are stratified, unless there is a --group or --time.
        random_state: The seed of the folds and of the learners.
        n_jobs: The most threads to use. [default: every CPU]
        scheduler: Run the folds on the Dask cluster at this address.
    """
    names = listed(models)
    if unknown := [name for name in names if name not in LEARNERS]:
        raise ClearwoodError(f"--models takes {listing(LEARNERS)}, not {unknown[0]!r}.")
    learners: Any = [LEARNERS[name]() for name in dict.fromkeys(names)] or None

    from clearwood.evaluation.comparison import compare_on

    table, roles = columns.open(data, read_options(read_flags))
    cluster: Any = nullcontext()
    if scheduler:
        from clearwood.distributed.fitting import connected

        cluster = connected(scheduler)
    with cluster as client:
        comparison = compare_on(table, roles, learners, folds, random_state, n_jobs, client)
    if as_json:
        print_json(comparison.to_dict())
    else:
        print(comparison)
