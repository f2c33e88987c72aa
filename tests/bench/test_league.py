"""Which rows of the league and of the boosting suite are made, and the league's arithmetic."""

import json
from dataclasses import replace

import pytest

from bench import report
from bench.datasets import Unavailable, Workspace
from bench.measured import Result, Results
from bench.plan import SKIPPED
from bench.suites import boosting, league


@pytest.fixture
def space(tmp_path):
    space = Workspace("tiny", tmp_path, tmp_path / "real", tmp_path)
    space.league_dir.mkdir()
    for part in ("train", "test"):
        (space.league_dir / f"{part}.csv").write_text("day,y\n1,no\n2,yes\n")
    shared = {"label": "y", "rows": 4, "files": "{train,test}.csv", "kind": "table", "time": None}
    sets = [
        shared | {"name": "magic", "peers": {"catboost": 0.2, "lightgbm": 0.4}},
        shared | {"name": "cricket", "peers": {"lightgbm": 0.5}, "time": "day"},
        shared | {"name": "pricerunner", "peers": {"tfidf": 0.1}, "kind": "text"},
    ]
    (space.league_dir / "sets.json").write_text(json.dumps(sets))
    return space


def running(plan):
    return {name: entry.timed for name, entry in plan.entries.items() if entry is not SKIPPED}


def test_the_league_is_skipped_without_its_files(space):
    (space.league_dir / "sets.json").unlink()
    with pytest.raises(Unavailable):
        league.plan(space)


def test_a_variant_can_run_alone_and_the_release_needs_its_source(space, tmp_path):
    (job,) = running(league.plan(replace(space, only="cricket: effort=low"))).values()
    assert job.command[3:-2] == ("--label", "y", "--time", "day", "-p", "effort=low")
    assert not running(league.plan(replace(space, only="released")))
    jobs = running(league.plan(replace(space, only="released", released=tmp_path)))
    assert [dict(job.environment) for job in jobs.values()] == [{"PYTHONPATH": str(tmp_path)}] * 3


def test_checks_cover_every_plain_set_and_no_text_set(space):
    def result(loss):
        return Result(2, [{"seconds": 1, "cpu_seconds": 1}], {"log_loss": loss})

    plan = league.plan(space)
    results = Results({"magic: default": result(0.1), "pricerunner: default": result(9)})
    assert [check.met for check in plan.checks(results)[:2]] == [False, False]
    results["cricket: default"] = result(0.64)
    tables = report.markdown("", plan, results)
    assert "| magic | 4 | CatBoost | 0.2000 | 4 | 0.1000 | 0.500 | 1.0 |" in tables
    assert "geometric mean of the 2 ratios | 0.800x | at most 0.98x | yes |" in tables
    assert "worst ratio, cricket | 1.280x | at most 1.02x | **no** |" in tables
    assert "on its 1 sets | 0.250x | at most 0.125x | **no** |" in tables


def test_boosting_makes_only_the_data_that_it_will_read(space, tmp_path):
    assert list(running(boosting.plan(replace(space, only="five")))) == [
        "five classes: `ensemble`",
        "five classes: LightGBM",
    ]
    assert {path.name.partition("-")[0] for path in tmp_path.glob("*.csv")} == {"mixed"}
