"""The cell scanner and pyarrow give the same rows, or the same error. `make fuzz` runs this for longer."""

import gzip
import os
import random
import time
from dataclasses import replace
from itertools import count

import numpy as np
import pytest

from streamclf.errors import StreamclfError
from streamclf.features import inplace
from streamclf.features.encoder import Encoder
from streamclf.features.notation import Notation
from streamclf.features.roles import Roles
from streamclf.reading import Piece, Reading, open_source
from streamclf.reading.scanner import row_ends
from streamclf.reading.spans import TextPiece
from streamclf.reading.syntax import Syntax

FUZZ_SECONDS = float(os.environ.get("FUZZ_SECONDS", 0))
WORDS = [
    "a",
    "b7",
    "85f751fd",
    "NA",
    "True",
    " x ",
    "",
    "",
    "1.50",
    "007",
    "-0",
    "café",
    "日本",
    "long " * 30,
]
NUMBERS = ["0", "-3", "1.5", "", "NA", "1e-3", "-0.123456789", "12345678901234567890", " 4", "inf"]
CELLS = {
    "y": ["0", "1", "1.0", ""],
    "id": ["1", "22", "a long one, this", ""],
    "a": [*WORDS, "x,y", "x;y", "\\"],
    "b": WORDS,
    "n": [*NUMBERS, "1,234.5"],
    "k": [*NUMBERS, "many"],
    "t": ["2024-03-01", "2024-03-02T10:30", ""],
    "w": ["1", "0.5", "2"],
}
DAMAGE = [
    *(
        b'"',
        b'""',
        b'\\"',
        b"\\",
        b",",
        b";",
        b"\t",
        b" ",
        b"\n",
        b"\r",
        b"\r\n",
        b"\n\n",
        b"\n,,,\n",
        b"\n \n",
    ),
    *(b"\0", b"\xff", b"\xc3", b"\xa9", b"e\xcc\x81", b"\xef\xbb\xbf", b"-", b"word", b"\nTotal", b"x" * 700),
]


def in_turn(function, items):
    return list(map(function, items))


def random_text(rng, names):
    separator, line_end = rng.choice(",,;\t|"), rng.choice(["\n", "\n", "\r\n", "\r"])
    quoting = rng.choice([0, 0, 0.3, 1])
    choices = {name: [c for c in CELLS[name] if quoting or separator not in c] for name in names}

    def line(cells):
        written = (f'"{c}"' if separator in c or rng.random() < quoting else c for c in cells)
        return (separator.join(written) + line_end).encode()

    header, rows = line(names), rng.choice([1, 5, 40, 300, 700])
    body = b"".join(line([rng.choice(choices[name]) for name in names]) for _ in range(rows))
    for _ in range(rng.choice([0, 0, 1, 1, 3])):
        at = rng.randrange(len(body) + 1)
        if rng.random() < 0.4:  # Where a quote or a header could be meant.
            at = body.find(rng.choice([separator, line_end[-1]]).encode(), at) + 1
        body = body[:at] + rng.choice([*DAMAGE, b"", header]) + body[at + rng.choice([0, 0, 1]) :]
    return header + (body.rstrip(b"\r\n") if rng.random() < 0.3 else body), separator


def random_encoder(rng, names):
    def some(*wanted):
        return tuple(name for name in wanted if name in names and rng.random() < 0.8)

    categorical, numeric, times = some("a", "b", "day"), some("n"), some("t")
    roles = Roles(
        "y",
        categorical=categorical,
        numeric=numeric,
        integer=some("k"),
        times=tuple((name, "iso") for name in times),
        time=next(iter(times), None),
        dates=times * rng.randrange(2),
        weight=next(iter(some("w")), None),
        group=next(iter(some("b")), None),
        user=categorical * rng.randrange(2),
        strict=numeric * (rng.random() < 0.2),
        offsets=tuple((name, 1000.0) for name in numeric),
        notation=rng.choice([Notation(), Notation(), Notation(per_file=True), Notation(missing=("b7",))]),
    )
    precision, keep = rng.choice([np.float32, np.float64]), some("id", "a") * rng.randrange(2)
    return Encoder(roles, precision, labelled=rng.random() < 0.8, keep=keep)


def outcome(read, piece, encoder):
    try:
        rows = read(piece, encoder)
    except StreamclfError as error:
        return str(error)
    assert all(array.flags.c_contiguous for array in rows.arrays.values())
    arrays = {name: (array.dtype, array.shape, array.tobytes()) for name, array in rows.arrays.items()}
    cells = rows.cells and (rows.cells.table.schema, rows.cells.table.to_pydict(), rows.cells.style)
    return arrays, rows.label_names, dict(rows.words), cells


