"""`clearwood predict`."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from clearwood.cli.flags import (
    Output,
    ReadFlags,
    Switch,
    read_options,
)
from clearwood.cli.output import check_destination
from clearwood.layout import printable


def predict(
    model: Path,
    data: Path,
    /,
    *,
    proba: Switch = False,
    quantiles: Annotated[list[str] | None, Parameter(consume_multiple=True, negative=())] = None,
    n_jobs: int | None = None,
    output: Output = None,
    read_flags: ReadFlags = None,
) -> None:
    """Predict each row of a table, as CSV.

    Args:
        model: A model saved by train.
        data: A table with the model's feature columns, in any order.
        proba: Add a column p_<class> for each class.
        quantiles: For a regression forest, add a column q_<level> for each, as in 0.05,0.95.
        n_jobs: The most threads to use. [default: every CPU]
        output: Write to this .csv or .parquet file.
    """
    from clearwood.cli.predictions import check_suffix, predictions_file
    from clearwood.data.table import open_table
    from clearwood.model import load
    from clearwood.runtime.atomic import write_atomically

    check_destination(output, model, data)
    check_suffix(output)
    loaded, options = load(model, n_jobs), read_options(read_flags)
    table = open_table(data, options, only=loaded.features, expected=loaded.schema.features)
    content = predictions_file(loaded, table, proba, quantiles or [], output)
    if output:
        write_atomically(output, content)
    elif sys.stdout.isatty():
        for line in content.decode().splitlines():
            print(printable(line))
    else:
        sys.stdout.buffer.write(content)
