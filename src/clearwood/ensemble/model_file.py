"""The model file: a signature, the format's version, a checksum, then MessagePack.

The names of the fields of `StoredModel`, `Column`, `Origin` and `Fingerprint`, the values of their
enums and the coding of `StoredTrees` are the format. A later release may add a field with a
default. One that changes an answer goes in `StoredModel`: it is written only for a model that uses
it, and an earlier release refuses that file. Any other change needs a new version and a migration.
"""

import hashlib
import math
import os
import struct
import zlib
from pathlib import Path

import msgspec

from clearwood.ensemble.ensemble import Ensemble
from clearwood.ensemble.format_1 import from_format_1
from clearwood.ensemble.origin import Origin
from clearwood.ensemble.stored import StoredModel
from clearwood.ensemble.validation import check_ensemble
from clearwood.errors import ClearwoodError
from clearwood.limits import FREE_INFLATION_BYTES, MAX_INFLATION
from clearwood.runtime.atomic import write_atomically

FORMAT_VERSION = 2
_DECODER = msgspec.msgpack.Decoder(StoredModel)
_SIGNATURE = b"CLEARWOOD\n"
_HEADER = struct.Struct(f"<{len(_SIGNATURE)}sH")
_CHECKSUM_SIZES = {1: 32, 2: 4}  # by version


def to_bytes(ensemble: Ensemble, origin: Origin) -> bytes:
    return bytes(_content(ensemble, origin))


def write_model(path: str | os.PathLike[str], ensemble: Ensemble, origin: Origin) -> None:
    write_atomically(path, _content(ensemble, origin))


def _content(ensemble: Ensemble, origin: Origin) -> bytearray:
    stored = StoredModel.of(ensemble, origin)
    # When memory runs out, encode_into raises MemoryError, whereas encode crashes.
    start = _HEADER.size + _CHECKSUM_SIZES[FORMAT_VERSION]
    content = bytearray(start)
    encoder = msgspec.msgpack.Encoder()
    encoder.encode_into(stored, content, start)
    shortfall = _least_size(stored) - (len(content) - start)
    if shortfall > 0:
        stored.padding = bytes(shortfall)
        encoder.encode_into(stored, content, start)
    checksum = _checksum(memoryview(content)[start:], FORMAT_VERSION)
    content[:start] = _HEADER.pack(_SIGNATURE, FORMAT_VERSION) + checksum
    return content


def _checksum(body: memoryview, version: int) -> bytes:
    """It is there to find accidents, for which CRC-32 serves as well as SHA-256, and is quicker."""
    return hashlib.sha256(body).digest() if version == 1 else zlib.crc32(body).to_bytes(4, "little")


def _least_size(stored: StoredModel) -> int:
    """A smaller file is refused, so that none can ask for memory out of proportion to its size."""
    return (stored.trees.bytes_to_load - FREE_INFLATION_BYTES) // MAX_INFLATION


def from_bytes(content: bytes, name: str = "The data") -> tuple[Ensemble, Origin]:
    if not content.startswith(_SIGNATURE):
        raise ClearwoodError(f"{name} is not a Clearwood model file.")
    try:
        _, version = _HEADER.unpack_from(content)
        if version in _CHECKSUM_SIZES:
            return _after_header(memoryview(content)[_HEADER.size :], version)
    except (ValueError, struct.error, RecursionError, msgspec.MsgspecError) as error:
        message = f"{name} is a damaged model file: {error}."
        if "unknown field" in str(error):
            message += " If a later release saved it, upgrade Clearwood."
        raise ClearwoodError(message) from None
    raise ClearwoodError(
        f"{name} has model format {version}, and this Clearwood reads format {FORMAT_VERSION} and "
        "earlier ones. Upgrade Clearwood, unless the file is damaged."
    )


def _after_header(content: memoryview, version: int) -> tuple[Ensemble, Origin]:
    size = _CHECKSUM_SIZES[version]
    body = content[size:]
    if _checksum(body, version) != content[:size]:
        raise ValueError("it was cut short or changed after it was saved")
    ensemble, origin = from_format_1(body) if version == 1 else _from_format_2(body)
    check_ensemble(ensemble)
    _check_leaf_counts(ensemble, origin)
    return ensemble, origin


def _check_leaf_counts(ensemble: Ensemble, origin: Origin) -> None:
    if not origin.leaf_counts:
        return
    if len(ensemble.trees) != 1:
        raise ValueError("it has class counts for several trees")
    n_nodes, n_classes = ensemble.trees[0].values.shape
    for leaf, class_id, weight in origin.leaf_counts:
        if not (0 <= leaf < n_nodes and 0 <= class_id < n_classes and 0 < weight < math.inf):
            raise ValueError("its class counts do not fit its tree")


def _from_format_2(body: memoryview) -> tuple[Ensemble, Origin]:
    stored = _DECODER.decode(body)
    if len(body) < _least_size(stored):
        raise ValueError("it claims more than a file of its size can hold")
    return stored.to_ensemble(), stored.origin


def read_model(path: str | os.PathLike[str]) -> tuple[Ensemble, Origin]:
    try:
        with Path(path).open("rb") as file:
            content = file.read(len(_SIGNATURE))
            if content == _SIGNATURE:  # a huge file of another kind is not read further
                content += file.read()
    except OSError as error:
        raise ClearwoodError(f"Cannot read the model {path}: {error.strerror}.") from None
    return from_bytes(content, str(path))
