"""Right programs that round otherwise than our text pass, and no allowance lets a near mistake through."""

import numpy as np
import pytest
import scipy.linalg
import sgdref
from own_data import Spikes, rounded, tangent, unit

HUBER = "min(abs(p-y),{c})*(abs(p-y)-min(abs(p-y),{c})/2)"


def free_run(step, dtype, N=20, T=60, eta=1e-3, size=1.0, start=1.0, model=None, **update):
    """The verdict on a linear model of free weights. step(x, x_before, a, y) gives the next state."""
    rng = np.random.default_rng(1)
    A = rng.standard_normal((T, N)).astype("float32")
    Y = (size * (A @ unit(rng.standard_normal(N)) + 0.1 * rng.standard_normal(T))).astype("float32")
    states = [(start * size * unit(rng.standard_normal(N))).astype(dtype)]
    for a, y in zip(A.astype(dtype), Y.astype(dtype), strict=True):
        states.append(step(states[-1], states[-2:][0], a, y))
    assert states[-1].dtype == dtype
    model = {"kind": "single-index", "activation": "identity"} | (model or {})
    case = {"model": model, "space": "euclidean", "dimension": N, "step_size": eta, "update": update}
    return sgdref.verify(case, np.array(states), samples=A, labels=Y, diagnosis=False)


def by_eigenvectors(X, U):
    values, Q = scipy.linalg.eigh((X + U).T @ (X + U))
    return (X + U) @ ((Q / np.sqrt(values)) @ Q.T)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("r", [3, 8])
def test_a_polar_factor_from_scipys_eigenvectors_passes(dtype, r):
    problem = Spikes(N=24, r=r, T=1000, eta=1e-3, dtype=dtype)
    assert problem.verify(problem.run(retract=by_eigenvectors), diagnosis=False).verdict == "pass"


@pytest.mark.parametrize(
    "retract",
    [
        lambda X, U: (X + U) / np.linalg.norm(X + U, axis=0),
        lambda X, U: X + U,
        lambda X, U: by_eigenvectors(X, U) * np.float32(1 + 2e-5),
    ],
    ids=["columns alone", "none", "too long"],
)
def test_errors_within_the_span_that_eigenvectors_do_not_make_fail(retract):
    """Each errs by less than eigenvectors may, which is 2000ru = 10⁻³."""
    problem = Spikes(N=24, r=8, T=1, eta=6e-4, dtype="float32")
    log = problem.run(retract=retract)
    assert np.linalg.norm(log[1] - problem.run()[1]) < 5e-4
    assert problem.verify(log, diagnosis=False).verdict == "fail"


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("c", [1, 4])
@pytest.mark.parametrize(("factor", "verdict"), [(1, "pass"), (1.02, "fail")])
def test_hubers_slope_as_autodiff_gives_it(dtype, c, factor, verdict):
    def step(x, _, a, y):
        e = a @ x - y
        return x - 0.02 * factor * np.sign(e) * ((min(abs(e), x.dtype.type(c)) - c) + c) * a

    assert free_run(step, dtype, eta=0.02, size=1e-3, model={"loss": HUBER.format(c=c)}).verdict == verdict


@pytest.mark.parametrize("options", [{"clip": 0.1}, {"clip": 0.1, "momentum": 0.5}])
@pytest.mark.parametrize(("factor", "verdict"), [(1, "pass"), (1.02, "fail")])
def test_sam_that_comes_back_by_subtraction(options, factor, verdict):
    M = np.zeros(20, "float32")

    def step(x, _, a, y):
        G = 2 * (a @ x - y) * a
        shift = 0.05 * unit(G)
        there = x + shift
        G = 2 * (a @ there - y) * a
        M[:] = options.get("momentum", 0) * M + G * min(1, 0.1 / (np.linalg.norm(G) + 1e-6))
        return (there - shift) - 1e-4 * factor * M

    assert free_run(step, "float32", eta=1e-4, start=0, sam=0.05, **options).verdict == verdict


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("slip", "verdict"), [(0, "pass"), (1e-3, "fail")])
def test_the_heavy_ball_from_the_last_two_states(dtype, slip, verdict):
    def step(x, before, a, y):
        return x - 2e-6 * (a @ x - y) * a + (0.9995 - slip) * (x - before)

    result = free_run(step, dtype, N=10, T=4000, eta=1e-6, momentum=0.9995)
    assert result.verdict == verdict
    assert ("last two states" in result.json["reason"]) == (verdict == "pass")


