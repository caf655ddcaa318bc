"""Logs and inputs as frameworks and loggers give them. A right run passes in each form, and a wrong one fails."""

import json
import pickle
import zipfile

import numpy as np
import pytest
import sgdref
from cli import refused, verify
from cli import sgdref as command
from own_data import Index, Spikes

P = Index(N=6, T=20)
X, WRONG = P.run(), P.run(scale=1.01)
right_and_wrong = pytest.mark.parametrize(
    "states, expected", [(X, "pass"), (WRONG, "fail")], ids=["right", "wrong"]
)


def judge_text(text, scratch, *flags):
    (scratch / "log.csv").write_text(text)
    return verify(P.folder(scratch / "inputs"), scratch / "log.csv", *flags)


def refusal_of(text, scratch, *flags):
    (scratch / "log.csv").write_text(text)
    return command("verify", P.folder(scratch / "inputs"), scratch / "log.csv", *flags)


def table(header, row, states):
    rows = (row(t, m) for t, m in enumerate((states @ P.theta).tolist()))
    return "\n".join([header, *rows]) + "\n"


@right_and_wrong
@pytest.mark.parametrize("blank", ["", "NA"])
def test_empty_cells_are_steps_that_were_not_logged(states, expected, blank, tmp_path):
    text = table("step,loss,overlap", lambda t, m: f"{t},{1 / (t + 3)},{blank if t % 5 else m}", states)
    report = judge_text(text, tmp_path)
    assert report["verdict"] == expected and "'overlap'" in report["read"]


@right_and_wrong
def test_the_last_column_may_be_empty_in_the_last_rows(states, expected, tmp_path):
    text = table("step,loss,overlap", lambda t, m: f"{t},{1 / (t + 3)},{'' if t % 7 else m}", states)
    report = judge_text(text, tmp_path)
    assert report["verdict"] == expected and "'overlap'" in report["read"]


def test_an_empty_last_column_leaves_the_others_their_names(tmp_path):
    text = table("step,loss,overlap", lambda t, m: f"{t},{1 / (t + 3)},", X)
    refused(refusal_of(text, tmp_path), "'overlap' is empty")


@right_and_wrong
@pytest.mark.parametrize("line", ["-,-,-", "steps,[-],[-]", "---,---,---"])
def test_a_line_under_the_header(states, expected, line, tmp_path):
    text = table(f"step,loss,overlap\n{line}", lambda t, m: f"{t},{1 / (t + 3)},{m}", states)
    assert judge_text(text, tmp_path)["verdict"] == expected


def test_an_empty_cell_in_a_state_fails(tmp_path):
    rows = [list(map(repr, row)) for row in X.tolist()]
    rows[4][2] = ""
    assert judge_text("\n".join(map(",".join, rows)) + "\n", tmp_path)["reason"].startswith(
        "step 4: coordinate 2 is NaN"
    )


@pytest.mark.parametrize("name", ["loss", "error", "mse", "lr", "grad_norm"])
def test_a_column_with_another_name_is_not_the_overlap(name, tmp_path):
    text = table(f"step,{name}", lambda t, m: f"{t},{1 / (t + 3)}", X)
    done = refusal_of(text, tmp_path)
    refused(done, "--column")
    assert name in done.stderr


def test_a_column_that_is_no_number_is_named_and_no_other_is_judged(tmp_path):
    text = table("step,overlap,loss", lambda t, m: f"{t},tensor({m:.4f}),{1 / (t + 3)}", X)
    refused(refusal_of(text, tmp_path), "line 2, column 2")


@right_and_wrong
def test_column_picks_one(states, expected, tmp_path):
    text = table("step,loss,cos", lambda t, m: f"{t},{1 / (t + 3)},{m}", states)
    assert judge_text(text, tmp_path, "--column", "COS")["verdict"] == expected
    refused(refusal_of(text, tmp_path, "--column", "sin"), "'cos'")


@right_and_wrong
@pytest.mark.parametrize("style", [".15g", ".7g", ".6f", ".8e"])
@pytest.mark.parametrize("overlaps", [False, True], ids=["states", "overlaps"])
def test_printed_digits_are_one_more_rounding(states, expected, style, overlaps, tmp_path):
    rows = (states @ P.theta)[:, None] if overlaps else states
    report = judge_text("".join(",".join(format(v, style) for v in row) + "\n" for row in rows), tmp_path)
    assert report["verdict"] == expected
    assert "digits" in report["reason"]


