import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import streamclf
from streamclf import Spec, StreamclfError
from streamclf.features.encoder import Encoder
from streamclf.features.roles import infer_roles
from streamclf.reading.batches import typed_batch

ROWS = 4000
SPEC = Spec(label="y")


def table(seed, effect):
    """The label follows the `effect` of a row's title, interests, tags and site, nine times in ten."""
    random = np.random.default_rng(seed)
    title = [[f"w{k}" for k in random.integers(30, size=6)] for _ in range(ROWS)]
    interests, tags = ([[f"t{k}" for k in random.choice(n, 4, False)] for _ in range(ROWS)] for n in (25, 25))
    site = random.choice(["a", "b"], ROWS).tolist()
    y = np.array([effect(*row) for row in zip(title, interests, tags, site, strict=True)])
    columns = {"title": [" ".join(own) for own in title], "interests": interests, "tags": tags, "site": site}
    return pa.table(columns | {"y": (y ^ (random.random(ROWS) < 0.1)).astype(int)})


def by_word(title, interests, tags, site):
    return bool({"w1", "w2", "w3"} & set(title))


def by_overlap(title, interests, tags, site):
    return bool(set(interests) & set(tags))


def by_cross(title, interests, tags, site):
    return bool({"t1", "t2", "t3", "t4"} & set(tags)) == (site == "a")


def written(data):
    for name in "interests", "tags":
        cells = pa.array(["|".join(own) for own in data[name].to_pylist()])
        data = data.set_column(data.schema.get_field_index(name), name, cells)
    return data


def probabilities(model, data):
    encoder = Encoder(model.roles, model.encoder.precision, labelled=False)
    return model.probabilities(encoder.encode(typed_batch(data, "", 0)))[:, 1]


def roles(spec=SPEC, **columns):
    rows = len(next(iter(columns.values())))
    found = infer_roles(typed_batch(pa.table({"y": np.arange(rows) % 2, **columns}), "", 0), spec, "t")
    return {name: role for name, role, _ in found.describe() if name != "y"}


@pytest.fixture(scope="module")
def words():
    return table(0, by_word)


@pytest.fixture(scope="module")
def linear(words):
    return streamclf.train(words, SPEC, "linear")


def test_roles_are_inferred():
    k = range(200)
    assert roles(
        query=[f"word{i % 17} other{i}" for i in k],
        url=[f"https://a.com/{i}" for i in k],
        chinese=[f"東京都{chr(0x4E00 + i)}" for i in k],
        city=[f"New Town{i % 4}" for i in k],
        address=[f"10.0.{i % 7}.{i % 50}" for i in k],
        genres=[f"a{i % 5}|b{i % 3}" for i in k],
        codes=[f"{i % 9},{i % 4},{i % 7}" for i in k],
        seen=[[i, i + 1] for i in k],
        embedding=[[i / 7, 0.5] for i in k],
        printed=[f"[{i / 7}, 0.5]" for i in k],
        user=[{"age": i / 3, "geo": {"country": "ab"[i % 2]}, "cart": [{"sku": f"s{i}"}]} for i in k],
        deep=[[[i]] for i in k],
    ) == {
        **dict.fromkeys(["query", "url", "chinese"], "text"),
        **dict.fromkeys(["city", "address", "user.geo.country"], "categorical"),
        **dict.fromkeys(["genres", "codes", "seen", "user.cart.sku"], "list"),
        **dict.fromkeys(["embedding", "printed"], "vector"),
        "user.age": "numeric",
        "deep": "ignored",
    }


def test_roles_are_declared():
    spec = Spec(label="y", text="a", list="b", numeric="c", drop="d", categorical="e")
    found = roles(spec, a=["x", "y"], b=["1 2", "3"], c=[[1, 2], [3, 4]], d=[{"f": 1}] * 2, e=["a|b", "b"])
    assert found == {"a": "text", "b": "list", "c": "vector", "d": "ignored", "e": "categorical"}
    with pytest.raises(StreamclfError, match="one length"):
        roles(Spec(label="y", numeric="c"), c=[[1, 2], [3]])


@pytest.mark.parametrize("kind", ["linear", "fm", "network", "forest", "ensemble"])
def test_every_streaming_model_learns_words_and_is_saved(words, kind, tmp_path):
    model, later = streamclf.train(words, SPEC, kind, output=tmp_path / "m"), table(1, by_word)
    assert streamclf.evaluate(model, later)["log_loss"] < 0.55
    loaded = streamclf.Model.load(tmp_path / "m")
    np.testing.assert_array_equal(probabilities(loaded, later), probabilities(model, later))


@pytest.mark.parametrize(("effect", "cross"), [(by_overlap, "interests&tags"), (by_cross, "tags:site")])
def test_overlaps_and_crosses_are_found(effect, cross):
    model = streamclf.train(table(0, effect), SPEC, "linear", {"crosses": 4})
    assert cross in model.describe()["crosses"]
    assert streamclf.evaluate(model, table(1, effect))["log_loss"] < 0.55


