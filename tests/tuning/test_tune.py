import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner
from sklearn.metrics import log_loss

import streamclf
from streamclf import Reading, Running, Spec, StreamclfError
from streamclf.cli.group import group
from streamclf.features.rows import Rows
from streamclf.models.kinds import KINDS, parameters_for
from streamclf.reading.tables import TableSource
from streamclf.tuning.candidates import list_candidates
from streamclf.tuning.folds import forward, stratified
from streamclf.tuning.spaces import SPACES, default_candidates

SPEC = Spec(label="y", weight="w")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    random, folder = np.random.default_rng(0), tmp_path_factory.mktemp("tune")
    site = random.integers(8, size=3000)
    y = (random.random(3000) < 0.1 + 0.6 * (site < 3)).astype(int)
    frame = pd.DataFrame({"y": y, "site": [f"s{n}" for n in site], "x": random.random(3000), "w": 1 + 2 * y})
    frame[:2000].to_csv(folder / "a.csv", index=False)
    frame[2000:].to_csv(folder / "b.csv", index=False)
    return folder / "a.csv", folder / "b.csv"


def test_scores_are_weighted_and_the_best_is_refitted_on_both_files(files, tmp_path):
    grid, output = {"l2": [1e4, 1]}, tmp_path / "m"
    result = streamclf.tune(files[0], SPEC, "linear", grid=grid, validation=files[1], output=output)
    scored = pd.read_csv(files[1])
    for each in result["candidates"]:
        model = streamclf.LinearClassifier(spec=SPEC, **each["parameters"]).fit(files[0])
        expected = log_loss(scored.y, model.predict_proba(files[1]), sample_weight=scored.w)
        assert each["mean"] == pytest.approx(expected, abs=2e-3)
    assert result["best"] == {"l2": 1.0}
    refitted = streamclf.Model.load(output)
    assert (refitted.training["rows"], refitted.parameters.to_json()["l2"]) == (3000, 1.0)


@pytest.mark.parametrize("time", [None, "time"])
def test_a_fit_of_many_blocks_scores_as_training_on_the_file_does(time, many_blocks, clicks, write):
    frame, spec = clicks(26_001, hours=48), Spec(label="click", time=time)
    learned, scored = write(frame[:22_001]), write(frame[22_001:])
    result = streamclf.tune(learned, spec, "linear", grid={"rate": [0.3]}, validation=scored)
    model = streamclf.train(learned, spec, "linear", {"rate": 0.3})
    assert result["score"] == pytest.approx(streamclf.evaluate(model, scored)["log_loss"], rel=1e-9)


def test_the_command_samples_and_keeps_the_order_of_ties(files):
    words = "--label y --drop w --model linear --grid bits=17,16 --metric accuracy --sample 900 --json"
    result = json.loads(CliRunner().invoke(group, ["tune", str(files[0]), *words.split()]).stdout)
    assert result["candidates"][0]["mean"] == result["candidates"][1]["mean"]
    assert repr(result["best"]) == "{'bits': 17}"
    assert result["folds"] == [{"learned_rows": 600, "scored_rows": 300}] * 3


def test_a_failing_candidate_is_shown(files):
    words = "--label y --drop w --model linear --grid cross=site:nope,site:x --folds 2"
    text = CliRunner().invoke(group, ["tune", str(files[0]), *words.split()]).stdout
    assert "-p cross=site:nope failed:" in text and "Best: -p cross=site:x" in text
    with pytest.raises(StreamclfError, match=r"Every candidate failed.*nope"):
        streamclf.tune(files[0], SPEC, "linear", grid={"cross": "site:nope"})


def test_a_model_without_probabilities_is_ranked_by_accuracy(files):
    result = streamclf.tune(files[0], Spec(label="y", drop="w"), "svm", grid={"C": [1e-6, 1]}, folds=2)
    assert (result["metric"], result["best"]) == ("accuracy", {"C": 1.0})
    with pytest.raises(StreamclfError, match="log_loss is undefined"):
        streamclf.tune(files[0], SPEC, "svm", grid={"C": [1]}, folds=2, metric="log_loss")


