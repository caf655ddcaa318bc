"""What sgdref makes of each wrong program of the older lists."""

import functools
import tempfile
from collections import namedtuple
from pathlib import Path

import numpy as np
import sgdref
from cli import CASES, GOLDEN, verify_array
from numpy_sgd import SGD
from wrong_programs_blind_ids import IDS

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
