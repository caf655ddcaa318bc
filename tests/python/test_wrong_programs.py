"""The catalogue fails wrong programs, and names their mistakes."""

import pytest
from wrong import MISTAKES
from wrong_outcomes import is_named, is_named_afresh, judge, judge_afresh
from wrong_programs_blind import PROGRAMS
from wrong_programs_further import UNSEEN

# In float, a recomputed label differs from the stored one by no more than rounding may.
BLIND_IN_FLOAT = {"noiseless labels recomputed from θ"}

each_mistake = pytest.mark.parametrize("mistake", MISTAKES + UNSEEN, ids=lambda mistake: mistake.text)


@each_mistake
@pytest.mark.parametrize("flags", [["--no-diagnosis"], pytest.param([], marks=pytest.mark.long)], ids=" ".join)
def test_failed_in_double(mistake, flags):
    assert judge(mistake, "float64", *flags).failed_by


@each_mistake
def test_failed_in_float(mistake):
    outcome = judge(mistake, "float32", "--no-diagnosis")
    assert outcome.failed_by or not outcome.changes_bits or mistake.text in BLIND_IN_FLOAT


@pytest.mark.long
def test_nine_in_ten_first_diagnoses_are_right():
    missed = [mistake.text for mistake in MISTAKES if not is_named(mistake, "float64")]
    assert len(missed) <= len(MISTAKES) / 10, missed


@pytest.mark.long
def test_programs_written_afresh_fail_with_a_report_and_four_in_five_are_named():
    for program in PROGRAMS:
        assert judge_afresh(program, wrong=False), program.name
        verdict = judge_afresh(program)
        assert verdict.verdict == "fail" and verdict.observed, program.name
    missed = [program.name for program in PROGRAMS if not is_named_afresh(program)]
    assert len(missed) <= len(PROGRAMS) / 5, missed
