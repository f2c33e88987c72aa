"""Where cells and rows end in delimited text, by the rules that pyarrow parses it with.

A quote opens a field only as its first byte, and inside quotes a doubled quote stands for one. Outside quotes
CR and LF each end a line. A line of nothing but spaces, tabs and separators is not a row.

Text is *simple* if quotes stand only around whole cells, with no line end, quote or escape inside, and every
line is empty or plainly a row. Bit masks cut such text, 64 bytes at a time. In any other, only the rows are
found here, quote by quote, and pyarrow cuts them into cells.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from streamclf.jit import borrowed, inlined, kernel, wide_address
from streamclf.reading.syntax import Syntax

_TAB, _LF, _CR, _SPACE, _BACKSLASH = b"\t\n\r \\"
_BOM_START = 0xEF
_LANES = 64
_LOWER = np.frombuffer(bytes(range(256)).lower(), np.uint8)
_ONE, _TOP = np.uint64(1), np.uint64(63)
# For each byte of a mask, the places of its set bits, counted from 1.
_PLACES = np.array(
    [sorted(range(1, 9), key=lambda at: ~bits >> (at - 1) & 1) for bits in range(256)], np.uint8
)

SPARE_EDGES = 10  # The first edge is 0, and eight are written at a time.
NOT_SIMPLE = -1

# A dialect is an int64 array, as one array is quick to hand to a kernel. After these three bytes come the
# places in it of the keywords with each first byte, and then the keywords, each ended by LF.
_SEPARATOR, _QUOTE, _ESCAPE, _BY_FIRST_BYTE = range(4)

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
    ends = np.empty(len(data) // 2 + SPARE_EDGES, np.uint32)  # A row takes two bytes or more.
    flagged = np.empty((64, 3), np.int32)
    while True:
        count, size, ends_quoted, flags = _find_rows(
            data, dialect_of(syntax, keywords), quoted, ends, flagged
        )
        if flags <= len(flagged):
            return Scanned(ends[1 : count + 1].view(np.int32), size, bool(ends_quoted), flagged[:flags])
        flagged = np.empty((flags, 3), np.int32)


def unescape(text: Any, syntax: Syntax) -> None:
    """Rewrite backslash escapes as doubled quotes, in place. pyarrow would also unescape outside quotes."""
    _unescape(np.frombuffer(text, np.uint8), *dialect_of(syntax)[:_ESCAPE].tolist())


@lru_cache(16)
def dialect_of(syntax: Syntax, keywords: frozenset[str] = frozenset()) -> np.ndarray:
    """All that the kernels need to know. LF stands for no quote or no escape, as it is looked for anyway."""
    words = sorted({word.encode().lower() + b"\n" for word in keywords if word and "\n" not in word})
    sizes = np.zeros(257, np.int64)
    for word in words:
        sizes[word[0] + 1] += len(word)
    marks = ord(syntax.separator), ord(syntax.quote or "\n"), _BACKSLASH if syntax.backslash else _LF
    return np.array([*marks, *np.cumsum(sizes) + _BY_FIRST_BYTE + len(sizes), *b"".join(words)], np.int64)


@inlined
def whole_lines(data: np.ndarray, size: int) -> int:
    """The offset just past the last line end in `data[:size]`."""
    while size and not _is_line_end(_byte(data, size - 1)):
        size -= 1
    return size


@inlined
def find_cells(data: np.ndarray, dialect: np.ndarray, width: int, edges: np.ndarray) -> tuple[int, int, bool]:
    """Cut whole lines into rows of `width` cells or, if that is 0, only into rows.

    `edges` (uint32) gets a 0 and then the offset just past the byte that ends each. Returns the number of
    rows or `NOT_SIMPLE`, the number of bytes beyond ASCII, and whether there are quotes.
    """
    separator, quote, escape = dialect[_SEPARATOR], dialect[_QUOTE], dialect[_ESCAPE]
    edges[0], count, rows, beyond_ascii = 0, 1, 0, 0
    # What the last byte of one block means for the first of the next.
    after_line = after_cell = _ONE
    after_quotes = in_quotes = faults = any_quotes = np.uint64(0)
    for block in range(0, len(data), _LANES):
        separators, lines, quotes, escapes, high = _masks(data, block, separator, quote, escape)
        breaks = separators | lines
        if quotes | in_quotes | after_quotes:
            inside = _running_parity(quotes) ^ -in_quotes  # From an opening quote to just before its mate.
            closing = quotes & ~inside
            faults |= quotes & inside & ~(breaks << _ONE | after_cell)
            faults |= (closing << _ONE | after_quotes) & ~breaks | (lines | escapes) & inside
            if faults:
                return NOT_SIMPLE, 0, True
            separators &= ~inside
            in_quotes, after_quotes, any_quotes = inside >> _TOP, closing >> _TOP, _ONE
        ends = lines & ~(
            lines << _ONE | after_line
        )  # Further line ends are part of the next row's first cell.
        after_line, after_cell = lines >> _TOP, breaks >> _TOP
        rows, beyond_ascii = rows + _count_bits(ends), beyond_ascii + _count_bits(high)
        if width:
            ends |= separators
            for at in range(0, _LANES, 8):
                bits = ends >> np.uint64(at) & np.uint64(0xFF)
                _store_eight(edges, count, _PLACES, bits, block + at)
                count += _count_bits(bits)
        else:
            while True:  # Written even if there is none, since a branch on that would be a coin toss.
                edges[np.uint64(count)] = block + 1 + _lowest(ends)
                count += ends != 0
                ends &= ends - _ONE
                if not ends:
                    break
    step = max(width, 1)
    if count != rows * step + 1:
        return NOT_SIMPLE, 0, False
    for row in range(rows):
        start, stop = (
            np.int64(edges[np.uint64(row * step)]),
            np.int64(edges[np.uint64(row * step + step)]) - 1,
        )
        if (
            not _is_line_end(_byte(data, stop))
            or _line_kind(data, _past_line_ends(data, start), stop, dialect) >= 0
        ):
            return NOT_SIMPLE, 0, False
    return rows, beyond_ascii, any_quotes != 0


@inlined
def column_cells(
    data: np.ndarray,
    dialect: np.ndarray,
    edges: np.ndarray,
    width: int,
    first: int,
    has_quotes: bool,
    starts: np.ndarray,
    ends: np.ndarray,
) -> None:
    """Fill `starts` and `ends` with the bounds, inside any quotes, of cell `first` and of those below it."""
    for k in range(len(starts)):
        at = np.uint64(first + k * width)
        starts[k], ends[k] = edges[at], edges[at + _ONE] - 1
    for k in range(0 if first % width else len(starts)):
        starts[k] = _past_line_ends(data, np.int64(starts[k]))
    quote = dialect[_QUOTE]
    for k in range(len(starts) if has_quotes else 0):
        is_quoted = data[starts[k]] == quote
        starts[k] += is_quoted
        ends[k] -= is_quoted


@inlined
def copy_beyond_ascii(data: np.ndarray, copied: np.ndarray, size: int) -> int:
    """Append each run of such bytes and the byte before it: enough to check UTF-8 and composed accents."""
    last = -2
    for block in range(0, len(data), _LANES):
        high = _masks(data, block, _LF, _LF, _LF)[4]
        while high:
            at = block + _lowest(high)
            high &= high - _ONE
            if at != last + 1:
                copied[size] = data[at - 1] if at else _LF
                size += 1
            copied[size] = data[at]
            size, last = size + 1, at
    return size


@kernel
def _find_rows(
    data: np.ndarray, dialect: np.ndarray, quoted: bool, ends: np.ndarray, flagged: np.ndarray
) -> tuple[int, int, bool, int]:
    data, dialect, ends = borrowed(data), borrowed(dialect), borrowed(ends)
    if not quoted:
        size = whole_lines(data, len(data))
        count = find_cells(data[:size], dialect, 0, ends)[0]
        if count != NOT_SIMPLE:
            return count, size, False, 0
    separator, quote, backslash = dialect[_SEPARATOR], dialect[_QUOTE], dialect[_ESCAPE] == _BACKSLASH
    count = flags = line_start = row_start = 0
    line_quoted = quoted
    reason = MULTILINE if quoted else -1
    after_backslash = False
    closed_at = -2
    for block in range(0, len(data), _LANES):
        _, lines, quotes, _, _ = _masks(data, block, separator, quote, _LF)
        special = lines | quotes
        while special:
            at = block + _lowest(special)
            special &= special - _ONE
            if _is_line_end(_byte(data, at)):
                if quoted:
                    reason = max(reason, MULTILINE)
                else:
                    if at > line_start:
                        kind = _line_kind(data, line_start, at, dialect)
                        reason = BLANK if kind == BLANK else max(reason, kind)
                        if kind != BLANK:
                            count += 1
                            ends[np.uint64(count)] = at + 1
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
def _line_kind(data: np.ndarray, first: int, stop: Any, dialect: np.ndarray) -> int:
    """`BLANK`, `KEYWORD`, or -1 for an ordinary row. The line end is at `stop`."""
    byte = _byte(data, first)
    while (byte == dialect[_SEPARATOR]) | (byte == _SPACE) | (byte == _TAB):
        first += 1
        byte = _byte(data, first)
    if first == stop:
        return BLANK
    if byte == _BOM_START and first + 3 < stop:
        first += 3
    first += _byte(data, first) == dialect[_QUOTE]
    initial = np.uint64(_BY_FIRST_BYTE + _LOWER[_byte(data, first)])
    return KEYWORD if _is_keyword(data, first, dialect, dialect[initial], dialect[initial + _ONE]) else -1


@inlined
def _is_keyword(data: np.ndarray, start: int, dialect: np.ndarray, at: int, stop: int) -> bool:
    """Whether the cell at `start`, in a line that has its end, is one of the words in `dialect[at:stop]`."""
    while at < stop:
        end = start
        while dialect[at] != _LF and dialect[at] == _LOWER[data[end]]:
            at += 1
            end += 1
        if dialect[at] == _LF:
            while data[end] == _SPACE and dialect[_SEPARATOR] != _SPACE:
                end += 1
            if data[end] == dialect[_SEPARATOR] or data[end] == dialect[_QUOTE] or _is_line_end(data[end]):
                return True
        while dialect[at] != _LF:
            at += 1
        at += 1
    return False


@inlined
def _byte(data: np.ndarray, at: Any) -> int:
    return data[np.uint64(at)]  # An unsigned index spares numba's test for a negative one.


@inlined
def _is_line_end(byte: int) -> bool:
    return (byte == _LF) | (byte == _CR)


@inlined
def _past_line_ends(data: np.ndarray, at: Any) -> int:
    while _is_line_end(_byte(data, at)):
        at += 1
    return at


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


@inlined
def _lowest(bits: np.uint64) -> Any:
    return np.int64(trailing_zeros(bits))


@inlined
def _running_parity(bits: np.uint64) -> np.uint64:
    for step in range(6):
        bits ^= bits << np.uint64(1 << step)
    return bits


@inlined
def _masks(data: np.ndarray, block: int, separator: int, quote: int, escape: int) -> Any:
    """Of the 64 bytes from `block`: separators, line ends, quotes, escapes and bytes beyond ASCII."""
    if block + _LANES <= len(data):
        separators, quotes = where(data, block, separator, 0xFF), where(data, block, quote, 0xFF)
        lines = where(data, block, _LF, 0xFF) | where(data, block, _CR, 0xFF)
        escapes, high = where(data, block, escape, 0xFF), where(data, block, 0x80, 0x80)
    else:
        separators = lines = quotes = escapes = high = np.uint64(0)
        for at in range(block, len(data)):
            byte, bit = _byte(data, at), np.uint64(at - block)
            separators |= np.uint64(byte == separator) << bit
            lines |= np.uint64(_is_line_end(byte)) << bit
            quotes |= np.uint64(byte == quote) << bit
            escapes |= np.uint64(byte == escape) << bit
            high |= np.uint64(byte >= 0x80) << bit
    return separators, lines, quotes & ~lines, escapes, high


def _splat(builder: Any, value: Any, kind: Any) -> Any:
    first = builder.insert_element(kind(None), builder.trunc(value, kind.element), ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), kind.count)(None))


@intrinsic
def where(typing_context: Any, data: Any, index: Any, value: Any, bits: Any) -> Any:
    """One bit for each of the 64 bytes from `data[index]`, set where `byte & bits == value`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.VectorType(ir.IntType(8), _LANES)
        block = builder.load(wide_address(context, builder, signature, arguments, kind, _LANES), align=1)
        value, bits = (_splat(builder, argument, kind) for argument in arguments[2:])
        return builder.bitcast(
            builder.icmp_unsigned("==", builder.and_(block, bits), value), ir.IntType(_LANES)
        )

    return types.uint64(data, types.intp, types.intp, types.intp), generate


@intrinsic
def _store_eight(typing_context: Any, edges: Any, index: Any, table: Any, line: Any, base: Any) -> Any:
    """`edges[index : index + 8] = table[line] + base`, from uint8 to uint32."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        narrow, wide = (ir.VectorType(ir.IntType(bits), 8) for bits in (8, 32))
        lines = builder.bitcast(
            context.make_array(table)(context, builder, arguments[2]).data, narrow.as_pointer()
        )
        places = builder.zext(builder.load(builder.gep(lines, [arguments[3]]), align=1), wide)
        address = wide_address(context, builder, signature, arguments, wide, 8)
        builder.store(builder.add(places, _splat(builder, arguments[4], wide)), address, align=4)

    return types.void(edges, types.intp, table, types.uint64, types.intp), generate


@intrinsic
def _count_bits(typing_context: Any, bits: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, _, arguments: builder.ctpop(arguments[0])
