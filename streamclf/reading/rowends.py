"""Where rows end in delimited text, by the rules that pyarrow parses it with.

A quote opens a field only as its first byte, and inside quotes a doubled quote stands for one. Outside quotes
CR and LF each end a line. A line of nothing but spaces and tabs is not a row, unless a tab is the separator.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from streamclf.jit import kernel

_TAB, _LF, _CR, _SPACE, _QUOTE = b'\t\n\r "'
_LANES = 64


def row_ends(text: Any, separator: str, quoted: bool = False) -> tuple[np.ndarray, int, bool]:
    """Scan a buffer that starts at the start of a line, inside quotes if `quoted`.

    Returns the offset just past each row, the offset just past the last whole line, and whether that is
    inside quotes.
    """
    data = np.frombuffer(text, np.uint8)
    data.flags.writeable = False  # One array type, so one compilation.
    ends = np.empty(len(data) // 2 + 1, np.int32)  # A row takes two bytes or more.
    count, scanned, quoted = _scan(data, ord(separator), quoted, ends)
    return ends[:count], scanned, bool(quoted)


@intrinsic
def _special_bytes(typing_context: Any, data: Any, index: Any) -> Any:
    """One bit for each of the 64 bytes from `data[index]`, set for a quote, CR or LF."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        lanes = ir.VectorType(ir.IntType(8), _LANES)
        block = builder.load(
            builder.bitcast(builder.gep(array.data, [arguments[1]]), lanes.as_pointer()), align=1
        )
        quote, cr, lf = (
            builder.icmp_unsigned("==", block, ir.Constant(lanes, [byte] * _LANES))
            for byte in (_QUOTE, _CR, _LF)
        )
        return builder.bitcast(builder.or_(quote, builder.or_(cr, lf)), ir.IntType(_LANES))

    return types.int64(data, types.intp), generate


@kernel
def _scan(data: np.ndarray, separator: int, quoted: bool, ends: np.ndarray) -> tuple[int, int, bool]:
    count = 0
    line_start = 0
    line_quoted = quoted
    closed_at = -2
    for block in range(0, len(data), _LANES):
        if block + _LANES <= len(data):
            special = _special_bytes(data, block)
        else:
            special = 0
            for at in range(block, len(data)):
                if data[at] == _QUOTE or data[at] == _CR or data[at] == _LF:
                    special |= 1 << (at - block)
        while special:
            at = block + trailing_zeros(special)
            special &= special - 1
            if data[at] != _QUOTE:
                if not quoted:
                    first = line_start
                    while data[first] != separator and (data[first] == _SPACE or data[first] == _TAB):
                        first += 1
                    if first < at:
                        ends[count] = at + 1
                        count += 1
                line_start = at + 1
                line_quoted = quoted
            elif quoted:
                quoted = False
                closed_at = at
            else:
                quoted = at == line_start or at == closed_at + 1 or data[at - 1] == separator
    return count, line_start, line_quoted
