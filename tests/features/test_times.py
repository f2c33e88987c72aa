import random
from datetime import UTC, date, datetime, timedelta

import pyarrow as pa
import pytest

from streamclf.errors import StreamclfError
from streamclf.features.rows import NO_TIME
from streamclf.features.times import UNREADABLE, check_time_format, parse_instant, read_times

MORNING = int(datetime(2014, 10, 21, 9, tzinfo=UTC).timestamp())


def parse_times(cells, time_format):
    times = read_times(cells, time_format)
    return times.per_row(times.instants)


@pytest.mark.parametrize("count", [50, 5000])
@pytest.mark.parametrize(
    ("written", "time_format"),
    [
        ("%Y-%m-%dT%H:%M:%S", "iso"),
        ("%Y-%m-%d", "ISO"),
        ("%y%m%d%H", "YYMMDDHH"),
        ("%d/%m/%Y %H:%M", "%d/%m/%Y"),
        ("%m/%d/%Y %I:%M:%S %p", "%m/%d/%Y"),
        ("%a, %d %B %Y %I.%M %p", "%a, %d %B %Y %I.%M %p"),
        ("%d/%b/%Y:%H:%M:%S.%f +0000", "%d/%b/%Y:%T.%f %z"),
    ],
)
def test_patterns_agree_with_strptime(written, time_format, count):
    draw = random.Random(count)
    moments = [datetime(1969, 1, 1) + timedelta(seconds=draw.randrange(3 * 10**9)) for _ in range(count)]
    cells = [moment.strftime(written) for moment in moments]
    expected = [datetime.strptime(cell, written).replace(tzinfo=UTC).timestamp() for cell in cells]
    assert parse_times(pa.array(cells), time_format).tolist() == expected


@pytest.mark.parametrize(
    ("cell", "ahead"),
    [
        ("2014-10-21T09:00:00.123Z", 0),
        (" 2014-10-21 09:00:00 UTC", 0),
        ("2014-10-21T14:30+05:30", 19_800),
        ("2014-10-21 05:30:00-0330", -12_600),
        ("2014-10-21 11:00:00+02", 7200),
    ],
)
def test_a_zone_moves_the_instant_but_not_the_clock(cell, ahead):
    times = read_times(pa.array([cell]), "iso")
    assert (times.instants[0], times.clocks[0]) == (MORNING, MORNING + ahead)


def test_typed_times_keep_their_own_clock():
    array = pa.array([None, MORNING * 1000 + 999], pa.timestamp("ms", "+02:00"))
    times = read_times(array.dictionary_encode(), "YYMMDDHH")
    assert times.instants.tolist() == [NO_TIME, MORNING]
    assert times.clocks.tolist() == [NO_TIME, MORNING + 7200]
    for kind in (pa.date32(), pa.date64()):
        assert parse_times(pa.array([date(2014, 10, 21)], kind), "iso") == MORNING - 9 * 3600


def test_numbers_as_times():
    for cells in (["14102109", "NA"], ["14102109.0", ""], [14102109, None], [14102109.0, float("nan")]):
        assert parse_times(pa.array(cells), "YYMMDDHH").tolist() == [MORNING, NO_TIME]
    epochs = [f"{MORNING}.5", f"{MORNING}123", f"{MORNING}123456", f"{MORNING}123456789", ""]
    assert parse_times(pa.array(epochs), "epoch").tolist() == [MORNING] * 4 + [NO_TIME]


@pytest.mark.parametrize(
    ("cell", "time_format"),
    [
        *(
            (cell, "iso")
            for cell in ["2014-13-01", "2100-02-29", "2014-04-31", "2014-10-21 24:00", "2014-10-21x"]
        ),
        *((cell, "YYMMDDHH") for cell in ["1410210", "141021000", "14102124"]),
        *((cell, "epoch") for cell in ["soon", "inf", "1e30"]),
        ("1 Foo 2014", "%d %b %Y"),
    ],
)
def test_unreadable_times(cell, time_format):
    assert parse_times(pa.array(["", cell]), time_format).tolist() == [NO_TIME, UNREADABLE]


@pytest.mark.parametrize("time_format", ["%Y-%Q", "dd/mm/yyyy", "%Y%", ""])
def test_formats_that_make_no_sense(time_format):
    with pytest.raises(StreamclfError, match="--time-format"):
        check_time_format(time_format)


def test_instants_on_the_command_line():
    assert {parse_instant(text) for text in ["2014-10-21T09:00", "14102109", str(MORNING)]} == {MORNING}
    assert parse_instant("2014-10-21") == parse_instant("20141021") == MORNING - 9 * 3600
    for text in ["", "true", "yesterday", "14133199", "21/10/2014"]:
        with pytest.raises(StreamclfError, match="is not a time"):
            parse_instant(text)
