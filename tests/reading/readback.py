"""Writing small files and reading them back as lists of rows."""

import csv
import io
import pickle
import random

from streamclf.reading import Reading, open_source

AWKWARD = [
    "",
    "a",
    "1",
    "é",
    "日本",
    " ",
    ",",
    ";",
    "\t",
    "|",
    '"',
    '""',
    "\n",
    "\r\n",
    "\r",
    "\ufeff",
    "NA",
    "\\",
]


def serial(function, items):
    """A parallel map that ships its work as a cluster would."""
    return [pickle.loads(pickle.dumps(function))(pickle.loads(pickle.dumps(item))) for item in items]


def rows_of(batch):
    return [list(row) for row in zip(*(column.to_pylist() for column in batch.table.columns), strict=True)]


def pieces_of(source):
    parts = pickle.loads(pickle.dumps(source.parts(serial)))
    return [pickle.loads(pickle.dumps(piece)) for part in parts for piece in part.pieces()]


def all_rows(source, columns=None):
    return [row for piece in pieces_of(source) for row in rows_of(piece.read(columns or source.columns))]


def opened(*paths, **options):
    return open_source([str(path) for path in paths], Reading(**options))


def written(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def as_csv(rows, **dialect):
    """Cells that hold CR or LF are quoted whatever the line end, which `csv` does only from Python 3.13."""
    line_end = dialect.pop("lineterminator", "\n")
    lines = []
    for row in rows:
        line = io.StringIO(newline="")
        csv.writer(line, **dialect).writerow(row)
        lines.append(line.getvalue().removesuffix("\r\n") + line_end)
    return "".join(lines)


def awkward_rows(seed, rows, width):
    generator = random.Random(seed)
    drawn = [
        ["".join(generator.choices(AWKWARD, k=generator.randrange(4))) for _ in range(width)]
        for _ in range(rows)
    ]
    return [row if "".join(row).strip(" \t") else ["a", *row[1:]] for row in drawn]  # Or it is a blank line.


def numbered_rows(rows):
    return [[str(row), f"site{row % 7}", str(row % 2)] for row in range(rows)]


HEADER = ["id", "site", "click"]
