import dask.dataframe as dd
import pandas as pd
import pytest

from streamclf import FeatureHasher, StreamclfError


def test_the_same_matrix_from_every_input(table, path):
    hasher = FeatureHasher(1000, numeric=["price"], drop=["click"]).partial_fit(table)
    matrix = hasher.transform(table)
    assert matrix.format == "csr"
    assert pytest.approx(3 + table.price.fillna(0), abs=1e-5) == matrix.sum(axis=1).A1
    lazy = hasher.transform(dd.from_pandas(table, npartitions=3))
    for other in (hasher.transform(path), hasher.transform(table.to_numpy()), lazy.compute()):
        assert (other != matrix).nnz == 0


def test_slots_never_change():
    assert FeatureHasher().transform({"site": "a", "code": "001"}).indices.tolist() == [223034, 183055]


def test_text_in_a_numeric_column_is_refused():
    with pytest.raises(StreamclfError, match="row 2: 'free' in column 'price'"):
        FeatureHasher(numeric=["price"]).transform(pd.DataFrame({"price": ["1", "free"]}))
