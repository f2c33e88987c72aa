import os
import random
import time
from itertools import count

import numpy as np
import pyarrow as pa
import pytest
import scipy.sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from streamclf.errors import StreamclfError
from streamclf.features.encoder import Encoder
from streamclf.features.roles import Roles
from streamclf.reading import Piece, Reading, open_source
from streamclf.reading.jsonlines import JsonLines
from streamclf.reading.options import TrainedColumn
from streamclf.reading.spans import RawText
from streamclf.reading.sparse import SparseLines
from streamclf.running.roles import trained_columns

FUZZ_SECONDS = float(os.environ.get("FUZZ_SECONDS", 0))


def table_of(tmp_path, lines, **options):
    (path := tmp_path / "data.txt").write_text("\n".join(lines))
    return open_source([str(path)], Reading(**options)).sample().table


def items_of(*names):
    return tuple(TrainedColumn((name,), True, True) for name in names)


def test_vowpal_wabbit_lines_are_read_as_its_own_parser_reads_them(tmp_path):
    vowpalwabbit = pytest.importorskip("vowpalwabbit")
    rng = np.random.default_rng(0)
    prefixes = ["1 ", "-1 2.5 ", "1 'tag ", "-1 0.5 zebra", "1 3 0 't-1 ", "7", " ", "1 2"]
    names = ["x", "long_name_of_a_feature", "naïve", "12", "a=b", "#1"]
    values = ["", "", ":2", ":-.5", ":1e-3", ":0", ":+4.25"]
    lines = []
    for row in range(200):
        line = prefixes[row % len(prefixes)]
        for namespace in rng.choice(["", "a", "user", "b:3", "user:0.5"], rng.integers(1, 4)):
            features = [rng.choice(names) + rng.choice(values) for _ in range(rng.integers(4))]
            line += f"|{namespace} " + rng.choice([" ", "\t", "  "]).join(features) + rng.choice(["", " "])
        lines.append(line)
    table = table_of(tmp_path, lines, trained=items_of("features", "a", "user", "b"))
    workspace = vowpalwabbit.Workspace(quiet=True, noconstant=True, b=24)
    assert sum(len(row["user"]) for row in table.to_pylist()) > 100
    for line, row in zip(lines, table.to_pylist(), strict=True):
        example = workspace.parse(line)
        label = example.get_simplelabel_label()
        assert row["label"] == ("" if label > 1e38 else f"{label:g}")
        assert (row["importance"], row["tag"]) == (example.get_simplelabel_weight(), example.get_tag())
        ours = sorted(
            (workspace.hash_feature(name, workspace.hash_space(space)), value)
            for column, space in (("features", ""), ("a", "a"), ("user", "user"), ("b", "b"))
            for name, value in row[column]
        )
        np.testing.assert_allclose(ours, sorted(example.iter_features()), rtol=1e-6, err_msg=line)


def test_a_namespace_gives_a_category_items_or_numbers(tmp_path):
    lines = ["1 |a red |A x y |f age:30 city:paris |tag t", "0 |f age:2e1 age:1 |a blue:1 |A", "0 |A x:2"]
    lines += ["1 |f age:5"] * 30
    assert table_of(tmp_path, lines).to_pydict() == {
        "label": ["1", "0", "0", *["1"] * 30],
        "a": ["red", "blue", *[""] * 31],
        "A|": [[("x", 1), ("y", 1)], [], [("x", 2)], *[[]] * 30],
        "f:age": [30, 21, 0, *[5] * 30],
        "f": ["city:paris", *[""] * 32],
        "tag|": ["t", *[""] * 32],
    }


def test_a_model_settles_the_columns_of_a_later_file(tmp_path):
    trained = (*items_of("A|", "gone"), *(TrainedColumn((n,), True, False) for n in ("a", "f:age", "f:size")))
    row = table_of(tmp_path, ["|A x |a red blue |f age other:3"], trained=trained).to_pylist()[0]
    assert row == {"label": "", "A|": [("x", 1)], "gone": [], "a": "red blue", "f:age": 1, "f:size": 0}


