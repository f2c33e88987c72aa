"""A profile as a page: class balance, missing values, box plots, rates by level and level coverage."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.ticker import FuncFormatter

from streamclf.atomic import check_output
from streamclf.report import charts
from streamclf.report.markup import Html, card, record_table, write_page
from streamclf.report.words import counted, role_title

MOST_PLOTS = 36  # Of each kind.
FEW_LEVELS = 10
TOGETHER = 6  # Columns on one chart of coverage.
_BOX = {"whislo": "p05", "q1": "p25", "med": "median", "q3": "p75", "whishi": "p95"}

Column = Mapping[str, Any]


def write_profile(profile: Mapping[str, Any], output: str | os.PathLike[str]) -> None:
    """Write what `profile` returned as a self-contained HTML page."""
    check_output(output, [profile["source"]])
    columns = profile["columns"]
    numeric = [each for each in columns if each["quantiles"] and not _has_levels(each)]
    rated = [each for each in columns if profile["positive"] and _has_levels(each) and each["levels"]]
    coded = [each for each in columns if each["role"] in ("categorical", "integer") and each["coverage"]]
    ranked = sorted(coded[:MOST_PLOTS], key=lambda each: -each["distinct"])
    colours = charts.coloured(each["class"] for each in profile["classes"])
    lines = [f"{counted(profile['rows'], 'row')}, {counted(len(columns), 'column')}."]
    if profile["leaks"]:
        lines.append(f"These give the label away: {', '.join(profile['leaks'])}.")
    if max(len(numeric), len(rated), len(coded)) > MOST_PLOTS:
        lines.append(f"Only the first {MOST_PLOTS} columns of each kind are drawn.")
    titled = [{**each, "role": role_title(each["role"])} for each in columns]
    listed = record_table(
        titled, ("column", "role", "missing", "distinct", "label_strength", "first", "last")
    )
    note = "Label strength runs from 0 to 1, where the column tells the class."
    with charts.styled():
        sections = {
            "Overview": [*_balance(profile, colours), _missing(columns)],
            "Numbers": [_boxes(each, colours) for each in numeric[:MOST_PLOTS]],
            "Rate by level": [_rates(each, profile) for each in rated[:MOST_PLOTS]],
            "Level coverage": [
                _coverage(ranked[at : at + TOGETHER]) for at in range(0, len(ranked), TOGETHER)
            ],
            "Columns": [card("Roles and counts", note * bool(profile["label"]), listed, wide=True)],
        }
    write_page(output, f"Profile of {profile['source']}", lines, sections)


def _has_levels(column: Column) -> bool:
    """Whether it holds categories, or flags or codes: whole numbers of which a few fill most of the rows."""
    if column["role"] != "integer":
        return column["role"] == "categorical"
    covered = max((step["share"] for step in column["coverage"] if step["levels"] <= FEW_LEVELS), default=0)
    return covered > 0.8 * (1 - column["missing_share"])


def _rates(column: Column, profile: Mapping[str, Any]) -> Html:
    levels = column["levels"][: charts.MOST_BARS]
    axes = charts.row_axes(
        [each["value"] for each in levels], f"Rate of {profile['label']} = {profile['positive']}"
    )
    bars = axes.barh(range(len(levels)), [each["rate"] or 0 for each in levels], 0.7, color=charts.PALETTE[0])
    axes.bar_label(bars, [f"{each['rows']:,}" for each in levels], padding=3, color=charts.INK)
    axes.axvline(profile["classes"][-1]["share"], color=charts.GREY, linewidth=1.2)
    axes.margins(x=0.25)
    charts.percent(axes.xaxis)
    note = f"The top {len(levels)} of {counted(column['distinct'], 'level')}, with their rows."
    return card(column["column"], f"{note} Grey is the overall rate.", charts.svg(axes))


def _shares(shares: Mapping[str, float], colours: Any) -> Html:
    shown = dict(list(shares.items())[: charts.MOST_BARS])
    axes = charts.row_axes(list(shown), "Share of rows")
    bars = axes.barh(range(len(shown)), list(shown.values()), 0.7, color=colours)
    axes.bar_label(bars, [f"{100 * share:.3g}%" for share in shown.values()], padding=3, color=charts.INK)
    axes.set_xlim(0, min(1.0, 1.2 * max(shown.values())))
    charts.percent(axes.xaxis)
    return charts.svg(axes)


def _balance(profile: Mapping[str, Any], colours: Mapping[str, str]) -> list[Html]:
    if not profile["classes"]:
        return []
    shares = {each["class"]: each["share"] for each in profile["classes"]}
    note = f"Of the column {profile['label']}."
    note += f" The first {charts.MOST_BARS}." * (len(shares) > charts.MOST_BARS)
    return [card("Class balance", note, _shares(shares, list(colours.values())))]


def _missing(columns: Sequence[Column]) -> Html:
    gapped = sorted((each for each in columns if each["missing"]), key=lambda each: -each["missing"])
    if not gapped:
        return card("Missing values", "No column has any.")
    bars = _shares({each["column"]: each["missing_share"] for each in gapped}, charts.GREY)
    return card(
        "Missing values", f"In {len(gapped):,} of {counted(len(columns), 'column')}, most first.", bars
    )


def _boxes(column: Column, colours: Mapping[str, str]) -> Html:
    groups = {name: own for name, own in column["quantiles_by_class"].items() if own}
    groups = groups or {"all rows": column["quantiles"]}
    axes = charts.row_axes(list(groups), "")
    statistics = [{part: own[key] for part, key in _BOX.items()} for own in groups.values()]
    drawn = axes.bxp(
        statistics,
        range(len(groups)),
        widths=0.6,
        orientation="horizontal",
        patch_artist=True,
        showfliers=False,
        manage_ticks=False,
        medianprops={"color": charts.INK, "linewidth": 1.5},
    )
    for name, box in zip(groups, drawn["boxes"], strict=True):
        colour = colours.get(name, charts.PALETTE[0])
        box.set(facecolor=(colour, 0.4), edgecolor=colour)
    low, high = axes.get_xlim()
    if high - low > 1e4:
        axes.xaxis.set_major_formatter(FuncFormatter(charts.compact))
    ends = column["quantiles"]
    note = f"From {ends['min']:,.8g} to {ends['max']:,.8g}. Whiskers at 5% and 95%."
    return card(column["column"], note, charts.svg(axes))


def _coverage(columns: Sequence[Column]) -> Html:
    def steps(column: Column, key: str) -> list[float]:
        return [step[key] for step in column["coverage"]]

    series = {each["column"]: (steps(each, "levels"), steps(each, "share")) for each in columns}
    colours = charts.coloured(series)
    axes = charts.lines(series, colours, "Most frequent levels", "Share of rows", marker="o")
    axes.set_ylim(0, 1.03)
    charts.percent(axes.yaxis)
    charts.log_x(axes)
    most, least = columns[0]["distinct"], columns[-1]["distinct"]
    sizes = f"{least:,} to {most:,} levels" if least < most else counted(most, "level")
    return card(f"Columns of {sizes}", "The rows that the top levels cover.", charts.svg(axes, colours))
