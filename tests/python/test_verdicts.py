"""No wrong pass and no wrong fail: at real sizes, for unusual right programs, and in mixed precision."""

import random

import numpy as np
import pytest
import sgdref
from cli import refused, succeed, verify
from cli import sgdref as command
from own_data import Index, Spikes, rounded, tangent, times_inverse_root

both_precisions = pytest.mark.parametrize("dtype", ["float32", "float64"])

KERNEL_BUGS = {
    "a dot product without its last 3 terms": (16387, {"dot": lambda a, x: a[:-3] @ x[:-3]}),
    "TF32 products": (1000, {"dot": lambda a, x: rounded(a, 11) @ rounded(x, 11)}),
    "bfloat16 products": (5000, {"dot": lambda a, x: rounded(a, 8) @ rounded(x, 8)}),
    "a 12-bit reciprocal root": (4096, {"retract": lambda z: z * rounded(1 / np.sqrt(z @ z), 12)}),
    "a step 10% short": (16387, {"scale": 0.9}),
    "half the step": (65536, {"scale": 0.5}),
}


@pytest.mark.parametrize("bug", KERNEL_BUGS)
def test_kernel_bugs_fail_in_float(bug):
    N, change = KERNEL_BUGS[bug]
    p = Index("square", N, 32, 0.02, "float32")
    assert p.verify(p.run()).verdict == "pass"
    assert p.verify(p.run(**change), diagnosis=False).verdict == "fail"


@pytest.mark.parametrize("activation", ["square", "tanh"])
@pytest.mark.parametrize(("N", "error"), [(1000, 1e-4), (65536, 1e-3)])
def test_what_float_sees(activation, N, error):
    p = Index(activation, N, 64, 0.02, "float32")
    assert p.verify(p.run(), must_see=error).verdict == "pass"
    assert p.verify(p.run(scale=1 + 2 * error), diagnosis=False).verdict == "fail"


def test_the_worst_case_bound_is_there_on_request():
    p = Index("square", 65536, 16, 0.02, "float32")
    sharp, proved = p.verify(p.run(scale=0.99), diagnosis=False), p.verify(p.run(scale=0.99), bound="worst-case")
    assert (sharp.verdict, sharp["bound"]) == ("fail", "sharp")
    assert "measured" in sharp.text and "--bound worst-case would allow" in sharp.text
    assert proved.verdict != "fail" and proved["bound"] == "worst-case"


def test_the_sharp_bound_on_the_stiefel_manifold():
    p = Spikes(N=512, r=2, T=4, eta=1e-4, dtype="float32")
    sharp, proved = p.verify(p.run()), p.verify(p.run(), bound="worst-case")
    # Nu against 4√N·u is a factor 5.6.
    assert sharp["smallest_step_error"] < proved["smallest_step_error"] / 5.6


def by_svd(z):
    left, _, right = np.linalg.svd(z[:, None], full_matrices=False)
    return (left @ right)[:, 0]


def by_householder(z):
    q, r = np.linalg.qr(z[:, None])
    return q[:, 0] * np.sign(r[0, 0])


@both_precisions
@pytest.mark.parametrize("retract", [by_svd, by_householder])
@pytest.mark.parametrize("batch", [False, True])
def test_normalising_by_a_reflection(retract, batch, dtype):
    p = Index(N=1000, T=100, dtype=dtype)
    X = p.run(retract=retract)
    if batch:  # each sample twice is the same step, and takes the general judge
        p.case["update"] = {"batch": 2}
        p.inputs |= {name: np.repeat(p.inputs[name], 2, axis=0) for name in ("samples", "labels")}
    assert p.verify(X).verdict == "pass"


@both_precisions
@pytest.mark.parametrize("block", [16, 64])
@pytest.mark.parametrize("free", [False, True])
def test_steps_blocked_through_the_gram_matrix(block, free, dtype):
    p = Index("square", 2048, 128, 0.02, dtype)
    p.case |= {"space": "euclidean"} if free else {}
    states, one = [p.start.astype(dtype)], p.real(1)
    for A, Y in zip(p.A.reshape(-1, block, 2048), p.Y.reshape(-1, block), strict=True):
        x, K = states[-1], A @ A.T  # each state of the block is αx + βᵀA
        s0, alpha, beta, square = A @ x, one, np.zeros(block, dtype), x @ x
        for j, y in enumerate(Y):
            s = alpha * s0[j] + K[j] @ beta
            c = -p.eta * p.slope(s, y)
            k = one if free else 1 - c * s
            length, square = one if free else np.sqrt(k * k * square + 2 * k * c * s + c * c * K[j, j]), one
            alpha, beta = alpha * k / length, (beta * k + c * np.eye(block, dtype=dtype)[j]) / length
            states.append(alpha * x + beta @ A)
    assert p.verify(np.array(states)).verdict == "pass"


