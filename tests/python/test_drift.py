"""Errors that are within the bound at every step, and add up.

A right run is called drifting with a probability of about 10⁻⁵ for each of the tests. Each wrong version
below must be seen at every one of its seeds.
"""

import numpy as np
import pytest
import sgdref
from own_data import Index, rounded, unit
from small_programs import Network, in_bfloat16

NEAREST, STOCHASTIC = "bfloat16+float", "bfloat16:stochastic+float"


def verdict_on(store, precision, seed, T, eta):
    network = Network(T=T, eta=eta, seed=seed)
    network.start = {name: in_bfloat16(part) for name, part in network.start.items()}
    log = network.run(lambda t, before, after: {name: store(name, part) for name, part in after.items()})
    return network.verify(log, precision=precision)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("T, eta", [(64, 2.0**-6), (400, 2.0**-10)])
def test_truncation_is_seen(seed, T, eta):
    assert verdict_on(lambda name, v: in_bfloat16(v), NEAREST, seed, T, eta).verdict == "pass"
    verdict = verdict_on(lambda name, v: in_bfloat16(v, 0), NEAREST, seed, T, eta)
    assert verdict.verdict == "undecided" and "toward zero" in verdict["reason"], verdict["reason"]


def test_truncation_that_is_declared_passes():
    verdict = verdict_on(lambda name, v: in_bfloat16(v, 0), "bfloat16:toward-zero+float", 0, 100, 2.0**-5)
    assert verdict.verdict == "pass", verdict["reason"]


@pytest.mark.parametrize("bits, precision", [(11, "half+float"), (24, "float")])
def test_truncation_is_seen_in_wider_formats(bits, precision):
    problem = Index(T=100, delta=0.5)
    problem.case["space"] = "euclidean"
    problem.start = problem.inputs["start"] = rounded(problem.start, bits)
    for how, expected in (np.rint, "pass"), (np.trunc, "undecided"):
        log = problem.run(project=lambda x, G: G, retract=lambda z, how=how: rounded(z, bits, how))
        assert problem.verify(log, precision=precision).verdict == expected


@pytest.mark.parametrize("seed", range(3))
def test_stochastic_rounding_needs_fresh_noise(seed):
    rng, kept = np.random.default_rng(seed), {}

    def outcome(store):
        return verdict_on(store, STOCHASTIC, seed, 300, 2.0**-9)

    assert outcome(lambda name, v: in_bfloat16(v, rng.random(v.shape))).verdict == "pass"
    same = outcome(lambda name, v: in_bfloat16(v, kept.setdefault(name, rng.random(v.shape))))
    assert same.verdict == "undecided" and "noise is not fresh" in same["reason"], same["reason"]
    nearest = outcome(lambda name, v: in_bfloat16(v))
    assert nearest.verdict == "undecided" and "declared to be stochastic" in nearest["reason"], nearest["reason"]


def test_the_same_noise_is_seen_on_the_sphere():
    problem, rng = Index(T=600, delta=0.1), np.random.default_rng(0)
    problem.start = problem.inputs["start"] = in_bfloat16(problem.start).astype(float)
    same = rng.random(64)
    for noise, expected in (lambda: rng.random(64), "pass"), (lambda: same, "undecided"):
        log = problem.run(retract=lambda z, noise=noise: in_bfloat16(unit(z), noise()))
        assert problem.verify(log, precision=STOCHASTIC).verdict == expected


@pytest.mark.parametrize("delta", [0.02, 0.1, 1])
def test_truncation_is_seen_on_the_sphere_and_a_rounded_norm_is_not_taken_for_it(delta):
    problem = Index(T=150, delta=delta)
    problem.start = problem.inputs["start"] = in_bfloat16(problem.start).astype(float)

    def verdict(retract):
        return problem.verify(problem.run(retract=retract), precision=NEAREST)

    assert verdict(lambda z: in_bfloat16(unit(z), 0))["doubt"] == "drift"
    for factor in lambda n: 1 / n, lambda n: 1 / in_bfloat16(n), lambda n: in_bfloat16(1 / n):
        right = verdict(
            lambda z, factor=factor: in_bfloat16(in_bfloat16(z) * factor(np.linalg.norm(in_bfloat16(z))))
        )
        assert right.verdict == "pass", right["reason"]


def test_updates_that_are_lost_or_carried_along_are_no_drift():
    """Most are under half a unit in the last place. Kahan's sum keeps what is lost, and adds it later."""
    lost = {}

    def kahan(name, v):
        stored = in_bfloat16(v + lost.get(name, 0))
        lost[name] = v + lost.get(name, 0) - stored
        return stored

    for store in kahan, lambda name, v: in_bfloat16(v):
        verdict = verdict_on(store, NEAREST, 0, 2000, 2.0**-11)
        assert verdict.verdict == "pass", verdict["reason"]


def test_the_bias_of_a_rounded_norm_is_no_drift():
    """At a small step the norm takes three values in float, and dividing by them favours some entries."""
    model = {"kind": "single-index", "activation": "tanh", "noise": 0.5}
    case = {"model": model, "dimension": 100, "steps": 30_000, "delta": 0.003}
    assert sgdref.verify(case, sgdref.run(case, "float").x, precision="float").verdict == "pass"


def test_truncation_is_seen_in_one_neuron_in_one_tensor_and_under_a_decay():
    network = Network(width=300, T=80, eta=2.0**-6, outer=0.05, weight_decay=1e-4)
    network.start = {name: in_bfloat16(part) for name, part in network.start.items()}

    def outcome(name, where):
        def store(t, before, after):
            stored = {key: in_bfloat16(part) for key, part in after.items()}
            stored[name][where] = in_bfloat16(after[name][where], 0)
            return stored

        return network.verify(network.run(store, decay=1e-4), precision=NEAREST)

    assert outcome("x", np.s_[:0]).verdict == "pass"
    assert "the errors of column 17 of x add up" in outcome("x", np.s_[:, 17])["reason"]
    assert "the errors of bias add up" in outcome("bias", np.s_[:])["reason"]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("cast, precision", [(in_bfloat16, "amp-bfloat16"), (np.asarray, "float")])
def test_errors_that_a_buffer_repeats_are_no_drift(seed, cast, precision):
    network = Network(N=12, width=12, T=60, eta=0.003, momentum=0.9, seed=seed)
    verdict = network.verify(network.run(cast=cast, momentum=0.9), precision=precision)
    assert verdict.verdict == "pass", verdict["reason"]
