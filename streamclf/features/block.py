"""From encoded rows to the block that learners see: tokens, tokens for numbers, crosses, bins and scores."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from streamclf import modelfile
from streamclf.errors import StreamclfError, suggestion
from streamclf.features.bins import LEVELS, SCORE_LIMIT, Bins
from streamclf.features.encoder import Encoder
from streamclf.features.itemmap import NO_ITEMS, POOLS, ItemMap
from streamclf.features.items import Items
from streamclf.features.rows import Rows
from streamclf.features.vocabulary import Vocabulary, restore_vocabularies, vocabulary_arrays
from streamclf.features.words import combine
from streamclf.jit import kernel, prefetch
from streamclf.simd import LANES, load, store

ENCODINGS = ("hash", "onehot", "dummy", "ordinal")
NO_TOKEN = 0  # Stands for the reference level of a dummy encoding. Learners give it no weight.
LINEAR_LIMIT = 1000.0  # Standard deviations. It only keeps a plain linear term finite.
CROSS_WIDTH = (
    3  # A cross names two or three fields; -1 stands for no third. One that names none is of them all.
)
ROWS_AHEAD = 16  # How many rows early an encoded row is asked for.
MOST_USUAL_WEIGHT = 100  # Times the median.
MAX_WEIGHT = 1e9  # Times the mean weight. The square of a greater one could overflow a float32.


@dataclass(frozen=True)
class Block:
    tokens: np.ndarray  # uint32 (rows, fields); the plain fields, then the crosses
    bins: np.ndarray  # uint8 (rows, numbers)
    scores: np.ndarray  # float32 (rows, numbers)
    y: np.ndarray  # float32 (rows,); empty when predicting
    weight: np.ndarray  # float32 (rows,); empty when predicting
    crosses: int = 0
    group: np.ndarray | None = (
        None  # uint32 (rows,); no row may be scored after another of its group is learned
    )
    items: Items | None = None  # In parts, as `ItemMap` describes them.
    item_columns: int = 0  # The first parts: those that are neither word pairs nor crosses.
    item_parts: int = 0

    def __len__(self) -> int:
        return len(self.tokens)

    def __getitem__(self, rows: slice | np.ndarray) -> "Block":
        arrays = (self.tokens, self.bins, self.scores, self.y, self.weight)
        tokens, bins, scores, y, weight = (np.ascontiguousarray(array[rows]) for array in arrays)
        group = None if self.group is None else self.group[rows]
        ragged = self.items and self.items.take(rows), self.item_columns, self.item_parts
        return Block(tokens, bins, scores, y, weight, self.crosses, group, *ragged)

    @property
    def item_arrays(self) -> tuple[np.ndarray, ...] | None:
        """For a kernel. Given None, it is compiled without its loops over items."""
        return self.items.arrays if self.items else None


class Feature(NamedTuple):
    kind: str  # token, level, cross, pool or number
    name: str
    columns: tuple[str, ...]  # Of the input.


@dataclass(frozen=True)
class FeatureMap:
    """Fitted once, on a sample from all over the input, and fixed from then on."""

    columns: int  # Token columns in the encoded rows.
    bins: Bins
    levelled: np.ndarray  # int64; the number columns whose level is a field
    crosses: np.ndarray  # int64 (crosses, CROSS_WIDTH); plain fields
    weight_unit: np.ndarray  # float32 (1,); the sample's mean weight, so that weights may be on any scale
    encoding: str = "hash"
    vocabularies: tuple[Vocabulary, ...] = ()  # For each token column. With hashing they only give names.
    items: ItemMap = NO_ITEMS

    @staticmethod
    def fit(sample: Rows, has_token: list[bool], encoder: Encoder | None = None) -> "FeatureMap":
        """`has_token` tells, for each number column, whether its exact value is a field already.

        Rows with items need their `encoder`.
        """
        items = ItemMap.fit(sample.items, *_item_columns(encoder))
        bins = Bins.fit(_with_keys(sample, items))
        many_values = np.isfinite(bins.edges).sum(axis=1) >= LEVELS
        levelled = np.flatnonzero(many_values | ~np.array(has_token + [False] * len(items.keys), bool))
        unit = 1.0
        if sample.weight is not None and sample.weight.any():  # One vast weight must not make the rest faint.
            most = MOST_USUAL_WEIGHT * np.median(sample.weight[sample.weight > 0])
            unit = np.minimum(sample.weight, most).mean(dtype=np.float64)
        no_crosses = np.empty((0, CROSS_WIDTH), np.int64)
        units = np.array([unit], np.float32)
        return FeatureMap(sample.tokens.shape[1], bins, levelled, no_crosses, units, items=items)

    def coded(self, sample: Rows, encoding: str, vocabularies: tuple[Vocabulary, ...]) -> "FeatureMap":
        """With a classic encoding: columns are coded by their vocabularies, and numbers are linear terms."""
        coded = replace(self, levelled=self.levelled[:0], encoding=encoding, vocabularies=vocabularies)
        numbers = coded._numbers(sample)
        return replace(coded, bins=Bins.fit(numbers).standardising(numbers))

    @property
    def level_bits(self) -> int:
        """A table of so many bits has a slot for each level, besides that of `NO_TOKEN`."""
        return sum(vocabulary.size for vocabulary in self.vocabularies).bit_length()

    @cached_property
    def level_tokens(self) -> list[np.ndarray]:
        """For each column, the token of each level: its number, in the top bits that choose a slot."""
        tokens, first = [], 1
        for vocabulary in self.vocabularies:
            tokens.append(((first + np.arange(vocabulary.size)) << (32 - self.level_bits)).astype(np.uint32))
            first += vocabulary.size
            if self.encoding == "dummy":
                tokens[-1][0] = NO_TOKEN
        return tokens

    @property
    def plain_fields(self) -> int:
        return (
            0 if self.encoding == "ordinal" else self.columns + len(self.levelled) + len(self.items.overlaps)
        )

    @property
    def token_fields(self) -> int:
        return self.plain_fields + len(self.crosses)

    @property
    def fields(self) -> int:
        """Those that have statistics: each token, and then each pool of items."""
        return self.token_fields + len(POOLS) * self.items.parts

    @property
    def terms(self) -> int:
        """About how many tokens a row has, with its items."""
        return self.token_fields + round(self.items.per_row * (1 + len(self.items.crosses) / 2))

    @property
    def numbers(self) -> int:
        return len(self.bins.edges)

    def table(self, encoder: Encoder) -> list[Feature]:
        """Each field, and then each number. An integer column can give its code, its level and itself."""
        tokens = [
            Feature("token", *own)
            for own in zip(encoder.token_names, zip(encoder.token_sources), strict=True)
        ]
        numbers = [
            Feature("number", *own)
            for own in zip(encoder.number_names, zip(encoder.number_sources), strict=True)
        ]
        if self.encoding == "ordinal":
            return numbers + [own._replace(kind="number") for own in tokens]
        lists = [Feature("pool", name, (name,)) for name in self.items.names]
        numbers += [
            Feature("number", self._key_name(token, column), lists[column].columns)
            for token, column in self.items.keys.tolist()
        ]
        plain = tokens + [numbers[column]._replace(kind="level") for column in self.levelled]
        plain += [_joined("&", [lists[column] for column in pair]) for pair in self.items.overlaps]
        crosses = [
            _joined(":", [plain[at] for at in cross if at >= 0])
            if cross[0] >= 0
            else _joined(":", plain)._replace(name="(all columns)")
            for cross in self.crosses
        ]
        parts = lists + [own._replace(name=f"{own.name}.pairs") for own in lists[: self.items.texts]]
        parts += [
            _joined(":", [lists[column], plain[other] if other >= 0 else lists[~other]])
            for column, other in self.items.crosses
        ]
        # A part's first pool goes by the part's own name and kind.
        pools = [
            Feature("pool", f"{own.name}.{pool}", own.columns) if pool != POOLS[0] else own
            for own in parts
            for pool in POOLS
        ]
        return plain + crosses + pools + numbers

    def _key_name(self, token: int, column: int) -> str:
        known = self.vocabularies[self.columns + column :][:1]
        names = {
            own: name for each in known for own, name in zip(each.tokens.tolist(), each.names, strict=True)
        }
        return f"{self.items.names[column]}.{names.get(token, f'#{token:08x}')}"

    def parse_crosses(self, text: str, encoder: Encoder) -> list[tuple[int, ...]]:
        """Read crosses such as "a:b,c:d:e". An integer column is crossed by its code, a time by its hour."""
        names = [feature.name for feature in self.table(encoder)[: self.plain_fields]]
        fields = {name.removesuffix(".hour").casefold(): at for at, name in reversed(list(enumerate(names)))}
        fields |= {name.casefold(): names.index(name) for name in names}
        fields |= {name.casefold(): at for at, name in enumerate(self.items.names, len(names))}
        names += self.items.names
        crosses = []
        for cross in filter(str.strip, text.split(",")):
            columns = [column.strip() for column in cross.split(":")]
            for column in columns:
                if column.casefold() not in fields:
                    raise StreamclfError(
                        f"--cross {cross}: no feature {column!r}.{suggestion(column, names)}"
                    )
            crosses.append(tuple(sorted({fields[column.casefold()] for column in columns})))
            if not 2 <= len(crosses[-1]) <= CROSS_WIDTH:
                raise StreamclfError(f"--cross {cross}: name two or three different columns, as in a:b.")
            if len(crosses[-1]) > 2 and crosses[-1][-1] >= self.plain_fields:
                raise StreamclfError(f"--cross {cross}: text or a list is crossed with just one column.")
        return list(dict.fromkeys(crosses))

    def with_crosses(self, crosses: list[tuple[int, ...]]) -> "FeatureMap":
        """The text and list columns are numbered after the plain fields. Their crosses add to any earlier."""
        plain = self.plain_fields
        padded = [cross + (-1,) * (CROSS_WIDTH - len(cross)) for cross in crosses if max(cross) < plain]
        padded = [cross if len(cross) == CROSS_WIDTH else (-1,) * CROSS_WIDTH for cross in padded]
        items = self.items.with_crosses([cross for cross in crosses if max(cross) >= plain], plain)
        return replace(self, crosses=np.array(padded, np.int64).reshape(-1, CROSS_WIDTH), items=items)

    def transform(self, rows: Rows, order: np.ndarray | None = None, y: np.ndarray | None = None) -> Block:
        """The block of the rows at `order`. `y` has an entry for each of `rows`."""
        order = np.arange(len(rows)) if order is None else order
        limit = SCORE_LIMIT if self.encoding == "hash" else LINEAR_LIMIT
        bins, scores = self.bins.transform(self._numbers(rows), limit, order)
        tokens = np.empty((len(order), self.token_fields), np.uint32)
        scaled, plain = rows.items and self.items.scaled(rows.items, order), self.plain_fields
        if scaled and len(self.items.overlaps):
            tokens[:, plain - len(self.items.overlaps) : plain] = self.items.overlap_tokens(*scaled)
        if self.encoding == "hash":
            _fill_tokens(rows.tokens, order, bins, self.bins.levels, self.levelled, self.crosses, tokens)
        elif self.encoding != "ordinal":
            for at, codes in enumerate(self._codes(rows)):
                tokens[:, at] = self.level_tokens[at].take(codes[order])
        ragged = scaled and self.items.crossed(*scaled, tokens), len(self.items.names), self.items.parts
        if y is None:
            nothing = np.empty(0, np.float32)
            return Block(tokens, bins, scores, nothing, nothing, len(self.crosses), None, *ragged)
        weight = np.ones(len(order), np.float32)
        if rows.weight is not None:
            weight[:] = np.minimum(rows.weight[order] / self.weight_unit.astype(np.float64), MAX_WEIGHT)
        group = None if rows.group is None else rows.group[order]
        return Block(
            tokens, bins, scores, y[order].astype(np.float32), weight, len(self.crosses), group, *ragged
        )

    def _codes(self, rows: Rows) -> list[np.ndarray]:
        return [
            vocabulary.codes(own) for vocabulary, own in zip(self.vocabularies, rows.tokens.T, strict=True)
        ]

    def _numbers(self, rows: Rows) -> np.ndarray:
        """The number columns, and then any keys' values or ordinal codes."""
        if self.encoding != "ordinal":
            return _with_keys(rows, self.items)
        return np.column_stack([rows.numbers, *self._codes(rows)]).astype(np.float32, order="C")

    def arrays(self) -> dict[str, np.ndarray]:
        return {
            **vars(self.bins),
            "levelled": self.levelled,
            "crosses": self.crosses,
            "weight_unit": self.weight_unit,
            "encoding": np.array([ENCODINGS.index(self.encoding)], np.int64),
            **vocabulary_arrays(self.vocabularies),
            **self.items.arrays(),
        }

    @staticmethod
    def restore(
        arrays: dict[str, np.ndarray], columns: int, numbers: int, encoder: Encoder | None = None
    ) -> "FeatureMap":
        items = ItemMap.restore(arrays, *_item_columns(encoder))
        numbers += len(items.keys)
        levelled = modelfile.take(arrays, "levelled", np.int64, (None,))
        crosses = modelfile.take(arrays, "crosses", np.int64, (None, CROSS_WIDTH))
        plain = columns + len(levelled) + len(items.overlaps)
        if (
            np.any((levelled < 0) | (levelled >= numbers))
            or np.any((crosses < -1) | (crosses >= plain))
            or np.any((crosses[:, 0] >= 0) & (crosses[:, 1] < 0))
            or np.any(items.crosses[:, 1] >= plain)
        ):
            raise modelfile.damaged("a feature names a column that the model does not have")
        unit = modelfile.take(arrays, "weight_unit", np.float32, (1,))
        encoding = dict(enumerate(ENCODINGS)).get(int(modelfile.take(arrays, "encoding", np.int64, (1,))[0]))
        vocabularies = restore_vocabularies(arrays, columns + len(items.names))
        is_coded = len(vocabularies) == columns and not len(levelled) + len(crosses) + len(items.names)
        if encoding is None or not (encoding == "hash" or is_coded):
            raise modelfile.damaged("its encoding does not fit its features")
        bins = Bins.restore(arrays, numbers + columns * (encoding == "ordinal"))
        return FeatureMap(columns, bins, levelled, crosses, unit, encoding, vocabularies, items)


