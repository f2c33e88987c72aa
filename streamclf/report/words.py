"""Names and values in words, for a page or a terminal."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

_TITLES = {
    "brier": "Brier score",
    "auc": "ROC AUC",
    "pr_auc": "PR AUC",
    "predicted_over_observed": "predicted/observed",
    "f1": "F1",
    "macro_f1": "macro F1",
    "group_auc": "group AUC",
    "ndcg": "NDCG",
    "mrr": "MRR",
}
RANKING = ("group_auc", "ndcg", "mrr")  # The figures within groups.


def escaped(text: str) -> str:
    """Spell out control and invisible characters, so that a name in a file cannot drive the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def title(key: str) -> str:
    """The words for a key of a JSON result."""
    return _TITLES.get(key, key.replace("_", " "))


def role_title(role: str) -> str:
    return "code or number" if role == "integer" else role


def threshold_hint(figures: Mapping[str, Any]) -> str:
    """Why the figures of decisions say little, if they are at 0.5 and few rows reach that, as with clicks."""
    if figures.get("threshold") != 0.5:
        return ""
    (_, false_positives), (false_negatives, true_positives) = figures["confusion"]
    if 3 * (false_positives + true_positives) >= false_negatives + true_positives:
        return ""
    return "Few rows reach a probability of 0.5, so accuracy and F1 there say little. Set --threshold."


def tabulated(records: Sequence[Mapping[str, Any]], keys: Iterable[str]) -> list[list[Any]]:
    """A header and then a row for each record, of those `keys` that some record defines."""
    defined = [key for key in keys if any(record.get(key) is not None for record in records)]
    return [list(map(title, defined)), *([record.get(key) for key in defined] for record in records)]


def group_line(column: str, figures: Mapping[str, Any]) -> str:
    """Which groups the `RANKING` figures are of."""
    return (
        f"{counted(figures['groups'], 'group')} by {column}: "
        f"{figures['groups_with_both_classes']:,} with both classes, for group AUC, "
        f"and {figures['groups_with_a_positive']:,} with a positive, for NDCG and MRR."
    )


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def shown(value: Any) -> str:
    """Any piece of plain data, on one line."""
    match value:
        case None:
            return "-"
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float():
            return f"{value:.4f}" if value == 0 or 0.01 <= abs(value) < 1e9 else f"{value:#.3g}"
        case Mapping():
            return ", ".join(f"{shown(key)} {shown(item)}" for key, item in value.items()) or "none"
        case list() | tuple():
            items = (f"({shown(item)})" if isinstance(item, list | tuple) else shown(item) for item in value)
            return ", ".join(items) or "none"
    return escaped(str(value))
