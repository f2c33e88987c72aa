"""The work of `streamclf tune`. Arguments: DATA VALIDATION FOLDER RATE... Each file is parsed once."""

import sys
from pathlib import Path

from vowpalwabbit import Workspace


def _run(data: str, cache: Path, *arguments: str) -> float:
    source = ["--data", data, "--cache_file", str(cache)]
    run = Workspace(arg_list=["--quiet", "--loss_function", "logistic", *source, *arguments])
    loss = run.get_sum_loss()
    run.finish()
    return loss


def main(data: str, validation: str, folder: str, *rates: str) -> None:
    model, caches = f"{folder}/grid.model", [Path(folder, f"grid{number}.cache") for number in (0, 1)]
    for rate in rates:
        _run(data, caches[0], "-b", "22", "-l", rate, "-f", model)
        print(rate, _run(validation, caches[1], "--testonly", "-i", model))
    for cache in caches:
        cache.unlink()


if __name__ == "__main__":
    main(*sys.argv[1:])
