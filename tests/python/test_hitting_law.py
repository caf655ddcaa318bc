"""The law of the hitting time, against sampled runs, closed forms and the noiseless flow."""

import json
import math

import numpy as np
import pytest
import sgdref
from cli import refused, succeed, write_case
from cli import sgdref as command

RUNS = 10_000
# Dvoretzky, Kiefer and Wolfowitz: a right law is this far from the runs' with a probability under 10⁻⁴. One that is
# off by 0.04 anywhere is rejected with a probability over 0.999.
KS_BOUND = math.sqrt(math.log(2e4) / (2 * RUNS))


def index(activation, **more):
    return {"kind": "single-index", "activation": activation, **more}


def tensor(order):
    return {"kind": "spiked-tensor", "order": order, "snr": 1}


# Each model, with a δ at which its steps are short.
MODELS = {
    "relu": (index("relu", noise=0.5), 0.3),
    "square": (index("square"), 0.02),
    "abs": (index("abs"), 0.2),
    "he3": (index("he3", noise=0.25), 0.003),
    "teacher": (index("tanh", teacher="erf", loss="correlation"), 0.5),
    "formula": (index("s*sigmoid(s)", loss="log(1 + (p - y)^2)", noise=0.25), 0.5),
    "linear": ({"kind": "glm", "family": "linear"}, 0.2),
    "logistic": ({"kind": "glm", "family": "logistic"}, 0.8),
    "poisson": ({"kind": "glm", "family": "poisson"}, 0.05),
    "regression": ({"kind": "linear-regression", "noise": 1}, 0.1),
    "pca": ({"kind": "online-pca", "snr": 1}, 0.2),
    "mixture": ({"kind": "mixture", "weight": 0.5}, 0.5),
    "uneven mixture": ({"kind": "mixture", "weight": 0.75}, 0.5),
    "vector": (tensor(1), 0.2),
    "matrix": (tensor(2), 0.1),
    "tensor": (tensor(3), 0.05),
    "two tensors": ({"kind": "tensor-tensor", "orders": [2, 3], "snrs": [0.5, 1]}, 0.05),
}