@pytest.mark.parametrize(("width", "density"), [(12, 0.7), (3000, 0.003)])
@pytest.mark.parametrize("zero_based", [True, False])
def test_libsvm_is_read_as_scikit_learn_reads_it(tmp_path, width, density, zero_based):
    x = scipy.sparse.random_array((300, width), density=density, rng=0, format="csr")
    x.data = (x.data - 0.3) * 10.0 ** np.random.default_rng(0).integers(-9, 9, x.nnz)
    path, queries = str(tmp_path / "data"), np.arange(300) // 7
    dump_svmlight_file(x, np.arange(300) % 3 - 1, path, zero_based=zero_based, comment="a", query_id=queries)
    with open(path, "a") as file:
        file.write("# between the rows\n+1 qid:99 01:2 # 5:1\r\n")
    x, y, queries = load_svmlight_file(path, zero_based=True, query_id=True)
    table, ours = open_source([path]).sample().table, np.zeros(x.shape)
    if width < 100:
        for name in table.column_names[2:]:
            ours[:, int(name[1:])] = table[name]
    else:
        for row, items in enumerate(table["features"].to_pylist()):
            ours[row, [int(index) for index, _ in items]] = [value for _, value in items]
    np.testing.assert_allclose(ours, x.toarray(), rtol=1e-14)
    assert [*map(float, table["label"].to_pylist())] == y.tolist()
    assert [*map(int, table["qid"].to_pylist())] == queries.tolist()


def test_a_libffm_field_is_a_column(tmp_path):
    assert table_of(tmp_path, ["1 0:3:1 1:7:1 1:8:1 2:9:0.5", "0 0:4:1 2:9:2"]).to_pydict() == {
        "label": ["1", "0"],
        "field0": ["3", "4"],
        "field1": [[("7", 1), ("8", 1)], []],
        "field2:9": [0.5, 2],
    }


