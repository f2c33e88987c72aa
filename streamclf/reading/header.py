"""Telling a header from a title above it and from the data below it, given the first records of a file."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from streamclf.reading.grammar import MISSING_WORDS, is_number

Record = list[str]

_MAX_TITLE_LINES = 30
_NO_EVIDENCE = {"none", "inf", "-inf", "?", "-", "unknown", "missing", "", *map(str.casefold, MISSING_WORDS)}
_RULE = re.compile(r"[-=:+_ ]*")
_PLACEHOLDER = re.compile(r"(\w|_c|col|column|var|field|unnamed:)?[ _]?\d*|\w", re.IGNORECASE)


def usual_width(records: Sequence[Record]) -> int:
    """The commonest number of fields. A tie goes to the first seen, unless that is one: a title."""
    counts = Counter(map(len, records))
    return max(counts, key=lambda width: (counts[width], width > 1))


def find_header(records: Sequence[Record], names: Sequence[str]) -> tuple[int, bool]:
    """The number of title records, and whether the record after them is a header rather than data."""
    width = usual_width(records)
    top = records[: _MAX_TITLE_LINES + 1]
    first = next((at for at, record in enumerate(top) if len(record) == width and not _is_padded(record)), 0)
    below = [record for record in records[first + 1 :] if len(record) == width]
    if len(below) > 1 and _is_subheader(below[0], below[1:]):
        below = below[1:]
    is_header = _is_header(records[first], below, names)
    if first == 0:
        return 0, is_header
    above = records[first - 1]
    # R writes no name over its row names, and some programs end every row but the header with a separator.
    if len(above) == width - 1 > 1 and not _is_padded(above):
        plainly_header = is_header and _names_over_numbers(records[first], below) > 0
        if not plainly_header and _is_header(above, [], names):
            return first - 1, True
    if is_header and all(_may_be_title(record, width) for record in records[:first]):
        return first, True
    # What stands above is too full for a title, so it is a header or a row that does not fit the rest.
    start = next((at for at in range(first) if _filled(records[at]) > 1 or is_number(records[at][0])), first)
    return start, _is_header(records[start], below if start == first else [], names)


def header_lines(records: Sequence[Record], label: str | None) -> tuple[int, int]:
    """Given the records from a header's first line on: which line has the names, and how many there are.

    The others hold units, descriptions, placeholders such as X1, or a rule of dashes.
    """
    count = 1
    while count < min(len(records) - 1, 3) and _is_subheader(records[count], records[count + 1 :]):
        count += 1

    def merit(at: int) -> tuple[bool, ...]:
        names = [cell.strip().casefold() for cell in records[at]]
        distinct = len(set(names)) == len(names) and not any(map(_RULE.fullmatch, names[1:]))
        placeholders = all(map(_PLACEHOLDER.fullmatch, names)) and any(name[-1:].isdigit() for name in names)
        has_label = label is not None and label.strip().casefold() in names
        return has_label, distinct and (at == 0 or bool(names[0])), at == 0 or distinct, not placeholders

    return max(range(count), key=merit), count


def _is_subheader(record: Record, below: Sequence[Record]) -> bool:
    below = [other for other in below if len(other) == len(record) and other != record]
    cells = [cell.strip() for cell in record]
    if not below or any(map(is_number, cells)):
        return False
    if all(map(_RULE.fullmatch, cells)):
        return len(cells) > 1 and "-" in "".join(cells).replace("=", "-")
    # A word over numbers could be an odd cell in a row of data, whose other cells then look like the rest.
    recurring = sum(
        tells(cell) and any(row[at].strip() == cell for row in below) for at, cell in enumerate(cells)
    )
    return len(cells) > 1 and _names_over_numbers(record, below) > recurring + _like_values(record, below)


def _like_values(record: Record, below: Sequence[Record]) -> int:
    """How many cells have digits where some value below them has, as ids and dates do."""

    def outline(cell: str) -> str:
        return re.sub(r"\d+", "0", cell.strip())

    return sum(
        "0" in outline(cell) and any(outline(row[at]) == outline(cell) for row in below[:50])
        for at, cell in enumerate(record)
    )


def _is_header(record: Record, below: Sequence[Record], names: Sequence[str]) -> bool:
    cells = [cell.strip() for cell in record]
    known = {name.casefold() for name in names}
    if 2 * sum(cell.casefold() in known for cell in cells) > len(cells):
        return True
    below = [other for other in below if other != record]  # Files joined with `cat` repeat their header.
    numbers = [cell for cell in cells if is_number(cell)]
    named = _names_over_numbers(record, below)
    if named and not numbers:
        return True
    recurring = sum(
        any(other[at].strip() == cell for other in below)
        for at, cell in enumerate(cells)
        if cell and not is_number(cell)
    )
    if not numbers:
        if any(cell.casefold() in known for cell in cells):
            return 2 * recurring <= len(cells)
        if names and _like_values(record, below):
            return False
        # A name may turn up once among its own values, but a label or a category does so again and again.
        repeats = (sum(row[at].strip() == cell for row in below) for at, cell in enumerate(cells) if cell)
        return 2 * recurring <= len(cells) and max(repeats, default=0) < (1 if names else 3)
    # Numbers can be names too: years, pixels, the 0, 1, 2 that pandas gives.
    counting = all(number.isdecimal() and len(number) < 9 for number in numbers) and all(
        int(left) < int(right) for left, right in pairwise(numbers)
    )
    if named:
        return counting or named >= len(numbers)
    if len(numbers) == _filled(record):
        return len(numbers) > 2 and numbers == [str(at) for at in range(len(numbers))]
    return counting and not recurring and len(below) >= 20 and not names


def _names_over_numbers(record: Record, below: Sequence[Record]) -> int:
    """How many cells are words at the top of a column of numbers."""
    count = 0
    for at, cell in enumerate(record):
        if tells(cell) and not is_number(cell):
            values = filter(tells, (other[at] for other in below[:50]))
            count += is_number(next(values, "")) and all(map(is_number, values))
    return count


def _may_be_title(record: Record, width: int) -> bool:
    return record[0].startswith("#") or _filled(record) <= max(3, width // 2)


def _is_padded(record: Record) -> bool:
    """A spreadsheet fills its title and the empty lines under it with separators."""
    if len(record) == 1 or _filled(record[1:]) or is_number(record[0]):
        return False
    return len(record) > 2 or not record[0] or " " in record[0].strip() or record[0] == "sep="


def _filled(record: Record) -> int:
    return sum(bool(cell.strip()) for cell in record)


def tells(cell: str) -> bool:
    return cell.strip().casefold() not in _NO_EVIDENCE
