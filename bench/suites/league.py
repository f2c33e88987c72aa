"""The ensemble, given only the label, against the recorded losses of its peers on 17 real data sets."""

import json
from dataclasses import dataclass, replace
from functools import partial
from math import isnan, nan
from typing import Any

import numpy as np

from bench import programs, report
from bench.datasets import Dataset, Unavailable, Workspace, read_text_column
from bench.jobs import Entry
from bench.measured import Result, Results
from bench.plan import SKIPPED, Check, Plan, check, chosen

DEFAULT, LOW, HIGH, RELEASED = "default", "effort=low", "effort=high", "released"
_OPTIONS = {DEFAULT: (), LOW: ("-p", LOW), HIGH: ("-p", HIGH), RELEASED: ()}
_PEERS = {"catboost": "CatBoost", "lightgbm": "LightGBM", "tfidf": "TF-IDF"}
# CPU seconds of each peer's fit, in the order of _PEERS, recorded with the losses in sets.json.
_PEER_SECONDS = {
    "avazu": (203, 1, nan),
    "amazon": (42, 0.7, nan),
    "flights": (231, 13, nan),
    "adult": (48, 1, nan),
    "bank": (38, 0.9, nan),
    "credit_default": (19, 0.5, nan),
    "shoppers": (14, 0.4, nan),
    "coupon": (27, 1, nan),
    "hotel": (145, 16, nan),
    "diabetes130": (330, 2, nan),
    "open_payments": (32, 1, nan),
    "magic": (4, 1, nan),
    "electricity": (18, 6, nan),
    "letter": (51, 33, nan),
    "cricket": (nan, 31, nan),
    "pricerunner": (nan, 5, 7),
    "movietweetings": (53, 6, 5),
}
_DATA = (
    "Real rows. The peers' log losses and CPU seconds were recorded once, and are not measured by this run. "
    "A ratio is streamclf's log loss over the best peer's. The last three columns give the ratio, with CPU "
    "seconds in brackets. The checks leave out the sets marked as text."
)


@dataclass(frozen=True)
class _Set:
    name: str
    label: str
    time: str | None
    rows: int  # Training and test rows together.
    files: str  # With {train,test} in the place of the part.
    text: bool
    losses: dict[str, float]  # By peer.

    @classmethod
    def of(cls, facts: dict[str, Any]) -> "_Set":
        plain = {key: facts[key] for key in ("name", "label", "time", "rows", "files")}
        return cls(**plain, text=facts["kind"] == "text", losses=facts["peers"])

    @property
    def best_peer(self) -> str:
        return min(self.losses, key=self.losses.__getitem__)

    def peer_seconds(self, peer: str) -> float:
        return dict(zip(_PEERS, _PEER_SECONDS.get(self.name, ()), strict=False)).get(peer, nan)

    def result(self, results: Results, variant: str) -> Result:
        return results[f"{self.name}: {variant}"]

    def ratio(self, results: Results, variant: str) -> float:
        return self.result(results, variant).loss / self.losses[self.best_peer]


def plan(space: Workspace) -> Plan:
    index = space.league_dir / "sets.json"
    if not index.exists():
        raise Unavailable(f"{index} is absent")
    sets = [_Set.of(facts) for facts in json.loads(index.read_text())]
    rows = {f"{own.name}: {way}": partial(_entry, space, own, way) for way in _OPTIONS for own in sets}
    plain = [own for own in sets if not own.text]
    return Plan(_DATA, chosen(space, rows), partial(_checks, plain), table=partial(_table, sets))


def _entry(space: Workspace, own: _Set, variant: str) -> Entry:
    if variant == RELEASED:
        if space.released is None:
            return SKIPPED
        space = replace(space, checkout=space.released)
    paths = [space.league_dir / own.files.replace("{train,test}", part) for part in ("train", "test")]
    for path in paths:
        if not path.exists():
            raise Unavailable(f"{path} is absent")
    labels = read_text_column(paths[1], own.label)
    names = tuple(sorted(set(labels), key=str.casefold))
    test = Dataset(paths[1], own.label, len(labels), classes=len(names), class_names=names)
    train = replace(test, path=paths[0], rows=own.rows - test.rows)
    time = ("--time", own.time) if own.time else ()
    model = programs.streamclf(space, train, "--label", own.label, *time, *_OPTIONS[variant])
    return programs.saved(model.path, replace(model.train, once=True)).training(test)


def _table(sets: list[_Set], results: Results) -> str:
    def brief(own: _Set, variant: str) -> str:
        ratio, seconds = own.ratio(results, variant), own.result(results, variant)["cpu_seconds"]
        return "" if isnan(ratio) else f"{ratio:.3f} ({seconds:.1f})"

    def row(own: _Set) -> tuple[str, ...]:
        ours, peer = own.result(results, DEFAULT), own.best_peer
        return (
            own.name + " (text)" * own.text,
            f"{own.rows:,}",
            _PEERS[peer],
            f"{own.losses[peer]:.4f}",
            report.cell(own.peer_seconds(peer), "g"),
            report.cell(ours.loss, ".4f"),
            report.cell(own.ratio(results, DEFAULT), ".3f"),
            report.cell(ours["cpu_seconds"], ".1f"),
            *(brief(own, variant) for variant in (LOW, HIGH, RELEASED)),
        )

    header = ("Set", "Rows", "Best peer", "Its loss", "Its CPU (s)", "Log loss", "Ratio", "CPU (s)")
    return report.table((*header, f"`{LOW}`", f"`{HIGH}`", "Released"), map(row, sets), words=(0, 2))


def _checks(sets: list[_Set], results: Results) -> list[Check]:
    """A set with no result makes a figure NaN, so that part of the league never meets a target."""

    def mean(variant: str, **target: float) -> Check:
        ratio = float(np.exp(np.mean([np.log(own.ratio(results, variant)) for own in sets])))
        return check(f"{variant}: geometric mean of the {len(sets)} ratios", ratio, ".3f", "x", **target)

    def worst(what: str, ratios: list[float], most: float) -> Check:
        place = int(np.argmax(ratios))
        named = "" if isnan(ratios[place]) else f", {sets[place].name}"
        return check(what + named, ratios[place], ".3f", at_most=most)

    def total(variant: str, figure: str, among: list[_Set]) -> float:
        return sum(own.result(results, variant)[figure] for own in among)

    timed = [own for own in sets if not isnan(own.peer_seconds("catboost"))]
    catboost = sum(own.peer_seconds("catboost") for own in timed) or nan
    checks = []
    for variant, (on_average, at_worst, share) in {DEFAULT: (0.98, 1.02, 1 / 8), HIGH: (0.97, 1, 1)}.items():
        what = f"{variant}: CPU time against CatBoost's, on its {len(timed)} sets"
        checks += [
            mean(variant, at_most=on_average),
            worst(f"{variant}: worst ratio", [own.ratio(results, variant) for own in sets], at_worst),
            check(what, total(variant, "cpu_seconds", timed) / catboost, ".3f", at_most=share),
        ]
    losses = [own.result(results, LOW).loss / own.result(results, RELEASED).loss for own in sets]
    time = total(LOW, "seconds", sets) / total(RELEASED, "seconds", sets)
    return [
        *checks,
        mean(LOW),
        worst(f"{LOW}: worst log loss against the release", losses, 1.005),
        check(f"{LOW}: time against the release", time, at_most=1),
        mean(RELEASED),
    ]
