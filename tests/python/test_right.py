"""Correct programs pass, on our inputs and on their own."""

import json

import numpy as np
import pytest
from cli import CASES, GOLDEN, first_diagnosis, own_folder, verify_array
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
