import gzip
import random

import numpy as np
import pytest

from streamclf import StreamclfError
from tests.reading.readback import (
    HEADER,
    as_csv,
    awkward_rows,
    numbered_rows,
    opened,
    pieces_of,
    rows_of,
    written,
)


@pytest.mark.parametrize("seed", range(40))
def test_the_chosen_rows_are_those_that_were_written(tmp_path, seed):
    generator = random.Random(seed)
    rows, separator = awkward_rows(seed, 200, 3), generator.choice(",\t;")
    line_end = generator.choice(["\n", "\r\n", "\r", "\n\n", "\n \n"])
    text = as_csv([HEADER, *rows], lineterminator=line_end, delimiter=separator).removesuffix("\n")
    encoding = generator.choice(["utf-8", "utf-8", "utf-16"])
    path = written(tmp_path / "rows", generator.choice([bytes, gzip.compress])(text.encode(encoding)))
    start, share = 0, generator.choice([0, 0.05, 0.5, 1])
    for piece in pieces_of(
        opened(path, separator=separator, encoding=encoding, piece_bytes=generator.choice([50, 700, 1 << 20]))
    ):
        count = piece.count()
        chosen = np.flatnonzero([generator.random() < share for _ in range(count)])
        batch = piece.pick(HEADER[::-1], {count: chosen}.get)
        assert rows_of(batch) == [rows[start + row][::-1] for row in chosen]
        start += count
    assert start == len(rows)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_only_a_chosen_row_is_faulted_and_it_keeps_its_line(tmp_path, pack):
    rows = numbered_rows(400)
    rows[301].append("extra")
    path = written(tmp_path / "rows", pack(as_csv([HEADER, *rows]).encode()))

    def read(keep, **options):
        batches, start = [], 0
        for piece in pieces_of(opened(path, piece_bytes=1000, **options)):
            count = piece.count()
            chosen = np.flatnonzero(np.arange(start, start + count) % 2 == keep)
            batches.append(piece.pick(["id"], {count: chosen}.get))
            start += count
        return batches

    assert sum(batch.table.num_rows for batch in read(0)) == 200
    with pytest.raises(StreamclfError, match="line 303: expected 3 fields"):
        read(1)
    skipped = [batch.place(row) for batch in read(1, skip_bad_rows=True) for row in batch.malformed]
    assert skipped == [f"{path}, line 303"]


@pytest.mark.parametrize("piece_bytes", [1000, 1 << 20])
def test_an_open_quote_cannot_hide_rows_from_the_count(tmp_path, piece_bytes):
    text = as_csv([HEADER, *numbered_rows(400)]).replace("\n390,", '\n390,"')
    with pytest.raises(StreamclfError, match="line 392: a quote is opened"):
        sum(
            piece.count()
            for piece in pieces_of(
                opened(written(tmp_path / "rows", text), piece_bytes=piece_bytes, quote='"')
            )
        )
