"""Headless Chromium, and other programs that look at what Clearwood draws."""

import contextlib
import os
import shutil

import pytest

# Chromium would otherwise call home when it starts.
_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def lacking(what):
    """Skip for lack of something that users need not have. CI has it, so there it is a failure."""
    required = os.environ.get("CLEARWOOD_REQUIRE_REFERENCES")
    (pytest.fail if required else pytest.skip)(f"{what} is not installed")


def program(*names):
    return next(filter(None, map(shutil.which, names)), None) or lacking(names[0])


@contextlib.contextmanager
def chromium():
    path = program("chromium", "chromium-browser", "google-chrome")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_QUIET)
