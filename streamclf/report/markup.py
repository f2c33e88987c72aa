"""The pieces of a page. Only `Html` reaches it as it is; any other value is escaped on the way."""

import html
import os
from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from typing import Any

from streamclf import __version__
from streamclf.atomic import atomic_output
from streamclf.report.words import escaped, shown, tabulated

MOST_ROWS = 300  # Of a table.
# Should markup ever slip through, the browser still runs and fetches nothing.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"


class Html(str):
    """Markup that is known to be safe."""


def tag(element: str, *children: Any, **attributes: str) -> Html:
    """An attribute that is a Python keyword takes a trailing underscore."""
    given = "".join(f' {key.rstrip("_")}="{html.escape(own)}"' for key, own in attributes.items() if own)
    inner = "".join(each if isinstance(each, Html) else html.escape(shown(each)) for each in children)
    return Html(f"<{element}{given}>{inner}</{element}>")


def card(heading: str, note: str, *content: Html, wide: bool = False) -> Html:
    caption = tag("figcaption", tag("h3", heading), tag("p", note))
    return tag("figure", caption, *content, class_="wide" * wide)


def legend(colours: Mapping[str, str]) -> Html:
    keys = (tag("span", tag("i", style=f"background:{colour}"), name) for name, colour in colours.items())
    return tag("div", *keys, class_="legend")


def table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> Html:
    """A cell that is `Html` is a whole `td`, and is taken for a number."""
    numeric = [
        any(isinstance(cell, int | float | Html) for cell in cells) for cells in zip(*rows, strict=True)
    ]

    def line(element: str, cells: Sequence[Any]) -> Html:
        pairs = zip(cells, numeric, strict=False)
        return tag(
            "tr", *(c if isinstance(c, Html) else tag(element, c, class_="number" * n) for c, n in pairs)
        )

    body = tag("table", line("th", header), *(line("td", row) for row in rows[:MOST_ROWS]))
    rest = [tag("p", f"And {len(rows) - MOST_ROWS:,} more rows.")] * (len(rows) > MOST_ROWS)
    return tag("div", body, *rest, class_="scroll")


def record_table(records: Sequence[Mapping[str, Any]], keys: Iterable[str]) -> Html:
    header, *rows = tabulated(records, keys)
    return table(header, rows)


def write_page(
    output: str | os.PathLike[str], heading: str, lines: Sequence[str], sections: Mapping[str, Sequence[Html]]
) -> None:
    """A section without cards is left out."""
    filled = list(enumerate(name for name, cards in sections.items() if cards))
    main = tag(
        "main",
        tag("h1", heading),
        *(tag("p", line) for line in lines),
        tag("nav", *(tag("a", name, href=f"#section{number}") for number, name in filled if len(filled) > 1)),
        *(
            tag(
                "section", tag("h2", name), tag("div", *sections[name], class_="cards"), id=f"section{number}"
            )
            for number, name in filled
        ),
        tag("footer", f"Made by streamclf {__version__}"),
    )
    page = (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">'
        f"<title>{html.escape(escaped(heading))}</title>"
        f"<style>{files('streamclf.report').joinpath('page.css').read_text()}</style></head>"
        f"<body>{main}</body></html>\n"
    )
    with atomic_output(output) as file:
        file.write(page.encode())
