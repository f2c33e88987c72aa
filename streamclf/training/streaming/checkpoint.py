"""Keep the `State` between legs in a file, and resume from it. Only tasks touch the file.

What the sample settles is not kept: the same data and settings settle it the same way again.
"""

import json
import os
from collections import Counter
from dataclasses import dataclass, replace
from operator import getitem
from typing import Any

from streamclf import __version__, modelfile
from streamclf.atomic import check_output
from streamclf.atomic.urls import is_url, local_path, remote, remote_errors
from streamclf.errors import StreamclfError
from streamclf.features.block import FeatureMap
from streamclf.features.encoder import Encoder
from streamclf.features.rows import Rows
from streamclf.models.ensemble import ONLINE_LEARNERS
from streamclf.models.fingerprints import Fingerprints
from streamclf.models.forest.bag import Bag
from streamclf.models.forest.chunk import input_count
from streamclf.models.model import Model
from streamclf.models.online import OnlineLearner
from streamclf.running.graph import Graph
from streamclf.running.inputs import Input
from streamclf.running.scheduler import Scheduler
from streamclf.training.streaming.passes import State
from streamclf.training.streaming.unlearned import checksums, digest, exact_fingerprint

FILE_NAME = "streamclf.checkpoint"


@dataclass(frozen=True)
class Checkpoint:
    path: str
    job: dict[str, Any]  # All that the model depends on, under the words that a refusal uses.
    scheduler: Scheduler
    found: dict[str, Any] | None  # The header of the file that was there at the start.

    @staticmethod
    def open(
        folder: str, data: Input, encoder: Encoder, previous: Model | None, settings: dict[str, Any]
    ) -> "Checkpoint":
        folder = folder.rstrip("/") if is_url(folder) else os.path.abspath(local_path(folder))
        path, running = f"{folder}/{FILE_NAME}", data.running
        found = data.scheduler.call(_look, folder, path)
        job = {
            "data": exact_fingerprint(data, encoder),
            "reading options": vars(data.reading),
            "column roles": encoder.roles.to_json(),
            "model to continue from": previous
            and digest((previous.history.to_json(), checksums(previous.predictor.arrays().values()))),
            "--seed": running.seed,
            "--chunk-rows": running.chunk_rows,
            "--shards": running.shards or 1,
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
    def labels(self) -> set[str] | None:
        """Those that the interrupted attempt had been given or had counted."""
        return set(self.found["labels"]) if self.found and self.found["labels"] else None

    def resume(self, state: State, features: FeatureMap, labels: set[str] | None) -> State:
        """The saved state, or else `state`. An attempt with other labels has started afresh."""
        if not self.found or labels != self.labels:
            return state
        graph, names = Graph(), tuple(state.learners)
        read = graph.call(_read, self.path, names, features)
        light, *heavy = (graph.call(getitem, read, place) for place in range(2 + len(names)))
        [resumed], [held_out, *learners] = self.scheduler.run(graph, [light], keep=heavy)
        return replace(resumed, learners=dict(zip(names, learners, strict=True)), held_out=[held_out])

    def save(self, state: State, labels: set[str] | None) -> None:
        header = {"job": self.job, "labels": sorted(labels or ())}
        light = replace(state, learners={}, held_out=[])
        names, learners = tuple(state.learners), list(state.learners.values())
        self.scheduler.call(_write, self.path, header, light, names, learners, state.held_out)

    def of_class(self, number: int) -> "Checkpoint":
        """Each class of many has a file of its own, and the first has this one."""
        if not number:
            return self
        path = f"{self.path}.{number}"
        own = replace(self, path=path, found=self.scheduler.call(_look, path.rpartition("/")[0], path))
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
        return {"job": dict(header["job"]), "labels": list(header["labels"])}
    except (StreamclfError, KeyError, TypeError, ValueError) as error:
        raise StreamclfError(f"{path}: cannot be read as a checkpoint. Delete it to start afresh.") from error


def _write(
    path: str,
    header: dict[str, Any],
    state: State,
    names: tuple[str, ...],
    learners: list[OnlineLearner],
    held_out: list[Rows],
) -> None:
    rows = Rows.join(held_out)
    groups = {name: learner.arrays() for name, learner in zip(names, learners, strict=True)}
    groups |= {"held_out": rows.arrays, "bag": Bag(tuple(state.trees)).arrays() if state.trees else {}}
    groups["fingerprints"] = state.fingerprints.arrays()
    progress = {"runs_done": state.runs_done, "tally": state.tally, "span": state.span, "curve": state.curve}
    label_names = list(rows.label_names.items())
    modelfile.write(path, {**header, **progress, "label_names": label_names}, modelfile.nest(groups))


def _read(path: str, names: tuple[str, ...], features: FeatureMap) -> tuple[Any, ...]:
    """What the client holds of the state, then the held-out rows, then each learner."""
    header, arrays = modelfile.read(path)
    state = State(
        {}, tally=Counter(header["tally"]), span=tuple(header["span"]), runs_done=header["runs_done"]
    )
    state.fingerprints = Fingerprints.restore(modelfile.group(arrays, "fingerprints"))
    state.curve += header.get("curve", [])
    if bag := modelfile.group(arrays, "bag"):
        state.trees += Bag.restore(bag, input_count(features, len(names) - 1)).members
    rows = Rows(**modelfile.group(arrays, "held_out"), label_names=dict(header["label_names"]))
    return state, rows, *(ONLINE_LEARNERS[n].restore(modelfile.group(arrays, n), features) for n in names)


def _remove(path: str) -> None:
    filesystem, inner = remote(path)
    with remote_errors(path, "remove"):
        if filesystem.exists(inner):
            filesystem.rm_file(inner)
