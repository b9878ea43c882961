"""Text of any length as people save it: UTF-8 or UTF-16, and perhaps compressed."""

import codecs
import gzip
from collections.abc import Iterator
from io import BufferedReader

_CHUNK_BYTES = 1 << 20


def as_utf8(stream: BufferedReader) -> Iterator[bytes]:
    """Bytes that are not UTF-8 pass unchanged."""
    source = gzip.GzipFile(fileobj=stream) if stream.peek(2).startswith(b"\x1f\x8b") else stream
    first = source.read(_CHUNK_BYTES)
    rest = iter(lambda: source.read(_CHUNK_BYTES), b"")
    if first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        decode = codecs.getincrementaldecoder("utf-16")("replace").decode
        yield decode(first).encode()
        yield from (decode(chunk).encode() for chunk in rest)
    else:
        yield first.removeprefix(codecs.BOM_UTF8)
        yield from rest