def test_tanh_from_exponentials_on_small_data():
    def slope(s, y):
        t = (np.exp(2 * s) - 1) / (np.exp(2 * s) + 1)
        return 2 * (t - y) * (1 - t * t)

    p = Index(N=8, T=200, delta=3000, scale=0.01)
    assert p.verify(p.run(slope=slope)).verdict == "pass"


def test_softplus_that_is_linear_above_20():
    p = Index("softplus", 32, 300, 32e-5, scale=8)
    assert p.verify(p.run(slope=lambda s, y: 2 * (s - y) if s > 20 else p.slope(s, y))).verdict == "pass"


@both_precisions
@pytest.mark.parametrize("N", [3, 40, 500])
def test_the_matrix_form_of_phase_retrieval(N, dtype):
    def gradient(x, a, y):
        Ax = np.outer(a, a) @ x
        return 4 * (x @ Ax - y) * Ax

    p = Index("square", N, 200, 0.02, dtype)
    assert p.verify(p.run(gradient=gradient)).verdict == "pass"


def test_a_projection_that_divides_by_the_norm_from_a_float_start():
    p = Index()
    p.start = p.inputs["start"] = p.start.astype("float32").astype(float)
    assert p.verify(p.run(project=lambda x, G: G - (G @ x) / (x @ x) * x)).verdict == "pass"


def test_a_run_cannot_widen_its_own_bound():
    p = Spikes(N=8, r=8, T=200, eta=0.1, retraction="polar-tangent")
    X = p.run(retract=lambda X, U: times_inverse_root(X + U, np.eye(8) + U.T @ U))
    drifted = next(t for t, x in enumerate(X) if np.linalg.norm(x.T @ x - np.eye(8)) > 0.3)
    assert sgdref.verify(p.case | {"steps": drifted}, X[: drifted + 1], **p.inputs).verdict == "pass"
    X[drifted:] = X[drifted]
    verdict = p.verify(X)
    assert verdict.verdict == "undecided" and "drifted" in verdict["reason"]


def test_spot_checks_must_start_on_the_manifold():
    p, t = Index(retraction="polar-tangent"), np.arange(10, 100, 10)
    for radius, verdict in (1, "pass"), (3, "fail"):
        x = radius * p.run()[t]
        U = np.array(
            [-p.eta * tangent(v, p.slope(a @ v, y) * a) for v, a, y in zip(x, p.A[t], p.Y[t], strict=True)]
        )
        assert p.verify(x, step=t, x_next=(x + U) / np.sqrt(1 + (U * U).sum(1))[:, None]).verdict == verdict


@pytest.mark.parametrize("every", [1, 5])
def test_a_log_that_stops_early(every):
    p = Index(T=500)
    t = np.arange(0, 11, every)
    verdict = p.verify(p.run()[t], step=t)
    assert verdict.verdict == "undecided" and verdict["last_step"] == 10
    assert "step 10 of the case's 500" in verdict.text.splitlines()[0]
    assert p.verify(p.run()[t], step=t, complete=True).first_bad_step == 11
    assert p.verify(p.run(), complete=True)


def test_a_pass_that_must_see_more_is_undecided():
    p = Index(dtype="float32")
    verdict = p.verify(p.run(), must_see=1e-9)
    assert verdict.verdict == "undecided" and "1e-09" in verdict["reason"]


@pytest.mark.parametrize("name", ["golden", "run"])
def test_a_folder_keeps_the_type_of_its_inputs(name, tmp_path):
    p = Index(N=16, T=20)
    p.inputs["samples"] = p.A * (1 + 1e-9)
    succeed(name, p.folder(tmp_path / "own"), "--out", out := tmp_path / "out")
    assert np.array_equal(np.load(out / "samples.npy"), p.inputs["samples"])
    assert np.load(out / "labels.npy").dtype == np.float32
    assert verify(out, out / "x.npy")["verdict"] == "pass"


