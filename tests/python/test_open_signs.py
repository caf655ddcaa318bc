"""Checkpoints under `qr-any-sign`, where the program's QR may turn any column round."""

import numpy as np
import pytest
import sgdref


@pytest.mark.parametrize(("pull", "expected"), [(0, "pass"), (0.5, "undecided")])
def test_checkpoints_have_an_envelope_only_if_the_step_turns_with_a_column(pull, expected):
    update = {"retraction": "qr-any-sign", "gradient": "euclidean"}
    if pull:
        update["rule"] = f"x = retract(x, -eta*(g + {pull}))"
    model = {"kind": "online-pca", "snrs": [2, 1]}
    case = {"model": model, "dimension": 8, "steps": 12, "step_size": 0.01, "update": update}
    inputs = sgdref.samples(case)
    states = [inputs.start]
    for a in inputs.samples.astype(float):
        X = states[-1]
        Q, R = np.linalg.qr(X - 0.01 * (-2 * np.outer(a, a @ X) + pull))
        states.append(-Q * np.sign(np.diag(R)))
    assert sgdref.verify(case, np.array(states)).verdict == "pass"
    assert sgdref.verify(case, np.array(states[::3]), every=3).verdict == expected
