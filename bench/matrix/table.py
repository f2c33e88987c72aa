"""The cases as one table, the worst ratio first."""

from collections.abc import Iterable
from math import inf, isnan, nan

from bench.matrix.case import FLOOR, Case
from bench.measured import Results
from bench.report import cell, table

_HEADER = (
    *("Job", "Rows", "Ratio", "Time (s)", "Fastest peer", "Its time (s)", "Floor (s)", "Ratio at the floor"),
    *("Peak memory (GB)", "Log loss"),
)


def fastest(case: Case, results: Results) -> tuple[float, str | None]:
    """The ratio to the fastest peer, and its name. A failure sorts first, and a job without a peer last."""
    ratios = ((case.ratio(results, peer), peer) for peer in case.peers)
    return min(((-inf if isnan(ratio) else ratio, peer) for ratio, peer in ratios), default=(inf, None))


def at_floor(case: Case, results: Results) -> float:
    """The most that the ratio could be."""
    return fastest(case, results)[0] * case.result(results).seconds / case.result(results, FLOOR).seconds


def ranked(cases: Iterable[Case], results: Results) -> str:
    order = sorted(cases, key=lambda case: fastest(case, results)[0])
    return table(_HEADER, (_row(case, results) for case in order), words=(0, 1, 4))


def _row(case: Case, results: Results) -> tuple[str, ...]:
    peer = fastest(case, results)[1]
    ours, theirs = case.result(results), case.result(results, peer or "")
    ratio = case.ratio(results, peer) if peer else nan
    fewer = f" on {theirs.rows:,} rows" if theirs.rows and theirs.rows != ours.rows else ""

    def both(figure: str, form: str) -> str:
        return " / ".join(filter(None, (cell(result[figure], form) for result in (ours, theirs))))

    return (
        case.job,
        case.input,
        cell(ratio),
        cell(ours.seconds) or "**no result**",
        f"{peer}{fewer}" if peer else "none",
        cell(theirs.seconds) or ("**no result**" if peer else ""),
        cell(case.result(results, FLOOR).seconds),
        cell(at_floor(case, results) if peer else nan),
        both("peak_gb", ".2f"),
        both("log_loss", ".4f"),
    )
