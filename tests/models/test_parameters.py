import pytest

from streamclf.errors import StreamclfError
from streamclf.models.kinds import parameters_for


def test_text_from_the_command_line_is_converted():
    parameters = parameters_for("ensemble", {"trees": "1e2", "l1": "0.5", "rate": "auto", "leaf_size": "7"})
    assert tuple(map(parameters.to_json().get, ("trees", "l1", "rate", "leaf_size"))) == (100, 0.5, None, 7)
    assert type(parameters.forest.trees) is int


@pytest.mark.parametrize(
    ("kind", "values", "message"),
    [
        ("forrest", {}, "Did you mean 'forest'"),
        ("forest", {"tree": 3}, "Did you mean 'trees'"),
        ("linear", {"trees": 3}, "no parameter 'trees'"),
        ("forest", {"trees": "2.5"}, "whole number"),
        ("forest", {"passes": "auto"}, "whole number"),
        ("forest", {"passes": None}, "whole number"),
        ("forest", {"depth": 0}, "from 1 to"),
        ("linear", {"bits": 64}, "bits is 64"),
        ("linear", {"l1": -1}, "at least 0"),
        ("linear", {"l2": "inf"}, "l2 is 'inf'"),
        ("linear", {"rate": "nan"}, "rate is 'nan'"),
    ],
)
def test_a_mistake_is_named(kind, values, message):
    with pytest.raises(StreamclfError, match=message):
        parameters_for(kind, values)
