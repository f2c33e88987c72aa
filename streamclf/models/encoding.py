"""The parameters that put a classic encoding in the place of hashing."""

from dataclasses import dataclass

from streamclf.errors import StreamclfError
from streamclf.features.block import ENCODINGS
from streamclf.features.vocabulary import Vocabulary
from streamclf.models.online import StreamParameters
from streamclf.models.parameters import parameter

TOP, MIN_COUNT = 10_000, 10


@dataclass(frozen=True)
class EncodingParameters(StreamParameters):
    encoding: str = parameter("hash", "of categorical columns", choices=ENCODINGS)
    top: int | None = parameter(None, "most values kept per column; by default 10,000", 1, 1e6)
    coverage: float | None = parameter(None, "keep only the values that cover this share of rows", 1e-6, 1)
    min_count: int | None = parameter(None, "fewest rows of a value that is kept; by default 10", 1)
    groups: int | None = parameter(None, "join a column's values with like effects into so many levels", 1)

    def __post_init__(self) -> None:
        if self.encoding == "hash":
            for name in ("top", "coverage", "min_count", "groups"):
                if getattr(self, name) is not None:
                    raise StreamclfError(
                        f"Parameter {name} does not apply to hashing. Add -p encoding=onehot."
                    )
        elif len(self.member_names()) > 1 or self.crosses != 0 or self.cross:
            raise StreamclfError(
                f"encoding={self.encoding} does not go with crosses or an ensemble, which need hashing. "
                "Use --model linear, network or forest, without crosses."
            )
        elif self.member_names() == ("forest",) and self.encoding != "ordinal":
            raise StreamclfError(f"A forest cannot use encoding={self.encoding}. Use ordinal or hash.")

    def limits(self) -> tuple[int, int]:
        """The most values that a column keeps, and the fewest rows that each must have."""
        return self.top or TOP, self.min_count or MIN_COUNT

    def shaped(self, vocabulary: Vocabulary) -> Vocabulary:
        return vocabulary.folded(self.limits()[0], self.coverage or 1)
