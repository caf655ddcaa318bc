"""Every array of a log that has a meaning is judged, used or refused."""

import cli
import numpy as np
import pytest
import sgdref
from numpy_sgd import SGD
from own_data import Index

MODEL = {
    "kind": "network",
    "width": 3,
    "activation": "tanh",
    "teacher": {"width": 2},
    "second_layer": [1, -0.5, 0.3],
}
FIXED = {"model": MODEL, "space": "euclidean", "dimension": 12, "steps": 20, "step_size": 0.05}
TRAINED = FIXED | {"model": MODEL | {"train": ["bias"]}}
P = Index(N=6, T=20)
X = P.run()


@pytest.fixture(scope="module", params=["float64", "float32"])
def arrays(request, tmp_path_factory):
    """A NumPy run of TRAINED, with all that follows from its states."""
    folder = cli.golden(TRAINED, tmp_path_factory.mktemp("golden"))
    log = SGD(folder, request.param).log()
    x, theta = log["x"], np.load(folder / "theta.npy").astype(request.param)
    return log | {"M": theta.T @ x, "Q": x.transpose(0, 2, 1) @ x, "norm": np.linalg.norm(x, axis=1)}


@pytest.mark.parametrize("states", [True, False], ids=["beside x", "beside M"])
@pytest.mark.parametrize("name", ["M", "Q", "norm", "bias"])
def test_one_wrong_entry_fails_at_its_step(name, states, arrays):
    log = {key: value for key, value in arrays.items() if states or key != "x"}
    assert sgdref.verify(TRAINED, log)
    for error in np.nan, np.inf, np.finfo(log[name].dtype).eps ** 0.25:
        wrong = log[name].copy()
        wrong[7].flat[1] += error
        assert sgdref.verify(TRAINED, log | {name: wrong}, diagnosis=False).first_bad_step == 7


def test_beside_states_the_bound_is_a_few_roundings(arrays):
    for name in "M", "Q", "norm":
        wrong = arrays[name] + 100 * np.finfo(arrays[name].dtype).eps
        verdict = sgdref.verify(TRAINED, arrays | {name: wrong})
        assert verdict.first_bad_step == 0 and name.replace("M", "overlap") in verdict["reason"]


def test_other_forms_of_a_right_array_pass(arrays):
    x, M = arrays["x"], arrays["M"]
    for name, form in [
        ("M", M.transpose(0, 2, 1)),
        ("M", abs(M)),
        ("M", M / arrays["norm"][:, None]),
        ("M", M.astype("float16")),
        ("M", M[1:]),
        ("Q", arrays["Q"].reshape(21, 9)),
        ("norm", np.linalg.norm(x, axis=(1, 2))),
        ("second_layer", np.float32(MODEL["second_layer"])),
        ("T", 20),
        ("t", np.arange(21) / 12),
        ("note", "any text"),
    ]:
        assert sgdref.verify(TRAINED, arrays | {"step": np.arange(21), name: form}), name


@pytest.mark.parametrize(
    "name, value, cause",
    [
        ("Q", np.ones((21, 2)), "Q.*shape"),
        ("second_layer", [1, -0.5, 0.31], "neuron 2.*model.second_layer"),
        ("second_layer", np.full((21, 3), np.nan), "second_layer"),
        ("bias", np.full((21, 3), 0.1), "holds it fixed at 0"),
    ],
)
@pytest.mark.parametrize("judged", ["x", "overlap"])
def test_what_does_not_fit_the_case_is_refused(judged, name, value, cause):
    with pytest.raises(ValueError, match=cause):
        sgdref.verify(FIXED, {judged: getattr(sgdref.run(FIXED), judged), name: value})


def test_overlaps_need_theta_or_are_left_out_on_request():
    log = {"x": X, "m": X @ P.theta}
    with pytest.raises(ValueError, match="without θ"):
        P.verify(log, theta=None)
    assert P.verify(log, theta=None, column="x") and P.verify(log | {"theta": P.theta}, theta=None)


def test_each_run_has_its_own_overlaps():
    x = np.stack([X, X, X])
    m = x @ P.theta
    assert P.verify({"x": x, "m": m}, runs_axis=0)
    m[1, 9] += 1e-9
    assert P.verify({"x": x, "m": m}, runs_axis=0)["run_verdicts"] == ["pass", "fail", "pass"]


