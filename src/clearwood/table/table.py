"""Any table that a user may pass, behind one face: named columns, converted when asked for."""

import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol, TypeAlias

from clearwood.errors import ClearwoodError, counted
from clearwood.limits import MAX_COLUMNS, require_at_most
from clearwood.runtime.peers import ALONE
from clearwood.table.alignment import aligned
from clearwood.table.cells import Cells
from clearwood.table.frames import cells_of
from clearwood.table.names import match_name, name_hint
from clearwood.table.partitions import with_shared_kind


class _Frame(Protocol):
    """A pandas, polars or Dask frame, or an Arrow table."""

    @property
    def columns(self) -> Any: ...


class _Array(Protocol):
    """A NumPy array, or a SciPy sparse one."""

    @property
    def shape(self) -> tuple[int, ...]: ...


class _ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


class Table:
    def __init__(
        self,
        names: Sequence[Any],
        columns: Sequence[Any],
        file_conventions: Mapping[str, str] | None = None,
    ) -> None:
        check_width(len(names))
        self.names = [str(name) for name in names]
        self._columns = dict(zip(self.names, columns, strict=True))
        self._doubled = {name for name, count in Counter(self.names).items() if count > 1}
        self.file_conventions = file_conventions  # None if the table is not from a file
        if len({len(column) for column in columns}) > 1:
            raise ClearwoodError("The table's columns have different lengths.")
        self.peers = ALONE  # on a cluster, the other workers hold the rest of the rows
        self.is_streamed = False  # its columns stay in their files until they are read
        self.matrix: Any = None  # the array of floats whose columns these are, if there is one
        self.index: Any = None  # that of the pandas frame whose columns these are
        self.file_names: Sequence[str] = ()  # all of a file's columns, of which few may be read
        self.n_rows = len(columns[0]) if len(columns) else 0

    @property
    def is_file(self) -> bool:
        return self.file_conventions is not None

    def find(self, name: object) -> str | None:
        """The table's spelling of a name. Only in a file may the letter case differ."""
        if str(name) in self._columns:
            return str(name)
        if not self.is_file:
            return None
        return match_name(str(name), self.names)

    def require(self, name: object) -> str:
        found = self.find(name)
        if found is None:
            raise ClearwoodError(f"The table has no column {name!r}.{self.hint_for(name)}")
        if found in self._doubled:
            raise ClearwoodError(f"The table has more than one column named {found!r}.")
        return found

    def hint_for(self, absent: object) -> str:
        """Sentences that give the nearest name, and all the names."""
        return name_hint(str(absent), list(dict.fromkeys([*self.file_names, *self.names])))

    def cells(self, name: object) -> Cells:
        name = self.require(name)
        cells, convention = cells_of(self._columns[name]), (self.file_conventions or {}).get(name)
        cells = with_shared_kind(name, cells, self.peers)
        return replace(cells, convention=convention) if convention else cells

    def stored(self, name: str) -> Any:
        """The column as it was given."""
        return self._columns[self.require(name)]

    def renamed(self, names: Sequence[str]) -> "Table":
        return Table(names, [self._columns[self.require(name)] for name in self.names])

    def with_column(self, name: str, values: Any) -> "Table":
        return Table([*self.names, name], [*(self._columns[each] for each in self.names), values])

    def name_for(self, target: Any, features: Collection[str]) -> str:
        """The name of a target that is one of the columns, or a free one for its own sequence."""
        if isinstance(target, str | int):
            return self.require(target)
        name = getattr(target, "name", None)
        name = name if name and isinstance(name, str) else "y"
        while name in features:
            name += "_"
        return name

    def beside(self, values: Any, role: str) -> Cells:
        """A column given by name, or as its own sequence with one value per row."""
        if isinstance(values, str | int):
            return self.cells(values)
        if len(getattr(values, "shape", (0,))) != 1 or not hasattr(values, "__len__"):
            raise ClearwoodError(f"The {role} must be a column's name or one value per row.")
        if len(values) != self.n_rows:
            raise ClearwoodError(
                f"The {role} has {counted(len(values), 'value')} for {counted(self.n_rows, 'row')}."
            )
        return cells_of(aligned(values, self.index, f"The {role}"))


# A path, folder or pattern; a frame or an array; a dict of columns; or a list of rows.
TableLike: TypeAlias = (
    str
    | os.PathLike[str]
    | _Frame
    | _Array
    | _ArrowStream
    | Mapping[Any, Any]
    | Sequence[Mapping[Any, Any] | Sequence[Any]]
    | Table
)
# A column's name, or a value for each row.
ColumnLike: TypeAlias = str | int | _Array | _ArrowStream | Collection[Any]


def check_width(n_columns: int) -> None:
    require_at_most(MAX_COLUMNS, n_columns, "The table has", "columns")
