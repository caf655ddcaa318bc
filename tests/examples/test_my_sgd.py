import numpy as np
import pytest
import sgdref

MODEL = {"kind": "single-index", "activation": "he3"}


def my_step(x, a, y, eta):
    s = a @ x
    G = 2 * (s**3 - 3 * s - y) * (3 * s**2 - 3) * a
    z = x - eta * (G - (G @ x) * x)
    return z / np.linalg.norm(z)


def test_step_on_the_catalogue():
    sgdref.assert_step(my_step, MODEL)


def test_run_on_my_own_data():
    rng = np.random.default_rng(0)
    A, y, x = rng.standard_normal((100, 50)), rng.standard_normal(100), [np.eye(50)[0]]
    for a, label in zip(A, y, strict=True):
        x.append(my_step(x[-1], a, label, 1e-3))
    sgdref.assert_trajectory({"model": MODEL, "dimension": 50, "step_size": 1e-3}, x, samples=A, labels=y)


@pytest.mark.parametrize("golden", sgdref.catalogue(activation="he3"), ids=str)
def test_run_on_each_golden(golden):
    x = [golden.load("x")[0]]
    for a, y in zip(golden.load("samples"), golden.load("labels"), strict=True):
        x.append(my_step(x[-1], a, y, golden.case["step_size"]))
    sgdref.assert_trajectory(golden, x)
