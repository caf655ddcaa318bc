"""Wrong NumPy programs of a custom model: each gets its place, and the edit that explains it."""

import json
import subprocess

import numpy as np
import pytest
import sgdref
from cli import SGDREF, write_case

T, B = 12, 8
SHAPES = {"W1": (6, 10), "b1": (10,), "W2": (10, 4), "b2": (4,)}
MODEL = {
    "kind": "custom",
    "parameters": {name: list(shape) for name, shape in SHAPES.items()},
    "inputs": {"a": [6], "y": []},
    "loss": ["h = tanh(a @ W1 + b1)", "mean(cross_entropy(h @ W2 + b2, y))"],
}
ADAMW = {"batch": B, "optimiser": "adamw", "weight_decay": 0.1}


def bfloat16(v):
    bits = np.array(v, np.float32).view(np.uint32)
    return ((bits + 0x7FFF + ((bits >> 16) & 1)) & 0xFFFF0000).view(np.float32)


def gradients(x, a, y, slips):
    cast = bfloat16 if "autocast" in slips else np.asarray
    z = cast(cast(a) @ cast(x["W1"]) + cast(x["b1"]))
    h = cast(np.maximum(z, 0) if "relu" in slips else np.tanh(z))
    grown = np.exp(cast(h @ cast(x["W2"]) + cast(x["b2"])))
    p = grown / grown.sum(1, keepdims=True)
    target = np.eye(4, dtype=h.dtype)[y]
    e = cast((p - (0.9 * target + 0.025 if "smoothing" in slips else target)) / (1 if "sum" in slips else B))
    slope = z > 0 if "relu" in slips else 1 if "no slope" in slips else 1 - h * h
    slope = 1 - np.tanh(h) ** 2 if "slope at the output" in slips else slope
    d = cast(e @ cast(x["W2"]).T) * slope * ("detach" not in slips)
    d = d * 1.000123 if "strange" in slips else d
    b2 = e.mean(0) if "mean for the bias" in slips else e.sum(0)
    W1 = cast(a).T @ (d + 0.01 * np.sin(7 * z) if "strange" in slips else d)
    return {"W1": cast(W1), "b1": cast(d.sum(0)), "W2": cast(h.T @ e), "b2": cast(b2)}


def step(name, t, x, g, m, v, slips):
    m = 0.9 * m + 0.1 * g
    m = bfloat16(m).astype(x.dtype) if "narrow buffer" in slips else m
    v = (0.99 * v + 0.01 * g * g) if "beta" in slips else 0.999 * v + 0.001 * g * g
    t += "count from 2" in slips
    k1, k2 = (1, 1) if "no correction" in slips else (1 - 0.9**t, 1 - (0.99 if "beta" in slips else 0.999) ** t)
    q = m / k1 / (np.sqrt(v / k2 + 1e-8) if "epsilon" in slips else np.sqrt(v / k2) + 1e-8)
    decay = 0 if "no decay on biases" in slips and name[0] == "b" else 1e-6 if "tiny decay" in slips else 0.1
    new = x - (0.005 if "late drop" in slips and t > 6 else 0.01) * (q + decay * x)
    if "remainder" in slips and x.size % 8:
        new.reshape(-1)[-(x.size % 8) :] = x.reshape(-1)[-(x.size % 8) :]
    m, v = (m / k1, v / k2) if "in place" in slips else (m, v)
    return x if "frozen" in slips and name == "W2" else new, m, v


def train(slips, dtype, logged):
    rng = np.random.default_rng(0)
    A, Y = rng.standard_normal((T, B, 6)).astype("f4"), rng.integers(4, size=(T, B))
    x = {name: (0.5 * rng.standard_normal(shape)).astype(dtype) for name, shape in SHAPES.items()}
    log = {name + part: [x[name] * (not part)] for name in x for part in ("", ".m", ".v")}
    log |= {name + ".grad": [] for name in x}
    for t in range(T):
        G = gradients(x, A[t].astype(dtype), Y[max(t - 1, 0) if "old labels" in slips else t], slips)
        for name, g in G.items():
            g = (g + log[name + ".grad"][-1] if t and "no zero_grad" in slips else g).astype(dtype)
            x[name], m, v = step(name, t + 1, x[name], g, log[name + ".m"][-1], log[name + ".v"][-1], slips)
            for part, value in {"": x[name], ".grad": g, ".m": m, ".v": v}.items():
                log[name + part].append(value)
    kept = {name: np.array(rows, dtype) for name, rows in log.items() if name[2:] in ("", *logged)}
    return kept, {"a": A, "y": Y}


def judged(*slips, dtype="f4", logged=(".grad",), update=ADAMW, **options):
    log, inputs = train(slips, dtype, logged)
    return sgdref.verify({"model": MODEL, "step_size": 0.01, "update": update}, log, inputs=inputs, **options)


def first(verdict):
    return [entry for entry in verdict.diagnosis if entry["explanation"] == 0]


def wrong(verdict):
    return {place["array"] for place in verdict["place"] if place["first_step"]}


