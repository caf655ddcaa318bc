"""The Hypothesis strategy: a right kernel never fails on it, and a wrong one shrinks to its least N."""

import runpy
import subprocess
import sys

import numpy as np
import pytest
import sgdref
from cli import ROOT
from hypothesis import given, settings
from sgdref.strategies import Example, steps

TANH = {"kind": "single-index", "activation": "tanh"}
FIXED = settings(deadline=None, derandomize=True, database=None)


def blocked_step(e, least):
    """From a size of `least` on, its dot product takes whole blocks of eight only."""
    n = e.N if e.N < least else e.N // 8 * 8
    s = e.sample[:n] @ e.x[:n]
    z = e.x - e.eta * 2 * (np.tanh(s) - e.label) * (1 - np.tanh(s) ** 2) * (e.sample - s * e.x)
    return z / np.linalg.norm(z)


def test_the_manuals_example():
    runpy.run_path(ROOT / "tests/examples/test_my_kernel.py")["test_my_kernel"]()


@pytest.mark.parametrize(("first", "least"), [(2, 2), (8, 9), (32, 33)])
def test_a_dropped_remainder_shrinks_to_the_least_size_that_has_one_and_can_be_pasted(first, least):
    seen = []

    @FIXED
    @given(steps(TANH, dtype=np.float32))
    def kernel_is_right(example):
        seen.append(example)
        example.check(blocked_step(example, first))

    with pytest.raises(AssertionError, match="FAIL") as raised:
        kernel_is_right()
    assert repr(seen[-1]) == f"sgdref.strategies.Example({TANH}, N={least}, values='normal', dtype=np.float32)"
    assert repr(seen[-1]) in "".join(getattr(raised.value, "__notes__", [repr(seen[-1])]))
    pasted = eval(repr(seen[-1]), {"sgdref": sgdref, "np": np})
    assert pasted.verdict(blocked_step(pasted, first)).verdict == "fail"


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_a_right_network_kernel_never_fails(dtype):
    model = {"kind": "network", "width": 3, "activation": "relu"}

    @FIXED
    @given(steps(model, update={"batch": 2}, dtype=dtype, precision="half+float" if dtype == np.float16 else None))
    def kernel_is_right(e):
        x, a = e.x.astype(np.result_type(dtype, np.float32)), e.sample
        G = a.T @ ((np.maximum(a @ x, 0).mean(axis=1) - e.label)[:, None] * (a @ x > 0)) / 3
        z = x - e.eta * (G - x * (G * x).sum(axis=0))
        verdict = e.verdict(z / np.linalg.norm(z, axis=0), diagnosis=False)
        assert verdict.verdict != "fail", verdict.text

    kernel_is_right()


def test_the_choices_reach_what_they_name():
    plain, large, long, kink = (
        Example(TANH, N=9, **choice) for choice in ({}, {"scale": 10}, {"length": 5}, {"values": "at-a-kink"})
    )
    assert (large.sample == 1024 * plain.sample).all() and long.eta == 32 * plain.eta and kink.sample @ kink.x == 0
    assert 1 / 20 < np.linalg.norm(blocked_step(plain, 10) - plain.x) <= 1 / 8


def test_the_package_needs_no_framework():
    code = "import sgdref, sys; assert not {'torch', 'jax', 'hypothesis'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)
