"""JSON Lines: one object on each line.

pyarrow parses a piece with the types that a sample showed. It refuses a field that changes type, and does not
say which line is broken, so Python's parser takes over any piece that it refuses.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from streamclf.reading.layout import LineParser
from streamclf.reading.names import Fields, folded
from streamclf.reading.options import TrainedColumn

MOST_KEYS = 256  # A nested object with more different keys is a map, not a record.
_DEEPEST = 32  # What lies deeper is text.
_BLOCK_BYTES = 1 << 20  # Its parser's memory is reused at this size. A longer line may go to Python's.
_OBJECT = re.compile(r'\s*\{\s*(".*)?\}\s*')
_UNKNOWN, _TEXT = pa.null(), pa.string()


def is_json_lines(lines: Sequence[str]) -> bool:
    objects = sum(bool(_OBJECT.fullmatch(line)) for line in lines)
    return 2 * objects >= len(lines) > 0 and lines[0].lstrip().startswith("{")


@dataclass(frozen=True)
class JsonLines(LineParser):
    schema: pa.Schema

    @staticmethod
    def for_each(samples: Sequence[Sequence[str]], trained: Sequence[TrainedColumn]) -> list["JsonLines"]:
        """From each file's sample. They differ only where files spell a name in different letter cases."""
        by_file = [_by_key(row for row, _ in map(_decoded, lines) if row) for lines in samples]
        names: dict[str, str] = {}
        values: dict[str, list[Any]] = defaultdict(list)
        for members in by_file:
            for key, own in members.items():
                if key.strip() and key == _text(key):
                    names.setdefault(folded(key), key)
                    values[folded(key)] += own
        expected = _expected([(column.path, column.has_items) for column in trained if column.is_feature])
        if not names.keys().isdisjoint(map(folded, expected)):  # Writers leave out a field that is null.
            names |= {folded(key): key for key in expected if folded(key) not in names}
        likes = {folded(key): kind for key, kind in expected.items()}
        types = {name: _type_of(values[name], likes.get(name, _UNKNOWN)) for name in names}
        spellings = (names | {folded(key): key for key in reversed(members)} for members in by_file)
        return [JsonLines(pa.schema([(own[name], types[name]) for name in names])) for own in spellings]

    @property
    def fields(self) -> Fields:
        return tuple(name.strip() for name in self.schema.names)

    @property
    def suffix(self) -> str:
        return ".jsonl"

    def parse(self, text: pa.Buffer, rows: int, fields: Sequence[int]) -> tuple[list[Any], dict[int, str]]:
        import pyarrow.json

        wanted = pa.schema([self.schema.field(field) for field in fields])
        with suppress(pa.ArrowException):
            table = pyarrow.json.read_json(
                pa.BufferReader(text),
                pyarrow.json.ReadOptions(use_threads=False, block_size=_BLOCK_BYTES),
                pyarrow.json.ParseOptions(wanted, unexpected_field_behavior="ignore"),
            )
            if table.num_rows == rows:  # To pyarrow, a line may hold two objects or half of one.
                return table.columns, {}
        lines = text.to_pybytes().splitlines()
        decoded = [_decoded(line.decode()) for line in lines if line.strip(b" \t")]
        arrays = []
        for field in wanted:
            values = [row.get(field.name) for row, _ in decoded]
            kind = _type_of(values, field.type)
            arrays.append(pa.array(_conformed(values, kind), kind))
        return arrays, {row: fault for row, (_, fault) in enumerate(decoded) if fault}


def _decoded(line: str) -> tuple[dict[str, Any], str]:
    """The line's object, or else what is wrong with it."""
    try:
        row = json.loads(line.removeprefix("\ufeff"))
    except json.JSONDecodeError as error:
        return {}, f"not valid JSON at character {error.pos + 1}."
    except (ValueError, RecursionError):
        return {}, "the JSON is nested too deeply, or has a number that is too long."
    return (row, "") if type(row) is dict else ({}, "not a JSON object.")


