"""Lion under the loss |b − y|. A batch's slopes of ±1 often cancel, and rounding then decides the sum's sign.

A right program is then off by one whole jump of the sign, η. The bound is that jump and the usual roundings, so
the ratio is just under 1, and no smaller bound would be right.
"""

import numpy as np
import pytest
import sgdref

N = 301


def judged(seed, dtype, jump=1):
    """The verdict on one step from 0, in which the entries with a tie move `jump` times too far."""
    rng = np.random.default_rng(seed)
    B, eta = int(rng.choice([10, 12, 14])), 10 ** rng.uniform(-3, 0)
    model = {"kind": "custom", "parameters": {"b": [N]}, "inputs": {"y": [N]}, "loss": "mean(abs(b - y))"}
    case = {"model": model, "step_size": eta, "update": {"batch": B, "optimiser": "optax.lion"}}
    y = rng.standard_normal((B, N)).astype(dtype)
    g = (np.sign(-y) * dtype(1 / (B * N))).sum(axis=0)
    tied = np.sign(y).sum(axis=0) == 0
    assert g[tied].any(), "no tie was broken by rounding"
    b = -dtype(eta) * np.sign(g) * np.where(tied, jump, 1).astype(dtype)
    return sgdref.verify(case, {"b": np.array([0 * b, b])}, inputs={"y": y}, diagnosis=False)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("seed", range(10))
def test_a_tie_may_fall_either_way_and_no_further(seed, dtype):
    right = judged(seed, dtype)
    assert right.verdict == "pass"
    # What the jump leaves is the allowance for rounding: at least the 3 spare roundings, and so no narrow escape.
    assert 3 * np.finfo(dtype).epsneg <= 1 - right.worst_ratio < 1e-4
    assert judged(seed, dtype, jump=1.001).verdict == "fail"
