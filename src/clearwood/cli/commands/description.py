"""The command `describe`: a first look at a table."""

from pathlib import Path

from clearwood.cli import flags
from clearwood.cli.flags import Json, ListFlag, Output, ReadFlags
from clearwood.cli.output import check_destination, print_json, remark
from clearwood.errors import ClearwoodError


def describe(
    data: Path,
    /,
    *,
    target: str | None = None,
    weight: str | None = None,
    exclude: ListFlag = None,
    categorical: ListFlag = None,
    output: Output = None,
    as_json: Json = False,
    read_flags: ReadFlags = None,
) -> None:
    """Show each column's kind, gaps and role, and every stray cell.

    Args:
        data: A table's file, or a folder or pattern of files.
        target: The column to predict.
        weight: The column of row weights.
        exclude: Columns to leave out.
        categorical: Columns of numbers or dates to treat as categories.
        output: Write the tidied table to this .csv, .parquet or .xlsx file.
    """
    from clearwood.cli.first_look import FirstLook
    from clearwood.cli.predictions import check_suffix, write

    check_destination(output, data)
    check_suffix(output)
    look = FirstLook(data, flags.read_options(read_flags), target, weight, exclude, categorical)
    print_json(look.to_dict()) if as_json else print(look)
    if output and look.strays:
        raise ClearwoodError(f"{output} was not written. Settle the cells above first.")
    if output:
        write([look.tidied()], output)
        remark(f"Saved {output}")
