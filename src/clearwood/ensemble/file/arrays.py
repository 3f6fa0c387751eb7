"""An array of 8-byte numbers in the model file: only the bytes in use, compressed if that pays."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
import zstandard
from numpy.typing import NDArray

from clearwood.runtime.kernel import Ints, kernel, signed, subkernel, unsigned

Bytes = NDArray[np.uint8]
Count = Annotated[int, msgspec.Meta(ge=0, lt=2**40)]

WORD = 8  # bytes
_LEVEL = 3
_PIECE = 1 << 16  # numbers compressed at a time, so that no large copy is made
_SAMPLES, _SAMPLE_SIZE = 4, 1 << 13  # the runs of numbers on which the codings are tried
# Each coding is slower to load than the one before, so it must cut the size to this share.
FOR_SIZE, FOR_SPEED = 0.9, 0.6


class Coding(IntEnum):
    PLAIN = 0
    COMPRESSED = 1  # by Zstandard, which finds repeated numbers
    SHUFFLED = 2  # all the first bytes, then all the second bytes and so on, compressed


class StoredArray(msgspec.Struct, array_like=True, forbid_unknown_fields=True):
    """Of each little-endian number, `width` bytes are kept from byte `first`. The rest are 0.

    Whoever opens one must first see that it can afford `size` numbers.
    """

    size: Count
    first: Count
    width: Count
    coding: Coding
    content: memoryview

    def __post_init__(self) -> None:
        if self.first + self.width > WORD:
            raise ValueError("invalid width of an array")

    @classmethod
    def of(cls, numbers: NDArray[Any], worthwhile: float = FOR_SIZE) -> "StoredArray":
        """Floats are stored by their bits. Whole numbers take least room if none is negative."""
        dtype = np.float64 if numbers.dtype.kind == "f" else np.int64
        words = np.ascontiguousarray(numbers, dtype).ravel().view(np.uint64)
        used = np.flatnonzero(np.bitwise_or.reduce(words, keepdims=True).view(np.uint8))
        first, end = (int(used[0]), int(used[-1]) + 1) if len(used) else (0, 0)
        kept = words.view(np.uint8).reshape(len(words), WORD)[:, first:end]
        coding = _best_coding(kept, worthwhile)
        return cls(len(words), first, end - first, coding, memoryview(_coded(kept, coding)))

    def words(self) -> Ints:
        """The whole numbers, or the floats' bits."""
        content, (field,) = opened([self])
        words = np.empty(self.size, np.int64)
        _read_all(content, field, words)
        return words


class Field(NamedTuple):
    """Where an array lies among opened ones; see `read`."""

    start: int
    width: int
    mask: int


def opened(arrays: Sequence[StoredArray]) -> tuple[Bytes, list[Field]]:
    """The arrays' kept bytes, end to end. A word of room at each end allows for whole reads."""
    content = np.empty(sum(each.size * each.width for each in arrays) + 2 * WORD, np.uint8)
    decompressor = zstandard.ZstdDecompressor()
    fields = []
    start = WORD
    for array in arrays:
        end = start + array.size * array.width
        _decode(array, content[start:end].reshape(array.size, array.width), decompressor)
        mask = int.from_bytes(
            (bytes(array.first) + b"\xff" * array.width).ljust(WORD, b"\0"), "little", signed=True
        )
        fields.append(Field(start - array.first, array.width, mask))
        start = end
    return content, fields


@subkernel
def read(content: Bytes, field: Field, index: int) -> int:
    """One number. Whatever its width, this compiles to one load, and masks off its neighbours."""
    at = unsigned(field.start + index * field.width)
    word = 0
    for byte in range(WORD):
        word |= signed(content[at + unsigned(byte)]) << 8 * byte
    return word & field.mask


@kernel
def _read_all(content: Bytes, field: Field, words: Ints) -> None:
    for index in range(len(words)):
        words[index] = read(content, field, index)


def _best_coding(kept: Bytes, worthwhile: float) -> Coding:
    if len(kept) > _SAMPLES * _SAMPLE_SIZE:
        kept = np.concatenate([part[:_SAMPLE_SIZE] for part in np.array_split(kept, _SAMPLES)])
    best, least = Coding.PLAIN, kept.size
    for coding in (Coding.COMPRESSED, Coding.SHUFFLED):
        size = len(_coded(kept, coding))
        if size < worthwhile * least:
            best, least = coding, size
    return best


def _coded(kept: Bytes, coding: Coding) -> bytes | bytearray:
    """`kept` has a row of bytes for each number."""
    if not kept.size:
        return b""
    rows = kept.view(f"V{kept.shape[1]}")  # NumPy copies these faster than short rows of bytes.
    if coding is Coding.PLAIN:
        return rows.tobytes()
    compressor = zstandard.ZstdCompressor(_LEVEL).compressobj(kept.size)
    content = bytearray()
    for run in kept.T if coding is Coding.SHUFFLED else [rows]:
        for start in range(0, len(run), _PIECE):
            piece = np.ascontiguousarray(run[start : start + _PIECE])
            content += compressor.compress(piece.view(np.uint8).data)
        # A block of its own gives each run its own Huffman code.
        content += compressor.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)
    content += compressor.flush()
    return content


def _decode(array: StoredArray, kept: Bytes, decompressor: zstandard.ZstdDecompressor) -> None:
    content: bytes | memoryview = array.content
    if array.coding is not Coding.PLAIN:
        try:
            # The library allocates whatever size the frame claims.
            if zstandard.frame_content_size(content) != kept.size:
                raise ValueError("invalid size of an array")
            content = decompressor.decompress(content)
        except zstandard.ZstdError:
            raise ValueError("invalid compressed array") from None
    flat = np.frombuffer(content, np.uint8)
    if array.coding is Coding.SHUFFLED:
        for byte, run in enumerate(flat.reshape(array.width, array.size)):
            kept[:, byte] = run
    else:
        kept[:] = flat.reshape(kept.shape)
