"""Custom models and optimisers, from a program in NumPy whose gradient is written by hand."""

import json
import re

import numpy as np
import pytest
import sgdref
import stream_port
from cli import GOLDEN, ROOT, refused, succeed, verify, write_case
from cli import sgdref as command

MODEL = {
    "kind": "custom",
    "parameters": {"W": [5, 4], "b": [4], "V": [4, 2]},
    "inputs": {"a": [5], "y": [2]},
    "loss": ["h = tanh(a @ W + b)", "mean((h @ V - y)**2)"],
}
CASE = {"model": MODEL, "step_size": 0.01, "update": {"batch": 4, "optimiser": "adam"}}
DRAWN = CASE | {"model": MODEL | {"inputs": {"a": "normal(5)", "y": "tanh(a[:2])"}}, "steps": 60}


def data_of():
    rng = np.random.default_rng(0)
    return {"a": rng.standard_normal((48, 5)), "y": rng.standard_normal((48, 2))}


def train(data, rows=None, beta=lambda t: 0.9, slip=None, dtype=np.float32):
    """Adam's whole log. `rows` has each step's samples, and a step without any is skipped."""
    rng = np.random.default_rng(1)
    x = {name: (rng.standard_normal(shape) / 2).astype(dtype) for name, shape in MODEL["parameters"].items()}
    x |= {f"{name}.{buffer}": 0 * x[name] for name in x for buffer in "mv"}
    log, t = {name: [array] for name, array in x.items()} | {f"{name}.grad": [] for name in "WbV"}, 0
    for batch in np.split(np.arange(len(data["a"])), range(4, len(data["a"]), 4)) if rows is None else rows:
        a, y = (data[name][[k for k in batch if k >= 0]].astype(dtype) for name in "ay")
        h = np.tanh(a @ x["W"] + x["b"])
        slope = (h @ x["V"] - y) / max(len(a), 1)
        inner = slope @ x["V"].T * (1 - h * h)
        t += len(a) > 0
        for name, g in {"W": a.T @ inner, "b": inner.sum(0), "V": h.T @ slope}.items():
            x[f"{name}.grad"] = g = g * dtype(1.001 if slip == f"{name}.grad" else 1)
            if len(a) > 0:
                m = x[f"{name}.m"] = beta(t) * x[f"{name}.m"] + (1 - beta(t)) * g
                v = x[f"{name}.v"] = 0.999 * x[f"{name}.v"] + 0.001 * g * g
                eta = 0.0101 if slip == name else 0.01
                x[name] = x[name] - eta * m / (1 - beta(t) ** t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8)
        for name, array in x.items():
            log[name].append(array)
    return {name: np.stack(arrays) for name, arrays in log.items()}


def only(log, *suffixes):
    return {name: array for name, array in log.items() if name[1:] in ("", *suffixes)}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("suffixes", [(), (".grad",), (".m", ".v"), (".m",), (".grad", ".m", ".v")])
def test_a_log_passes_with_any_of_its_values_and_a_slip_is_placed(suffixes, dtype):
    def judged(slip):
        return sgdref.verify(CASE, only(train(data_of(), slip=slip, dtype=dtype), *suffixes), inputs=data_of())

    right, failure = judged(None), judged("b")["failure"]
    assert right and right["bound_is"] == "measured"
    assert (failure["parameter"], failure["part"]) == ("b", "update" if ".grad" in suffixes else None)
    # Adam divides a gradient's scale out, so the weights alone show it only through ε, which float cannot see.
    is_blind = not suffixes and dtype == np.float32
    assert ("gradient-scale" in right.blind_to) == is_blind
    wrong = judged("V.grad")
    assert wrong.verdict == ("pass" if is_blind else "fail")
    if ".grad" in suffixes:
        assert (wrong["failure"]["array"], wrong["failure"]["part"]) == ("V.grad", "gradient")


def test_the_worst_case_bound_is_said_to_be_proved():
    verdict = sgdref.verify(CASE, train(data_of()), inputs=data_of(), bound="worst-case")
    assert verdict and verdict["bound_is"] == "proved"


