"""A pass is worth what its report says: a mistake that it is not blind to would have failed."""

import random

import numpy as np
import pytest
from cli import CASES, golden, verify_array
from numpy_sgd import SGD
from soak import random_case
from wrong import MISTAKES

TRIED = ["ascent", "the new state is never assigned", "no projection", "no normalisation"]
# Seeds at which a mistake is too small to fail, under exp, Cayley, QR, polar-tangent and on the Stiefel manifold.
MARGINAL = [162, 203, 90, 179, 268, 375]


@pytest.mark.parametrize("seed", [*range(20), *MARGINAL])
def test_what_a_pass_rules_out(seed, tmp_path):
    rng = random.Random(seed)
    case, dtype = random_case(rng), rng.choice(["float32", "float64"])
    folder = golden(case, tmp_path, "--proof", "agreement")
    right = SGD(folder, dtype).run()
    report = verify_array(folder, right, tmp_path)
    assert report["verdict"] != "fail"
    if report["verdict"] == "undecided":
        return
    cayley = "cayley" in case.get("update", {}).get("retraction", "")
    for mistake in MISTAKES:
        if cayley and mistake.text == "no projection":
            continue  # The Cayley map projects by itself.
        if mistake.text in TRIED and mistake.diagnosis not in report["blind_to"]:
            with np.errstate(all="ignore"):
                states = mistake.program(folder, dtype).run()
            if not np.array_equal(states, right):
                wrong = verify_array(folder, states, tmp_path, "--no-diagnosis")
                assert wrong["verdict"] != "pass", (mistake.text, dtype, case)
    error = report["smallest_step_error"]
    assert error is not None or "step-scale" in report["blind_to"]
    if error is not None and error < 0.1:
        # The factor 4 leaves room for the wrong run's own rounding.
        sgd = SGD(folder, dtype)
        sgd.case["step_size"] *= 1 + 4 * error
        assert verify_array(folder, sgd.run(), tmp_path)["verdict"] == "fail", (error, dtype, case)


def test_the_exponential_map_is_judged_as_sharply(tmp_path):
    """He₃'s formula cancels, and its mass must not enter the bound on ‖U‖."""
    folder = golden({**CASES["index-he3-one-step"], "update": {"retraction": "exp"}}, tmp_path)
    sgd = SGD(folder, "float32")
    assert verify_array(folder, sgd.run(), tmp_path)["verdict"] == "pass"
    sgd.case["step_size"] *= 1.02
    assert verify_array(folder, sgd.run(), tmp_path)["verdict"] == "fail"
