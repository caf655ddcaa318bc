"""A pass covers every step, every tensor and every neuron."""

import numpy as np
import pytest
import sgdref
from small_programs import Network, Subspace, in_bfloat16

AUTOCAST = {"precision": "amp-bfloat16"}


def frozen(name, neuron, steps=range(10**6)):
    def store(t, before, after):
        if t in steps:
            after[name][..., neuron] = before[name][..., neuron]
        return after

    return store


@pytest.mark.parametrize("name", ["x", "bias", "second_layer"])
def test_no_neuron_hides_behind_the_others(name):
    """Its moves are under 8 roundings of the whole tensor, which is what a second chance allows."""
    network = Network(width=900, T=6, eta=2e-4, outer=2e-3)
    right = network.run()
    assert network.verify(right).verdict == "pass"
    part = right[name].reshape(7, -1, 900)
    roundings = np.linalg.norm(np.diff(part, axis=0), axis=1).max(0) / np.linalg.norm(part[0], axis=0) * 2**24
    neuron = np.argmin(np.where(roundings > 40, roundings, np.inf))
    assert network.verify(network.run(frozen(name, neuron))).verdict == "fail"


def test_a_slow_column_on_the_stiefel_manifold_is_named():
    """A factorisation is judged in norm, and under autocast the fast columns' errors cover the slow one's moves."""
    problem = Subspace(T=20, eta=1e-4, scales=np.r_[np.full(20, 0.02), np.ones(20)])
    problem.start = np.eye(40, dtype="float32")[:, [30, 31, 0]]

    def store(t, before, after):
        after[:, 2] = before[:, 2]
        return after

    assert problem.verify(problem.run(cast=in_bfloat16), **AUTOCAST).verdict == "pass"
    verdict = problem.verify(problem.run(store, in_bfloat16), **AUTOCAST)
    assert verdict.verdict == "undecided" and "column 2 of x is unseen in steps" in verdict["reason"]


@pytest.mark.parametrize("momentum", [0.9, 0.99])
@pytest.mark.parametrize("steps", [range(70, 121), range(70, 75), range(120, 121)], ids=str)
@pytest.mark.parametrize("noise", [False, True])
def test_no_stretch_hides_under_momentum(momentum, steps, noise):
    problem, rng = Subspace(momentum=momentum, eta=0.002), np.random.default_rng(1)

    def store(t, before, after):
        wrong = np.linalg.qr(rng.standard_normal(after.shape))[0].astype("float32") if noise else before
        return wrong if t in steps else after

    assert problem.verify(problem.run(cast=in_bfloat16), **AUTOCAST).verdict == "pass"
    verdict = problem.verify(problem.run(store, in_bfloat16), **AUTOCAST)
    assert verdict.verdict == "fail" or "unseen" in verdict["reason"], verdict


@pytest.mark.parametrize("precision", ["float", "amp-bfloat16", "half+float", "bfloat16+float"])
@pytest.mark.parametrize(
    "where",
    [
        {"space": "euclidean"},
        {"space": "sphere"},
        {"space": "stiefel"},
        {"space": "stiefel", "retraction": "cayley"},
        {"space": "sphere", "retraction": "cayley"},
    ],
    ids=lambda where: "-".join(where.values()),
)
def test_the_bound_of_the_buffer_does_not_grow(where, precision):
    """If it grew, the same rounding errors would take up less and less of it."""
    free = where["space"] == "euclidean"
    model = {"kind": "linear-regression", "noise": 1} if free else {"kind": "online-pca", "snrs": [1, 1]}
    update = {"momentum": 0.9} | {key: value for key, value in where.items() if key != "space"}
    case = {"model": model, "dimension": 30, "steps": 300, "step_size": 0.001 if free else 0.01}
    case |= {"space": where["space"], "update": update}
    verdict = sgdref.verify(case, sgdref.run(case, precision).x, precision=precision, ratios=True)
    assert verdict.verdict == "pass", verdict["reason"]
    ratios = [entry["ratio"] for entry in verdict["ratios"]]
    assert np.median(ratios[200:]) > np.median(ratios[20:80]) / 3


@pytest.mark.parametrize("momentum", [0, 0.9])
def test_a_relu_network_under_autocast_may_take_either_slope_but_may_not_stand_still(momentum):
    network = Network(width=32, batch=2, T=96, eta=0.002, outer=0.1, activation="relu", momentum=momentum)
    options = {"cast": in_bfloat16, "momentum": momentum}
    assert network.verify(network.run(**options), **AUTOCAST).verdict == "pass"
    for name in "x", "bias", "second_layer":
        assert network.verify(network.run(frozen(name, 7), **options), **AUTOCAST).verdict != "pass"


@pytest.mark.parametrize("space", ["sphere", "euclidean"])
@pytest.mark.parametrize("precision", ["float", "double", "quad"])
def test_a_run_that_converges_to_rounding_passes(space, precision):
    model = {"kind": "single-index", "activation": "identity"}
    case = {"model": model, "dimension": 8, "steps": 3000, "step_size": 0.04, "space": space}
    run = sgdref.run(case, precision)
    assert np.abs(run.x[1000:] - run.theta).max() < 1e-6
    verdict = sgdref.verify(case, run.x, x_tail=run.x_tail, precision=precision)
    assert verdict.verdict == "pass", verdict["reason"]


@pytest.mark.parametrize("batch, momentum, steps", [(128, 0, 2), (128, 0.9, 4), (2, 0.9, 8)])
def test_a_kink_excuses_no_more_than_one_sample_can_do(batch, momentum, steps):
    network = Network(N=12, width=12, batch=batch, activation="relu", momentum=momentum)
    options = {"cast": in_bfloat16, "momentum": momentum}
    assert network.verify(network.run(**options), **AUTOCAST).verdict == "pass"
    for neuron in 0, 5:
        log = network.run(frozen("x", neuron, range(41 - steps, 41)), **options)
        assert network.verify(log, **AUTOCAST).verdict != "pass"


def test_a_run_with_momentum_may_show_its_movement_late():
    """Only its first steps can be tried again after the scan, and under a warm-up those are too short."""
    model = {"kind": "network", "width": 8, "activation": "tanh", "teacher": {"width": 2}, "noise": 0.5}
    case = {"model": model, "dimension": 200, "steps": 30, "step_size": 0.1, "space": "euclidean"}
    case["update"] = {"momentum": 0.9, "batch": 16}
    warm_up = np.r_[np.full(5, 1e-14), np.full(25, 0.1)]
    log = sgdref.run(case, "float", step_size=warm_up).x
    assert sgdref.verify(case, log, precision="float", step_size=warm_up).verdict == "pass"
