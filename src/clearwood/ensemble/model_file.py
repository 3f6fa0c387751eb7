"""The model file: a signature, the format's version, a SHA-256 checksum, then MessagePack.

The names of the fields of `StoredModel`, `Column`, `Origin` and `Fingerprint`, the values of their
enums and the layout of the trees' records are the format. A later release may add a field with a
default. One that changes an answer goes in `StoredModel`: it is written only for a model that uses
it, and an earlier release refuses that file. Any other change needs a new version and a migration.
"""

import hashlib
import os
import struct
from collections.abc import Callable
from pathlib import Path

import msgspec

from clearwood.ensemble.ensemble import Ensemble
from clearwood.ensemble.format_1 import from_format_1
from clearwood.ensemble.origin import Origin
from clearwood.ensemble.stored import StoredModel
from clearwood.ensemble.validation import check_ensemble
from clearwood.errors import ClearwoodError
from clearwood.runtime.atomic import write_atomically

FORMAT_VERSION = 2
_DECODERS: dict[int, Callable[[memoryview], StoredModel]] = {
    1: from_format_1,
    2: msgspec.msgpack.Decoder(StoredModel).decode,
}
_SIGNATURE = b"CLEARWOOD\n"
_HEADER = struct.Struct(f"<{len(_SIGNATURE)}sH32s")


def to_bytes(ensemble: Ensemble, origin: Origin) -> bytes:
    return bytes(_content(ensemble, origin))


def write_model(path: str | os.PathLike[str], ensemble: Ensemble, origin: Origin) -> None:
    write_atomically(path, _content(ensemble, origin))


def _content(ensemble: Ensemble, origin: Origin) -> bytearray:
    stored = StoredModel.of(ensemble, origin)
    # When memory runs out, encode_into raises MemoryError, whereas encode crashes.
    content = bytearray(_HEADER.size)
    msgspec.msgpack.Encoder().encode_into(stored, content, _HEADER.size)
    checksum = hashlib.sha256(memoryview(content)[_HEADER.size :]).digest()
    _HEADER.pack_into(content, 0, _SIGNATURE, FORMAT_VERSION, checksum)
    return content


def from_bytes(content: bytes, name: str = "The data") -> tuple[Ensemble, Origin]:
    if not content.startswith(_SIGNATURE):
        raise ClearwoodError(f"{name} is not a Clearwood model file.")
    try:
        _, version, checksum = _HEADER.unpack_from(content)
        if version in _DECODERS:
            return _from_body(memoryview(content)[_HEADER.size :], checksum, version)
    except (ValueError, struct.error, RecursionError, msgspec.MsgspecError) as error:
        message = f"{name} is a damaged model file: {error}."
        if "unknown field" in str(error):
            message += " If a later release saved it, upgrade Clearwood."
        raise ClearwoodError(message) from None
    raise ClearwoodError(
        f"{name} has model format {version}, and this Clearwood reads format {FORMAT_VERSION} and "
        "earlier ones. Upgrade Clearwood, unless the file is damaged."
    )


def _from_body(body: memoryview, checksum: bytes, version: int) -> tuple[Ensemble, Origin]:
    if hashlib.sha256(body).digest() != checksum:
        raise ValueError("it was cut short or changed after it was saved")
    stored = _DECODERS[version](body)
    ensemble = stored.to_ensemble()
    check_ensemble(ensemble)
    return ensemble, stored.origin


def read_model(path: str | os.PathLike[str]) -> tuple[Ensemble, Origin]:
    try:
        with Path(path).open("rb") as file:
            content = file.read(len(_SIGNATURE))
            if content == _SIGNATURE:  # a huge file of another kind is not read further
                content += file.read()
    except OSError as error:
        raise ClearwoodError(f"Cannot read the model {path}: {error.strerror}.") from None
    return from_bytes(content, str(path))