def distance(times, case, until=0.5):
    """Kolmogorov and Smirnov's, at 400 of the runs' times and the steps before them."""
    times = np.sort(times)
    at = np.r_[times[:: len(times) // 400], case["steps"]]
    at = np.unique(np.clip(np.r_[at, at - 1], 0, case["steps"]))
    law = sgdref.hitting_law(case, until=until, steps=at)
    return np.abs(np.searchsorted(times, at, "right") / len(times) - law.probability).max()


def chain_times(case, until=0.5):
    rows = sgdref.sweep(case, runs=RUNS, until=until)["results"]
    return [row["steps"] if row["status"] == "reached" else np.inf for row in rows]


@pytest.mark.parametrize(
    "N, longer", [(8, 20), *(pytest.param(*more, marks=pytest.mark.long) for more in [(8, 1), (48, 1), (48, 6)])]
)
@pytest.mark.parametrize("name", MODELS)
def test_every_gaussian_model_at_short_and_long_steps(name, N, longer):
    model, delta = MODELS[name]
    case = {"model": model, "dimension": N, "delta": longer * delta, "steps": 1000}
    assert distance(chain_times(case), case) < KS_BOUND


@pytest.mark.parametrize(
    "fields, until",
    [
        ({"dimension": 2, "start": "uniform"}, 0.9),
        ({"dimension": 3, "delta": 2}, 0.9),
        ({"update": {"gradient": "euclidean"}}, 0.5),
        ({"update": {"gradient": "euclidean"}, "delta": 8}, 0.5),
        ({"update": {"batch": 4}}, 0.5),
        ({"model": tensor(2), "update": {"batch": 50, "gradient": "euclidean"}, "delta": 3}, 0.8),
        ({"dimension": 1000, "start": {"overlap": 0.2}, "delta": 0.5, "steps": 3000}, 0.5),
        ({"dimension": 500, "model": tensor(2), "start": "uniform", "steps": 5000}, 0.5),
        ({"dimension": 300, "model": tensor(1), "delta": 1.5, "steps": 2000}, 0.55),
        (
            {"dimension": 2000, "model": index("he3"), "start": {"overlap": 0.4}, "delta": 0.005, "steps": 9000},
            0.45,
        ),
    ],
    ids=str,
)
def test_other_starts_levels_and_updates(fields, until):
    case = {"model": index("relu"), "dimension": 32, "delta": 0.2, "steps": 1000} | fields
    assert distance(chain_times(case, until), case, until) < KS_BOUND


def test_against_numpy_and_a_law_with_a_tenth_more_step():
    """Phase retrieval in full, with θ = e₁, on NumPy's generator."""
    case = {"model": index("square"), "dimension": 16, "delta": 0.02, "steps": 600}
    rng = np.random.default_rng(0)
    x, times = rng.standard_normal((RUNS, 16)), np.full(RUNS, np.inf)
    for t in range(601):
        x /= np.linalg.norm(x, axis=1, keepdims=True)
        times[np.isinf(times) & (np.abs(x[:, 0]) >= 0.5)] = t
        a = rng.standard_normal(x.shape)
        s = (a * x).sum(1, keepdims=True)
        x -= 0.02 / 16 * 4 * (s * s - a[:, :1] ** 2) * s * (a - s * x)
    assert distance(times, case) < KS_BOUND < distance(times, case | {"delta": 0.022})


def test_the_prototypes_deciles():
    """A separate program gave these for He₃ at N = 128, to about 1%."""
    deciles = sgdref.hitting_law({"model": index("he3"), "dimension": 128, "delta": 0.001}).deciles
    assert deciles[[0, 4, 8]] == pytest.approx([32_000, 137_800, 448_000], rel=0.02)


def test_it_meets_the_flow_from_a_warm_start():
    """For PCA, dm/dτ = 2m(1 − m²) − 2δm(1 + m²), so m² is logistic. The spread about it falls like 1/√N."""
    delta, a, b = 0.1, 1.8, 2.2
    tau = math.log(0.25 * (a - b * 0.04) / (0.04 * (a - b * 0.25))) / (2 * a)
    for N in 10**4, 10**8, 10**12:
        case = {"model": MODELS["pca"][0], "dimension": N, "delta": delta, "start": {"overlap": 0.2}}
        deciles = sgdref.hitting_law(case).deciles * delta / N / tau
        # The flow's time is integrated over cells of at most 10% of m, which errs by under 10⁻³.
        assert abs(deciles[4] - 1) < 1e-3 + 20 / N
        assert 1 < (deciles[8] - deciles[0]) * math.sqrt(N) < 10


@pytest.mark.parametrize("k", [3, 4])
def test_the_time_grows_like_n_to_the_k_minus_1(k):
    """At δ ∝ N^(1 − k/2), the law of T/N^(k − 1) has a limit."""
    scaled = []
    for N in 10**8, 10**12:
        case = {"model": tensor(k), "dimension": N, "delta": 0.5 * N ** (1 - k / 2)}
        scaled.append(sgdref.hitting_law(case).deciles / float(N) ** (k - 1))
    assert scaled[0] == pytest.approx(scaled[1], rel=0.01)


def test_a_level_just_past_the_plateau_is_not_reached():
    """At δ = 1.5 the flow of a spiked vector rests at m = ½, and at this N runs stay within 10⁻⁴ of it."""
    case = {"model": tensor(1), "dimension": 10**10, "delta": 1.5, "steps": 10**15}
    chances = [sgdref.hitting_law(case, until=until, steps=[10**15]).probability[0] for until in (0.499, 0.501)]
    assert chances == pytest.approx([1, 0], abs=1e-3)


HE3 = {"model": index("he3"), "dimension": 128, "delta": 0.001, "steps": 2_000_000}


def test_analyze_leads_with_the_law_and_the_best_step(tmp_path):
    text = succeed("analyze", write_case(HE3, tmp_path))
    assert "never" not in text and text.index("of runs arrive") < text.index("noiseless flow")
    answer = sgdref.analyze(HE3)
    law, best = answer["hitting_time"], float(answer["best_delta"])
    assert float(law["probability"]) > 0.99 and float(law["errors"]["median"]) < 0.01 * float(law["median"])
    assert answer["steps_to_half"] is None and best > float(answer["largest_delta"])
    medians = [sgdref.hitting_law(HE3 | {"delta": factor * best}).median for factor in (0.8, 1, 1.25)]
    assert medians[1] < min(medians[0], medians[2])


def test_the_best_step_of_a_spiked_vector():
    """For large N the median is the flow's time from m = 0, whose closed form is minimised here on a grid."""
    delta = np.linspace(0.5, 1.49, 10_000)
    high, low = (np.sqrt(delta**2 + 4) - delta) / 2, (-np.sqrt(delta**2 + 4) - delta) / 2
    steps = np.log((0.5 - low) * high / ((high - 0.5) * -low)) / (2 * (high - low)) / delta
    answer = sgdref.analyze({"model": tensor(1), "dimension": 10**10})
    assert abs(float(answer["best_delta"]) - delta[steps.argmin()]) < float(answer["best_delta_error"])


@pytest.mark.parametrize(
    "fields, cause",
    [
        ({"space": "euclidean"}, "free weights"),
        ({"model": {"kind": "online-pca", "snr": 1, "law": "laplace"}}, "not normal"),
        ({"model": {"kind": "multi-spike", "order": 3, "snrs": [2, 1]}}, "Stiefel"),
        ({"update": {"momentum": 0.9}}, "option beyond"),
        ({"update": {"batch": 100}, "delta": 10}, "does not settle"),
    ],
)
def test_a_case_without_a_law_says_why(fields, cause):
    answer = sgdref.analyze(HE3 | fields, best_delta=False)
    assert answer["hitting_time"] is None and cause in answer["no_law_because"]
    with pytest.raises(ValueError, match=cause):
        sgdref.hitting_law(HE3 | fields)


def test_a_level_out_of_range(tmp_path):
    refused(command("analyze", write_case(HE3, tmp_path), "--until", 1), "--until")


@pytest.mark.parametrize("delta", [20, 30, 40])
def test_a_large_batch_has_a_stability_limit(delta, tmp_path):
    """φ = 4(1 − m²), so the pole is stable for η < ¼. Beyond, the angle ψ swings to −ψ: tan 2ψ = 4η sin 2ψ."""
    case = {"model": index("square"), "dimension": 100, "delta": delta, "steps": 200, "start": {"overlap": 0.2}}
    case |= {"update": {"batch": 10**6}}
    answer = json.loads(succeed("analyze", write_case(case, tmp_path), "--json", "--no-best-delta"))
    assert float(answer["largest_stable_delta"]) == pytest.approx(25)
    swing = math.sqrt((1 + min(25 / delta, 1)) / 2)
    assert float(answer["plateau_overlap"]) == pytest.approx(
        swing, abs=1e-3
    )  # the batch's noise is 10⁻⁴ of the pull


@pytest.mark.parametrize(
    "fields",
    [
        {"update": {"gradient": "euclidean"}},
        {"update": {"batch": 3}},
        {"update": {"batch": 3}, "space": "euclidean"},
        {"model": MODELS["pca"][0], "space": "euclidean"},
        {"model": tensor(2), "update": {"gradient": "euclidean", "batch": 2}},
        {"model": tensor(3), "space": "euclidean"},
    ],
    ids=str,
)
def test_the_further_chains_have_the_law_of_full_runs(fields):
    """Three long steps. Each sample is within KS_BOUND of its law; half the step must be rejected."""
    case = {"model": index("tanh", noise=0.5), "dimension": 4, "step_size": 0.3, "steps": 3} | fields
    case |= {"start": {"overlap": 0.3}}

    def gap(a, b):
        both = np.r_[a, b]
        return np.abs(np.searchsorted(np.sort(a), both) - np.searchsorted(np.sort(b), both)).max() / RUNS

    chain, full = (sgdref.paths(case, runs=RUNS, full=full) for full in (False, True))
    slower = sgdref.paths(case | {"step_size": 0.15}, runs=RUNS)
    assert (chain.method, full.method) == ("chain", "full")
    right, wrong = (max(gap(paths.overlap[t], full.overlap[t]) for t in (1, 2, 3)) for paths in (chain, slower))
    assert right < 2 * KS_BOUND < wrong
