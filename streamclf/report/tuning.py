"""A search as a picture: the metric against each parameter, with the best marked."""

import os
from collections.abc import Mapping
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from streamclf.atomic import atomic_output
from streamclf.report import charts
from streamclf.report.markup import card, table, write_page
from streamclf.report.words import counted, title

IMAGES = (".png", ".svg", ".pdf")
LOG_RATIO = 20  # Values that span more get a logarithmic axis.


def write_tuning(search: Mapping[str, Any], output: str | os.PathLike[str]) -> None:
    """Draw what `tune` returned: as an image if `output` ends in one of `IMAGES`, or else as an HTML page."""
    names, suffix = list(search["best"]), os.path.splitext(output)[1].lower()
    with charts.styled():
        if suffix in IMAGES:
            figure = Figure((4.5 * len(names), 3.2), dpi=150, layout="constrained")
            for axes, name in zip(figure.subplots(1, len(names), squeeze=False)[0], names, strict=True):
                _draw(axes, search, name)
            with atomic_output(output) as file:
                figure.savefig(file, format=suffix[1:])
            return
        note = "The line follows the best candidate at each value."
        cards = [card(n, note, charts.svg(_draw(charts.new_axes(left=0.7), search, n))) for n in names]
    rows = [
        [each["rank"] or "failed", *map(_setting, each["parameters"].values())]
        + [each[key] for key in ("mean", "std", "fit_seconds")]
        for each in search["candidates"]
    ]
    ranked = table(["rank", *names, title(search["metric"]), "spread", "fit seconds"], rows)
    best = ", ".join(f"{name} = {_setting(value)}" for name, value in search["best"].items())
    cards.append(card(counted(len(rows), "candidate"), "Best first.", ranked, wide=True))
    lines = [f"Best: {best}, with {title(search['metric'])} {search['score']:.4f}."]
    write_page(output, f"Tuning {search['model']}", lines, {"Parameters": cards})


def _setting(value: Any) -> str:
    return "auto" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)


def _draw(axes: Axes, search: Mapping[str, Any], name: str) -> Axes:
    ranked = [each for each in search["candidates"] if not each["error"]]
    x, y = [each["parameters"][name] for each in ranked], [each["mean"] for each in ranked]
    words = list(map(_setting, x))
    numeric = all(type(value) in (int, float) for value in x)
    if not numeric:
        levels = sorted(set(words), key=lambda word: (len(word), word))
        x = list(map(levels.index, words))
        axes.set_xticks(
            range(len(levels)), [charts.label(each, max(8, 48 // len(levels))) for each in levels]
        )
    front = dict(zip(x[::-1], y[::-1], strict=True))  # The best at each value comes last, and stays.
    axes.plot(x, y, "o", color=charts.GREY, alpha=0.7)
    axes.plot(sorted(front), [front[key] for key in sorted(front)], "o-", color=charts.PALETTE[0])
    axes.plot(x[0], y[0], "o", color=charts.PALETTE[1], markersize=8, markeredgecolor="white")
    below = y[0] <= min(y)
    axes.annotate(
        f"best: {charts.label(words[0])}",
        (x[0], y[0]),
        (0, -13 if below else 8),
        textcoords="offset points",
        ha="center",
        color=charts.INK,
    )
    axes.margins(0.12, 0.15)
    if numeric and all(type(value) is int for value in x):
        axes.locator_params("x", integer=True)
    if numeric and min(x) > 0 and max(x) > LOG_RATIO * min(x):
        charts.log_x(axes)
    axes.set(xlabel=name, ylabel=title(search["metric"]))
    return axes
