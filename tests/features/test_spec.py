import pytest

from streamclf.errors import StreamclfError
from streamclf.features.spec import Spec, load_spec


@pytest.mark.parametrize(("name", "columns"), [("avazu", 24), ("Criteo", 40)])
def test_packaged_specs_give_every_column_a_role(name, columns):
    spec = load_spec(name)
    assert len(spec.names) == columns
    assert {column for column, _ in spec.declared()} == set(spec.names)


def test_a_spec_in_another_encoding_is_refused_by_name(tmp_path):
    (tmp_path / "my.toml").write_text('label = "y"', encoding="utf-16")
    with pytest.raises(StreamclfError, match="saved as UTF-8"):
        load_spec(tmp_path / "my.toml")


def test_a_file_saved_on_windows(tmp_path):
    path = tmp_path / "my.toml"
    path.write_bytes(
        'label = "é"\r\npositive = 1\r\ntime-format = "iso"\r\ndrop = "a, b"\r\n'.encode("utf-8-sig")
    )
    assert load_spec(path) == Spec(label="é", positive="1", time_format="iso", drop=("a", "b"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'lable = "y"', "Did you mean 'label'"),
        (b"label = y", "not valid TOML.*line 1"),
        (b"label = 3", "label must be"),
        (b"drop = [1]", "drop must be a list"),
        (b'label = "\xe9"', "UTF-8"),
        (b'label = "y"\ndrop = ["Y"]', "both --label and --drop"),
    ],
)
def test_mistakes_name_the_file(tmp_path, content, message):
    (tmp_path / "my.toml").write_bytes(content)
    with pytest.raises(StreamclfError, match=f"my.toml: .*{message}"):
        load_spec(tmp_path / "my.toml")


def test_a_spec_that_is_not_there(tmp_path):
    with pytest.raises(StreamclfError, match="Did you mean 'avazu'"):
        load_spec("avasu")
    with pytest.raises(StreamclfError, match="cannot read"):
        load_spec(tmp_path)


def test_a_new_role_displaces_the_old_one():
    base = Spec(label="y", positive="p", time="t", time_format="iso", categorical=("a", "b"), drop=("c",))
    assert base.overridden_by(Spec()) == base
    assert base.overridden_by(Spec(label="Y")).positive == "p"
    assert base.overridden_by(Spec(label="A", drop=("T",))) == Spec(
        label="A", categorical=("b",), drop=("c", "T")
    )
