import numpy as np
import pandas as pd
import pytest

import streamclf
from streamclf import Spec, StreamclfError
from streamclf.features.roles import infer_roles
from streamclf.metrics.columns import QUANTILES
from streamclf.reading import Reading, open_source

ROWS = 40_000


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(0)
    site = random.zipf(1.5, ROWS) % 300
    click = random.random(ROWS) < np.where(site == 1, 0.4, 0.1)
    user = 2 * random.integers(6000, size=ROWS) + click
    return pd.DataFrame(
        {
            "id": [f"r{row}" for row in range(ROWS)],
            "click": click.astype(int),
            "day": [f"2024-03-{1 + row // 4000:02}" for row in range(ROWS)],
            "site": [f"s{each}" if each % 7 else None for each in site],
            'odd "\\name': random.integers(-50, 50, ROWS),
            "price": random.normal(click, 1),
            "paid": click + random.random(ROWS),
            "receipt": np.where(click, [f"x{row}" for row in range(ROWS)], None),
            "user": [f"u{each}" for each in user],
        }
    )


@pytest.fixture(scope="module")
def path(frame, tmp_path_factory):
    path = tmp_path_factory.mktemp("profile") / "log.csv"
    frame.to_csv(path, index=False)
    return path


@pytest.fixture(scope="module", params=["whole", "pieces", "parquet"])
def result(request, frame, path):
    if request.param == "parquet":
        frame.to_parquet(path := path.with_suffix(".parquet"))
    options = Reading(piece_bytes=1 << (30 if request.param == "whole" else 17))
    result = streamclf.profile(open_source([str(path)], options), Spec(label="click"))
    return result | {"of": {column["column"]: column for column in result["columns"]}}


def test_counts_match_pandas(result, frame):
    assert [each["rows"] for each in result["classes"]] == np.bincount(frame.click).tolist()
    for name, column in result["of"].items():
        assert column["missing"] == frame[name].isna().sum()
        assert column["distinct_exact"] == (frame[name].nunique() <= 8192)
        assert column["distinct"] == pytest.approx(
            frame[name].nunique(), 0 if column["distinct_exact"] else 0.04
        )
    levels, site = frame.groupby("site").click.agg(["size", "mean"]).nlargest(5, "size"), result["of"]["site"]
    found = [(level["value"], level["rows"], level["rate"]) for level in site["levels"][:5]]
    assert found == list(levels.itertuples())
    assert site["coverage"][2] == {"levels": 5, "share": levels["size"].sum() / ROWS}
    assert result["of"]["day"]["last"] == "2024-03-10T00:00:00"


@pytest.mark.parametrize(("name", "tolerance"), [('odd "\\name', 0), ("price", 0.004)])
def test_quantiles_match_numpy(result, frame, name, tolerance):
    column = result["of"][name]
    assert column["quantiles_exact"] == (not tolerance)
    for found, rows in [
        (column["quantiles"], frame),
        (column["quantiles_by_class"]["1"], frame[frame.click == 1]),
    ]:
        expected = np.quantile(rows[name], [0, *QUANTILES.values(), 1], method="inverted_cdf")
        np.testing.assert_allclose(list(found.values()), expected, tolerance)


def test_leaks_are_found_and_unique_columns_are_not_leaks(result):
    assert result["leaks"] == ["paid", "receipt", "user"]
    assert result["of"]["id"]["label_strength"] < 0.01


def test_a_unique_id_is_no_leak_of_a_very_rare_class(tmp_path):
    path = tmp_path / "rare.csv"
    path.write_text("id,y\n" + "".join(f"r{row},{int(row % 20_000 == 7)}\n" for row in range(100_000)))
    assert streamclf.profile(path, Spec(label="y"))["leaks"] == []


@pytest.mark.parametrize(
    "spec", [Spec(label="click"), Spec(label="click", positive="0", time="day", drop="paid")]
)
def test_a_written_spec_gives_the_same_roles(path, tmp_path, spec):
    streamclf.profile(path, spec, write_spec=tmp_path / "roles.toml")
    saved, sample = streamclf.load_spec(tmp_path / "roles.toml"), open_source([str(path)]).sample()
    assert "site" in saved.categorical
    assert infer_roles(sample, saved, "") == infer_roles(sample, spec, "")


def test_no_label_many_classes_and_flawed_rows(tmp_path):
    path = tmp_path / "flawed.csv"
    path.write_text("a,b,c\n" + "".join(f"k{row // 3},{row}.5,\n" for row in range(90)) + "short\n,inf,\n")
    reading = streamclf.Reading(skip_bad_rows=True)
    plain = streamclf.profile(path, reading=reading)
    assert (plain["rows"], plain["bad_rows"], plain["label"], plain["classes"]) == (91, 1, None, [])
    assert [(each["distinct"], each["unreadable"]) for each in plain["columns"]] == [(30, 0), (91, 1), (0, 0)]
    source = open_source([str(path)], Reading(skip_bad_rows=True, piece_bytes=100))
    many = streamclf.profile(source, Spec(label="a"), reading=reading)
    assert (len(many["classes"]), many["blank_labels"]) == (30, 1)
    assert many["columns"][1]["quantiles"] == plain["columns"][1]["quantiles"]
    with pytest.raises(StreamclfError, match="line 92"):
        streamclf.profile(path)


def test_mistakes(path):
    with pytest.raises(StreamclfError, match="Did you mean 'click'"):
        streamclf.profile(path, Spec(label="clik"))
    with pytest.raises(StreamclfError, match="also an input"):
        streamclf.profile(path, write_spec=path)


def test_formatted_numbers_are_profiled_as_the_plain_ones(tmp_path):
    amounts, found = pd.Series(range(900, 1200)), []
    for name, cells in {"plain": amounts, "formatted": amounts.map("${:,}".format)}.items():
        pd.DataFrame({"amount": cells, "site": "a"}).to_csv(tmp_path / name, sep="\t", index=False)
        found.append(streamclf.profile(tmp_path / name)["columns"][0])
    assert found[0]["quantiles"] == found[1]["quantiles"] and found[1]["quantiles"]["max"] == 1199
