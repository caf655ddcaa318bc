"""The port, the known answers and sgdref give the same random stream."""

import json

import numpy as np
import pytest
import stream_port
from cli import CASES, GOLDEN, ROOT, golden
from numpy_sgd import load

KNOWN = json.loads((ROOT / "data/random-known-answers.json").read_text())
SPIKES = {"kind": "multi-spike", "order": 2, "snrs": [2, 1]}
MORE = [
    {"model": {"kind": "online-pca", "snr": 0.3, "law": "uniform"}, "seed": 2**64 - 1, "start": "uniform"},
    {"model": {"kind": "glm", "family": "poisson"}, "seed": 2**32 + 5, "update": {"batch": 40}},
    {"model": {**SPIKES, "law": "laplace"}, "dynamics": {"kind": "flow", "samples": 3}, "start": {"overlap": 0.3}},
    {
        "model": {"kind": "tensor-tensor", "orders": [1, 2], "snrs": [1, 2]},
        "dynamics": {"kind": "flow", "samples": 5},
    },
]


def assert_same_inputs(folder):
    case, files = load(folder)
    stream = stream_port.Stream(case)
    tolerance = 0 if stream.shape[1] == 1 else 1e-14
    assert abs(stream.theta.ravel() - files["theta"].ravel()).max() <= tolerance
    assert abs(stream.start().ravel() - files["x"][0].ravel()).max() <= tolerance
    for row in range(min(len(files["samples"]), 120)):
        for name, value in stream.sample(row).items():
            assert files[name].dtype == np.float32 and np.array_equal(files[name][row], value), (name, row)
    for row, noise in enumerate(files.get("noise", [])):
        assert np.array_equal(noise.ravel(), stream.noise(row).ravel())


def test_philox_of_zero():
    assert stream_port.words(0, 0, 0, 4) == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]


def test_known_answers_are_the_ports():
    assert stream_port.known_answers() == KNOWN


def test_known_variates_meet_the_definition():
    for entry in KNOWN["variates"]:
        if entry["law"] in ("normal", "laplace"):
            p = (entry["word"] + 0.5) / 2**32
            assert stream_port.exact_variate(entry["law"], p) == float.fromhex(entry["value"])


@pytest.mark.parametrize("entry", KNOWN["samples"], ids=lambda entry: entry["case"]["model"]["kind"])
def test_known_samples_are_sgdrefs(entry, tmp_path):
    _, files = load(golden(entry["case"], tmp_path))
    written = {name: files[name][entry["row"]] for name in ("samples", "labels") if name in files}
    written.update(theta=files["theta"], start=files["x"][0])
    assert {name: [float(v).hex() for v in array.flat] for name, array in written.items()} == {
        name: values for name, values in entry.items() if name not in ("case", "row")
    }


@pytest.mark.parametrize("name", CASES)
def test_catalogue_inputs(name):
    assert_same_inputs(GOLDEN / name)


@pytest.mark.parametrize("case", MORE, ids=lambda case: case["model"]["kind"])
def test_other_inputs(case, tmp_path):
    assert_same_inputs(golden({"dimension": 18, "steps": 3, "step_size": 0.01, **case}, tmp_path))