def test_spot_checks_need_the_buffers():
    steps = np.array([0, 5, 6, 11])

    def judged(*suffixes, slip=None):
        log = only(train(data_of(), slip=slip), *suffixes)
        pairs = {name: array[steps] for name, array in log.items()}
        pairs |= {f"{name}_next": array[steps + 1] for name, array in log.items() if not name.endswith(".grad")}
        return sgdref.verify(CASE, pairs | {"step": steps}, inputs=data_of())

    assert judged(".m", ".v") and judged(".m", ".v", ".grad")["evidence"] == "spot-checks"
    assert judged(".m", ".v", slip="W").verdict == "fail"
    assert judged().verdict == "undecided" and "buffers" in judged()["reason"]


def test_a_log_without_its_start_passes():
    log = {name: array[-12:] for name, array in train(data_of()).items()}
    assert sgdref.verify(CASE, log, inputs=data_of(), no_start=True)["steps_judged"] == 11


def test_a_model_without_a_loss_judges_the_optimiser_alone():
    case = CASE | {"model": {"kind": "custom", "parameters": MODEL["parameters"]}, "update": {"optimiser": "adam"}}
    assert sgdref.verify(case, only(train(data_of(), slip="W.grad"), ".grad"))
    assert sgdref.verify(case, only(train(data_of(), slip="W"), ".grad"))["failure"]["part"] == "update"
    with pytest.raises(ValueError, match="W.grad"):
        sgdref.verify(case, only(train(data_of())))
    with pytest.raises(ValueError, match="no 'loss'"):
        sgdref.run(case | {"steps": 3})


def test_samples_that_are_left_over_make_a_short_batch_or_are_dropped():
    data = {name: array[:46] for name, array in data_of().items()}
    log = only(train(data))
    assert sgdref.verify(CASE, log, inputs=data)["steps_judged"] == 12
    assert sgdref.verify(CASE, {name: array[:-1] for name, array in log.items()}, inputs=data)
    assert sgdref.verify(CASE, only(train(data_of())), inputs=data, diagnosis=False).first_bad_step == 12


@pytest.mark.parametrize("suffixes", [(), (".grad", ".m", ".v")])
def test_rows_give_short_batches_and_skipped_steps(suffixes):
    rows = np.random.default_rng(2).permutation(48).reshape(12, 4)
    rows[[0, 6]], rows[3, 1], rows[11, 2:] = -1, -1, -1
    log = only(train(data_of(), rows), *suffixes)
    assert sgdref.verify(CASE, log, inputs=data_of(), rows=rows)
    ours = sgdref.run(CASE, inputs=data_of() | only(log), rows=rows)
    np.testing.assert_allclose(ours["W"], log["W"], atol=1e-5)
    assert (np.sort(ours.rows) == np.sort(rows)).all()
    rows[6] = rows[5]
    assert sgdref.verify(CASE, log, inputs=data_of(), rows=rows, diagnosis=False).first_bad_step == 7


def test_a_number_of_the_update_may_change_at_every_step(tmp_path):
    betas = np.stack([np.linspace(0.9, 0.5, 12), np.full(12, 0.999)], axis=1)
    log = train(data_of(), beta=lambda t: float(betas[t - 1, 0]))
    write_case(CASE, tmp_path)
    for name, array in (data_of() | only(log) | {"betas": betas}).items():
        np.save(tmp_path / name, array)
    assert verify(tmp_path, tmp_path)["verdict"] == "pass"
    # The folder that a run writes holds the schedule too.
    succeed("run", tmp_path, "--out", tmp_path / "ours")
    assert verify(tmp_path / "ours", tmp_path)["verdict"] == "pass"
    np.save(tmp_path / "betas", betas[:5])
    refused(command("verify", tmp_path, tmp_path), "betas.npy")
    (tmp_path / "betas.npy").unlink()
    assert verify(tmp_path, tmp_path)["first_bad_step"] == 2


