import numpy as np
import sgdref
from hypothesis import given, settings


def my_step(x, a, y, eta):
    p = np.tanh(a @ x)
    G = 2 * (p - y) * (1 - p * p) * a
    z = x - eta * (G - (G @ x) * x)
    return z / np.linalg.norm(z)


@settings(deadline=None)
@given(sgdref.strategies.steps({"kind": "single-index", "activation": "tanh"}, dtype=np.float32))
def test_my_kernel(example):
    example.check(my_step(example.x, example.sample, example.label, example.eta))
