"""The exact chain of (M, Q), against full runs. Each comparison of two means raises a false alarm once in 10⁵."""

import json

import numpy as np
import pytest
import sgdref
from cli import ROOT, refused, succeed, write_case
from cli import sgdref as command
from matrix_runs import committee, erf_loss, start_at
from scipy.stats import norm

Z = norm.isf(0.5e-5)
RELU = {"kind": "network", "width": 3, "activation": "relu", "noise": 0.3, "train": ["second_layer", "bias"]}
RELU["teacher"] = {"width": 2}
TANH = {"kind": "network", "width": 2, "activation": "tanh", "teacher": {"width": 1}}
OJA = {"model": {"kind": "online-pca", "snrs": [3, 1]}, "update": {"gradient": "euclidean", "retraction": "qr"}}
SETTINGS = {
    "erf": committee(2, 2, dimension=16, delta=1.5, steps=160, start=start_at(2, 2)),
    "relu": {"model": RELU, "dimension": 10, "delta": 2.5, "steps": 30, "start": start_at(2, 3)}
    | {"update": {"batch": 4, "weight_decay": 0.05}},
    "oja": OJA | {"dimension": 12, "delta": 0.25, "steps": 48, "start": start_at(2, 2)},
    "tanh": {"model": TANH, "space": "euclidean", "dimension": 12, "delta": 0.5, "steps": 60}
    | {"update": {"batch": 2, "reuse": 2, "momentum": 0.5}, "start": start_at(1, 2)},
}
# Means at the last step with their standard errors, from full runs of another implementation.
MEANS = [
    ("erf", lambda p: p.M[-1, :, 0, 0], 0.6684, 8e-4),
    ("erf", lambda p: p.Q[-1, :, 0, 0], 1.0880, 12e-4),
    ("relu", lambda p: p.M[-1, :, 0, 0], 0.6170, 5e-4),
    ("relu", lambda p: p.trained["second_layer"][-1, :, 0], 0.3510, 6e-4),
    ("oja", lambda p: p.M[-1, :, 0, 0] ** 2, 0.7231, 8e-4),
    ("oja", lambda p: p.M[-1, :, 1, 1] ** 2, 0.2682, 11e-4),
    ("tanh", lambda p: p.Q[-1, :, 0, 0], 1.3342, 6e-4),
]


@pytest.mark.parametrize("name", SETTINGS)
def test_the_reference_means_and_not_those_of_one_more_degree_of_freedom(name):
    """That mistake is 7 to 35 standard errors away, so the power is at least 0.99."""

    def agrees(case):
        paths = sgdref.paths(case, runs=40000, points=1)
        assert paths.method == "chain"
        return all(
            abs(of(paths).mean() - mean) < Z * np.hypot(error, of(paths).std() / 200)
            for setting, of, mean, error in MEANS
            if setting == name
        )

    case = SETTINGS[name]
    assert agrees(case)
    N = case["dimension"]
    assert not agrees(case | {"dimension": N + 1, "delta": case["delta"] * (N + 1) / N})


SPIKES = {"kind": "multi-spike", "order": 3, "snrs": [1.5, 1]}
LINKED = TANH | {"teacher": {"width": 2, "link": "t1*t2"}, "input_scale": 1.5, "train": ["output_bias"]}
OPTIONS = {
    "sam": {"model": RELU, "space": "euclidean", "delta": 0.3, "update": {"sam": 0.3, "batch": 2}},
    "look-ahead and clip": {"model": LINKED, "start": start_at(2, 2), "update": {"lookahead": 0.2, "clip": 1}},
    "a batch above N": {"model": RELU, "dimension": 6, "update": {"batch": 7}, "start": "positive"},
    "more neurons than N": {"model": RELU | {"width": 5}, "dimension": 4},
    "a carried buffer": {"model": TANH, "update": {"momentum": 0.7, "nesterov": True, "retraction": "cayley"}},
    "a schedule": {"model": TANH, "update": {"clip": [0.1, 3] * 10, "retract_every": 3}},
    "pca with momentum": OJA | {"delta": 0.1, "update": {"momentum": 0.5, "batch": 2}},
    "spikes with momentum": {"model": SPIKES, "delta": 0.1, "update": {"momentum": 0.6, "batch": 2}},
    "unprojected spikes": {"model": SPIKES, "delta": 0.3, "update": {"gradient": "euclidean"}, "start": "positive"},
    "a matrix, clipped": {"model": SPIKES | {"order": 2}, "delta": 0.3, "update": {"clip": 5}},
    "one vector with reuse": {"model": {"kind": "glm", "family": "logistic"}, "delta": 4, "update": {"reuse": 3}},
    "a mixture with momentum": {"model": {"kind": "mixture", "weight": 0.7}, "update": {"momentum": 0.5}},
}


def differ(one, other):
    """Whether any mean of tanh or tanh² of an entry does. Those are bounded, as a run that blows up is not."""

    def moments(paths):
        bounded = np.tanh(np.concatenate([paths.M, paths.Q], -2)[1:])
        assert np.isfinite(bounded).all()
        return np.stack([bounded, bounded**2], -1)

    a, b = moments(one), moments(other)
    error = np.sqrt(a.var(1) / a.shape[1] + b.var(1) / b.shape[1]) + 1e-12
    return (abs(a.mean(1) - b.mean(1)) > norm.isf(0.5e-5 / error.size) * error).any()


