"""The model file: a signature, the format's version, a SHA-256 checksum, then MessagePack."""

import hashlib
import os
import struct
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from clearwood.data.schema import Schema
from clearwood.errors import ClearwoodError
from clearwood.runtime.atomic import write_atomically
from clearwood.tree.soundness import check_ensemble
from clearwood.tree.structure import LOOKUP, NODE, TEST, Ensemble, Tree

FORMAT_VERSION = 1
_SIGNATURE = b"CLEARWOOD\n"
_HEADER = struct.Struct(f"<{len(_SIGNATURE)}sH32s")


@dataclass(frozen=True)
class Origin:
    """How a model was trained. It holds nothing that differs between two equal runs."""

    learner: str
    options: dict[str, str]  # those that the user set, as Python would print them
    chosen: dict[str, float]  # unset options whose values came from the data


class _StoredTree(msgspec.Struct, forbid_unknown_fields=True):
    nodes: bytes
    values: bytes
    tests: bytes
    lookups: bytes


class _StoredModel(msgspec.Struct, forbid_unknown_fields=True):
    origin: Origin
    schema: Schema
    trees: list[_StoredTree]
    weights: list[float]
    base: list[float]


def to_bytes(ensemble: Ensemble, origin: Origin) -> bytes:
    trees = [_StoredTree(*(array.tobytes() for array in tree)) for tree in ensemble.trees]
    body = msgspec.msgpack.encode(
        _StoredModel(
            origin, ensemble.schema, trees, ensemble.weights.tolist(), ensemble.base.tolist()
        )
    )
    return _HEADER.pack(_SIGNATURE, FORMAT_VERSION, hashlib.sha256(body).digest()) + body


def from_bytes(content: bytes, name: str = "The data") -> tuple[Ensemble, Origin]:
    if not content.startswith(_SIGNATURE):
        raise ClearwoodError(f"{name} is not a Clearwood model file.")
    try:
        _, version, checksum = _HEADER.unpack_from(content)
        if version == FORMAT_VERSION:
            return _from_body(memoryview(content)[_HEADER.size :], checksum)
    except (ValueError, struct.error, RecursionError, msgspec.MsgspecError) as error:
        raise ClearwoodError(f"{name} is a damaged model file: {error}.") from None
    raise ClearwoodError(
        f"{name} has model format {version}, and this Clearwood reads format {FORMAT_VERSION}. "
        "Upgrade Clearwood, unless the file is damaged."
    )


def _from_body(body: memoryview, checksum: bytes) -> tuple[Ensemble, Origin]:
    if hashlib.sha256(body).digest() != checksum:
        raise ValueError("it was cut short or changed after it was saved")
    stored = msgspec.msgpack.decode(body, type=_StoredModel)
    trees = tuple(
        Tree(
            np.frombuffer(tree.nodes, NODE).copy(),
            np.frombuffer(tree.values).reshape(-1, stored.schema.n_outputs).copy(),
            np.frombuffer(tree.tests, TEST).copy(),
            np.frombuffer(tree.lookups, LOOKUP).copy(),
        )
        for tree in stored.trees
    )
    ensemble = Ensemble(stored.schema, trees, np.array(stored.weights), np.array(stored.base))
    check_ensemble(ensemble)
    return ensemble, stored.origin


def write_model(path: str | os.PathLike[str], ensemble: Ensemble, origin: Origin) -> None:
    write_atomically(path, to_bytes(ensemble, origin))


def read_model(path: str | os.PathLike[str]) -> tuple[Ensemble, Origin]:
    try:
        with Path(path).open("rb") as file:
            content = file.read(len(_SIGNATURE))
            if content == _SIGNATURE:  # a huge file of another kind is not read further
                content += file.read()
    except OSError as error:
        raise ClearwoodError(f"Cannot read the model {path}: {error.strerror}.") from None
    return from_bytes(content, str(path))
