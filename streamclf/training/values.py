"""Each column's frequent values by name, with their counts, rates and logistic coefficients."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from streamclf import writing
from streamclf.atomic import check_output
from streamclf.features.vocabulary import OTHER, Vocabulary
from streamclf.models.linear import Linear
from streamclf.models.model import Model, ModelLike, as_model, model_files
from streamclf.running.inputs import Data, Input, Path, files_behind
from streamclf.running.job import Observer, Reading, Running
from streamclf.training.vocabularies import build_vocabularies

TOP = 1000
_SCHEMA = pa.schema(
    {
        "column": pa.string(),
        "value": pa.string(),
        "kind": pa.string(),
        "count": pa.int64(),
        "positives": pa.int64(),
        "rate": pa.float64(),
        "coefficient": pa.float64(),
        "counted_in": pa.string(),
    }
)


def values(
    model: ModelLike,
    data: Data | None = None,
    output: Path | None = None,
    *,
    reading: Reading = Reading(),
    running: Running = Running(),
    observer: Observer = Observer(),
) -> list[dict[str, Any]]:
    """The table of values as counted in `data`, or else as the model remembers them; `output` gets it too."""
    if output is not None:
        check_output(output, files_behind(data) + model_files(model))
    model = as_model(model)
    vocabularies: Sequence[Vocabulary] = model.streamed.features.vocabularies
    counted_in = "first rows" if model.streamed.features.encoding == "hash" else "first training input"
    if data is not None:
        with Input.open(data, model.spec, reading, running, model.roles) as opened:
            vocabularies = build_vocabularies(opened, model.encoder, TOP, 1, model.classes, observer)
        counted_in = "evaluated rows"
    rows = [dict.fromkeys(_SCHEMA.names) | row for row in _terms(model)]
    for field, vocabulary in enumerate(vocabularies):
        rows += [row | {"counted_in": counted_in} for row in _values(model, field, vocabulary)]
    if output is not None:
        with writing.open_table(output, _SCHEMA) as writer:
            writer.write(writing.format_for(output).render(pa.Table.from_pylist(rows, _SCHEMA)))
    return rows


def _terms(model: Model) -> Iterator[dict[str, Any]]:
    """The intercept and the slopes in the columns' own units. A hashed model's numbers are not linear."""
    linear, features = model.streamed.linear, model.streamed.features
    if not isinstance(linear, Linear) or features.encoding == "hash":
        return
    intercept, *per_score = linear.dense_weights()
    centres, per_spread = features.bins.scales.T
    slopes = np.array(per_score) * per_spread
    yield {"kind": "intercept", "coefficient": float(intercept - slopes @ centres)}
    kinds = ["slope"] * len(model.encoder.number_names) + ["code slope"] * features.columns
    names = model.encoder.number_names + model.encoder.token_names
    for slope, name, kind in zip(slopes.tolist(), names, kinds, strict=False):
        yield {"column": name, "kind": kind, "coefficient": slope}


def _values(model: Model, field: int, vocabulary: Vocabulary) -> Iterator[dict[str, Any]]:
    linear, features = model.streamed.linear, model.streamed.features
    weights: list[float | None] = [None] * len(vocabulary.counts)
    if isinstance(linear, Linear) and features.encoding == "hash":
        weights[:-1] = linear.token_weights(vocabulary.tokens).tolist()
    elif isinstance(linear, Linear) and features.encoding != "ordinal":
        own = features.vocabularies[field]
        levels = own.levels if own is vocabulary else own.codes(vocabulary.tokens)
        weights[: len(levels)] = linear.token_weights(features.level_tokens[field][levels]).tolist()
    counts, positives = vocabulary.counts.tolist(), vocabulary.positives.tolist()
    encoder = model.encoder
    column = (encoder.token_names + encoder.item_names)[field]
    kind = "value" if field < len(encoder.token_names) else "word" if column in model.roles.text else "item"
    for place, name in enumerate((*vocabulary.names, OTHER)):
        yield {
            "column": column,
            "value": name,
            "kind": kind if place < len(vocabulary.names) else "other",
            "count": counts[place],
            "positives": positives[place],
            "rate": positives[place] / counts[place] if counts[place] else None,
            "coefficient": weights[place],
        }
