"""The harness, on stand-in programs."""

import sys

import numpy as np
import pytest

from bench import report, vw_files
from bench.datasets import Dataset
from bench.jobs import Entry, Job, Runner
from bench.measured import Result, Results
from bench.plan import Plan, loss_ratio, speed_up
from bench.predictions import Predictions
from bench.process import CommandFailed, measure


def python(code):
    return (sys.executable, "-I", "-S", "-c", code)


def test_peak_memory_is_the_commands_and_not_the_harnesss():
    ballast = np.ones(200_000_000, np.uint8)
    assert measure(python("pass")).peak_bytes < ballast.nbytes / 4
    assert 100e6 < measure(python("b'x' * 100_000_000")).peak_bytes < 150e6


def test_a_failure_shows_the_commands_output():
    with pytest.raises(CommandFailed, match="ZeroDivisionError"):
        measure(python("1 / 0"))


def test_cpu_time_counts_work_and_not_sleep_and_a_program_may_time_itself():
    usage = measure(python("import time\nwhile time.process_time() < 0.2: pass\ntime.sleep(0.2)"))
    assert 0.2 <= usage.cpu_seconds < usage.seconds - 0.1
    usage = measure(python("""print('measured {"seconds": 70, "other": 3}')"""))
    assert (usage.seconds, usage.figures) == (70, {"other": 3})


def marking(folder, letter, seconds=0, then="pass", **options):
    """A job that leaves its letter in `order`, and claims to have taken `seconds`."""
    mark = f"open({str(folder / 'order')!r}, 'a').write({letter!r})"
    return Job(python(f"""{mark}; print('measured {{"seconds": {seconds}}}'); {then}"""), **options)


@pytest.fixture
def kernels(tmp_path, monkeypatch):
    """Other tests compile into the usual cache meanwhile."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    return tmp_path


def test_jobs_take_turns_and_none_runs_more_than_it_must(kernels):
    quick = marking(kernels, "q", needs=(marking(kernels, "w"),))
    slow, once = marking(kernels, "s", seconds=60), marking(kernels, "o", once=True)
    runner = Runner(repeats=2)
    dict(runner.run({"q": Entry(quick), "s": Entry(slow), "o": Entry(once)}))
    shared = dict(runner.run({"again": Entry(slow)}))
    assert (kernels / "order").read_text() == "wqsoqsq"
    assert len(shared["again"].runs) == 2


def test_a_run_that_compiled_a_kernel_does_not_count(kernels):
    job = marking(kernels, "c", seconds=60, then=f"open({str(kernels / 'new.nbi')!r}, 'a')")
    assert len(dict(Runner(repeats=1).run({"": Entry(job)}))[""].runs) == 1
    assert (kernels / "order").read_text() == "cc"


def test_a_failure_costs_only_its_own_row_and_the_rest_can_be_loaded(kernels):
    entries = {
        "bad": Entry(Job(python("1 / 0"), 5)),
        "good": Entry(marking(kernels, "g", seconds=60, rows=5)),
    }
    plan, runner = Plan("", entries, lambda got: [speed_up(got, "bad", "good", at_least=0)]), Runner(1)
    report.save(kernels / "saved.json", "command", plan, Results(runner.run(entries)))
    tables = report.markdown("command", plan, report.load(kernels / "saved.json", "command"))
    assert runner.failed == {entries["bad"].timed}
    assert "| bad |  | **no result** |" in tables
    assert "| good | 5 | 60.00 |" in tables
    assert "| at least 0x | **no** |" in tables
    assert not report.load(kernels / "saved.json", "another size")


@pytest.mark.parametrize(
    ("classes", "vowpal_wabbit", "text"),
    [
        (2, False, "id,probability\n1,0.8\n2,0.4\n"),
        (2, True, "0.8\n0.4\n"),
        (3, False, "prediction,p_0,p_1,p_2\n1,0.1,0.8,0.1\n0,0.6,0.3,0.1\n"),
        (3, True, "1:0.1 2:0.8 3:0.1\n1:0.6 2:0.3 3:1e-01\n"),
    ],
)
def test_loss_comes_from_the_written_predictions(tmp_path, classes, vowpal_wabbit, text):
    (tmp_path / "test.csv").write_text("x,y\na,1\nb,0\n")
    out = Predictions(
        tmp_path / "out", Dataset(tmp_path / "test.csv", "y", 2, classes=classes), vowpal_wabbit
    )
    out.path.write_text(text)
    with np.errstate(divide="ignore"):  # No row has the third class.
        assert out.score()["log_loss"] == pytest.approx(-np.log(0.8 * 0.6) / 2)
    out.path.write_text("".join(text.splitlines(keepends=True)[:-1]))
    with pytest.raises(CommandFailed, match="1 rows for 2 labels"):
        out.score()


@pytest.mark.parametrize(
    ("names", "text"),
    [
        (("no", "yes"), "probability\n0.8\n0.4\n"),
        (("maybe", "no", "yes"), "p_yes,p_no,p_maybe\n.8,.1,.1\n.3,.6,.1\n"),
    ],
)
def test_classes_may_have_names(tmp_path, names, text):
    (tmp_path / "test.csv").write_text("x,y\na,yes\nb,no\n")
    out = Predictions(
        tmp_path / "out", Dataset(tmp_path / "test.csv", "y", 2, classes=len(names), class_names=names)
    )
    out.path.write_text(text)
    assert out.score()["log_loss"] == pytest.approx(-np.log(0.8 * 0.6) / 2)


def test_ratios_use_medians_and_stand_beside_their_targets():
    def result(rows, times, loss):
        return Result(
            rows, [{"seconds": s, "cpu_seconds": 3, "peak_gb": 1} for s in times], {"log_loss": loss}
        )

    results = Results(ours=result(1000, (1, 2, 9), 0.4), peer=result(100, (0.8,), 0.5))
    checks = [speed_up(results, "ours", "peer", at_least=5), loss_ratio(results, "ours", "peer", under=1)]
    tables = report.markdown("", Plan("", {"ours": Entry(Job(()))}, lambda _: checks), results)
    assert "| ours | 1,000 | 2.00 | 3.00 | 500 | 1.00 | 0.4000 | 3 |" in tables
    assert "| 4.00x | at least 5x | **no** |" in tables
    assert "| 0.8000x | under 1x | yes |" in tables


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
