"""`clearwood explain`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from clearwood.cli import flags
from clearwood.cli.flags import Json, ListFlag, Output, ReadFlags, SavedModel, Switch, Threads
from clearwood.cli.output import check_destination, print_json
from clearwood.errors import ClearwoodError, notice

if TYPE_CHECKING:
    from clearwood.explain.explanation import Explanation

# What can be asked for, and the options of each.
_OPTIONS = {
    "importance": ("metric", "weight", "n_repeats", "max_rows", "random_state"),
    "row": ("tree",),
    "shap": (),
    "dependence": ("n_points", "max_rows", "random_state"),
}


def explain(
    model: SavedModel,
    data: Path | None = None,
    /,
    *,
    importance: Literal["permutation", "shap", "gain"] | None = None,
    row: int | None = None,
    shap: Switch = False,
    dependence: ListFlag = None,
    tree: int | None = None,
    metric: Literal["log_loss", "accuracy", "rmse", "mae"] | None = None,
    weight: str | None = None,
    n_repeats: int | None = None,
    n_points: int | None = None,
    max_rows: int | None = None,
    random_state: int | None = None,
    n_jobs: Threads = None,
    output: Output = None,
    as_json: Json = False,
    read_flags: ReadFlags = None,
) -> None:
    """Show which features matter to a model, or why a row gets its prediction.

    Args:
        data: A table with the model's features, best of rows that it was not trained on.
        importance: Rank the features, which is the default. permutation needs the target, and
            gain needs no table. [default: permutation, or shap if the table has no target]
        row: Show this row's SHAP contributions and its path, counting from 0.
        shap: Give every row's SHAP contributions, as CSV.
        dependence: Show the mean prediction at each value of one feature, or of two.
        tree: With --row, show the path through this one of an ensemble's trees, counting from 0.
        metric: The score for permutation. [default: log_loss or rmse]
        weight: The column of row weights, for permutation.
        n_repeats: The shuffles of each feature. [default: 5, or fewer for a large ensemble]
        n_points: The most values of a feature for --dependence. [default: 20]
        max_rows: Sample a larger table. [default: up to 10000, or 2000 for --dependence]
        random_state: The seed of the sample and the shuffles. [default: 0]
        output: Write the figures to this .csv or .parquet file.
    """
    from clearwood.cli.predictions import check_suffix, write
    from clearwood.io.tables import open_table
    from clearwood.model import load
    from clearwood.table.names import match_name

    views = {"importance": importance, "row": row, "shap": shap or None, "dependence": dependence}
    view, options = _choice(
        views,
        tree=tree,
        metric=metric,
        weight=weight,
        n_repeats=n_repeats,
        n_points=n_points,
        max_rows=max_rows,
        random_state=random_state,
    )
    if output and (as_json or tree is not None):
        raise ClearwoodError(f"-o writes a table, so leave out --{'json' if as_json else 'tree'}.")
    check_suffix(output)
    check_destination(output, model, data)
    if data is None and importance != "gain":
        raise ClearwoodError("Give a table after the model. Only --importance gain needs none.")
    loaded = load(model, n_jobs)
    table: Any = None
    if data is not None:
        is_scored = view == "importance" and importance in (None, "permutation")
        columns = (*loaded.schema.inputs, *[loaded.schema.target] * is_scored)
        names = [column.name for column in columns] + ([weight] if weight else [])
        table = open_table(data, flags.read_options(read_flags), only=names, expected=columns)

    found: Any
    if view == "importance":
        is_for_scores = options.keys() & {"metric", "weight", "n_repeats"}
        if not (importance or is_for_scores) and table.find(target := loaded.target) is None:
            notice(f"Permutation needs the column {target!r}, so features are ranked by SHAP.")
            importance = "shap"
        found = loaded.importance(table, importance or "permutation", **options)
    elif dependence:
        typed = flags.listed(dependence, is_name=lambda text: match_name(text, loaded.features))
        names = [match_name(name, loaded.features) or name for name in typed]
        found = loaded.partial_dependence(table, names, **options)
    else:
        found = loaded.explain(table, None if row is None else [row])

    if output or (shap and not as_json):
        write([found.table if row is None else found.table.with_columns(row=row)], output)
    elif shap:
        print_json(found.table.to_dicts())
    elif row is not None:
        _print_row(found, row, 0 if tree is None and loaded.n_trees == 1 else tree, as_json)
    else:
        print_json(found.to_dict()) if as_json else print(found)


def _choice(views: dict[str, Any], **options: Any) -> tuple[str, dict[str, Any]]:
    """What is asked for, and the options that were given for it."""
    view, *others = flags.given(views) or ["importance"]
    if others:
        raise ClearwoodError(f"Choose one of --{view} and --{others[0]}.")
    given = flags.given(options)
    for name in given:
        if name not in _OPTIONS[view]:
            owners = " or ".join(f"--{each}" for each in _OPTIONS if name in _OPTIONS[each])
            raise ClearwoodError(f"--{name.replace('_', '-')} goes with {owners}.")
    return view, given


def _print_row(explanation: "Explanation", row: int, tree: int | None, as_json: bool) -> None:
    path = None if tree is None else explanation.path(0, tree)
    if as_json:
        steps = {"path": path.to_dicts()} if path else {}
        print_json({"row": row} | explanation.to_dict() | steps)
    else:
        print(f"Row {row}, counting from 0")
        print(f"{explanation}\n\n{path}" if path else explanation)
