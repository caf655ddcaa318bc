"""Real libraries pass under their declared convention, and under the default one pass or are rightly diagnosed."""

import geoopt
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import sgdref
import torch
from implementations import he3_with_numba, with_geoopt, with_jax, with_pymanopt

dtypes = pytest.mark.parametrize("dtype", [np.float32, np.float64])
F = torch.nn.functional
ACTIVATIONS = {
    "he3": (lambda s: s**3 - 3 * s, lambda s: s**3 - 3 * s),
    "relu": (torch.relu, jax.nn.relu),
    "abs": (torch.abs, jnp.abs),
    "sigmoid": (torch.sigmoid, jax.nn.sigmoid),
    "tanh": (torch.tanh, jnp.tanh),
    "erf": (torch.erf, jax.scipy.special.erf),
    "softplus": (F.softplus, jax.nn.softplus),
    "gelu": (F.gelu, lambda s: jax.nn.gelu(s, approximate=False)),
}
SIZES = [(2, 0.3), (19, 0.02), (64, 2.0), (1000, 1e-3)]
SPIKES = [(3, [3, 2, 1], 0.05), (8, [2, 1], 1.0), (24, [3, 2, 1], 1e-3), (64, [4, 3, 2, 1], 0.02)]


@pytest.fixture(scope="module")
def all_ratios():
    ratios = {}
    yield ratios
    print("\nworst ratios:", {name: round(max(values), 2) for name, values in ratios.items()})


@pytest.fixture
def worst(all_ratios, request):
    return all_ratios.setdefault(request.node.originalname, [0])


def index_problem(activation, N, eta, dtype):
    model = {"kind": "single-index", "activation": activation, "noise": 0.25}
    case = {"model": model, "dimension": N, "steps": 200, "step_size": eta, "seed": N}
    given = sgdref.samples(case)
    return case, given.start.astype(dtype), [given.samples.astype(dtype), given.labels.astype(dtype)]


def spike_problem(N, snrs, eta, dtype):
    case = {
        "model": {"kind": "multi-spike", "order": 3, "snrs": snrs},
        "dimension": N,
        "steps": 20,
        "step_size": eta,
    }
    given = sgdref.samples(case)
    return case, given.start.astype(dtype), given.samples.astype(dtype)


def check(case, update, states, worst):
    worst.append(sgdref.assert_trajectory(case | {"update": update}, states).worst_ratio)
    default = sgdref.verify(case, states)
    if not default:
        assert default.verdict == "fail" and default.diagnosis[0]["id"] == "retraction", default
        for key, value in update.items():
            assert f"update.{key}={value}" in default.diagnosis[0]["message"], default


@dtypes
@pytest.mark.parametrize(("N", "eta"), SIZES)
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_geoopt_sphere(activation, N, eta, dtype, worst):
    case, start, inputs = index_problem(activation, N, eta, dtype)
    f = ACTIVATIONS[activation][0]
    check(case, {}, with_geoopt(geoopt.Sphere(), lambda x, a, y: (f(a @ x) - y) ** 2, start, inputs, eta), worst)


@dtypes
@pytest.mark.parametrize(("N", "eta"), [(2, 0.1), (19, 0.01), (1000, 1e-4)])
def test_geoopt_exponential_map(N, eta, dtype, worst):
    case, start, inputs = index_problem("relu", N, eta, dtype)
    states = with_geoopt(geoopt.SphereExact(), lambda x, a, y: (torch.relu(a @ x) - y) ** 2, start, inputs, eta)
    check(case, {"retraction": "exp"}, states, worst)


@dtypes
@pytest.mark.parametrize(("N", "eta"), SIZES)
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_jax(activation, N, eta, dtype, worst):
    case, start, inputs = index_problem(activation, N, eta, dtype)
    f = ACTIVATIONS[activation][1]
    states = with_jax(lambda x, a, y: (f(a @ x) - y) ** 2, start, inputs, eta)
    assert states.dtype == dtype
    check(case, {}, states, worst)


@dtypes
@pytest.mark.parametrize(("N", "eta"), SIZES)
def test_numba(N, eta, dtype, worst):
    case, start, inputs = index_problem("he3", N, eta, dtype)
    check(case, {}, he3_with_numba(start, *inputs, dtype(eta)), worst)


@dtypes
@pytest.mark.parametrize(("N", "snrs", "eta"), SPIKES)
@pytest.mark.parametrize("canonical", [True, False])
def test_geoopt_stiefel(canonical, N, snrs, eta, dtype, worst):
    case, start, tensors = spike_problem(N, snrs, eta, dtype)
    weights = torch.tensor(np.array(snrs, dtype))

    def loss(X, Y):
        return -torch.einsum("abc,aj,bj,cj->j", Y, X, X, X) @ weights

    update = {"gradient": "canonical", "retraction": "cayley-plain"} if canonical else {"retraction": "qr"}
    check(case, update, with_geoopt(geoopt.Stiefel(canonical=canonical), loss, start, [tensors], eta), worst)


@dtypes
@pytest.mark.parametrize(("N", "snrs", "eta"), SPIKES)
@pytest.mark.parametrize("retraction", ["polar", "qr"])
def test_pymanopt(retraction, N, snrs, eta, dtype, worst):
    case, start, tensors = spike_problem(N, snrs, eta, dtype)

    def gradient(X, Y):
        return -sum(np.einsum(f"{slots},bj,cj->aj", Y, X, X) for slots in ("abc", "bac", "bca")) * np.array(
            snrs, dtype
        )

    check(case, {"retraction": retraction}, with_pymanopt(retraction, gradient, start, tensors, eta), worst)


def test_the_default_gelu_of_jax_is_named():
    case, start, inputs = index_problem("gelu", 19, 0.05, np.float64)
    verdict = sgdref.verify(case, with_jax(lambda x, a, y: (jax.nn.gelu(a @ x) - y) ** 2, start, inputs, 0.05))
    assert "approximate=False" in verdict.diagnosis[0]["message"]


@pytest.mark.parametrize("narrow", [torch.bfloat16, torch.float16])
def test_narrow_tensors_with_strides_and_gradients(narrow):
    case, start, inputs = index_problem("identity", 32, 0.25, np.float32)
    states = [torch.tensor(start).to(narrow).requires_grad_()]
    for a, y in zip(*(torch.tensor(array).to(narrow) for array in inputs), strict=True):
        x = states[-1]
        G = 2 * (a @ x - y) * a
        states.append(F.normalize(x - 0.25 * (G - (G @ x) * x), dim=0))
    precision = str(narrow).removeprefix("torch.") + "+float"
    sgdref.assert_trajectory(case, torch.stack(states, dim=1).T, precision=precision)
    assert sgdref.verify(case, states[:1] * len(states), precision=precision).verdict == "fail"
