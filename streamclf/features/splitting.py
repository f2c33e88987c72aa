"""Where a cell's items lie: the words of text, or the items of a list that is written out.

Saved models hold what they learned under these rules, so any change to them is a new model format.
"""

import unicodedata
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

import numpy as np
import pyarrow as pa

from streamclf.features.cells import text_array, text_bytes
from streamclf.features.items import offsets_of
from streamclf.features.segments import signed
from streamclf.features.words import COMMA, LOWER_CASE, SPACE, ZERO, is_digit, respelt, trimmed, word_at
from streamclf.jit import inlined, kernel

_PERCENT, _OPEN, _CLOSE, _QUOTE, _APOSTROPHE, _BACKSLASH, _A = b"%[]\"'\\a"
# Thai, Lao, Myanmar, Khmer, kana and Han. Each of their characters is a word, so word pairs are bigrams.
_UNSPACED = ((0x0E00, 0x0F00), (0x1000, 0x10A0), (0x1780, 0x1800), (0x3040, 0x3100), (0x3400, 0xA000))
_ACCENTS = range(0x0300, 0x0370)
_GROWTH = 4  # Folding gives at most so many bytes for each.


@dataclass(frozen=True)
class Spans:
    """Cell `r` has the items `offsets[r]:offsets[r + 1]`, and item `k` is `data[edges[k, 0]:edges[k, 1]]`."""

    offsets: np.ndarray  # int64 (rows + 1,)
    edges: np.ndarray  # uint32 (items, 2)
    data: np.ndarray  # uint8, read-only
    values: np.ndarray | None = None  # float32 (items,); of a map

    def __post_init__(self) -> None:
        self.data.flags.writeable = False  # As Arrow's may be. Kernels are compiled once for each kind.

    @property
    def counts(self) -> np.ndarray:
        return np.diff(self.offsets)

    def only(self, kept: np.ndarray) -> "Spans":
        if kept.all():
            return self
        values = None if self.values is None else self.values[kept]
        return Spans(offsets_of(kept)[self.offsets], self.edges[kept], self.data, values)

    def grouped(self, offsets: np.ndarray) -> "Spans":
        """With the cells `offsets[r]:offsets[r + 1]` joined into one."""
        return replace(self, offsets=self.offsets[offsets])

    def texts(self, first: int = 0, stop: int | None = None) -> list[str]:
        view = self.data.data
        return [str(view[start:end], errors="replace") for start, end in self.edges[first:stop].tolist()]

    def joined(self, separator: str) -> pa.Array:
        items = self.texts()
        return text_array(
            [separator.join(items[start:stop]) for start, stop in pairwise(self.offsets.tolist())]
        )

    def without_missing(self, rules: int) -> "Spans":
        """A cell whose only item is a word for a missing cell has none."""
        kept = np.ones(len(self.edges), np.bool_)
        _mark_missing(self.offsets, self.edges, self.data, rules, kept)
        return self.only(kept)


def whole_cells(text: pa.Array) -> Spans:
    """Each cell of what `as_text` returned as one item, without the spaces around it."""
    bounds = np.frombuffer(text.buffers()[1], np.uint32, len(text) + 1, 4 * text.offset)
    edges = np.column_stack([bounds[:-1], bounds[1:]]) - bounds[0]
    cells = Spans(np.arange(len(text) + 1), edges, np.frombuffer(text_bytes(text), np.uint8))
    _trim(cells.data, edges)
    return cells


def split_words(cells: Spans) -> Spans:
    """Runs of letters and digits, in lower case and without accents."""
    folded, bounds = np.empty(len(cells.data), np.uint8), cells.edges
    if not _fold_ascii(cells.data, folded):
        plain, bounds = cells.data.copy(), bounds.copy()
        _unescape(plain, bounds)
        folded = np.empty(_GROWTH * len(plain) + 8, np.uint8)
        table = _foldings() if plain.max() >= 0x80 else np.empty((0, 8), np.uint8)
        folded = folded[: _fold(plain, table, bounds, folded)]
    offsets, edges = np.zeros(len(bounds) + 1, np.int64), np.empty(len(folded) + len(bounds) + 2, np.uint32)
    _find_words(folded, bounds, offsets, edges)
    return Spans(offsets, edges[: 2 * offsets[-1]].reshape(-1, 2), folded).grouped(cells.offsets)


