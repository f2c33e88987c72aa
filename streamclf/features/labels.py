"""Labels: their canonical text, the classes that they make, and each row's class."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import Any

import numpy as np

from streamclf.errors import StreamclfError, suggestion
from streamclf.features.cells import Column, cell_text
from streamclf.features.levels import find_levels
from streamclf.features.rows import NO_LABEL, Rows
from streamclf.features.words import plain_number
from streamclf.reading.grammar import LITERAL, NO_MISSING_WORDS, is_missing

MAX_CLASSES = 1000
BLANK = -1
UNKNOWN = -2
LATE = -3  # In the place of the class of a row whose label may be incomplete.

# (negative, positive) pairs that mean the same, so that a model trained on one accepts the others.
USUAL_PAIRS = (("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes"), ("f", "t"), ("n", "y"))

_MAX_SPELLINGS = 4 * MAX_CLASSES
_AS_NAMED = NO_MISSING_WORDS | LITERAL  # For names that have been through their column's rules already.


def canonical_label(text: str, rules: int = 0) -> str:
    """The label trimmed and case-folded, a number in its plainest form, and "" for a missing one."""
    if is_missing(text, rules):
        return ""
    text = text.strip().casefold()
    return plain_number(text, rules) or (text if rules & LITERAL else unicodedata.normalize("NFC", text))


@lru_cache(maxsize=_MAX_SPELLINGS)
def label_token(name: str) -> int:
    """The key in `Rows.label_names` of a canonical label."""
    if not name:
        return NO_LABEL
    return int.from_bytes(blake2b(name.encode(errors="replace"), digest_size=4).digest(), "little") or 1


def encode_labels(array: Column, label_column: str, rules: int = 0) -> tuple[np.ndarray, dict[int, str]]:
    """The `label` and `label_names` of `Rows`."""
    levels = find_levels(array, _MAX_SPELLINGS)
    if levels is None:
        raise _too_many(label_column)
    names = [canonical_label(cell_text(levels.text, row), rules) for row in levels.examples.tolist()]
    label_names = {label_token(name): name for name in names if name}
    if len(label_names) > MAX_CLASSES:
        raise _too_many(label_column)
    return np.array([label_token(name) for name in names], np.uint32).take(levels.codes), label_names


def choose_classes(names: Iterable[str], positive: str | None, label_column: str) -> tuple[str, ...]:
    """Order the labels that were seen: (negative, positive) for two, and sorted for more.

    Unless `positive` says otherwise the later of two is the positive one, as it is in every usual pair.
    """
    classes = sorted({canonical_label(name, _AS_NAMED) for name in names} - {""}, key=label_order)
    if len(classes) > MAX_CLASSES:
        raise _too_many(label_column)
    if not classes:
        raise StreamclfError(
            f"The label {label_column!r} is blank in every row. Is --label the right column?"
        )
    if len(classes) == 1:
        raise StreamclfError(
            f"The label {label_column!r} has only one class, {classes[0]!r}. A classifier needs rows of two."
        )
    if positive is None:
        return tuple(classes)
    wanted = canonical_label(positive, NO_MISSING_WORDS)
    index = class_indices(classes).get(wanted)
    listed = ", ".join(map(repr, classes[:10])) + (", ..." if len(classes) > 10 else "")
    if index is None:
        raise StreamclfError(
            f"--positive {positive!r} is not a value of the label {label_column!r}, which has {listed}."
            + suggestion(wanted, classes)
        )
    if len(classes) > 2:
        raise StreamclfError(
            f"--positive needs a label with two classes, but {label_column!r} has {len(classes)}: {listed}."
        )
    return classes[1 - index], classes[index]


def stray_classes(column: Column, classes: Sequence[str], rules: int) -> list[str]:
    """The other classes, if two fill 99% of the column: a row of totals or a spreadsheet error makes one."""
    levels = find_levels(column, _MAX_SPELLINGS) if len(classes) > 2 else None
    if levels is None:
        return []
    counts: Counter[str] = Counter()
    for row, count in zip(levels.examples.tolist(), np.bincount(levels.codes).tolist(), strict=True):
        counts[canonical_label(cell_text(levels.text, row), rules)] += count
    del counts[""]
    main = dict(counts.most_common(2))
    if len(main) < 2 or sum(main.values()) < 0.99 * counts.total():
        return []
    return [name for name in classes if name not in main]


def spelt(classes: Sequence[str], written: Sequence[str]) -> tuple[str, ...]:
    """Each class in the letter case that it first has among `written`."""
    first = {text.strip().casefold(): text.strip() for text in reversed(written)}
    return tuple(first.get(name, name) for name in classes)


def class_codes(rows: Rows, classes: Sequence[str]) -> np.ndarray:
    """int16 (rows,): an index into `classes`, BLANK for a blank label or a bad row, or UNKNOWN."""
    if rows.label is None:
        raise ValueError("These rows were encoded without their labels.")
    indices = class_indices(classes)
    known = {key: indices[name] for key, name in rows.label_names.items() if name in indices}
    known[NO_LABEL] = BLANK
    if len(known) <= 8:  # A pass for each label beats a search whose branches are coin tosses.
        codes = np.full(len(rows), UNKNOWN, np.int16)
        for key, index in known.items():
            codes += (rows.label == key) * np.int16(index - UNKNOWN)
    else:
        keys = np.array(sorted(known), np.uint32)
        found = np.searchsorted(keys, rows.label, side="right") - 1
        codes = np.array([known[key] for key in keys.tolist()], np.int16)[found]
        codes[keys[found] != rows.label] = UNKNOWN
    codes[rows.bad] = BLANK
    return codes


def class_indices(classes: Sequence[str]) -> dict[str, int]:
    """From each label that is accepted for a class to its index."""
    indices = {name: index for index, name in enumerate(classes)}
    for no, yes in USUAL_PAIRS:
        if indices.keys() == {no, yes}:
            return {
                name: indices[own] for pair in USUAL_PAIRS for name, own in zip(pair, (no, yes), strict=True)
            }
    return indices


def label_order(name: str) -> tuple[bool, float, str]:
    """Numbers by value, so that 10 follows 9, and then text."""
    return (False, float(name), name) if plain_number(name) else (True, 0.0, name)


def _too_many(label_column: str) -> StreamclfError:
    return StreamclfError(
        f"The label {label_column!r} has more than {MAX_CLASSES:,} different values, which is too many to be "
        "classes. Is --label the right column?"
    )


def tally(rows: Rows, codes: np.ndarray) -> Counter[str]:
    """How many rows are used, and how many are left out for each reason. `entries` are those held."""
    masks = {"rows": codes >= 0, "positives": codes == 1, "bad_rows": rows.bad, "late_rows": codes == LATE}
    masks["blank_labels"] = (codes == BLANK) & ~rows.bad
    if rows.copy is not None:
        masks = {name: mask & ~rows.copy for name, mask in masks.items()}
    total: Callable[[np.ndarray], Any] = np.count_nonzero if rows.count is None else rows.count.dot
    return Counter({name: int(total(mask)) for name, mask in masks.items()} | {"entries": len(rows)})
