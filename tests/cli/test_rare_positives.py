"""What the commands and pages show of a log in which few rows are clicks."""

import numpy as np
import pytest

LONG = "a-campaign-whose-name-runs-well-past-one-line"


@pytest.fixture(scope="module")
def rare(cli, tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("rare"), np.random.default_rng(0)
    flag, price = random.integers(2, size=2000), random.random(2000)
    click = (random.random(2000) < 0.03 + 0.15 * flag).astype(int)
    sites = ["tiny"] * 3 + [LONG, "other"] * 1000
    rows = (f"{click[i]},{flag[i]},{sites[i]},{price[i]:.4f}\n" for i in range(2000))
    (log := folder / "log.csv").write_text("click,flag,site,price\n" + "".join(rows))
    cli("train", log, "--label", "click", "--model", "linear", "-p", "bits=12", "-o", folder / "model")
    return folder / "model", log


def test_decisions_wait_for_a_threshold(cli, rare):
    model, log = rare
    for command in (("evaluate", model, log), ("compare", model, "--data", log)):
        assert "precision" not in cli(*command).stdout
        assert "recall" in cli(*command, "--threshold", 0.5).stdout
    assert cli.json("evaluate", model, log)["recall"] == 0


def test_the_report_follows_the_chosen_threshold_and_draws_no_tiny_slice(cli, rare, tmp_path):
    model, log = rare
    page = tmp_path / "r.html"
    facts = cli.json("report", model, "--data", log, "--slice", "site", "--min-recall", 0.5, "-o", page)
    text = page.read_text()
    assert f"At threshold {facts['chosen'][str(model)]['threshold']:g}." in text
    assert (
        "tiny</td>" in text
        and "tiny</text>" not in text[text.rindex("<section", 0, text.index("tiny</td>")) :]
    )
    assert ">runs-well-past-one-line</text>" in text


def test_a_flag_is_drawn_by_level(cli, rare, tmp_path):
    assert "code or number" in cli("profile", rare[1], "--label", "click", "-o", tmp_path / "p.html").stdout
    text = (tmp_path / "p.html").read_text()
    assert (text.count("Whiskers at"), text.count("Grey is the overall rate")) == (1, 2)


def test_the_user_key_has_flags(cli, rare, tmp_path):
    flags = "--user", "site", "--user-fallback", "flag", "--user-placeholder", "other"
    cli("profile", rare[1], "--label", "click", *flags, "--write-spec", tmp_path / "s.toml")
    assert 'user_placeholder = "other"' in (tmp_path / "s.toml").read_text()