def random_pieces(rng, folder, names):
    text, separator = random_text(rng, names)
    name, written = ("rows.csv.gz", gzip.compress(text, 1)) if rng.random() < 0.2 else ("rows.csv", text)
    for copy in range(rng.choice([1, 1, 2, 3])):
        day = folder / f"day={rng.choice(['monday', 'tuesday'])}"
        day.mkdir(exist_ok=True)
        (day / f"{copy}{name}").write_bytes(written)
    reading = Reading(
        separator=separator,
        quote=rng.choice([None, None, '"', '\\"', "none"]),
        skip_bad_rows=rng.random() < 0.3,
        piece_bytes=rng.choice([3000, 1 << 20]),
    )
    try:
        source = open_source([str(folder)], reading)
        pieces = [piece for part in source.parts(in_turn) for piece in part.pieces()]
        if index := source.slice_index(in_turn):
            slices = np.arange(-(-index.rows // 256))
            pieces += [index.take(slices[::2]), index.heads(slices)]
    except StreamclfError:  # Refused before either way of reading is tried.
        return [], reading
    return pieces, reading


@pytest.fixture
def scanned(monkeypatch):
    """For each piece that the scanner is offered, whether it takes it."""
    taken, encode_text = [], Encoder.encode_text

    def noting(encoder, texts):
        rows = encode_text(encoder, texts)
        taken.append(rows is not None)
        return rows

    monkeypatch.setattr(Encoder, "encode_text", noting)
    return taken


def test_the_scanner_and_pyarrow_agree(tmp_path_factory, monkeypatch, scanned):
    first = int(os.environ.get("FUZZ_SEED", time.time() * 1000 if FUZZ_SECONDS else 0))
    deadline, errors = None, 0
    for seed in count(first):
        rng = random.Random(seed)
        monkeypatch.setattr(inplace, "STRETCH_BYTES", rng.choice([500, 4000, 1 << 18]))
        monkeypatch.setattr(inplace, "STRETCH_ROWS", 1)
        names = ["y", *rng.sample(list(CELLS)[1:], rng.choice([0, 1, 3, 7, 7]))]
        rng.shuffle(names)
        pieces, reading = random_pieces(rng, tmp_path_factory.mktemp(f"{seed}-"), names)
        encoder = replace(random_encoder(rng, [*names, "day"]), skip_bad_rows=reading.skip_bad_rows)
        for piece in pieces:
            expected = outcome(Piece.rows, piece, encoder)
            assert outcome(TextPiece.rows, piece, encoder) == expected, f"FUZZ_SEED={seed}"
            errors += isinstance(expected, str)
        deadline = deadline or time.monotonic() + FUZZ_SECONDS  # From when the kernels are compiled.
        if seed - first >= 200 and time.monotonic() > deadline:
            break
    print(f"{seed - first} inputs, {len(scanned)} pieces, {sum(scanned)} scanned, {errors} errors")
    assert sum(scanned) > len(scanned) / 3 and not all(scanned) and errors


@pytest.mark.parametrize(
    ("row", "is_simple"),
    [
        (b"1,x\n", True),
        (b'"1","x,y"\r\n', True),
        (b'1,""\r\n\r\n', True),
        ("1,café\n".encode(), True),
        (b'1,"x""y"\n', False),
        (b'1,"x\ny"\n', False),
        (b'1,5" disk\n', False),
        ("1,cafe\u0301\n".encode(), False),
    ],
)
def test_what_the_scanner_takes(tmp_path, scanned, row, is_simple):
    (tmp_path / "rows.csv").write_bytes(b"y,a\n" + (b"0,z\n" * 9 + row) * 50)
    (piece,) = open_source([str(tmp_path / "rows.csv")]).parts(in_turn)
    assert len(piece.rows(Encoder(Roles("y", categorical=("a",))))) == 500
    assert scanned == [is_simple]


def test_results_grow_when_later_rows_are_unlike_the_first(tmp_path, scanned):
    rows = [f"0,{'x' * 100},,"] * 4000 + [f"1,,é{n},{n}" for n in range(40_000)]
    (tmp_path / "rows.csv").write_text("\n".join(["y,a,id,n", *rows]), "utf-8")
    (piece,) = open_source([str(tmp_path / "rows.csv")]).parts(in_turn)
    encoder = Encoder(Roles("y", categorical=("a",), numeric=("n",)), keep=("id",))
    assert outcome(TextPiece.rows, piece, encoder) == outcome(Piece.rows, piece, encoder)
    assert scanned == [True]


def test_rows_end_alike_by_masks_and_quote_by_quote():
    """A blank line makes any text one that is not simple."""
    for seed in range(300):
        rng = random.Random(seed)
        text, separator = random_text(rng, ["y", "a"])
        syntax, text = Syntax(separator, backslash=rng.random() < 0.3), text[:2000]
        plain, slow = (
            row_ends(start + text, syntax, keywords=frozenset({"total"})) for start in (b"\n\n", b" \n")
        )
        assert (plain.ends.tolist(), plain.size, plain.quoted) == (slow.ends.tolist(), slow.size, slow.quoted)
        assert plain.flagged.tolist() == slow.flagged[1:].tolist()