GOLDEN = sgdref.golden(P.case)
OWN = {
    "samples": GOLDEN.samples,
    "labels": GOLDEN.labels,
    "theta": GOLDEN.theta,
    "start": GOLDEN.start,
    "step_size": np.full(20, GOLDEN.step_size),
    "rows": np.arange(20),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return cli.golden(P.case, tmp_path_factory.mktemp("golden"))


@pytest.mark.parametrize("name", OWN)
@pytest.mark.parametrize("form", ["archive", "dict"])
def test_inputs_beside_a_log_must_be_the_folders(form, name, folder, tmp_path):
    def judge(value):
        np.savez(tmp_path / "log.npz", **(log := {"x": GOLDEN.x, name: value}))
        return sgdref.verify(folder, log if form == "dict" else tmp_path / "log.npz")

    assert judge(OWN[name]) and judge(OWN[name].astype("float32"))
    other = OWN[name].astype(float)
    other.flat[-1] += 1e-6
    with pytest.raises(ValueError, match=f"{name}.*of the inputs"):
        judge(other)


def test_inputs_beside_a_log_are_used_where_nothing_else_gives_them():
    assert sgdref.verify(P.case, {"x": X} | P.inputs)
    assert sgdref.verify(P.case, {"x": X} | P.inputs | {"labels": -P.Y}, diagnosis=False).verdict == "fail"
    assert P.verify({"x": X, "start": X[1]}, start=None, diagnosis=False).first_bad_step == 0
    backwards = {"samples": P.A[::-1], "labels": P.Y[::-1]}
    assert P.verify({"x": X, "rows": np.arange(20)[::-1]}, **backwards)


def test_nothing_is_given_twice(tmp_path):
    np.savez(tmp_path / "inputs.npz", samples=P.A)
    for options in {"inputs": tmp_path / "inputs.npz"}, {"step": np.arange(21)}:
        with pytest.raises(ValueError, match="given twice"):
            P.verify({"x": X, "step": np.arange(21)}, **options)


@pytest.mark.parametrize("name, status", [("overlap", 1), ("norm", 1), ("labels", 2), ("theta", 2)])
def test_a_folder_as_a_log(name, status, folder, tmp_path):
    right = {"x": GOLDEN.x, "overlap": GOLDEN.overlap, "norm": np.ones(21)} | OWN
    for key in "x", name:
        np.save(tmp_path / key, right[key])
    assert cli.sgdref("verify", folder, tmp_path).returncode == 0
    np.save(tmp_path / name, np.roll(right[name], 1) * 0.9)
    assert cli.sgdref("verify", folder, tmp_path).returncode == status


@pytest.mark.parametrize("states_every, overlaps_every", [(1, 1), (1, 4), (4, 1)])
def test_columns_of_a_table(states_every, overlaps_every, tmp_path):
    def judge(m=X @ P.theta, eta=P.eta):
        lines = ["step,step_size,overlap," + ",".join(f"x{i}" for i in range(6))]
        for t, x in enumerate(X.tolist()):
            cells = [f"{m[t]:.8f}" * (t % overlaps_every == 0), *(repr(v) * (t % states_every == 0) for v in x)]
            lines.append(",".join([str(t), f"{eta:.6g}", *cells]))
        (tmp_path / "log.csv").write_text("\n".join(lines) + "\n")
        return P.verify(tmp_path / "log.csv")

    assert judge()
    assert judge(m=X @ P.theta + 1e-6 * (np.arange(21) == 12)).first_bad_step == 12
    with pytest.raises(ValueError, match="step_size"):
        judge(eta=1.01 * P.eta)


def test_next_states_in_a_table_are_spot_checks(tmp_path):
    header = ",".join(["step", *(f"{name}{i}" for name in ("x", "x_next") for i in range(6))])
    t = np.array([3, 9, 19])
    for after, expected in (X[t + 1], "pass"), (X[t], "fail"):
        np.savetxt(tmp_path / "log.csv", np.c_[t, X[t], after], delimiter=",", header=header)
        verdict = P.verify(tmp_path / "log.csv", diagnosis=False)
        assert (verdict.verdict, verdict["evidence"]) == (expected, "spot-checks")
