"""However its cells are written, and wherever in the file, a table gives the model of the clean one."""

import uuid
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import streamclf
from streamclf import Reading, Spec
from streamclf.errors import StreamclfError
from streamclf.features.encoder import Encoder
from streamclf.features.roles import spec_text
from streamclf.reading import open_source, table_source
from streamclf.running.inputs import Input
from streamclf.running.job import Observer, Running
from streamclf.running.roles import roles_of
from streamclf.running.sampling import spread_sample
from streamclf.running.scheduler import Threads

Y = Spec(label="y")
START = np.datetime64("2024-01-01T00:00:00")


class Notes(Observer):
    def __init__(self):
        self.text = ""

    def note(self, message):
        self.text += message


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(rows=600):
    random = np.random.default_rng(0)
    x = random.normal(size=rows).round(3)
    y = (random.logistic(size=rows) < 2 * x).astype(int)
    return pd.DataFrame({"y": y, "x": x, "n": np.exp(7 + x).round().astype(int)})


def saved(frame, name="t.csv", **options):
    frame.to_csv(name, index=False, **options)
    return name


def roles(data, spec=Y, **reading):
    with Input.open(data, spec, Reading(**reading), Running()) as opened:
        return roles_of(opened, spec)


def encoded(own, data, precision=np.float64):
    source = table_source(data) if isinstance(data, pa.Table) else open_source([data])
    return Encoder(own, precision, labelled=False).encode(source.sample())


def assert_same(left, right):
    np.testing.assert_array_equal(left.tokens, right.tokens)
    np.testing.assert_allclose(left.numbers, right.numbers, rtol=1e-12)


def european(cells, form):
    return cells.map(form.format).str.translate(str.maketrans(".,", ",."))


WRITINGS = {
    "thousands": lambda t: (t.assign(n=t.n.map("{:,}".format)), "\t"),
    "currency and percent": lambda t: (
        t.assign(n=t.n.map("${:,.2f}".format), x=t.x.map("{:.1%}".format)),
        ",",
    ),
    "european": lambda t: (t.assign(n=european(t.n, "{:,}"), x=european(t.x, "{}")), ";"),
    "english with semicolons": lambda t: (t.assign(n=t.n.map("{:,}".format)), ";"),
}


@pytest.mark.parametrize("writing", WRITINGS)
def test_either_file_may_be_the_formatted_one(writing):
    frame, separator = WRITINGS[writing](table())
    clean, other = saved(table()), saved(frame, "other.csv", sep=separator)
    expected = encoded(roles(clean), clean)
    for trained, scored in [(clean, other), (other, clean), (other, other)]:
        assert_same(encoded(roles(trained), scored), expected)
    for row in range(8):  # No row needs the others.
        alone = saved(frame[row : row + 1], "row.csv", sep=separator)
        assert_same(encoded(roles(clean), alone), expected.take(np.array([row])))


def test_read_makes_no_fraction_of_thousands():
    frame = table().assign(n=lambda t: t.n.map("{:,}".format)).drop(columns="x")
    assert streamclf.read(saved(frame, sep="\t")).n.compute().tolist() == frame.n.tolist()


def test_a_released_model_reads_cells_as_it_did():
    model = streamclf.Model.load(Path(__file__).parents[1] / "formats" / "v1" / "glm.model")
    frame = pd.DataFrame({"site": ["", "\\N"], "slot": 1, "price": ["1,834", "2,000"]})
    rows = encoded(model.roles, saved(frame, sep="\t"))
    assert rows.numbers[:, 0].tolist() == [1.834, 2] and rows.tokens[0, 0] != rows.tokens[1, 0]
    assert encoded(model.roles, saved(frame)).numbers[:, 0].tolist() == [1834, 2000]
    with pytest.raises(StreamclfError, match="is not a number"):
        encoded(model.roles, saved(frame.assign(price="$5")))


def test_the_sample_is_from_all_over_and_the_same_in_any_format():
    frame = table(70_000).assign(row=np.arange(70_000))
    frame["x"] = frame.x.astype(str).mask(frame.row < 25_000, "None")
    frame.to_parquet("t.parquet", row_group_size=9000)
    parts = [saved(frame[:30_001], "a.csv.gz"), saved(frame[30_001:], "b.csv")]
    inputs = [[saved(frame)], [saved(frame, "t.csv.gz", compression={"method": "gzip", "compresslevel": 1})]]
    sources = [open_source(p, Reading(piece_bytes=200_000)) for p in [*inputs, parts, ["t.parquet"]]]
    drawn = [spread_sample(each, Threads(2)).table["row"].cast(pa.int64()).to_pylist() for each in sources]
    assert all(each == drawn[0] for each in drawn) and drawn[0] == sorted(drawn[0]) and drawn[0][-1] > 68_000
    found = [roles(each) for each in sources]
    assert all(each == found[0] for each in found) and (found[0].numeric, found[0].id) == (("x",), "row")


