"""Read and write the few protocol buffers of the kubelet's device plugin API, whose fields are nearly all text."""

from collections.abc import Iterator

_NUMBER, _LENGTH_DELIMITED = 0, 2


def encode(*fields: tuple[int, str | bytes | bool]) -> bytes:
    """Make a message of these fields, each with its number. A value in bytes is another message."""
    parts = []
    for number, value in fields:
        if isinstance(value, bool):
            parts += [_encode_number(number << 3 | _NUMBER), _encode_number(value)]
        else:
            data = value.encode() if isinstance(value, str) else value
            parts += [_encode_number(number << 3 | _LENGTH_DELIMITED), _encode_number(len(data)), data]
    return b"".join(parts)


def decode(message: bytes, wanted: int) -> Iterator[bytes]:
    """Yield each value of a field that holds text or other messages."""
    return (value for number, value in _read_fields(message) if number == wanted and isinstance(value, bytes))


def decode_count(message: bytes, wanted: int) -> int:
    return next((value for number, value in _read_fields(message) if number == wanted and isinstance(value, int)), 0)


def _read_fields(message: bytes) -> Iterator[tuple[int, bytes | int]]:
    position = 0
    while position < len(message):
        key, position = _decode_number(message, position)
        number, position = _decode_number(message, position)
        if key & 7 == _NUMBER:
            yield key >> 3, number
        else:
            yield key >> 3, message[position : position + number]
            position += number


def _encode_number(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _encode_number(number >> 7)


def _decode_number(data: bytes, position: int) -> tuple[int, int]:
    if data[position] < 0x80:
        return data[position], position + 1
    rest, end = _decode_number(data, position + 1)
    return data[position] & 0x7F | rest << 7, end