def test_an_own_rule_is_the_same_as_the_named_one():
    rule = [
        "m = 0.9*m + 0.1*g",
        "v = b*v + (1 - b)*g**2",
        "x = x - eta * m/(1 - 0.9**t) / (sqrt(v/(1 - b**t)) + 1e-8)",
    ]
    case = CASE | {"update": {"batch": 4, "rule": rule, "b": 0.999}}
    assert sgdref.verify(case, train(data_of()), inputs=data_of())
    assert sgdref.verify(case, train(data_of(), slip="V"), inputs=data_of())["failure"]["parameter"] == "V"


def test_a_rule_on_the_sphere_for_one_of_the_papers_models():
    rule = ["m = 0.9*m + project(x, g)", "x = retract(x, -eta*m)"]
    case = {"model": {"kind": "single-index", "activation": "tanh"}, "dimension": 9, "steps": 20, "step_size": 0.01}
    drawn = sgdref.samples(case)
    log, m = [drawn.start], 0
    for a, y in zip(drawn.samples, drawn.labels, strict=True):
        x, p = log[-1], np.tanh(a @ log[-1])
        g = 2 * (p - y) * (1 - p * p) * a
        m = 0.9 * m + g - (g @ x) * x
        log.append((x - 0.01 * m) / np.linalg.norm(x - 0.01 * m))
    assert sgdref.verify(case | {"update": {"rule": rule}}, log)
    assert (
        sgdref.verify(case | {"update": {"rule": [rule[0].replace("0.9", "0.89"), rule[1]]}}, log).first_bad_step
        == 2
    )


def test_a_network_with_an_output_bias():
    rng = np.random.default_rng(0)
    A, y, log = (
        rng.standard_normal((10, 6)),
        rng.standard_normal(10),
        {"x": [rng.standard_normal((6, 2))], "output_bias": [0.5]},
    )
    for a, label in zip(A, y, strict=True):
        h = np.tanh(a @ log["x"][-1])
        slope = 2 * (h.mean() + log["output_bias"][-1] - label)
        log["x"].append(log["x"][-1] - 0.1 * slope * np.outer(a, (1 - h * h) / 2))
        log["output_bias"].append(log["output_bias"][-1] - 0.1 * slope)
    model = {"kind": "network", "width": 2, "activation": "tanh", "output_bias": 0.5}
    case = {"model": model | {"train": ["output_bias"]}, "space": "euclidean", "dimension": 6, "step_size": 0.1}
    assert sgdref.verify(case, log, samples=A, labels=y)
    assert sgdref.verify(case | {"model": model}, log["x"], samples=A, labels=y).first_bad_step == 2


def test_names_that_mean_something_else_in_the_papers_logs_are_the_cases_own():
    model = {
        "kind": "custom",
        "parameters": {"Q": [3], "x": [3]},
        "inputs": {"noise": "normal(3)"},
        "constants": {"theta": "normal(3)"},
    }
    case = {"model": model | {"loss": "mean((noise*Q + x - theta)**2)"}, "steps": 5, "step_size": 0.1}
    run = sgdref.run(case, samples=True)
    assert set(run.arrays) == {"Q", "x", "noise", "theta", "step"}
    assert sgdref.verify(case | {"seed": 5}, run.arrays)
    assert not sgdref.verify(case, run.arrays | {"x": run["Q"], "Q": run["x"]})


def test_runs_side_by_side():
    log = {name: np.stack([array, train(data_of(), slip="b")[name]]) for name, array in train(data_of()).items()}
    assert sgdref.verify(CASE, log, inputs=data_of(), runs_axis=0)["run_verdicts"] == ["pass", "fail"]