def _item_columns(encoder: Encoder | None) -> tuple[tuple[str, ...], int]:
    return (encoder.item_names, len(encoder.roles.text)) if encoder else ((), 0)


def _with_keys(rows: Rows, items: ItemMap) -> np.ndarray:
    return (
        np.hstack([rows.numbers, items.numbers(rows.items)])
        if rows.items and len(items.keys)
        else rows.numbers
    )


def _joined(mark: str, parts: list[Feature]) -> Feature:
    columns = tuple(name for own in parts for name in own.columns)
    return Feature("cross", mark.join(own.name for own in parts), columns)


@kernel
def _fill_tokens(
    encoded: np.ndarray,
    order: np.ndarray,
    bins: np.ndarray,
    levels: np.ndarray,
    levelled: np.ndarray,
    crosses: np.ndarray,
    tokens: np.ndarray,
) -> None:
    columns = encoded.shape[1]
    plain, fields = tokens.shape[1] - len(crosses), tokens.shape[1]
    level_tokens = np.empty((len(levelled), LEVELS + 1), np.uint32)
    for k in range(len(levelled)):
        for level in range(LEVELS + 1):
            level_tokens[k, level] = combine(k + 1, level)
    for row in range(len(order)):
        ahead, source = order[min(row + ROWS_AHEAD, len(order) - 1)] * columns, order[row] * columns
        if columns < LANES:
            prefetch(encoded, ahead)
            for field in range(columns):
                tokens[row, field] = encoded[np.uint64(order[row]), field]
        else:
            for field in range(0, columns, LANES):  # Lanes carry any bits. The last ones overlap.
                first = min(field, columns - LANES)
                prefetch(encoded, ahead + first)
                store(tokens, row * fields + first, load(encoded, source + first))
        prefetch(encoded, ahead + columns - 1)
        for k in range(len(levelled)):
            column = np.uint64(levelled[k])
            own = min(levels[column, bins[row, column]], np.uint8(LEVELS))
            tokens[row, np.uint64(columns + k)] = level_tokens[k, own]
        for k in range(len(crosses)):
            if crosses[k, 0] >= 0:
                token = combine(tokens[row, np.uint64(crosses[k, 0])], tokens[row, np.uint64(crosses[k, 1])])
            else:
                token = np.uint32(0)
                for field in range(plain):
                    token = combine(token, tokens[row, field])
            if crosses[k, 2] >= 0:
                token = combine(token, tokens[row, np.uint64(crosses[k, 2])])
            tokens[row, np.uint64(plain + k)] = token + np.uint32(k + 1) * np.uint32(0x9E3779B1)
