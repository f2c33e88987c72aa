import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from streamclf.cli.group import group

SMALL = ("--model", "linear", "-p", "bits=12")
EXACT = ("--model", "glm", "-p", "C=1")


def make_rows(count=240, seed=0):
    """A header and rows, in which the site and the price explain the clicks."""
    random = np.random.default_rng(seed)
    rows = [["id", "click", "site", "slot", "price", "views", "age"]]
    for at in range(count):
        site, price = random.integers(4), 3000 * random.random()
        click = int(random.random() < 0.1 + 0.4 * (site < 2) + price / 9000)
        numbers = random.integers(-1, 3), f"{price:.2f}", random.integers(5000), random.integers(20, 60)
        rows.append([f"r{at}", str(click), f"s{site}", *map(str, numbers)])
    return rows


class Commands:
    """Every command that reads data, run in this process, with outputs in one folder."""

    def __init__(self, folder):
        self.folder, self.model = folder, folder / "clean.model"
        self.clean = self.write(folder / "clean.csv", make_rows())
        self.json("train", self.clean, "--label", "click", "--numeric", "price", *SMALL, "-o", self.model)

    rows = staticmethod(make_rows)

    @staticmethod
    def write(path, rows, **dialect):
        with open(path, "w", newline="", encoding="utf-8") as file:
            csv.writer(file, **{"lineterminator": "\n", **dialect}).writerows(rows)
        return path

    def run(self, *arguments):
        return CliRunner().invoke(group, list(map(str, arguments)), catch_exceptions=False)

    def json(self, *arguments):
        result = self.run(*arguments, "--json")
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)

    def lines(self, data, out):
        roles = data, "--label", "click", "--numeric", "price"
        return {
            "linear": ("train", *roles, *SMALL, "-o", out / "linear.model"),
            "glm": ("train", *roles, *EXACT, "-o", out / "glm.model"),
            "predict": ("predict", self.model, data, "-o", out / "predicted.csv"),
            "evaluate": ("evaluate", self.model, data),
            "compare": ("compare", self.model, "--data", data),
            "tune": ("tune", *roles, "--model", "glm", "--grid", "C=1", "--folds", "2"),
            "profile": ("profile", *roles),
            "split": ("split", *roles, "--by", "stratified", "-o", out / "parts"),
            "weights": ("weights", *roles, "--confounders", "age,price", "-o", out / "weighted.csv"),
        }

    def results(self, data, out, *options):
        """The figures that each command gives, which no spelling of the same table may change."""
        out.mkdir()
        got = {name: self.json(*line, *options) for name, line in self.lines(data, out).items()}
        return {
            **{
                kind: self.json("evaluate", out / f"{kind}.model", self.clean)["log_loss"]
                for kind in ("linear", "glm")
            },
            "predict": (out / "predicted.csv").read_text(),
            "evaluate": (got["evaluate"]["log_loss"], got["evaluate"]["changed_columns"]),
            "compare": got["compare"]["models"][0]["log_loss"],
            "tune": re.findall(r'"(?:mean|score|log_loss)": ([\d.]+)', json.dumps(got["tune"])),
            "profile": got["profile"]["rows"],
            "split": [each["rows"] for each in got["split"]["outputs"]],
            "weights": got["weights"]["effective_sample_size"],
        }

    def predicted(self, data, *options, model=None):
        """The rows that `predict` writes, below its header."""
        self.json("predict", model or self.model, data, *options, "-o", self.folder / "rows.csv")
        return list(csv.reader((self.folder / "rows.csv").read_text().splitlines()))[1:]

    @staticmethod
    def probabilities(path):
        with Path(path).open(newline="") as file:
            return np.array([float(row["probability"] or "nan") for row in csv.DictReader(file)])


@pytest.fixture(scope="session")
def commands(tmp_path_factory):
    return Commands(tmp_path_factory.mktemp("inputs"))


@pytest.fixture(scope="session")
def clean(commands):
    results = commands.results(commands.clean, commands.folder / "out")
    assert results["tune"]
    return results