def test_langevin_with_a_scheduled_step_of_zero():
    case = {"model": {"kind": "spiked-tensor", "order": 2, "snr": 1}, "dimension": 6, "steps": 3, "step_size": 0.01}
    case["dynamics"], eta = {"kind": "langevin", "samples": 10, "beta": 50}, np.array([0.01, 0, 0.01])
    X = sgdref.golden(case, step_size=eta).x
    assert np.array_equal(X[1], X[2]) and sgdref.verify(case, X, step_size=eta)


def test_half_has_its_subnormals():
    case = {"model": {"kind": "single-index", "activation": "square"}, "dimension": 1024, "steps": 50, "delta": 0.2}
    X = sgdref.run(case, "half+float").x
    assert sgdref.verify(case, X, precision="half+float")
    X[1:] *= 1.05
    assert sgdref.verify(case, X, precision="half+float").verdict == "fail"


MIXED = ["amp-bfloat16", "amp-half", "gpu-tf32", "float:fast-math", "amp-half:fast-math"]
MODELS = [
    {"kind": "single-index", "activation": "tanh"},
    {"kind": "glm", "family": "poisson"},
    {"kind": "multi-spike", "order": 2, "snrs": [2, 1]},
]


@pytest.mark.parametrize("precision", MIXED)
@pytest.mark.parametrize("model", MODELS, ids=lambda model: model["kind"])
@pytest.mark.parametrize("update", [{}, {"batch": 20}], ids=str)
def test_mixed_runs_pass_as_what_they_are(precision, model, update):
    case = {"model": model, "dimension": 48, "steps": 24, "delta": 0.1, "update": update}
    run = sgdref.run(case, precision)
    assert run.summary["precision"] == precision and np.array_equal(run.x, run.x.astype("float32"))
    assert not np.array_equal(run.x, sgdref.run(case, "float").x) or "snrs" in model and "fast" in precision
    assert sgdref.verify(case, run.x, precision=precision)
    assert sgdref.verify(case, run.x[::4], precision=precision, every=4).verdict != "fail"
    if precision != "float:fast-math" or model.get("activation") == "tanh":
        assert sgdref.verify(case, run.x, precision="float", diagnosis=False).verdict == "fail"


@pytest.mark.parametrize("how", [np.rint, np.trunc])
def test_products_in_tf32(how):
    p = Index("square", 4096, 32, 0.02, "float32")
    X = p.run(dot=lambda a, x: rounded(a, 11, how) @ rounded(x, 11, how))
    assert p.verify(X, precision="gpu-tf32", must_see=0.1)


def test_autocast_sees_a_quarter():
    def gradient(x, a, y):
        a = rounded(a, 8)
        s = rounded(a @ rounded(x, 8), 8)
        return rounded(rounded(rounded(2 * (rounded(s * s, 8) - y), 8) * 2 * s, 8) * a, 8)

    p = Index("square", 4096, 64, 0.02, "float32")
    assert p.verify(p.run(gradient=gradient), precision="amp-bfloat16", must_see=0.25)
    assert p.verify(p.run(gradient=gradient, scale=0.7), precision="amp-bfloat16").verdict == "fail"


@pytest.mark.parametrize(("name", "largest"), [("ocp-e2m1", 6), ("ocp-e2m3", 7.5), ("ocp-e3m2", 28)])
def test_the_ocp_formats_saturate(name, largest):
    case = {"model": {"kind": "online-pca", "snr": 1}, "dimension": 2, "steps": 1, "step_size": 1e-9}
    case |= {"space": "euclidean", "start": {"x": [1000, 0]}}
    assert sgdref.run(case, name).x[0, 0] == largest


@pytest.mark.parametrize(("descr", "name", "exponent_bits"), [("<V1", "e4m3", 4), ("<f1", "e5m2", 5)])
def test_arrays_of_one_byte(descr, name, exponent_bits, tmp_path):
    p = Index(N=4, T=12, delta=4)
    succeed("run", p.folder(tmp_path / "own"), "--precision", f"{name}+float", "--out", out := tmp_path / "out")
    # The positive values rise with their bit patterns.
    k, fraction_bits = np.arange(120), 7 - exponent_bits
    exponent, fraction = k >> fraction_bits, k % 2**fraction_bits / 2**fraction_bits
    values = (fraction + (exponent > 0)) * 2.0 ** (np.maximum(exponent, 1) + 1 - 2 ** (exponent_bits - 1))
    X = np.load(out / "x.npy")
    with (file := tmp_path / "x.npy").open("wb") as stream:
        np.lib.format.write_array_header_1_0(stream, {"descr": descr, "fortran_order": False, "shape": X.shape})
        stream.write((np.searchsorted(values, abs(X)) + 128 * (X < 0)).astype("u1").tobytes())
    assert verify(out, file, "--precision", f"{name}+float") == verify(out, out)
    if descr == "<V1":
        refused(command("verify", out, file), "--precision e4m3")


