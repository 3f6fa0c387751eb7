"""`clearwood report`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from clearwood.cli.flags import ReadFlags, read_options
from clearwood.cli.output import check_destination


def report(
    model: Path,
    data: Path,
    /,
    *,
    output: Annotated[Path, Parameter(name=["--output", "-o"])],
    weight: str | None = None,
    tree: int = 0,
    n_jobs: int | None = None,
    read_flags: ReadFlags = None,
) -> None:
    """Write one HTML page with a model's scores, charts and tree. It works offline.

    Args:
        model: A model saved by train.
        data: A table with the model's features and its target, best of rows not trained on.
        output: The .html file to write.
        weight: The column of row weights.
        tree: Which of an ensemble's trees to show, counting from 0.
        n_jobs: The most threads to use. [default: every CPU]
    """
    from clearwood.io.tables import open_table
    from clearwood.model import load

    check_destination(output, model, data)
    loaded = load(model, n_jobs)
    columns = (*loaded.schema.inputs, loaded.schema.target)
    names = [*loaded.features, loaded.target, *([] if weight is None else [weight])]
    table = open_table(data, read_options(read_flags), only=names, expected=columns)
    loaded.report(table, output, weight=weight, tree=tree, table_name=data.name)
