import os
import re
import shutil
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock

import pytest

import clearwood
from clearwood.runtime.atomic import write_atomically
from clearwood.runtime.extras import PACKAGES
from clearwood.runtime.kernel import kernel

PROGRAM = "from clearwood.tree.caller import doubled; print(doubled(20))"


@pytest.fixture
def run(tmp_path):
    """Runs a kernel, whose callee is in another file, in a copy of the package."""
    package = shutil.copytree(Path(clearwood.__file__).parent, tmp_path / "clearwood")
    header = "from clearwood.runtime.kernel import kernel, subkernel\n"
    (package / "tree/caller.py").write_text(
        f"{header}from clearwood.tree.callee import added\n"
        "@kernel\ndef doubled(x): return 2 * added(x)"
    )

    def run(addend, cache=tmp_path / "cache"):
        source = f"{header}@subkernel\ndef added(x): return x + {addend}"
        write_atomically(package / "tree/callee.py", source.encode())
        environment = os.environ | {"CLEARWOOD_CACHE_DIR": str(cache)}
        done = subprocess.run(
            [sys.executable, "-Bc", PROGRAM],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
        )
        return done.stdout.strip(), "Compiling" in done.stderr

    return run


def test_a_kernel_is_compiled_once_and_again_when_its_callee_changes(run):
    assert [run(1), run(1), run(2)] == [("42", True), ("42", False), ("44", True)]


def test_four_first_runs_at_once_leave_one_sound_entry(run, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        assert [answer for answer, _ in pool.map(run, [1] * 4)] == ["42"] * 4
    assert len(list((tmp_path / "cache").iterdir())) == 1
    assert run(1) == ("42", False)


def test_a_damaged_cache_is_mended_and_an_unwritable_one_survived(run, tmp_path):
    run(1)
    (entry,) = (tmp_path / "cache").iterdir()
    entry.write_bytes(entry.read_bytes()[:-9])
    assert [run(1), run(1)] == [("42", True), ("42", False)]
    # Unlike a folder's permissions, this stops root too.
    assert run(1, cache=entry / "below_a_file") == ("42", True)


def test_a_user_with_no_home_can_run_a_kernel(monkeypatch):
    monkeypatch.delenv("CLEARWOOD_CACHE_DIR", raising=False)
    monkeypatch.setattr("platformdirs.user_cache_dir", Mock(side_effect=RuntimeError))

    def doubled(x):
        return 2 * x

    doubled.__module__ = "clearwood.errors"  # the cache reads the module's source
    assert kernel(doubled)(21) == 42


def test_a_missing_extra_names_the_packages_that_it_has():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))
    extras = project["project"]["optional-dependencies"]
    assert {name: text.replace('"', "").split() for name, text in PACKAGES.items()} == {
        name: [re.split("[<>=]", each)[0] for each in extras[name]]
        for name in extras.keys() - {"test", "benchmark", "lint"}
    }
