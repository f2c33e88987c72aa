def test_compare_shows_what_evaluate_finds(cli, model, log):
    loss = cli.json("evaluate", model, log)["log_loss"]
    text = cli("compare", model, "--data", log, "--baseline-column", "price", "--slice", "day").stdout
    assert [str(model), f"{loss:.4f}"] in [line.split()[:2] for line in text.splitlines()]
    assert "worse" in text
    assert "2024-03-10" in text
    assert "Did you mean 'site'" in cli.error("evaluate", model, log, "--slice", "sit")