def test_typed_and_written_lists_give_one_model(words, linear, tmp_path):
    pyarrow.csv.write_csv(written(words), tmp_path / "a.csv")
    pq.write_table(words, tmp_path / "a.parquet")
    expected = probabilities(linear, words)
    for name in "a.csv", "a.parquet":
        model = streamclf.train(tmp_path / name, SPEC, "linear")
        np.testing.assert_array_equal(probabilities(model, written(words)), expected)


def test_a_token_that_recurs_in_a_row_takes_every_step(linear, words):
    rows = linear.encoder.encode(typed_batch(words.slice(0, 2).set_column(0, "title", [["n n", "m"]]), "", 0))
    block, learner = linear.streamed.features.transform(rows, y=np.ones(2)), linear.streamed.linear
    learner = type(learner)(np.zeros_like(learner.table), 0 * learner.dense, learner.settings.copy())
    [logit] = learner.learn(block[:1])
    z = learner.table[block.items.tokens[0] >> (33 - len(learner.table).bit_length()), 0]
    assert z == pytest.approx(2 * block.items.values[0] * (1 / (1 + np.exp(-logit)) - 1), rel=1e-5)


def test_values_importance_and_profile_name_words(words, linear):
    named = [row for row in streamclf.values(linear, words) if row["kind"] == "word"]
    best = sorted(named, key=lambda row: -row["coefficient"])[:3]
    assert {row["value"] for row in best} == {"w1", "w2", "w3"}
    rows = sum(best[0]["value"] in title.split() for title in words["title"].to_pylist())
    assert best[0]["count"] == rows
    ranked = streamclf.evaluate(linear, words, importance=True)["importance"]["columns"]
    assert ranked[0]["column"] == "title" and ranked[0]["increase"] > 0.1
    title = streamclf.profile(words, SPEC, top=30)["columns"][0]["items"]
    assert (title["per_row"], title["distinct"]) == (6, 30)
    assert {level["value"]: level["rows"] for level in title["levels"]}[best[0]["value"]] == rows


def test_structs_vectors_and_maps_are_learned():
    x = np.random.default_rng(0).normal(size=(ROWS, 3))
    data = pa.table(
        {
            "event": [{"y": int(row.sum() > 0), "score": row[0]} for row in x],
            "vector": [[row[1], 0.5] for row in x],
            "counts": pa.array([[("k", 1e6 * row[2])] for row in x], pa.map_(pa.string(), pa.float64())),
        }
    )
    spec = Spec(label="event.y")
    model = streamclf.train(data, spec, "linear")
    assert streamclf.evaluate(model, data)["auc"] > 0.98
    assert streamclf.evaluate(streamclf.train(data, spec, "lda"), data)["auc"] > 0.85  # Without the map.
    row = {"event": {"score": x[0, 0]}, "vector": [x[0, 1], 0.5], "counts": {"k": 1e6 * x[0, 2]}}
    assert streamclf.Scorer(model).predict(row) == {
        "probability": [pytest.approx(probabilities(model, data)[0])]
    }
    assert [each["column"] for each in streamclf.profile(data, spec)["columns"][:2]] == [
        "event.score",
        "event.y",
    ]
    with pytest.raises(StreamclfError, match="'vector' does not have 2 numbers"):
        streamclf.Scorer(model).predict({"vector": [1.0]})


def test_models_with_a_term_for_each_level_take_cells_whole(words):
    model = streamclf.train(words, SPEC, "linear", {"encoding": "onehot"})
    assert (model.roles.categorical, model.roles.ignored) == (("site", "title"), ("interests", "tags"))
    with pytest.raises(StreamclfError, match="--text and --list"):
        streamclf.train(words, Spec(label="y", text="title"), "glm")


def test_an_update_learns_new_words(linear):
    later = table(2, lambda title, *_: bool({"w7", "w8", "w9"} & set(title)))
    updated = streamclf.train(later, previous=linear, force=True)
    assert streamclf.evaluate(updated, later)["auc"] > streamclf.evaluate(linear, later)["auc"] + 0.2


@pytest.mark.parametrize("kind", ["linear", "ensemble"])
def test_many_classes_learn_words(words, kind):
    first = [title.split()[0] for title in words["title"].to_pylist()]
    titles = [
        f"{title} class{int(word[1:]) % 3}"
        for title, word in zip(words["title"].to_pylist(), first, strict=True)
    ]
    data = pa.table({"title": titles, "y": [int(word[1:]) % 3 for word in first]})
    model = streamclf.train(data[:3000], SPEC, kind)
    assert streamclf.evaluate(model, data[3000:])["log_loss"] < 0.1
