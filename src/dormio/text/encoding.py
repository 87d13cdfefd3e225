"""Text from bytes, however an editor saved it."""

import codecs
import io
from typing import IO

_SAMPLE = 512
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def text_stream(binary: IO[bytes], encoding: str | None = None) -> io.TextIOWrapper:
    """Read a file or a pipe in this encoding, or else as UTF-8, 16 or 32, and what is not UTF-8 as Windows-1252."""
    if encoding:
        return io.TextIOWrapper(binary, encoding)
    if isinstance(binary, io.BufferedReader):
        head = binary.peek(_SAMPLE)[:_SAMPLE]
    else:
        head = binary.read(_SAMPLE)
        binary.seek(0)
    encoding = next((name for mark, name in _MARKS if head.startswith(mark)), None) or _unmarked(head)
    return io.TextIOWrapper(binary, encoding, "dormio-windows-1252" if encoding == "utf-8-sig" else "replace")


def _unmarked(head: bytes) -> str:
    even, odd = head[::2].count(0), head[1::2].count(0)
    if abs(odd - even) > max(1, len(head) // 8):
        return "utf-16-le" if odd > even else "utf-16-be"
    return "utf-8-sig"


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeDecodeError):
        raise error
    return bytes(error.object[error.start : error.end]).decode("cp1252", "replace"), error.end


codecs.register_error("dormio-windows-1252", _as_windows_1252)
