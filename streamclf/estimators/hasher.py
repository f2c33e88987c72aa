"""The hashing trick as a transformer, for other libraries' models."""

from collections.abc import Sequence
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from streamclf.errors import StreamclfError
from streamclf.estimators.inputs import Access, Layout, checked
from streamclf.features.cells import shown
from streamclf.features.hashing import hash_columns, missing_token
from streamclf.features.notation import Notation
from streamclf.features.numbers import parse_numbers
from streamclf.features.spec import Spec
from streamclf.reading import Batch
from streamclf.reading.memory import numbered
from streamclf.reading.names import positions
from streamclf.reading.styles import plain_numbers
from streamclf.running.job import Reading, Running


class FeatureHasher(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """A 1 for each cell, at the hash of its column's name and its value, in a float32 CSR matrix.

    A `numeric` column puts its number at the hash of its name instead, and those in `drop` are left out.
    X is anything that a classifier takes. Fitting only notes the columns, and is optional.
    """

    def __init__(
        self,
        n_features: int = 2**20,
        *,
        numeric: Sequence[str] | None = None,
        drop: Sequence[str] | None = None,
    ) -> None:
        self.n_features = n_features
        self.numeric = numeric
        self.drop = drop

    def fit(self, X: Any, y: Any = None) -> Self:
        names = list(self._access(()).columns(checked(X)))
        self._orders, self.n_features_in_ = (names,), len(names)
        self.__dict__.pop("feature_names_in_", None)
        if names != numbered(len(names)):
            self.feature_names_in_ = np.array(names, object)
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        if "_orders" not in vars(self):
            return self.fit(X)
        self._access(self._orders).columns(checked(X))
        return self

    def transform(self, X: Any) -> Any:
        """(rows, n_features). A Dask X gives a Dask array of such matrices."""
        if not isinstance(self.n_features, Integral) or not 0 < self.n_features < 2**31:
            raise StreamclfError(f"n_features is {self.n_features!r}; it must be from 1 to 2^31 - 1.")
        X, orders = checked(X), vars(self).get("_orders", ())
        access = self._access(orders)
        names = tuple(orders[0] if orders else access.columns(X))
        spec = Spec(numeric=self.numeric, drop=self.drop)
        numeric, drop = (
            {names[at] for at in positions(names, some, "X")} for some in (spec.numeric, spec.drop)
        )
        columns = [name for name in names if name not in drop]
        function = partial(_matrix, columns, numeric, int(self.n_features))
        return access.apply(X, function, columns, partial(sparse.vstack, format="csr"))

    def set_output(self, *, transform: str | None = None) -> Self:
        """The output stays sparse whatever a `Pipeline` asks of its steps: a frame of it would not fit."""
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.requires_fit = False
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _access(self, orders: tuple[Sequence[str], ...]) -> Access:
        return Access(Layout(type(self).__name__, orders), Spec(), Reading(), Running())


def _matrix(names: list[str], numeric: set[str], width: int, batch: Batch) -> sparse.csr_matrix:
    batch, rules = plain_numbers(batch), Notation(per_file=True).token_rules("", batch.style)
    table, rows = batch.table, batch.table.num_rows
    values = np.ones((rows, len(names)), np.float32)
    columns = [table.column(name) for name in names]
    for index, name in enumerate(names):
        if name in numeric:
            numbers, has_text = parse_numbers(columns[index], rules)
            if has_text.any():
                row = int(np.argmax(has_text))
                cell = shown(columns[index], row)
                raise StreamclfError(f"{batch.place(row)}: {cell} in column {name!r} is not a number.")
            values[:, index] = np.where(np.isnan(numbers), 0, numbers)
            columns[index] = np.full(rows, missing_token(name), np.uint32)
    slots = hash_columns(columns, names, rows, rules).reshape(-1)
    if width & (width - 1):
        slots %= np.uint32(width)
    else:  # A mask is far quicker than a division.
        slots &= np.uint32(width - 1)
    starts = np.arange(rows + 1) * len(names)
    return sparse.csr_matrix((values.reshape(-1), slots.view(np.int32), starts), (rows, width))
