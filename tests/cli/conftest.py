import json

import numpy as np
import pytest
from click.testing import CliRunner

from streamclf.cli.group import group


class Cli:
    """Runs commands in this process."""

    def __call__(self, *arguments, status=0):
        result = CliRunner().invoke(group, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json").stdout, parse_constant=pytest.fail)

    def error(self, *arguments, status=1):
        result = self(*arguments, status=status)
        message = result.stderr[result.stderr.index("Error: ") :]
        assert result.stdout == ""
        assert len(message.splitlines()) <= 2
        return message


@pytest.fixture(scope="session")
def cli():
    return Cli()


@pytest.fixture(scope="session")
def log(tmp_path_factory):
    """2,000 rows, 200 on each of ten days. The site and the price explain the clicks."""
    random = np.random.default_rng(0)
    site, slot, price = random.integers(8, size=2000), random.integers(3, size=2000), random.random(2000)
    click = random.random(2000) < 0.05 + 0.5 * (site < 3) + 0.3 * price
    lines = ["id,click,day,site,slot,price"] + [
        f"r{i},{'yes' if click[i] else 'no'},2024-03-{1 + i // 200:02},s{site[i]},{slot[i]},{price[i]:.4f}"
        for i in range(2000)
    ]
    path = tmp_path_factory.mktemp("log") / "log.csv"
    path.write_text("\n".join(lines) + "\n")
    return path


@pytest.fixture(scope="session")
def model(cli, log, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "log.model"
    cli("train", log, "--label", "click", "--time", "day", "-p", "bits=12", "-o", path)
    return path


@pytest.fixture
def flawed(log, tmp_path):
    """The log, then two rows with no label and one that is cut short."""
    path = tmp_path / "flawed.csv"
    path.write_text(log.read_text() + "a,,2024-03-10,s1,0,0.5\nb,,2024-03-10,s1,0,0.5\nc,no\n")
    return path
