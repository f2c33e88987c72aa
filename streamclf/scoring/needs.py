"""What a job needs of its models and of its input, checked before the pass."""

from collections.abc import Iterable, Mapping, Sequence

from streamclf.errors import StreamclfError, suggestion
from streamclf.metrics.thresholds import check_goal
from streamclf.models.model import Model
from streamclf.reading import Source
from streamclf.reading.names import spellings_of


def find_column(source: Source, name: str, why: str) -> str:
    """The column as the source spells it. `why` ends the message if there is none."""
    if name in source.columns:
        return name
    if spelt := spellings_of(name, source.columns):
        return spelt[0]
    raise StreamclfError(f"{source.name}: no column {name!r}.{suggestion(name, source.columns)} {why}")


def need_columns(source: Source, columns: Iterable[str], model_name: str = "") -> None:
    for column in columns:
        find_column(source, column, f"The model {model_name}".strip() + " needs it.")


def is_binary(model: Model) -> bool:
    """Whether it gives one probability, which a threshold can cut."""
    return len(model.classes) == 2 and model.has_probabilities


def need_binary(models: Iterable[Model], flag: str) -> None:
    if not all(map(is_binary, models)):
        raise StreamclfError(f"{flag} needs a model with two classes and probabilities. Leave it out.")


def need_two_classes(classes: Sequence[str], flags: Mapping[str, object]) -> None:
    """For those of the `flags` that are set."""
    for flag, value in flags.items():
        if value and len(classes) > 2:
            raise StreamclfError(f"{flag} needs two classes, and there are {len(classes)}.")


def has_goal(models: Iterable[Model], costs: Mapping[str, float] | None, min_recall: float | None) -> bool:
    """Whether a best threshold is asked for. A goal that cannot be sought is refused."""
    if costs is None and min_recall is None:
        return False
    need_binary(models, "--min-recall" if costs is None else "--costs")
    check_goal(costs, min_recall)
    return True
