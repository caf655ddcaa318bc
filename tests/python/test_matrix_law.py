"""`--law` on logs of matrices and of the loss, from plain NumPy. A right log fails once in 1000 at most."""

import numpy as np
import pytest
import sgdref
from cli import verify, write_case
from matrix_runs import committee, simulate_committee, start_at

FREE = committee(3, 2, 0.3, dimension=50, delta=1.5, steps=600, start=start_at(2, 3))
SPHERES = FREE | {"space": "sphere", "dimension": 12, "delta": 3}
KINDS = {
    "M and Q": lambda log: {key: log[key] for key in ("step", "M", "Q")},
    "M alone": lambda log: {key: log[key] for key in ("step", "M")},
    "the population loss": lambda log: {key: log[key] for key in ("step", "loss")},
    "each step's loss": lambda log: {"loss": log["own"]},
}


def judged(case, log, **options):
    return sgdref.verify(case, log, law=True, **{"diagnosis": False} | options)


@pytest.mark.parametrize("kind", KINDS)
def test_a_committee_passes_and_its_wrong_twins_fail(kind):
    def verdict(case=FREE, **slips):
        return judged(case, KINDS[kind](simulate_committee(case, 128, 10, 0, **slips)))

    right = verdict()
    assert right and kind.replace("each step's loss", "each step's batch") in right["read"], right.text
    for slips in {"step": 1.2}, {"step": 0.8}, {"scale": 1.2}:
        assert verdict(**slips).verdict == "fail", slips
    assert verdict(SPHERES) and verdict(SPHERES, project=False).verdict == "fail"


def test_one_long_run_in_float_that_converges():
    case = committee(1, 1, dimension=30, delta=2, steps=4000, start=start_at(1, 1))
    log = simulate_committee(case, 1, 1, 0, dtype="float32")
    assert log["loss"][-1] < 1e-6 and log["M"].dtype == "float32"
    assert judged(case, {"M": log["M"][:, 0], "Q": log["Q"][:, 0]}).verdict != "fail"
    assert judged(case, {"loss": log["loss"][:, 0]}).verdict != "fail"


def test_one_run_is_enough_and_half_its_step_is_named():
    case = FREE | {"steps": 3000}

    def verdict(step):
        log = simulate_committee(case, 1, 5, 0, step=step)
        return judged(case, {"M": log["M"][:, 0], "Q": log["Q"][:, 0]}, every=5, diagnosis=True)

    assert verdict(1)
    assert verdict(0.5).passes_with == ["--set", "step_size=0.015"]


def test_a_short_log_is_undecided():
    assert (
        judged(FREE | {"steps": 20}, KINDS["M and Q"](simulate_committee(FREE | {"steps": 20}, 1, 10, 0))).verdict
        == "undecided"
    )


def test_momentum_is_judged_by_whole_runs():
    case = FREE | {"delta": 0.5, "steps": 200, "update": {"momentum": 0.7}}
    log = KINDS["M and Q"](simulate_committee(case, 32, 10, 0))
    assert judged(case, log)
    assert judged(case | {"update": {"momentum": 0.6}}, log).verdict == "fail"


def test_layouts_and_files(tmp_path):
    case = committee(2, 2, 0.3, dimension=50, delta=1.5, steps=600, start=start_at(2, 2))
    log = simulate_committee(case, 16, 10, 0)
    M, Q = log["M"], log["Q"]
    assert judged(case, {"M": M.swapaxes(-1, -2), "Q": Q}, every=10)
    assert judged(case, {"M": M.swapaxes(0, 1), "Q": Q.swapaxes(0, 1)}, every=10, runs_axis=0)
    assert judged(case, M.reshape(61, 16, 4), every=10)
    with pytest.raises(ValueError, match="has the shape"):
        judged(case, M[..., 0, :1].repeat(3, -1), every=10)
    np.save(tmp_path / "loss.npy", log["loss"])
    assert verify(write_case(case, tmp_path), tmp_path / "loss.npy", "--law", "--every", 10)["verdict"] == "pass"
    rows = "".join(f"{t},{loss}\n" for t, loss in zip(log["step"], log["loss"][:, 0], strict=True))
    (tmp_path / "curve.csv").write_text("Step,Loss\n" + rows)
    report = verify(tmp_path / "case.json", tmp_path / "curve.csv", "--law")
    assert report["verdict"] != "fail" and "61 rows of the population loss" in report["read"]


def test_logs_that_no_run_makes_do_not_pass():
    log = KINDS["M and Q"](simulate_committee(FREE, 32, 10, 0))

    def with_change(change):
        copy = {key: values.copy() for key, values in log.items()}
        for name in "MQ":
            change(copy[name], name)
        return judged(FREE, copy)

    assert with_change(lambda A, name: A[7, 3].fill(np.nan)).first_bad_step == 70
    assert with_change(lambda A, name: name == "M" and np.multiply(A, 3, out=A)).verdict == "fail"
    assert "the same in every row" in with_change(lambda A, name: np.copyto(A[:, 1], A[:, 0]))["reason"]
    assert not with_change(lambda A, name: np.copyto(A[30:, 5], A[30, 5].copy()))
    assert with_change(lambda A, name: np.copyto(A, A[0].copy())).verdict == "fail"


def test_overlaps_of_several_spikes_from_another_seed():
    case = {
        "model": {"kind": "multi-spike", "order": 3, "snrs": [2, 1]},
        "dimension": 12,
        "steps": 400,
        "delta": 0.02,
    }
    M = sgdref.run(case | {"seed": 99}).overlap
    assert judged(case, M)
    assert judged(case | {"delta": 0.03}, M).verdict == "fail"


@pytest.mark.parametrize("kind", ["M and Q", "M alone"])
def test_the_rate_of_false_alarms(kind):
    """At a rate of 0.1, more than 13 of 50 right logs fail once in 3000 times."""
    case = FREE | {"dimension": 10, "steps": 40}
    log = KINDS[kind](simulate_committee(case, 400, 4, 1))
    parts = [
        {key: A if key == "step" else A[:, first : first + 8] for key, A in log.items()}
        for first in range(0, 400, 8)
    ]
    assert sum(judged(case, part, false_alarm=0.1).verdict == "fail" for part in parts) <= 13
