"""`--law` tests that its runs are independent. Each right log here fails with a probability of at most 0.001."""

import numpy as np
import pytest
import sgdref

N = 24
ACTIVATIONS = {"identity": (lambda s: s, np.ones_like, 0.01), "square": (np.square, lambda s: 2 * s, 0.001)}


def case_of(activation, steps):
    model = {"kind": "single-index", "activation": activation, "noise": 0.5}
    return {"model": model, "dimension": N, "steps": steps, "step_size": ACTIVATIONS[activation][2]}


def walkers(seed, streams, steps, activation="identity"):
    """Overlaps with θ = e₁, from starts of their own. Run j takes the samples and labels of streams[j]."""
    f, df, eta = ACTIVATIONS[activation]
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((len(streams), N))
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    log = [x[:, 0]]
    for _ in range(steps):
        a = rng.standard_normal(x.shape)[streams]
        s = (a * x).sum(axis=1, keepdims=True)
        y = f(a[:, :1]) + 0.5 * rng.standard_normal(s.shape)[streams]
        x = x - eta * 2 * (f(s) - y) * df(s) * (a - s * x)
        x /= np.linalg.norm(x, axis=1, keepdims=True)
        log.append(x[:, 0])
    return np.array(log)


def judge(log, activation="identity", **options):
    steps = len(log["m"] if isinstance(log, dict) else log) - 1
    return sgdref.verify(case_of(activation, steps), log, law=True, diagnosis=False, **options)


SHARING = {
    "all": ([0] * 8, 100),
    "two of eight": ([0, 1, 2, 3, 4, 5, 2, 7], 1000),
    "neighbours": ([j // 2 for j in range(200)], 10),
}


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("streams, steps", SHARING.values(), ids=SHARING)
def test_shared_samples_fail(streams, steps, activation):
    assert judge(walkers(0, streams, steps, activation), activation).verdict == "fail"
    assert judge(walkers(0, range(len(streams)), steps, activation), activation).verdict != "fail"


@pytest.mark.parametrize("steps", [4, 200])
def test_a_run_that_is_there_twice_is_named(steps):
    log = walkers(1, range(1000 // steps), steps)
    log[:, 4] = log[:, 1]
    verdict = judge(log)
    assert not verdict and "runs 1 and 4 are the same" in verdict["reason"]


def test_overlaps_may_be_matrices_of_one_entry():
    log = walkers(2, range(2), 200)
    assert judge(log[:, :, None, None]).json == judge(log).json
    assert judge(log[:, :1, None]).json == judge(log[:, 0]).json
    assert (
        sgdref.verify(case_of("identity", 200), log.T[..., None, None], law=True, runs_axis=0)["read"]
        == judge(log)["read"]
    )


@pytest.mark.parametrize(
    "name, value", [("norm", np.nan), ("norm", 1.1), ("Q", np.inf), ("x", np.nan), ("m", np.nan)]
)
def test_every_array_of_the_log_must_be_one_that_a_run_could_have(name, value):
    log = {"m": walkers(3, range(2), 30)}
    log[name] = log.get(name, np.ones((31, 2))).copy()
    log[name][17, 1] = value
    assert judge(log).first_bad_step == 17


@pytest.mark.long
@pytest.mark.parametrize("streams, steps", SHARING.values(), ids=SHARING)
def test_false_alarms_and_power(streams, steps):
    """At a rate of 0.05, more than 8 alarms in 40 right logs have a probability below 0.0002."""
    right = [judge(walkers(seed, range(len(streams)), steps), false_alarm=0.05) for seed in range(40)]
    assert sum(verdict.verdict == "fail" for verdict in right) <= 8
    assert sum(judge(walkers(seed, streams, steps)).verdict == "fail" for seed in range(40)) >= 36
