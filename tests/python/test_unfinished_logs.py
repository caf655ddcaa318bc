"""A log that breaks off is no pass, and weak evidence in a log does not hide the strong."""

import numpy as np
import pytest
from own_data import Index, unit

PROBLEM = Index(T=60)
RIGHT = PROBLEM.run()


def judged(steps, log=RIGHT, **options):
    return PROBLEM.verify(log[list(steps)], step=list(steps), **options)


@pytest.mark.parametrize(
    "steps",
    [
        range(2),
        range(60),
        range(1, 30),
        range(0, 60, 10),
        [0, 1, 11, 21],
        range(3, 30),
        [*range(9), *range(10, 30)],
    ],
    ids=str,
)
def test_a_log_that_breaks_off_is_undecided(steps):
    verdict = judged(steps)
    assert verdict.verdict == "undecided" and f"--set steps={steps[-1]}" in verdict["reason"]
    assert verdict["doubt"] == "unfinished" and "frozen" not in verdict.blind_to
    assert judged(steps, complete=True).verdict == "fail"


def test_so_are_overlaps_pairs_and_a_log_that_counts_from_zero():
    assert judged(range(30), RIGHT @ PROBLEM.theta).verdict == "undecided"
    assert PROBLEM.verify(RIGHT[:30], x_next=RIGHT[1:31], step=range(30)).verdict == "undecided"
    assert PROBLEM.verify(RIGHT[1:31], step=range(30)).verdict == "undecided"


def test_the_advice_makes_it_pass():
    problem = Index(T=60)
    problem.case["steps"] = 29
    assert problem.verify(RIGHT[:30], step=range(30)).verdict == "pass"


@pytest.mark.parametrize(
    "steps", [range(61), range(0, 60, 7), [0, 1, 20, 21], [30, 31, 32], [0, 1, 4, 16]], ids=str
)
def test_a_log_that_promises_no_more_rows_passes(steps):
    assert judged(steps).verdict == "pass"


def test_a_wrong_step_in_a_log_that_breaks_off_still_fails():
    assert judged(range(20), PROBLEM.run(scale=1.01), diagnosis=False).verdict == "fail"


def test_a_lone_checkpoint_does_not_hide_a_wrong_pair():
    """The error is far outside the rule's bound, and inside the envelope."""
    log = RIGHT.copy()
    log[60] = unit(log[60] + 1e-14 * np.eye(64)[3])
    assert judged([0, 30, 60], log).verdict == "pass"
    for steps in [0, 59, 60], [0, 30, 59, 60]:
        verdict = judged(steps, log, diagnosis=False)
        assert (verdict.verdict, verdict.first_bad_step) == ("fail", 60)


@pytest.mark.parametrize("update", [{}, {"gradient": "euclidean"}], ids=str)
def test_a_wrong_step_from_a_start_that_is_not_unit_fails(update):
    problem = Index(T=20, **update)
    problem.start = problem.inputs["start"] = 3 * problem.start
    options = {"project": lambda x, G: G} if update else {}
    assert problem.verify(problem.run(**options)).verdict == "pass"
    verdict = problem.verify(problem.run(scale=3, **options))
    assert (verdict.verdict, verdict.diagnosis[0]["id"]) == ("fail", "step-scale")


def test_a_projection_of_another_form_from_such_a_start_is_not_failed():
    problem = Index(T=20)
    problem.start = problem.inputs["start"] = 3 * problem.start
    with pytest.raises(ValueError, match="off the manifold"):
        problem.verify(problem.run(project=lambda x, G: G - (G @ x) / (x @ x) * x))
