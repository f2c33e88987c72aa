import json
import math

from streamclf import Model
from streamclf.cli.summary import model_lines, role_lines
from streamclf.cli.text import print_json


def words(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_table_roles_and_settings_are_shown(cli, model):
    lines = words(cli("inspect", model).stdout)
    last = Model.load(model).describe()["holdout"]["table"][-1]
    assert any(line.startswith(f"ensemble {last['log_loss']:.4f}") for line in lines)
    assert {"click label declared", "bits 12", "seed 0"} <= set(lines)


def test_further_facts_are_shown_by_their_shape(model, capsys):
    facts = Model.load(model).describe() | {
        "has_converged": True,
        "deviance": math.inf,
        "pairs": [["a", "b"], ["c", "d\x1b"]],
        "shares": {"site": 0.25},
        "coefficients": [{"term": "intercept", "estimate": -1.5}, {"term": "x", "p_value": 2e-9}],
    }
    assert {
        "has converged yes",
        r"pairs (a, b), (c, d\x1b)",
        "site 0.2500",
        "term estimate p value",
        "intercept -1.5000 -",
        "x - 2.00e-09",
    } <= set(words("\n".join(model_lines(facts))))
    print_json(facts)
    assert json.loads(capsys.readouterr().out)["deviance"] is None


def test_the_roles_of_a_wide_table_fit_on_a_screen(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    lines = role_lines([("row", "ignored", "all differ"), *((f"x{i}", "numeric", "") for i in range(400))])
    assert len(lines) < 10
    assert max(map(len, lines)) <= 80
    assert lines[1].endswith("row (all differ)")
    assert lines[-1].endswith("and 360 more")
