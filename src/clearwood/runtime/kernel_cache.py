"""A disk cache for compiled kernels.

Numba's own cache misses an edit to a callee in another file, shares one index between racing
processes and trusts damaged files. This one keys each kernel on every source file that its module
imports, and keeps it in one checksummed file.
"""

import contextlib
import functools
import hashlib
import logging
import os
import pickle
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult

from clearwood.errors import ClearwoodError
from clearwood.runtime.atomic import write_atomically

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(rb"^from (clearwood[\w.]*) import", re.MULTILINE)
_CHECKSUM_SIZE = hashlib.sha256().digest_size
# platformdirs raises RuntimeError for a user with no home, as in some containers.
_NO_CACHE = (OSError, ClearwoodError, RuntimeError)


def cache_folder() -> Path:
    return Path(os.environ.get("CLEARWOOD_CACHE_DIR") or platformdirs.user_cache_dir("clearwood"))


@functools.cache
def _source(module: str) -> bytes:
    return _PACKAGE.joinpath(*module.split(".")[1:]).with_suffix(".py").read_bytes()


def _sources_digest(module: str) -> str:
    modules = [module]
    for name in modules:  # grows as imports are found
        imported = (found.decode() for found in _IMPORT.findall(_source(name)))
        modules.extend(sorted(set(imported) - set(modules)))
    # Compiled code names its modules, so a file that has only moved is compiled again too.
    return hashlib.sha256(b"".join(name.encode() + _source(name) for name in modules)).hexdigest()


@functools.cache
def _announce_compilation() -> None:
    logging.getLogger("clearwood").warning(
        "Compiling Clearwood's kernels for this processor. This is done once and takes a moment."
    )


class KernelCache(NullCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = function.__name__
        # Taken on import, so that it describes the code that is running.
        self._sources = _sources_digest(function.__module__)

    def _path(self, signature: Any, codegen: Any) -> Path:
        compiler = (sys.version, numba.__version__, numba.config.BOUNDSCHECK, codegen.magic_tuple())
        key = repr((self._sources, str(signature), compiler))
        return cache_folder() / f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:24]}"

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        with contextlib.suppress(*_NO_CACHE):
            stored = self._path(signature, target_context.codegen()).read_bytes()
            checksum, payload = stored[:_CHECKSUM_SIZE], stored[_CHECKSUM_SIZE:]
            if hashlib.sha256(payload).digest() == checksum:
                return CompileResult._rebuild(target_context, *pickle.loads(payload))
        _announce_compilation()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        payload = serialize.dumps(compiled._reduce())
        try:
            path = self._path(signature, compiled.codegen)
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_atomically(path, hashlib.sha256(payload).digest() + payload)
        except _NO_CACHE:
            _announce_unwritable()


@functools.cache
def _announce_unwritable() -> None:
    logging.getLogger("clearwood").warning(
        "The kernels cannot be saved in the cache folder, so every run will compile them. "
        "Set CLEARWOOD_CACHE_DIR to a folder that you can write."
    )
