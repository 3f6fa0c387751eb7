import subprocess
import sys
from pathlib import Path

import pytest

COUNTS = {"models": 120, "formulas": 100, "checkpoints": 40, "tables": 100, "conditions": 40}


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's caps on a process")
def test_damaged_input_works_or_is_refused_within_caps_on_memory_and_time(tmp_path):
    counts = (f"{name}={count}" for name, count in COUNTS.items())
    done = subprocess.run(
        [sys.executable, "-m", "damage.fuzz", tmp_path, *counts],
        cwd=Path(__file__).parents[1],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, f"{done.stderr}\nLast tried: {(tmp_path / 'latest').read_text()}"
    # Damage that was always refused, or never, would be testing little.
    accepted = dict(map(str.split, done.stdout.splitlines()))
    assert all(0 < int(accepted[name]) < count for name, count in COUNTS.items())
