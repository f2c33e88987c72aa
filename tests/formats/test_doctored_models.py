"""A model that was changed and saved again, so with a valid checksum, is refused or works.

FUZZ_ROUNDS sets how many changes each stored model gets.
"""

import copy
import os
import random
from pathlib import Path

import numpy as np
import pytest

import streamclf
from streamclf import modelfile
from streamclf.cli.summary import model_lines
from streamclf.cli.text import print_json
from streamclf.errors import StreamclfError
from streamclf.models.ensemble import Ensemble

STORED = max(Path(__file__).parent.glob("v*"))
ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 40))
VALUES = [None, True, -1, 0, 1, 3, 2**31, 10**400, 0.5, 1e308, np.nan, np.inf, "", "site", "\ud800"]
VALUES += [[], {}, [[]], [None], ["site"], ["a", "b", "c"], [{"a": []}], {"a": None}]


def places(value, path=()):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key, (*path, key)
        yield from places(value[key], (*path, key))


def doctor_header(header, draw):
    owner, key, path = draw.choice(list(places(header)))
    if draw.random() < 0.15:
        del owner[key]
        return f"{path} removed"
    owner[key] = copy.deepcopy(draw.choice(VALUES))
    return f"{path} = {owner[key]!r:.30}"


def doctor_array(arrays, draw):
    name = draw.choice(sorted(arrays))
    array, how = arrays[name], draw.randrange(12)
    if how == 0:
        del arrays[name]
    elif how == 1:
        arrays[name] = array.astype(draw.choice(["uint8", "int64", "float32"]))
    elif how < 5 or not array.size:
        axis = draw.randrange(array.ndim)
        length = draw.choice([0, 1, array.shape[axis] // 2, array.shape[axis] + 1, 2 * array.shape[axis]])
        arrays[name] = np.resize(array, (*array.shape[:axis], length, *array.shape[axis + 1 :]))
    elif how < 7:
        array.reshape(-1).view(np.uint8)[draw.randrange(array.nbytes)] ^= 1 << draw.randrange(8)
    else:
        if array.dtype.kind == "f":
            largest = np.finfo(array.dtype).max
            values = [np.nan, np.inf, -np.inf, largest, -largest, largest**0.6, 0, -1]
        else:
            values = [np.iinfo(array.dtype).min, np.iinfo(array.dtype).max, 0, 1, 2, 100]
        array.flat[draw.choice([slice(None), draw.randrange(array.size)])] = draw.choice(values)
    return f"{name}, change {how}"


def use(path, output, update):
    model = streamclf.Model.load(path)
    facts = model.describe()
    list(model_lines(facts))
    print_json(facts)
    streamclf.predict(model, STORED / "rows.csv", output)
    cells = output.read_text().replace("\n", ",").split(",")[:-1]
    assert not {"", "nan", "inf", "-inf"} & {cell.lower() for cell in cells[-20:]}
    if isinstance(model.predictor, Ensemble) and len(model.classes) == 2:
        streamclf.values(model)
        if update:
            streamclf.train(STORED / "rows.csv", previous=model, allow_overlap=True)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("stored", sorted(STORED.glob("*.model")), ids=lambda path: path.stem)
def test_it_is_refused_or_works(stored, tmp_path):
    original, refused, faults = modelfile.read(stored), 0, []
    for seed in range(ROUNDS):
        draw = random.Random(f"{stored.stem} {seed}")
        header, arrays = copy.deepcopy(original)
        change = doctor_header(header, draw) if seed % 2 else doctor_array(arrays, draw)
        modelfile.write(tmp_path / "doctored.model", header, arrays)
        try:
            use(tmp_path / "doctored.model", tmp_path / "out.csv", update=seed % 2 == 0)
        except StreamclfError:
            refused += 1
        except Exception as error:
            faults.append(f"seed {seed}, {change}: {error!r:.150}")
    assert not faults, "\n".join(faults)
    assert 0 < refused < ROUNDS
