"""What a failed verdict says: explanations that pass, words that work, observations that are true, and the page."""

import json
import random
import re
import shlex

import numpy as np
import pytest
import sgdref
from cli import GOLDEN, refused, verify, verify_array, write_case
from cli import sgdref as command

N, T, ETA = 48, 80, 0.01


def unit(z):
    return z / np.linalg.norm(z)


def tangent(x, G):
    return G - (G @ x) * x if x.ndim == 1 else G - x @ (x.T @ G + G.T @ x) / 2


def own_folder(folder, case, **arrays):
    write_case(case, folder)
    for name, values in arrays.items():
        np.save(folder / f"{name}.npy", values)
    return folder


class Tanh:
    """A single-index problem, and programs in which one part or more is replaced."""

    def __init__(self, folder, steps=T, **update):
        rng = np.random.default_rng(0)
        self.start, theta = unit(rng.standard_normal(N)), unit(rng.standard_normal(N))
        self.A = rng.standard_normal((steps, N)).astype("f4").astype("f8")
        self.Y = (np.tanh(self.A @ theta) + 0.1 * rng.standard_normal(steps)).astype("f4").astype("f8")
        case = {"model": {"kind": "single-index", "activation": "tanh"}, "dimension": N, "step_size": ETA}
        self.folder = own_folder(
            folder, case | {"update": update}, samples=self.A, labels=self.Y, x=self.start[None], theta=theta
        )
        self.theta = theta

    @staticmethod
    def slope(s, y, t):
        return 2 * (np.tanh(s) - y) * (1 - np.tanh(s) ** 2)

    def run(self, dot=np.dot, slope=None, project=tangent, retract=unit, scale=1, order=None, real="f8"):
        states = [self.start.astype(real)]
        for t, row in enumerate(range(len(self.A)) if order is None else order):
            x, a = states[-1], self.A[row].astype(real)
            G = (slope or self.slope)(dot(a, x), self.Y[row].astype(real), t) * a
            states.append(retract(x - scale * ETA * project(x, G)).astype(real))
        return np.array(states)

    def report(self, *words, **parts):
        return verify_array(self.folder, self.run(**parts), self.folder, *words)


def ids(report):
    return [entry["id"] for entry in report["diagnosis"] if entry["explanation"] == 0]


def observed(report):
    return " ".join(report["observed"])


def polar(Z, epsilon=0):
    w, Q = np.linalg.eigh(Z.T @ Z + epsilon * np.eye(Z.shape[1]))
    return Z @ (Q / np.sqrt(w)) @ Q.T


def spikes(project=tangent, retract=polar):
    folder = GOLDEN / "spikes-order2"
    case = json.loads((folder / "case.json").read_text())
    states = [np.load(folder / "x.npy")[0]]
    for Y in np.load(folder / "samples.npy").astype("f8"):
        G = -((Y + Y.T) @ states[-1]) * case["model"]["snrs"]
        states.append(retract(states[-1] - case["step_size"] * project(states[-1], G)))
    return np.array(states)


@pytest.mark.parametrize(
    "parts, expected",
    [
        ({"project": lambda x, G: G + (G @ x) * x}, ["projection"]),
        ({"scale": 0.5, "retract": lambda z: z / (np.linalg.norm(z) + 1e-8)}, ["norm-epsilon", "step-scale"]),
        ({"scale": 0.5, "retract": lambda z: z}, ["no-normalisation", "step-scale"]),
        ({"scale": 2, "order": np.roll(np.arange(T), 1)}, ["sample-offset", "step-scale"]),
        ({"scale": 3, "order": np.random.default_rng(0).permutation(T)}, ["sample-order", "step-scale"]),
        ({"slope": lambda s, y, t: 2 * (np.tanh(s) - y) * (1 - np.tanh(s))}, ["derivative"]),
        (
            {"slope": lambda s, y, t: Tanh.slope(s, y, t) * 0.97**t, "project": lambda x, G: G},
            ["no-projection", "schedule"],
        ),
    ],
)
def test_mistakes_are_named_alone_and_together(parts, expected, tmp_path):
    assert sorted(ids(Tanh(tmp_path).report(**parts))) == expected