def test_an_id_that_recurs_only_further_down_is_a_feature():
    frame = table(75_000).assign(customer_id=[f"C{n * 7919 % 25_000}" for n in range(75_000)])
    assert roles(saved(frame)).categorical == ("customer_id",)


@pytest.mark.parametrize("kind", ["glm", "linear"])
@pytest.mark.parametrize("column", ["x", "n"])
def test_odd_words_are_missing_numbers(kind, column):
    frame, notes = table().astype({column: str}), Notes()
    blank, odd = (
        saved(frame.assign(**{column: frame[column].mask(frame.index % 50 == 0, w)}), f"{len(w)}.csv")
        for w in ("", "?")
    )
    model = streamclf.train(odd, Y, kind, observer=notes)
    np.testing.assert_array_equal(
        encoded(model.roles, odd).numbers,
        encoded(roles(blank), blank).numbers if kind == "linear" else encoded(model.roles, blank).numbers,
    )
    assert model.roles.categorical == () and "'?'" in "".join(model.roles.notes())
    assert kind != "glm" or f"{column!r} has text in 12 of its cells" in notes.text
    with pytest.raises(StreamclfError, match=r"'\?' in the numeric column"):
        streamclf.train(odd, replace(Y, numeric=(column,)), kind)


def test_a_word_first_seen_in_prediction_is_missing_and_reported():
    model, notes = streamclf.train(saved(table()), Y, "glm"), Notes()
    streamclf.predict(model, saved(pd.DataFrame({"x": ["?", ""], "n": 900})), "p.csv", observer=notes)
    assert pd.read_csv("p.csv").probability.nunique() == 1 and "'x' has text in 1 of" in notes.text


def test_evaluation_reads_a_weight_that_training_never_saw_and_reports_words():
    frame, notes = table().astype({"x": str}), Notes()
    model = streamclf.train(saved(frame), Y, "glm")
    frame.loc[3, "x"] = "?"
    losses = [
        streamclf.evaluate(model, saved(frame.assign(w=w)), weight="w", observer=notes)["log_loss"]
        for w in (frame.n, frame.n.map("{:,}".format))
    ]
    assert losses[0] == losses[1] and "'x' has text in 1 of" in notes.text


def test_missing_words_are_stored_in_the_model():
    frame = table().assign(y=["EU", "NA", "null"] * 200)
    frame.loc[:9, "n"] = -999
    assert "'NA' or 'null'" in roles(saved(frame)).notes()[0]
    streamclf.train(saved(frame), Y, "glm", reading=Reading(missing=("-999", "not known")), output="m")
    model = streamclf.Model.load("m")
    assert model.classes == ("eu", "na", "null")
    later = pa.table({"n": [-999.0, 3.0], "x": ["not known", "1"]})
    assert np.isnan(encoded(model.roles, later).numbers).tolist() == [[True, True], [False, False]]


def test_a_large_offset_is_taken_off_before_float32():
    frame = table()
    data = saved(frame.assign(x=1.7e9 + 20 * frame.x))
    assert np.corrcoef(encoded(roles(data), data, np.float32).numbers[:, 0], frame.x)[0, 1] > 0.999999


def test_typed_columns_are_read_as_their_csv():
    frame = table(60)
    frame["band"] = pd.cut(frame.x, 4)
    frame["month"] = pd.period_range("2020-01", periods=5, freq="M").repeat(12)
    keys = [uuid.UUID(int=2**100 + row % 3) for row in range(60)]
    typed = pa.Table.from_pandas(frame).append_column("k", pa.array([key.bytes for key in keys], pa.uuid()))
    typed = typed.append_column("view", pa.array(["a", "b"] * 30, pa.string_view()))
    text = saved(frame.assign(k=keys, view=["a", "b"] * 30))
    assert roles(table_source(typed)) == roles(text) and len(roles(text).categorical) == 4
    assert_same(encoded(roles(text), typed), encoded(roles(text), text))
    pq.write_table(typed.drop_columns(["band", "k", "view"]), "t.parquet")
    assert_same(encoded(roles("t.parquet"), "t.parquet"), encoded(roles("t.parquet"), text))


