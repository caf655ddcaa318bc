"""Prints what sgdref makes of each wrong program, and the shares that it names, as Markdown tables."""

import functools
import tempfile
from collections import namedtuple
from pathlib import Path

import numpy as np
import sgdref
from cli import CASES, GOLDEN, verify_array
from numpy_sgd import SGD
from wrong import MISTAKES
from wrong_programs_blind import PROGRAMS
from wrong_programs_blind_ids import IDS
from wrong_programs_further import UNSEEN

Outcome = namedtuple("Outcome", "failed_by ids changes_bits")

# One step cannot tell a wrong formula from a wrong step size, so the longer cases come first.
LONG_FIRST = sorted(CASES, key=lambda name: CASES[name].get("steps") == 1)


def first_explanation(diagnosis):
    return tuple(entry["id"] for entry in diagnosis if entry["explanation"] == 0)


@functools.cache
def right(name, dtype):
    return SGD(GOLDEN / name, dtype).run()


@functools.cache
def judge(mistake, dtype, *flags):
    """Stops at the first case that fails. Output that equals the right program's is known to pass."""
    changes_bits = False
    with tempfile.TemporaryDirectory() as scratch, np.errstate(all="ignore"):
        for name in LONG_FIRST:
            states = mistake.program(GOLDEN / name, dtype).run()
            if not np.array_equal(states, right(name, dtype)):
                changes_bits = True
                report = verify_array(GOLDEN / name, states, Path(scratch), *flags)
                if report["verdict"] == "fail":
                    return Outcome(name, first_explanation(report["diagnosis"]), True)
    return Outcome(None, (), changes_bits)


def is_named(mistake, dtype):
    return mistake.diagnosis in judge(mistake, dtype).ids


@functools.cache
def judge_afresh(program, wrong=True):
    case, inputs, log = program.make(wrong)
    given = {"start" if name == "x" else name: array for name, array in inputs.items()}
    return sgdref.verify(case, **given, **log)


def is_named_afresh(program):
    """Every one of its mistakes must be in the first explanation."""
    found = set(first_explanation(judge_afresh(program).diagnosis))
    return all(found & set(word.split("/")) for word in IDS[program.name].split())


def cell(outcome):
    if outcome.failed_by:
        return f"`{outcome.failed_by}`"
    return "**no: a blind spot**" if outcome.changes_bits else "changes no bit"


def ids_cell(ids, named):
    return (", ".join(f"`{name}`" for name in ids) or "none") + ("" if named else " (**not named**)")


def main():
    print("| mistake | failed in double | failed in float | first explanation, in double |\n|---|---|---|---|")
    for mistake in MISTAKES + UNSEEN:
        double, single = judge(mistake, "float64"), judge(mistake, "float32")
        ids = ids_cell(double.ids, is_named(mistake, "float64"))
        print(f"| {mistake.text} | {cell(double)} | {cell(single)} | {ids} |")
    print("\n| program | first explanation |\n|---|---|")
    for program in PROGRAMS:
        ids = ids_cell(first_explanation(judge_afresh(program).diagnosis), is_named_afresh(program))
        print(f"| {program.name} | {ids} |")

    print("\n| list | precision | programs | that change a bit | failed | named |\n" + "|---" * 6 + "|")
    for name, mistakes in ("`wrong.py`", MISTAKES), ("`wrong_programs_further.py`", UNSEEN):
        for precision, dtype in ("double", "float64"), ("float", "float32"):
            changed = sum(judge(mistake, dtype).changes_bits for mistake in mistakes)
            failed = sum(bool(judge(mistake, dtype).failed_by) for mistake in mistakes)
            named = sum(is_named(mistake, dtype) for mistake in mistakes)
            share = f"{named} ({named / failed:.0%})"
            print(f"| {name} | {precision} | {len(mistakes)} | {changed} | {failed} | {share} |")
    failed = sum(judge_afresh(program).verdict == "fail" for program in PROGRAMS)
    named = sum(map(is_named_afresh, PROGRAMS))
    print(f"| `wrong_programs_blind.py` | double | {len(PROGRAMS)} | | {failed} | {named} ({named / failed:.0%}) |")


if __name__ == "__main__":
    main()