@pytest.mark.parametrize(
    "parts, expected",
    [
        ({"project": lambda X, G: G - X * (X * G).sum(0)}, "projection"),
        ({"retract": lambda Z: polar(Z, 1e-6)}, "norm-epsilon"),
    ],
)
def test_a_wrong_formula_on_the_stiefel_manifold_is_named(parts, expected, tmp_path):
    assert ids(verify_array(GOLDEN / "spikes-order2", spikes(**parts), tmp_path)) == [expected]


def test_another_order_is_tried_with_a_shifted_schedule_on_a_log_that_ends_early(tmp_path):
    problem = Tanh(tmp_path)
    eta = ETA * np.random.default_rng(1).uniform(0.5, 1.5, T)
    np.save(tmp_path / "step_size.npy", eta)
    states = problem.run(
        slope=lambda s, y, t: Tanh.slope(s, y, t) * eta[t + 1] / ETA,
        order=np.random.default_rng(0).permutation(T)[:12],
    )
    np.savez(tmp_path / "log.npz", x=states, step=np.arange(13))
    assert sorted(ids(verify(tmp_path, tmp_path / "log.npz"))) == ["sample-order", "schedule"]


def test_a_sample_that_is_left_out_is_missing_from_the_look_ahead_too(tmp_path):
    problem = Tanh(tmp_path, batch=4, lookahead=0.1)

    def gradient(x, rows):
        return problem.slope(problem.A[rows] @ x, problem.Y[rows], 0) @ problem.A[rows] / len(rows)

    states = [problem.start]
    for rows in np.arange(T).reshape(-1, 4)[:, :-1]:
        x = states[-1]
        states.append(unit(x - ETA * tangent(x, gradient(x + 0.1 * gradient(x, rows), rows))))
    assert ids(verify_array(tmp_path, np.array(states), tmp_path)) == ["batch"]


def test_a_bare_case_is_handed_the_loss_the_gradient_the_radius_and_the_step(tmp_path):
    problem = Tanh(tmp_path)
    states = problem.run(slope=lambda s, y, t: -y * (1 - np.tanh(s) ** 2), project=lambda x, G: G, scale=0.3)
    words = verify_array(tmp_path, states * N**0.5, tmp_path)["passes_with"]
    assert {"model.loss=correlation", "update.gradient=euclidean", "sqrt-n", "step_size=0.003"} <= set(words)
    assert verify(tmp_path, tmp_path / "candidate.npy", *words)["verdict"] == "pass"


# One edit of each stage, as the settings that make it.
EDITS = {
    "activation": [{"model.activation": name} for name in ("relu", "erf", "he2", "softplus")],
    "loss": [{"model.loss": "correlation"}, {"model.loss": "abs(p-y)"}],
    "rows": [{"update.reuse": 2}],
    "look-ahead": [{"update.sam": 0.05}, {"update.lookahead": -0.002}],
    "clip": [{"update.clip": 2}],
    "projection": [{"update.gradient": "euclidean"}],
    "decay": [{"update.weight_decay": 0.1}],
    "momentum": [{"update.momentum": 0.9}, {"update.momentum": 0.5, "update.nesterov": True}],
    "scale": [{"step_size": 0.003}, {"step_size": 0.0173}],
    "retraction": [{"update.retraction": "exp"}, {"update.norm_epsilon": 1e-7}, {"update.retract_every": 4}],
}


def edited_run(seed, folder):
    """A run of a case with one to three random edits, and the folder of the case without them."""
    rng = random.Random(seed)
    model = {"kind": "single-index", "activation": "tanh", "teacher": "tanh", "noise": 0.25}
    bare = {"model": model, "dimension": rng.randint(12, 40), "steps": 48, "step_size": 0.01, "seed": seed}
    while True:
        case = json.loads(json.dumps(bare | {"update": {}}))
        edits = [rng.choice(EDITS[stage]) for stage in rng.sample(sorted(EDITS), rng.randint(1, 3))]
        for key, value in (item for edit in edits for item in edit.items()):
            *parent, last = key.split(".")
            (case[parent[0]] if parent else case)[last] = value
        if "weight_decay" in case["update"] and "gradient" not in case["update"]:
            continue  # the projection would take the decay out again
        try:
            return write_case(bare, folder), sgdref.run(case).x, edits
        except ValueError:  # these options have no meaning together
            continue


