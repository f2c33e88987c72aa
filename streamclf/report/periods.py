"""A backtest's result as tables and sentences, for a page or a terminal."""

from collections.abc import Mapping
from typing import Any

from streamclf.report.words import RANKING, counted

COLUMNS = (
    *("start", "rows", "log_loss", "constant", "column"),
    *("auc", "predicted_over_observed", *RANKING, "update"),
)


def period_records(result: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Of every period, with the keys in `COLUMNS`. `constant` and `column` are log losses."""
    periods = [*result["trained_only"], *result["periods"]]
    are_days = all(each[key].endswith("T00:00:00") for each in periods for key in ("start", "end"))
    return [
        {
            **each,
            "start": each["start"].removesuffix("T00:00:00" if are_days else ":00"),
            "constant": each.get("constant_log_loss"),
            "column": each.get("baseline", {}).get("log_loss"),
            "update": "in part" if each.get("late_rows") else each["update"],
        }
        for each in periods
    ]


def total_records(result: Mapping[str, Any]) -> list[dict[str, Any]]:
    total, column = result["total"], result["baseline_column"]
    return [
        {"model": result["model"], **total},
        *([{"model": f"(column {column})", **total["baseline"]}] if column else []),
        {"model": "(constant)", "log_loss": total["constant_log_loss"]},
    ]


def remarks(result: Mapping[str, Any]) -> list[str]:
    """What the figures alone do not show."""
    lines = []
    if (gap := result["total"].get("against_baseline")) and gap["low"] is not None:
        lines.append(
            f"The model's log loss less that of {result['baseline_column']} is {gap['difference']:+.4f}, "
            f"with a 95% interval from {gap['low']:+.4f} to {gap['high']:+.4f}."
        )
    for each in period_records(result):
        if "cause" in each:
            lines.append(
                f"{each['start']}: the update was {each['update']}, as {each['cause']}. "
                "The earlier model stayed in use." + " --force accepts it." * (each["update"] == "refused")
            )
        elif each["late_rows"]:
            lines.append(
                f"{each['start']}: its last {counted(each['late_rows'], 'row')} had far too few positives, "
                "and were not learned. If labels had yet to arrive, its figures are off too: "
                "leave it out with --until."
            )
    whys = {
        "blank_labels": "with a blank label",
        "bad_rows": "unreadable",
        "undated_rows": "with no likely time",
    }
    if left_out := [f"{counted(result[key], 'row')} {why}" for key, why in whys.items() if result[key]]:
        lines.append(f"Left out: {', '.join(left_out)}.")
    return lines
