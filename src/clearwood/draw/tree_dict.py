"""A tree as the nested dict of the textbooks: {feature: {value: subtree or prediction}}."""

import json
from typing import Any, TypeAlias

from clearwood.ensemble.ensemble import Ensemble
from clearwood.ensemble.view import walk
from clearwood.table.column import Label

# A tree of one leaf is just its prediction.
TreeDict: TypeAlias = Label | dict[str, dict[Label, "TreeDict"]]


def tree_dict(ensemble: Ensemble, index: int) -> TreeDict:
    path: list[Any] = []  # the subtrees from the root to the latest node
    for node in walk(ensemble.trees[index], ensemble.schema, ensemble.is_boosted):
        subtree: Any = node.prediction if node.is_leaf else {}
        del path[node.depth :]
        if (condition := node.condition) is not None:
            key = condition.labels[0] if condition.operator == "=" else condition.wording()
            path[-1].setdefault(condition.column.name, {})[key] = subtree
        path.append(subtree)
    root: TreeDict = path[0]
    return root


def tree_json(nested: Any, ensure_ascii: bool) -> str:
    """What json.dumps would write, if it could recurse as deep as a tree goes."""
    chunks: list[str] = []
    pending: list[tuple[str, Any]] = [("", nested)]  # text to write, then a value or ... for none
    while pending:
        prefix, value = pending.pop()
        chunks.append(prefix)
        if isinstance(value, dict):
            pending.append(("}", ...))
            for position, (key, inner) in reversed(list(enumerate(value.items()))):
                name = json.dumps(
                    key if isinstance(key, str) else json.dumps(key), ensure_ascii=ensure_ascii
                )
                pending.append((f"{', ' if position else '{'}{name}: ", inner))
        elif value is not ...:
            chunks.append(json.dumps(value, ensure_ascii=ensure_ascii))
    return "".join(chunks)
