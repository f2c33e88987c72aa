import pickle
import random

import numpy as np
import pytest

from streamclf.reading import SLICE_ROWS, scanning
from tests.reading.readback import (
    HEADER,
    as_csv,
    awkward_rows,
    numbered_rows,
    opened,
    rows_of,
    serial,
    written,
)


@pytest.mark.parametrize("seed", range(12))
def test_slices_are_counted_across_files(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(scanning, "_WAVE_ROWS", 300)
    monkeypatch.setattr(scanning, "_LOCAL_READ_BYTES", 16 << seed)
    generator = random.Random(seed)
    rows = awkward_rows(seed, generator.choice([1024, 1025, 1500]), 3)
    cuts = [0, *sorted(generator.choices([0, 1, 256, 257, 300, 700, 1024], k=seed % 5)), len(rows)]
    for at in range(len(cuts) - 1):
        order = generator.choice([[0, 1, 2], [2, 0, 1]])
        table = [[row[field] for field in order] for row in [HEADER, *rows[cuts[at] : cuts[at + 1]]]]
        text = as_csv(table, lineterminator=generator.choice(["\n", "\r\n", "\n\n", "\n \n"]))
        written(tmp_path / f"part-{at}", text.removesuffix("\n"))
    index = opened(tmp_path, piece_bytes=generator.choice([100, 1 << 20])).slice_index(serial)
    assert index.rows == len(rows)
    count = -(-len(rows) // SLICE_ROWS)
    for size in range(count + 1):
        slices = np.array(sorted(generator.sample(range(count), size)), np.int64)
        piece = pickle.loads(pickle.dumps(index.take(slices)))
        expected = [row for at in slices for row in rows[at * SLICE_ROWS : (at + 1) * SLICE_ROWS]]
        assert rows_of(piece.read(HEADER)) == expected
        assert piece.read([]).table.num_rows == len(expected)
        assert rows_of(index.heads(slices).read(HEADER)) == [rows[at * SLICE_ROWS] for at in slices]
    assert piece.share == pytest.approx(1)


def test_a_row_of_scattered_slices_knows_its_file_and_line(tmp_path):
    first = written(tmp_path / "1.csv", as_csv([HEADER, *numbered_rows(600)]))
    second = written(tmp_path / "2.csv", as_csv([HEADER, *numbered_rows(600)], lineterminator="\r\n"))
    batch = opened(first, second).slice_index(serial).take(np.array([0, 2, 4])).read(["id"])
    assert [batch.place(row) for row in (0, 256, 344, 512)] == [
        f"{first}, line 2",
        f"{first}, line 514",
        f"{second}, line 2",
        f"{second}, line 426",
    ]


def test_a_file_is_scanned_once_and_only_if_needed(tmp_path):
    scans = []

    def counting(function, items):
        scans.append(len(items))
        return serial(function, items)

    path = written(tmp_path / "t", as_csv([HEADER, *numbered_rows(5000)]))
    assert len(opened(path).parts(counting)) == 1
    assert not scans
    source = opened(path, piece_bytes=1000)
    parts = source.parts(counting)
    index = source.slice_index(counting)
    assert len(scans) == 1
    assert scans[0] > 1
    assert len(pickle.dumps(parts[0])) < 2500
    assert len(pickle.dumps(index.take(np.arange(0, 20, 2)))) < 2500
