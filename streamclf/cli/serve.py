"""`streamclf serve`."""

from contextlib import suppress
from typing import Any

import click

import streamclf
from streamclf.cli import options
from streamclf.cli.text import print_json, say


@click.command(short_help="Score rows over HTTP.")
@options.model_argument
@click.option("--host", metavar="ADDRESS", default="127.0.0.1", show_default=True, help="Where to listen.")
@click.option("--port", metavar="N", default=8000, show_default=True, help="0 takes any free port.")
@click.option("--workers", metavar="N", default=1, show_default=True, help="Processes that answer requests.")
@click.option(
    "--max-body", metavar="BYTES", default=8_000_000, show_default=True, help="The largest request to accept."
)
@click.option("--skip-bad-rows", is_flag=True, help="Give null for a row that cannot be read, not an error.")
@options.json_option
def serve(model_path: str, as_json: bool, **settings: Any) -> None:
    """Score rows over HTTP, and take up a new MODEL whenever the file is replaced.

    POST /predict takes {"rows": [{...}], "context": {...}} and gives {"probability": [...]}. The context is
    optional, and holds the cells that all the rows share. There are also GET /health, /metrics and
    /openapi.json. The server has no authentication. It needs the extra streamclf[serve].

    \b
    Example:
      streamclf serve clicks.model --port 8000 --workers 4
    """
    from streamclf.cli.progress import watching

    def listening(url: str) -> None:
        say(f"Serving {model_path} at {url}")
        if as_json:
            print_json({"url": url})

    with watching() as observer, suppress(KeyboardInterrupt):  # A signal is how a server is meant to end.
        streamclf.serve(model_path, listening=listening, observer=observer, **settings)
