def test_profile_prints_what_its_json_holds(cli, log):
    result, text = (
        cli.json("profile", log, "--label", "click"),
        cli("profile", log, "--label", "click").stdout,
    )
    level = result["columns"][3]["levels"][0]
    assert (result["rows"], result["positive"]) == (2000, "yes")
    assert any(level["value"] in line and f"{level['rate']:.4f}" in line for line in text.splitlines())
    assert "rate" not in cli("profile", log).stdout


def test_split_names_its_outputs(cli, log, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "log-split/validation.csv" in cli("split", log).stdout
    result = cli.json("split", log, "--ratios", "4:1", "--by", "time", "-o", "a.csv", "-o", "b.csv")
    assert [(each["path"], each["rows"]) for each in result["outputs"]] == [("a.csv", 1600), ("b.csv", 400)]