@pytest.mark.parametrize("seed", range(40))
def test_random_edits_come_back_as_words_that_pass(seed, tmp_path):
    case, states, edits = edited_run(seed, tmp_path)
    report = verify_array(case, states, tmp_path)
    assert report["verdict"] == "fail" and report["passes_with"], (edits, report)
    assert verify(case, tmp_path / "candidate.npy", *report["passes_with"])["verdict"] == "pass"


def test_the_advice_in_a_message_passes_as_a_shell_reads_it(tmp_path):
    report = Tanh(tmp_path).report(slope=lambda s, y, t: np.sign(np.tanh(s) - y) * (1 - np.tanh(s) ** 2))
    words = shlex.split(report["diagnosis"][0]["message"].split("declare it:")[1])
    assert verify(tmp_path, tmp_path / "candidate.npy", *words)["verdict"] == "pass"


def test_a_drifting_length_gets_the_retraction_that_keeps_it(tmp_path):
    problem = Tanh(tmp_path, steps=20000, gradient="euclidean")
    states = [problem.start.astype("f4")]
    for a, y in zip(problem.A.astype("f4"), problem.Y.astype("f4"), strict=True):
        x = states[-1]
        states.append(unit(x - np.float32(ETA) * Tanh.slope(a @ x, y, 0) * a) * np.linalg.norm(x))
    assert verify_array(tmp_path, np.array(states), tmp_path)["passes_with"] == [
        "--set",
        "update.retraction=keep-norm",
    ]


def test_what_fits_only_the_first_steps_is_not_named(tmp_path):
    """Half the step, and from step 60 on a push in one coordinate besides."""
    problem = Tanh(tmp_path)
    states = problem.run(scale=0.5)
    states[60:, 3] += 1e-3
    report = verify_array(tmp_path, states, tmp_path)
    assert (report["diagnosis"], report["passes_with"]) == ([], None) and report["observed"]


def test_explanations_that_pass_equally_are_said_to(tmp_path):
    report = Tanh(tmp_path).report(scale=0.5)
    assert [(entry["id"], entry["explanation"]) for entry in report["diagnosis"]] == [
        ("step-scale", 0),
        ("loss", 1),
    ]
    assert all("cannot tell" in entry["message"] for entry in report["diagnosis"])


def test_zero_states_span_nothing(tmp_path):
    states = spikes()
    states[1:] = 0
    report = verify_array(GOLDEN / "spikes-order2", states, tmp_path)
    assert "span" not in observed(report) and "retraction" not in ids(report)


@pytest.mark.parametrize(
    "parts, blamed",
    [
        ({"dot": lambda a, x: float(a.astype("f4") @ x.astype("f4"))}, True),
        ({"retract": lambda z: z / float(np.linalg.norm(z.astype("f4")))}, True),
        ({"dot": lambda a, x: (a @ x) * (1 + 1e-7 * np.cos(a @ x))}, False),
        ({"slope": lambda s, y, t: Tanh.slope(s, y, t) + 1e-7 * np.sin(3 * s)}, False),
        ({"project": lambda x, G: tangent(x, G) + 1e-7 * np.sin(np.arange(N))}, False),
    ],
)
def test_precision_is_blamed_for_rounding_and_not_for_a_formula_as_small(parts, blamed, tmp_path):
    report = Tanh(tmp_path).report(**parts)
    assert report["verdict"] == "fail" and ("lower-precision" in ids(report)) == blamed


def test_float_saved_as_double_passes_with_its_precision(tmp_path):
    states = Tanh(tmp_path).run(real="f4").astype("f8")
    assert verify_array(tmp_path, states, tmp_path)["passes_with"] == ["--precision", "float"]


@pytest.mark.parametrize(
    "factor, follows",
    [
        (lambda s, r, t: 2 + np.sin(t / 15), "follows the step's number t"),
        (lambda s, r, t: 2 + np.sin(s), "follows s:"),
        (lambda s, r, t: 2 + np.sin(2 * r), "follows the residual"),
        (lambda s, r, t: 2 + np.sin(1e6 * s), "not seen to follow"),
    ],
)
def test_what_the_ratio_follows_is_observed(factor, follows, tmp_path):
    report = Tanh(tmp_path).report(slope=lambda s, y, t: Tanh.slope(s, y, t) * factor(s, np.tanh(s) - y, t))
    assert follows in observed(report) and "lies along ours" in observed(report)
    assert ids(report) == ["step-varies"]


