"""A bad input gets a short message that names the place and the cause, and leaves no output."""

import gzip

import numpy as np
import pytest

EVERY = ("linear", "glm", "predict", "evaluate", "compare", "tune", "profile", "split", "weights")
FITTING = ("linear", "glm", "tune", "weights")
MEASURING = ("linear", "glm", "tune", "evaluate", "compare")


def ragged(data):
    return data.replace(b"\nr8,", b"\nr8,x,")


def text_for_a_number(data):
    return data + b"r,1,s1,1,cheap,1,30\n"


def relabelled(label):
    rows = b"".join(b"r%d,%d,s1,1,1.5,1,%d\n" % (at, label(at), at % 9) for at in range(3000))
    return lambda data: data[: data.index(b"\n") + 1] + rows


FAULTS = {  # What is done to the clean file, the commands that refuse it, and words of the message.
    "misspelt": (lambda data: data.replace(b"price", b"prize"), EVERY, ["bad.csv", "Did you mean 'prize'"]),
    "duplicate": (lambda data: data.replace(b"slot", b"site"), EVERY, ["bad.csv", "duplicate", "'site'"]),
    "empty": (lambda data: b"", EVERY, ["bad.csv", "empty"]),
    "too many fields": (ragged, EVERY, ["bad.csv, line 10", "found 8", "--skip-bad-rows"]),
    "too few fields": (lambda data: data + b"r,1\n", EVERY, ["bad.csv, line 242", "found 2"]),
    "text": (text_for_a_number, (*MEASURING, "predict", "weights"), ["bad.csv, line 242", "'cheap'"]),
    "truncated": (lambda data: gzip.compress(data)[:-40], EVERY, ["bad.csv", "truncated"]),
    "encoding": (lambda data: data.replace(b"r8,", b"\xe9,"), EVERY, ["bad.csv, line 10", "--encoding"]),
    "a picture": (lambda data: b"\x89PNG\r\n\x1a\n" + bytes(99), EVERY, ["bad.csv", "not a table"]),
    "too wide": (lambda data: b"a," * 20_001 + b"\n", EVERY, ["bad.csv", "20,000"]),
    "one class": (relabelled(lambda at: 0), FITTING, ["one class"]),
    "thousands of classes": (relabelled(lambda at: at), FITTING, ["'click'", "1,000"]),
}


def refusal(commands, line, out):
    result = commands.run(*line)
    assert (result.exit_code, result.stdout) == (1, ""), line
    assert not list(out.iterdir()), line
    message = result.stderr[result.stderr.index("Error: ") :]
    assert len(message.splitlines()) <= 2
    return message


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault(commands, tmp_path, out, fault):
    damage, names, words = FAULTS[fault]
    (tmp_path / "bad.csv").write_bytes(damage(commands.clean.read_bytes()))
    for name in names:
        message = refusal(commands, commands.lines(tmp_path / "bad.csv", out)[name], out)
        assert all(word in message for word in words), (name, message)


def test_skipped_rows_are_counted_and_keep_their_place(commands, tmp_path):
    (tmp_path / "bad.csv").write_bytes(text_for_a_number(ragged(commands.clean.read_bytes())))
    got = {
        name: commands.json(*line, "--skip-bad-rows")
        for name, line in commands.lines(tmp_path / "bad.csv", tmp_path).items()
    }
    assert {got[name]["bad_rows"] for name in ("linear", "glm", "predict", "evaluate", "compare")} == {2}
    assert np.flatnonzero(np.isnan(commands.probabilities(tmp_path / "predicted.csv"))).tolist() == [8, 240]


@pytest.mark.parametrize("name", MEASURING)
def test_a_negative_weight(commands, tmp_path, out, name):
    data = commands.write(tmp_path / "bad.csv", commands.rows())
    message = refusal(commands, (*commands.lines(data, out)[name], "--weight", "slot"), out)
    assert "bad.csv, line" in message
    assert "negative" in message


@pytest.mark.parametrize("name", ["predict", "evaluate", "compare"])
def test_a_damaged_or_foreign_model(commands, tmp_path, out, name):
    command, _, *rest = commands.lines(commands.clean, out)[name]
    for content in (commands.model.read_bytes()[:-50], commands.clean.read_bytes()):
        (tmp_path / "bad.model").write_bytes(content)
        assert "bad.model" in refusal(commands, (command, tmp_path / "bad.model", *rest), out)


@pytest.mark.parametrize("name", ["linear", "glm", "predict", "tune", "weights"])
def test_an_output_that_is_an_input(commands, tmp_path, out, name):
    data = commands.write(tmp_path / "data.csv", commands.rows())
    assert "data.csv" in refusal(commands, (*commands.lines(data, out)[name], "-o", data), out)
    assert data.read_bytes() == commands.clean.read_bytes()
