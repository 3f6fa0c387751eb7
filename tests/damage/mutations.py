"""Seeded damage to bytes, to text, and to a model file behind a right checksum."""

import contextlib
import hashlib
import math
import zlib

import msgspec
import numpy as np

from clearwood.ensemble.file.arrays import StoredArray
from clearwood.ensemble.tree import LOOKUP, NODE, TEST

_RECORDS = {"nodes": NODE, "tests": TEST, "lookups": LOOKUP}
_WHOLE = [0, 1, -1, -2, 2, 3, 7, 255, 2**31 - 1, -(2**31)]
_FLOATS = [0.0, -0.0, 1.0, -1.0, 0.5, 5e-324, 1e-300, 1e18, 8e18, 1e40, 1e308, -1e308]
_FLOATS += [math.nan, math.inf, -math.inf]
_TEXTS = [
    *("", " ", "\0", "\n", "\x1b[2J", "\\", "{}", "%s", "^.*$", "*", "x" * 5000, "size", "高"),
    *("prediction", "ID3", "C4.5", "CART", "Random forest", "AdaBoost", "Gradient boosting"),
    *("number", "category", "date", "datetime", "instant", "dmy", "mdy", ",", "."),
    *("identity", "exp", "logistic", "softmax", "median"),
    *("calendar", "linear", "categories", "contains", "length", "words", "month", "day of year"),
    *("'error'", "'squared_error'", "'balanced'", "{'low': 0}", "{1: 2}", "0.5", "9" * 18),
    *("-" * 20_000 + "1", "1+" * 20_000 + "1"),
    # Each would end the process if it ever left its quotes.
    *(f"{mark}\nimport os; os._exit(9)\n{mark}" for mark in ("", '"', "'", '"""', "'''")),
    "__import__('os')._exit(9)",
]
_KEYS = ["criterion", "min_samples_leaf", "min_weight_fraction_leaf", "class_weight", "boosters"]
_KEYS += ["rounds", "cp", "held_out_loss", "error", "validation", "accuracy", "0 x", "1 training"]
_MARKS = [*",;\t :|.\\\"'%?@{}=<>!\n\r\0-+/*^$()[", "\ufeff", "é", "高", "NA", "1e999", "9" * 30]
_MARKS += ["@data", "@attribute x ", "date ", "continuous", "ignore", "discrete 3", "{0 a}", "%Q"]


def damaged_bytes(content, random):
    content = bytearray(content)
    for _ in range(random.choice([1, 1, 2, 5])):
        at, size = random.randrange(len(content) + 1), random.choice([1, 1, 1, 2, 4, 30])
        new = random.choice(
            [random.randbytes(size), b"\xff" * size, b"", b"\xdd\x7f\xff\xff\xff", b"\x91" * 5000]
        )
        content[at : at + size] = new
    return bytes(content)


def damaged_text(text, random, longest_run=3000):
    """Long runs of one mark find the patterns that backtrack."""
    for _ in range(random.choice([1, 1, 2, 4])):
        at = random.randrange(len(text) + 1)
        new = random.choice([*_MARKS, text[random.randrange(len(text) + 1) :][:20]])
        new *= random.choice([0, 1, 1, 1, 1, 2, longest_run])
        text = text[:at] + new + text[at + random.choice([0, 0, 1, 3, 20]) :]
    return text


def body_of(content):
    """The MessagePack of a model file or a checkpoint."""
    return content[_checksum_start(content) + (32 if _is_format_1(content) else 4) :]


def with_body(content, body):
    """The file with another body, and the right checksum for it."""
    checksum = zlib.crc32(body).to_bytes(4, "little")
    if _is_format_1(content):
        checksum = hashlib.sha256(body).digest()
    return content[: _checksum_start(content)] + checksum + body


def _checksum_start(content):
    return content.rindex(b"CLEARWOOD\n", 0, 40) + 12


def _is_format_1(content):
    return content[_checksum_start(content) - 2] == 1


def damaged_model(content, random, likeliest=("origin", "inputs", "schema", "trees") * 4):
    """The checksum is made right again, so that the damage reaches the checks behind it."""
    body = body_of(content)
    if random.random() < 0.2:
        body = damaged_bytes(body, random)
    else:
        stored = msgspec.msgpack.decode(body)
        for _ in range(random.choice([1, 1, 2, 3])):
            key = random.choice([*stored, *likeliest])
            stored[key] = _changed(key, stored.get(key), random)
        body = msgspec.msgpack.encode(stored)
    return with_body(content, body)


def _changed(key, value, random):
    """Mostly of the same type, as the decoder refuses other types at once."""
    if random.random() < 0.02 or value is None:
        return random.choice([None, True, 1, 1.5, "", b"", [], {}])
    if isinstance(value, bytes):
        return _changed_array(value, _RECORDS.get(key, np.dtype("f8")), random)
    if isinstance(value, list) and value and isinstance(value[-1], bytes) and random.random() < 0.8:
        with contextlib.suppress(ValueError, msgspec.ValidationError):
            return _changed_numbers(msgspec.convert(value, StoredArray), random)
    if isinstance(value, dict) and key in ("options", "chosen", "out_of_bag", "curves"):
        like = {"options": "", "curves": [0.5, 0.4]}.get(key, 0.0)
        name = random.choice([*value, *random.sample(_KEYS, 2)])
        return value | {name: _changed(name, value.get(name, like), random)}
    if isinstance(value, dict):
        name = random.choice([*value, "extra"])
        return value | {name: _changed(name, value.get(name), random)}
    if isinstance(value, list):
        at = random.randrange(len(value) or 1)
        if value and random.random() < 0.7:
            return [*value[:at], _changed(key, value[at], random), *value[at + 1 :]]
        others = [random.choice(_FLOATS) for _ in value or range(2)]
        return random.choice([value[:at], value[::-1], value * 2, [*value, "more"], others])
    if isinstance(value, bool):
        return not value
    choices = {str: _TEXTS, int: [*_WHOLE, 2**64 - 1, -(2**63)], float: _FLOATS}
    return random.choice(choices[type(value)])


def _changed_numbers(array, random):
    """Damage beneath the compression, which would itself refuse most changes to its bytes."""
    if array.size > 10**6:
        raise ValueError("already damaged")
    dtype = np.dtype("f8" if array.first + array.width == 8 else "i8")
    numbers = np.frombuffer(_changed_array(array.words().tobytes(), dtype, random), dtype)
    return msgspec.msgpack.decode(msgspec.msgpack.encode(StoredArray.of(numbers)))


def _changed_array(content, dtype, random):
    if not content or len(content) % dtype.itemsize or random.random() < 0.1:
        return random.choice([b"", content * 2, content[dtype.itemsize :], content + b"\0"])
    array = np.frombuffer(bytearray(content), dtype)
    field = array[random.choice(dtype.names)] if dtype.names else array
    at, other = random.choices(range(len(field)), k=2)
    new, way = random.choice(_FLOATS if field.dtype.kind == "f" else _WHOLE), random.randrange(5)
    if way == 0:
        field[[at, other]] = field[[other, at]]
    elif way == 1:
        field *= new
    else:
        field[at] = new
    return array.tobytes()
