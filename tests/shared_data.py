"""Reference data and results, kept beside the checkout because they are not ours to ship."""

import json
import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
EXAMPLES = ROOT / "examples"
SHARED = ROOT.parent / "shared"

needs_shared = pytest.mark.skipif(
    not SHARED.is_dir() and not os.environ.get("CLEARWOOD_REQUIRE_REFERENCES"),
    reason="the reference data is not beside this checkout",
)


def reference(name):
    return json.loads((SHARED / "reference" / f"{name}.json").read_text(encoding="utf-8"))


def reference_names(program):
    return sorted(path.stem for path in (SHARED / "reference" / program).glob("*.json"))
