"""The manual's examples run, and print what it says."""

import re
import shlex
import shutil

import pytest
from shared_data import EXAMPLES, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, tmp_path, monkeypatch, command, capsys):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(encoding="utf-8"), {}
    for language, code in BLOCK.findall(text):
        if language == "python":
            exec(code, names)
            capsys.readouterr()
        for line, output in re.findall(
            r"^\$ clearwood (.*)\n((?:[^$].*\n|\n)*)", code, re.MULTILINE
        ):
            assert command(*shlex.split(line))[:2] == (0, output)
    for link in re.findall(r"\]\(([^)#:]+)[)#]", text):
        assert (page.parent / link).exists()
