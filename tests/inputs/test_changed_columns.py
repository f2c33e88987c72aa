"""Columns that no longer look as they did in training are pointed out by name."""

import json

import pytest

KINDS = ["ensemble", "linear", "forest", "fm", "network", "glm", "lda", "qda", "knn", "kernel-lda", "svm"]


def changed(commands):
    header, *rows = commands.rows(seed=1)
    return [[name.upper() for name in header], *([*r[:2], f"www.{r[2]}", r[3], "", *r[5:]] for r in rows)]


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_names_them(commands, tmp_path, kind):
    model, data = tmp_path / "m", commands.write(tmp_path / "new.csv", changed(commands))
    commands.json("train", commands.clean, "--label", "click", "--model", kind, "-o", model)
    for line in (
        ("predict", model, data, "-o", tmp_path / "out.csv"),
        ("evaluate", model, data),
        ("compare", model, commands.model, "--data", data),
    ):
        result = commands.run(*line, "--json")
        found = [(each["column"], each["problem"]) for each in json.loads(result.stdout)["changed_columns"]]
        assert sorted(found) == [("price", "missing"), ("site", "unseen")]
        assert (
            result.stderr.count("'price' does not look") == result.stderr.count("'site' does not look") == 1
        )
        assert (f"for the model {model}," in result.stderr) == (line[0] == "compare")


def test_what_was_so_in_training_is_no_change(commands, tmp_path):
    def table(count, month, seed):
        header, *rows = commands.rows(count, seed)
        for at, row in enumerate(rows):
            row += [f"ip{seed}x{at // 2}", "" if at % 9 else "a", month(at), f"{month(at)}{at % 5}"]
        return [[*header, "ip", "sparse", "month", "campaign"], *rows]

    old = commands.write(tmp_path / "old.csv", table(44_000, lambda at: "May" if at < 21_000 else "June", 1))
    new = commands.write(tmp_path / "new.csv", table(300, lambda at: "June", 2))
    commands.json(*commands.lines(old, tmp_path)["linear"])
    assert commands.json("evaluate", tmp_path / "linear.model", new)["changed_columns"] == []