@pytest.mark.parametrize("name", OPTIONS)
def test_each_option_has_the_law_of_full_runs_and_a_longer_step_has_not(name):
    case = {"dimension": 8, "delta": 1, "steps": 20} | OPTIONS[name]
    chain, full = sgdref.paths(case, runs=12000, points=4), sgdref.paths(case, runs=3000, points=4, full=True)
    assert (chain.method, full.method) == ("chain", "full") and not differ(chain, full)
    assert differ(sgdref.paths(case | {"delta": 1.5 * case["delta"]}, runs=12000, points=4), full)


def test_a_run_depends_on_its_seed_alone_and_breaks_down_alone():
    case = {
        "model": TANH | {"activation": "cube"},
        "space": "euclidean",
        "dimension": 20,
        "delta": 0.1,
        "steps": 30,
    }
    many = sgdref.paths(case, runs=64, points=3)
    assert 0 < np.isnan(many.overlap[-1]).sum() < 64
    np.testing.assert_array_equal(sgdref.paths(case | {"seed": 21}, runs=5, points=3).M, many.M[:, 21:26])


def test_a_sweep_takes_the_chain_at_any_dimension_and_a_stored_one_keeps_its_method(tmp_path):
    case = committee(1, 1, dimension=10**12, step_size=1e-7, steps=50, start={"overlap": 0.3})
    assert {run["method"] for run in sgdref.sweep(case, runs=3)["results"]} == {"chain"}
    case |= {"dimension": 40, "step_size": 0.02, "steps": 400}
    chain, full = (sgdref.sweep(case, runs=400, full=full)["results"] for full in (False, True))
    times = [np.array([run["steps"] for run in runs]) for runs in (chain, full)]
    assert abs(times[0].mean() - times[1].mean()) < Z * np.hypot(times[0].std(), times[1].std()) / 20
    sgdref.sweep(case, runs=2, out=tmp_path / "old", shard="1/2")
    stored = tmp_path / "old/sweep.json"
    stored.write_text(stored.read_text().replace('"matrices"', '"all"'))
    assert {run["method"] for run in sgdref.sweep(case, runs=2, out=tmp_path / "old")["results"]} == {"full"}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"update": {"optimiser": "adam"}}, "optimiser"),
        ({"model": OJA["model"] | {"law": "rademacher"}}, "not normal"),
        ({"model": SPIKES, "update": {"sam": 0.1}}, "two states"),
        ({"model": SPIKES, "space": "sphere"}, "orthonormal"),
    ],
)
def test_what_has_no_chain_is_named(change, cause):
    case = {"model": OJA["model"], "dimension": 8, "delta": 0.1, "steps": 4} | change
    assert sgdref.paths(case, runs=2).method == "full"
    with pytest.raises(ValueError, match=cause):
        sgdref.verify(case, np.zeros((5, 2, 2)), law=True)


def test_the_loss_is_that_of_each_state():
    paths = sgdref.paths(SETTINGS["erf"], runs=20, points=4)
    np.testing.assert_allclose(paths.loss, erf_loss(paths.M, paths.Q, 0), atol=1e-14)


@pytest.mark.parametrize(("activation", "tolerance"), [("relu", 1e-12), ("max(s, 0)", 0.03)])
def test_the_loss_of_relu_is_the_arc_cosine_kernel(activation, tolerance):
    """As a formula it has no closed form, and its mean is over 2048 points. That tolerance is measured."""
    model = {"kind": "network", "width": 3, "activation": activation, "teacher": {"width": 2}}
    paths = sgdref.paths(SETTINGS["relu"] | {"model": model}, runs=20, points=4)
    Sigma = np.block(
        [[np.broadcast_to(np.eye(2), (*paths.loss.shape, 2, 2)), paths.M], [paths.M.swapaxes(-1, -2), paths.Q]]
    )
    angle, w = np.arccos(np.clip(Sigma, -1, 1)), np.array([-1 / 2, -1 / 2, 1 / 3, 1 / 3, 1 / 3])
    np.testing.assert_allclose(
        paths.loss, (np.sin(angle) + (np.pi - angle) * Sigma) @ w @ w / (2 * np.pi), rtol=tolerance
    )


def test_the_command_writes_arrays_and_figures_and_replaces_only_its_own(tmp_path):
    words = ["paths", ROOT / "data/cases/committee.json", "--runs", 16, "--points", 30, "--set", "dimension=50"]
    answer = json.loads(succeed(*words, "--out", tmp_path / "out", "--json"))
    assert answer["method"] == "chain" and answer["limit"]["method"] == "closed forms"
    runs, limit = (np.load(tmp_path / f"out/{name}.npz") for name in ("paths", "limit"))
    assert runs["M"].shape == (31, 16, 2, 2) and limit["Q"].shape == (31, 2, 2) and runs["step"][-1] == 7500
    np.testing.assert_allclose(runs["loss"], erf_loss(runs["M"], runs["Q"], 0), atol=1e-14)
    assert all("N → ∞" in (tmp_path / f"out/{name}.svg").read_text() for name in ("M", "Q", "loss"))
    refused(command(*words, "--out", tmp_path / "out"), "--force")
    succeed(*words, "--out", tmp_path / "out", "--force", "--set", "update.momentum=0.5")
    assert not (tmp_path / "out/limit.npz").exists()
    (tmp_path / "out/M.svg").write_text("mine")
    refused(command(*words, "--out", tmp_path / "out", "--force"), "M.svg")
    wide = write_case(committee(2000, 1, dimension=50, delta=1, steps=400), tmp_path)
    refused(command("paths", wide, "--out", tmp_path / "wide"), "limit")