def split_items(cells: Spans, separator: str) -> Spans:
    """Of cells such as a|b|c or, whatever the separator, ["a", "b", "c"]."""
    offsets = np.zeros(len(cells.edges) + 1, np.int64)
    edges = np.empty((len(cells.data) // 2 + len(cells.edges) + 1, 2), np.uint32)
    _find_items(cells.data, cells.edges, ord(separator), offsets, edges)
    return Spans(offsets, edges[: offsets[-1]], cells.data).grouped(cells.offsets)


@cache
def _foldings() -> np.ndarray:
    """uint8 (2^16, 8): for each character, the length and then the bytes of what stands for it."""
    texts = [_folded(chr(code)).encode() for code in range(1 << 16)]
    rows = b"".join((bytes([len(text)]) + text).ljust(8, b"\0") for text in texts)
    return np.frombuffer(bytearray(rows), np.uint8).reshape(-1, 8)


def _folded(character: str) -> str:
    """A zero byte parts words."""
    code, category = ord(character), unicodedata.category(character)
    if code in _ACCENTS:
        return ""
    if category[0] not in "LMN" and category not in ("So", "Sc"):
        return "\0"
    if category[0] == "S" or any(low <= code < high for low, high in _UNSPACED):
        return f"\0{character}\0"
    bare = "".join(each for each in unicodedata.normalize("NFKD", character) if ord(each) not in _ACCENTS)
    folded = bare.casefold()
    return folded if len(folded) <= 2 and folded.isalnum() and len(folded.encode()) <= 4 else character


@inlined
def _folded_byte(byte: np.uint8) -> np.uint8:
    lower = np.uint8(byte | LOWER_CASE)
    is_letter, is_number = np.uint8(lower - _A) < np.uint8(26), np.uint8(byte - ZERO) < np.uint8(10)
    return lower if is_letter | is_number else np.uint8(0)


@kernel
def _fold_ascii(data: np.ndarray, folded: np.ndarray) -> bool:
    """Return whether that is all that the text needs."""
    odd = False
    for at in range(len(data)):
        folded[at] = _folded_byte(data[at])
        odd |= (data[at] >= np.uint8(0x80)) | (data[at] == np.uint8(_PERCENT))
    return not odd


@inlined
def _hex_digit(byte: int) -> int:
    letter = (byte | LOWER_CASE) - _A
    return byte - ZERO if is_digit(byte) else letter + 10 if 0 <= letter < 6 else -256


@kernel
def _unescape(data: np.ndarray, bounds: np.ndarray) -> None:
    """Decode a URL's %20 in place. A cell with a space in it is no URL."""
    for cell in range(len(bounds)):
        start, end = signed(bounds[cell, 0]), signed(bounds[cell, 1])
        at = start
        while at < end and data[at] != SPACE:
            at += 1
        if at < end:
            continue
        at = out = start
        while at < end:
            byte = -1
            if data[at] == _PERCENT and at + 2 < end:
                byte = 16 * _hex_digit(signed(data[at + 1])) + _hex_digit(signed(data[at + 2]))
            data[out] = byte if byte >= 0 else data[at]
            at, out = at + (3 if byte >= 0 else 1), out + 1
        bounds[cell, 1] = out


@kernel
def _fold(data: np.ndarray, table: np.ndarray, bounds: np.ndarray, folded: np.ndarray) -> int:
    """Move `bounds` to `folded`, and return its length. A character cut short is taken for a space."""
    out = 0
    for cell in range(len(bounds)):
        at, end = signed(bounds[cell, 0]), signed(bounds[cell, 1])
        bounds[cell, 0] = out
        while at < end:
            lead = data[np.uint64(at)]
            size = 1 if lead < 0xC0 else 2 + (lead >= 0xE0) + (lead >= 0xF0)
            if size == 1 or at + size > end:
                folded[np.uint64(out)] = _folded_byte(lead)
                at, out = at + 1, out + 1
                continue
            if size == 4:  # Emoji, and rare Han.
                folded[out] = folded[out + 5] = 0
                for k in range(4):
                    folded[out + 1 + k] = data[at + k]
                out += 6
            else:
                code = np.int64(lead) & (0x7F >> size)
                for k in range(1, size):
                    code = code << 6 | signed(data[at + k]) & 0x3F
                for k in range(table[code, 0]):
                    folded[out + k] = table[code, 1 + k]
                out += table[code, 0]
            at += size
        bounds[cell, 1] = out
    return out


@kernel
def _find_words(folded: np.ndarray, bounds: np.ndarray, offsets: np.ndarray, edges: np.ndarray) -> None:
    """Every place is written, and kept only at a word's edge, since a branch there would be mispredicted."""
    count = np.uint64(0)
    for cell in range(len(bounds)):
        within = False
        for at in range(np.uint64(bounds[cell, 0]), np.uint64(bounds[cell, 1])):
            edges[count] = at
            count += np.uint64((folded[at] != 0) != within)
            within = folded[at] != 0
        edges[count] = bounds[cell, 1]
        count += np.uint64(within)
        offsets[cell + 1] = count >> np.uint64(1)


@inlined
def _closing_quote(data: np.ndarray, at: int, end: int) -> int:
    quote = data[at]
    at += 1
    while at < end and data[at] != quote:
        at += 1 + (data[at] == _BACKSLASH)
    return min(at, end)


@kernel
def _find_items(
    data: np.ndarray, bounds: np.ndarray, separator: int, offsets: np.ndarray, edges: np.ndarray
) -> None:
    count = 0
    for cell in range(len(bounds)):
        at, end, mark = signed(bounds[cell, 0]), signed(bounds[cell, 1]), separator
        bracketed = end - at >= 2 and data[at] == _OPEN and data[end - 1] == _CLOSE
        if bracketed:
            at, end, mark = at + 1, end - 1, SPACE  # NumPy writes no commas.
            for k in range(at, end):
                mark = COMMA if data[k] == COMMA else mark
        while at < end:
            while at < end and data[np.uint64(at)] <= SPACE:
                at += 1
            stop = at
            if bracketed and at < end and (data[at] == _QUOTE or data[at] == _APOSTROPHE):
                at, stop = at + 1, _closing_quote(data, at, end)
            else:
                while stop < end and data[np.uint64(stop)] != mark:
                    stop += 1
            first, last = trimmed(data, at, stop)
            edges[count, 0], edges[count, 1] = first, last
            at, count = stop + 1, count + (last > first)
        offsets[cell + 1] = count


@kernel
def _trim(data: np.ndarray, edges: np.ndarray) -> None:
    for k in range(len(edges)):
        edges[k, 0], edges[k, 1] = trimmed(data, signed(edges[k, 0]), signed(edges[k, 1]))


@kernel
def _mark_missing(
    offsets: np.ndarray, edges: np.ndarray, data: np.ndarray, rules: int, kept: np.ndarray
) -> None:
    for row in range(len(offsets) - 1):
        if offsets[row + 1] - offsets[row] == 1:
            start, end = signed(edges[offsets[row], 0]), signed(edges[offsets[row], 1])
            kept[offsets[row]] = end - start > 8 or respelt(word_at(data, start, end), rules) != 0
