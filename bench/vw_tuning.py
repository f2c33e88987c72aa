"""Choose Vowpal Wabbit's settings on rows of its training file. Choices are kept beside the data."""

import json
import re
import sys
from collections.abc import Callable
from itertools import islice, product

import streamclf
from bench import vw_files
from bench.datasets import Dataset, K, Workspace
from bench.process import measure

Settings = tuple[str, ...]

_RATES = ("0.05", "0.1", "0.2")
_CROSS_COUNTS = (0, 8, 16, 32)
# With --lrqfa over many columns, its default update rule diverges at any rate.
_FACTOR_RULES = tuple(f"--adaptive -l {rate}" for rate in (0.005, 0.01, 0.02, 0.04))


def interactions(space: Workspace, data: Dataset) -> Settings:
    """It cannot search for interactions itself, so it chooses among the crosses that streamclf finds."""

    def candidates() -> list[Settings]:
        spec = streamclf.Spec(label=data.label)
        model = streamclf.train(data.path, spec, "linear", {"crosses": max(_CROSS_COUNTS)})
        letters = vw_files.letters(data)
        crosses = (
            {letters[name.partition(".")[0]] for name in cross.split(":")}
            for cross in model.describe()["crosses"]
        )
        flags = list(dict.fromkeys(f"--interactions={''.join(sorted(c))}" for c in crosses if len(c) > 1))
        trials = (("-l", rate, *flags[:count]) for count, rate in product(_CROSS_COUNTS, _RATES))
        return list(dict.fromkeys(trials))

    return _tuned(space, data, "interactions", candidates, space.rows(500 * K))


def factorised(space: Workspace, data: Dataset, rank: int) -> Settings:
    flags = ("--lrqfa", f"{''.join(vw_files.letters(data).values())}{rank}")
    return _tuned(
        space,
        data,
        f"lrqfa{rank}",
        lambda: [(*flags, *rule.split()) for rule in _FACTOR_RULES],
        space.rows(50 * K),
    )


def _tuned(
    space: Workspace, data: Dataset, name: str, candidates: Callable[[], list[Settings]], rows: int
) -> Settings:
    """The candidate with the least progressive loss on about `rows` evenly spaced rows."""
    kept = space.data_dir / f"{data.name}-{name}-{rows}.json"
    if not kept.exists():
        print(f"tuning {kept}", file=sys.stderr)
        sample = space.scratch / "tuning.vw"
        with vw_files.text_file(data, space.data_dir, namespaces=True).open("rb") as lines:
            sample.write_bytes(b"".join(islice(lines, 0, None, max(data.rows // rows, 1))))
        command = [part for part in vw_files.COMMAND if part != "--quiet"]

        def loss(settings: Settings) -> float:
            run = measure(
                [*command, *vw_files.BITS, "--loss_function", "logistic", "--data", sample, *settings]
            )
            return float(re.findall(r"average loss = (\S+)", run.output)[-1])

        kept.write_text(json.dumps(min(candidates(), key=loss)))
    return tuple(json.loads(kept.read_text()))
