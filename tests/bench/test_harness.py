"""The harness, on stand-in programs."""

import sys

import numpy as np
import pytest

from bench import report, vw_files
from bench.datasets import Dataset
from bench.jobs import Entry, Job, Predictions, Result, Runner
from bench.plan import Plan, lower_loss, speed_up
from bench.process import CommandFailed, Usage, measure


def python(code):
    return (sys.executable, "-I", "-S", "-c", code)


def test_peak_memory_is_the_commands_and_not_the_harnesss():
    ballast = np.ones(200_000_000, np.uint8)
    assert measure(python("pass")).peak_bytes < ballast.nbytes / 4
    assert 100e6 < measure(python("b'x' * 100_000_000")).peak_bytes < 150e6


def test_a_failure_shows_the_commands_output():
    with pytest.raises(CommandFailed, match="ZeroDivisionError"):
        measure(python("1 / 0"))


def test_jobs_take_turns_and_none_runs_more_than_it_must(tmp_path):
    def job(letter, **options):
        return Job(python(f"open({str(tmp_path / 'order')!r}, 'a').write({letter!r})"), **options)

    entries = {"a": Entry(job("a", needs=(job("w"),))), "b": Entry(job("b")), "s": Entry(job("s", once=True))}
    runner = Runner(repeats=2)
    runner.run(entries)
    shared = runner.run({"again": Entry(job("b"))})
    assert (tmp_path / "order").read_text() == "wabsab"
    assert len(shared["again"].runs) == 2


def test_loss_comes_from_the_written_predictions(tmp_path):
    (tmp_path / "test.csv").write_text("x,y\na,1\nb,0\n")
    out = Predictions(tmp_path / "out.csv", Dataset(tmp_path / "test.csv", "y", 2, avazu_columns=False))

    def loss(text):
        job = Job(python(f"open({str(out.path)!r}, 'w').write({text!r})"), predictions=out)
        return Runner(repeats=1).run({"": Entry(job, job)})[""].loss

    assert loss("id,probability\n1,0.8\n2,0.4\n") == pytest.approx(-np.log(0.8 * 0.6) / 2)
    with pytest.raises(CommandFailed, match="1 rows for 2 labels"):
        loss("probability\n0.8\n")


def test_ratios_use_medians_and_stand_beside_their_targets():
    results = {
        "ours": Result(1000, [Usage(seconds, 10**9, "") for seconds in (1, 2, 9)], 0.4),
        "peer": Result(100, [Usage(0.8, 10**9, "")], 0.5),
    }
    plan = Plan(
        "", {}, lambda got: [speed_up(got, "ours", "peer", at_least=5), lower_loss(got, "ours", "peer")]
    )
    tables = report.markdown(report.record("linear", "quick", 3, plan, results))
    assert "| ours | 1,000 | 2.00 | 500 | 1.00 | 0.4000 | 3 |" in tables
    assert "| 4.00x | at least 5x | **no** |" in tables
    assert "| 0.8000x | under 1 | yes |" in tables


def test_a_suite_replaces_only_its_own_table(tmp_path):
    page = tmp_path / "page.md"
    text = "top\n<!-- begin a -->\n{}\n<!-- end a -->\nmiddle\n<!-- begin b -->\nkept\n<!-- end b -->\n"
    page.write_text(text.format("old"))
    report.rewrite(page, "a", r"new \1")
    report.rewrite(page, "c", "added")
    assert page.read_text() == text.format(r"new \1") + "\n## c\n\n<!-- begin c -->\nadded\n<!-- end c -->\n"


def test_vowpal_wabbit_gets_the_features_and_not_the_id(tmp_path):
    (tmp_path / "log.csv").write_text("id,click,hour,C1\n7,1,14102109,1005\n8,0,14102123,-1\n")
    text = vw_files.text_file(Dataset(tmp_path / "log.csv", "click", 2, avazu_columns=True), tmp_path)
    assert text.read_text() == "1 | a09 b1005\n-1 | a23 b-1\n"