@pytest.mark.parametrize("factor", [1.01, 1.02, 1.035, 1.05, 1.07, 1.1])
def test_a_wrong_buffer_does_not_pass_as_a_heavy_ball(factor):
    """The mistake in one step is below a rounding of x, or about one, so most are within the heavy ball's bound."""
    M = np.zeros(10, "float32")

    def step(x, _, a, y):
        M[:] = 0.999 * M + 2 * (a @ x - y) * a
        return x - factor * 1e-7 * M

    assert free_run(step, "float32", N=10, T=4000, eta=1e-7, momentum=0.999).verdict == "fail"


@pytest.mark.parametrize(("s", "verdict"), [(-0.414, "pass"), (-0.2, "fail")])
def test_a_log1p_that_is_200_roundings_off_passes_only_where_xla_is(s, verdict):
    a, y, x = np.array([s, 1.0]), -0.25, np.array([1.0, 0.0])
    G = 2 * (np.log1p(s) * (1 + 200 * 2.0**-53) - y) / (1 + s) * a
    case = {"model": {"kind": "single-index", "activation": "log1p(s)"}, "dimension": 2, "step_size": 0.25}
    log = np.array([x, unit(x - 0.25 * tangent(x, G))])
    assert sgdref.verify(case, log, samples=a[None], labels=np.array([y]), diagnosis=False).verdict == verdict


def test_clipping_has_a_finite_bound_however_rough_the_norm_is():
    rng = np.random.default_rng(0)
    A, Y = rng.standard_normal((10, 16, 20), "float32"), rng.standard_normal((10, 16), "float32")
    states = [rng.standard_normal((20, 128), "float32") / 4]
    for a, y in zip(rounded(A, 8), Y, strict=True):
        h = rounded(np.tanh(a @ rounded(states[-1], 8)), 8)
        G = a.T @ rounded((h.sum(axis=1) - y)[:, None] * (1 - h * h), 8) / 8
        states.append(states[-1] - 0.05 * min(1, 1 / np.linalg.norm(G)) * G)
    model = {"kind": "network", "width": 128, "activation": "tanh", "second_layer": 1}
    case = {
        "model": model,
        "space": "euclidean",
        "dimension": 20,
        "step_size": 0.05,
        "update": {"batch": 16, "clip": 1},
    }
    result = sgdref.verify(case, np.array(states), samples=A, labels=Y, precision="amp-bfloat16", diagnosis=False)
    assert "no finite bound" not in result.json["reason"]
    assert result.verdict != "fail"


@pytest.mark.parametrize("at_zero", [0, 0.01, 1])
def test_checkpoints_from_a_start_at_a_kink_do_not_fail(at_zero):
    rng = np.random.default_rng(2)
    A, Y = rng.standard_normal((20, 6)), rng.standard_normal(20)
    states = [np.zeros(6)]
    for a, y in zip(A, Y, strict=True):
        s = a @ states[-1]
        slope = 1 if s > 0 else 0.01 if s < 0 else at_zero
        states.append(states[-1] - 0.1 * (slope * s - y) * slope * a)
    model = {"kind": "single-index", "activation": {"leaky-relu": 0.01}}
    case = {"model": model, "space": "euclidean", "dimension": 6, "step_size": 0.05}
    result = sgdref.verify(case, np.array(states[::5]), samples=A, labels=Y, every=5, diagnosis=False)
    assert result.verdict == "undecided"


@pytest.mark.parametrize(("first_move", "verdict"), [(0, "pass"), (1e-9, "fail")])
def test_sinc_has_the_slope_zero_at_zero(first_move, verdict):
    A, x = np.array([[0.0, 2.0], [0.5, 1.0]]), np.array([1.0, 0.0])
    y = x + [0, first_move]
    s = A[1] @ y
    G = 2 * (np.sin(s) / s - 0.25) * (np.cos(s) - np.sin(s) / s) / s * A[1]
    case = {"model": {"kind": "single-index", "activation": "sinc(s)"}, "space": "euclidean", "dimension": 2}
    log = np.array([x, y, y - 0.1 * G])
    assert sgdref.verify(case | {"step_size": 0.1}, log, samples=A, labels=np.full(2, 0.25)).verdict == verdict
