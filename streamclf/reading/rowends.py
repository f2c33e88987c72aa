"""Where rows end in delimited text, by the rules that pyarrow parses it with.

A quote opens a field only as its first byte, and inside quotes a doubled quote stands for one. Outside quotes
CR and LF each end a line. A line of nothing but spaces, tabs and separators is not a row.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from streamclf.jit import borrowed, inlined, kernel
from streamclf.reading.syntax import Syntax

_TAB, _LF, _CR, _SPACE, _BACKSLASH = b"\t\n\r \\"
_BOM_START = 0xEF
_LANES = 64
_LOWER = np.frombuffer(bytes(range(256)).lower(), np.uint8)

# Why a line or a row needs a closer look.
BLANK = 0  # It is no row, but pyarrow would take it for one.
KEYWORD = 1  # A row of one line, whose first filled cell is a keyword.
MULTILINE = 2
MISESCAPED = 3  # It has a backslash before a quote, and then a quote that is out of place.


class Scanned(NamedTuple):
    ends: np.ndarray  # The offset just past each row.
    size: int  # The offset just past the last whole line.
    quoted: bool  # Whether that is inside quotes.
    flagged: np.ndarray  # (n, 3): start, stop and reason.


def row_ends(
    text: Any, syntax: Syntax, quoted: bool = False, keywords: frozenset[str] = frozenset()
) -> Scanned:
    """Scan a buffer that starts at the start of a line, inside quotes if `quoted`."""
    data = np.frombuffer(text, np.uint8)
    data.flags.writeable = False  # One array type, so one compilation.
    ends = np.empty(len(data) // 2 + 1, np.int32)  # A row takes two bytes or more.
    flagged = np.empty((64, 3), np.int32)
    while True:
        count, size, ends_quoted, flags = _scan(
            data, *_bytes_of(syntax), syntax.backslash, quoted, *_indexed(keywords), ends, flagged
        )
        if flags <= len(flagged):
            return Scanned(ends[:count], size, bool(ends_quoted), flagged[:flags])
        flagged = np.empty((flags, 3), np.int32)


def unescape(text: Any, syntax: Syntax) -> None:
    """Rewrite backslash escapes as doubled quotes, in place. pyarrow would also unescape outside quotes."""
    _unescape(np.frombuffer(text, np.uint8), *_bytes_of(syntax))


def _bytes_of(syntax: Syntax) -> tuple[int, int]:
    """The separator and the quote. LF stands for no quote, as it is looked for anyway."""
    return ord(syntax.separator), ord(syntax.quote or "\n")


@lru_cache(16)
def _indexed(keywords: Iterable[str]) -> tuple[np.ndarray, np.ndarray]:
    """The keywords in order, each ended by LF, and where those with each first byte start."""
    words = sorted({word.encode().lower() + b"\n" for word in keywords if word and "\n" not in word})
    sizes = np.zeros(257, np.int64)
    for word in words:
        sizes[word[0] + 1] += len(word)
    return np.frombuffer(b"".join(words), np.uint8), np.cumsum(sizes)


@intrinsic
def _special_bytes(typing_context: Any, data: Any, index: Any, quote: Any) -> Any:
    """One bit for each of the 64 bytes from `data[index]`, set for a quote, CR or LF."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        lanes = ir.VectorType(ir.IntType(8), _LANES)
        block = builder.load(
            builder.bitcast(builder.gep(array.data, [arguments[1]]), lanes.as_pointer()), align=1
        )
        first = builder.insert_element(
            ir.Constant(lanes, None), builder.trunc(arguments[2], ir.IntType(8)), ir.IntType(32)(0)
        )
        quotes = builder.shuffle_vector(
            first, first, ir.Constant(ir.VectorType(ir.IntType(32), _LANES), None)
        )
        quote, cr, lf = (
            builder.icmp_unsigned("==", block, wanted)
            for wanted in (quotes, ir.Constant(lanes, [_CR] * _LANES), ir.Constant(lanes, [_LF] * _LANES))
        )
        return builder.bitcast(builder.or_(quote, builder.or_(cr, lf)), ir.IntType(_LANES))

    return types.int64(data, types.intp, types.intp), generate


