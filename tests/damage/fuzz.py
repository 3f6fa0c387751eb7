"""Feeds damaged input to one part of Clearwood, in a process with caps on memory and time.

Each input must work or raise ClearwoodError. For a longer run than the tests', from `tests/`:

    python -m damage.fuzz FOLDER models=5000 tables=2000 --first 1000
"""

import argparse
import ast
import contextlib
import resource
import signal
import sys
import traceback
import warnings
from functools import cache
from pathlib import Path
from random import Random

from damage.derived_model import derived_model
from damage.mutations import damaged_bytes, damaged_model, damaged_text

import clearwood as cw

SAVED = Path(__file__).parents[1] / "ensemble" / "format_1"
_MOST_BYTES, _MOST_CPU_SECONDS_EACH = 4 << 30, 300  # time enough to compile the kernels
_TEXTS = {
    ".csv": 'Loans;;\n\nsize;day;kind\n1,5;03/02/2020;"a;b"\n2.000,5;14/02/2020;c\nNA;;c\n',
    ".txt": "size  day  kind\n1.5  2020-01-02T10:00:00Z  a\n2  2020-01-03T11:00:00Z  b\n",
    ".arff": (
        "% note\n@relation r\n@attribute size numeric\n"
        "@attribute 'a day' date \"dd-MMM-yy HH:mm\"\n"
        "@attribute kind {a,'b c'}\n@attribute s string\n@data\n1.5,'03-Feb-20 10:30',a,x\n"
        "?,?,'b c',y\n{0 2, 2 a}\n"
    ),
    ".names": "yes, no.\n| note\nsize: continuous.\nid: ignore.\nkind: a, b\\,c.\nn: discrete 3.\n",
    ".data": "1.5, 7, a, p, yes.\n?, 8, b\\,c, q, no | note\n",
}
_CONDITIONS = ["size<=0.5", "颜色=青绿", "day>2020-05-01", "is new!=true", "instant<2020-01-02T10Z"]


@cache
def _table(name):
    return cw.read_table(SAVED / name)


def _uses(model, folder):
    table = _table("new.csv")
    yield lambda: (str(model), repr(model), model.to_dict(), model.to_text(model.n_trees - 1))
    yield lambda: (model.predict(table), model.predict_raw(table[:1]))
    yield lambda: model.predict(_table("training.csv"))  # enough rows for the other layout
    yield lambda: list(model.staged_predict(table))
    yield lambda: model.predict_quantiles(table, [0.5])
    yield lambda: model.predict_interval(table, 0.5)
    yield lambda: (str(model.rules()), model.rules(exact=True).to_dict())
    yield lambda: (str(why := model.explain(table, [0])), str(why.path(0, 0)), why.table)
    yield lambda: str(model.importance(method="gain"))
    yield lambda: (model.draw(row=table[:1]).to_svg(), model.draw().to_dot())
    yield lambda: model.to_sql()
    yield lambda: model.to_sql(dialect="postgres", layout="tables")
    yield lambda: exec(compile(ast.parse(model.to_python()), "export", "exec"), {})
    yield lambda: model.to_onnx()


def _slow_uses(model, folder):
    yield lambda: model.predict(SAVED / "new.csv")
    yield lambda: str(cw.evaluate(model, _table("new.csv")))
    yield lambda: str(model.importance(_table("new.csv"), n_repeats=1))
    yield lambda: model.report(_table("new.csv"), folder / "report.html")


def models(random, folder):
    saved, path = random.choice(sorted(SAVED.glob("*.cw"))), folder / "model.cw"
    if random.random() < 0.5:  # in today's format
        cw.load(saved).save(path)
        saved = path
    _use_damaged(damaged_model(saved.read_bytes(), random), random, folder)


def formulas(random, folder):
    likeliest = ["formulas", "formulas", "formulas", "inputs"]
    _use_damaged(damaged_model(derived_model(), random, likeliest * 6), random, folder)


def _use_damaged(content, random, folder):
    (path := folder / "model.cw").write_bytes(content)
    model = cw.load(path, n_jobs=1)
    for use in (
        *_uses(model, folder),
        *(_slow_uses(model, folder) if random.random() < 0.2 else ()),
    ):
        with contextlib.suppress(cw.ClearwoodError):
            use()


def _boost(path, seed):
    learner = cw.GradientBoosting(n_estimators=3, max_depth=2, early_stopping=True, n_jobs=1)
    features = ["size", "颜色", "day"]
    target = ["kind", "passed", "amount"][seed]
    return cw.train(_table("training.csv"), target, learner, features=features, checkpoint=path)


@cache
def _checkpoint(folder, seed):
    (path := folder / "whole").unlink(missing_ok=True)
    _boost(path, seed)
    return path.read_bytes()


def checkpoints(random, folder):
    seed, damage = random.randrange(3), random.choice([damaged_bytes, *[damaged_model] * 9])
    (folder / "checkpoint").write_bytes(damage(_checkpoint(folder, seed), random))
    _boost(folder / "checkpoint", seed).save(folder / "resumed.cw")
    try:
        cw.load(folder / "resumed.cw")
    except cw.ClearwoodError as error:
        raise AssertionError("The resumed fit saved a model that does not open.") from error


def tables(random, folder):
    suffix = random.choice(list(_TEXTS))
    for each in (".names", ".data"):
        (folder / f"table{each}").write_text(_TEXTS[each], encoding="utf-8")
    content = damaged_text(_TEXTS[suffix], random).encode()
    path = folder / f"table{suffix}"
    path.write_bytes(damaged_bytes(content, random) if random.random() < 0.1 else content)
    cw.read_table(path)


def conditions(random, folder):
    where = damaged_text(random.choice(_CONDITIONS), random)
    cw.gains(_table("training.csv"), "kind", features=["size"], where=where)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("counts", nargs="+")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    given, n_failed = parser.parse_args(), 0
    resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, _MOST_BYTES))
    warnings.simplefilter("ignore")
    for name, count in (each.split("=") for each in given.counts):
        target, n_accepted = (
            {f.__name__: f for f in (models, formulas, checkpoints, tables, conditions)}[name],
            0,
        )
        for seed in range(given.first, given.first + int(count)):
            (given.folder / "latest").write_text(f"{name} {seed}")  # for when the process dies
            signal.setitimer(signal.ITIMER_PROF, _MOST_CPU_SECONDS_EACH)
            try:
                target(Random(seed), given.folder)
                n_accepted += 1
            except cw.ClearwoodError:
                pass
            except BaseException:  # a panic in polars is no Exception
                n_failed += 1
                print(f"{name} {seed}: {traceback.format_exc(-3)[-1500:]}", file=sys.stderr)
        print(name, n_accepted)
    return n_failed > 0


if __name__ == "__main__":
    sys.exit(main())
