"""Prints what the catalogue makes of each wrong implementation, as a Markdown table."""

import functools
import tempfile
from collections import namedtuple
from pathlib import Path

import numpy as np
from cli import CASES, GOLDEN, first_diagnosis, verify_array
from numpy_sgd import SGD
from wrong import MISTAKES
from wrong_unseen import UNSEEN

Outcome = namedtuple("Outcome", "failed_by diagnosis changes_bits")


@functools.cache
def right(name, dtype):
    return SGD(GOLDEN / name, dtype).run()


@functools.cache
def judge(mistake, dtype):
    """Stops at the first case that fails. Output that equals the right program's is known to pass."""
    changes_bits = False
    with tempfile.TemporaryDirectory() as scratch, np.errstate(all="ignore"):
        for name in CASES:
            states = mistake.program(GOLDEN / name, dtype).run()
            if not np.array_equal(states, right(name, dtype)):
                changes_bits = True
                report = verify_array(GOLDEN / name, states, Path(scratch))
                if report["verdict"] == "fail":
                    return Outcome(name, first_diagnosis(report), True)
    return Outcome(None, None, changes_bits)


def misdiagnosed(mistakes, dtype):
    outcomes = {mistake: judge(mistake, dtype) for mistake in mistakes}
    return [(m.text, o.diagnosis) for m, o in outcomes.items() if o.failed_by and o.diagnosis != m.diagnosis]


def cell(outcome):
    if outcome.failed_by:
        return f"`{outcome.failed_by}`"
    return "**no: a blind spot**" if outcome.changes_bits else "changes no bit"


def main():
    print("| mistake | failed in double | failed in float | first diagnosis, in double |\n|---|---|---|---|")
    for mistake in MISTAKES:
        double, single = judge(mistake, "float64"), judge(mistake, "float32")
        miss = "" if double.diagnosis == mistake.diagnosis else f" (**wrong**: `{mistake.diagnosis}` is right)"
        print(f"| {mistake.text} | {cell(double)} | {cell(single)} | `{double.diagnosis}`{miss} |")
    print(
        "\n| list | precision | programs | that change a bit | failed | first diagnosis right |\n"
        + "|---" * 6
        + "|"
    )
    for name, mistakes in ("`wrong.py`", MISTAKES), ("`wrong_unseen.py`", UNSEEN):
        for precision, dtype in ("double", "float64"), ("float", "float32"):
            changed = sum(judge(mistake, dtype).changes_bits for mistake in mistakes)
            failed = sum(bool(judge(mistake, dtype).failed_by) for mistake in mistakes)
            good = failed - len(misdiagnosed(mistakes, dtype))
            print(
                f"| {name} | {precision} | {len(mistakes)} | {changed} | {failed} | {good} ({good / failed:.0%}) |"
            )


if __name__ == "__main__":
    main()
