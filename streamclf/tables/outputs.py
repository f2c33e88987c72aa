"""The files of a split: their names, and writing all of them or none."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from streamclf.atomic import atomic_output, check_output
from streamclf.atomic.urls import is_url, local_path
from streamclf.errors import StreamclfError
from streamclf.reading import Piece, Source
from streamclf.reading.copying import Dialect
from streamclf.reading.source import take_rows
from streamclf.running.inputs import Path
from streamclf.writing import Format, format_for
from streamclf.writing.delimited import COMPRESSORS, DelimitedFormat

_NAMES = {2: ("train", "test"), 3: ("train", "validation", "test")}
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".json", ".jsonl", ".vw", ".svm", ".ffm", *COMPRESSORS)


def output_names(count: int) -> tuple[str, ...]:
    return _NAMES.get(count) or tuple(f"part-{number + 1}" for number in range(count))


@contextmanager
def output_paths(output: Path | Sequence[Path] | None, count: int, source: Source) -> Iterator[list[str]]:
    """A folder that is made for them is removed again if the split fails."""
    if output is None:
        stem = os.path.basename(source.name.rstrip("/")).partition(".")[0]
        output = f"{stem if stem.replace('-', '_').isidentifier() else 'data'}-split"
    given = [os.fspath(each) for each in ([output] if isinstance(output, str | os.PathLike) else output)]
    if len(given) != 1 or (given[0].lower().endswith(_TABLE_SUFFIXES) and not os.path.isdir(given[0])):
        if len(given) != count:
            raise StreamclfError(f"--ratios has {count} parts, so give -o {count} files or one folder.")
        if len({path if is_url(path) else os.path.realpath(local_path(path)) for path in given}) < count:
            raise StreamclfError(f"Two of {', '.join(given)} are the same file. Give -o {count} files.")
        yield given
        return
    folder, texts = local_path(given[0]), source.texts
    suffix = texts[0].layout.suffix if texts and not _needs_columns(source) else ".parquet"
    made = not is_url(folder) and not os.path.isdir(folder)
    try:
        if made:
            os.makedirs(folder)
    except OSError as error:
        raise StreamclfError(f"{folder}: cannot make this folder: {error.strerror}.") from None
    try:
        yield [f"{folder.rstrip('/')}/{name}{suffix}" for name in output_names(count)]
    except BaseException:
        if made:
            with suppress(OSError):
                os.rmdir(folder)
        raise


@dataclass(frozen=True)
class Outputs:
    paths: list[str]
    formats: list[Format]
    columns: tuple[str, ...]
    dialect: Dialect | None  # Set where text goes to text, so that the rows' bytes are copied.

    @staticmethod
    def of(paths: list[str], source: Source, inputs: Sequence[str]) -> "Outputs":
        for path in paths:
            check_output(path, inputs)
        formats = [_format_for(path, source) for path in paths]
        dialect = None
        if any(isinstance(each, DelimitedFormat) for each in formats):
            if 0 < len(source.texts) < len(source.files):
                raise StreamclfError(f"{source.name}: mixes text and Parquet. Split each kind on its own.")
            if _needs_columns(source):
                raise StreamclfError(
                    f"{source.name}: its lines lack the folders' columns. Write .parquet files."
                )
            if source.texts and source.partition_columns:  # The rows' bytes lack those columns.
                separator = source.texts[0].layout.separator
                formats = [_separated_by(separator, each) for each in formats]
            elif source.texts:
                dialect = Dialect.shared_by(source.texts)
        return Outputs(paths, formats, source.columns, dialect)

    def render(self, piece: Piece, rows: Sequence[np.ndarray]) -> list[Any]:
        """Each output's `rows` of the piece, ready to write."""
        rendered: list[Any] = []
        text = table = None
        for own, output_format in zip(rows, self.formats, strict=True):
            if self.dialect and isinstance(output_format, DelimitedFormat):
                text = text or piece.text(self.dialect.line_end)
                body = self.dialect.encoded(text.copy(own))
                rendered.append(_compressed(body, output_format))
            else:
                table = piece.read(self.columns).table if table is None else table
                rendered.append(output_format.render(take_rows(table, own)))
        return rendered

    @contextmanager
    def writing(self) -> Iterator[list[Callable[[Any], Any]]]:
        """No file takes its place until every one is complete."""
        with ExitStack() as replacing:
            files = [replacing.enter_context(atomic_output(path)) for path in self.paths]
            with ExitStack() as finishing:
                writers: list[Callable[[Any], Any]] = []
                for file, output_format in zip(files, self.formats, strict=True):
                    if self.dialect and isinstance(output_format, DelimitedFormat):
                        file.write(_compressed(self.dialect.header, output_format))
                        writers.append(file.write)
                    else:
                        writers.append(finishing.enter_context(output_format.writer(file, None)).write)
                yield writers
            for file in files:
                file.flush()


def _format_for(path: str, source: Source) -> Format:
    """Lines that are not delimited are copied as delimited ones are, into a file that is named for them."""
    if source.texts and source.texts[0].layout.parser:
        if re.search(r"\.[ct]sv(\.\w+)?$", path, re.IGNORECASE):
            raise StreamclfError(
                f"{path}: name it {source.texts[0].layout.suffix}, as the input is, or .parquet."
            )
        path = re.sub(r"(?i)\.jsonl?(?=(\.\w+)?$)", ".txt", path)
    return format_for(path, probabilities=())


def _needs_columns(source: Source) -> bool:
    """Whether the rows can be neither copied nor written again in their own format."""
    return bool(source.partition_columns and source.texts and source.texts[0].layout.parser)


def _separated_by(separator: str, output_format: Format) -> Format:
    return (
        replace(output_format, delimiter=separator)
        if isinstance(output_format, DelimitedFormat)
        else output_format
    )


def _compressed(text: bytes, output_format: DelimitedFormat) -> bytes:
    return COMPRESSORS[output_format.compression](text) if output_format.compression and text else text
