"""The ASGI application of one worker."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from time import perf_counter
from typing import Any

import msgspec
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from streamclf.errors import StreamclfError
from streamclf.models.history import iso
from streamclf.serving.monitoring import Monitor
from streamclf.serving.reloading import LiveModel
from streamclf.serving.schema import Query, openapi

_decode = msgspec.json.Decoder(Query).decode
_REASON_BYTES = 64  # About what one adds to the answer.


def create_app(path: str, max_body: int, skip_bad_rows: bool) -> Starlette:
    monitor = Monitor()
    live = LiveModel(path, skip_bad_rows, monitor)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        with live.following():
            monitor.starts.inc()
            yield

    endpoints = Endpoints(live, monitor, max_body)
    routes = [
        Route("/predict", endpoints.predict, methods=["POST"]),
        Route("/health", endpoints.health),
        Route("/metrics", endpoints.metrics),
        Route("/openapi.json", endpoints.description),
    ]
    return Starlette(routes=routes, lifespan=lifespan, exception_handlers={HTTPException: _no_route})


class Endpoints:
    def __init__(self, live: LiveModel, monitor: Monitor, max_body: int) -> None:
        self._live, self._monitor, self._max_body = live, monitor, max_body

    async def predict(self, request: Request) -> Response:
        start, status = perf_counter(), 500
        try:
            # On the event loop: handing a request to a thread would cost a good part of scoring it.
            answer, status = self._answer(_parsed(await self._body(request))), 200
        except HTTPException as refusal:
            answer, status = {"error": refusal.detail}, refusal.status_code
        finally:
            self._monitor.requests.labels(status).inc()
            self._monitor.seconds.observe(perf_counter() - start)
        return _json(answer, status)

    async def health(self, _: Request) -> Response:
        loaded = self._live.current
        model = loaded.scorer.model
        facts = {"model": model.kind, "label": model.roles.label, "classes": model.spelt_classes}
        return _json(
            {"status": "ok", **facts, "loaded": f"{iso(int(loaded.time))}Z", "reload_error": loaded.error}
        )

    async def metrics(self, _: Request) -> Response:
        return Response(self._monitor.text(), media_type=CONTENT_TYPE_LATEST)

    async def description(self, _: Request) -> Response:
        return _json(openapi(self._live.current.scorer.model, self._max_body))

    async def _body(self, request: Request) -> bytearray:
        """One that is too large is refused by its stated length, or else as soon as it passes the limit."""
        body = bytearray()
        self._check_size(int(request.headers.get("content-length", 0)), "The body")
        try:
            async for chunk in request.stream():
                body += chunk
                self._check_size(len(body), "The body")
        except ClientDisconnect:
            raise HTTPException(400, "The connection closed before the body's end.") from None
        return body

    def _answer(self, query: Query) -> dict[str, Any]:
        scorer = self._live.current.scorer
        # A short body can stand for a large table, since every row gets the context and every column.
        shared = len(msgspec.json.encode(query.context)) + len(scorer.columns)
        shared += min(query.reasons, len(scorer.columns)) * _REASON_BYTES
        self._check_size(
            len(query.rows) * shared, "The request, with any reasons, and the context counted for each row,"
        )
        try:
            answer = scorer.predict(query.rows, query.context, query.reasons)
        except StreamclfError as error:
            raise HTTPException(422, str(error)) from None
        self._monitor.rows.inc(len(query.rows))
        for column in answer.get("absent_columns", ()):
            self._monitor.absent.labels(column).inc()
        return answer

    def _check_size(self, size: int, what: str) -> None:
        if size > self._max_body:
            limit = f"the limit of {self._max_body:,} bytes"
            raise HTTPException(413, f"{what} is larger than {limit}. Send fewer rows, or raise --max-body.")


def _parsed(body: bytearray) -> Query:
    try:
        return _decode(body)
    except msgspec.ValidationError as error:
        raise HTTPException(422, f'{error}. The body is {{"rows": [{{...}}], "context": {{...}}}}.') from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise HTTPException(400, f"The body is not valid JSON: {error}.") from None


async def _no_route(request: Request, error: Any) -> Response:
    known = "The server has POST /predict, and GET /health, /metrics and /openapi.json."
    return _json({"error": f"{error.detail}. {known}"}, error.status_code, error.headers)


def _json(content: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(content), status, headers, "application/json")
