"""What a request holds, and the OpenAPI description of the server."""

from typing import Annotated, Any

import msgspec

from streamclf import __version__
from streamclf.models.model import Model

Schema = dict[str, Any]
MOST_REASONS = 100


class Query(msgspec.Struct, forbid_unknown_fields=True):
    """The body of a request to /predict: the arguments of `Scorer.predict`."""

    rows: list[dict[str, Any]]
    context: dict[str, Any] | None = None
    reasons: Annotated[int, msgspec.Meta(ge=0, le=MOST_REASONS)] = 0


def openapi(model: Model, max_body: int) -> Schema:
    """With this model's columns and outputs."""
    encoder, plain = model.encoder, ["string", "number", "boolean", "null"]
    columns = {
        name: {"type": [*plain, "array"] if name in encoder.item_names else plain, "description": role}
        for name, role, _ in model.roles.describe()
        if name in encoder.feature_columns
    }
    row = {"$ref": "#/components/schemas/Row"}
    reasons = {
        "type": "integer",
        "minimum": 0,
        "maximum": MOST_REASONS,
        "description": "How many for each row.",
    }
    query = _object({"rows": _list(row), "context": row, "reasons": reasons}, ["rows"])
    query["additionalProperties"] = False
    error = _object({"error": {"type": "string"}}, ["error"])
    predict = {
        "summary": "Score rows. A cell that a row lacks is the context's, or else is missing.",
        "requestBody": {"required": True, **_json(f"At most {max_body:,} bytes.", query)},
        "responses": {
            "200": _json("An entry for each row, in order.", _answer(model)),
            "400": _json("The body is not JSON.", error),
            "413": _json("The request is too large.", error),
            "422": _json("The body has the wrong shape, or a cell cannot be read.", error),
        },
    }
    health = _json("The model in use, and why any replacement was refused.", {"type": "object"})
    metrics = {"description": "In Prometheus's text format.", "content": {"text/plain": {}}}
    return {
        "openapi": "3.1.0",
        "info": {"title": f"streamclf: predicting {model.roles.label}", "version": __version__},
        "paths": {
            "/predict": {"post": predict},
            "/health": {"get": {"summary": "Check the server.", "responses": {"200": health}}},
            "/metrics": {"get": {"summary": "Counts and latencies.", "responses": {"200": metrics}}},
        },
        "components": {"schemas": {"Row": _object(columns, [])}},
    }


def _answer(model: Model) -> Schema:
    number, names = {"type": ["number", "null"]}, _list({"type": "string"})
    prediction = _list({"enum": [*model.spelt_classes, None]})
    if not model.has_probabilities:
        outputs = {"prediction": prediction, "score": _list(number)}
    elif len(model.classes) == 2:
        outputs = {"probability": _list(number)}
    else:
        by_class = {"type": ["array", "null"], "items": number}
        outputs = {"prediction": prediction, "probability": _list(by_class), "classes": names}
    reason = {"column": {"type": "string"}, "value": {}, "part": {"type": "number"}}
    reasons = _list({"type": ["array", "null"], "items": _object(reason, list(reason))})
    return _object(outputs | {"reasons": reasons, "absent_columns": names}, list(outputs))


def _object(properties: Schema, required: list[str]) -> Schema:
    return {"type": "object", "properties": properties, "required": required}


def _list(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def _json(description: str, schema: Schema) -> Schema:
    return {"description": description, "content": {"application/json": {"schema": schema}}}
