"""The limit N → ∞, against closed forms, another implementation, and the chain at a large N."""

import numpy as np
import pytest
import sgdref
from matrix_runs import committee, start_at
from test_matrix_chains import LINKED, OJA, RELU, SETTINGS, TANH


def limit(case, alpha, points=4):
    """A limit does not depend on N, and a small one keeps the single run short."""
    case = {key: value for key, value in case.items() if key != "steps"}
    return sgdref.paths(case | {"dimension": 6, "alpha": alpha}, runs=1, points=points).limit


def test_the_reference_values():
    erf = limit(SETTINGS["erf"], 10)
    assert (erf.M[-1, 0, 0], erf.Q[-1, 0, 0]) == pytest.approx((0.6612760, 1.0353119), abs=1e-7)
    oja = limit(SETTINGS["oja"], 4)
    assert np.diag(oja.M[-1]) == pytest.approx((0.856298, 0.580587), abs=1e-6 + oja.error[-1])
    relu = limit(SETTINGS["relu"] | {"delta": 1}, 5)
    found = relu.M[-1, 0, 0], relu.trained["second_layer"][-1, 0]
    assert found == pytest.approx((0.6017, 0.34032), abs=2e-4 + relu.error[-1])
    assert erf.error[-1] < 1e-7 and oja.error[-1] < 1e-5 and relu.error[-1] < 0.01


@pytest.mark.parametrize("k", [2, 3])
def test_the_plateau_of_a_committee(k):
    """There the k neurons are one, with the weight k. The closed form is for δ → 0, and is off by less than δ."""
    delta = 1e-3
    case = committee(1, k, delta=delta, start={"overlap": [[0.1]] * k})
    case["model"]["second_layer"] = k
    found = limit(case, 40 / delta)
    assert found.Q[-1, 0, 0] == pytest.approx(1 / (2 * k - 1), abs=delta)
    assert found.M[-1, :, 0] == pytest.approx([(k * (2 * k - 1)) ** -0.5] * k, abs=delta)
    assert found.loss[-1] == pytest.approx(k / 6 - k * k / np.pi * np.arcsin(1 / (2 * k)), abs=delta)


@pytest.mark.parametrize(("k", "largest"), [(1, np.pi * (5 / 3) ** 0.5), (2, 2.30683), (3, 1.62067)])
def test_the_largest_stable_step(k, largest):
    def ends_nearer(delta):
        loss = limit(committee(k, k, delta=delta, start={"overlap": 1 - 1e-5}), 400, 2).loss
        return loss[2] < loss[1]

    assert ends_nearer(0.998 * largest) and not ends_nearer(1.002 * largest)


@pytest.mark.parametrize(("p", "k"), [(1, 1), (2, 2), (3, 2)])
def test_the_noise_floor(p, k):
    """It holds to first order in δ and σ."""
    delta, sigma = 0.01, 0.01
    X = np.eye(k, p)
    found = limit(committee(p, k, sigma, delta=delta, start={"overlap": X.tolist()}), 600 / delta, 1)
    expected = sigma**2 * delta / (2 * np.pi) * (p - k + k / 3**0.5)
    assert found.loss[-1] - sigma**2 / 2 == pytest.approx(expected, rel=0.01)


def test_where_oja_settles():
    found = limit(OJA | {"delta": 1.5, "update": OJA["update"] | {"batch": 2}, "start": start_at(2, 2)}, 40)
    snrs = np.array([3, 1])
    assert np.linalg.svd(found.M[-1])[1] ** 2 == pytest.approx((snrs - 0.75) / (snrs * 1.75), abs=1e-5)


SCALED_ERF = {"kind": "network", "width": 2, "activation": "erf", "noise": 0.4, "input_scale": 0.7}
SCALED_ERF |= {"teacher": {"activation": "erf(2*s)", "second_layer": [1, -0.5]}, "train": ["second_layer"]}
CASES = {
    "erf at other scales": {"model": SCALED_ERF, "space": "euclidean", "update": {"second_layer_rate": 0.3}},
    "hinges": {
        "model": SCALED_ERF | {"activation": {"leaky-relu": 0.3}, "teacher": {"activation": "abs"}},
        "space": "euclidean",
    },
    "a link": {"model": LINKED, "update": {"gradient": "euclidean", "weight_decay": 0.1}},
    "stiefel": {"model": TANH | {"teacher": {"width": 2, "second_layer": [1, 0.2]}}, "space": "stiefel"},
    "a projection before qr": OJA | {"delta": 0.5, "update": {"retraction": "qr"}},
    "canonical": {
        "model": RELU | {"width": 2},
        "space": "stiefel",
        "update": {"gradient": "canonical", "retraction": "cayley"},
    },
    "a written loss": {"model": TANH | {"teacher": {"width": 2}, "loss": "abs(p - y)"}, "space": "euclidean"},
    "logistic": {"model": {"kind": "glm", "family": "logistic"}, "start": {"overlap": 0.1}},
}


@pytest.mark.parametrize("name", CASES)
def test_the_chain_at_a_large_dimension_is_near_the_limit_and_not_near_another(name):
    """The mean of the runs is within O(1/N) of the limit, for which 5/N stands. Its own error is at 4.5σ."""
    case = {"dimension": 2000, "delta": 1, "alpha": 3, "start": start_at(2, 2)} | CASES[name]
    paths = sgdref.paths(case, runs=64, points=3)

    def is_near(other):
        pairs = [(paths.M, other.M), (paths.Q, other.Q), *((paths.trained[k], v) for k, v in other.trained.items())]
        return all(
            (abs(runs.mean(1) - own).T <= (4.5 * runs.std(1) / 8).T + 5 / 2000 + other.error).all()
            for runs, own in pairs
        )

    assert is_near(paths.limit)
    assert not is_near(sgdref.paths(case | {"delta": 1.3 * case["delta"]}, runs=1, points=3).limit)


def test_the_limit_ends_where_only_noise_could_time_an_escape():
    found = limit(committee(2, 2, delta=1), 3000, 30)
    assert found.M[1] == pytest.approx(np.full((2, 2), found.M[1, 0, 0]), abs=1e-5) and np.isnan(found.M[-1]).all()


def test_what_has_no_limit_is_named():
    with pytest.raises(ValueError, match="option beyond"):
        limit(SETTINGS["tanh"], 1)


def test_a_limit_that_blows_up_ends():
    found = limit({"model": TANH | {"activation": "cube"}, "space": "euclidean", "delta": 0.2}, 5)
    assert np.isfinite(found.Q[0]).all() and np.isnan(found.Q[-1]).all()


def test_the_loss_of_a_polynomial_whose_mean_comes_from_far_out():
    """The closed form is 12(1 − m³), and the tolerance is measured."""
    case = {"model": {"kind": "single-index", "activation": "he3"}, "delta": 0.001, "start": {"overlap": 0.5}}
    found = limit(case, 20)
    assert found.loss == pytest.approx(12 * (1 - found.M.ravel() ** 3), rel=2e-3) and found.error.max() < 0.01
