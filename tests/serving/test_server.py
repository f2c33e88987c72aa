"""The server as a real process, on loopback."""

import http.client
import json
import re
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import islice
from threading import Event

import pytest
from jsonschema import validate
from openapi_spec_validator import validate as validate_description

import streamclf
from streamclf.serving.server import exposure_warnings

QUERY = {"rows": [{"site": "s1", "slot": 2}, {"site": "s2"}], "context": {"price": 0.5}}
MAX_BODY = 20_000


@pytest.fixture(scope="module")
def models(clicks):
    spec = streamclf.Spec(label="click", id="id", numeric=("price",))
    return [streamclf.train(clicks(1000, seed), spec, "linear", {"bits": 12}) for seed in (0, 1)]


@contextmanager
def serving(path, *options):
    """Gives the port. The server must then stop cleanly when it is told to."""
    command = [sys.executable, "-m", "streamclf", "serve", str(path), "--port", "0", "--json", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = json.loads("".join(islice(process.stdout, 3)))["url"]
            yield int(url.removeprefix("http://127.0.0.1:"))
        finally:
            process.terminate()
            log = process.communicate(timeout=60)[1]
    assert process.returncode == 0
    assert f"at {url}" in log
    assert "Traceback" not in log and "Warning" not in log


def ask(port, path, body=None, headers=()):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        body = json.dumps(body) if isinstance(body, dict) else body
        connection.request("GET" if body is None else "POST", path, body, dict(headers))
        response = connection.getresponse()
        text = response.read().decode()
    return response.status, json.loads(text) if "json" in response.headers["content-type"] else text


def metric(port, name):
    return float(re.search(rf"^streamclf_{re.escape(name)} (.*)", ask(port, "/metrics")[1], re.M)[1])


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture(scope="module")
def port(models, tmp_path_factory):
    path = tmp_path_factory.mktemp("serving") / "clicks.model"
    models[0].save(path)
    with serving(path, "--max-body", str(MAX_BODY)) as port:
        yield port


def test_it_answers_as_the_python_call_does_and_as_it_describes(port, models):
    answer = streamclf.Scorer(models[0]).predict(**QUERY)
    assert ask(port, "/predict", QUERY) == (200, answer)
    assert (
        ask(port, "/health")[1].items() >= {"status": "ok", "model": "linear", "reload_error": None}.items()
    )
    validate_description(description := ask(port, "/openapi.json")[1])
    assert set(description["components"]["schemas"]["Row"]["properties"]) == {"site", "slot", "price"}
    responses = description["paths"]["/predict"]["post"]["responses"]
    validate(answer, responses["200"]["content"]["application/json"]["schema"])


def test_it_gives_reasons_when_asked(port, models):
    status, answer = ask(port, "/predict", QUERY | {"reasons": 2})
    assert (status, answer) == (200, streamclf.Scorer(models[0]).predict(**QUERY, reasons=2))
    assert [len(own) for own in answer["reasons"]] == [2] * len(QUERY["rows"])
    responses = ask(port, "/openapi.json")[1]["paths"]["/predict"]["post"]["responses"]
    validate(answer, responses["200"]["content"]["application/json"]["schema"])
    assert ask(port, "/predict", QUERY | {"reasons": -1})[0] == 422


def test_an_absent_column_is_missing_in_one_row_and_in_many(port):
    alone = ask(port, "/predict", QUERY | {"rows": QUERY["rows"][1:]})[1]
    assert alone == {
        "probability": ask(port, "/predict", QUERY)[1]["probability"][1:],
        "absent_columns": ["slot"],
    }
    assert metric(port, 'absent_columns_total{column="slot"}') >= 1


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b'{"rows": [', 400, "not valid JSON"),
        (b"", 400, "not valid JSON"),
        (b'{"rows": [{"site": "\xff"}]}', 400, "not valid JSON"),
        (b'{"rows": [{"site": ' + b"[" * 15_000, 400, "not valid JSON"),
        ({"context": {}}, 422, "missing required field `rows`"),
        ({"rows": [], "contxt": {}}, 422, "unknown field `contxt`"),
        ({"rows": [3]}, 422, "$.rows[0]"),
        ({"rows": [{}, {"price": "cheap"}]}, 422, "row 2: 'cheap'"),
        ({"rows": [{}] * 1000, "context": {"site": "s" * 1000}}, 413, "context counted for each row"),
        ([b" " * (MAX_BODY + 1)], 413, "20,000 bytes"),  # A list is sent in chunks, with no length.
        (None, 405, "POST /predict"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_is_told_why(port, body, status, cause):
    found, answer = ask(port, "/predict", body)
    assert found == status
    assert cause in answer["error"]


def test_a_large_body_is_refused_before_it_is_sent(port):
    assert ask(port, "/predict", b"", {"Content-Length": str(10**10)})[0] == 413


def test_workers_take_up_a_good_model_and_keep_it_past_a_bad_one(models, tmp_path):
    path, stop = tmp_path / "clicks.model", Event()
    models[0].save(path)
    old, new = ((200, streamclf.Scorer(model).predict(**QUERY)) for model in models)

    def load():
        return [ask(port, "/predict", QUERY) for _ in iter(lambda: stop.wait(0.005), True)]

    with serving(path, "--workers", "2") as port, ThreadPoolExecutor() as pool:
        assert ask(port, "/predict", QUERY) == old
        wait_for(lambda: metric(port, "worker_starts_total") == 2)
        answers = pool.submit(load)
        try:
            models[1].save(path)
            wait_for(lambda: metric(port, 'reloads_total{outcome="loaded"}') == 2)
            path.write_bytes(path.read_bytes()[:-100])
            wait_for(lambda: metric(port, 'reloads_total{outcome="failed"}') >= 2)
        finally:
            stop.set()
        assert all(answer in (old, new) for answer in answers.result())
        assert ask(port, "/predict", QUERY) == new
        assert "clicks.model" in ask(port, "/health")[1]["reload_error"]
        assert metric(port, 'requests_total{status="200"}') == len(answers.result()) + 2


def test_it_warns_only_beyond_loopback():
    assert exposure_warnings("127.0.0.1") == exposure_warnings("::1") == []
    assert all(
        "no authentication" in exposure_warnings(address)[0] for address in ("0.0.0.0", "::", "10.0.0.1")
    )


def test_it_does_not_start_on_a_bad_file_or_a_taken_port(models, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for message in ("cannot read the model", "Cannot listen on 127.0.0.1"):
            with pytest.raises(streamclf.StreamclfError, match=message):
                streamclf.serve(tmp_path / "model", port=taken.getsockname()[1])
            models[0].save(tmp_path / "model")
