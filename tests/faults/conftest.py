import gzip
import resource
import subprocess
import sys

import numpy as np
import pytest


@pytest.fixture(scope="session")
def log(tmp_path_factory):
    """Compressed, and too long for one block, so that training on it spills."""
    random = np.random.default_rng(0)
    rows = "".join(f"{int(random.random() < site / 50)},s{site}\n" for site in random.integers(40, size=2000))
    path = tmp_path_factory.mktemp("log") / "log.csv.gz"
    path.write_bytes(gzip.compress(f"click,site\n{rows * 300}".encode(), 1))
    return path


@pytest.fixture(scope="session")
def start():
    """Start a command. `caps` are resource limits, such as FSIZE=1000."""

    def start(*arguments, caps=None, **options):
        def cap():
            for name, value in (caps or {}).items():
                resource.setrlimit(getattr(resource, f"RLIMIT_{name}"), (value, value))

        command = [sys.executable, "-m", "streamclf", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, preexec_fn=cap, **pipes, **options)

    return start


@pytest.fixture(scope="session")
def refusal():
    """The message with which a started command fails."""

    def refusal(process):
        _, errors = process.communicate()
        assert process.returncode == 1 and "Traceback" not in errors, errors
        return errors[errors.index("Error: ") :]

    return refusal
