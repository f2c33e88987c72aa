import json
import os
import shutil
import subprocess
import urllib.request

import numpy as np
import pytest
from click.testing import CliRunner

from streamclf.cli.group import group

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
] + ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
_SEEN = """return {
    text: document.body.textContent,
    drawn: [...document.querySelectorAll('svg text')].map(each => each.textContent),
    headings: [...document.querySelectorAll('h3')].map(each => each.textContent),
    elements: [...new Set([...document.querySelectorAll('*')].map(each => each.localName))],
    overflows: document.documentElement.scrollWidth > innerWidth,
}"""


@pytest.fixture(scope="session")
def run():
    def run(*arguments, status=0):
        result = CliRunner().invoke(group, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture(scope="session")
def blobs(tmp_path_factory):
    """Three Gaussian classes in two dimensions."""
    random = np.random.default_rng(0)
    y = random.integers(3, size=900)
    x = random.normal(size=(900, 2)) @ [[1, 0.6], [0, 0.7]] * (1 + y[:, None] / 2) + np.eye(3)[y, :2] * 3
    path = tmp_path_factory.mktemp("blobs") / "blobs.csv"
    path.write_text("y,a,b\n" + "".join(f"c{k},{a},{b}\n" for k, (a, b) in zip(y, x, strict=True)))
    return path, x, y


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    """Opens a file in headless Chromium, and returns what it holds, what it logged and what it fetched."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium or not shutil.which("chromedriver"):
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("needs chromium and chromedriver on PATH")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen(["chromedriver", "--port=0"], stdout=subprocess.PIPE, text=True) as driver:
        try:
            port = next(line for line in driver.stdout if "successfully" in line).split()[-1].rstrip(".")

            def call(path, body=None, method="POST"):
                url, data = f"http://127.0.0.1:{port}/session{path}", json.dumps(body or {}).encode()
                with direct.open(urllib.request.Request(url, data, method=method), timeout=120) as response:
                    return json.load(response)["value"]

            profile = f"--user-data-dir={tmp_path_factory.mktemp('chromium')}"
            wanted = {
                "goog:chromeOptions": {"binary": chromium, "args": [*FLAGS, profile]},
                "goog:loggingPrefs": {"browser": "ALL", "performance": "ALL"},
            }
            session = "/" + call("", {"capabilities": {"alwaysMatch": wanted}})["sessionId"]

            def visit(path):
                call(f"{session}/url", {"url": path.as_uri()})
                seen = call(f"{session}/execute/sync", {"script": _SEEN, "args": []})
                log = call(f"{session}/se/log", {"type": "performance"})
                events = [json.loads(entry["message"])["message"]["params"] for entry in log]
                urls = [each["request"]["url"] for each in events if each.get("documentURL") == path.as_uri()]
                return seen | {
                    "console": call(f"{session}/se/log", {"type": "browser"}),
                    "requests": [url for url in urls if not url.startswith("data:")],
                }

            try:
                yield visit
            finally:
                call(session, method="DELETE")
        finally:
            driver.terminate()
