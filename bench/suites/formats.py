"""Training on other programs' formats, against Vowpal Wabbit and against parsing alone."""

from dataclasses import replace

from bench import formats, programs, vw_files
from bench.datasets import Dataset, K, M, Workspace
from bench.jobs import Entry
from bench.measured import Results
from bench.plan import Check, Plan, check, loss_ratio, speed_up, synthetic
from bench.programs import job, module, of_kind

ON_VW, VW = "`linear` on Vowpal Wabbit's file", "Vowpal Wabbit"
ON_JSON, PARSE = "`linear` on JSON Lines", "pyarrow's parse of JSON Lines alone"


def plan(space: Workspace) -> Plan:
    log, test = space.log(30 * M), space.next_day(500 * K)
    lines = formats.json_lines(space.log(10 * M))

    def for_vowpal_wabbit(data: Dataset) -> Dataset:
        return replace(data, path=vw_files.text_file(data, space.data_dir))

    ours = programs.streamclf(space, for_vowpal_wabbit(log), "--model", "linear")
    predict = ours.predict(for_vowpal_wabbit(test))
    assert predict.predictions is not None
    entries = {
        ON_VW: Entry(ours.train, replace(predict, predictions=replace(predict.predictions, test=test))),
        VW: programs.vowpal_wabbit(space, log).training(test),
        ON_JSON: of_kind(space, lines, "linear").training(test),
        PARSE: Entry(job(lines, *module("floors"), "json", lines.path)),
    }
    data = f"{synthetic(test)} pyarrow parses on every core, and keeps nothing."
    return Plan(data, entries, _checks)


def _checks(results: Results) -> list[Check]:
    against_parse = results[ON_JSON].seconds / results[PARSE].seconds
    return [
        speed_up(results, ON_VW, VW, at_least=4),
        loss_ratio(results, ON_VW, VW),
        check(f"{ON_JSON}: time against the parse", against_parse, at_most=1.3),
    ]
