"""`analyze` on drawn settings, against sampled runs: its law within the stated errors, and its best step."""

import math
import random

import numpy as np
import pytest
import sgdref

# Dvoretzky, Kiefer and Wolfowitz: n runs are further than `slack(n)` from their law with this probability at most.
# A law that is off by twice that, beyond its stated error, is rejected with at least one minus this probability.
FALSE_ALARM = 1e-5

SMOOTH = ["identity", "square", "tanh", "he3", "gelu", "sin(s)", "s + he2(s)/2"]
KINKED = ["relu", "abs", "min(max(s, -1), 1)", "relu(s - 0.5)", "s*abs(s)"]
JUMPING = ["s + sign(s)/2", "s*sign(relu(s - 0.5))", "tanh(s) - sign(s - 1)/4"]
LOSSES = ["squared", "squared", "half-squared", "correlation", "log(1 + (p - y)^2)", "abs(p - y)", "relu(1 - p*y)"]
LOSSES += ["max(p - y, 3*(y - p))", "min((p - y)^2, 1)", "relu(abs(p - y) - 0.25)"]


def slack(runs):
    return math.sqrt(math.log(2 / FALSE_ALARM) / (2 * runs))


def drawn_model(dice):
    if dice.random() < 0.6:
        model = {"kind": "single-index", "activation": dice.choice(SMOOTH + KINKED + JUMPING)}
        model |= {"loss": dice.choice(LOSSES), "noise": dice.choice([0, 0, 0.05, 0.5])}
        if dice.random() < 0.3:
            model["teacher"] = dice.choice([*SMOOTH, *KINKED, *JUMPING, "sign(s)"])
        return model | ({"input_scale": 0.5} if dice.random() < 0.1 else {})
    return dice.choice(
        [
            {"kind": "glm", "family": dice.choice(["linear", "logistic", "poisson"])},
            {"kind": "linear-regression", "noise": dice.choice([0, 0.1, 1])},
            {"kind": "online-pca", "snr": dice.choice([0.05, 1, 5])},
            {"kind": "mixture", "weight": dice.choice([0.5, 0.75])},
            {"kind": "spiked-tensor", "order": dice.randint(1, 3), "snr": dice.choice([1, 4])},
            {"kind": "tensor-tensor", "orders": [dice.randint(1, 2), 3], "snrs": [0.5, 1]},
        ]
    )


def drawn_setting(seed):
    """A case and a level. δ is from a hundredth to five times what the noiseless flow allows."""
    dice = random.Random(seed)
    level = dice.choice([0.05, 0.3, 0.5, 0.5, 0.8, 0.9, 0.99, 0.9999])
    overlap = dice.choice([-0.99, -0.5, -0.1, 0, 0.2 * level, 0.95 * level])
    case = {"model": drawn_model(dice), "dimension": dice.choice([2, 3, 5, 8, 16, 16, 40, 100, 400, 3000])}
    case["update"] = {"batch": dice.choice([1, 1, 1, 2, 7, 64, 300])}
    usable = float(sgdref.analyze(case, best_delta=False).get("largest_delta") or 0) or 0.1
    case["start"] = dice.choice(["positive", "uniform", {"overlap": overlap}, {"overlap": overlap}])
    case["update"]["gradient"] = dice.choice(["riemannian", "riemannian", "euclidean"])
    case["delta"] = min(usable, case["dimension"]) * 10 ** dice.uniform(-2, 0.7)
    return case, level


def sampled_times(case, level, steps, work, full):
    """The times of as many runs as that many samples allow, infinite past the steps that are returned too."""
    model = case["model"]
    order = max(model.get("orders", [model.get("order", 0)]))
    batch = case.get("update", {}).get("batch", 1)
    cost = batch * (10 + case["dimension"] ** max(order, 1) / 4) if full else 1 if order else batch
    steps = int(max(min(steps, work / cost / 500), 1))
    runs = int(np.clip(work / cost / steps, 100, 20_000))
    rows = sgdref.sweep(case | {"steps": steps}, runs=runs, until=level, full=full, threads=1)["results"]
    return np.array([row["steps"] if row["status"] == "reached" else np.inf for row in rows]), steps


def excess(law, times, steps):
    """How far the runs' distribution function is from the deciles, beyond their errors."""
    worst = 0.0
    for k, (value, error) in enumerate(zip(law["deciles"], law["errors"]["deciles"], strict=True), 1):
        earliest = float(value) - float(error) if value else float(law["horizon"])
        worst = max(worst, np.mean(times < earliest) - k / 10)
        if value and float(value) + float(error) <= steps:
            worst = max(worst, k / 10 - np.mean(times <= float(value) + float(error)))
    return worst


def steps_that_span(law):
    return 1 + 1.5 * float(law["q90"] or math.inf)


def seeds(count, quick):
    """Those that are not among the quickest are long."""
    return [pytest.param(seed, marks=[] if seed in quick else [pytest.mark.long]) for seed in range(count)]


@pytest.mark.parametrize("seed", seeds(100, quick=[7, 15, 38]))
def test_the_law_is_that_of_sampled_runs(seed):
    case, level = drawn_setting(seed)
    answer = sgdref.analyze(case, until=level, best_delta=False)
    law = answer["hitting_time"]
    if law is None:
        # Where short runs would give the answer, there is no excuse.
        assert "too long to sample" in answer["no_law_because"]
        assert np.mean(np.isfinite(sampled_times(case, level, 10_000, 5e6, full=False)[0])) < 0.9
        return
    for full in [False, True] if case["dimension"] <= 16 else [False]:
        times, steps = sampled_times(case, level, steps_that_span(law), 2e7, full)
        assert excess(law, times, steps) < slack(len(times)), (case, level, law)


@pytest.mark.long
def test_a_law_for_a_fifth_more_step_is_rejected():
    case = {"model": {"kind": "linear-regression"}, "dimension": 40, "delta": 0.1, "update": {"batch": 2}}
    times, steps = sampled_times(case, 0.9, 1000, 5e6, full=False)
    right, wrong = (sgdref.analyze(case | {"delta": d}, until=0.9, best_delta=False) for d in (0.1, 0.12))
    assert (
        excess(right["hitting_time"], times, steps)
        < slack(len(times))
        < excess(wrong["hitting_time"], times, steps)
    )


@pytest.mark.long
@pytest.mark.parametrize("seed", range(12))
def test_runs_at_the_best_step_end_recovered(seed):
    case, level = drawn_setting(1000 + seed)
    case = {key: value for key, value in case.items() if key != "delta"} | {"dimension": min(case["dimension"], 40)}
    best = sgdref.analyze(case, until=level)
    if best["best_delta"] is None:
        assert best["no_best_delta_because"]
        return
    case["delta"] = float(best["best_delta"])
    assert sgdref.analyze(case, until=level, best_delta=False)["hitting_time"]["median"] == best["best_median"]
    steps = 12 * max(int(float(best["best_median"])), 1)
    runs = min(int(3e7 / steps / case["update"]["batch"]), 4000)
    if runs < 100:
        pytest.skip("runs are too long to sample")
    arrived, ended = (
        sgdref.sweep(case | {"steps": steps}, runs=runs, until=level, final=final, threads=1)["success_rates"][0]
        for final in (False, True)
    )
    # The share 0.9 is that of a grid. Hoeffding's bound for its estimate is `slack` too.
    assert arrived > 0.5 - slack(runs) and ended / arrived > 0.9 - slack(arrived * runs), (case, level)
