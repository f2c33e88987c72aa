"""What it takes to describe one kind of log."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from streamclf.synth.dice import Dice, Ints
from streamclf.synth.text import Format
from streamclf.synth.traffic import Traffic

Columns = dict[str, Ints]


@dataclass(frozen=True)
class Shape:
    """A log's layout, how its columns are drawn, and which of them move the click probability."""

    formats: Mapping[str, Format]  # The written columns, in order.
    label: str
    delimiter: str
    header: bool
    days: int
    click_rate: float
    # Gives every written column but the label, the hidden "user", and any others that the effects name.
    draw: Callable[[Dice, Traffic], Columns]
    strengths: Mapping[str, float]  # Each kind of effect's standard deviation, in logits.
    categories: Mapping[str, float]  # Columns with an effect per value, and its relative size.
    quantities: Sequence[str]  # Columns with a smooth effect.
    low_rank: Sequence[str]  # Every two of these interact through latent vectors.
    thresholds: Sequence[Mapping[str, int]]  # A step where each of a few columns is above its cut.
    triples: Sequence[tuple[str, str, str]]  # An effect per combination of three values.
    drifting: Sequence[str]  # Columns whose effects wander from day to day.
