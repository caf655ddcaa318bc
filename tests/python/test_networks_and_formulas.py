"""Formulas, networks and the options of optimisers: their inputs, goldens and verdicts, and every command."""

import csv
import json
import math
import random

import cli
import numpy as np
import pytest
import sgdref
import soak_network_cases
from exact_sgd import activation, formula, log, stored
from hand_derivatives import elu_by_its_value, sigmoid
from mpmath import mp
from numpy_sgd import SGD
from soak import soak
from stream_port import dot, draw, polar, rounded

NETWORK = {
    "model": {
        "kind": "network",
        "width": 3,
        "activation": "s*sigmoid(s)",
        "loss": "log(1 + (p - y)^2)",
        "noise": 0.1,
        "teacher": {"width": 2},
        "train": ["second_layer", "bias"],
        "input_scale": 0.7,
    },
    "dimension": 8,
    "steps": 8,
    "step_size": 0.25,
    "update": {"momentum": 0.5, "weight_decay": 0.01, "clip": 0.5, "second_layer_rate": 0.3},
}
INDEX = {"model": {"kind": "single-index", "activation": "tanh(s^3 - 3*s)", "noise": 0.1}}
CASES = {"network": NETWORK, "formula": INDEX | {"dimension": 8, "steps": 8, "step_size": 0.03}}
both_cases = pytest.mark.parametrize("name", CASES)
GRAMMAR = [
    "-s^2 + 2^3^2/512*s - s/2/3 - 1 - s",
    "2^-s + s**3/1e1 + 2.5e-1*s + 0.1*s^2",
    "(1 + s^2)^1.5 + (2 + sin(s))^s + (3 + s^2)^-2",
    "sinc(s) + cos(s) + atan(s) + log1p(s^2) + erf(s)",
    "gelu(s) + softplus(s) + he4(s)/24 + sign(s)*s^2 + max(s, s^2)",
    "sin(pi*s)",
]


def assert_exact(folder, made=None):
    for part, values in log(folder, 256).items():
        assert (values == stored(made or folder, part)).all(), part


def last_state(run):
    return np.concatenate([part[-1].ravel() for part in (run.x, run.second_layer, run.bias) if part is not None])


def test_no_correct_run_is_rejected():
    counts, _, rejected = soak(40, additions=True)
    assert not rejected, "\n".join(rejected)
    assert counts["every-step pass"] >= 34, counts


@pytest.mark.parametrize("seed", range(10))
def test_a_random_golden_is_mpmaths(seed, tmp_path):
    case = soak_network_cases.random_case(random.Random(seed))
    assert_exact(cli.golden(case | {"steps": min(case["steps"], 4)}, tmp_path))


@pytest.mark.parametrize("text", GRAMMAR)
def test_a_formula_means_what_it_does_in_python(text, tmp_path):
    model = {"kind": "single-index", "activation": text, "noise": 1}
    assert_exact(cli.golden(CASES["formula"] | {"model": model, "step_size": 0.001}, tmp_path))


@both_cases
def test_a_golden_is_proved(name, tmp_path):
    folder = cli.golden(CASES[name], tmp_path, "--proof", "interval")
    assert json.loads((folder / "manifest.json").read_text())["proof"] == "interval"
    assert_exact(folder)
    assert cli.verify(folder, folder)["verdict"] == "pass"


def test_a_golden_over_given_rows(tmp_path):
    folder = cli.own_folder("option-sam", tmp_path)
    np.save(folder / "rows.npy", np.random.default_rng(0).integers(0, 5, (16, 2)))
    cli.succeed("golden", folder, "--out", tmp_path / "out")
    assert_exact(folder, tmp_path / "out")
    assert cli.verify(tmp_path / "out", tmp_path / "out")["verdict"] == "pass"
    assert cli.verify(cli.GOLDEN / "option-sam", tmp_path / "out", "--no-diagnosis")["verdict"] == "fail"


@pytest.mark.parametrize(
    "teacher", [{"width": 2}, {"width": 2, "link": "t1*t2^2"}, {"activation": "he2", "second_layer": [1, -2, 3]}]
)
def test_a_networks_labels_are_its_teachers(teacher):
    given, width = (
        sgdref.samples(NETWORK | {"model": NETWORK["model"] | {"teacher": teacher}}),
        teacher.get("width", 3),
    )
    assert given.theta == pytest.approx(polar(draw("normal", 0, 0, 0, (8, width))), abs=1e-14)
    f, _ = activation(teacher.get("activation", NETWORK["model"]["activation"]))
    for row, (a, y) in enumerate(zip(given.samples, given.labels, strict=True)):
        assert np.array_equal(a, draw("normal", 0, 2, row, (8,)))
        t = [0.7 * dot(a, v) for v in given.theta.T]
        if "link" in teacher:
            clean = float(formula(teacher["link"], "t1", "t2")(*map(mp.mpf, t)))
        else:
            clean = sum(np.multiply(teacher.get("second_layer", 1 / width), [rounded(f, value) for value in t]))
        assert y == np.float32(clean + 0.1 * draw("normal", 0, 3, row, (1,))[0])


