"""Spaces and optimisers beyond the papers': their goldens against mpmath, and their verdicts against NumPy."""

import numpy as np
import pytest
from cli import golden, refused, sgdref, succeed, verify, verify_array, write_case
from exact_sgd import stored, trajectory
from numpy_sgd import SGD

INDEX = {"model": {"kind": "single-index", "activation": "tanh", "noise": 0.2}, "dimension": 12, "step_size": 0.03}
SPIKES = {"model": {"kind": "multi-spike", "order": 2, "snrs": [2, 1]}, "dimension": 6, "step_size": 0.002}
CASES = {
    "free": INDEX | {"space": "euclidean"},
    "free, from far away": INDEX | {"space": "euclidean", "start": {"x": [0.5, -0.25] * 6}},
    "free spikes": SPIKES | {"space": "euclidean"},
    "spikes on spheres": SPIKES | {"space": "sphere"},
    "one column on the Stiefel manifold": INDEX | {"space": "stiefel"},
    "free momentum": INDEX | {"space": "euclidean", "update": {"momentum": 0.9}},
    "free Nesterov": INDEX | {"space": "euclidean", "update": {"momentum": 0.9, "nesterov": True, "batch": 2}},
    "momentum, then normalised": INDEX | {"update": {"momentum": 0.9, "gradient": "euclidean"}},
    "momentum": INDEX | {"update": {"momentum": 0.9}},
    "Nesterov with exp": INDEX | {"update": {"momentum": 0.5, "nesterov": True, "retraction": "exp"}},
    "momentum on spheres": SPIKES | {"space": "sphere", "update": {"momentum": 0.9}},
    "momentum with QR": SPIKES | {"update": {"momentum": 0.9, "retraction": "qr"}},
    "momentum with Cayley": SPIKES
    | {"update": {"momentum": 0.8, "gradient": "canonical", "retraction": "cayley-plain"}},
}


@pytest.fixture(scope="module", params=CASES)
def folder(request, tmp_path_factory):
    return golden(CASES[request.param] | {"steps": 16}, tmp_path_factory.mktemp("case"), "--proof", "interval")


def test_the_golden_is_mpmaths(folder):
    assert (trajectory(folder, 320) == stored(folder)).all()


def test_the_golden_passes_in_quad(folder):
    report = verify(folder, folder)
    assert (report["verdict"], report["precision"]) == ("pass", "quad")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_right_passes_and_one_percent_off_fails(folder, dtype, tmp_path):
    assert verify_array(folder, SGD(folder, dtype).run(), tmp_path)["verdict"] == "pass"
    sgd = SGD(folder, dtype)
    sgd.case["step_size"] *= 1.01
    report = verify_array(folder, sgd.run(), tmp_path)
    assert (report["verdict"], report["diagnosis"][0]["id"]) == ("fail", "step-scale")


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if "momentum" in case.get("update", {})])
def test_the_buffers_bound_does_not_grow(name, tmp_path):
    case = CASES[name] | {"steps": 2000, "step_size": CASES[name]["step_size"] / 20}
    succeed("run", write_case(case, tmp_path), "--samples", "--out", folder := tmp_path / "run")
    assert verify_array(folder, SGD(folder).run(), tmp_path)["verdict"] == "pass"
    sgd = SGD(folder)
    sgd.eta = lambda t: case["step_size"] * (1 + 1e-7 * (t == 1990))
    assert verify_array(folder, sgd.run(), tmp_path, "--no-diagnosis")["first_bad_step"] == 1991


def test_spot_checks_lack_the_buffer(tmp_path):
    folder = golden(CASES["momentum"] | {"steps": 16}, tmp_path)
    x, t = SGD(folder).run(), np.array([0, 5, 10])
    np.savez(tmp_path / "log.npz", step=t, x=x[t], x_next=x[t + 1])
    report = verify(folder, tmp_path / "log.npz")
    assert report["verdict"] == "undecided" and "remembers" in report["reason"]


@pytest.mark.parametrize("name", ["free", "momentum", "spikes on spheres"])
def test_the_theory_of_plain_sgd_is_switched_off(name, tmp_path):
    file = write_case(CASES[name] | {"steps": 16}, tmp_path)
    assert "No run is predicted" in succeed("analyze", file)
    method = "full" if name == "spikes on spheres" else "chain"
    assert f'"method": "{method}"' in succeed("sweep", file, "--runs", 2, "--json", "--out", tmp_path / "sweep")
    refused(sgdref("run", file, "--shortcut"), "plain online SGD")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"space": "euclidean", "update": {"retraction": "qr"}}, "retraction: has no meaning with the space"),
        ({"space": "euclidian"}, "did you mean 'euclidean'"),
        ({"update": {"nesterov": True}}, "without update.momentum"),
        ({"update": {"momentum": 1}}, "below 1"),
        ({"update": {"momentum": 0.9, "retraction": "polar-tangent"}}, "polar-tangent"),
    ],
)
def test_options_that_have_no_meaning(change, words, tmp_path):
    refused(sgdref("run", write_case(INDEX | {"steps": 2} | change, tmp_path)), words)
