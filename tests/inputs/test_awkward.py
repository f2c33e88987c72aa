"""Awkward tables work, with finite probabilities."""

import numpy as np
import pytest

CELLS = {  # The column, and its cell in the row `at`.
    "huge and infinite": (5, lambda at, cell: {3: "1e30", 9: "inf", 11: "-inf"}.get(at, cell)),
    "constant": (3, lambda at, cell: "7"),
    "text after integers": (3, lambda at, cell: "other" if at == 240 else cell),
    "a 1 MB field": (2, lambda at, cell: "x" * 2**20 if at == 5 else cell),
    "a class in the last row": (1, lambda at, cell: "2" if at == 240 else cell),
    "blank labels": (1, lambda at, cell: "" if at <= 7 else cell),
}


def losses(commands, data, folder, *options, on=None):
    found = []
    for kind in ("linear", "glm"):
        commands.json(*commands.lines(data, folder)[kind], *options)
        found.append(commands.json("evaluate", folder / f"{kind}.model", on or commands.clean)["log_loss"])
    return found


@pytest.mark.parametrize("case", CELLS)
def test_awkward_cells(commands, tmp_path, case):
    (column, change), rows = CELLS[case], commands.rows()
    for at, row in enumerate(rows[1:], 1):
        row[column] = change(at, row[column])
    data = commands.write(tmp_path / "a.csv", rows)
    lines = commands.lines(data, tmp_path)
    assert np.isfinite(losses(commands, data, tmp_path)).all()
    assert commands.json(*lines["predict"])["rows"] == commands.json(*lines["split"])["rows"] == 240
    assert np.isfinite(commands.probabilities(tmp_path / "predicted.csv")).all()
    commands.json(*lines["profile"])
    if case == "blank labels":
        assert {commands.json(*lines[name])["blank_labels"] for name in ("linear", "glm", "evaluate")} == {7}
    warned = "further classes: '2'" in commands.run(*lines["linear"]).stderr
    assert warned == (case == "a class in the last row")


def test_fifty_rows_and_rare_clicks(commands, tmp_path):
    rare = commands.rows(3000)
    for at, row in enumerate(rare[1:]):
        row[1] = int(at % 1000 == 500)
    for rows in (commands.rows(50), rare):
        assert np.isfinite(losses(commands, commands.write(tmp_path / "a.csv", rows), tmp_path)).all()


def test_a_run_of_zero_weights(commands, tmp_path):
    rows = [[*row, int(at > 120) if at else "w"] for at, row in enumerate(commands.rows())]
    data = commands.write(tmp_path / "a.csv", rows)
    assert np.isfinite(losses(commands, data, tmp_path, "--weight", "w", "--chunk-rows", "60")).all()


def test_qda_with_a_column_constant_in_one_class(commands, tmp_path):
    rows = [[*row[:-1], "30" if row[1] == "1" else row[-1]] for row in commands.rows()]
    data, model = commands.write(tmp_path / "a.csv", rows), tmp_path / "m"
    commands.json("train", data, "--label", "click", "--model", "qda", "-o", model)
    assert np.isfinite(commands.json("evaluate", model, commands.clean)["log_loss"])


def test_sorted_rows(commands, tmp_path):
    header, *rows = commands.rows(8000, seed=1)
    fresh = commands.write(tmp_path / "fresh.csv", commands.rows(8000, seed=2))
    shuffled = losses(commands, commands.write(tmp_path / "a.csv", [header, *rows]), tmp_path, on=fresh)
    for column in (1, 2):
        data = commands.write(tmp_path / "a.csv", [header, *sorted(rows, key=lambda row: row[column])])
        assert losses(commands, data, tmp_path, on=fresh) == pytest.approx(shuffled, rel=0.01)


def test_ids_that_a_spreadsheet_would_run(commands, tmp_path):
    rows = commands.rows(4)
    for row, name in zip(rows[1:], ["=1+1", "@SUM(1)", "-5", "001"], strict=True):
        row[0] = name
    written = commands.predicted(commands.write(tmp_path / "a.csv", rows))
    assert [row[0] for row in written] == ["'=1+1", "'@SUM(1)", "-5", "001"]
