"""Spot checks, the envelope and the law."""

import numpy as np
import pytest
from cli import CASES, GOLDEN, first_diagnosis, golden, refused, sgdref, verify, verify_array, write_case
from numpy_sgd import SGD

both_precisions = pytest.mark.parametrize("dtype", ["float64", "float32"])
some_cases = pytest.mark.parametrize("name", ["index-tanh", "update-batch", "spikes-order2", "dynamics-langevin"])
LAW = {
    "model": {"kind": "single-index", "activation": "tanh", "noise": 0.5},
    "dimension": 32,
    "steps": 400,
    "step_size": 0.02,
    "start": {"overlap": 0.25},
}


def run(name, dtype, scale=1):
    sgd = SGD(GOLDEN / name, dtype)
    sgd.case["step_size"] *= scale
    return sgd.run()


def overlaps(name, states):
    theta = np.load(GOLDEN / name / "theta.npy").astype(states.dtype)
    return states @ theta if theta.ndim == 1 else theta.T @ states


def verify_archive(name, scratch, **arrays):
    np.savez(scratch / "log.npz", **arrays)
    return verify(GOLDEN / name, scratch / "log.npz")


def outcome(report):
    return report["verdict"], report["evidence"]


@both_precisions
@some_cases
@pytest.mark.parametrize("scale, verdict", [(1, "pass"), (0.5, "fail")])
def test_spot_checks(name, dtype, scale, verdict, tmp_path):
    x, t, both = run(name, dtype, scale), np.array([2, 5, 7]), [0, 1, 4, 5]
    report = verify_archive(name, tmp_path, step=t, x=x[t], x_next=x[t + 1])
    assert outcome(report) == (verdict, "spot-checks")
    assert verdict == "pass" or (report["first_bad_step"], first_diagnosis(report)) == (3, "step-scale")
    assert outcome(verify_archive(name, tmp_path, step=both, x=x[both])) == (verdict, "spot-checks")


def test_spot_checks_do_not_pass_a_nan_between_them(tmp_path):
    x, t = run("index-tanh", "float64"), [0, 1, 10, 20, 21]
    x[10] = np.nan
    assert verify_archive("index-tanh", tmp_path, step=t, x=x[t])["verdict"] == "fail"


def test_good_pairs_do_not_pass_states_that_no_step_made(tmp_path):
    sgd, x, t = SGD(GOLDEN / "index-tanh", "float64"), run("index-tanh", "float64"), np.array([3, 4, 9])
    for states, first_bad in (x[t], None), (x[[3, 3, 9]], 4), (x[t] * [[1], [1], [2]], 9):
        after = [sgd.step(state[:, None], k)[:, 0] for state, k in zip(states, t, strict=True)]
        assert verify_archive("index-tanh", tmp_path, step=t, x=states, x_next=after)["first_bad_step"] == first_bad


def test_one_good_pair_does_not_pass_wrong_checkpoints(tmp_path):
    x, t = run("index-tanh", "float64"), [0, 1, 8, 16, 24]
    x[2:] = 3 * x[0]
    assert verify_archive("index-tanh", tmp_path, step=t, x=x[t])["verdict"] == "fail"


@both_precisions
@some_cases
@pytest.mark.parametrize("scale, verdict", [(1, "pass"), (1.02, "fail")])
def test_envelope(name, dtype, scale, verdict, tmp_path):
    x = run(name, dtype, scale)
    assert outcome(verify_array(GOLDEN / name, overlaps(name, x), tmp_path)) == (verdict, "envelope")
    assert outcome(verify_array(GOLDEN / name, x[::4], tmp_path, "--every", 4)) == (verdict, "envelope")


@both_precisions
@some_cases
def test_an_envelope_says_which_step_error_it_would_catch(name, dtype, tmp_path):
    def judged(scale):
        return verify_array(GOLDEN / name, overlaps(name, run(name, dtype, scale)), tmp_path)

    error = judged(1)["smallest_step_error"]
    assert (judged(1 + error)["verdict"], judged(1 + error / 8)["verdict"]) == ("fail", "pass")


def test_record_every_gives_the_steps(tmp_path):
    x = run("index-tanh", "float64")[[0, 7, 14, 21, 24]]
    assert verify_array(GOLDEN / "index-tanh", x, tmp_path, "--set", "record_every=7")["verdict"] == "pass"


