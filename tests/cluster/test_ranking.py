import streamclf
from streamclf.scoring import groups


def test_figures_within_groups_are_the_laptops(model, log, on_cluster, monkeypatch):
    monkeypatch.setattr(groups, "SAMPLES_PER_RANGE", 8)
    options = {"group": "device_id", "reading": streamclf.Reading(sample=100_000)}
    found = streamclf.evaluate(model, log, **options, running=on_cluster)
    assert found == streamclf.evaluate(model, log, **options)
    assert 0.5 < found["group_auc"] < 1


def test_a_backtest_is_the_laptops(log, on_cluster):
    settings = (log, streamclf.load_spec("avazu"), "linear", {"bits": 16})
    options = {"every": "5d", "group": "site_id", "reading": streamclf.Reading(sample=20_000)}
    assert streamclf.backtest(*settings, **options, running=on_cluster) == streamclf.backtest(
        *settings, **options
    )
