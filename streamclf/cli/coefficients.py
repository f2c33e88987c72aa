"""The table of coefficients of a `glm` or `svm`, and what a reader must know before trusting it."""

from collections.abc import Mapping
from typing import Any

from streamclf.cli.text import counted, record_table, shown

KEYS = {"coefficients", "errors", "deviance", "aic", "converged", "steps", "aliased", "separated"}


def coefficient_lines(facts: Mapping[str, Any]) -> list[str]:
    if "coefficients" not in facts:
        return []
    parameters, heading = facts["parameters"], "Coefficients"
    if len(facts["classes"]) > 2:
        joint = parameters.get("multi_class") == "multinomial"
        heading += f" of each class against {shown(facts['classes'][0]) if joint else 'the rest'}"
    if "confidence" in parameters:
        level = 100 * parameters["confidence"]
        heading += f", with {shown(facts.get('errors'))} errors and {level:g}% intervals"
    lines = ["", heading, *record_table(facts["coefficients"]), ""]
    if "deviance" in facts:
        lines.append(f"Deviance: {shown(facts['deviance'])}  AIC: {shown(facts.get('aic'))}")
    steps = f", after {counted(facts['steps'], 'Newton step')}" if "steps" in facts else ""
    return [*lines, f"Converged: {shown(facts.get('converged'))}{steps}"]


def warning_lines(facts: Mapping[str, Any]) -> list[str]:
    lines = []
    for why, words in (("constant", "Constant"), ("collinear", "Collinear with earlier terms")):
        if terms := [each["term"] for each in facts.get("aliased", ()) if each["why"] == why]:
            fate = "settled only by the penalty" if facts["parameters"].get("C") else "aliased and left out"
            lines.append(f"Warning: {words}, so {fate}: {shown(terms)}.")
    if facts.get("separated"):
        lines.append(
            f"Warning: Quasi-complete separation: no finite estimate for {shown(facts['separated'])}. "
            "Merge rare levels, leave columns out with --drop, or add a penalty with -p C=1."
        )
    elif facts.get("converged") is False:
        more = " or a larger -p max_steps" if "steps" in facts else ""
        lines.append(f"Warning: The fit did not converge. Try a smaller -p C{more}.")
    return lines