@both_precisions
def test_chaos_is_undecided(dtype, tmp_path):
    name = "index-he3-chaotic"
    report = verify_array(GOLDEN / name, overlaps(name, run(name, dtype)), tmp_path)
    assert outcome(report) == ("undecided", "envelope") and 0 < report["horizon"] < CASES[name]["steps"]
    assert verify_array(GOLDEN / name, overlaps(name, run(name, dtype, 1.02)), tmp_path)["verdict"] == "fail"


@pytest.mark.parametrize("name", ["index-tanh", "index-he3-chaotic"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_an_overlap_that_is_not_finite_fails(value, name, tmp_path):
    m = np.load(GOLDEN / name / "overlap.npy")
    m[-1] = value
    assert verify_array(GOLDEN / name, m, tmp_path)["first_bad_step"] == len(m) - 1


def test_the_start_alone_is_no_pass(tmp_path):
    np.savez(tmp_path / "log.npz", step=[0], x=run("index-tanh", "float64")[:1])
    assert sgdref("verify", GOLDEN / "index-tanh", tmp_path / "log.npz").returncode in (2, 3)


@pytest.mark.parametrize("steps", [[0, 5, 99], [0, 5, 3], [-1, 2, 4], [0, 2.5, 4], [0, 4], [0, np.nan, 4]])
def test_bad_steps(steps, tmp_path):
    np.savez(tmp_path / "log.npz", step=steps, x=run("index-tanh", "float64")[:3])
    refused(sgdref("verify", GOLDEN / "index-tanh", tmp_path / "log.npz"), "step")


def own_generator(seed, runs=8, steps=400, eta=0.02, noise=0.5):
    rng = np.random.default_rng(seed)
    x = np.zeros((runs, LAW["dimension"]))
    x[:, :2] = 0.25, (1 - 0.25**2) ** 0.5
    log = [x[:, 0]]
    for _ in range(steps):
        a = rng.normal(size=x.shape)
        s = (a * x).sum(axis=1, keepdims=True)
        y = np.tanh(a[:, :1]) + noise * rng.normal(size=s.shape)
        x = x - eta * 2 * (np.tanh(s) - y) * (1 - np.tanh(s) ** 2) * (a - s * x)
        x /= np.linalg.norm(x, axis=1, keepdims=True)
        log.append(x[:, 0])
    return np.array(log)


@both_precisions
@pytest.mark.parametrize("seed", range(4))
def test_law_of_a_right_program(seed, dtype, tmp_path):
    log, case = own_generator(seed).astype(dtype), write_case(LAW, tmp_path)
    report = verify_array(case, log, tmp_path, "--law")
    assert outcome(report) == ("pass", "law") and report["false_alarm_rate"] == 0.001
    assert verify_array(case, log[:, 0], tmp_path, "--law")["verdict"] != "fail"
    assert verify_array(case, log[::10], tmp_path, "--law", "--every", 10)["verdict"] != "fail"


@pytest.mark.parametrize("wrong", [{"eta": 0.01}, {"eta": 0.04}, {"eta": -0.02}, {"eta": 0}, {"noise": 0}], ids=str)
def test_law_of_a_wrong_program(wrong, tmp_path):
    assert outcome(verify_array(write_case(LAW, tmp_path), own_generator(0, **wrong), tmp_path, "--law")) == (
        "fail",
        "law",
    )


def test_law_of_a_short_log_is_undecided(tmp_path):
    case = write_case({**LAW, "steps": 5}, tmp_path)
    assert verify_array(case, own_generator(0, 1, 5)[:, 0], tmp_path, "--law")["verdict"] == "undecided"


def test_law_needs_a_chain():
    folder = GOLDEN / "regression-laplace"
    refused(sgdref("verify", folder / "case.json", folder / "overlap.npy", "--law"), "chain")


@both_precisions
@pytest.mark.parametrize("eta", [1e-8, 1e-4, 0.02])
def test_envelope_of_a_long_run(eta, dtype, tmp_path):
    """Rounding that always errs one way, as when updates are lost, adds up with the steps."""
    folder = golden({**LAW, "dimension": 8, "steps": 2000, "step_size": eta}, tmp_path, "--proof", "agreement")
    assert verify_array(folder, SGD(folder, dtype).run()[::100], tmp_path, "--every", 100)["verdict"] != "fail"
