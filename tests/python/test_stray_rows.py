"""Under `--law`, one run that stands still or one row that was never written is no pass."""

import numpy as np
import pytest
import sgdref


def walkers(activation, runs, steps):
    """The case, and overlaps from full runs of other seeds."""
    model = {"kind": "single-index", "activation": activation, "noise": 0.5}
    case = {"model": model, "dimension": 16, "steps": steps, "step_size": 0.01, "start": {"overlap": 0.3}}
    return case, np.stack([sgdref.run(case | {"seed": 100 + k}).overlap for k in range(runs)], axis=1)


@pytest.mark.parametrize("activation", ["identity", "relu"])
def test_a_run_that_stops_moving_is_named(activation):
    """A right ReLU stands still at half of its steps."""
    case, log = walkers(activation, 60, 80)
    assert sgdref.verify(case, log, law=True).verdict == "pass"
    log[20:, 7] = log[20, 7]
    verdict = sgdref.verify(case, log, law=True)
    assert verdict["doubt"] == "unseen" and "run 7 stands still" in verdict["reason"], verdict["reason"]


def test_a_last_row_of_zeros_is_no_pass():
    case, log = walkers("identity", 8, 400)
    log[-1] = 0
    verdict = sgdref.verify(case, log, law=True)
    assert verdict["doubt"] == "unseen" and "up to step 400" in verdict["reason"], verdict["reason"]
