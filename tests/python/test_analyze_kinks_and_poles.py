"""`analyze` where a formula jumps or has a kink, near a pole, from a negative start and for batches."""

import math
import signal
import time

import numpy as np
import pytest
import sgdref
from cli import refused, succeed, write_case
from cli import sgdref as command
from test_drawn_laws import excess, sampled_times, slack, steps_that_span

RUNS = 3000


def index(activation, **more):
    return {"kind": "single-index", "activation": activation, **more}


def long(*values):
    return pytest.param(*values, marks=pytest.mark.long)


def numpy_times(g, case, level, steps):
    """Plain SGD with θ = e₁ and the gradient g(a·x, a·θ, ε) a."""
    rng, N, m = np.random.default_rng(0), case["dimension"], case["start"]["overlap"]
    x = np.zeros((RUNS, N))
    x[:, :2] = m, math.sqrt(1 - m * m)
    times = []
    for t in range(1, steps + 1):
        a = rng.standard_normal((case["update"]["batch"], *x.shape))
        G = (g((a * x).sum(2), a[..., 0], rng.standard_normal(a.shape[:2]))[..., None] * a).mean(0)
        x = x - case["delta"] / N * (G - (G * x).sum(1, keepdims=True) * x)
        x /= np.linalg.norm(x, axis=1, keepdims=True)
        times += [t] * np.sum(x[:, 0] >= level)
        x = x[x[:, 0] < level]
    return np.r_[times, np.full(len(x), np.inf)]


@pytest.mark.parametrize(
    "model, g, delta, batch, m0, level",
    [
        long(
            index("s + 2*sign(s)", teacher="tanh"),
            lambda s, t, _: 2 * (s + 2 * np.sign(s) - np.tanh(t)),
            0.05,
            1,
            0,
            0.6,
        ),
        long(index("relu", teacher="sign(s)"), lambda s, t, _: 2 * (s - np.sign(t)) * (s > 0), 0.1, 1, -0.9, 0.9),
        long(
            index("identity", loss="abs(p - y)", noise=0.25),
            lambda s, t, e: np.sign(s - t - e / 4),
            0.2,
            1,
            0,
            0.95,
        ),
        (index("identity"), lambda s, t, _: 2 * (s - t), 0.2, 1, -0.999, 0.999999),
        (index("identity", noise=4), lambda s, t, e: 2 * (s - t - 4 * e), 1, 6, 0, 0.9),
    ],
    ids=["student jumps", "teacher jumps", "loss has a kink", "pole to pole", "noise carries a batch"],
)
def test_the_law_is_that_of_numpys_runs(model, g, delta, batch, m0, level):
    case = {"model": model, "dimension": 8, "delta": delta, "update": {"batch": batch}, "start": {"overlap": m0}}
    law = sgdref.analyze(case, until=level, best_delta=False)["hitting_time"]
    assert float(law["errors"]["median"]) <= 1 + 0.05 * float(law["median"])
    steps = int(steps_that_span(law))
    assert excess(law, numpy_times(g, case, level, steps), steps) < slack(RUNS)


@pytest.mark.parametrize("loss", ["squared", long("(p - y)^2")])
def test_the_gradient_does_not_feel_the_students_jump(loss):
    """With g = 2(s + sign s − t), φ' = −2 and V(0) = E g² = 4(3 + 2√(2/π)). The loss itself has the jump."""
    case = {"model": index("s + sign(s)", teacher="identity", loss=loss), "dimension": 10**9, "delta": 1e-6}
    answer = sgdref.analyze(case | {"start": {"overlap": 0}}, at=0.5, best_delta=False)
    r = math.sqrt(2 / math.pi)
    V = 4 * (3 + 2 * r - (1 + r))  # at m = ½
    found = [float(answer[key]) for key in ("leading_derivative", "steps_to_half", "largest_delta")]
    assert found == pytest.approx([-2, math.atanh(0.5) / 2 * 1e15, 6 / V], rel=1e-4)
    assert float(answer["population_loss"][0]) == pytest.approx(V / 4, rel=1e-5)


@pytest.mark.long
def test_a_jump_changes_no_exponent():
    assert sgdref.analyze({"model": index("sign(s)", teacher="identity")})["outcome"] == "flat"
    assert sgdref.analyze({"model": index("he2(s) + sign(s)", teacher="s + he2(s)")})["information_exponent"] == 2


@pytest.mark.parametrize("sigma", [0, long(0.5)])
def test_the_absolute_loss_has_its_closed_form(sigma):
    """φ = √(2/π)·√(2 − 2m + σ²), and the flow's time is ∫dm/(−φ'(1 − m²)). About three digits are promised."""
    case = {"model": index("identity", loss="abs(p - y)", noise=sigma), "dimension": 10**9, "delta": 1e-6}
    answer = sgdref.analyze(case | {"start": {"overlap": 0}}, until=0.9, best_delta=False)
    m = (np.arange(10**4) + 0.5) * 0.9e-4
    steps = 0.9e15 * np.mean(np.sqrt((2 - 2 * m + sigma**2) * math.pi / 2) / (1 - m * m))
    law = answer["hitting_time"]
    assert (answer["information_exponent"], answer["outcome"]) == (1, "strong-recovery")
    assert float(answer["steps_to_nine_tenths"]) == pytest.approx(steps, rel=5e-3)
    assert abs(float(law["median"]) - steps) < float(law["errors"]["median"]) < 0.03 * steps
    assert (float(answer["largest_stable_delta"]) == 0) == (sigma == 0)


