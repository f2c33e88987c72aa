"""Training reads compressed text from a plain copy, where there is room for one."""

import gzip
import shutil

import pytest

from streamclf import Running, Spec, StreamclfError, train
from streamclf.reading import open_source
from streamclf.reading.spill import Spill

ROWS = [f"{n % 3 % 2},v{n % 97}\n" for n in range(25_000)]


def in_turn(function, items):
    return list(map(function, items))


def write(path, rows):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(gzip.compress("".join(["y,a\n", *rows]).encode(), 1))
    return str(path)


def test_copies_give_the_same_cells_and_leave_the_files_as_they_were(tmp_path):
    for day in (1, 2):
        write(tmp_path / f"day={day}" / "rows.csv.gz", ROWS[day::2])
    source, spill = open_source([str(tmp_path)]), Spill(None)

    def cells():
        pieces = (piece for part in source.parts(in_turn) for piece in part.pieces())
        return [row for piece in pieces for row in piece.read(source.columns).table.to_pylist()]

    before = cells(), list(source.files)
    source.inflate(spill)
    assert source.slice_index(in_turn).rows == len(ROWS) - 1
    assert (cells(), source.files) == before
    spill.remove()


def test_no_copy_is_kept_if_it_would_take_half_of_the_room(tmp_path, monkeypatch):
    source, spill = open_source([write(tmp_path / "rows.csv.gz", ROWS)]), Spill(str(tmp_path))
    usage = shutil.disk_usage(tmp_path)._replace(free=100_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    source.inflate(spill)
    assert source.slice_index(in_turn) is None
    assert not spill.folder.exists()


def test_an_error_names_the_compressed_file_and_the_copy_is_removed(tmp_path):
    path = write(tmp_path / "data" / "rows.csv.gz", [*ROWS, "1,a,b\n", *ROWS[:50]])
    with pytest.raises(StreamclfError, match=r"rows\.csv\.gz, line 25002: expected 2 fields"):
        train(path, Spec(label="y"), "linear", running=Running(temp_dir=str(tmp_path)))
    assert [each.name for each in tmp_path.iterdir()] == ["data"]
