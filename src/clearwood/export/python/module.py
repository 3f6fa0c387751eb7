"""The whole module: constants, the trees, and only those of the pieces that they need."""

import ast
import inspect
import json
from collections.abc import Iterator
from functools import cache

from clearwood.ensemble.ensemble import Ensemble, Link
from clearwood.ensemble.winners import TIED_SHARES
from clearwood.export.categories import holds_booleans, holds_text, spelled_numbers
from clearwood.export.flat_tables import FlatSteps
from clearwood.export.python import pieces
from clearwood.export.python.branches import Branches, literal, variable_names
from clearwood.export.terms import Terms
from clearwood.predict.predictor import HALF
from clearwood.table.column import Column, Kind
from clearwood.table.float32 import NEARLY_HALF

# Python allows 100 levels of indentation, and a reader far fewer.
_MOST_NODES, _MOST_DEPTH, _MOST_QUESTIONS = 500, 20, 20

_HEAD = '''"""A model exported by Clearwood. It needs only Python's standard library.

`predict(row)` takes a mapping from column names to raw values. None and NaN are missing.
"""

import json
import math
from datetime import date, datetime, time, timedelta, timezone
'''
_FOR_CLASSES = '''def predict(row):
    """The likeliest class."""
    return _likeliest(predict_proba(row))


def predict_proba(row):
    """The probability of each class, in the order of CLASSES."""
    return dict(zip(CLASSES, {}))'''
_FOR_NUMBERS = '''def predict(row):
    """The predicted number."""
    return {}'''
_LINKS = {
    (True, Link.IDENTITY): "(min(share, 1.0) for share in _scores(row))",
    (True, Link.LOGISTIC): "_softmax([0.0, *_scores(row)])",
    (True, Link.SOFTMAX): "_softmax(_scores(row))",
    (False, Link.IDENTITY): "_scores(row)[0]",
    (False, Link.MEDIAN): "_scores(row)[0]",
    (False, Link.EXP): "math.exp(_scores(row)[0])",
}
_FROM_TABLES = """TREES = STEPS["trees"]  # each tree's first step, first output and weight
LOOKUPS = {(step, code): target for step, code, target in STEPS.pop("lookups")}
SPREADS = {}
for _step, _target, _share in STEPS.pop("spreads"):
    SPREADS.setdefault(_step, []).append((_target, _share))"""


def to_python(ensemble: Ensemble) -> str:
    terms, schema = Terms(ensemble), ensemble.schema
    is_readable = _is_readable(terms)
    face = _FOR_CLASSES if schema.is_classification else _FOR_NUMBERS
    functions = [
        face.format(_LINKS[schema.is_classification, terms.link]),
        "\n".join(_with_branches(terms) if is_readable else _with_tables(terms)),
    ]
    called = ["_likeliest"] * schema.is_classification
    called += ["_softmax"] * (terms.link in (Link.LOGISTIC, Link.SOFTMAX))
    called += sorted(map(_reader, terms.features.values()))
    called += ["_mixed"] * terms.spreads if is_readable else [_combiner(terms)]
    head = _HEAD.replace("import json\n", "") if is_readable else _HEAD
    sections = [f"{head}\n" + "\n".join(_constants(terms, is_readable)), *functions]
    sections += _pieces_for(called)
    return "\n\n\n".join(sections + ([] if is_readable else [_tables(terms)])) + "\n"


def _is_readable(terms: Terms) -> bool:
    tree, *others = terms.trees
    if others or terms.is_median or terms.n_nodes > _MOST_NODES or tree.depth > _MOST_DEPTH:
        return False
    return all(len(fork.questions) <= _MOST_QUESTIONS for fork in tree.forks if fork)


def _constants(terms: Terms, is_readable: bool) -> Iterator[str]:
    yield f"FEATURES = {[column.name for column in terms.features.values()]}"
    if terms.schema.is_classification:
        yield f"CLASSES = [{', '.join(map(literal, terms.schema.target.labels))}]"
        yield f"TIED_SHARES = {TIED_SHARES}"
    yield f"NEARLY_HALF = {NEARLY_HALF}  # of the gap between two float32s"
    if not is_readable:
        yield f"HALF = {HALF}" if terms.is_median else f"BASE = {terms.base}"
    for feature, column in terms.features.items():
        if column.kind is Kind.CATEGORY:
            codes = {label: code for code, label in enumerate(column.labels)}
            spelled = spelled_numbers(column) if holds_text(column) else {}
            pairs = (
                f"{literal(value)}: {literal(column.labels[code]) if is_readable else code}"
                for value, code in (*codes.items(), *spelled.items())
            )
            yield f"_KNOWN_{feature} = {{{', '.join(pairs)}}}"


def _reader(column: Column) -> str:
    if holds_booleans(column):
        return "_boolean"
    return {Kind.NUMBER: "_measure", Kind.CATEGORY: "_category"}.get(column.kind, "_time")


def _reading(feature: int, column: Column) -> str:
    arguments = ["row", repr(column.name)]
    if holds_booleans(column):
        arguments.append(f"_KNOWN_{feature}")
    elif column.kind is Kind.CATEGORY:
        arguments += [f"_KNOWN_{feature}", f"of_text={holds_text(column)}"]
    elif column.kind.is_time:
        arguments.append(repr(column.kind.value))
    return f"{_reader(column)}({', '.join(arguments)})"


def _with_branches(terms: Terms) -> Iterator[str]:
    yield "def _scores(row):"
    yield '    """A missing or unseen value is NaN here, so every comparison with it is false."""'
    for feature, name in variable_names(terms.features).items():
        yield f"    {name} = {_reading(feature, terms.features[feature])}"
    yield from Branches(terms.trees[0], terms.features, terms.base).lines()


def _combiner(terms: Terms) -> str:
    return "_median" if terms.is_median else "_sums"


def _with_tables(terms: Terms) -> Iterator[str]:
    yield "def _scores(row):"
    yield "    x = {"
    yield from (f"        {at}: {_reading(at, column)}," for at, column in terms.features.items())
    yield "    }"
    yield f"    return {_combiner(terms)}(x)"


def _tables(terms: Terms) -> str:
    """As JSON, which holds nothing but numbers: Python would compile a long literal slowly."""
    steps = FlatSteps.of(terms)
    columns = steps.features, steps.thresholds, steps.lows, steps.highs, steps.gaps
    pairs = zip(steps.roots, terms.trees, strict=True)
    tables = {
        "trees": [(root, tree.first_output, tree.weight) for root, tree in pairs],
        "steps": list(zip(*columns, strict=True)),
        "lookups": steps.lookups,
        "spreads": steps.spreads,
        "leaves": steps.leaves,
    }
    return f"STEPS = json.loads('{json.dumps(tables, separators=(',', ':'))}')\n{_FROM_TABLES}"


def _pieces_for(called: list[str]) -> list[str]:
    """The source of these pieces and of those that they call, without annotations."""
    functions, needed = _pieces(), list(dict.fromkeys(called))
    for name in needed:
        names = (each.id for each in ast.walk(functions[name]) if isinstance(each, ast.Name))
        needed += [
            each for each in dict.fromkeys(names) if each in functions and each not in needed
        ]
    return [ast.unparse(functions[name]) for name in needed]


@cache
def _pieces() -> dict[str, ast.FunctionDef]:
    body = ast.parse(inspect.getsource(pieces)).body
    functions = {each.name: each for each in body if isinstance(each, ast.FunctionDef)}
    for function in functions.values():
        function.returns = None
        for argument in (each for each in ast.walk(function) if isinstance(each, ast.arg)):
            argument.annotation = None
    return functions