def test_fewer_digits_give_a_weaker_pass(tmp_path):
    def smallest(style):
        text = "".join(",".join(format(v, style) for v in row) + "\n" for row in X)
        return judge_text(text, tmp_path)["smallest_step_error"]

    assert smallest(".17g") < smallest(".12g") < smallest(".5g")


def test_a_cut_last_row_is_blamed_on_its_own_line(tmp_path):
    text = "".join(" ".join(map(repr, x)) + "\n" for x in X.tolist())
    refused(refusal_of(text[:-50], tmp_path), "line 21")


@right_and_wrong
def test_states_without_the_start(states, expected):
    assert P.verify(states[1:]).verdict == expected
    assert P.verify(states[1:], start=None, no_start=True).verdict == expected
    with pytest.raises(ValueError, match="--no-start"):
        P.verify(states[1:], start=None)


def test_a_wrong_first_step_shows_without_the_start():
    late = Index(N=6, T=20)
    late.start = WRONG[1]
    late.A, late.Y = late.A[1:], late.Y[1:]
    assert P.verify(late.run()).first_bad_step == 1


@pytest.mark.parametrize("scale, expected", [(1, "pass"), (1.01, "fail")])
@pytest.mark.parametrize(
    "layout",
    [
        lambda X: X.transpose(0, 2, 1),
        lambda X: X.reshape(len(X), -1),
        lambda X: X.transpose(0, 2, 1).reshape(len(X), -1),
    ],
    ids=["as rows", "flattened by rows", "flattened by columns"],
)
def test_matrices(layout, scale, expected):
    q = Spikes()
    assert q.verify(layout(q.run(scale=scale))).verdict == expected


def test_samples_with_an_axis_for_the_batch():
    case = P.case | {"steps": 8, "update": {"batch": 4}}
    golden = sgdref.golden(case)
    A, y = golden.samples.reshape(8, 4, 6), golden.labels.reshape(8, 4)
    assert sgdref.verify(case, golden.x, samples=A, labels=y)
    assert sgdref.verify(case, golden.x, samples=A[::-1], labels=y[::-1]).verdict == "fail"


def test_a_start_that_is_not_normalised():
    assert P.verify(X, start=3 * P.start) and P.verify(X[1:], start=3 * P.start)
    assert P.verify(WRONG, start=3 * P.start, diagnosis=False).verdict == "fail"
    # Off the manifold the right forms of a step differ, so a failure of the first step alone might be the start's.
    assert P.verify(WRONG[1:], start=3 * P.start, diagnosis=False).verdict == "fail"
    with pytest.raises(ValueError, match="normalise it first"):
        P.verify(WRONG[1:2], step=[1], start=3 * P.start)


@right_and_wrong
def test_inputs_in_an_archive_or_a_table(states, expected, tmp_path):
    (case := tmp_path / "case.json").write_text(json.dumps(P.case))
    np.savez(tmp_path / "all.npz", x=states, samples=P.A, labels=P.Y)
    np.savez(tmp_path / "data.npz", A=P.A, y=P.Y)
    np.save(tmp_path / "x.npy", states)
    header = ",".join([*(f"a{i}" for i in range(6)), "y"])
    np.savetxt(tmp_path / "data.csv", np.c_[P.A, P.Y], delimiter=",", header=header, comments="")
    assert verify(case, tmp_path / "all.npz")["verdict"] == expected
    for name in "data.npz", "data.csv":
        assert verify(case, tmp_path / "x.npy", "--inputs", tmp_path / name)["verdict"] == expected


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_an_axis_of_runs_with_a_step_size_each(axis):
    problems = [Index(N=6, T=20, seed=k, delta=0.1 * (k + 1)) for k in range(4)]
    inputs = {name: np.stack([p.inputs[name] for p in problems]) for name in ("samples", "labels", "start")}
    inputs["step_size"] = [p.case["step_size"] for p in problems]

    def judge(wrong_run):
        states = np.stack([p.run(scale=1.01 if k == wrong_run else 1) for k, p in enumerate(problems)], axis)
        return sgdref.verify(P.case, states, runs_axis=axis, **inputs)

    right, wrong = judge(None), judge(2)
    assert right and (right["runs"], right["first_bad_run"]) == (4, None)
    assert wrong["first_bad_run"] == 2 and wrong["run_verdicts"] == ["pass", "pass", "fail", "pass"]
    assert wrong.passes_with is None  # no one step size serves all four


