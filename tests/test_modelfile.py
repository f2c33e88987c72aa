import json
import struct
import zlib

import numpy as np
import pyarrow as pa
import pytest

from streamclf import modelfile
from streamclf.errors import StreamclfError


@pytest.fixture
def path(tmp_path):
    return tmp_path / "clicks.model"


def table(size, filled):
    random = np.random.default_rng(0)
    return random.standard_normal(size, np.float32) * (random.random(size) < filled) + np.float32(0)


def by_the_docs(listing, *blocks, version=2):
    """A file with valid checksums, built from docs/model-format.md alone."""
    text = json.dumps({"header": {}, "arrays": listing}).encode()
    opening = b"\x89streamclf\r\n" + struct.pack("<II", version, len(text)) + text
    body = b"".join(struct.pack("<BI", encoding, len(stored)) + stored for encoding, stored in blocks)
    return (
        opening
        + struct.pack("<I", zlib.crc32(opening))
        + body
        + struct.pack("<I", zlib.crc32(opening + body))
    )


def test_round_trip(path):
    header = {"z": [1, 2.5, None, True], "a": {"naïve": "\udcff", "id": 2**70}, "rows": np.int64(3)}
    arrays = {
        "every encoding": np.concatenate(
            [table(300_000, filled) for filled in (0, 0.01, 0.01, 0.3, 0.3, 1, 1)]
        ),
        "transposed": np.arange(6, dtype=np.int16).reshape(2, 3).T,
        "big-endian": np.arange(3, dtype=">u8"),
        "scalar": np.array(2.5),
        "empty": np.zeros((0, 3), np.float32),
        "flags": np.array([True, False, True]),
        "special": np.array([-0.0, np.nan, np.inf]),
    }
    modelfile.write(path, header, arrays)
    read_header, read_arrays = modelfile.read(path)
    assert list(read_header.items()) == list(header.items())
    assert read_arrays.keys() == arrays.keys()
    for name, array in read_arrays.items():
        assert (array.shape, array.dtype) == (arrays[name].shape, np.dtype(arrays[name].dtype.name))
        assert array.tobytes() == arrays[name].astype(array.dtype).tobytes()
        assert array.flags.writeable and array.flags.aligned and array.flags.c_contiguous


def test_url():
    modelfile.write("memory://round-trip.model", {}, {"a": table(1000, 1)})
    np.testing.assert_array_equal(modelfile.read("memory://round-trip.model")[1]["a"], table(1000, 1))


def test_same_content_gives_the_same_bytes(path):
    a, b = table(6000, 0.1).reshape(2, -1), np.arange(5)
    modelfile.write(path, {}, {"a": a, "b": b})
    first = path.read_bytes()
    modelfile.write(path, {}, {"b": b.astype(">i8"), "a": np.asfortranarray(a)})
    assert path.read_bytes() == first


def test_a_sparse_table_is_small(path):
    modelfile.write(path, {}, {"weights": table(2_000_000, 0.001)})
    assert path.stat().st_size < 30_000


def test_the_documented_layout_is_read(path):
    path.write_bytes(by_the_docs({"a": {"dtype": "uint16", "shape": [2]}}, (1, b"\x01\x00\x00\x01")))
    assert modelfile.read(path)[1]["a"].tolist() == [1, 256]


def test_every_cut_and_every_changed_byte_is_refused(path):
    modelfile.write(path, {"a": 1}, {str(filled): table(100, filled) for filled in (0, 0.03, 0.3, 1)})
    whole = path.read_bytes()
    cuts = [whole[:at] for at in range(len(whole))]
    changes = [whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :] for at in range(len(whole))]
    for content in [*cuts, *changes, whole + b"\0"]:
        path.write_bytes(content)
        with pytest.raises(StreamclfError, match=r"clicks\.model"):
            modelfile.read(path)


def declaring(dtype, shape, *blocks):
    return by_the_docs({"a": {"dtype": dtype, "shape": shape}}, *blocks)


REFUSED = {
    "foreign": (b"id,click\n1,0\n", "not a streamclf model"),
    "newer": (by_the_docs({}, version=3), "version 3.*Upgrade"),
    "truncated": (by_the_docs({})[:-1], "truncated"),
    "huge": (declaring("float32", [2_000_000_001]), "limit of 8 GB"),
    "huge but empty": (declaring("float32", [0, 2**80]), "damaged"),
    "objects": (declaring("object", [1], (0, b"")), "damaged"),
    "negative": (declaring("int8", [-1]), "damaged"),
    "fraction": (declaring("int8", [1.5]), "damaged"),
    "no mapping": (by_the_docs([1]), "damaged"),
    "bool": (declaring("bool", [1], (1, b"\2")), "damaged"),
    "short block": (declaring("int8", [999], (2, pa.compress(bytes(998), "lz4", asbytes=True))), "damaged"),
    "long block": (declaring("int8", [999], (3, pa.compress(bytes(1000), "zstd", asbytes=True))), "damaged"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refusals(path, case):
    content, message = REFUSED[case]
    path.write_bytes(content)
    with pytest.raises(StreamclfError, match=message):
        modelfile.read(path)


def test_missing_file(path):
    for name in (path, "memory://missing.model"):
        with pytest.raises(StreamclfError, match="no such file"):
            modelfile.read(name)


def test_what_could_not_be_read_is_not_written(path):
    with pytest.raises(TypeError, match="only numbers"):
        modelfile.write(path, {}, {"a": np.array(["text"])})
    with pytest.raises(StreamclfError, match="limit of 8 GB"):
        modelfile.write(path, {}, {"a": np.broadcast_to(0.0, 2**30)})
    assert not path.exists()


def test_take():
    arrays = {"a": np.zeros((2, 3), np.float32)}
    assert modelfile.take(arrays, "a", np.float32, (None, 3)) is arrays["a"]
    for wanted in [("b", "f4", (2, 3)), ("a", "f8", (2, 3)), ("a", "f4", (None,)), ("a", "f4", (None, 0))]:
        with pytest.raises(StreamclfError, match="damaged"):
            modelfile.take(arrays, *wanted)
