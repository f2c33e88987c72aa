"""The inputs that the ranking's cases share, by name."""

from dataclasses import dataclass

from bench import formats, tables
from bench.datasets import Dataset, K, M, Workspace


@dataclass(frozen=True)
class Input:
    data: Dataset
    plain: Dataset  # The same rows in one CSV file.
    test: Dataset


def inputs(space: Workspace) -> dict[str, Input]:
    """Rows are counted at the full size. Those of no other description are Avazu-shaped."""

    def csv(data: Dataset, test: Dataset) -> Input:
        return Input(data, data, test)

    tomorrow, numbers = space.next_day(100 * K), tables.numeric(space, 50 * K, draw=1)
    wide, five = tables.mixed(space, 20 * K, 1, columns=300), tables.mixed(space, 50 * K, 1, classes=5)
    counts = {"1k": K, "100k": 100 * K, "500k": 500 * K, "1M": M, "3M": 3 * M, "5M": 5 * M, "10M": 10 * M}
    logs = {name: space.log(rows) for name, rows in counts.items()}
    return {
        **{name: csv(log, tomorrow) for name, log in logs.items()},
        **{
            f"{name} of 20 numbers": csv(tables.numeric(space, counts[name]), numbers)
            for name in ("1k", "100k", "500k", "5M")
        },
        "10M in gzip": Input(formats.gzipped(logs["10M"]), logs["10M"], tomorrow),
        "10M in Parquet": Input(formats.parquet(logs["10M"]), logs["10M"], tomorrow),
        "1M in 200 files": Input(formats.in_files(logs["1M"], 200), logs["1M"], tomorrow),
        "1M Criteo-shaped": csv(space.shaped("criteo", M), space.shaped("criteo", 100 * K, draw=1)),
        "50k of 300 columns": csv(tables.mixed(space, 50 * K, columns=300), wide),
        "500k of 300 columns": csv(tables.mixed(space, 500 * K, columns=300), wide),
        "1M with URLs": csv(tables.urls(space, M), tables.urls(space, 50 * K, draw=1)),
        "100k of five classes": csv(tables.mixed(space, 100 * K, classes=5), five),
        "1M of five classes": csv(tables.mixed(space, M, classes=5), five),
    }
