"""`assert_step` meets large sizes with remainders, and holds only where it could have failed."""

import numpy as np
import pytest
import sgdref
from own_data import tangent, times_inverse_root, unit

TANH = {"kind": "single-index", "activation": "tanh"}
SLOPES = {
    "poisson": ({"kind": "glm", "family": "poisson"}, lambda s, y: np.exp(s) - y),
    "regression": ({"kind": "linear-regression"}, lambda s, y: 2 * (s - y)),
    "pca": ({"kind": "online-pca", "snr": 1}, lambda s: -2 * s),
    "mixture": ({"kind": "mixture", "weight": 0.5}, lambda s: -np.tanh(s)),
}


def assert_the_last_terms_count(step_with, model, **options):
    """The wrong step drops what lies beyond a block of 512."""
    verdicts = sgdref.assert_step(step_with(None), model, **options)
    assert all(verdicts.values())
    with pytest.raises(AssertionError, match="1 of .* cases fail. The first is .*N = 1031"):
        sgdref.assert_step(step_with(512), model, **options)


@pytest.mark.parametrize("name", SLOPES)
def test_every_model_of_one_vector_meets_a_large_size(name):
    model, slope = SLOPES[name]

    def step_with(n):
        return lambda x, a, *rest: unit(x - rest[-1] * tangent(x, slope(a[:n] @ x[:n], *rest[:-1]) * a))

    assert_the_last_terms_count(step_with, model, dtype=np.float32)


def test_so_do_a_matrix_and_a_subspace():
    def matrix(n):
        return lambda x, Y, eta: unit(x + 2 * eta * tangent(x, Y[:, :n] @ x[:n] + x @ Y))

    def subspace(n):
        def step(X, a, eta):
            Z = X + 2 * eta * tangent(X, np.outer(a, a[:n] @ X[:n]))
            return times_inverse_root(Z, Z.T @ Z)

        return step

    assert_the_last_terms_count(matrix, {"kind": "spiked-tensor", "order": 2, "snr": 1})
    assert_the_last_terms_count(subspace, {"kind": "online-pca", "snrs": [2, 1]})


def tanh_step(x, a, y, eta):
    p = np.tanh(a @ x)
    return unit(x - eta * tangent(x, 2 * (p - y) * (1 - p * p) * a))


def test_a_step_size_that_hides_the_projection_does_not_hold():
    assert sgdref.assert_step(tanh_step, TANH, dtype=np.float32, step_size=0.01)
    with pytest.raises(AssertionError, match="none could have shown: .*no-projection"):
        sgdref.assert_step(tanh_step, TANH, dtype=np.float32, step_size=2e-6)


def test_an_option_that_never_acts_does_not_hold():
    with pytest.raises(AssertionError, match="none could have shown: clipping"):
        sgdref.assert_step(tanh_step, TANH, update={"clip": 1e6})


def test_a_precision_that_cannot_decide_a_large_size_does_not_hold():
    assert sgdref.assert_step(tanh_step, TANH, dtype=np.float32, precision="bfloat16+float")
    with pytest.raises(AssertionError, match="no case of N = 1031 or more could decide"):
        sgdref.assert_step(tanh_step, TANH, dtype=np.float32, precision="bfloat16")


def test_free_weights_that_run_away_are_not_failed_for_their_overflow():
    def step(x, a, y, eta):
        s = a @ x
        return x - eta * 6 * (s**3 - y) * s * s * a

    assert sgdref.assert_step(
        step, {"kind": "single-index", "activation": "cube"}, space="euclidean", dtype=np.float32
    )
