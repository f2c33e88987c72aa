"""Keep the learners and the progress in a file, and resume from it. Only tasks touch the file.

What the survey settles is not kept: the same data and settings settle it the same way again.
"""

import json
import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from operator import getitem
from typing import Any

import numpy as np
from isal.isal_zlib import crc32

from streamclf import __version__, modelfile
from streamclf.atomic import check_output
from streamclf.atomic.urls import is_url, local_path, remote, remote_errors
from streamclf.errors import StreamclfError
from streamclf.features.block import FeatureMap
from streamclf.features.encoder import Encoder
from streamclf.features.rows import Rows
from streamclf.models.ensemble import Learners, bag_arrays, restore_bags
from streamclf.models.fingerprints import Fingerprints
from streamclf.models.forest.bag import Bag
from streamclf.models.model import Model
from streamclf.models.settings import StreamParameters
from streamclf.reading import Piece
from streamclf.running.graph import Graph
from streamclf.running.inputs import Input
from streamclf.running.scheduler import Position, Scheduler
from streamclf.training.plan import Sizes
from streamclf.training.state import Progress, State
from streamclf.training.unlearned import WINDOW_BYTES, WINDOWS, digest, read_windows

FILE_NAME = "streamclf.checkpoint"


@dataclass(frozen=True)
class Checkpoint:
    path: str
    job: dict[str, Any]  # All that the model depends on, under the words that a refusal uses.
    scheduler: Scheduler
    found: dict[str, Any] | None  # The header of the file that was there at the start.
    named: tuple[str, ...] = ()  # All the classes, where this is for one against the rest.

    @staticmethod
    def open(
        folder: str, data: Input, encoder: Encoder, previous: Model | None, settings: dict[str, Any]
    ) -> "Checkpoint":
        folder = folder.rstrip("/") if is_url(folder) else os.path.abspath(local_path(folder))
        path, running = f"{folder}/{FILE_NAME}", data.running
        found = data.scheduler.call(_look, folder, path)
        job = {
            "data": _exact_fingerprint(data, encoder),
            "reading options": vars(data.reading),
            "column roles": encoder.roles.to_json(),
            "model to continue from": previous
            and digest((previous.history.to_json(), checksums(previous.predictor.arrays().values()))),
            "--seed": running.seed,
            "--chunk-rows": running.chunk_rows,
            "--shards": running.shards or 1,
            "sizes": vars(Sizes.configured()),
            "streamclf version": __version__,
            **settings,
        }
        return Checkpoint(path, json.loads(json.dumps(job)), data.scheduler, found)

    def differences(self) -> list[str]:
        return [name for name, own in self.job.items() if self.found and self.found["job"].get(name) != own]

    def refuse_another_job(self) -> None:
        if differences := self.differences():
            raise StreamclfError(
                f"{self.path}: the checkpoint of another job, which differs in: {', '.join(differences)}. "
                "Run that job again, delete the file, or give --checkpoint another folder."
            )

    @property
    def classes(self) -> tuple[str, ...]:
        """Those of the interrupted attempt, which may have counted labels that the sample lacks."""
        return tuple(self.found["classes"]) if self.found else ()

    def resume(self, state: State) -> bool:
        """Put what was saved into the state. An attempt with other classes has started afresh."""
        if not self.found or self.found["classes"] != list(self.named or state.sample.classes):
            return False
        graph = Graph()
        read = graph.call(_read, self.path, state.parameters, state.features, len(state.sample.classes))
        light, *heavy = (
            graph.call(getitem, read, place) for place in range(2 + len(state.learners.chains()))
        )
        [progress], [held_out, *chains] = self.scheduler.run(graph, [light], keep=heavy)
        state.learners, state.progress = (
            state.learners.replaced(chains),
            replace(progress, held_out=[held_out]),
        )
        return True

    def save(self, state: State) -> None:
        header = {"job": self.job, "classes": self.named or state.sample.classes}
        progress, learners = state.progress, state.learners
        light = replace(progress, held_out=[])
        self.scheduler.call(
            _write, self.path, header, light, tuple(learners.members), learners.chains(), progress.held_out
        )

    def of_class(self, number: int, classes: tuple[str, ...]) -> "Checkpoint":
        """Each class of many has a file of its own, and the first has this one."""
        if not number:
            return replace(self, named=classes)
        path = f"{self.path}.{number}"
        found = self.scheduler.call(_look, path.rpartition("/")[0], path)
        own = replace(self, path=path, found=found, named=classes)
        return replace(own, found=None) if own.differences() else own

    def remove(self, classes: int = 2) -> None:
        others = [f"{self.path}.{number}" for number in range(1, classes if classes > 2 else 0)]
        for path in [*others, self.path]:
            self.scheduler.call(_remove, path)


