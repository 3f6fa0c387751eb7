"""`clearwood gains`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from clearwood.cli.flags import (
    ColumnFlags,
    Json,
    ReadFlags,
    Switch,
    read_options,
)
from clearwood.cli.output import print_json
from clearwood.formatting import printable


def gains(
    data: Path,
    /,
    *,
    columns: ColumnFlags,
    where: Annotated[list[str] | None, Parameter(negative=())] = None,
    splits: Switch = False,
    as_json: Json = False,
    read_flags: ReadFlags = None,
) -> None:
    """Print a table's entropy and Gini, and each feature's gain, gain ratio and Gini index.

    Args:
        data: A CSV, Parquet, Excel, ARFF or C4.5 file.
        where: Use only the rows that meet this, such as colour=green or size<=3. Repeatable.
        splits: Also list every threshold, and every category against the rest.
    """
    from clearwood.explain.gains import figures_text, gains_of

    found = gains_of(*columns.open(data, read_options(read_flags), whole=bool(where)), where)
    by_feature = {name: found.splits(name) for name in found.table["feature"]} if splits else {}
    if as_json:
        listed = {name: table.to_dicts() for name, table in by_feature.items()}
        print_json(found.to_dict() | ({"splits": listed} if splits else {}))
        return
    print(found)
    for name, table in by_feature.items():
        print(f"\n{printable(name)}\n{figures_text(table)}")
