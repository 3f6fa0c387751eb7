import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import clearwood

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
        (package / "tree/callee.py").write_text(
            f"{header}@subkernel\ndef added(x): return x + {addend}"
        )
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


def test_a_damaged_or_unwritable_cache_is_survived(run, tmp_path):
    run(1)
    (entry,) = (tmp_path / "cache").iterdir()
    entry.write_bytes(entry.read_bytes()[:-9])
    assert run(1) == ("42", True)
    assert run(1, cache=entry / "below_a_file") == ("42", True)
