import pytest

from streamclf import Model
from streamclf.models.kinds import KINDS

QUICK = ("--label", "click", "--model", "linear", "-p", "bits=12")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.model"


def test_roles_go_to_stderr_and_the_outcome_to_stdout(cli, flawed, out):
    result = cli("train", flawed, "--label", "click", "--skip-bad-rows", "-p", "bits=12", "-o", out)
    assert ["categorical", "site"] in [line.split() for line in result.stderr.splitlines()]
    assert "categorical" not in result.stdout
    assert "2,000 used; left out: 2 with a blank label, 1 unreadable" in result.stdout
    assert "Positive class: click = yes" in result.stdout
    table = Model.load(out).describe()["holdout"]["table"]
    assert {"constant", "ensemble"} < {row["model"] for row in table}
    printed = [line.split()[:2] for line in result.stdout.splitlines()]
    for row in table:
        assert [row["model"], f"{row['log_loss']:.4f}"] in printed


def test_json_is_what_inspect_gives(cli, log, out):
    trained = cli.json("train", log, *QUICK, "-p", "l2=0.5", "--seed", 7, "-o", out)
    assert trained == cli.json("inspect", out) | {"output": str(out)}
    assert (trained["model"], trained["seed"], trained["parameters"]["l2"]) == ("linear", 7, 0.5)


def test_flags_override_a_spec_and_lists_add_up(cli, log, out, tmp_path):
    spec = tmp_path / "spec.toml"
    spec.write_text('label = "click"\ndrop = ["slot"]\nweight = "price"\n')
    flags = ["--categorical", "slot, day", "--categorical", "site", "--positive", "no"]
    facts = cli.json("train", log, "--spec", spec, *flags, "--model", "linear", "-o", out)
    roles = {each["column"]: each["role"] for each in facts["columns"]}
    assert [roles[name] for name in ("slot", "day", "site", "price")] == ["categorical"] * 3 + ["weight"]
    assert facts["positive"] == "no"


@pytest.mark.parametrize(
    ("flags", "rows"),
    [(["--sample", "1k"], 1000), (["--time", "day", "--since", "2024-03-03", "--until", "2024-03-06"], 600)],
)
def test_rows_can_be_selected(cli, log, out, flags, rows):
    assert cli.json("train", log, *QUICK, *flags, "-o", out)["rows"] == rows


@pytest.mark.parametrize("tab", ["tab", r"\t", "\t"])
def test_encoding_and_separator_reach_the_reader(cli, log, out, tmp_path, tab):
    saved = tmp_path / "saved.txt"
    saved.write_bytes(log.read_text().replace(",", "\t").replace("site", "café").encode("cp1252"))
    facts = cli.json("train", saved, *QUICK, "--encoding", "cp1252", "--separator", tab, "-o", out)
    assert "café" in [each["column"] for each in facts["columns"]]


def test_no_holdout_is_said(cli, log, out):
    assert "No rows were held out" in cli("train", log, *QUICK, "-p", "holdout=0", "-o", out).stdout


@pytest.mark.parametrize(
    ("flags", "words", "status"),
    [
        (["--label", "clik"], "Did you mean 'click'?", 1),
        ([], "--label", 1),
        (["--spec", "avazoo"], "Did you mean 'avazu'?", 1),
        ([*QUICK, "--model", "forrest"], "Did you mean 'forest'?", 1),
        ([*QUICK, "-p", "bitz=3"], "Did you mean 'bits'?", 1),
        ([*QUICK, "--threads", "0"], "at least 1", 1),
        ([*QUICK, "-p", "bits"], "NAME=VALUE", 2),
        ([*QUICK, "--sample", "half"], "number of rows", 2),
        (["--lable", "click"], "train --help", 2),
    ],
)
def test_a_mistake_gets_a_short_message_and_no_model(cli, log, out, flags, words, status):
    assert words in cli.error("train", log, *flags, "-o", out, status=status)
    assert not any(out.parent.iterdir())


def test_the_output_is_checked_before_the_input_is_opened(cli, tmp_path):
    message = cli.error("train", tmp_path / "absent.csv", *QUICK, "-o", tmp_path / "nowhere" / "m")
    assert "its folder does not exist" in message


def test_neither_the_data_nor_the_spec_can_be_the_output(cli, flawed, tmp_path):
    spec = tmp_path / "roles"
    spec.write_text('label = "click"\n')
    for output in (flawed, spec):
        assert "also an input" in cli.error("train", flawed, "--spec", spec, "-o", output)


@pytest.mark.parametrize("kind", KINDS)
def test_parameters_are_listed_without_data(cli, kind):
    fields = KINDS[kind].fields().values()
    text = cli("train", "--list-parameters", "--model", kind).stdout
    assert all(field.metadata["meaning"] in text for field in fields)
    listed = cli.json("train", "--list-parameters", "--model", kind)["parameters"]
    assert {each["name"]: each["default"] for each in listed} == {f.name: f.default for f in fields}
    assert kind in cli("train", "--help").stdout.partition("--model NAME")[2].partition("--parameter")[0]


def test_control_characters_in_a_file_are_escaped(cli, log, out, tmp_path):
    odd = tmp_path / "odd.csv"
    odd.write_text(log.read_text().replace("site", "si\x1b[2Jte").replace("yes", "y\x07es"))
    outputs = [
        cli("train", odd, *QUICK, "--positive", "y\x07es", "-o", out).output,
        cli("inspect", out).output,
        cli("evaluate", out, odd).output,
        cli("predict", out, odd, "-o", tmp_path / "p.csv").output,
        cli.error("train", odd, "-o", out),
    ]
    for output in outputs:
        assert r"si\x1b[2Jte" in output or r"y\x07es" in output
        assert output.replace("\n", "").isprintable()