def test_samples_of_pca_of_rank_two():
    given = sgdref.samples(CASES["formula"] | {"model": {"kind": "online-pca", "snrs": [3, 2], "law": "uniform"}})
    for row, a in enumerate(given.samples):
        spikes = given.theta @ (np.sqrt([3, 2]) * draw("uniform", 0, 3, row, (2,)))
        assert np.array_equal(a, (draw("uniform", 0, 2, row, (8,)) + spikes).astype("float32"))


@both_cases
@pytest.mark.parametrize(
    ("precision", "bits"), [("quad", 53), ("double", 53), ("float", 24), ("half+float", 11), ("amp-half", 11)]
)
def test_a_run_is_near_numpys_and_passes(name, precision, bits, tmp_path):
    folder = tmp_path / "run"
    cli.succeed(
        "run", cli.write_case(CASES[name], tmp_path), "--precision", precision, "--samples", "--out", folder
    )
    # One step, before errors can grow, has some dozens of roundings of numbers below 1.
    for part, values in SGD(folder).log().items():
        assert abs(np.load(folder / f"{part}.npy") - values)[1].max() <= 32 * 2.0**-bits
    assert cli.verify(folder, folder)["verdict"] == "pass"
    assert cli.verify(folder, folder, "--set", "step_size=0.5")["verdict"] == "fail"


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("part", ["x", "second_layer", "bias"])
def test_python_finds_one_wrong_entry_of_any_part(part, dtype, tmp_path):
    states = SGD(cli.golden(NETWORK, tmp_path), dtype).log()
    sgdref.assert_trajectory(NETWORK, **states)
    states[part][5].flat[1] += math.sqrt(np.finfo(dtype).eps)
    assert sgdref.verify(NETWORK, **states, diagnosis=False).first_bad_step == 5


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("f", "loss", "s", "slope"),
    [
        ("1/(1 + exp(-s))", "correlation", 9.3, lambda s: -sigmoid(s) * (1 - sigmoid(s))),
        ("identity", "log1p(exp(-y*p))", 9.3, lambda s: sigmoid(s) - 1),
        ("max(s, 0) + exp(min(s, 0)) - 1", "correlation", -9.3, lambda s: -elu_by_its_value(s)[1]),
    ],
    ids=["sigmoid", "logistic loss", "elu"],
)
def test_a_derivative_through_the_value_passes_in_the_tail(f, loss, s, slope, dtype):
    """These forms cancel, and a bias that starts at 0 has no larger term to hide that."""
    model = {"kind": "network", "width": 1, "activation": f, "loss": loss, "train": ["bias"]}
    case = {"model": model, "space": "euclidean", "dimension": 2, "step_size": 1}
    x = np.array([[s], [0]], dtype)
    g = slope(x[0])
    sgdref.assert_trajectory(case, [x, x - g], bias=[0 * g, -g], samples=np.ones((1, 2)), labels=np.ones(1))


def test_python_gives_the_commands_arrays(tmp_path):
    folder, made = cli.golden(NETWORK, tmp_path), sgdref.golden(NETWORK)
    for part in "x", "second_layer", "bias":
        assert np.array_equal(getattr(made, part), np.load(folder / f"{part}.npy"))
    run = sgdref.run(NETWORK, "float")
    assert sgdref.verify(NETWORK, run.x, second_layer=run.second_layer, bias=run.bias, precision="float")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_assert_step_on_a_network(dtype):
    def step(X, a, y, eta, slip=1):
        s = a @ X
        Z = X - eta * slip * np.outer(a, 2 * (np.sin(s).mean() - y) * np.cos(s) / 3)
        return Z / np.linalg.norm(Z, axis=0)

    model = {"kind": "network", "width": 3, "activation": "sin(s)"}
    options = {"update": {"gradient": "euclidean"}, "dtype": dtype}
    assert all(sgdref.assert_step(step, model, **options))
    with pytest.raises(AssertionError):
        sgdref.assert_step(lambda X, a, y, eta: step(X, a, y, eta, 1.01), model, **options)


@both_cases
def test_a_study_has_the_digits_of_single_runs(name, tmp_path):
    flags = ["--precisions", "float,half", "--runs", 2, "--json", "--out", tmp_path / "study"]
    answer = json.loads(cli.succeed("study", cli.write_case(CASES[name], tmp_path), *flags))
    cases = [CASES[name] | {"seed": seed} for seed in range(2)]
    for row in answer["precisions"]:
        errors = [
            math.dist(last_state(sgdref.golden(case)), last_state(sgdref.run(case, row["precision"])))
            for case in cases
        ]
        assert row["correct_digits"][-1] == pytest.approx(np.median(-np.log10(errors)), abs=1e-6)
    with open(tmp_path / "study/results.csv", newline="") as file:
        assert {row["precision"] for row in csv.DictReader(file)} >= {"exact", "float", "half"}
