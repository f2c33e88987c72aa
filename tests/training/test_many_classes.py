import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.metrics import accuracy_score, log_loss

import streamclf
from streamclf import LinearClassifier, Running, Spec, StreamclfError

NAMES = np.array(["Ash", "Birch", "Cedar"])
SPEC = Spec(label="tree")
SMALL = {"trees": 3, "crosses": 0}


def woods(rows, seed=0):
    """The rows, and their true log loss."""
    rng = np.random.default_rng(seed)
    soil, rain = rng.integers(3, size=rows), rng.normal(size=rows)
    truth = softmax(2 * np.eye(3)[soil] + np.outer(rain, [-1, 0, 1]), axis=1)
    tree = NAMES[(rng.random((rows, 1)) > truth.cumsum(axis=1)[:, :2]).sum(axis=1)]
    return pd.DataFrame({"soil": np.array(list("xyz"))[soil], "rain": rain, "tree": tree}), log_loss(
        tree, truth
    )


@pytest.mark.parametrize("model_kind", ["ensemble", "linear", "forest", "fm", "network"])
def test_predictions_are_near_the_truth_and_spelt_as_the_labels(model_kind, write, tmp_path):
    parameters = SMALL if model_kind == "ensemble" else {}
    streamclf.train(write(woods(8000)[0]), SPEC, model_kind, parameters, output=tmp_path / "m")
    model, (later, best) = streamclf.Model.load(tmp_path / "m"), woods(3000, 1)
    streamclf.predict(model, write(later), tmp_path / "p.csv")
    written = pd.read_csv(tmp_path / "p.csv")
    assert list(written) == ["prediction", "p_Ash", "p_Birch", "p_Cedar"]
    probabilities = written.iloc[:, 1:].to_numpy()
    assert list(written.prediction) == list(NAMES[probabilities.argmax(axis=1)])
    assert log_loss(later.tree, probabilities) == pytest.approx(best, abs=0.05)
    assert model.describe()["holdout"]["table"][-1]["log_loss"] == pytest.approx(best, abs=0.12)
    accuracy = accuracy_score(later.tree, written.prediction)
    assert model.describe()["holdout"]["table"][-1]["accuracy"] == pytest.approx(accuracy, abs=0.08)


def test_a_sorted_file_with_a_new_class_in_its_last_row(many_blocks, write):
    frame, best = woods(40_000)
    ordered = pd.concat([frame.sort_values("tree"), frame[:1].assign(tree="Yew")])
    model = streamclf.train(write(ordered), SPEC, "linear")
    assert model.classes == ("ash", "birch", "cedar", "yew")
    assert streamclf.evaluate(model, write(frame))["log_loss"] == pytest.approx(best, abs=0.03)


def test_resuming_gives_the_same_bytes(many_blocks, write, saved, tmp_path, interrupted):
    job = write(woods(30_000)[0]), SPEC, "ensemble", SMALL
    running = Running(checkpoint=str(tmp_path / "c"))
    model, notes = interrupted(
        lambda **options: streamclf.train(*job, output=tmp_path / "m", **options), running
    )
    assert saved(model) == saved(streamclf.train(*job))
    assert notes[0].startswith("Resuming") and not list((tmp_path / "c").iterdir())


def test_updates_may_lack_a_class_but_not_add_one(write):
    frame, best = woods(6000)
    estimator = LinearClassifier().partial_fit(frame[frame.tree == "Ash"][:20], "tree", classes=NAMES)
    estimator.partial_fit(frame, "tree")
    assert log_loss(frame.tree, estimator.predict_proba(frame)) == pytest.approx(best, abs=0.05)
    first = streamclf.train(write(frame), SPEC, "ensemble", SMALL)
    updated = streamclf.train(write(woods(3000, 1)[0]), previous=first)
    assert (updated.training["rows"], updated.spelt_classes) == (9000, tuple(NAMES))
    with pytest.raises(StreamclfError, match="'yew' is not one of the classes"):
        streamclf.train(write(frame.assign(tree="Yew")), previous=first)


def test_too_many_classes_are_refused(write):
    with pytest.raises(StreamclfError, match="takes up to 100"):
        streamclf.train(write(woods(1000)[0].assign(tree=np.arange(1000) % 101)), SPEC)
