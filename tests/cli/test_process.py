"""What only a real process shows: its imports, streams, signals and exit."""

import json
import os
import signal
import subprocess
import sys

import pytest

from streamclf.cli.group import group

COMMAND = [sys.executable, "-m", "streamclf"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and pipes")


def run(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.run([*COMMAND, *map(str, arguments)], **options)


def imports(result):
    return {line.split("|")[-1].strip() for line in result.stderr.splitlines() if "import time:" in line}


def test_the_main_job_on_real_clicks(real_data, tmp_path):
    clicks, model, out = real_data / "clicks", tmp_path / "clicks.model", tmp_path / "predictions.csv"
    run("train", clicks / "avazu_train.csv.gz", "--spec", "avazu", "-o", model, check=True)
    scores = json.loads(run("evaluate", model, clicks / "avazu_test.csv.gz", "--json", check=True).stdout)
    assert scores["rows"] == 13_154
    assert scores["log_loss"] < 0.415
    run("predict", model, clicks / "avazu_unlabelled.csv", "-o", out, check=True)
    lines = out.read_text().splitlines()
    assert (lines[0], len(lines)) == ("id,probability", 2001)


@pytest.mark.parametrize("command", [[], *([name] for name in group.commands)], ids=str)
def test_help_imports_nothing_heavy(command):
    loaded = imports(run(*command, "--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}, check=True))
    assert "click" in loaded
    assert not loaded & {"numpy", "dask", "numba", "pyarrow", "tqdm"}


def test_predict_as_a_filter_prints_only_rows_and_imports_only_what_it_runs(cli, model, log, tmp_path):
    out, spool = tmp_path / "p.csv", tmp_path / "spool"
    spool.mkdir()
    cli("predict", model, log, "-o", out)
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    result = run(
        "predict", model, "-", "-o", "-", "--temp-dir", spool, input=log.read_text(), env=environment
    )
    assert (result.returncode, result.stdout) == (0, out.read_text())
    assert "numba" in imports(result)
    assert not imports(result) & {"pandas", "scipy.linalg", "sklearn", "distributed"}
    assert not any(spool.iterdir())


def test_a_mistake_leaves_the_earlier_output_and_nothing_else(model, flawed, tmp_path):
    out = tmp_path / "p.csv"
    out.write_text("earlier")
    result = run("predict", model, "-", "-o", out, "--temp-dir", tmp_path, input=flawed.read_text())
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.splitlines()[-1].startswith("Error: ")
    assert "Traceback" not in result.stderr
    assert out.read_text() == "earlier"
    assert set(tmp_path.iterdir()) == {flawed, out}


@posix
def test_a_closed_pipe_is_silent(cli, model, log):
    cli("predict", model, log, "-o", os.devnull)  # Any compiling, with its notice, happens here.
    reader, writer = os.pipe()
    os.close(reader)
    for arguments in (["predict", model, log, "-o", "-"], ["--help"]):
        result = run(*arguments, stdout=writer)
        assert (result.returncode, result.stderr) == (141, "")
    os.close(writer)


@posix
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_training_and_removes_its_files(log, tmp_path, stop):
    header, _, rows = log.read_text().partition("\n")
    arguments = ["train", "-", "--label", "click", "-p", "passes=1000", "-o", "m", "--temp-dir", "."]
    with subprocess.Popen(
        [*COMMAND, *arguments],
        cwd=tmp_path,
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(stop, signal.SIG_DFL),  # A background job ignores SIGINT.
    ) as process:
        try:
            process.stdin.write(f"{header}\n{rows * 100}")
            process.stdin.close()
            assert "Columns\n" in process.stderr
            while not any(tmp_path.iterdir()):
                with pytest.raises(subprocess.TimeoutExpired):
                    process.wait(0.01)
            process.send_signal(stop)
            rest = process.stderr.read()
            assert process.wait() == -stop
        finally:
            process.kill()
    assert rest.endswith("Interrupted.\n")
    assert "Traceback" not in rest
    assert not any(tmp_path.iterdir())
