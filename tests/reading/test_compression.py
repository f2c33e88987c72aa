import bz2
import lzma
import zipfile

import pytest

from streamclf.errors import StreamclfError
from streamclf.reading.inflating import zstd
from tests.reading.readback import HEADER, all_rows, as_csv, numbered_rows, opened, written

ROWS = numbered_rows(300)
THIRDS = [as_csv(rows).encode() for rows in ([HEADER, *ROWS[:100]], ROWS[100:200], ROWS[200:])]


@pytest.mark.parametrize("pack", [bz2.compress, lzma.compress, zstd.compress])
@pytest.mark.parametrize("byte", [0, 20])
def test_a_damaged_later_stream_is_refused(tmp_path, pack, byte):
    streams = [bytearray(pack(third)) for third in THIRDS]
    streams[1][byte] ^= 0xFF
    with pytest.raises(StreamclfError, match="truncated or corrupt"):
        all_rows(opened(written(tmp_path / "t", b"".join(streams))))


@pytest.mark.parametrize("padding", [4, 200_000])
def test_xz_streams_may_be_padded(tmp_path, padding):
    data = b"".join(lzma.compress(third) + bytes(padding) for third in THIRDS)
    assert all_rows(opened(written(tmp_path / "t", data))) == ROWS


def test_zstd_with_the_longest_window(tmp_path):
    text = b"".join(THIRDS)
    frame = b"\x28\xb5\x2f\xfd\0" + bytes([(31 - 10) << 3])  # No content size, and a window of 2 GB.
    last_raw_block = (len(text) << 3 | 1).to_bytes(3, "little") + text
    assert all_rows(opened(written(tmp_path / "t", frame + last_raw_block))) == ROWS


def test_a_zip_member_in_the_current_folder(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("./a.csv", b"".join(THIRDS))
    assert all_rows(opened(tmp_path / "t.zip")) == ROWS
