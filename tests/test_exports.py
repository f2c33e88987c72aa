import ast
from pathlib import Path

import streamclf


def test_every_name_in_the_stub_can_be_imported():
    stub = ast.parse(Path(streamclf.__file__).with_suffix(".pyi").read_text())
    names = [alias.name for node in stub.body if isinstance(node, ast.ImportFrom) for alias in node.names]
    assert sorted(names) == streamclf.__all__
    assert [getattr(streamclf, name).__name__ for name in names] == names
    assert not hasattr(streamclf, "trian")
