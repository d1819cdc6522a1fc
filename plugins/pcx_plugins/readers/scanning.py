"""The compiled loop that turns text into numbers, for all the text formats.

Unlike numpy's readers, it takes lines of any length, knows where each began, and frees the GIL.
The text must end in a newline, which stops every inner loop.
"""

from collections.abc import Callable
from fractions import Fraction
from typing import Any, TypeVar, cast

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from pcx import compiled
from pcx_plugins.readers.common import Floats, Integers

Bytes = NDArray[np.uint8]

WORD = float(np.finfo(np.float64).min)
"""The value of a field that is no number. That of an empty field is NaN."""
BLANKS = ord(" ")
"""As a separator: any run of spaces and tabs."""

_TAB, _LF, _CR, _QUOTE, _HASH, _PLUS, _MINUS, _ZERO, _NINE, _A, _Z, _E = b'\t\n\r"#+-09AZe'
_LOWER_CASE = 32
_NAN, _INFINITY = (np.frombuffer(word, np.uint8) for word in (b"nan", b"infinity"))
_REACH = 280

_Step = TypeVar("_Step", bound=Callable[..., Any])


def _inlined(step: _Step) -> _Step:
    """A step of the loop. Counting references to the text would take most of the time."""
    return cast(_Step, register_jitable(_nrt=False, forceinline=True, error_model="numpy")(step))


def _split_power(exponent: int) -> tuple[float, float]:
    """A power of ten as its first 24 bits and the rest."""
    power = Fraction(10) ** exponent
    fraction, binary_exponent = np.frexp(float(power))
    head = float(np.ldexp(float(np.float32(fraction)), binary_exponent))
    return head, float(power - Fraction(head))


_POWERS = np.array([_split_power(exponent) for exponent in range(-_REACH, _REACH + 1)])
_EXACT_POWERS = np.array([float(10**exponent) for exponent in range(23)])


@_inlined
def _scaled(digits: int, exponent: int) -> float:
    """digits × 10^exponent, rounded once."""
    if digits < 2**53 and -22 <= exponent <= 0:
        return float(digits / _EXACT_POWERS[-exponent])
    if abs(exponent) > _REACH:
        return digits * 10.0 ** float(exponent) if digits else 0.0
    # The product of two 24-bit heads is exact, so only the far smaller terms are rounded twice.
    head = np.float64(np.float32(digits))
    power, rest = _POWERS[exponent + _REACH, 0], _POWERS[exponent + _REACH, 1]
    return float(head * power + (head * rest + (digits - int(head)) * (power + rest)))


@_inlined
def _letters_matched(text: Bytes, at: int, word: Bytes) -> int:
    length = 0
    while length < len(word) and text[at + length] | _LOWER_CASE == word[length]:
        length += 1
    return length


@_inlined
def _number(text: Bytes, at: int, decimal: int) -> tuple[float, int]:
    """The number that starts at `at`, or WORD, and where it ends."""
    sign = -1.0 if text[at] == _MINUS else 1.0
    at += text[at] == _MINUS or text[at] == _PLUS
    start, digits, exponent, in_fraction = at, 0, 0, 0
    while True:
        if _ZERO <= text[at] <= _NINE:
            if digits < 10**17:
                digits, exponent = 10 * digits + (text[at] - _ZERO), exponent - in_fraction
            else:
                exponent += 1 - in_fraction
        elif text[at] == decimal and not in_fraction:
            in_fraction = 1
        else:
            break
        at += 1
    if at == start + in_fraction:
        if _letters_matched(text, start, _NAN) == 3:
            return np.nan, start + 3
        length = _letters_matched(text, start, _INFINITY)
        return (sign * np.inf, start + length) if length in (3, 8) else (WORD, at)
    if text[at] | _LOWER_CASE == _E:
        direction, written = -1 if text[at + 1] == _MINUS else 1, 0
        start = at = at + 1 + (text[at + 1] == _MINUS or text[at + 1] == _PLUS)
        while _ZERO <= text[at] <= _NINE:
            written, at = min(10 * written + (text[at] - _ZERO), 9999), at + 1
        if at == start:
            return WORD, at
        exponent += direction * written
    return sign * _scaled(digits, exponent), at


@_inlined
def _is_blank(byte: int, separator: int) -> bool:
    return byte == BLANKS or (byte == _TAB and separator != _TAB)


@_inlined
def _ends_line(byte: int) -> bool:
    return byte in (_LF, _CR)


@_inlined
def _ends_field(byte: int, separator: int) -> bool:
    return byte == separator or _ends_line(byte) or (byte == _TAB and separator == BLANKS)


@_inlined
def _starts_comment(text: Bytes, at: int, separator: int, is_first: bool) -> bool:
    """In a spreadsheet's table, only at the start of a line, and not in an error like #N/A."""
    if text[at] != _HASH:
        return False
    return separator == BLANKS or (is_first and not _A <= text[at + 1] <= _Z)


@_inlined
def _field(text: Bytes, at: int, separator: int, decimal: int, tail: int) -> tuple[float, int]:
    """The value of the field that starts at `at`, and where the field ends."""
    if text[at] == _QUOTE:
        value, end = _number(text, at + 1, decimal)
        value, quoted = np.nan if text[at + 1] == _QUOTE else value, True
        at += 1
        while not _ends_line(text[at]) and (quoted or text[at] == _QUOTE):
            quoted, at = quoted != (text[at] == _QUOTE), at + 1
        value = value if at == end + 1 and not quoted else WORD
    elif _ends_field(text[at], separator):
        return np.nan, at
    else:
        value, at = _number(text, at, 0 if decimal == separator else decimal)
    has_tail = text[at] == tail
    while not _ends_field(text[at], separator):
        value, at = value if has_tail or _is_blank(text[at], separator) else WORD, at + 1
    return value, at


@compiled
def scan_lines(
    text: Bytes,
    separator: int,
    decimal: int,
    tail: int,
    values: Floats,
    starts: Integers,
    offsets: Integers,
) -> int:
    """Fill in the fields' values, and where each line starts in them and in the text.

    Comments and lines of empty fields are left out. It returns the number of lines. What follows
    the byte `tail` in a field is ignored.
    """
    at = fields = lines = 0
    while at < len(text):
        starts[lines], filled = fields, False
        while _is_blank(text[at], separator):
            at += 1
        offsets[lines] = at
        while not _starts_comment(text, at, separator, fields == starts[lines]):
            if separator == BLANKS and _ends_line(text[at]):
                break
            values[fields], end = _field(text, at, separator, decimal, tail)
            filled |= end > at and not (end == at + 2 and text[at] == _QUOTE)
            fields, at = fields + 1, end
            if _ends_line(text[at]):
                break
            at += 1
            while _is_blank(text[at], separator):
                at += 1
        while not _ends_line(text[at]):
            at += 1
        at, fields, lines = at + 1, fields if filled else starts[lines], lines + filled
    starts[lines] = fields
    return lines