MISTAKES = {
    "frozen": {"scale": 0},
    "sign": {"scale": -1},
    "step-scale": {"scale": 0.5},
    "no-projection": {"project": lambda x, G: G},
    "no-normalisation": {"retract": lambda z: z},
    "norm-epsilon": {"retract": lambda z: z / (np.linalg.norm(z) + z.dtype.type(1e-8))},
    "sample-offset": {"shift": 1},
    "dropped-coordinates": {"dot": lambda a, x: a[:-1] @ x[:-1]},
    "chain-rule": {"slope": lambda s, y: 2 * (np.tanh(s) - y)},
    "activation": {"slope": lambda s, y: 2 * (s - y)},
    "loss": {"slope": lambda s, y: -y * (1 - np.tanh(s) ** 2)},
}


@pytest.mark.parametrize("seed", range(40))
def test_a_mistake_fails_or_is_listed(seed):
    rng = random.Random(seed)
    N, dtype = round(4 * 1000 ** rng.random()), rng.choice(["float32", "float32", "float64"])
    precision = rng.choice([None, None, "gpu-tf32", "amp-bfloat16"]) if dtype == "float32" else None
    p, every = Index(N=N, T=24, delta=10 ** rng.uniform(-4, 0), dtype=dtype, seed=seed), rng.choice([1, 1, 4])
    right = p.verify(p.run()[::every], every=every, precision=precision)
    assert right.verdict != "fail"
    for name, change in MISTAKES.items():
        wrong = p.verify(p.run(**change)[::every], every=every, precision=precision, diagnosis=False)
        assert wrong.verdict == "fail" or name in right.blind_to, (name, right, wrong)


@pytest.mark.parametrize("every", [1, 4])
def test_a_mistake_that_would_fail_is_not_listed(every):
    p = Index()
    assert p.verify(p.run()[::every], every=every).blind_to == []


def test_the_law_lists_what_it_cannot_see():
    case = {
        "model": {"kind": "single-index", "activation": "square"},
        "dimension": 32,
        "steps": 2000,
        "delta": 0.02,
    }
    overlaps = np.stack([sgdref.run(case | {"seed": seed}).overlap for seed in range(4)], axis=1)
    verdict = sgdref.verify(case, overlaps, law=True)
    assert verdict and {"sample-offset", "norm-epsilon"} <= set(verdict.blind_to)
    assert not {"sign", "frozen", "no-normalisation", "delta-for-eta"} & set(verdict.blind_to)


@pytest.mark.parametrize("every", [1, 4])
def test_a_fail_without_its_diagnosis(every):
    p = Index()
    log = p.run(scale=0.5)[::every]
    full, bare = p.verify(log, every=every), p.verify(log, every=every, diagnosis=False)
    assert full.diagnosis and (bare.diagnosis, bare.observed, bare.passes_with) == ([], [], None)
    assert (bare.verdict, bare["failure"]) == ("fail", full["failure"])
    assert "no explanation was sought" in bare.text and "no known mistake" not in bare.text


def test_a_missing_root_is_listed_although_a_missing_normalisation_would_drift():
    """In three bits the length has a wide bound. A state that is never normalised outgrows it; this one swings."""
    rng = np.random.default_rng(0)
    A, y = rounded(rng.standard_normal((64, 1000)), 3), rng.standard_normal(64)
    states = [rounded(np.full(1000, 1000**-0.5), 3)]
    for a, label in zip(A, y, strict=True):
        x = states[-1]
        z = x + 0.01 * label * (a - (a @ x) * x)
        states.append(rounded(z / (z @ z), 3))
    model = {"kind": "single-index", "activation": "identity", "loss": "correlation"}
    case = {"model": model, "dimension": 1000, "step_size": 0.01}
    verdict = sgdref.verify(case, states, samples=A, labels=y, precision="p3+float", diagnosis=False)
    assert verdict.verdict == "fail" or "no-normalisation" in verdict.blind_to
