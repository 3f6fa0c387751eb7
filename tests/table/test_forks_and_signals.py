"""A fork or a signal neither hangs a process nor leaves files behind."""

import os
import signal
import subprocess
import sys

import polars as pl
import pytest

import clearwood as cw
from clearwood.io.scan import spooled_parts

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork"),
    pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning"),
]

FORKED = """
import os, signal, sys
if sys.argv[1] != "unused":
    import polars as pl
    pl.read_csv("rows.csv").sort("x")
if sys.argv[1] != "imported late":
    from clearwood import gains, load, read_table, train
if os.fork():
    sys.exit(bool(os.wait()[1]))
signal.alarm(60)
import clearwood as cw
from clearwood.runtime import forks
if sys.argv[1] != "unused":
    forks._SECONDS_TO_ANSWER = 0.1
model = cw.load("model.cw")
for route in (model.predict, cw.read_table, lambda _: cw.train("*.csv", "y")):
    try:
        route("rows.csv")
        print("works")
    except cw.ClearwoodError as error:
        print("refused" if "forked" in str(error) else error)
table = {"x": [1, 2, 3, 4], "y": list("aabb")}
print(*model.predict(table))
str(cw.gains(table, "y")), str(model.importance(table)), model.explain(table).table
import polars as pl
try:
    model.predict(pl.LazyFrame(table))
    print("works")
except cw.ClearwoodError:
    print("refused")
"""

# Each stops at the moment when the temporary files are written, and says so.
WAITING = """
import sys, time
import polars as pl
import clearwood as cw
from clearwood.cli import predictions
from clearwood.cli.main import main

def wait(*_, **__):
    print("waiting", flush=True)
    time.sleep(100)

import clearwood.boosting.fit
clearwood.boosting.fit.fit_boosting = wait
if sys.argv[1] == "lazy":
    cw.train(pl.scan_csv("rows.csv"), "y", cw.GradientBoosting())
elif sys.argv[1] == "text":
    cw.train("*.csv", "y", cw.GradientBoosting())
else:
    pl.LazyFrame.sink_parquet = wait
    sys.exit(main("predict model.cw rows.csv -o scores.parquet".split()))
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    pl.DataFrame({"x": [1, 2, 3, 4] * 9, "y": list("aabb") * 9}).write_csv("rows.csv")
    cw.train("rows.csv", "y", cw.ID3()).save("model.cw")


@pytest.mark.parametrize("parent", ["used", "imported late", "unused"])
def test_a_forked_child_works_or_says_why_not(parent):
    if parent == "imported late" and sys.platform != "linux":
        pytest.skip("only Linux tells of an earlier fork")
    run = subprocess.run([sys.executable, "-c", FORKED, parent], capture_output=True, text=True)
    outcome = "works" if parent == "unused" else "refused"
    assert run.stdout.splitlines() == [outcome] * 3 + ["a a b b", outcome], run.stderr


@pytest.mark.parametrize(
    ("job", "name"),
    [("text", "SIGTERM"), ("lazy", "SIGKILL"), ("predict", "SIGTERM"), ("predict", "SIGHUP")],
)
def test_a_signal_leaves_no_copy_of_the_table(job, name, tmp_path):
    number = getattr(signal, name)
    if signal.getsignal(number) == signal.SIG_IGN:
        pytest.skip("the child would ignore it too")
    with subprocess.Popen([sys.executable, "-c", WAITING, job], stdout=subprocess.PIPE) as child:
        assert child.stdout.readline() == b"waiting\n"
        child.send_signal(number)
    assert child.returncode == (128 + number if job == "predict" else -number)
    assert {each.name for each in tmp_path.rglob("*") if each.is_file()} == {"rows.csv", "model.cw"}


def test_many_batches_keep_their_order_in_few_open_files():
    before = len(os.listdir("/dev/fd"))  # noqa: PTH208
    parts = spooled_parts(pl.DataFrame({"x": [at]}) for at in range(300))
    assert len(os.listdir("/dev/fd")) - before < 30  # noqa: PTH208
    assert pl.concat(parts).collect()["x"].to_list() == list(range(300))
