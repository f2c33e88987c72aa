"""Charts in one style, as inline SVG. Margins are set by hand, as a layout engine draws everything twice."""

import io
import re
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from streamclf.report.markup import Html, legend
from streamclf.report.words import escaped

PALETTE = (
    *("#1f6fb2", "#e07b00", "#00936b", "#c2569b", "#56b4e9"),
    *("#b3362b", "#7a5cc4", "#8a6d3b", "#a3a81e", "#33414e"),
)
GREY, INK = "#98a1ab", "#1f2933"
WIDTH, HEIGHT = 3.75, 2.6  # Inches.
MOST_BARS = 24
_LABEL_CHARACTERS = 24
_STYLE = {
    "svg.fonttype": "none",  # Text stays text: small, searchable, and in any script that the browser has.
    "svg.hashsalt": "streamclf",
    "text.parse_math": False,  # A name may hold dollar signs.
    "font.size": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#c5cbd2",
    "axes.labelcolor": "#59636e",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titley": 1.0,
    "axes.formatter.useoffset": False,
    "grid.color": "#eef0f2",
    "xtick.color": "#59636e",
    "ytick.color": "#59636e",
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.major.pad": 5,
    "lines.linewidth": 1.5,
    "lines.markersize": 3,
}
Points = tuple[Any, Any]


@contextmanager
def styled() -> Iterator[None]:
    """Draw within this. The user's own matplotlib settings are set aside, and come back afterwards."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def coloured(names: Iterable[str]) -> dict[str, str]:
    return dict(zip(names, cycle(PALETTE), strict=False))


def label(name: str, most: int = _LABEL_CHARACTERS) -> str:
    """The middle is dropped, since names often differ only at one end."""
    name = escaped(name)
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}"


def new_axes(x: str = "", y: str = "", height: float = HEIGHT, left: float = 0.6) -> Axes:
    bottom, right, top = 0.44, 0.2, 0.08
    box = left / WIDTH, bottom / height, 1 - (left + right) / WIDTH, 1 - (bottom + top) / height
    axes = Figure((WIDTH, height)).add_axes(box, xlabel=label(x, 50), ylabel=label(y, 36))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    return axes


def row_axes(names: Sequence[str], x: str) -> Axes:
    """A row for each name, from the top down. A long name is wrapped."""
    labels = [textwrap.wrap(label(name, 3 * _LABEL_CHARACTERS), _LABEL_CHARACTERS) or [""] for name in names]
    widest = max(len(line) for own in labels for line in own)
    row = 0.06 + 0.13 * max(map(len, labels))
    axes = new_axes(x, "", max(1.3, 0.55 + row * len(names)), 0.2 + 0.066 * widest)
    axes.set_yticks(range(len(names)), ["\n".join(own) for own in labels])
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.xaxis.set_major_locator(MaxNLocator(5 if widest < 16 else 4, steps=[1, 2, 2.5, 5, 10]))
    axes.grid(False, axis="y")
    return axes


def percent(*axes: Axis) -> None:
    for axis in axes:
        axis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:.4g}%"))


def log_x(axes: Axes) -> None:
    """With plain labels, as matplotlib's own are mathtext. Call it once the data is drawn."""
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,), numticks=7))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(FuncFormatter(compact))


def compact(value: float, _: Any = None) -> str:
    size, unit = next(
        ((s, u) for s, u in ((1e9, "G"), (1e6, "M"), (1e3, "k")) if s <= abs(value) < 1e12), (1, "")
    )
    return f"{value / size:.4g}{unit}"


def lines(series: Mapping[str, Points], colours: Mapping[str, str], x: str, y: str, **style: Any) -> Axes:
    axes = new_axes(x, y)
    for name, points in reversed(list(series.items())):  # The first ends up on top.
        axes.plot(*points, color=colours[name], **style)
    return axes


def guide(axes: Axes, x: Any, y: Any) -> None:
    """What a chart is read against: chance, or perfection."""
    axes.plot(x, y, color=GREY, linewidth=0.9, linestyle=(0, (4, 3)), zorder=1)


def intervals(names: Sequence[str], values: Sequence[Sequence[float | None]], x: str, colour: str) -> Axes:
    """`values` has each name's estimate, and the ends of its interval."""
    axes, rows = row_axes(names, x), np.arange(len(names))
    estimate, low, high = np.array(values, np.float64).T
    axes.axvline(0, color=GREY, linewidth=0.9)
    known = np.isfinite(low + high)
    axes.hlines(rows[known], low[known], high[known], color=colour, linewidth=1.4)
    axes.plot(estimate, rows, "o", color=colour, markersize=4)
    return axes


def svg(axes: Axes, colours: Mapping[str, str] | None = None) -> Html:
    """With a legend beneath, if there are `colours`."""
    return Html(figure_svg(axes.figure) + (legend(colours) if colours else ""))


def figure_svg(figure: Any) -> Html:
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    drawn = text.getvalue()
    # Every chart numbers its groups alike, and a page's ids must differ.
    drawn = re.sub(r'<g id="[^"]*"', "<g", drawn[drawn.index("<svg") :])
    return Html(
        re.sub(r"(<text style=\"[^\"]*?)'DejaVu Sans'[^;\"]*", r"\1Helvetica, Arial, sans-serif", drawn)
    )
