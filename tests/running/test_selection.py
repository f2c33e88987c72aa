"""--sample, --since and --until."""

import numpy as np
import pytest

import streamclf
from streamclf import Reading, Running, StreamclfError

ROWS = 9600
TIMED = {"time": "time"}
SPAN = {"since": "2023-11-15T06:00", "until": "2023-11-16"}
IN_SPAN = range(1200, 4800)


@pytest.fixture
def frame(clicks):
    return clicks(ROWS, hours=48)


@pytest.fixture
def model(frame, train):
    return train(frame, roles=TIMED)


@pytest.mark.parametrize("size", [1, 1000, 5000, ROWS - 1, ROWS, 10 * ROWS])
def test_a_sample_has_its_size_however_the_input_is_cut(size, model, frame, write, in_pieces, predicted):
    reading = Reading(sample=size)
    whole = predicted(model, frame, reading=reading)
    assert len(whole) == min(size, ROWS)
    assert np.all(np.diff(whole.id) > 0)
    parts = [write(frame[:77], ".parquet"), write(frame[77:])]
    for data in (in_pieces(write(frame)), in_pieces(write(frame, ".csv.gz")), parts):
        assert predicted(model, data, reading=reading).equals(whole)


def test_a_sample_is_spread_over_the_input_by_seed(model, frame, predicted):
    one, other = (
        predicted(model, frame, reading=Reading(sample=960), running=Running(seed)).id for seed in (0, 1)
    )
    assert len(np.intersect1d(one, other)) < 200
    for groups in (one * 10 // ROWS, one % 10):
        np.testing.assert_allclose(np.bincount(groups), 96, atol=35)


@pytest.mark.parametrize(
    ("span", "rows"),
    [(SPAN, IN_SPAN), ({"since": SPAN["since"]}, range(1200, ROWS)), ({"until": SPAN["until"]}, range(4800))],
)
def test_a_span_includes_its_start_and_not_its_end(span, rows, model, frame, write, in_pieces, predicted):
    assert predicted(model, in_pieces(write(frame)), reading=Reading(**span)).id.tolist() == list(rows)


@pytest.mark.parametrize(
    "reading", [Reading(**SPAN), Reading(sample=2500, **SPAN)], ids=["span", "and sample"]
)
def test_selecting_is_like_a_file_of_the_selected_rows(
    reading, model, frame, write, in_pieces, train, predicted
):
    path = write(frame)
    chosen = frame.loc[predicted(model, path, reading=reading).id]
    assert len(chosen) == (reading.sample or len(IN_SPAN))
    assert chosen.id.isin(IN_SPAN).all()
    assert streamclf.evaluate(model, path, reading=reading) == streamclf.evaluate(model, write(chosen))
    selected, alone = train(in_pieces(path), roles=TIMED, reading=reading), train(chosen, roles=TIMED)
    assert predicted(selected, path).equals(predicted(alone, path))


def test_an_error_in_a_selected_row_names_its_line_in_the_file(model, frame, write):
    frame.loc[3000, "click"] = 2
    with pytest.raises(StreamclfError, match=r"line 3,?002"):
        streamclf.evaluate(model, write(frame), reading=Reading(**SPAN))


def test_a_malformed_row_is_counted_when_a_span_is_given(model, frame, write):
    path = write(frame)
    lines = path.read_text().splitlines()
    lines[3000] += ",extra"
    path.write_text("\n".join(lines))
    report = streamclf.evaluate(model, path, reading=Reading(skip_bad_rows=True, **SPAN))
    assert (report["rows"], report["bad_rows"]) == (len(IN_SPAN) - 1, 1)


@pytest.mark.parametrize(
    ("span", "message"),
    [
        ({"since": "2030-01-01"}, "in the span"),
        ({"since": "2030-01-01", "sample": 5}, "in the span"),
        ({"since": "2023-11-16", "until": "2023-11-15"}, "is not before"),
        ({"until": "teatime"}, "teatime"),
    ],
)
def test_a_useless_span_is_explained(span, message, model, frame, write, train):
    with pytest.raises(StreamclfError, match=message):
        train(frame, roles=TIMED, reading=Reading(**span))
    with pytest.raises(StreamclfError, match=message):
        streamclf.evaluate(model, write(frame), reading=Reading(**span))


def test_a_span_needs_a_time_column(clicks, train):
    with pytest.raises(StreamclfError, match="--time"):
        train(clicks(100), reading=Reading(**SPAN))
