"""The Python package."""

import json
import os
import signal
import subprocess
import sys
import threading
from fractions import Fraction

import cli
import numpy as np
import pytest
import sgdref

HE3 = json.loads((cli.ROOT / "data/cases/he3.json").read_text())
PCA = {"kind": "online-pca", "snr": 1}


def oja(x, a, eta):
    z = x + 2 * eta * (a @ x) * a
    return z / np.linalg.norm(z)


def test_the_documented_example_passes():
    example = cli.ROOT / "tests/examples/test_my_sgd.py"
    done = subprocess.run([sys.executable, "-m", "pytest", "-q", example], capture_output=True, text=True)
    assert done.returncode == 0 and "6 passed" in done.stdout, done.stdout


@pytest.mark.parametrize("name", ["index-he3", "tensor-tensor", "dynamics-langevin"])
def test_a_golden_in_memory_equals_the_stored_one(name):
    made = sgdref.golden(cli.CASES[name])
    for file in (cli.GOLDEN / name).glob("*.npy"):
        stored, ours = np.load(file), getattr(made, file.stem)
        assert ours.dtype == stored.dtype and np.array_equal(ours, stored), file.name
    given = sgdref.samples(cli.GOLDEN / name / "case.json")
    assert np.array_equal(given.samples, made.samples) and np.array_equal(given.start, made.x[0])


def test_any_strides_and_byte_order_give_the_same_verdict():
    run = sgdref.run(HE3, "float", samples=True)
    x = run.x.astype(np.float32)
    plain = sgdref.verify(HE3, x, samples=run.samples, labels=run.labels)
    assert plain and plain["precision"] == "float"
    for other in (
        np.asfortranarray(x),
        np.repeat(x, 2, axis=1)[:, ::2],
        x[::-1].copy()[::-1],
        x.astype(">f4"),
        list(x),
    ):
        assert sgdref.verify(HE3, other, samples=np.asfortranarray(run.samples), labels=list(run.labels)) == plain


def test_a_fail_and_an_undecided_both_raise():
    with pytest.raises(AssertionError, match="step-scale.*0.5000 times"):
        sgdref.assert_trajectory(HE3, sgdref.run(HE3 | {"step_size": HE3["step_size"] / 2}).x)
    weak = HE3 | {"step_size": 1e-14}
    with pytest.raises(AssertionError, match="UNDECIDED"):
        sgdref.assert_trajectory(weak, sgdref.run(weak, "float").x.astype(np.float32))


def test_names_and_types_as_people_write_them():
    assert sgdref.catalogue(activation="ReLU") == sgdref.catalogue(activation="relu")
    assert sgdref.assert_step(oja, PCA | {"kind": "Online_PCA"}, update={"gradient": "euclidean"})
    assert sgdref.verify(HE3, sgdref.run(HE3, np.float32).x, precision=np.dtype("f4"))["precision"] == "float"
    assert sgdref.analyze(HE3, at=0.5) == sgdref.analyze(HE3, at=[0.5])


def test_a_schedule_and_a_quad_run():
    eta = np.linspace(1e-3, 1e-4, HE3["steps"])
    run = sgdref.run(HE3, "quad", step_size=eta)
    assert sgdref.assert_trajectory(HE3, run.x, x_tail=run.x_tail, step_size=eta)["precision"] == "quad"
    assert sgdref.verify(HE3, run.x).verdict == "fail"


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_assert_step_holds_a_step_to_its_declared_convention(dtype):
    assert all(sgdref.assert_step(oja, PCA, update={"gradient": "euclidean"}, dtype=dtype).values())
    with pytest.raises(AssertionError, match="no-projection"):
        sgdref.assert_step(oja, PCA, dtype=dtype)


def test_assert_step_with_batches_the_case_and_updates_in_place():
    def step(x, A, y, eta, case):
        mean = {"linear": lambda s: s, "logistic": lambda s: 1 / (1 + np.exp(-s)), "poisson": np.exp}
        G = (mean[case["model"]["family"]](A @ x) - y) @ A / len(A)
        x -= eta * (G - (G @ x) * x)
        x /= np.linalg.norm(x)
        return x

    assert len(sgdref.assert_step(step, {"kind": "glm"}, update={"batch": 4})) == 3 * (1 + 6 + 1)


def test_analyze_reads_overlaps_as_decimals():
    # φ = 4(1 − m²) for phase retrieval.
    answer = sgdref.analyze({"model": {"kind": "single-index", "activation": "square"}}, at=[0.1, "-0.5"])
    assert answer["information_exponent"] == 2
    for value, exact in zip(answer["population_loss"], ("3.96", "3"), strict=True):
        assert abs(Fraction(value) - Fraction(exact)) < 1e-30


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: sgdref.run(HE3 | {"dimention": 3}), ValueError, "did you mean 'dimension'"),
        (lambda: sgdref.run(HE3, "int8"), ValueError, "bfloat16"),
        (lambda: sgdref.run(7), TypeError, "dict or a path"),
        (lambda: sgdref.run("no/such/case.json"), ValueError, "no/such/case.json"),
        (lambda: sgdref.run(HE3 | {"steps": 10**13}), ValueError, "GiB"),
        (lambda: sgdref.run(HE3 | {"step_size": float("nan")}), ValueError, "step_size"),
        (lambda: sgdref.golden(HE3, proof="faith"), ValueError, "interval"),
        (lambda: sgdref.verify(HE3, np.zeros((64, 257))), ValueError, "transposed"),
        (lambda: sgdref.verify(HE3, np.zeros((0, 64))), ValueError, "shape"),
        (lambda: sgdref.verify(HE3, 1.0), ValueError, "shape"),
        (lambda: sgdref.verify(HE3, np.zeros((257, 64), complex)), TypeError, "real numbers"),
        (lambda: sgdref.verify(HE3, np.zeros((257, 64), np.longdouble)), ValueError, "binary128"),
        (lambda: sgdref.verify(HE3, np.zeros((257, 64)), samples=np.zeros((256, 64))), ValueError, "labels"),
        (lambda: sgdref.catalogue("no-such-*"), ValueError, "no case"),
        (lambda: sgdref.assert_step(oja), TypeError, "which model"),
        (lambda: sgdref.assert_step(oja, "online-pca"), TypeError, "model must be a dict"),
        (lambda: sgdref.assert_step(oja, {"kind": "onlin-pca"}), ValueError, "did you mean"),
        (lambda: sgdref.assert_step(lambda *_: None, PCA), TypeError, "next state"),
        (lambda: sgdref.verify(HE3, [[1.0], [1.0, 2.0]]), ValueError, "^x: "),
        (lambda: sgdref.verify(HE3, np.zeros((257, 64)), start=np.zeros(64)), ValueError, "^start: "),
        (lambda: sgdref.verify(HE3, np.zeros((257, 64)), theta=2 * np.eye(64)[0]), ValueError, "^theta: "),
        (lambda: sgdref.verify(HE3, np.zeros((257, 64)), noise=0.1), ValueError, "^noise: "),
        (lambda: sgdref.verify(HE3, np.zeros(257), law=True, step_size=np.ones(256)), ValueError, "^step_size: "),
        (lambda: sgdref.run(HE3, np.longdouble), ValueError, "binary128"),
    ],
)
def test_bad_input(call, error, cause):
    with pytest.raises(error, match=cause):
        call()


def test_another_thread_runs_meanwhile_and_ctrl_c_stops_an_endless_run():
    # The timer's thread can send the signal only if the call has let go of the GIL.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        sgdref.run(HE3 | {"steps": 10**13, "record_every": 10**13})
    signal.signal(signal.SIGINT, before)
