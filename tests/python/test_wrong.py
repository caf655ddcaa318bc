"""The catalogue fails wrong programs, and names their mistakes."""

import pytest
from wrong import MISTAKES
from wrong_table import judge, misdiagnosed
from wrong_unseen import UNSEEN

# In float, a recomputed label differs from the stored one by no more than rounding may.
BLIND_IN_FLOAT = {"noiseless labels recomputed from θ"}

each_mistake = pytest.mark.parametrize("mistake", MISTAKES + UNSEEN, ids=lambda mistake: mistake.text)


@each_mistake
def test_failed_in_double(mistake):
    assert judge(mistake, "float64").failed_by


@each_mistake
def test_failed_in_float(mistake):
    outcome = judge(mistake, "float32")
    assert outcome.failed_by or not outcome.changes_bits or mistake.text in BLIND_IN_FLOAT


def test_nine_in_ten_first_diagnoses_are_right():
    missed = misdiagnosed(MISTAKES, "float64")
    assert len(missed) <= len(MISTAKES) / 10, missed
