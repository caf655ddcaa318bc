"""Which column finds which spike, with noise."""

import numpy as np
import pytest
import sgdref
from matrix_runs import with_overlaps


def spikes(N, delta, snrs=(1.5, 1), order=3, **more):
    start = {"overlap": (np.array([[1, 0.9], [0.9, 1]]) / np.sqrt(N)).tolist()}
    model = {"kind": "multi-spike", "order": order, "snrs": list(snrs)}
    return {"model": model, "dimension": N, "delta": delta, "start": start} | more


def outcomes(case):
    return sgdref.analyze(case)["permutations"]


def chance(found, permutation):
    return sum(float(one["probability"]) for one in found if one["permutation"] == permutation)


@pytest.mark.parametrize(
    ("N", "delta", "identity", "first", "last"),
    [(500, 1, 0.645, 84, 219), (500, 0.1, 0.964, 710, 1588), (4000, 1, 0.650, 683, 1770)],
)
def test_the_race_of_another_implementation(N, delta, identity, first, last):
    """Both sample the race, and 0.01 is about 4 of their standard errors. Its medians are over all outcomes."""
    found = outcomes(spikes(N, delta))
    assert [one["permutation"] for one in found] == [[0, 1], [1, 0]]
    assert chance(found, [0, 1]) == pytest.approx(identity, abs=0.01)
    times = np.array([one["recovery_times"] for one in found], float)
    assert (0.97 * times.min(0) < [first, last]).all() and ([first, last] < 1.03 * times.max(0)).all()


@pytest.mark.parametrize(("kappa", "identity"), [(2 / 3, 0.54504), (1 / 2, 0.61383), (1 / 32, 0.97188)])
def test_short_steps_from_a_positive_start_give_greedy_selection(kappa, identity):
    found = outcomes(spikes(10**6, 1e-5, (1, kappa), start="positive"))
    assert chance(found, [0, 1]) == pytest.approx(identity, abs=0.008)


def test_noise_overturns_a_permutation_as_often_as_in_numpy():
    """The race is approximate at N = 50. The runs' share has a standard error of 0.015."""
    case, rng, snrs = spikes(50, 1), np.random.default_rng(1), np.array([1.5, 1])
    X = with_overlaps(np.array(case["start"]["overlap"]), 50, 1000)
    for _ in range(400):
        G = np.sqrt(3) * rng.standard_normal(X.shape) * snrs  # the tensor's noise, after projection
        G[:, :2] += 3 * np.sqrt(50) * np.outer(snrs, snrs) * X[:, :2] ** 2
        S = X.swapaxes(1, 2) @ G
        U, _, W = np.linalg.svd(X + (G - X @ (S + S.swapaxes(1, 2)) / 2) / 50, full_matrices=False)
        X = U @ W
    swaps = np.mean(np.minimum(X[:, 0, 1], X[:, 1, 0]) > 0.5)
    assert 0.2 < swaps < 0.8 and chance(outcomes(case), [1, 0]) == pytest.approx(swaps, abs=0.08)


def test_a_matrix_is_sampled_or_has_a_reason():
    case = spikes(400, 0.2, (2, 1), order=2)
    assert "steps" in sgdref.analyze(case)["no_permutations_because"]
    answer = sgdref.analyze(case | {"steps": 600})
    assert answer["permutations_method"] == "sampled" and chance(answer["permutations"], [0, 1]) > 0.95
    equal = outcomes(spikes(400, 0.2, (1, 1), order=2, steps=600, start="uniform"))
    assert 0.2 < chance(equal, [None, None]) < 0.8  # only their span is found, at any angle
