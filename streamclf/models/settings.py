"""The parameters of the streaming models: those that all share, and a group for each kind of member."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

from streamclf.errors import StreamclfError, suggestion
from streamclf.features.block import ENCODINGS
from streamclf.features.vocabulary import Vocabulary
from streamclf.models.forest.trees import MAX_DEPTH
from streamclf.models.network.kernels import ACTIVATIONS
from streamclf.models.parameters import Parameters, parameter

MEMBERS = ("linear", "fm", "network", "forest", "trees", "mlp")
GROWN = MEMBERS[3:]  # On chunks. The others learn online.
MAX_BITS = 28
MAX_UNITS, MAX_LAYERS, MAX_BATCH = 1024, 8, 4096
TOP, MIN_COUNT = 10_000, 10
FM_ROWS = 500_000  # On fewer rows the factorisation machine adds nothing to the crosses.


@dataclass(frozen=True)
class EncodingParameters(Parameters):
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

    def limits(self) -> tuple[int, int]:
        """The most values that a column keeps, and the fewest rows that each must have."""
        return self.top or TOP, self.min_count or MIN_COUNT

    def shaped(self, vocabulary: Vocabulary) -> Vocabulary:
        return vocabulary.folded(self.limits()[0], self.coverage or 1)


@dataclass(frozen=True)
class LinearParameters(Parameters):
    rate: float | None = parameter(None, "learning rate; by default, the best on a sample", 1e-6, 100)
    l1: float = parameter(0.0, "FTRL's own L1 term, which does not grow with the passes", 0)
    l2: float = parameter(0.0, "FTRL's own L2 term, which does not grow with the passes", 0)
    C: float | None = parameter(None, "inverse penalty, as in scikit-learn; 1 if only penalty is set", 1e-12)
    penalty: str | None = parameter(None, "the norm that C weighs; l2 if only C is set", choices=("l1", "l2"))


@dataclass(frozen=True)
class FactorisationParameters(Parameters):
    rank: int = parameter(8, "length of a token's vector in the factorisation machine", 1, 128)
    vector_rate: float = parameter(0.25, "learning rate of the vectors", 1e-6, 10)


@dataclass(frozen=True)
class NetworkParameters(Parameters):
    hidden: str = parameter("32,16", "units in each hidden layer of the network, such as 64,32")
    activation: str = parameter("relu", "of the network's hidden units", choices=ACTIVATIONS)
    adam_rate: float = parameter(0.006, "Adam's first learning rate, which then falls", 1e-7, 1)
    batch_size: int | None = parameter(
        None, "rows for each of Adam's steps; by default up to 128", 1, MAX_BATCH
    )
    alpha: float = parameter(0.0001, "L2 penalty on the network's weights, against a batch's summed loss", 0)

    def __post_init__(self) -> None:
        self.layers()

    def layers(self) -> list[int]:
        units = [part.strip() for part in self.hidden.strip("()[], ").replace("x", ",").split(",")]
        if len(units) > MAX_LAYERS or not all(
            part.isdecimal() and 0 < int(part) <= MAX_UNITS for part in units
        ):
            raise StreamclfError(
                f"Parameter hidden is {self.hidden!r}; it must be up to {MAX_LAYERS} "
                f"sizes from 1 to {MAX_UNITS}, such as 64,32."
            )
        return list(map(int, units))


@dataclass(frozen=True)
class ForestParameters(Parameters):
    trees: int | None = parameter(
        None, "trees per chunk; by default 25, or as many as pay if boosted", 1, 10_000
    )
    depth: int | None = parameter(None, "greatest depth; by default 10, or 5 to 12 if boosted", 1, MAX_DEPTH)
    leaf_size: int | None = parameter(None, "fewest rows in a leaf; by default, by the chunk's size", 1)
    column_share: float | None = parameter(None, "share of the inputs tried at each split", 0, 1)
    row_share: float | None = parameter(None, "share of a chunk's rows that a tree sees", 1e-6, 1)
    tree_budget: int | None = parameter(
        None, "most trees kept for a member; by default 200 if random", 1, 1e5
    )


@dataclass(frozen=True)
class StreamParameters(Parameters):
    """What every model that learns as the rows stream by can be told."""

    bits: int | None = parameter(None, "a hash table has 2^bits slots; by default up to 23", 4, MAX_BITS)
    crosses: int | None = parameter(0, "most column crosses to find automatically", 0, 256)
    cross: str = parameter("", "crosses to add in any case, such as a:b,c:d; --cross sets it")
    negative_rate: float = parameter(
        1.0, "share of negatives to learn from; --negative-rate sets it", 1e-4, 1
    )
    holdout: float = parameter(0.1, "share of rows held out, up to 300,000 rows", 0, 0.5)
    passes: int = parameter(1, "passes over the data; statistics and forests use the first", 1, 1000)
    half_life: str | None = parameter(None, "rows, or a time such as 3d, after which evidence counts half")
    lag: int = parameter(1, "1 delays a timed log's labels for crosses and forests; 0 does not", 0, 1)

    categories: EncodingParameters = field(default_factory=EncodingParameters)
    linear: LinearParameters = field(default_factory=LinearParameters)
    fm: FactorisationParameters = field(default_factory=FactorisationParameters)
    network: NetworkParameters = field(default_factory=NetworkParameters)
    forest: ForestParameters = field(default_factory=ForestParameters)

    def __post_init__(self) -> None:
        encoding, members = self.categories.encoding, self.member_names()
        if encoding != "hash" and (len(members) > 1 or self.crosses != 0 or self.cross):
            raise StreamclfError(
                f"encoding={encoding} does not go with crosses or an ensemble, which need hashing. "
                "Use --model linear, network or forest, without crosses."
            )
        if members == ("forest",) and encoding not in ("hash", "ordinal"):
            raise StreamclfError(f"A forest cannot use encoding={encoding}. Use ordinal or hash.")

    def member_names(self) -> tuple[str, ...]:
        return tuple(name for name in MEMBERS if name in self.groups_offered)

    def settled(self, rows: int, classes: int) -> Self:
        """These parameters with the members decided, for an input of so many rows."""
        return self

    @property
    def grows(self) -> bool:
        return not set(GROWN).isdisjoint(self.member_names())

    @property
    def boosts(self) -> bool:
        """If not, any forests are random ones."""
        return False

    @property
    def has_usual_members(self) -> bool:
        """Whether every kind of grown member is on offer, so that training chooses among them."""
        return set(GROWN) <= set(self.member_names())

    @property
    def suits_softmax(self) -> bool:
        """Whether many classes can be learned together. If not, each is learned against the rest."""
        online = [name for name in self.member_names() if name not in GROWN]
        return online == ["linear"] and self.categories.encoding == "hash" and self.boosts == self.grows


class LinearAlone(StreamParameters):
    groups_offered = ("categories", "linear")


class FactorisationAlone(StreamParameters):
    groups_offered = ("fm",)


class NetworkAlone(StreamParameters):
    groups_offered = ("categories", "network")


class ForestAlone(StreamParameters):
    groups_offered = ("categories", "forest")


@dataclass(frozen=True)
class EnsembleParameters(StreamParameters):
    groups_offered: ClassVar[tuple[str, ...]] = ("categories", *MEMBERS[:4])

    effort: str = parameter(
        "normal", "how much work goes into trees and perceptrons", choices=("low", "normal", "high")
    )
    members: str | None = parameter(None, "of linear,fm,network,forest,trees,mlp; by default, those that pay")
    crosses: int | None = parameter(None, "most column crosses to find; by default 8 to 64", 0, 256)
    boost_rate: float | None = parameter(None, "learning rate within a forest; 0 for random forests", 0, 1)

    def member_names(self) -> tuple[str, ...]:
        named = [name.strip() for name in (self.members or "linear,forest").replace("+", ",").split(",")]
        for name in named:
            if name not in MEMBERS:
                raise StreamclfError(
                    f"Parameter members has {name!r}.{suggestion(name, MEMBERS)} "
                    f"Choose from {', '.join(MEMBERS)}."
                )
        if self.boost_rate == 0 and {"trees", "mlp"} & set(named):
            raise StreamclfError("boost_rate=0 gives random forests, so members cannot include trees or mlp.")
        return tuple(name for name in MEMBERS if name in named)

    def settled(self, rows: int, classes: int) -> Self:
        online = "linear,fm" if rows > FM_ROWS and classes == 2 else "linear"
        grown = "forest" if self.effort == "low" or self.boost_rate == 0 else "forest,trees,mlp"
        return replace(self, members=self.members or f"{online},{grown}")

    @property
    def boosts(self) -> bool:
        return self.grows and self.member_names() != ("forest",) and self.boost_rate != 0