@kernel
def _scan(
    data: np.ndarray,
    separator: int,
    quote: int,
    backslash: bool,
    quoted: bool,
    keywords: np.ndarray,
    by_first_byte: np.ndarray,
    ends: np.ndarray,
    flagged: np.ndarray,
) -> tuple[int, int, bool, int]:
    data, keywords = borrowed(data), borrowed(keywords)
    count = flags = line_start = row_start = 0
    line_quoted = quoted
    reason = MULTILINE if quoted else -1
    after_backslash = False
    closed_at = -2
    for block in range(0, len(data), _LANES):
        if block + _LANES <= len(data):
            special = _special_bytes(data, block, quote)
        else:
            special = 0
            for at in range(block, len(data)):
                if data[at] == quote or data[at] == _CR or data[at] == _LF:
                    special |= 1 << (at - block)
        while special:
            at = block + trailing_zeros(special)
            special &= special - 1
            byte = _byte(data, at)
            if byte in (_LF, _CR):
                if quoted:
                    reason = max(reason, MULTILINE)
                else:
                    first = line_start
                    byte = _byte(data, first)
                    while byte in (separator, _SPACE, _TAB):
                        first += 1
                        byte = _byte(data, first)
                    if first < at:
                        ends[np.uint64(count)] = at + 1
                        count += 1
                        if byte == _BOM_START and first + 3 < at:
                            first += 3
                        first += _byte(data, first) == quote
                        initial = _LOWER[_byte(data, first)]
                        low, high = by_first_byte[initial], by_first_byte[initial + 1]
                        if (
                            low < high
                            and reason < 0
                            and _is_keyword(data, first, separator, quote, keywords, low, high)
                        ):
                            reason = KEYWORD
                    elif at > line_start:
                        reason = BLANK
                    if reason >= 0:
                        if flags < len(flagged):
                            flagged[flags, 0], flagged[flags, 1], flagged[flags, 2] = row_start, at, reason
                        flags += 1
                    row_start, reason, after_backslash = at + 1, -1, False
                line_start = at + 1
                line_quoted = quoted
            elif quoted:
                if at > 0 and _byte(data, at - 1) == _BACKSLASH:
                    if backslash and _is_escaped(data, at):
                        continue
                    after_backslash = not backslash
                quoted = False
                closed_at = at
                if after_backslash and at + 1 < len(data):
                    following = data[at + 1]
                    if following != separator and following != quote and following > _SPACE:
                        reason = MISESCAPED
            else:
                quoted = at == line_start or at == closed_at + 1 or _byte(data, at - 1) == separator
                if after_backslash and not quoted:
                    reason = MISESCAPED
    return count, line_start, line_quoted, flags


@inlined
def _byte(data: np.ndarray, at: int) -> int:
    return data[np.uint64(at)]  # An unsigned index spares numba's test for a negative one.


@inlined
def _is_keyword(
    data: np.ndarray, start: int, separator: int, quote: int, keywords: np.ndarray, at: int, stop: int
) -> bool:
    """Whether the cell at `start`, in a line that has its end, is one of `keywords[at:stop]`."""
    while at < stop:
        end = start
        while keywords[at] != _LF and keywords[at] == _LOWER[data[end]]:
            at += 1
            end += 1
        if keywords[at] == _LF:
            while data[end] == _SPACE and separator != _SPACE:
                end += 1
            if data[end] in (separator, quote) or data[end] == _LF or data[end] == _CR:
                return True
        while keywords[at] != _LF:
            at += 1
        at += 1
    return False


@inlined
def _is_escaped(data: np.ndarray, at: int) -> bool:
    start = at
    while start > 0 and data[start - 1] == _BACKSLASH:
        start -= 1
    return (at - start) % 2 == 1


@kernel
def _unescape(data: np.ndarray, separator: int, quote: int) -> None:
    """The text ends with a line end. What it loses in length becomes blank lines after that."""
    size = at = 0
    quoted, may_open = False, True
    while at < len(data):
        byte = data[at]
        if quoted and byte == _BACKSLASH and (data[at + 1] == quote or data[at + 1] == _BACKSLASH):
            at += 1
            byte = data[at]
            if byte == quote:
                data[size] = quote
                size += 1
        elif byte == quote:
            quoted, may_open = may_open and not quoted, quoted
        else:
            may_open = byte in (separator, _LF, _CR)
        data[size] = byte
        size += 1
        at += 1
    data[size:] = _LF