@pytest.mark.parametrize(
    ("good", "bad", "words"),
    [
        ("1 |a x", "shared |user u", "multi-line"),
        ("1 |a x", "1:0.5:0.2 |a x", "contextual bandit"),
        ("1 |a x", "1,2 |a x", "several labels"),
        ("1 |a x", "1 1 0.3 |a x", "base prediction"),
        ("1 |a x", "1 tag |a x", "A tag starts"),
        ("1 |a x", "1 |a :0.5", "no name"),
        ("1 |a x", "1 |a x:1e999", "finite number"),
        ("1 |a x", "1 a x", "no '|'"),
        ("1 1:2", "1,2 1:2", "several labels"),
        ("1 1:2", "1 1:two", "finite number"),
        ("1 1:2", "1 1:2 3", "expected features"),
        ("1 1:2:1", "1 1:2", "expected features"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(tmp_path, good, bad, words):
    with pytest.raises(StreamclfError, match="line 3: ") as raised:
        table_of(tmp_path, [good, "", bad, good])
    assert words in str(raised.value)
    assert table_of(tmp_path, [good, bad, good], skip_bad_rows=True)["label"].to_pylist() == ["1", "", "1"]


@pytest.mark.parametrize("header", ["y|a b", "y | a | b", "|y|a b"])
def test_a_table_with_bars_is_still_a_table(tmp_path, header):
    rows = [" | ".join([str(at)] * (header.count("|") + 1)) for at in range(5)]
    assert table_of(tmp_path, [header, *rows]).column_names[0] == "y"


EXAMPLES = [
    [
        "1 2 t|a:2 x y:3 c:d |b a_name_of_more_than_sixteen_bytes",
        "1 |a " + "many plain  names " * 9 + "|b x:2 " + "y " * 40,
        "-1 | é 1:.5e1",
        "|a x",
    ],
    ["1 qid:3 1:2 7:-1e-2 # note", "0 123456789012:1", "1"],
    ["1 0:1:1 1:2:0.5 1:3:1", "0 22:33:4"],
    ['{"a": 1, "b": {"c": [1, 2.5], "d": "x"}}', '{"a": true, "e": [{"f": null}], "b": {}}'],
]
NOISE = [*" \t|:#',-.019e\0\x0bé[]{}\"", "nan", "qid:", "1e400", "9" * 70, '"\\ud800"', "null", "x" * 300]


def mutated(rng, line):
    for _ in range(rng.choice([0, 1, 1, 2, 6])):
        at = rng.randrange(len(line) + 1)
        line = line[:at] + rng.choice(["", *NOISE]) + line[at + rng.choice([0, 0, 1, 3, 99]) :]
    return line if line.strip(" \t") else "1"


def test_any_line_is_a_row_or_a_fault_whatever_its_neighbours():
    first, deadline, faults, rows = int(time.time() * 1000) if FUZZ_SECONDS else 0, None, 0, 0
    for seed in count(first):
        rng, form = random.Random(seed), seed % len(EXAMPLES)
        sample, lines = ([mutated(rng, rng.choice(EXAMPLES[form])) for _ in range(8)] for _ in range(2))
        sample += EXAMPLES[form]
        parser = SparseLines.of(form, sample, ()) if form < 3 else JsonLines.for_each([sample], ())[0]
        fields = rng.sample(range(len(parser.fields)), rng.randint(1, len(parser.fields)))
        text = "".join(line + rng.choice(["\n", "\r\n", "\n \n"]) for line in lines)
        columns, found = parser.parse(pa.py_buffer(text.encode()), len(lines), fields)
        for column in columns:
            column.validate(full=True)
            assert len(column) == len(lines), seed
        for row, line in enumerate(lines if form < 3 else ()):
            alone, fault = parser.parse(pa.py_buffer(line.encode()), 1, fields)
            assert fault.get(0) == found.get(row), seed
            assert repr([own[0].as_py() for own in alone]) == repr([own[row].as_py() for own in columns]), (
                seed
            )
        faults, rows = faults + len(found), rows + len(lines)
        deadline = deadline or time.monotonic() + FUZZ_SECONDS  # From when the kernels are compiled.
        if seed - first >= 200 and time.monotonic() > deadline:
            break
    print(f"{rows} lines, {faults} faults")
    assert 0.1 < faults / rows < 0.9


def test_the_kernel_that_hashes_as_it_cuts_gives_the_rows_of_the_columns(tmp_path):
    lists = [("a", "b", "features"), ("features",), ("field0", "field1")]
    first, deadline, taken = int(time.time() * 1000) if FUZZ_SECONDS else 0, None, 0
    for seed in count(first):
        rng, form = random.Random(seed), seed % 3
        good = [*EXAMPLES[form], *["1 |b NA y |a z:0 y:nan | k |a y"] * (form == 0)]
        (path := tmp_path / "data").write_text("\n".join([*good, mutated(rng, rng.choice(good)), *good * 9]))
        roles = Roles("label", lists=lists[form], numeric=(("a:y",), ("x7",), ("field1:2",))[form])
        encoder = Encoder(roles, labelled=seed % 2 == 0, skip_bad_rows=True)
        source = open_source([str(path)], Reading(skip_bad_rows=True, trained=trained_columns(roles)))
        (piece,) = source.parts(lambda function, items: list(map(function, items)))
        if rows := encoder.encode_text([RawText(piece.spans)]):
            np.testing.assert_equal(rows.all_arrays, Piece.rows(piece, encoder).all_arrays, err_msg=str(seed))
            taken += 1
        deadline = deadline or time.monotonic() + FUZZ_SECONDS
        if seed - first >= 100 and time.monotonic() > deadline:
            break
    print(f"{seed - first} files, {taken} taken")
    assert 0.3 < taken / (seed - first) < 1