def test_an_axis_of_runs_is_not_guessed():
    with pytest.raises(ValueError, match="--runs-axis 0"):
        P.verify(np.stack([X, X, X]))
    assert P.verify(np.stack([X, X, X]), runs_axis=0)


def test_a_step_size_may_be_a_number():
    assert P.verify(WRONG, step_size=1.01 * P.case["step_size"])


def torch_file(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("log/data.pkl", "0")


@pytest.mark.parametrize(
    "name, write, advice",
    [
        ("log.pt", torch_file, "torch.load"),
        ("log.bin", torch_file, "torch.load"),
        ("log.mat", lambda path: path.write_bytes(b"MATLAB 5.0 MAT-file"), "loadmat"),
        ("log.h5", lambda path: path.write_bytes(b"\x89HDF\r\n"), "h5py"),
        ("log.safetensors", lambda path: path.write_bytes(b"\2\0\0\0\0\0\0\0{}"), "load_file"),
        ("log.dat", lambda path: path.write_bytes(pickle.dumps(X)), "pickle.load"),
        ("log.txt", lambda path: path.write_text('{"x": [1, 2]}\n'), "json.loads"),
    ],
)
def test_a_foreign_file_is_refused_with_the_line_that_reads_it(name, write, advice, tmp_path):
    write(tmp_path / name)
    refused(command("verify", P.folder(tmp_path / "inputs"), tmp_path / name), advice)


PHASE = {"model": {"kind": "single-index", "activation": "square"}, "dimension": 32, "steps": 2000, "delta": 0.02}


def own_overlaps(runs, project=True, free=False, batch=1, scale=1):
    """Phase retrieval on NumPy's generator, with θ = e₁. It gives (K + 1, R) overlaps and norms."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((runs, 32))
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    states = [x]
    for _ in range(PHASE["steps"]):
        a = rng.standard_normal((batch, runs, 32))
        s = (a * x).sum(-1)
        G = ((4 * (s * s - a[..., 0] ** 2) * s)[..., None] * a).mean(0)
        x = x - scale * 0.02 / 32 * (G - (G * x).sum(1, keepdims=True) * x if project and not free else G)
        states.append(x := x if free else x / np.linalg.norm(x, axis=1, keepdims=True))
    return np.array(states)[..., 0], np.linalg.norm(states, axis=2)


@pytest.mark.parametrize("scale, expected", [(1, "pass"), (2, "fail")])
@pytest.mark.parametrize(
    "fields, options",
    [
        ({"update": {"gradient": "euclidean"}}, {"project": False}),
        ({"update": {"batch": 4}}, {"batch": 4}),
        ({"space": "euclidean"}, {"free": True}),
    ],
    ids=["unprojected", "batch", "free"],
)
def test_the_law_of_real_code(fields, options, scale, expected):
    """False alarms: 0.001 for each right log. Twice the step must be rejected."""
    m, norm = own_overlaps(4, scale=scale, **options)
    assert sgdref.verify(PHASE | fields, m, law=True, norm=norm if "free" in options else None).verdict == expected


def test_a_step_column_under_the_law_is_no_run(tmp_path):
    m = own_overlaps(4)[0]
    rows = (",".join(map(repr, [t, *row])) for t, row in enumerate(m.tolist()))
    (tmp_path / "log.csv").write_text("\n".join(["step,run0,run1,run2,run3", *rows]) + "\n")
    verdict = sgdref.verify(PHASE, tmp_path / "log.csv", law=True)
    assert verdict and "4 runs" in verdict["read"]


@pytest.mark.parametrize(
    "fields, cause",
    [
        ({"update": {"optimiser": "adam"}}, "optimiser"),
        ({"update": {"retraction": "qr-any-sign"}}, "qr-any-sign"),
        ({"model": {"kind": "spiked-tensor", "order": 2, "snr": 1}, "update": {"reuse": 2}}, "more than once"),
        ({"model": {"kind": "linear-regression", "law": "uniform"}}, "not normal"),
    ],
)
def test_the_law_says_which_condition_failed(fields, cause):
    with pytest.raises(ValueError, match=cause):
        sgdref.verify(PHASE | fields, np.zeros(2001), law=True)
