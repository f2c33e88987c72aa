"""Write the stored models of the current format version: `python tests/formats/write_fixtures.py`.

Models that are there already are kept, since their worth is that earlier code wrote them.
"""

from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np

import streamclf
from streamclf import modelfile
from streamclf.models.growing import EFFORTS
from streamclf.models.kinds import KINDS

TREES = {"trees": 3, "depth": 3, "leaf_size": 10}
SMALL = {
    "ensemble": {"bits": 6, "members": "linear,fm,network,forest", "hidden": "4", "cross": "site:slot"}
    | TREES,
    "linear": {"bits": 6, "cross": "site:slot"},
    "forest": {"bits": 6} | TREES,
    "fm": {"bits": 6},
    "network": {"bits": 6, "hidden": "4"},
}
# Name: kind, label, parameters.
MODELS = {kind: (kind, "click", SMALL.get(kind, {})) for kind in KINDS} | {
    "linear-three-classes": ("linear", "size", {"bits": 6}),
    "glm-three-classes": ("glm", "size", {}),
    "linear-onehot": ("linear", "click", {"encoding": "onehot"}),
    "forest-ordinal": ("forest", "click", {"encoding": "ordinal"} | TREES),
    "kernel-lda-rbf": ("kernel-lda", "click", {"kernel": "rbf"}),
    "ensemble-default": ("ensemble", "click", {"bits": 6, "trees": 3}),
    "ensemble-softmax": ("ensemble", "size", {"bits": 6} | TREES),
}
EXPORTED = ("ensemble", "ensemble-softmax", "linear-onehot", "glm")


def synthetic_rows(rows: int, seed: int, sites: int) -> str:
    random = np.random.default_rng(seed)
    lines = ["click,size,day,site,slot,price"]
    for row in range(rows):
        site, slot, price = random.integers(sites), random.integers(2), random.normal()
        click = int(random.logistic() < 2 * np.sin(2 * site) + slot + price - 1)
        size = ("small", "medium", "large")[np.digitize(price + random.normal(), [-0.5, 0.5])]
        cell = f"{price:.2f}" if row % 13 else ""
        lines.append(f"{click},{size},2024-03-{1 + row * 3 // rows:02} 0{row % 2}:00,s{site},{slot},{cell}")
    return "\n".join(lines) + "\n"


def thinned(model: streamclf.Model) -> streamclf.Model:
    """Two members of a bag show its layout as well as all of them."""
    bags = getattr(model.predictor, "bags", {})
    bags |= {name: replace(bag, members=bag.members[:2]) for name, bag in bags.items()}
    return model


@patch.dict(EFFORTS, normal=EFFORTS["normal"]._replace(units=4))  # Narrow perceptrons keep the files small.
def main() -> None:
    folder = Path(__file__).parent / f"v{modelfile.VERSION}"
    folder.mkdir(exist_ok=True)
    train, rows = folder / "train.csv", folder / "rows.csv"
    if not train.exists():
        train.write_text(synthetic_rows(400, seed=0, sites=4))
        rows.write_text(synthetic_rows(20, seed=1, sites=5))  # One site is new.
    for name, (kind, label, parameters) in MODELS.items():
        if (path := folder / f"{name}.model").exists():
            continue
        unused = ("size" if label == "click" else "click", *(() if kind in SMALL else ("day",)))
        spec = streamclf.Spec(label=label, drop=unused)
        model = thinned(streamclf.train(train, spec, kind, parameters))
        model.save(path)
        streamclf.predict(model, rows, folder / f"{name}.expected.csv")
    for name in EXPORTED:
        if not (path := folder / f"{name}-export.model").exists():
            model = streamclf.export(folder / f"{name}.model", path)
            streamclf.predict(model, rows, path.with_suffix(".expected.csv"))


if __name__ == "__main__":
    main()
