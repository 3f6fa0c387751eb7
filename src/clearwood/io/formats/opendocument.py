"""The time cells of an ODS workbook, which fastexcel gives as empty if they last a day or more."""

import io
import re
import zipfile
import zlib

_CONTENT = "content.xml"
_TIME_VALUE = re.compile(
    rb"""office:time-value=["'](-?)P(?:(\d{1,9})D)?T?(?:(\d{1,9})H)?(?:(\d{1,9})M)?"""
    rb"""(?:(\d{1,12})(\.\d+)?S)?["']"""
)


def with_times_as_text(data: bytes) -> bytes:
    """The workbook with each time of day and duration as text, such as 25:00:00."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as book:
            content, n_times = _TIME_VALUE.subn(_as_text, book.read(_CONTENT))
            if not n_times:
                return data
            with zipfile.ZipFile(changed := io.BytesIO(), "w") as copy:
                for name in dict.fromkeys(book.namelist()):
                    copy.writestr(name, content if name == _CONTENT else book.read(name))
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, RuntimeError, EOFError, OSError):
        return data  # it has another format, or damage that fastexcel will report
    return changed.getvalue()


def _as_text(found: re.Match[bytes]) -> bytes:
    days, hours, minutes, seconds = (int(part or 0) for part in found.group(2, 3, 4, 5))
    minutes, seconds = divmod(((days * 24 + hours) * 60 + minutes) * 60 + seconds, 60)
    parts = found[1], *divmod(minutes, 60), seconds, found[6] or b""
    return b'office:string-value="%b%02d:%02d:%02d%b"' % parts
