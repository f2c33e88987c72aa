"""Web servers and object stores, both on the loopback address."""

import json
import os
import threading
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import boto3
import pyarrow as pa
import pytest
import s3fs
from deltalake import DeltaTable, write_deltalake
from moto.server import ThreadedMotoServer

import streamclf
from streamclf import StreamclfError
from streamclf.errors import redacted
from tests.reading.readback import HEADER, all_rows, as_csv, numbered_rows, opened

ROWS = numbered_rows(200)


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        server, body = self.server, as_csv([HEADER, *ROWS]).encode()
        status = server.statuses.pop(0) if server.statuses else 200
        if status == 200 and server.ranges and "Range" in self.headers:
            start, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
            status, body = 206, body[start : last + 1]
        self.send_response(status)
        if server.sized:
            self.send_header("Content-Length", str(len(body)))
        self.send_header("Last-Modified", server.modified)
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def web():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.statuses, server.ranges, server.sized = [], True, True
        server.modified = "Mon, 01 Jan 2024 00:00:00 GMT"
        server.url = f"http://name:hunter2@127.0.0.1:{server.server_port}/a.csv?Signature=hunter2"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(("ranges", "sized"), [(True, True), (False, True), (False, False)])
def test_any_web_server_is_read(web, ranges, sized):
    web.ranges, web.sized = ranges, sized
    source = opened(web.url, piece_bytes=1000)
    assert all_rows(source) == ROWS
    assert source.files[0].local != ranges


def test_a_passing_fault_is_retried(web):
    source = opened(web.url)
    web.statuses = [200, 200, 503]
    assert all_rows(source) == ROWS
    assert not web.statuses


def test_a_change_of_date_is_noticed(web):
    source = opened(web.url)
    web.modified = "Tue, 02 Jan 2024 00:00:00 GMT"
    with pytest.raises(StreamclfError, match="changed while"):
        all_rows(source)


@pytest.mark.parametrize("served", [0, 4, 7])
def test_a_refusal_is_named_without_the_secret(web, served):
    web.statuses = [200] * served + [403] * 9
    with pytest.raises(StreamclfError, match="403 Forbidden") as caught:
        all_rows(opened(web.url))
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_no_secret_is_written(web, tmp_path, train):
    model = train(web.url, output=tmp_path / "model")
    profile = streamclf.profile(web.url)
    streamclf.write_profile(profile, tmp_path / "profile.html")
    report = streamclf.write_report([model], web.url, tmp_path / "report.html")
    assert profile["source"] == f"http://127.0.0.1:{web.server_port}/a.csv"
    for written in [json.dumps(report).encode(), *(path.read_bytes() for path in tmp_path.iterdir())]:
        assert b"hunter2" not in written


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("s3://key:se/cr@t@bucket/a.csv: no.", "s3://bucket/a.csv: no."),
        ("https://token@host:80/a@b?sig=x:y, line 2", "https://host:80/a@b, line 2"),
        ("zip://a?.csv::https://u:p@host/a.zip?k", "zip://a?.csv::https://host/a.zip"),
        ("s3://bucket/day=?/log?.csv", "s3://bucket/day=?/log?.csv"),
    ],
)
def test_redaction(text, shown):
    assert redacted(text) == shown


@pytest.fixture(scope="module")
def put():
    """Write an object from another client than ours."""
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", endpoint)
        patch.setenv("AWS_ACCESS_KEY_ID", "testing")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "testing")
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        s3fs.S3FileSystem.clear_instance_cache()
        client = boto3.client("s3", endpoint_url=endpoint)
        client.create_bucket(Bucket="listed")
        yield lambda key, body: client.put_object(Bucket="listed", Key=key, Body=body)
        s3fs.S3FileSystem.clear_instance_cache()
    server.stop()


def test_listing_a_bucket(put):
    put("logs/", b"")
    with pytest.raises(StreamclfError, match="no data files"):
        opened("s3://listed/logs/*")
    for key in ("logs/k=1/", "logs/k=1_$folder$", "logs/k=2/_SUCCESS"):
        put(key, b"")
    for key, row in {
        "k=1/log[1].csv": 1,
        "k=2/log1.csv": 2,
        "k=1/log1.csv": 3,
        "_temporary/0.csv": 4,
    }.items():
        put(f"logs/{key}", f"a,b\n{row},0\n")
    for path in ("logs", "logs/", "logs/*", "logs/k=?", "logs/**/*.csv"):
        assert all_rows(opened(f"s3://listed/{path}"), ["a", "k"]) == [["3", "1"], ["1", "1"], ["2", "2"]]
    assert all_rows(opened("s3://listed/logs/k=1/log[1].csv")) == [["1", "0", "1"]]
    with pytest.raises(StreamclfError, match="also an input"):
        streamclf.profile("s3a://listed/logs/*", write_spec="s3://listed/logs/k=2/log1.csv")


def test_a_delta_table_in_a_bucket(put, tmp_path):
    write_deltalake(tmp_path, pa.table({"a": [1, 2], "c": ["x y", "x y"]}), partition_by=["c"])
    DeltaTable(tmp_path).delete("a = 1")
    for path in filter(os.path.isfile, tmp_path.rglob("*")):
        put(f"delta/{path.relative_to(tmp_path)}", path.read_bytes())
    assert all_rows(opened("s3://listed/delta")) == [[2, "x y"]]