@pytest.mark.parametrize("precision", ["quad", "double", "float", "bfloat16+float", "amp-half", "gpu-tf32"])
def test_our_run_in_any_precision_is_judged_against_the_golden(precision, tmp_path):
    case = write_case(DRAWN | {"steps": 6, "step_size": 0.125}, tmp_path)
    succeed("golden", case, "--out", tmp_path / "golden")
    succeed("run", case, "--precision", precision, "--out", tmp_path / "run")
    # Moments that are kept in eight bits leave a bound as large as the step.
    is_wide = precision != "bfloat16+float"
    assert verify(tmp_path / "golden", tmp_path / "run")["verdict"] == ("pass" if is_wide else "undecided")
    assert not is_wide or verify(case, tmp_path / "run", "--set", "step_size=0.25")["verdict"] == "fail"


def test_a_sweep_and_a_study_follow_the_loss(tmp_path):
    sweep = sgdref.sweep(DRAWN, runs=6, until=0.1, vary={"step_size": [1e-4, 0.03]}, out=tmp_path / "sweep")
    assert [group["success_rates"] for group in sweep["groups"]] == [[0], [1]]
    assert sweep["best"][0]["value"] == 0.03
    options = {"runs": 4, "until": 0.2, "search": False, "precisions": ["float", "p3"], "out": tmp_path / "study"}
    study = sgdref.study(DRAWN, **options)
    assert [row["outcome"] == "same" for row in study["precisions"]] == [True, False]
    # The same loss from NumPy, on other samples. Each mean of 256 losses errs by about a tenth.
    a = np.random.default_rng(0).standard_normal((10_000, 5))
    ends = [sgdref.run(DRAWN | {"seed": seed}) for seed in range(4)]
    losses = [
        np.mean((np.tanh(a @ run["W"][-1] + run["b"][-1]) @ run["V"][-1] - np.tanh(a[:, :2])) ** 2) for run in ends
    ]
    assert study["exact"]["final_loss"] == pytest.approx(np.mean(losses), rel=0.2)


def test_what_has_no_theory_is_refused(tmp_path):
    np.save(tmp_path / "m.npy", np.zeros((61, 30)))
    adam = json.loads((GOLDEN / "pca/case.json").read_text()) | {"update": {"optimiser": "adam"}}
    for case in (DRAWN, adam):
        refused(command("analyze", write_case(case, tmp_path)), "no theory")
        refused(command("verify", tmp_path / "case.json", tmp_path / "m.npy", "--law"), "no theory")


def test_show_prints_a_step_that_numpy_can_take():
    case = {
        "model": {"kind": "single-index", "activation": "he3"},
        "dimension": 7,
        "steps": 1,
        "step_size": 0.01,
        "update": {"clip": 0.5},
    }
    run = sgdref.run(case, samples=True)
    names = vars(np) | {
        "x": run.x[0][:, None],
        "samples": run.samples.T.astype(float),
        "labels": float(run.labels[0]),
        "eta": 0.01,
    }
    exec(sgdref.show(case), names)
    np.testing.assert_allclose(names["x_next"][:, 0], run.x[1], rtol=1e-13)


def test_show_serves_every_case_of_the_catalogue():
    for entry in sgdref.catalogue():
        assert "eta" in sgdref.show(entry), entry


def changed(**fields):
    return CASE | {"update": CASE["update"] | fields}


@pytest.mark.parametrize(
    ("case", "change", "cause"),
    [
        (CASE, {"b": None}, "no array for the parameter b"),
        (CASE, {"W": np.zeros((13, 4, 5))}, "looks transposed"),
        (CASE, {"b": np.zeros((12, 4), np.float32)}, "one row for each state"),
        (CASE, {"b": np.zeros((13, 4), np.float16)}, "too few digits"),
        (CASE, {"W.grad": np.zeros((13, 5, 4))}, "one for each step"),
        (CASE, {"W.mu": np.zeros((13, 5, 4))}, "no buffer 'W.mu'"),
        (CASE, {"a": np.zeros((48, 5))}, "holds 0"),
        (CASE | {"dimension": 5}, {}, "no meaning with a custom model"),
        (CASE | {"steps": 14}, {}, "has 48 samples"),
        (changed(momentum=0.9), {}, "no key of the optimiser 'adam'"),
        (changed(beta=[0.9, 0.99]), {}, "did you mean 'betas'"),
        (changed(optimiser="muon"), {}, "for matrices"),
        (changed(groups=[{"parameters": ["w"]}]), {}, "no parameter 'w'"),
        (changed(rule=["x = x - g"]), {}, "not both"),
    ],
)
def test_bad_input_is_refused_by_name(case, change, cause):
    log = {name: array for name, array in (only(train(data_of())) | change).items() if array is not None}
    with pytest.raises(ValueError, match=cause):
        sgdref.verify(case, log, inputs=data_of())