def _look(folder: str, path: str) -> dict[str, Any] | None:
    """Make sure that a checkpoint can be written, and return the header of the one that is there."""
    filesystem, inner = remote(folder)
    with remote_errors(folder, "keep a checkpoint in this folder"):
        filesystem.invalidate_cache()
        filesystem.makedirs(inner, exist_ok=True)
        exists = filesystem.exists(f"{inner}/{os.path.basename(path)}")
    check_output(path)
    if not exists:
        return None
    try:
        header, _ = modelfile.read(path)
        return {"job": dict(header["job"]), "classes": list(header["classes"])}
    except (StreamclfError, KeyError, TypeError, ValueError) as error:
        raise StreamclfError(f"{path}: cannot be read as a checkpoint. Delete it to start afresh.") from error


def _write(
    path: str,
    header: dict[str, Any],
    progress: Progress,
    names: tuple[str, ...],
    chains: list[Any],
    held_out: list[Rows],
) -> None:
    rows, learners = (
        Rows.join(held_out),
        Learners(dict(zip(names, chains, strict=False)), None).replaced(chains),
    )
    groups = {
        "held_out": rows.all_arrays,
        "grown": bag_arrays({name: Bag(tuple(own)) for name, own in progress.members.items() if own}),
        "unseen": progress.unseen,
        "fingerprints": progress.fingerprints.arrays(),
    }
    header = header | {
        name: getattr(progress, name) for name in ("chunks_done", "tally", "span", "curve", "weights")
    }
    modelfile.write(
        path,
        header | {"label_names": list(rows.label_names.items())},
        learners.arrays() | modelfile.nest(groups),
    )


def _read(path: str, parameters: StreamParameters, features: FeatureMap, classes: int) -> tuple[Any, ...]:
    """What the client holds of the progress, then the held-out rows, then each learner."""
    header, arrays = modelfile.read(path)
    learners = Learners.restore(arrays, parameters, features, classes)
    bags = restore_bags(modelfile.group(arrays, "grown"), features, len(learners.members), classes)
    progress = Progress(
        chunks_done=header["chunks_done"],
        members={name: list(bag.members) for name, bag in bags.items()},
        weights=header["weights"],
        unseen=modelfile.group(arrays, "unseen"),
        tally=Counter(header["tally"]),
        curve=header["curve"],
        span=tuple(header["span"]),
        fingerprints=Fingerprints.restore(modelfile.group(arrays, "fingerprints")),
    )
    rows = Rows.restore(modelfile.group(arrays, "held_out"), dict(header["label_names"]))
    return progress, rows, *learners.chains()


def _remove(path: str) -> None:
    filesystem, inner = remote(path)
    with remote_errors(path, "remove"):
        if filesystem.exists(inner):
            filesystem.rm_file(inner)


def _exact_fingerprint(data: Input, encoder: Encoder) -> str:
    """Of every byte of the files, or of every row of a table or of rows with confounders' weights."""
    if data.source.files and not encoder.weighting:
        stretches = [
            (file, range(start, min(start + WINDOWS * WINDOW_BYTES, file.size), WINDOW_BYTES))
            for file in data.source.files
            for start in range(0, file.size, WINDOWS * WINDOW_BYTES)
        ]
        folders = [file.partition.values for file in data.source.files]
        return digest((data.scheduler.map(read_windows, stretches), folders))
    pieces: list[list[int]] = []
    summarise = partial(_piece_checksums, data.encoder(encoder))
    data.scheduler.stream(summarise, data.parts(encoder.roles), pieces.append)
    return digest(pieces)


def checksums(arrays: Iterable[np.ndarray]) -> list[int]:
    return [crc32(np.ascontiguousarray(array).data) for array in arrays]


def _piece_checksums(encoder: Encoder, piece: Piece, position: Position) -> list[int]:
    return checksums(piece.rows(encoder).all_arrays.values())
