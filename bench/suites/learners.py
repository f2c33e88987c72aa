"""The factorisation machine and the network, each against a peer of like size on the same rows."""

from bench import programs, vw_tuning
from bench.datasets import Workspace
from bench.plan import Check, Plan, Results, lower_loss, speed_up, synthetic

FM, VW = "streamclf `fm`", "Vowpal Wabbit `--lrqfa`"
NETWORK, MLP = "streamclf `network`", "scikit-learn `MLPClassifier`"
_RANK = 8


def plan(space: Workspace) -> Plan:
    log, test = space.log(2 * space.size.slow_peer), space.next_day(space.size.slow_peer // 5)
    # With 18 bits the network's first layer has 2^14 slots, as the peer's has.
    network = ("--model", "network", "-p", "bits=18", "-p", "hidden=32,16", "-p", "batch_size=128")
    models = {
        FM: programs.streamclf(space, log, "--spec", "avazu", "--model", "fm", "-p", f"rank={_RANK}"),
        VW: programs.vowpal_wabbit(space, log, vw_tuning.factorised(space, log, _RANK), namespaces=True),
        NETWORK: programs.streamclf(space, log, "--spec", "avazu", *network),
        MLP: programs.python_peer(space, "sklearn_network", log, once=True),
    }
    data = f"{synthetic(test)} The log is short because the peers are slow; start-up is much of our time."
    return Plan(data, {name: model.training(test) for name, model in models.items()}, _checks)


def _checks(results: Results) -> list[Check]:
    return [
        speed_up(results, FM, VW, at_least=2),
        lower_loss(results, FM, VW, or_equal=True),
        speed_up(results, NETWORK, MLP, at_least=10),
        lower_loss(results, NETWORK, MLP, or_equal=True),
    ]