def test_the_manuals_recipe_for_textbook_oja_on_inputs_from_a_seed():
    rule = re.search(r'"rule": "(.*?)"', (ROOT / "docs/adopting.md").read_text())[1]
    rng, log = np.random.default_rng(5), [np.ones(6) / 3]
    for _ in range(30):
        a = rng.standard_normal(6)
        log.append(log[-1] + 0.05 * (a @ log[-1]) * (a - (a @ log[-1]) * log[-1]))
    case = {"model": {"kind": "online-pca", "snr": 1}, "space": "euclidean", "dimension": 6, "step_size": 0.05}
    rng = np.random.default_rng(5)
    assert sgdref.verify(
        case | {"update": {"rule": rule}}, log, samples=[rng.standard_normal(6) for _ in range(30)]
    )


def test_the_manuals_recipe_for_a_multiple_of_the_loss_under_decay_and_clipping():
    A, y, log = data_of()["a"], data_of()["y"][:, 0], [np.ones(5)]
    for a, label in zip(A, y, strict=True):
        G = 4 * 2 * (a @ log[-1] - label) * a
        log.append(log[-1] - 0.01 * (G * min(1, 8 / (np.linalg.norm(G) + 1e-6)) + 0.1 * log[-1]))
    case = {"model": {"kind": "linear-regression"}, "space": "euclidean", "dimension": 5, "step_size": 4 * 0.01}
    update = {"weight_decay": 0.1 / 4, "clip": 8 / 4, "clip_epsilon": 1e-6 / 4}
    assert sgdref.verify(case | {"update": update}, log, samples=A, labels=y)


def test_drawn_values_follow_the_stream():
    model = {
        "kind": "custom",
        "parameters": {"u": [2], "w": [4]},
        "constants": {"c": "normal(3)"},
        "loss": "sum(w)",
    }
    run = sgdref.samples(
        {"model": model | {"inputs": {"a": "normal(5)", "k": "randint(7)"}}, "steps": 3, "step_size": 1, "seed": 9}
    )
    assert (run["c"] == stream_port.draw("normal", 9, 0, 0, (3,))).all()
    assert (run["w"][0] == stream_port.draw("normal", 9, 1, 1, (4,)) / 2).all()
    assert (run["a"][2] == stream_port.draw("normal", 9, 2, 2, (5,))).all()
    assert run["k"][2] == (stream_port.words(9, 2, 2, 9)[8] + 0.5) * 7 // 2**32


@pytest.mark.parametrize("key", ["inputs", "constants"])
def test_an_entry_that_reads_a_later_one_is_told_the_order(key):
    model = {"kind": "custom", "parameters": {"w": [2]}, key: {"y": "2*s", "s": "normal()"}, "loss": "sum(w)"}
    with pytest.raises(ValueError, match="'s' must be listed before"):
        sgdref.run({"model": model, "steps": 1, "step_size": 1})


def test_a_gradient_that_does_not_exist_is_refused_and_not_failed():
    case = {"model": {"kind": "custom", "parameters": {"w": [2]}, "loss": "sum(sqrt(w*w))"}, "step_size": 0.5}
    log = {"w": np.array([[0.0, 1], [0, 0.5]]), "w.grad": np.array([[0.0, 1]])}
    with pytest.raises(ValueError, match="the slope of a root at 0"):
        sgdref.verify(case, log)
    case["model"]["loss"] = "norm(w[:1]) + norm(w[1:])"
    assert sgdref.verify(case, log)