def test_the_steps_and_the_coordinates_are_observed(tmp_path):
    problem, steps = Tanh(tmp_path), iter(range(1, T + 1))
    report = problem.report(
        project=lambda x, G: tangent(x, G) * np.where((np.arange(N) == 7) & (20 <= next(steps) <= 30), 3, 1)
    )
    assert "The first is step 20, and the last is step 30" in observed(report) and "coordinate 7:" in observed(
        report
    )


def test_earlier_gradients_are_observed(tmp_path):
    """The momentum changes at every step, so that no known edit has it."""
    problem, buffer, rng = Tanh(tmp_path), np.zeros(N), np.random.default_rng(0)

    def with_buffer(x, G):
        buffer[:] = tangent(x, rng.uniform(0.6, 0.8) * buffer + G)
        return buffer

    weight = re.search(
        r"previous step, with a median weight of ([\d.]+\d)", observed(problem.report(project=with_buffer))
    )
    assert 0.6 < float(weight[1]) < 0.8


def test_the_wrong_neuron_is_observed():
    model = {"kind": "network", "width": 4, "activation": "tanh", "teacher": {"width": 2}}
    case = {"model": model, "space": "euclidean", "dimension": 12, "steps": 1, "step_size": 0.1}
    x = sgdref.run(case).x
    x[1, :, 2] = x[0, :, 2]
    assert "in neuron 2 only" in " ".join(sgdref.verify(case, x).observed)


def test_a_log_of_overlaps_gets_two_mistakes_too(tmp_path):
    problem = Tanh(tmp_path)
    overlaps = problem.run(project=lambda x, G: G, scale=0.3) @ problem.theta
    report = verify_array(tmp_path, overlaps, tmp_path)
    assert sorted(ids(report)) == ["no-projection", "step-scale"] and report["observed"]
    assert verify(tmp_path, tmp_path / "candidate.npy", *report["passes_with"])["verdict"] == "pass"


def test_the_report_is_one_page_and_replaces_only_its_like(tmp_path):
    problem, page = Tanh(tmp_path), tmp_path / "report.html"
    problem.report("--report", page)
    assert "PASS" in page.read_text() and page.read_text().count("<svg") == 1
    problem.report("--report", page, slope=lambda s, y, t: np.tanh(s) - y)
    text = page.read_text()
    assert "chain-rule" in text and "against s" in text and text.count("<svg") == 3 and "src=" not in text
    refused(
        command("verify", tmp_path, tmp_path / "candidate.npy", "--report", tmp_path / "case.json"), "not replaced"
    )


def test_a_notebook_gets_the_same_page(tmp_path):
    verdict = sgdref.verify(tmp_path, Tanh(tmp_path).run(scale=3), report=tmp_path / "report.html")
    assert (
        verdict.passes_with == ["--set", "step_size=0.03"]
        and "step-scale" in (tmp_path / "report.html").read_text()
    )
    assert verdict._repr_html_().count("&lt;svg") == 3


def test_geoopts_default_on_the_stiefel_manifold_is_named():
    model = {"kind": "multi-spike", "order": 3, "snrs": [3, 2, 1]}
    case = {"model": model, "dimension": 24, "steps": 20, "step_size": 0.001}
    states = sgdref.run(case | {"update": {"gradient": "canonical", "retraction": "cayley-plain"}}).x
    words = ["--set", "update.gradient=canonical", "--set", "update.retraction=cayley-plain"]
    assert sgdref.verify(case, states).passes_with == words


def test_signs_are_not_blamed_where_none_is_flipped():
    """A length that is just outside the sphere's bound is within the wider one of a factorisation."""
    case = {"model": {"kind": "single-index", "activation": "tanh"}, "dimension": 1000, "steps": 30, "delta": 0.1}
    states = sgdref.run(case, "float").x.astype("float32")
    states[10] *= np.float32(1 + 8e-6)
    verdict = sgdref.verify(case, states)
    assert verdict.verdict == "fail" and "qr-signs" not in [entry["id"] for entry in verdict.diagnosis]
