"""Past a limit of docs/limits.md, the refusal comes within a cap on memory and processor time."""

import json
import re
import struct
import zlib

import pytest

CAPS = {"DATA": 1_500_000_000, "CPU": 60}  # The time allows for compiling kernels.


def table(header, row, rows):
    return lambda: header + "\n" + "".join(row(n) + "\n" for n in range(rows))


SMALL = table("y,x", lambda n: f"{n % 2},{n / 7}", 100)
CASES = {
    "row length": (lambda: "y,x\n0,a\n1," + "a" * (40 << 20), "train", "16 MB"),
    "columns": (
        table("y," + ",".join(f"c{n}" for n in range(20_001)), lambda n: "1" + ",1" * 20_001, 2),
        "train",
        "20,000",
    ),
    "classes": (table("y,x", lambda n: f"k{n % 5000},{n % 7}", 20_000), "train", "1,?000"),
    "streamed classes": (table("y,x", lambda n: f"k{n % 101},{n % 7}", 2000), "train", "100"),
    "hash bits": (SMALL, "train -p bits=29", "28"),
    "grid": (
        SMALL,
        "tune --model linear "
        + " ".join(f"--grid {name}={','.join(map(str, range(1, 301)))}" for name in ("l1", "l2", "passes")),
        "1,000",
    ),
    "terms": (table("y,x", lambda n: f"{n // 3000 % 2},v{n % 3000}", 60_000), "train --model glm", "2,000"),
    "knn rows": (table("y,x", lambda n: f"{n % 2},0.{n % 9}", 1_000_001), "train --model knn", "1,000,000"),
}


@pytest.mark.parametrize("case", CASES)
def test_input_past_a_limit(start, refusal, tmp_path, case):
    text, command, limit = CASES[case]
    (tmp_path / "t.csv").write_text(text())
    arguments = *command.split(), "t.csv", "--label", "y", "--threads", 2, "-o", "m.model"
    assert re.search(limit, refusal(start(*arguments, caps=CAPS, cwd=tmp_path)))
    assert not (tmp_path / "m.model").exists()


def test_a_small_file_that_claims_a_huge_model(start, refusal, tmp_path):
    text = json.dumps({"header": {}, "arrays": {"a": {"dtype": "uint8", "shape": [9 * 10**9]}}}).encode()
    opening = b"\x89streamclf\r\n" + struct.pack("<II", 1, len(text)) + text
    (tmp_path / "m.model").write_bytes(opening + struct.pack("<I", zlib.crc32(opening)))
    assert "8 GB" in refusal(start("inspect", tmp_path / "m.model", caps=CAPS))
