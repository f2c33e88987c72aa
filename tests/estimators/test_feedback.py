"""What a program is told: importances, progress and warnings."""

import warnings

import pytest

import streamclf
from streamclf.running.job import Status


def test_importances_follow_the_features_and_survive_saving(fitted, tmp_path):
    shares = dict(zip(fitted.feature_names_in_, fitted.feature_importances_, strict=True))
    assert sum(shares.values()) == pytest.approx(1)
    assert shares["price"] > shares["count"]
    fitted.save(tmp_path / "model")
    assert streamclf.load(tmp_path / "model").feature_importances_ == pytest.approx([*shares.values()])


@pytest.mark.parametrize("verbose", [False, True])
def test_a_bar_is_drawn_only_on_request(verbose, path, capsys):
    model = streamclf.LinearClassifier(label="click", bits=12, verbose=verbose).fit(path)
    out, err = capsys.readouterr()
    assert (out, "%|" in err, bool(err)) == ("", verbose, verbose)
    assert not hasattr(model, "feature_importances_")


def test_a_warning_points_at_the_callers_line(table):
    blank = table.assign(click=table.click.astype(str).mask(table.index == 7, "NA"))
    with pytest.warns(streamclf.StreamclfWarning, match="left out as blank") as caught:
        streamclf.LinearClassifier(label="click", bits=12).fit(blank)
    assert {each.filename for each in caught} == {__file__}


def test_a_status_is_no_warning():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        streamclf.Observer().note(Status("Resuming."))
    assert not caught


def test_repr_shows_only_what_was_set():
    assert repr(streamclf.EnsembleClassifier(effort="low")) == "EnsembleClassifier(effort='low')"