def test_a_gradient_without_a_mean_is_not_called_flat():
    with pytest.raises(ValueError, match="grows so fast"):
        sgdref.analyze({"model": index("exp(s^2)", loss="abs(p - y)")})


def test_the_flow_from_a_negative_start():
    """For a linear student dm/dτ = 2(1 − m²). With He₂ added, −θ attracts all that starts below m = −¼."""
    case = {"model": index("identity"), "dimension": 10**9, "delta": 1e-6, "start": {"overlap": -0.5}}
    answer = sgdref.analyze(case, best_delta=False)
    assert float(answer["steps_to_half"]) == pytest.approx(math.atanh(0.5) * 1e15, rel=1e-4)
    trapped = sgdref.analyze(case | {"model": index("s + he2(s)")}, best_delta=False)
    assert float(trapped["plateau_overlap"]) < -0.99 and float(trapped["largest_delta"]) == 0
    assert trapped["steps_to_half"] is None and trapped["hitting_time"]["median"] is None


def test_the_best_step_stops_short_of_those_that_only_wander_through_the_level():
    case = {"model": {"kind": "spiked-tensor", "order": 1, "snr": 1}, "dimension": 20, "start": {"overlap": 0}}
    best = sgdref.analyze(case)

    def ended(delta):
        return sgdref.sweep(case | {"delta": delta, "steps": 500}, runs=RUNS, final=True)["success_rates"][0]

    delta = float(best["best_delta"])
    assert abs(ended(delta) - 0.9) < slack(RUNS) and ended(2 * delta) < 0.9 - slack(RUNS)
    assert sgdref.hitting_law(case | {"delta": 2 * delta}).median < float(best["best_median"])
    assert sgdref.hitting_law(case | {"delta": delta}).median == float(best["best_median"])


@pytest.mark.long
def test_a_large_batch_at_a_long_step():
    case = {"model": index("square"), "dimension": 50, "delta": 4, "update": {"batch": 200}}
    law = sgdref.analyze(case, until=0.9, best_delta=False)["hitting_time"]
    times, steps = sampled_times(case, 0.9, steps_that_span(law), 2e7, full=False)
    assert excess(law, times, steps) < slack(len(times))


def test_ctrl_c_ends_an_analysis():
    """The signal comes after a tenth of a second of work. The call would go on for many seconds."""
    previous = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)
        started = time.process_time()
        with pytest.raises(KeyboardInterrupt):
            sgdref.analyze({"model": index("relu(s - 0.5)")}, at=[0.999] * 50)
        assert time.process_time() - started < 1.1
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


@pytest.mark.parametrize("base, n", [("s", 65), ("s", 100), ("relu(s)", 80), ("abs(s)", 70.5), ("(s - 9)", -67)])
def test_a_large_power_takes_any_base_that_a_small_one_does(base, n):
    """Each step against NumPy's. Some dozens of roundings of 10⁻¹⁶ are amplified by about n·log|s|."""
    b, slope = {
        "s": (lambda s: s, lambda s: 1),
        "relu(s)": (lambda s: max(s, 0), lambda s: s > 0),
        "abs(s)": (abs, np.sign),
        "(s - 9)": (lambda s: s - 9, lambda s: 1),
    }[base]
    scale = 9.0**67 if n < 0 else 1
    model = index(f"tanh({scale}*{base}^{n})", teacher="identity", loss="correlation")
    run = sgdref.run({"model": model, "dimension": 4, "steps": 300, "step_size": 0.01}, samples=True)
    moved = 0
    for x, after, a, y in zip(run.x, run.x[1:], run.samples, run.labels, strict=False):
        s = a @ x
        G = -y * (1 - np.tanh(scale * b(s) ** n) ** 2) * scale * n * b(s) ** (n - 1) * slope(s) * a
        z = x - 0.01 * (G - (G @ x) * x)
        assert after == pytest.approx(z / np.linalg.norm(z), abs=1e-10)
        moved += np.abs(after - x).max() > 1e-6 and (s < 0 or base == "relu(s)")
    assert moved > 0


@pytest.mark.parametrize("activation", ["s^0.3", "s^(1 + 1)"])
def test_a_power_is_not_refused_for_a_logarithm_that_nobody_wrote(activation, tmp_path):
    case = {"model": index(activation, teacher="identity"), "dimension": 4, "steps": 50, "step_size": 0.01}
    refused(command("run", write_case(case, tmp_path)), "base must be positive")
    succeed("run", write_case(case | {"model": index(activation.replace("s", "(2 + sin(s))"))}, tmp_path))


def test_a_stiff_flow_comes_to_rest_beside_the_equator(tmp_path):
    """The shrinkage holds m just above 0 at a huge rate. The page's curve must not take a million steps there."""
    case = {"model": index("s^3 + 990*s", teacher="tanh"), "dimension": 24, "steps": 40, "step_size": 0.004}
    path = write_case({**case, "seed": 3, "start": {"overlap": 0.3}}, tmp_path)
    began = time.monotonic()
    succeed("run", path, "--precision", "float", "--out", tmp_path / "run")
    assert time.monotonic() - began < 30
