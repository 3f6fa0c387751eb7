"""The model file: a signature, the format's version, a SHA-256 checksum, then MessagePack.

The names of the fields here, in `Schema` and in `Fingerprint`, the values of their enums and the
layout of the trees' records are the format. A new field needs a default, and one that would change
an answer needs a new version, so that an earlier release refuses the file.
"""

import hashlib
import os
import struct
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import DTypeLike

from clearwood.dataset.fingerprint import Fingerprint
from clearwood.dataset.schema import Schema
from clearwood.ensemble.ensemble import Ensemble, Link
from clearwood.ensemble.tree import LOOKUP, NODE, TEST, Tree
from clearwood.ensemble.validation import check_ensemble
from clearwood.errors import ClearwoodError
from clearwood.runtime.atomic import atomic_file
from clearwood.runtime.kernel import Records

FORMAT_VERSION = 1
# Each cp that was tried, and its mean held-out loss: the Brier score, or the squared error.
PRUNING_CURVES = ("cp", "held_out_loss")
FOREST, BOOSTER = "Random forest", "Gradient boosting"
_SIGNATURE = b"CLEARWOOD\n"
_HEADER = struct.Struct(f"<{len(_SIGNATURE)}sH32s")


@dataclass(frozen=True)
class Origin:
    """How a model was trained. It holds nothing that differs between two equal runs."""

    learner: str  # its title
    options: dict[str, str]  # those that the user set, as Python would print them
    chosen: dict[str, float]  # unset options whose values came from the data
    out_of_bag: dict[str, float] = field(default_factory=dict)
    curves: dict[str, list[float]] = field(default_factory=dict)  # by round, or PRUNING_CURVES
    rows: Annotated[int, msgspec.Meta(ge=0)] = 0  # of the training table
    fingerprint: Fingerprint = field(default_factory=Fingerprint)
    held_out: dict[str, float] = field(default_factory=dict)  # scores, beside a baseline's

    @property
    def is_boosted(self) -> bool:
        """Whether the trees hold steps, and not predictions."""
        return self.learner == BOOSTER

    @property
    def is_forest(self) -> bool:
        return self.learner == FOREST

    @property
    def curves_by_round(self) -> dict[str, list[float]]:
        return {
            name: list(each) for name, each in self.curves.items() if name not in PRUNING_CURVES
        }


class _StoredTree(msgspec.Struct, forbid_unknown_fields=True):
    """Views, so that a large model is not copied on its way to or from the file's bytes."""

    nodes: memoryview
    values: memoryview
    tests: memoryview
    lookups: memoryview


class _StoredModel(msgspec.Struct, forbid_unknown_fields=True):
    origin: Origin
    schema: Schema
    trees: list[_StoredTree]
    weights: list[float]
    base: list[float]
    link: Link
    samples: list[memoryview]


def to_bytes(ensemble: Ensemble, origin: Origin) -> bytes:
    return bytes(_content(ensemble, origin))


def write_model(path: str | os.PathLike[str], ensemble: Ensemble, origin: Origin) -> None:
    content = _content(ensemble, origin)
    with atomic_file(path) as file:
        file.write(content)


def _content(ensemble: Ensemble, origin: Origin) -> bytearray:
    stored = _StoredModel(
        origin,
        ensemble.schema,
        [_StoredTree(*map(_view, tree)) for tree in ensemble.trees],
        ensemble.weights.tolist(),
        ensemble.base.tolist(),
        ensemble.link,
        list(map(_view, ensemble.samples)),
    )
    # When memory runs out, encode_into raises MemoryError, whereas encode crashes.
    content = bytearray(_HEADER.size)
    msgspec.msgpack.Encoder().encode_into(stored, content, _HEADER.size)
    checksum = hashlib.sha256(memoryview(content)[_HEADER.size :]).digest()
    _HEADER.pack_into(content, 0, _SIGNATURE, FORMAT_VERSION, checksum)
    return content


def _view(array: Records) -> memoryview:
    return array.ravel().view(np.uint8).data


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
            _array(tree.nodes, NODE),
            _array(tree.values).reshape(len(tree.nodes) // NODE.itemsize, -1),
            _array(tree.tests, TEST),
            _array(tree.lookups, LOOKUP),
        )
        for tree in stored.trees
    )
    weights = np.array(stored.weights)
    base = np.array(stored.base)
    samples = map(_array, stored.samples)
    ensemble = Ensemble(stored.schema, trees, weights, base, stored.link, tuple(samples))
    check_ensemble(ensemble, stored.origin.is_boosted)
    return ensemble, stored.origin


def _array(content: memoryview, dtype: DTypeLike = np.float64) -> Records:
    return np.frombuffer(bytearray(content), dtype)


def read_model(path: str | os.PathLike[str]) -> tuple[Ensemble, Origin]:
    try:
        with Path(path).open("rb") as file:
            content = file.read(len(_SIGNATURE))
            if content == _SIGNATURE:  # a huge file of another kind is not read further
                content += file.read()
    except OSError as error:
        raise ClearwoodError(f"Cannot read the model {path}: {error.strerror}.") from None
    return from_bytes(content, str(path))
