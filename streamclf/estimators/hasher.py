"""Training's encoder and its running statistics as a transformer, for other libraries' models."""

from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from itertools import pairwise
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from streamclf.errors import StreamclfError
from streamclf.estimators.classes import checked_labels
from streamclf.estimators.inputs import Access, Layout, checked
from streamclf.features.block import FeatureMap
from streamclf.features.encoder import Encoder
from streamclf.features.hashing import missing_token
from streamclf.features.labels import UNKNOWN, class_codes
from streamclf.features.notation import Notation
from streamclf.features.roles import Roles
from streamclf.features.rows import Rows
from streamclf.features.spec import Spec
from streamclf.models.kinds import parameters_for
from streamclf.models.online import slot_shift
from streamclf.models.statistics import Statistics
from streamclf.reading import Batch, Piece
from streamclf.reading.memory import is_dask, numbered
from streamclf.reading.names import positions
from streamclf.running.inputs import Input
from streamclf.running.job import Reading, Running

OUTPUTS = ("hashed", "statistics")
_ADDED_LABEL = "<y>"  # The column for labels that are given as values.


class FeatureHasher(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Hash each cell with its column's name. X is anything that a classifier takes, less those in `drop`.

    With `output="hashed"` the result is a float32 CSR matrix with a 1 at each cell's hash. A `numeric` column
    puts its number at the hash of its name instead. Fitting only notes the columns, and is optional.

    With `output="statistics"` fitting counts the rows and the positives of each hashed value, and the result
    is a DataFrame with a count and a rate for each column. `y` is a column's name or a label for every row.

    >>> hasher = FeatureHasher(output="statistics").fit({"site": ["a", "a", "b"]}, [1, 0, 0])
    >>> hasher.transform({"site": ["a", "c"]})["site.count"].tolist()
    [2.0, 0.0]
    """

    def __init__(
        self,
        n_features: int = 2**20,
        *,
        numeric: Sequence[str] | None = None,
        drop: Sequence[str] | None = None,
        output: str = "hashed",
    ) -> None:
        self.n_features = n_features
        self.numeric = numeric
        self.drop = drop
        self.output = output

    def fit(self, X: Any, y: Any = None) -> Self:
        return self._reset().partial_fit(X, y)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Add these rows to the statistics. The first call settles the columns."""
        self._learn(checked(X), y, None)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        return self._reset().partial_fit_transform(X, y)

    def partial_fit_transform(self, X: Any, y: Any = None) -> Any:
        """Learn the rows, and give each the statistics of the rows before it, which lack its own label."""
        X, outputs = checked(X), list[np.ndarray]()
        self._learn(X, y, outputs)
        # There are none if the output is hashed, or X has no rows.
        return self._frame(np.concatenate(outputs), X) if outputs else self.transform(X)

    def transform(self, X: Any) -> Any:
        """One row for each row of X. A Dask X gives a Dask array of CSR matrices, or a Dask DataFrame."""
        self._check_settings()
        X, access = checked(X), self._access()
        names = access.layout.orders[0] if access.layout.orders else access.columns(X)
        encoder, columns = self._encoder(names)
        if self.output == "hashed":
            hashed = partial(_hashed, encoder, columns, int(self.n_features))
            return access.apply(X, hashed, columns, partial(sparse.vstack, format="csr"))
        if "statistics_" not in vars(self):
            raise NotFittedError("This FeatureHasher has no statistics yet. Call fit or partial_fit first.")
        # A lazy result must not see the labels of later calls to `partial_fit`.
        statistics = deepcopy(self.statistics_) if is_dask(X) else self.statistics_
        look_up = partial(_look_up, encoder, self._features, statistics)
        return self._frame(access.apply(X, look_up, columns, np.concatenate), X)

    def set_output(self, *, transform: str | None = None) -> Self:
        """`output` decides, whatever a `Pipeline` asks of its steps: a frame of hashes would not fit."""
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.requires_fit = tags.target_tags.required = self.output == "statistics"
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        # joblib and Dask unpickle arrays as read-only views, and version 0.1 pickled no `output`.
        super().__setstate__({"output": "hashed", **deepcopy(state)})

    def _check_settings(self) -> None:
        if not isinstance(self.n_features, Integral) or not 0 < self.n_features < 2**31:
            raise StreamclfError(f"n_features is {self.n_features!r}; it must be from 1 to 2^31 - 1.")
        if self.output not in OUTPUTS:
            raise StreamclfError(f"output is {self.output!r}; it must be 'hashed' or 'statistics'.")

    def _reset(self) -> Self:
        for name in ("_orders", "feature_names_in_", "statistics_"):
            self.__dict__.pop(name, None)
        return self

    def _access(self) -> Access:
        return Access(
            Layout(type(self).__name__, vars(self).get("_orders", ())), Spec(), Reading(), Running()
        )

    def _encoder(self, names: Sequence[str], label: str = "") -> tuple[Encoder, list[str]]:
        """The encoder, and the columns that it reads in the order of `names`."""
        declared: dict[str, Any] = {"numeric": self.numeric, "drop": self.drop}
        spec = Spec(**declared)
        numeric, drop = (
            {names[at] for at in positions(tuple(names), some, "X")} for some in (spec.numeric, spec.drop)
        )
        columns = [name for name in names if name not in drop and name != label]
        numbers = tuple(name for name in columns if name in numeric)
        categories = tuple(name for name in columns if name not in numeric)
        # No sample has settled how cells are spelt, as fitting is optional.
        notation = Notation(per_file=True)
        roles = Roles(label, categorical=categories, numeric=numbers, strict=numbers, notation=notation)
        return Encoder(roles, labelled=bool(label)), columns

    def _learn(self, X: Any, y: Any, outputs: list[np.ndarray] | None) -> None:
        self._check_settings()
        access = self._access()
        names = list(access.columns(X))
        label, added = "", {}
        if self.output == "statistics":
            if y is None:
                raise StreamclfError("output='statistics' requires y to be passed, but the target y is None.")
            if isinstance(y, str):
                label = names.pop(positions(tuple(names), [y], "X")[0])
            else:
                label, added = _ADDED_LABEL, {_ADDED_LABEL: checked_labels(y)}
        if "_orders" not in vars(self):
            self._orders, self.n_features_in_ = (names,), len(names)
            if names != numbered(len(names)):
                self.feature_names_in_ = np.array(names, object)
        if self.output == "hashed":
            return
        encode = partial(_encode, self._encoder(self._orders[0], label)[0])
        with (
            access.source(X, added, label) as (source, _),
            Input.open(source, access.spec, access.reading, access.running) as opened,
        ):
            parts = source.parts(opened.scheduler.map)
            opened.scheduler.stream(encode, parts, partial(self._count, outputs))

    def _count(self, outputs: list[np.ndarray] | None, rows: Rows) -> None:
        codes = class_codes(rows, ("0", "1"))
        if (codes == UNKNOWN).any():
            found = ", ".join(sorted(rows.label_names.values())[:10])
            raise StreamclfError(
                f"y has {found}; rates need 0 and 1, -1 and 1, false and true, or no and yes."
            )
        is_first = "statistics_" not in vars(self)
        if is_first:
            self._features = FeatureMap.fit(rows, [False] * rows.numbers.shape[1])
        block = self._features.transform(rows, y=codes)
        labelled = block[codes >= 0]
        if is_first:
            defaults: Any = parameters_for("forest", {})
            self.statistics_ = Statistics.start(defaults, labelled)
        self.statistics_.age(1.0)
        if outputs is not None:
            outputs.append(_counts_and_rates(self.statistics_, block.tokens, codes))
        self.statistics_.learn(labelled)

    def _frame(self, values: Any, X: Any) -> Any:
        encoder, columns = self._encoder(self._orders[0])
        fields = (*encoder.token_names, *encoder.number_names)
        names = [f"{name}.{part}" for name in fields for part in ("count", "rate")]
        if is_dask(values):
            frame = values.to_dask_dataframe(names, X.index if hasattr(X, "columns") else None)
        else:
            frame = pd.DataFrame(values, X.index if isinstance(X, pd.DataFrame) else None, names)
        return frame[[f"{name}.{part}" for name in columns for part in ("count", "rate")]]


def _encode(encoder: Encoder, piece: Piece, _: object) -> Rows:
    return piece.rows(encoder)


def _hashed(encoder: Encoder, columns: list[str], width: int, batch: Batch) -> sparse.csr_matrix:
    rows = encoder.encode(batch)
    slots, values = rows.tokens, np.ones((len(rows), len(columns)), np.float32)
    if encoder.number_names:
        # Tokens are copied in runs between the numeric columns, which is quicker than by a mask.
        places = [columns.index(name) for name in encoder.number_names]
        slots = np.empty(values.shape, np.uint32)
        for before, (left, right) in enumerate(pairwise([-1, *places, len(columns)])):
            slots[:, left + 1 : right] = rows.tokens[:, left + 1 - before : right - before]
        slots[:, places] = [missing_token(name) for name in encoder.number_names]
        values[:, places] = np.where(np.isnan(rows.numbers), 0, rows.numbers)
    if width & (width - 1):
        slots %= np.uint32(width)
    else:  # A mask is far quicker than a division.
        slots &= np.uint32(width - 1)
    starts = np.arange(len(rows) + 1) * len(columns)
    return sparse.csr_matrix((values.ravel(), slots.ravel().view(np.int32), starts), (len(rows), width))


def _look_up(encoder: Encoder, features: FeatureMap, statistics: Statistics, batch: Batch) -> np.ndarray:
    return _counts_and_rates(statistics, features.transform(encoder.encode(batch)).tokens)


def _counts_and_rates(
    statistics: Statistics, tokens: np.ndarray, codes: np.ndarray | None = None
) -> np.ndarray:
    """float32 (rows, 2 * fields): each field's count and rate, which `Statistics.predict` gives only as bins.

    With the rows' class `codes`, each row also counts those above it.
    """
    slots = tokens >> slot_shift(statistics.table)
    by_class = statistics.table[slots]  # (rows, fields, 2)
    if codes is not None:
        own = pd.DataFrame(codes[:, None] == [0, 1], dtype=np.float32)
        for field in range(slots.shape[1]):
            by_class[:, field] += (own.groupby(slots[:, field], sort=False).cumsum() - own).to_numpy()
    counts = by_class.sum(axis=2)
    rates = (by_class[:, :, 1] + statistics.prior[1]) / (counts + statistics.prior.sum())
    return np.stack([counts, rates], axis=2).reshape(len(tokens), 2 * tokens.shape[1])