def test_durations_are_seconds_in_any_unit():
    seconds = pa.table({"y": [0, 1, 0], "dwell": pa.array([5, 90, None], pa.duration("s"))})
    millis = seconds.set_column(1, "dwell", seconds["dwell"].cast(pa.duration("ms")))
    own = roles(table_source(seconds))
    assert_same(encoded(own, millis), encoded(own, seconds))
    assert encoded(own, millis).numbers[:2, 0].tolist() == [5, 90]


@pytest.mark.parametrize("spec", [Y, replace(Y, categorical=("t",))])
@pytest.mark.parametrize(("zone", "written"), [("Z", "00:00:00Z"), ("+05:30", "05:30:00+0530")])
def test_zones_that_are_offsets(spec, zone, written):
    typed = pa.table({"y": [0, 1], "t": pa.array([0, None], pa.timestamp("s", zone))})
    own = roles(table_source(typed), spec)
    assert_same(encoded(own, typed), encoded(own, pa.table({"t": [f"1970-01-01 {written}", ""]})))


def log(rows=600):
    random = np.random.default_rng(1)
    shown = START + np.sort(random.integers(0, 10**6, rows))
    return table(rows).assign(shown=shown, signup=shown - 86_400 * random.integers(0, 900, rows))


def test_a_file_in_time_order_is_a_timed_log():
    frame = log()
    frame.loc[::40, "shown"] -= pd.Timedelta(days=5)
    for rows in (frame, frame[::-1]):
        own = roles(saved(rows))
        assert own.time == "shown" and "--time none" in dict(own.reasons)["shown"]
    assert Encoder(own).number_names == ("x", "n", "signup", "signup.age")
    ages = (frame.shown - frame.signup).dt.total_seconds() / 86_400
    np.testing.assert_allclose(encoded(own, saved(frame)).numbers[:, -1], ages)
    untimed = roles(saved(frame), replace(Y, time="none"))
    assert (untimed.time, untimed.dates, untimed.ages) == (None, ("shown", "signup"), ())
    assert roles(saved(frame.rename(columns={"signup": "none"})), replace(Y, time="none")).time == "none"


def test_other_orders_are_not_timed():
    frame = log()
    for rows in (frame.sort_values("x"), frame.assign(shown=START), pd.concat([frame[::2], frame[1::2]])):
        assert roles(saved(rows)).time is None


def test_an_exact_model_follows_a_date_in_any_order():
    frame = table().sort_values("x")
    frame = frame.assign(day=START + 86_400 * (100 * frame.x.to_numpy()).astype(int)).drop(columns=["x", "n"])
    fits = [streamclf.train(saved(rows), Y, "glm") for rows in (frame, frame.sort_index())]
    slopes = [
        next(row["estimate"] for row in fit.training["coefficients"] if row["term"] == "day") for fit in fits
    ]
    assert slopes[0] == pytest.approx(slopes[1]) == pytest.approx(0.02, rel=0.2)


LABELS = {
    "rate": lambda random: random.beta(1, 9, 2000).round(2),
    "few rates": lambda random: random.integers(0, 5, 2000) / 4,
    "clicks": lambda random: random.poisson(0.8, 2000),
    "visits": lambda random: random.poisson(5, 2000),
    "digits": lambda random: random.integers(0, 10, 2000),
    "ratings": lambda random: random.choice(5, 2000, p=[0.6, 0.25, 0.1, 0.04, 0.01]) + 1,
    "half stars": lambda random: random.integers(1, 11, 2000) / 2,
    "many classes": lambda random: random.integers(0, 300, 2000),
}


@pytest.mark.parametrize("name", LABELS)
def test_rates_and_counts_are_classes_only_if_declared(name):
    data = saved(table(2000).assign(y=LABELS[name](np.random.default_rng(0))))
    if name in list(LABELS)[:4]:
        with pytest.raises(StreamclfError, match=r"t.csv: the label 'y' .* not a class.* --categorical y"):
            roles(data)
    else:
        assert roles(data).label == "y"
    assert roles(data, Y.overridden_by(Spec(categorical=("y",)))).label == "y"


def test_a_written_spec_keeps_the_group_and_the_time_setting():
    data, spec = saved(log()), replace(Y, group="n", time="none")
    Path("s.toml").write_text(spec_text(roles(data, spec), spec))
    again = roles(data, streamclf.load_spec("s.toml"))
    assert again == roles(data, spec) and (again.group, again.time) == ("n", None)