ALL = set(SHAPES)
# The id of each slip, words that its explanation must have, and the tensors that it is in.
OF_THE_GRADIENT = {
    "relu": ("activation", "`h = relu(a @ W1 + b1)` for `h = tanh(a @ W1 + b1)`", ALL),
    "smoothing": ("labels", "smoothed", ALL),
    "no slope": ("chain-rule", "tanh", {"W1", "b1"}),
    "slope at the output": ("derivative", "at its output", {"W1", "b1"}),
    "detach": ("stopped-gradient", "stop_gradient", {"W1", "b1"}),
    "sum": ("summed-batch", "sum", ALL),
    "mean for the bias": ("gradient-scale", "0.125", {"b2"}),
    "no zero_grad": ("momentum", "zero_grad", ALL),
    "old labels": ("sample-offset", "the y of the batch before", ALL),
    "autocast": ("lower-precision", "bfloat16", ALL),
}
OF_THE_UPDATE = {
    "no correction": ("bias-correction", "left out", ALL),
    "count from 2": ("bias-correction", "from 2", ALL),
    "in place": ("stale-value", "stored in the buffer", ALL),
    "epsilon": ("epsilon", "under the root", None),
    "beta": ("optimiser", "[0.9,0.99]", ALL),
    "no decay on biases": ("weight-decay", "for b1 and b2 alone weight_decay is 0", {"b1", "b2"}),
    "frozen": ("frozen", "for W2 alone", {"W2"}),
    "remainder": ("dropped-coordinates", "groups of 8", {"W1", "b1", "b2"}),
    "late drop": ("schedule", "from step 7 on the step size is 0.5 times", ALL),
}


def require_named(verdict, name, words):
    assert verdict.verdict == "fail" and len(first(verdict)) == 1, verdict.text
    assert any(entry["id"] == name and words in entry["message"] for entry in verdict.diagnosis), verdict.text


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("slip", OF_THE_GRADIENT | OF_THE_UPDATE)
def test_a_slip_gets_its_place_and_its_edit(slip, dtype):
    name, words, tensors = (OF_THE_GRADIENT | OF_THE_UPDATE)[slip]
    verdict = judged(slip, dtype=dtype)
    require_named(verdict, name, words)
    suffix = ".grad" if slip in OF_THE_GRADIENT else ""
    assert wrong(verdict) == {tensor + suffix for tensor in tensors or wrong(verdict) & ALL}


# Adam divides a gradient's scale out, so those slips need the gradient.
@pytest.mark.parametrize("slip", sorted((OF_THE_GRADIENT | OF_THE_UPDATE).keys() - {"sum", "mean for the bias"}))
def test_weights_alone_are_enough(slip):
    require_named(judged(slip, logged=()), *(OF_THE_GRADIENT | OF_THE_UPDATE)[slip][:2])


def test_a_slip_in_each_part():
    verdict = judged("no slope", "no correction", logged=(".grad", ".m", ".v"))
    assert [entry["id"] for entry in first(verdict)] in (
        ["chain-rule", "bias-correction"],
        ["bias-correction", "chain-rule"],
    )
    assert wrong(verdict) == {"W1.grad", "b1.grad", *ALL}


def test_a_buffer_in_bfloat16():
    verdict = judged("narrow buffer", logged=(".grad", ".m", ".v"))
    require_named(verdict, "lower-precision", "rounds m to 8 significant bits")


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_where_no_edit_fits_there_is_the_place_and_no_explanation(dtype):
    verdict = judged("strange", dtype=dtype)
    assert not verdict.diagnosis and wrong(verdict) == {"W1.grad", "b1.grad"}
    assert {place["array"]: place["shape"] for place in verdict["place"]}["b1.grad"].startswith("it is 1.0001")


def test_the_shapes_of_errors():
    def shape(slip, array):
        return next(place for place in judged(slip, dtype="f8")["place"] if place["array"] == array)

    assert shape("sum", "W2.grad")["shape"] == "it is 8 times ours"
    assert shape("no zero_grad", "W2.grad")["shape"] == "it is ours plus 1 times its own of the step before"
    assert shape("no decay on biases", "b1")["shape"] == "its move is ours plus 0.001 times the weights"
    assert shape("remainder", "W1")["where"] == "its last 4 entries"
    assert shape("detach", "b1.grad")["shape"] == "it is zero there, and ours is not"


@pytest.mark.parametrize("slip", ["relu", "no slope", "no decay on biases", "beta"])
def test_the_command_gives_words_that_make_the_log_pass_and_a_page(slip, tmp_path):
    log, inputs = train([slip], "f4", [".grad"])
    np.savez(tmp_path / "log.npz", **log, **inputs)
    write_case({"model": MODEL, "step_size": 0.01, "update": ADAMW}, tmp_path)
    command = [SGDREF, "verify", tmp_path / "case.json", tmp_path / "log.npz"]
    report = json.loads(subprocess.run([*command, "--json"], capture_output=True).stdout)
    assert subprocess.run([*command, *report["passes_with"]], capture_output=True).returncode == 0
    text = subprocess.run([*command, "--report", tmp_path / "page.html"], capture_output=True, text=True).stdout
    assert text.startswith("FAIL: step") and text.count("FAIL") == 1
    assert "<th>W2</th>" in (tmp_path / "page.html").read_text()


def test_a_pass_lists_what_it_could_not_have_shown():
    verdict = judged(update=ADAMW | {"clip": 100}, logged=())
    assert verdict and verdict["mistakes_tried"] and {"clipping", "gradient-scale"} <= set(verdict.blind_to)
    assert not {"bias-correction", "weight-decay", "sample-offset"} & set(verdict.blind_to)
    assert not judged(diagnosis=False)["mistakes_tried"]


def test_a_small_decay_is_a_blind_spot_in_float_and_not_in_double():
    """A decay of 10⁻⁶ moves a weight by 10⁻⁸ of itself."""

    def blind_to(dtype):
        return judged("tiny decay", dtype=dtype, update=ADAMW | {"weight_decay": 1e-6}).blind_to

    assert "weight-decay" in blind_to("f4") and "weight-decay" not in blind_to("f8")
