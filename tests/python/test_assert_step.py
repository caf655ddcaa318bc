"""`assert_step` meets large sizes with remainders, and holds only where it could have failed."""

from contextlib import nullcontext

import numpy as np
import pytest
import sgdref
from own_data import tangent, times_inverse_root, unit
from small_programs import in_bfloat16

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
    with pytest.raises(AssertionError, match="cases fail. The first is .*N = (1087|1535)"):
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
    with pytest.raises(AssertionError, match="no case of N = 1535 or more could decide"):
        sgdref.assert_step(tanh_step, TANH, dtype=np.float32, precision="bfloat16")


def test_free_weights_that_run_away_are_not_failed_for_their_overflow():
    def step(x, a, y, eta):
        s = a @ x
        return x - eta * 6 * (s**3 - y) * s * s * a

    assert sgdref.assert_step(
        step, {"kind": "single-index", "activation": "cube"}, space="euclidean", dtype=np.float32
    )


@pytest.mark.parametrize(
    "precision, noise, terms, complaint",
    [
        ("bfloat16+float", lambda rng, N: None, None, None),
        ("bfloat16+float", lambda rng, N: None, 1024, "cases fail"),
        ("bfloat16+float", lambda rng, N: 0, None, "errors add up"),
        ("bfloat16:stochastic+float", lambda rng, N: rng.random(N), None, None),
        ("bfloat16:stochastic+float", lambda rng, N: np.random.default_rng(0).random(N), None, "errors add up"),
    ],
    ids=["right", "no remainder", "truncation", "stochastic", "the same noise"],
)
def test_free_weights_in_bfloat16(precision, noise, terms, complaint):
    rng = np.random.default_rng(0)

    def step(x, a, y, eta):
        return in_bfloat16(x - eta * 2 * (a[:terms] @ x[:terms] - y) * a, noise(rng, len(x)))

    options = {"space": "euclidean", "dtype": np.float32, "precision": precision}
    with pytest.raises(AssertionError, match=complaint) if complaint else nullcontext():
        assert sgdref.assert_step(step, {"kind": "linear-regression"}, **options)


def test_a_small_gradient_gets_longer_steps_until_its_projection_shows():
    def step(X, a, y, eta, projected=1):
        h = np.tanh(a @ X)
        G = np.outer(a, 2 * (h.mean() - y) * (1 - h * h) / 48)
        Z = X - eta * (G - projected * X * (X * G).sum(0))
        return Z / np.linalg.norm(Z, axis=0)

    model = {"kind": "network", "width": 48, "activation": "tanh"}
    assert sgdref.assert_step(step, model, dtype=np.float32)
    with pytest.raises(AssertionError, match="cases fail"):
        sgdref.assert_step(lambda *words: step(*words, projected=0), model, dtype=np.float32)


@pytest.mark.parametrize("precision, store", [("bfloat16+float", in_bfloat16), ("amp-bfloat16", np.asarray)])
def test_a_right_step_on_the_sphere_holds_in_bfloat16(precision, store):
    def step(x, a, y, eta):
        return store(unit(x - eta * tangent(x, 2 * (a @ x - y) * a)))

    assert sgdref.assert_step(step, {"kind": "linear-regression"}, dtype=np.float32, precision=precision)
