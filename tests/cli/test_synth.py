from streamclf.synth import write_log


def test_every_option_reaches_the_generator(cli, tmp_path):
    flags = "--shape criteo --rows 1k --seed 3 --draw 1 --first-day 7 --days 2 --no-label --truth-column"
    result = cli.json("synth", *flags.split(), "--truth", tmp_path / "truth.csv", "-o", tmp_path / "a.tsv")
    expected = write_log(
        tmp_path / "b.tsv", "criteo", 1000, 3, draw=1, first_day=7, days=2, label=False, truth_column=True
    )
    assert (tmp_path / "a.tsv").read_bytes() == (tmp_path / "b.tsv").read_bytes()
    assert (result["rows"], result["floor"]) == (1000, expected.floor)
    assert len((tmp_path / "truth.csv").read_text().splitlines()) == 1001


def test_a_generated_log_trains_with_its_spec(cli, tmp_path):
    log = tmp_path / "log.csv.gz"
    assert "Wrote 500 rows" in cli("synth", "--rows", 500, "-o", log).stdout
    assert cli.json("train", log, "--spec", "avazu", "--model", "linear", "-o", tmp_path / "m")["rows"] == 500
