"""A sparse log in which some part stands still, over any stretch, does not pass, however wide the envelope is."""

import numpy as np
import pytest
import sgdref
from own_data import Index, unit

N, K, T, ETA = 10, 40, 24, 5e-4
MODEL = {
    "kind": "network",
    "width": K,
    "activation": "tanh",
    "train": ["second_layer", "bias"],
    "teacher": {"width": 2},
}
CASE = {"model": MODEL, "space": "euclidean", "dimension": N, "step_size": ETA}
RNG = np.random.default_rng(0)
A = RNG.standard_normal((T, N), dtype="float32")
Y = np.tanh(A[:, 0] * A[:, 1])
THETA = np.linalg.qr(RNG.standard_normal((N, 2)))[0]
START = {
    "x": RNG.standard_normal((N, K)) / N**0.5,
    "second_layer": RNG.standard_normal(K) / K,
    "bias": np.full(K, 0.1),
}
START["second_layer"][-1] = 1e-3


def train(frozen=None):
    """In float. The last neuron has a small weight, and `frozen` names the part of it that stays as it is."""
    log = [{name: part.astype("float32") for name, part in START.items()}]
    for a, y in zip(A, Y, strict=True):
        X, c, b = log[-1].values()
        h = np.tanh(a @ X + b)
        e = 2 * (h @ c - y)
        G = {"x": np.outer(a, e * c * (1 - h * h)), "second_layer": e * h, "bias": e * c * (1 - h * h)}
        if frozen:
            G[frozen][..., -1] = 0
        log.append({name: log[-1][name] - np.float32(ETA) * G[name] for name in G})
    return {name: np.array([row[name] for row in log]) for name in START}


def judge(log, **options):
    return sgdref.verify(CASE, log, samples=A, labels=Y, theta=THETA, diagnosis=False, **options)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    path = tmp_path_factory.mktemp("inputs") / "inputs.npz"
    np.savez(
        path, samples=A, labels=Y, theta=THETA, **{name: part.astype("float32") for name, part in START.items()}
    )
    return path


@pytest.mark.parametrize("part, place", [("x", f"column {K - 1} of the state"), ("bias", f"bias[{K - 1}]")])
def test_a_frozen_neuron_among_checkpoints(part, place):
    right, wrong = ({name: rows[::4] for name, rows in train(frozen).items()} for frozen in (None, part))
    assert judge(right, every=4)
    verdict = judge(wrong, every=4)
    assert verdict.verdict == "undecided" and place in verdict["reason"]


def test_a_frozen_neuron_among_overlaps(inputs):
    def of_overlaps(frozen):
        log = train(frozen)
        return sgdref.verify(CASE, {"M": THETA.T.astype("float32") @ log.pop("x")} | log, inputs=inputs)

    assert of_overlaps(None)
    for part, place in ("x", f"column {K - 1} of the overlaps"), ("bias", f"column {K - 1} of bias"):
        verdict = of_overlaps(part)
        assert verdict.verdict == "undecided" and place in verdict["reason"]


@pytest.mark.parametrize("step_size, expected", [(0.05, "pass"), (1e-4, "undecided")])
def test_a_trained_part_that_is_not_logged_must_show_in_the_overlaps(step_size, expected):
    model = {"kind": "network", "width": 2, "activation": "tanh", "train": ["bias"], "teacher": {"width": 2}}
    case = {"model": model, "dimension": 8, "steps": 20, "step_size": step_size}
    verdict = sgdref.verify(case, {"M": sgdref.run(case, "float").overlap}, precision="float")
    assert verdict.verdict == expected and (verdict or "log 'bias' too" in verdict["reason"])


@pytest.mark.parametrize("overlaps", [False, True])
def test_a_stretch_that_is_frozen_or_noise(overlaps):
    """The steps are so short that one of them, or a few, are well inside the envelope."""
    p = Index(N=16, T=300, delta=4e-5, dtype="float32")
    X, rng = p.run()[::3], np.random.default_rng(0)

    def judged(states):
        return p.verify(states @ p.theta.astype("float32") if overlaps else states, every=3, diagnosis=False)

    assert judged(X)
    verdicts = []
    for first in range(50, 100, 7):
        frozen, noisy = X.copy(), X.copy()
        frozen[first : first + 3] = X[first - 1]
        noisy[first] = unit(X[first] + rng.choice([-1, 1]) * np.linalg.norm(X[first] - X[first - 1]) * p.theta)
        moved = (X[first : first + 3] - X[first - 1]) @ p.theta
        verdicts += [judged(noisy)] + [judged(frozen)] * bool(abs(moved).max() > 32 * 2.0**-24)
    assert len(verdicts) > 12 and not any(verdicts)
    assert any("standing still" in verdict["reason"] for verdict in verdicts)
