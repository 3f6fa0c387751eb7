"""The whole module: constants, the trees, and only the helpers that they need."""

import ast
import inspect
import json
from collections.abc import Iterator
from functools import cache
from typing import assert_never

from clearwood.ensemble.ensemble import Ensemble, Link
from clearwood.ensemble.winners import TIED_SHARES
from clearwood.export.categories import holds_booleans, holds_text, spelled_numbers
from clearwood.export.flat_tables import FlatTables
from clearwood.export.python import helpers
from clearwood.export.python.branches import Branches, literal, variable_names
from clearwood.export.trees import ExportEnsemble
from clearwood.predict.predictor import HALF
from clearwood.table.column import Column, Kind
from clearwood.table.float32 import NEARLY_HALF

# Python allows 100 levels of indentation, and a reader far fewer.
_MOST_DEPTH = 20
_MOST_NODES = 500
_MOST_TESTS = 20  # of one split, with its surrogates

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
_FROM_TABLES = """TREES = STEPS["trees"]  # each tree's first step, first output and weight
LOOKUPS = {(step, code): target for step, code, target in STEPS.pop("lookups")}
SPREADS = {}
for _step, _target, _share in STEPS.pop("spreads"):
    SPREADS.setdefault(_step, []).append((_target, _share))"""


def to_python(trained: Ensemble) -> str:
    ensemble = ExportEnsemble(trained)
    is_classification = ensemble.schema.is_classification
    uses_ifs = _fits_if_statements(ensemble)
    outputs, link_helpers = _linked(ensemble)
    called = ["_likeliest"] if is_classification else []
    called += link_helpers + sorted(map(_reader, ensemble.inputs.values()))
    if not uses_ifs:
        called.append(_combiner(ensemble))
    elif ensemble.spreads:
        called.append("_mixed")
    head = _HEAD.replace("import json\n", "") if uses_ifs else _HEAD
    sections = [
        "\n".join([head, *_constants(ensemble, uses_ifs)]),
        (_FOR_CLASSES if is_classification else _FOR_NUMBERS).format(outputs),
        "\n".join(_scores_by_ifs(ensemble) if uses_ifs else _scores_by_tables(ensemble)),
        *_helper_sources(called),
    ]
    if not uses_ifs:
        sections.append(_tables(ensemble))
    return "\n\n\n".join(sections) + "\n"


def _linked(ensemble: ExportEnsemble) -> tuple[str, list[str]]:
    """The expression for a row's probabilities or number, and the helpers that it calls."""
    match ensemble.link:
        case Link.IDENTITY if ensemble.schema.is_classification:
            return "(min(share, 1.0) for share in _scores(row))", []
        case Link.IDENTITY | Link.MEDIAN:
            return "_scores(row)[0]", []
        case Link.EXP:
            return "math.exp(_scores(row)[0])", []
        case Link.LOGISTIC:
            return "_softmax([0.0, *_scores(row)])", ["_softmax"]
        case Link.SOFTMAX:
            return "_softmax(_scores(row))", ["_softmax"]
        case _:
            assert_never(ensemble.link)


def _fits_if_statements(ensemble: ExportEnsemble) -> bool:
    tree, *others = ensemble.trees
    if others or ensemble.is_median or ensemble.n_nodes > _MOST_NODES or tree.depth > _MOST_DEPTH:
        return False
    return all(len(split.tests) <= _MOST_TESTS for split in tree.splits if split)


def _constants(ensemble: ExportEnsemble, uses_ifs: bool) -> Iterator[str]:
    yield f"FEATURES = {[column.name for column in ensemble.inputs.values()]}"
    if ensemble.schema.is_classification:
        yield f"CLASSES = [{', '.join(map(literal, ensemble.schema.target.labels))}]"
        yield f"TIED_SHARES = {TIED_SHARES}"
    yield f"NEARLY_HALF = {NEARLY_HALF}  # of the gap between two float32s"
    if not uses_ifs:
        yield f"HALF = {HALF}" if ensemble.is_median else f"BASE = {ensemble.base}"
    for feature, column in ensemble.inputs.items():
        if column.kind is Kind.CATEGORY:
            codes = {label: code for code, label in enumerate(column.labels)}
            spelled = spelled_numbers(column) if holds_text(column) else {}
            pairs = (
                f"{literal(value)}: {literal(column.labels[code]) if uses_ifs else code}"
                for value, code in (*codes.items(), *spelled.items())
            )
            yield f"_KNOWN_{feature} = {{{', '.join(pairs)}}}"


def _reader(column: Column) -> str:
    if holds_booleans(column):
        return "_boolean"
    return {Kind.NUMBER: "_measure", Kind.CATEGORY: "_category"}.get(column.kind, "_time")


def _reader_call(feature: int, column: Column) -> str:
    arguments = ["row", repr(column.name)]
    if holds_booleans(column):
        arguments.append(f"_KNOWN_{feature}")
    elif column.kind is Kind.CATEGORY:
        arguments += [f"_KNOWN_{feature}", f"of_text={holds_text(column)}"]
    elif column.kind.is_time:
        arguments.append(repr(column.kind.value))
    return f"{_reader(column)}({', '.join(arguments)})"


def _scores_by_ifs(ensemble: ExportEnsemble) -> Iterator[str]:
    yield "def _scores(row):"
    yield '    """A missing or unseen value is NaN here, so every comparison with it is false."""'
    for feature, name in variable_names(ensemble.inputs).items():
        yield f"    {name} = {_reader_call(feature, ensemble.inputs[feature])}"
    yield from Branches(ensemble.trees[0], ensemble.inputs, ensemble.base).lines()


def _combiner(ensemble: ExportEnsemble) -> str:
    return "_median" if ensemble.is_median else "_sums"


def _scores_by_tables(ensemble: ExportEnsemble) -> Iterator[str]:
    yield "def _scores(row):"
    yield "    x = {"
    yield from (
        f"        {at}: {_reader_call(at, column)}," for at, column in ensemble.inputs.items()
    )
    yield "    }"
    yield f"    return {_combiner(ensemble)}(x)"


def _tables(ensemble: ExportEnsemble) -> str:
    """As JSON, which holds nothing but numbers: Python would compile a long literal slowly."""
    flat = FlatTables.of(ensemble)
    columns = flat.features, flat.thresholds, flat.lows, flat.highs, flat.gaps
    pairs = zip(flat.roots, ensemble.trees, strict=True)
    tables = {
        "trees": [(root, tree.first_output, tree.weight) for root, tree in pairs],
        "steps": list(zip(*columns, strict=True)),
        "lookups": flat.lookups,
        "spreads": flat.spreads,
        "leaves": flat.leaves,
    }
    return f"STEPS = json.loads('{json.dumps(tables, separators=(',', ':'))}')\n{_FROM_TABLES}"


def _helper_sources(called: list[str]) -> list[str]:
    """The source of these helpers and of those that they call, without annotations."""
    functions = _helpers()
    needed = list(dict.fromkeys(called))
    for name in needed:  # the list grows as further helpers are found
        names = (each.id for each in ast.walk(functions[name]) if isinstance(each, ast.Name))
        needed += [
            each for each in dict.fromkeys(names) if each in functions and each not in needed
        ]
    return [ast.unparse(functions[name]) for name in needed]


@cache
def _helpers() -> dict[str, ast.FunctionDef]:
    body = ast.parse(inspect.getsource(helpers)).body
    functions = {each.name: each for each in body if isinstance(each, ast.FunctionDef)}
    for function in functions.values():
        function.returns = None
        for argument in (each for each in ast.walk(function) if isinstance(each, ast.arg)):
            argument.annotation = None
    return functions
