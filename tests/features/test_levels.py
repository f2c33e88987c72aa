import numpy as np
import pyarrow as pa
import pytest

from streamclf.features.cells import cell_text
from streamclf.features.levels import find_levels


@pytest.mark.parametrize("kind", [pa.string(), pa.int64()])
def test_levels_match_a_dictionary_up_to_the_limit(kind):
    numbers = np.random.default_rng(0).integers(0, 700, 3000) ** 6
    array = pa.array(numbers, mask=numbers % 7 == 0).cast(kind)
    cells = ["" if value is None else str(value) for value in array.to_pylist()]
    expected = list(dict.fromkeys(cells))
    levels = find_levels(pa.chunked_array([array[:10], array[10:]]), len(expected))
    assert [cell_text(levels.text, row) for row in levels.examples] == expected
    assert [expected[code] for code in levels.codes] == cells
    assert find_levels(array, len(expected) - 1) is None
