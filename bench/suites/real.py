"""The default ensemble, given only the label, on three real data sets."""

from math import isnan

from bench import programs
from bench.datasets import REAL_NAMES, Workspace
from bench.jobs import Entry
from bench.measured import Results
from bench.plan import Check, Plan, check

_OURS = "`ensemble`"
_PYTHON_PEERS = {"scikit-learn forest": "sklearn_forests", "LightGBM": "lightgbm_boosted"}
_CATBOOST = "CatBoost"
_LOSS_TARGETS = {"Avazu": 0.4001, "Amazon": 0.1406, "flights": 0.44}
# The best of six settings on each test file, which favours the peer.
_VW_RATES = {"Avazu": "0.2", "Amazon": "1", "flights": "0.2"}


def plan(space: Workspace) -> Plan:
    entries: dict[str, Entry] = {}
    for name in REAL_NAMES:
        train, test = space.real(name, "train"), space.real(name, "test")
        models = {
            _OURS: programs.streamclf(space, train, "--label", train.label),
            **{peer: programs.python_peer(space, module, train) for peer, module in _PYTHON_PEERS.items()},
            _CATBOOST: programs.python_peer(space, "catboost_boosted", train, once=True),
            "Vowpal Wabbit": programs.vowpal_wabbit(space, train, ("-l", _VW_RATES[name])),
        }
        entries |= {f"{name}: {program}": model.training(test) for program, model in models.items()}
    return Plan("Real rows, split 80/20 at random. Log loss is on the 20%.", entries, _checks)


def _checks(results: Results) -> list[Check]:
    checks = []
    for name in REAL_NAMES:
        losses = {
            peer: results[f"{name}: {peer}"].loss for peer in (*_PYTHON_PEERS, _CATBOOST, "Vowpal Wabbit")
        }
        # A peer that failed comes first, so that the target is not met without it.
        best = min(losses, key=lambda peer: 0 if isnan(losses[peer]) else losses[peer])
        loss, target = results[f"{name}: {_OURS}"].loss, _LOSS_TARGETS[name]
        checks.append(check(f"{name}: log loss", loss, ".4f", "", at_most=target))
        ratio = loss / losses[best]
        checks.append(check(f"{name}: log loss against the best peer, {best}", ratio, ".4f", under=1))
    ours, theirs = (
        sum(results[f"{name}: {who}"].seconds for name in REAL_NAMES) for who in (_OURS, _CATBOOST)
    )
    what = "CatBoost's time over ours, the three sets together"
    return [*checks, check(what, theirs / ours, ".1f", at_least=10)]