def test_a_cluster_gives_the_same_scores_and_errors(files):
    from distributed import LocalCluster

    def scores(running):
        grid, reading = {"l2": "1,100", "cross": "site:x,site:nope"}, Reading(sample=900)
        result = streamclf.tune(files[0], SPEC, "linear", grid=grid, reading=reading, running=running)
        return [(each["scores"], each["error"]) for each in result["candidates"]]

    with LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as own:
        assert scores(Running(scheduler=own.scheduler_address)) == scores(Running())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"grid": {"l2": "1,many"}}, "many"),
        ({"grid": {"l2": "1:5"}}, "--trials"),
        ({"grid": {"l2": "5:1"}, "trials": 2}, "low to high"),
        ({"grid": {"l2": range(1001)}}, "limit is 1,000"),
        ({"parameters": {"l2": 1}}, "both --grid and -p"),
        ({"metric": "logloss"}, "log_loss"),
        ({"folds": 1}, "--folds is 1"),
        ({"output": "no/such/folder/m"}, "no/such"),
        ({"output": "m", "validation": "-"}, "read twice"),
    ],
)
def test_mistakes_are_found_before_the_data_is_opened(settings, message):
    with pytest.raises(StreamclfError, match=message):
        streamclf.tune("absent.csv", SPEC, "linear", **{"grid": {"l2": "1"}} | settings)


def test_values_with_commas_and_ranges():
    assert list_candidates("network", {"hidden": "64x32,8"}, {}, None, 0) == [
        {"hidden": "64,32"},
        {"hidden": "8"},
    ]
    drawn = pd.DataFrame(list_candidates("linear", {"l2": "0.01:1e+2", "bits": "12:14"}, {}, 400, 0))
    assert set(drawn.bits) == {12, 13, 14}
    assert drawn.l2.between(0.01, 100).all() and 0.4 < (drawn.l2 < 1).mean() < 0.6


def test_folds():
    sample, random = TableSource(pa.table({"n": np.arange(90)})), np.random.default_rng(0)
    label = random.permutation([1] * 84 + [2] * 6)
    folds = stratified(sample, Rows(None, None, np.zeros(90), label), 3, 0)
    assert [(label[fold.scored.rows] == 2).sum() for fold in folds] == [2, 2, 2]
    assert all(sorted([*fold.learned.rows, *fold.scored.rows]) == list(range(90)) for fold in folds)
    times = random.permutation([1] * 80 + [2] * 4 + [3] * 3 + [4] * 3)
    spans = [[set(times[side.rows]) for side in fold] for fold in forward(sample, times, 3)]
    assert spans == [[{1}, {2}], [{1, 2}, {3}], [{1, 2, 3}, {4}]]


def test_a_group_stays_in_one_fold():
    label, group = np.arange(120) % 2 + 1, np.arange(120, dtype=np.uint32) // 6
    sample = TableSource(pa.table({"n": np.arange(120)}))
    for fold in stratified(sample, Rows(None, None, np.zeros(120), label, group=group), 3, 0):
        assert set(group[fold.learned.rows]) & set(group[fold.scored.rows]) <= {0}
        assert 30 <= len(fold.scored.rows) <= 50


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("trials", [None, 4])
def test_with_no_grid_the_defaults_come_first_and_none_comes_twice(kind, trials):
    sets = [parameters_for(kind, own) for own in default_candidates(kind, {}, trials, 0)]
    assert sets[0] == parameters_for(kind, {})
    assert len(set(sets)) == len(sets) == (trials or 1 + sum(map(len, SPACES[kind].values())))


def test_with_no_grid_fixed_parameters_are_respected():
    assert list(default_candidates("linear", {"C": 2, "encoding": "onehot"}, None, 0)[0]) == ["passes"]
    with pytest.raises(StreamclfError, match="nothing to search"):
        default_candidates("knn", {"k": 3}, None, 0)


def test_with_no_grid_the_search_improves_on_poor_defaults(files):
    result = streamclf.tune(files[0], Spec(label="y", drop="w"), "knn")
    assert result["best"]["k"] > 5 and len(result["folds"]) == 3


def test_with_no_grid_the_ensemble_is_scored_on_one_fold(files, tmp_path):
    words = [
        "--label",
        "y",
        "--drop",
        "w",
        "-p",
        "members=linear,forest",
        "-p",
        "trees=5",
        "-o",
        str(tmp_path / "m"),
    ]
    shown = CliRunner().invoke(group, ["tune", str(files[0]), *words], catch_exceptions=False)
    assert "Scored on 1 stratified fold " in shown.stdout and "failed" not in shown.stdout
    assert (
        f"-p depth={streamclf.Model.load(tmp_path / 'm').parameters.forest.depth or 'auto'}" in shown.stdout
    )