def _expected(columns: Sequence[tuple[tuple[str, ...], bool]]) -> dict[str, pa.DataType]:
    """What a model's paths say of the types: which objects are records, and that any other is a map."""
    below = _by_key({path[0]: (path[1:], has_items)} for path, has_items in columns)
    return {
        key: pa.struct(_expected(own)) if own[0][0] else pa.map_(_TEXT, _UNKNOWN) if own[0][1] else _UNKNOWN
        for key, own in below.items()
    }


def _by_key(objects: Iterable[Mapping[str, Any]]) -> dict[str, list[Any]]:
    values = defaultdict(list)
    for each in objects:
        for key, value in each.items():
            values[key].append(value)
    return values


def _type_of(values: Iterable[Any], like: pa.DataType, depth: int = 0) -> pa.DataType:
    """The type, as near to `like` as may be, that holds the values as a CSV file would. Text holds any."""
    values = [value for value in values if value is not None]
    kinds = set(map(type, values))

    def mostly(kind: type) -> bool:
        return kind in kinds and depth < _DEEPEST and 2 * sum(type(v) is kind for v in values) >= len(values)

    if pa.types.is_struct(like) or (like != _TEXT and mostly(dict)):
        members = _by_key(value for value in values if type(value) is dict)
        if pa.types.is_map(like) or (len(members) > MOST_KEYS and not pa.types.is_struct(like)):
            cells = (cell for own in members.values() for cell in own)
            return pa.map_(_TEXT, _type_of(cells, getattr(like, "item_type", _UNKNOWN), _DEEPEST))
        likes = {own.name: own.type for own in like} if pa.types.is_struct(like) else {}
        keys = likes or [key for key in members if key == _text(key)]
        return pa.struct([(k, _type_of(members[k], likes.get(k, _UNKNOWN), depth + 1)) for k in keys])
    if pa.types.is_list(like) or mostly(list):
        items = (item for value in values for item in _listed(value))
        return pa.list_(_type_of(items, getattr(like, "value_type", _UNKNOWN), depth + 1))
    if not values:
        is_settled = _UNKNOWN not in (like, getattr(like, "item_type", None))
        return like if is_settled else _TEXT
    if like == _TEXT or not (kinds <= {int, float} or kinds == {bool}):
        return _TEXT
    if kinds == {bool}:
        return pa.bool_()
    whole = [value for value in values if type(value) is int]
    low, high = min(whole, default=0), max(whole, default=0)
    if float in kinds or like == pa.float64():
        return pa.float64() if max(-low, high) <= 2**53 else _TEXT
    if low >= 0 and high < 2**64 and (high >= 2**63 or like == pa.uint64()):
        return pa.uint64()
    return pa.int64() if low >= -(2**63) and high < 2**63 else _TEXT


def _conformed(values: Iterable[Any], kind: pa.DataType) -> list[Any]:
    if kind == _TEXT:
        return [value if value is None else _text(value) for value in values]
    if pa.types.is_list(kind):
        return [value if value is None else _conformed(_listed(value), kind.value_type) for value in values]
    if not pa.types.is_nested(kind):
        return list(values)
    objects = [value if type(value) is dict else {} for value in values]
    if pa.types.is_map(kind):
        return [[*zip(map(_text, o), _conformed(o.values(), kind.item_type), strict=True)] for o in objects]
    members = {own.name: _conformed([each.get(own.name) for each in objects], own.type) for own in kind}
    return [{key: own[row] for key, own in members.items()} for row in range(len(objects))]


def _listed(value: Any) -> list[Any]:
    return value if type(value) is list else [value]


def _text(value: Any) -> str:
    """An escape in JSON can spell half of a surrogate pair, which UTF-8 cannot hold."""
    text = value if type(value) is str else str(value) if type(value) is int else json.dumps(value)
    return text if text.isascii() else text.encode(errors="replace").decode()
