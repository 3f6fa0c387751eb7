"""The commands that look inside a saved model: `show` and `explain`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from clearwood.cli import flags
from clearwood.cli.flags import Json, ListFlag, Output, ReadFlags, SavedModel, Switch, Threads
from clearwood.cli.output import check_destination, is_utf8, print_json
from clearwood.errors import ClearwoodError, listing, notice
from clearwood.formatting import printable

if TYPE_CHECKING:
    from clearwood.explain.explanation import Explanation
    from clearwood.model import Model

# What can be asked for, and the options of each.
_OPTIONS = {
    "importance": ("metric", "weight", "n_repeats", "max_rows", "random_state"),
    "row": ("tree",),
    "where": ("tree",),
    "shap": (),
    "reasons": (),
    "dependence": ("n_points", "max_rows", "random_state"),
}


def show(
    model: SavedModel,
    /,
    *,
    tree: int | None = None,
    rules: Switch = False,
    exact: Switch = False,
    formulas: Switch = False,
    as_json: Json = False,
    output: Output = None,
    max_depth: int | None = None,
    details: ListFlag = None,
    direction: Literal["down", "right"] | None = None,
    data: Path | None = None,
    row: int | None = None,
    font: Path | None = None,
    target: flags.TargetFlag = None,
    read_flags: ReadFlags = None,
) -> None:
    """Print a saved tree, or its rules, or draw it.

    Args:
        tree: Which of an ensemble's trees to show, counting from 0.
        rules: Print an if-then rule for each leaf.
        exact: With --rules, have each condition cover missing values and list every category.
        formulas: Print how each derived feature is computed, in full.
        output: Draw the tree in this .svg, .png or .dot file.
        max_depth: The most levels to draw below the root. [default: as many as fit in 600 nodes]
        details: Add to each node in the picture some of counts, impurity and gain, or all.
        direction: The way that the picture grows. [default: down, unless too wide for a screen]
        data: The table that holds --row.
        row: Highlight this row's path in the picture, counting from 0.
        font: A font file for a PNG to try before the installed fonts.
    """
    from clearwood.cli.saved import load_one
    from clearwood.draw.text import tree_json
    from clearwood.loading import load

    drawing: dict[str, Any] = {"max_depth": max_depth, "direction": direction, "font": font}
    if details:
        drawing["details"] = details == ["all"] or flags.listed(details)
    if exact and not rules:
        raise ClearwoodError("--exact goes with --rules.")
    given = list(flags.given(drawing | {"row": row}))
    if given and output is None:
        raise ClearwoodError(f"--{given[0].replace('_', '-')} is for a picture. Add -o tree.svg.")
    if (data is None) != (row is None):
        raise ClearwoodError("--data and --row go together: a table, and the row to highlight.")
    if read_flags is not None and data is None:
        raise ClearwoodError("The flags for reading a file need --data.")
    if as_json and output and not rules:
        raise ClearwoodError("-o draws a picture, and --json prints the tree. Choose one.")
    if formulas and (rules or output or tree is not None):
        raise ClearwoodError("--formulas is for the whole model, and goes only with --json.")
    check_destination(output, model, data, font)
    wants_part = rules or formulas or as_json or output or tree is not None or target is not None
    loaded = load_one(model, target) if wants_part else load(model)
    if output:
        if data is not None:
            drawing["row"] = _row_of(loaded, data, row, read_flags)
        loaded.draw(output, tree=tree or 0, **drawing)
        if tree is None and loaded.n_trees > 1:
            notice(f"Drew the first of {loaded.n_trees:,} trees. --tree picks another.")
    if formulas and as_json:
        print_json(loaded.formulas())
    elif formulas:
        lines = [printable(f"{name}: {text}") for name, text in loaded.formulas().items()]
        print("\n".join(lines) or "The model has no derived features.")
    elif rules:
        found = loaded.rules(tree=tree, exact=exact)
        print_json(found.to_dict()) if as_json else print(found)
    elif as_json:
        nested = loaded.to_dict(tree)
        if isinstance(nested, list):
            print("[" + ",\n".join(tree_json(each, not is_utf8()) for each in nested) + "]")
        else:
            print(tree_json(nested, not is_utf8()))
    elif not output:
        print(loaded if tree is None else loaded.to_text(tree))


def _row_of(model: "Model", data: Path, row: int | None, read_flags: Any) -> Any:
    """The whole file is read, as one row may not show how its numbers and dates are written."""
    import numpy as np

    from clearwood.explain.rows import require_index
    from clearwood.io.tables import open_table
    from clearwood.table.table import Table

    options = flags.read_options(read_flags)
    table = open_table(data, options, only=model.features, expected=model.schema.inputs)
    require_index("row", row, table.n_rows)
    cells = [table.cells(name).take(np.array([row])) for name in model.features]
    return Table(model.features, cells)


def explain(
    model: SavedModel,
    data: Path | None = None,
    /,
    *,
    importance: Literal["permutation", "shap", "gain"] | None = None,
    row: int | None = None,
    where: flags.WhereFlag = None,
    shap: Switch = False,
    reasons: int | None = None,
    dependence: ListFlag = None,
    tree: int | None = None,
    metric: str | None = None,
    weight: str | None = None,
    n_repeats: int | None = None,
    n_points: int | None = None,
    max_rows: int | None = None,
    random_state: int | None = None,
    n_jobs: Threads = None,
    output: Output = None,
    as_json: Json = False,
    target: flags.TargetFlag = None,
    read_flags: ReadFlags = None,
) -> None:
    """Show which features matter to a model, or why a row gets its prediction.

    Args:
        data: A table with the model's features, best of rows that it was not trained on.
        importance: Rank the features, which is the default. permutation needs the target, and
            gain needs no table. [default: permutation, or shap if the table has no target]
        row: Show this row's prediction, SHAP contributions and path, counting from 0.
        where: Likewise for the one row that meets this, such as customer=1042. Repeatable.
        shap: Give every row's SHAP contributions, as CSV.
        reasons: Give this many of each row's main reasons for the positive class, as CSV.
        dependence: Show the mean prediction at each value of one feature, or of two.
        tree: For a row, show the path through this one of an ensemble's trees, counting from 0.
        metric: The score for permutation, such as auc or mae. [default: that of the loss]
        weight: The column of row weights, for permutation.
        n_repeats: The shuffles of each feature. [default: 5, or fewer for a large ensemble]
        n_points: The most values of a feature for --dependence. [default: 20]
        max_rows: Sample a larger table. [default: up to 10000, or 2000 for --dependence]
        random_state: The seed of the sample and the shuffles. [default: 0]
        output: Write the figures to this .csv or .parquet file.
    """
    from clearwood.cli.predictions import check_suffix, write
    from clearwood.cli.saved import load_one
    from clearwood.io.tables import open_table
    from clearwood.table.names import match_name

    views = {
        "importance": importance,
        "row": row,
        "where": where,
        "shap": shap or None,
        "reasons": reasons,
        "dependence": dependence,
    }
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
    loaded = load_one(model, target, n_jobs)
    table: Any = None
    if data is not None:
        is_scored = view == "importance" and importance in (None, "permutation")
        columns = (*loaded.schema.inputs, *[loaded.schema.target] * is_scored)
        names = [column.name for column in columns] + ([weight] if weight else [])
        if is_scored:
            names += filter(None, (loaded.schema.target.query, loaded.schema.target.event))
        only = None if where else names
        table = open_table(data, flags.read_options(read_flags), only=only, expected=columns)
    if where:
        row = _only_row(table, where)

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

    if reasons is not None:
        listed = found.reasons(reasons)
        print_json(listed.to_dicts()) if as_json else write([listed], output)
    elif output or (shap and not as_json):
        write([found.table if row is None else found.table.with_columns(row=row)], output)
    elif shap:
        print_json(found.table.to_dicts())
    elif row is not None:
        _print_row(found, row, 0 if tree is None and loaded.n_trees == 1 else tree, as_json)
    else:
        print_json(found.to_dict()) if as_json else print(found)


def _only_row(table: Any, where: list[str]) -> int:
    from clearwood.explain.rows import rows_meeting

    rows = rows_meeting(table, where)
    if len(rows) > 1:
        raise ClearwoodError(
            f"{len(rows):,} rows meet that: {listing(rows)}. Add another --where, or use --row."
        )
    return rows[0]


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
        print(f"{explanation}\n\n{path}" if path else explanation)
        print(f"\nThat is row {row}, counting from 0.")
