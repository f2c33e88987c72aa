"""An export predicts what its model does, from a small mapped file, and does nothing else."""

import json
import pickle
from dataclasses import replace
from pathlib import Path

import fsspec
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import streamclf
from streamclf import modelfile
from streamclf.cli.group import group
from streamclf.errors import StreamclfError
from streamclf.features.block import NO_TOKEN, Block
from streamclf.models.packing import SHARED_ROWS, PackedTable, renumbered

STORED = Path(__file__).parents[1] / "formats"
ROWS, EXPORT = STORED / "v2/rows.csv", STORED / "v2/ensemble-export.model"
MODELS = [path for path in sorted(STORED.glob("v*/*.model")) if "export" not in path.stem]


def answer(model, rows=ROWS):
    table = pd.read_csv(rows) if isinstance(rows, Path) else rows
    given = streamclf.Scorer(model).predict(table.to_dict("records"))
    return np.array(given.get("probability", given.get("score")))


@pytest.mark.parametrize("path", MODELS, ids=lambda p: f"{p.parent.name}-{p.stem}")
def test_a_small_model_of_any_kind_loses_nothing(path, tmp_path):
    streamclf.export(path, tmp_path / "small.model")
    np.testing.assert_allclose(answer(tmp_path / "small.model"), answer(path), atol=1e-5)


def test_penalties_and_items_are_kept():
    random = np.random.default_rng(0)
    words = random.integers(40, size=(600, 5))
    table = pd.DataFrame(
        {"title": [" ".join(f"w{k}" for k in row) for row in words], "site": words[:, 0] % 3}
    )
    table["click"] = (words < 6).any(axis=1).astype(int)
    spec = streamclf.Spec(label="click", text=("title",))
    model = streamclf.train(table, spec, "linear", {"bits": 12, "l1": 0.5, "l2": 3})
    assert answer(model, table).std() > 0.05
    np.testing.assert_allclose(answer(streamclf.export(model), table), answer(model, table), atol=1e-5)


def test_a_full_table_shrinks_fivefold_and_its_loss_hardly_moves(tmp_path, monkeypatch):
    monkeypatch.setattr("streamclf.models.export.LEAST_KEPT", 0)
    random = np.random.default_rng(0)
    values = random.zipf(1.1, (60_000, 4)) % 1_000_003
    table = pd.DataFrame(values, columns=list("abcd"))
    table["click"] = (random.logistic(size=len(table)) < np.sin(values).sum(axis=1) - 1).astype(int)
    spec, later = streamclf.Spec(label="click", categorical=tuple("abcd")), table[50_000:]
    whole, small = tmp_path / "whole.model", tmp_path / "small.model"
    model = streamclf.train(table[:50_000], spec, "linear", {"bits": 16}, output=whole)
    exported = streamclf.export(whole, small)
    assert small.stat().st_size < whole.stat().st_size / 2  # The names of frequent values are in both.
    assert (
        sum(own.nbytes for own in vars(exported.streamed.linear.table).values())
        < model.streamed.linear.table.nbytes / 5
    )
    losses = [streamclf.evaluate(each, later)["log_loss"] for each in (whole, small)]
    assert 0 < abs(losses[0] - losses[1]) < 2e-4
    np.testing.assert_allclose(
        answer(streamclf.export(whole, keep=1), later), answer(whole, later), atol=1e-5
    )


def test_a_packed_table_gives_shared_and_own_rows():
    random = np.random.default_rng(0)
    codes = random.integers(SHARED_ROWS, size=512).astype(np.uint8)
    own = np.union1d(np.arange(64, 128), random.integers(512, size=40))  # One page has only own rows.
    rows = random.normal(size=(SHARED_ROWS + len(own), 2)).astype(np.float32)
    expected = np.zeros((512, 3), np.float32)
    expected[:, ::2] = rows[codes]
    expected[own, ::2] = rows[SHARED_ROWS:]
    table = PackedTable.of(codes, rows, own, np.array([True, False, True]))
    np.testing.assert_array_equal(table[np.arange(512, dtype=np.uint32)], expected)


@pytest.mark.parametrize("rows", [0, 1, 100_000])
def test_renumbered_tokens_lead_back_to_the_old_ones(rows):
    tokens = np.random.default_rng(0).integers(150_000, size=(rows, 3), dtype=np.uint32) * np.uint32(25_013)
    tokens[::7, 0] = NO_TOKEN
    block, old, size = renumbered(Block(tokens, *[np.empty(0)] * 4))
    np.testing.assert_array_equal(old[block.tokens >> (33 - size.bit_length())], tokens)
    np.testing.assert_array_equal(block.tokens == NO_TOKEN, tokens == NO_TOKEN)


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="It reads Linux's list of mappings.")
def test_it_is_mapped_read_only_and_outlives_a_replacement(tmp_path):
    streamclf.export(STORED / "v2/ensemble.model", path := tmp_path / "small.model")
    model = streamclf.Model.load(path)
    maps = [line.split()[1] for line in Path("/proc/self/maps").read_text().splitlines() if str(path) in line]
    assert maps == ["r--s"]
    assert repr(model).startswith("<ensemble export of 'click': 2 classes")
    before = answer(model)
    streamclf.export(STORED / "v2/glm.model", path)
    np.testing.assert_array_equal(answer(model), before)


def test_it_travels_by_url_and_by_pickle():
    fsspec.filesystem("memory").pipe("/small.model", EXPORT.read_bytes())
    for model in ("memory://small.model", pickle.loads(pickle.dumps(streamclf.Model.load(EXPORT)))):
        np.testing.assert_array_equal(answer(model), answer(EXPORT))


def test_damage_to_a_mapped_array_is_found(tmp_path):
    modelfile.write(path := tmp_path / "m", {}, {"a": np.arange(1, 100)}, mappable={"a"})
    assert not modelfile.read(path)[1]["a"].flags.writeable
    data = path.read_bytes()
    for changed, cause in ((data[:-50], "truncated"), (data[:-50] + b"\xff" + data[-49:], "checksum")):
        path.write_bytes(changed)
        with pytest.raises(StreamclfError, match=cause):
            modelfile.read(path)


def test_packed_tables_cannot_pass_for_a_whole_model(tmp_path):
    replace(streamclf.Model.load(EXPORT), is_export=False).save(tmp_path / "m")
    with pytest.raises(StreamclfError, match="damaged"):
        streamclf.Model.load(tmp_path / "m")


def test_the_commands_take_it_or_say_why_not(tmp_path):
    def run(*words):
        return CliRunner().invoke(group, list(map(str, words)), catch_exceptions=False)

    whole, small, out = STORED / "v2/ensemble.model", tmp_path / "small.model", tmp_path / "out.csv"
    assert run("export", whole, "-o", small).exit_code == 0
    assert json.loads(run("inspect", small, "--json").stdout)["export"] is True
    coefficients = [[row["coefficient"] for row in streamclf.values(each)] for each in (whole, small)]
    assert coefficients[1] == pytest.approx(coefficients[0], abs=1e-5)
    for words in (("evaluate", small, ROWS, "--importance"), ("predict", small, ROWS, "-o", out)):
        assert run(*words).exit_code == 0
    for words, cause in {
        ("train", ROWS, "--continue-from", small, "-o", out): "export, which only predicts",
        ("export", small, "-o", out): "export already",
        ("export", small, "-o", small): "input",
        ("export", whole, "-o", out, "--keep", 2): "from 0 to 1",
    }.items():
        refused = run(*words)
        assert refused.exit_code == 1 and cause in refused.stderr
