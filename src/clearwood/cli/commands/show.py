"""`clearwood show`."""

from pathlib import Path

from clearwood.cli.flags import (
    Json,
)
from clearwood.cli.output import is_utf8


def show(model: Path, /, *, tree: int | None = None, as_json: Json = False) -> None:
    """Print a saved tree. With --json, print its nested-dict form.

    Args:
        model: A model saved by train.
        tree: Which of an ensemble's trees to print, counting from 0.
    """
    from clearwood.draw.nested import nested_json
    from clearwood.model import load

    loaded = load(model)
    if not as_json:
        print(loaded if tree is None else loaded.to_text(tree))
    elif isinstance(nested := loaded.to_dict(tree), list):
        print("[" + ",\n".join(nested_json(each, not is_utf8()) for each in nested) + "]")
    else:
        print(nested_json(nested, not is_utf8()))
