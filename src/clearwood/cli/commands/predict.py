"""`clearwood predict`."""

from pathlib import Path

from clearwood.cli.flags import (
    Output,
    ReadFlags,
    Switch,
    read_options,
)
from clearwood.cli.lists import ListFlag, listed
from clearwood.cli.output import check_destination


def predict(
    model: Path,
    data: Path,
    /,
    *,
    proba: Switch = False,
    keep: ListFlag = None,
    quantiles: ListFlag = None,
    n_jobs: int | None = None,
    output: Output = None,
    read_flags: ReadFlags = None,
) -> None:
    """Predict each row of a table, as CSV. The table may be larger than memory.

    Args:
        model: A model saved by train.
        data: A table with the model's feature columns, in any order; - for standard input.
        proba: Add a column p_<class> for each class.
        keep: Columns to copy before the predictions, such as keys.
        quantiles: For a regression forest, add a column q_<level> for each, as in 0.05,0.95.
        n_jobs: The most threads to use. [default: every CPU]
        output: Write to this .csv or .parquet file.
    """
    from clearwood.cli.predictions import check_suffix, predictions, write
    from clearwood.io.read import read_batches
    from clearwood.model import load

    check_destination(output, model, data)
    check_suffix(output)
    loaded = load(model, n_jobs)
    options = read_options(read_flags)
    batches = read_batches(data, options, loaded.schema.inputs, list(dict.fromkeys(listed(keep))))
    write(predictions(loaded, batches, proba, listed(quantiles)), output)
