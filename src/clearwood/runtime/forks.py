"""polars' threads do not survive a fork, and work that is given to them then waits for ever."""

import io
import os
import sys
import threading
from functools import cache
from pathlib import Path

from clearwood.errors import ClearwoodError

_SECONDS_TO_ANSWER = 5
_FORKED_WITHOUT_EXEC = 0x40  # Linux's PF_FORKNOEXEC
_IMPORTING_PROCESS = os.getpid()


def require_polars_threads(purpose: str) -> None:
    """polars cannot say whether the parent had started them, so a forked process tries them."""
    if probe := _start_probe(os.getpid()):
        probe.join(_SECONDS_TO_ANSWER)
        if probe.is_alive():
            raise ClearwoodError(
                f"{purpose} needs polars, whose threads were lost when this process was forked. "
                "Start processes with the 'spawn' or 'forkserver' method, or read the table "
                "before the fork and pass the frame."
            )


@cache
def _start_probe(process: int) -> threading.Thread | None:
    if not _is_forked(process):
        return None
    import polars as pl

    def use_every_pool() -> None:
        pl.DataFrame({"x": [1, 0]}).sort("x").write_parquet(file := io.BytesIO())
        pl.read_parquet(file.getvalue())

    thread = threading.Thread(target=use_every_pool, daemon=True)
    thread.start()
    return thread


def _is_forked(process: int) -> bool:
    """On Linux, this also detects a fork that came before this module was imported."""
    status = Path("/proc/self/stat")
    if sys.platform == "linux" and status.exists():
        flags = int(status.read_bytes().rpartition(b")")[2].split()[6])
        return bool(flags & _FORKED_WITHOUT_EXEC)
    return process != _IMPORTING_PROCESS
