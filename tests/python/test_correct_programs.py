"""Correct programs pass, on our inputs and on their own."""

import json

import numpy as np
import pytest
from cli import CASES, GOLDEN, first_diagnosis, golden, own_folder, verify_array
from numpy_sgd import SGD, polar_by_eigh

both_precisions = pytest.mark.parametrize("dtype", ["float64", "float32"])
POLAR = [n for n, case in CASES.items() if n.startswith("spikes") and "retraction" not in case.get("update", {})]


@both_precisions
@pytest.mark.parametrize("name", CASES)
def test_catalogue(name, dtype, tmp_path):
    report = verify_array(GOLDEN / name, SGD(GOLDEN / name, dtype).run(), tmp_path)
    assert (report["verdict"], report["steps_judged"]) == ("pass", CASES[name]["steps"]), report


@both_precisions
@pytest.mark.parametrize("name", POLAR)
def test_polar_by_eigendecomposition(name, dtype, tmp_path):
    sgd = SGD(GOLDEN / name, dtype)
    sgd.polar = polar_by_eigh
    assert verify_array(GOLDEN / name, sgd.run(), tmp_path)["verdict"] == "pass"


@both_precisions
def test_qr_must_be_declared(dtype, tmp_path):
    folder = GOLDEN / "spikes-order3"
    sgd = SGD(folder, dtype)
    sgd.update["retraction"] = "qr"
    report = verify_array(folder, sgd.run(), tmp_path)
    assert (report["verdict"], first_diagnosis(report)) == ("fail", "retraction")
    assert verify_array(folder, sgd.run(), tmp_path, "--set", "update.retraction=qr")["verdict"] == "pass"


@both_precisions
@pytest.mark.parametrize("name", ["index-tanh", "update-batch", "spikes-cayley", "dynamics-langevin"])
def test_step_size_file(name, dtype, tmp_path):
    folder = own_folder(name, tmp_path)
    np.save(folder / "step_size.npy", 0.1 / np.arange(1, CASES[name]["steps"] + 1))
    assert verify_array(folder, SGD(folder, dtype).run(), tmp_path)["verdict"] == "pass"
    assert verify_array(folder, SGD(GOLDEN / name, dtype).run(), tmp_path)["verdict"] == "fail"


@both_precisions
@pytest.mark.parametrize("kind", ["<f2", ">f2", "<f4", ">f4", "<f8", ">f8", "i1", "u1", ">i2", "<i4", "<i8"])
def test_own_samples_alone(kind, dtype, tmp_path):
    folder, rng = own_folder("index-identity", tmp_path), np.random.default_rng(1)
    np.save(
        folder / "samples.npy", np.asfortranarray(rng.uniform(0 if "u" in kind else -3, 3, (30, 17)).astype(kind))
    )
    np.save(folder / "labels.npy", rng.uniform(0, 3, 30).astype(kind))
    states = SGD(folder, dtype).run()
    (folder / "x.npy").unlink()
    (folder / "theta.npy").unlink()
    assert verify_array(folder, states, tmp_path)["verdict"] == "pass"
    for name in "samples.npy", "labels.npy":
        np.save(folder / name, np.load(folder / name)[:24])
    (folder / "case.json").write_text(
        json.dumps({k: v for k, v in CASES["index-identity"].items() if k != "steps"})
    )
    report = verify_array(folder, states, tmp_path)
    assert (report["verdict"], report["steps_judged"]) == ("pass", 24)
    states[24] = states[23]
    assert verify_array(folder, states, tmp_path)["first_bad_step"] == 24


@both_precisions
@pytest.mark.parametrize("name", ["index-he3", "update-exp", "update-polar-tangent", "spikes-order3"])
def test_radius(name, dtype, tmp_path):
    folder = GOLDEN / name
    states = SGD(folder, dtype).run()
    scaled = states * CASES[name]["dimension"] ** 0.5
    assert verify_array(folder, scaled, tmp_path, "--radius", "sqrt-n")["verdict"] == "pass"
    assert verify_array(folder, scaled, tmp_path)["verdict"] == "fail"
    assert verify_array(folder, states, tmp_path, "--radius", "sqrt-n")["verdict"] == "fail"


def test_a_run_too_weak_to_tell_is_undecided(tmp_path):
    sgd = SGD(GOLDEN / "index-tanh", "float32")
    sgd.case["step_size"] = 1e-12
    assert (
        verify_array(GOLDEN / "index-tanh", sgd.run(), tmp_path, "--set", "step_size=1e-12")["verdict"]
        == "undecided"
    )


@both_precisions
@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize("gradient", ["riemannian", "euclidean"])
@pytest.mark.parametrize("model", [{"kind": "online-pca", "snr": 1}, {"kind": "linear-regression"}], ids=str)
def test_an_affine_gradient_as_a_matrix(model, gradient, batch, dtype, tmp_path):
    class ByMatrix(SGD):
        def step(self, x, t):
            rows, eta = list(self.rows(t)), self.eta(t)
            a = self.read("samples", rows)
            C, b = -2 * (a.T @ a) / batch, 0 * x
            if "labels" in self.files:
                C, b = -C, -2 * (a.T @ self.read("labels", rows))[:, None] / batch
            if gradient == "euclidean":
                return self.normalise((np.eye(self.n, dtype=x.dtype) - eta * C) @ x - eta * b)
            return self.normalise(x - eta * self.project(x, C @ x + b))

    update = {"gradient": gradient, "batch": batch}
    case = {"model": model, "dimension": 300, "steps": 40, "step_size": 1e-3, "update": update}
    folder = golden(case, tmp_path, "--proof", "agreement")
    assert verify_array(folder, ByMatrix(folder, dtype).run(), tmp_path)["verdict"] == "pass"


@pytest.mark.parametrize("normalises", [False, True])
@pytest.mark.parametrize("every", [1, 4])
def test_a_start_saved_in_float(every, normalises, tmp_path):
    folder = own_folder("index-tanh", tmp_path)
    start = np.load(folder / "x.npy")[:1].astype("float32")
    np.save(folder / "x.npy", start / np.linalg.norm(start.astype(float)).reshape(1) if normalises else start)
    states = SGD(folder, "float64").run()
    np.save(folder / "x.npy", start)
    assert verify_array(folder, states[::every], tmp_path, "--every", every)["verdict"] == "pass"
