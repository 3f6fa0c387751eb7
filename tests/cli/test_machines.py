"""Every command on a full disk, under Ctrl-C, into a closed pipe and on an old terminal."""

import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import Mock

import pytest
from ensemble.format_1.make import HERE

import clearwood as cw
from clearwood.cli.main import main

resource = pytest.importorskip("resource")

TRAIN = "train 表.csv --target kind --features size,颜色 --model c45"
PRINTING = [
    TRAIN,
    f"{TRAIN} --steps",
    "predict model.cw 表.csv --proba",
    "evaluate model.cw 表.csv",
    "compare 表.csv --target kind --features size,颜色 --models id3,c45 --folds 2",
    "gains 表.csv --target kind --features size,颜色",
    "show model.cw",
    "show model.cw --rules",
    "explain model.cw 表.csv --row 0",
    "explain model.cw --importance gain",
    "export model.cw --to sql",
]
SAVING = [
    f"{TRAIN} -o old.cw",
    "predict model.cw 表.csv --proba -o old.csv",
    "predict model.cw 表.csv --proba -o old.parquet",
    "explain model.cw 表.csv --shap -o old.csv",
    "show model.cw -o old.svg",
    "report model.cw 表.csv -o old.html",
    "export model.cw -o old.sql",
    "export model.cw -o old.onnx",
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The working folder, and the one for temporary files too, so that any litter shows."""
    shutil.copy(HERE / "c45.cw", tmp_path / "model.cw")
    shutil.copy(HERE / "new.csv", tmp_path / "表.csv")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def contents():
    return {each.name: each.is_file() and each.read_bytes() for each in Path().iterdir()}


@contextmanager
def room_for(n_bytes):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (n_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@contextmanager
def closed_pipe():
    """Closing it raises if anything unwritten is left, as Python's exit would."""
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w", buffering=1, encoding="utf-8") as stream:
        yield stream


@pytest.mark.parametrize("line", SAVING)
def test_a_full_disk_or_ctrl_c_leaves_the_old_file_and_no_litter(line, command, monkeypatch):
    *_, name = words = line.split()
    assert command(*words)[0] == 0
    size = Path(name).stat().st_size
    Path(name).write_bytes(b"old")
    before = contents()
    with room_for(size // 2):
        status, _, remarks = command(*words)
    assert (status, contents()) == (1, before)
    assert f"error: Cannot write {name}: File too large" in remarks
    monkeypatch.setattr(os, "fsync", Mock(side_effect=KeyboardInterrupt))
    assert (command(*words)[0], contents()) == (130, before)


def test_a_full_disk_leaves_a_checkpoint_whole():
    def train():
        learner = cw.GradientBoosting(n_estimators=3, n_jobs=1)
        cw.train({"x": range(40), "y": [0, 1] * 20}, "y", learner, checkpoint="progress")

    train()
    before = contents()
    with room_for(100), pytest.raises(cw.ClearwoodError, match="Cannot write progress"):
        train()
    assert contents() == before


@pytest.mark.parametrize("buffering", [0, 1 << 20], ids=["unbuffered", "buffered"])
def test_output_cut_short_by_a_full_disk_is_an_error(buffering, capsys):
    with (
        room_for(100),
        io.TextIOWrapper(Path("query.sql").open("wb", buffering)) as stream,
        redirect_stdout(stream),
    ):
        assert main(["export", "model.cw", "--to", "sql"]) == 1
    assert capsys.readouterr().err == "error: output: File too large.\n"


@pytest.mark.parametrize("line", PRINTING)
def test_a_closed_pipe_ends_it_quietly(line, capsys):
    with closed_pipe() as stream, redirect_stdout(stream):
        assert main(line.split()) == 141
    assert "error" not in capsys.readouterr().err


def test_a_closed_pipe_for_remarks_does_not_cost_the_model():
    with closed_pipe() as stream, redirect_stderr(stream):
        assert main([*TRAIN.split(), "-o", "new.cw"]) == 0
    assert cw.load("new.cw").target == "kind"


def test_remarks_stay_out_of_the_results_when_their_stream_is_closed(capsys):
    with redirect_stderr(None):
        assert main([*TRAIN.split(), "--json"]) == 0
        sys.stderr.close()
    assert json.loads(capsys.readouterr().out)["target"] == "kind"


class Terminal(io.BytesIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("line", [*PRINTING, "train --help"])
def test_a_terminal_that_is_not_utf8_shows_what_it_can(line, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    for encoding in ("ascii", "cp1252", "gbk"):
        with io.TextIOWrapper(Terminal(), encoding) as stream, redirect_stdout(stream):
            assert main(line.split()) == 0
            shown = stream.buffer.getvalue().decode(encoding)
        names = ("颜色", "高") if encoding == "gbk" else (r"\u989c\u8272", r"\u9ad8")
        assert any(name in shown for name in (*names, "Usage", "C4.5"))


def test_an_argument_that_is_not_text_is_named(command):
    status, _, remarks = command("export", "model.cw", "--to", "sql", "--table", "caf\udce9")
    assert (status, "terminal's encoding" in remarks) == (1, True)


def test_a_whole_process_in_the_c_locale_with_its_output_closed():
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONUNBUFFERED": ""}
    line = [sys.executable, "-m", "clearwood", "evaluate", "model.cw", "表.csv", "--json"]
    with closed_pipe() as stream:
        done = subprocess.run(line, stdout=stream, stderr=subprocess.PIPE, env=environment)
    assert done.returncode == 141
    assert all(each.startswith(b"note: ") for each in done.stderr.splitlines())
