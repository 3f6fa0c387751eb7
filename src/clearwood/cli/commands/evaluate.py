"""`clearwood evaluate`."""

from pathlib import Path

from clearwood.cli.flags import (
    Json,
    ReadFlags,
    read_options,
)
from clearwood.cli.output import print_json


def evaluate(
    model: Path,
    data: Path,
    /,
    *,
    weight: str | None = None,
    as_json: Json = False,
    read_flags: ReadFlags = None,
) -> None:
    """Score a model on a table whose targets are known.

    Args:
        model: A model saved by train.
        data: A table with the model's features and its target.
        weight: The column of row weights.
    """
    from clearwood.evaluation.scores import evaluate_file
    from clearwood.model import load

    scores = evaluate_file(load(model), data, weight, read_options(read_flags))
    (print_json if as_json else print)(scores)
