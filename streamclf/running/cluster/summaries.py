"""One part's summaries, made on a worker. A compressed file may have more of them than fit in memory."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from socket import gethostname
from typing import Any

from distributed import get_worker

from streamclf.reading import Part, Piece
from streamclf.reading.spill import Spill, open_spilled
from streamclf.running.scheduler import Position, Threads

BATCH_BYTES = 16 << 20


@dataclass
class Summaries:
    """In order: those in the `files` on `host`, then the `latest`. Each is pickled."""

    host: str
    files: list[Path] = field(default_factory=list)
    latest: list[bytes] = field(default_factory=list)


def summarise_part(
    summarise: Callable[[Piece, Position], Any], part: Part, number: int, spill: Spill, alone: bool
) -> Summaries:
    """`alone` is whether there are too few parts to keep the worker's other threads busy."""
    summaries = Summaries(gethostname())

    def add(summary: Any) -> None:
        if sum(map(len, summaries.latest)) >= BATCH_BYTES:
            name = f"{number}-{len(summaries.files)}"
            summaries.files.append(spill.write_bytes(pickle.dumps(summaries.latest), name))
            summaries.latest = []
        summaries.latest.append(pickle.dumps(summary))

    threads = Threads(get_worker().state.nthreads if alone else 1)
    threads.stream(lambda piece, position: summarise(piece, (number, position[1])), [part], add)
    return summaries


def take_batch(path: Path) -> list[bytes]:
    with open_spilled(path) as file:
        batch = pickle.load(file)
    path.unlink()
    return batch
