"""Sixty small training programs, each with a right and a wrong version.

The programs and their labels were written by a model without sight of the diagnosis, so the set is model-labelled.

Every version runs the loop of `Job`, where `bug` is the set of mistakes that are switched on. In the labels, the
"gradient" is what the backward pass hands over, so it includes the choice of samples and their mean. The "update"
is all that follows: clipping, decay, the schedule, noise, buffers, projection and retraction. A mistake in a
buffer that is not logged counts from the step that reads the buffer. The kind "custom" means a custom model, an
adaptive optimiser, or both.
"""

import copy
import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Program:
    name: str
    mistake: str
    kind: str
    dtype: str
    make: Callable[[bool], tuple]
    first_step: int
    tensors: tuple[str, ...]
    part: str


def sigmoid(s):
    return 1 / (1 + np.exp(-s))


def softmax(z):
    e = np.exp(z - z.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def entropy_slope(z, y):
    """The gradient of each row's cross entropy in its logits."""
    return softmax(z) - np.eye(z.shape[-1], dtype=z.dtype)[y]


def norm(*arrays):
    return np.sqrt(sum((a * a).sum() for a in arrays))


def to_bfloat16(a):
    bits = a.view(np.uint32)
    return ((bits + 0x7FFF + ((bits >> 16) & 1)) & 0xFFFF0000).view(np.float32)


def activate(f, s, bug):
    """An activation's value and slope."""
    if f == "he3":
        return s**3 - 3 * s, 3 * s**2 - 3
    if f == "square":
        return s * s, 2 * s
    if f == "relu":
        return np.maximum(s, 0), (s > 0).astype(s.dtype)
    if f == "tanh":
        return np.tanh(s), 1 - np.tanh(s) ** 2
    if f == "sigmoid":
        h = sigmoid(s)
        return h, sigmoid(h) * (1 - sigmoid(h)) if "sigmoid-twice" in bug else h * (1 - h)
    if f == "gelu" and "tanh-gelu" in bug:
        c = math.sqrt(2 / math.pi)
        h = np.tanh(c * (s + 0.044715 * s**3))
        return s * (1 + h) / 2, (1 + h) / 2 + s * (1 - h * h) * c * (1 + 3 * 0.044715 * s * s) / 2
    if f == "gelu":
        cdf = (np.vectorize(math.erfc)(-s / math.sqrt(2)) / 2).astype(s.dtype)
        return s * cdf, cdf + s * np.exp(-s * s / 2) / math.sqrt(2 * math.pi)
    if "leaky-relu" in f:
        c = f["leaky-relu"]
        return np.where(s > 0, s, c * s), np.where(s > 0, 1, 0.01 if "default-leak" in bug else c).astype(s.dtype)
    h = [np.ones_like(s), s, (s * s - 1) / math.sqrt(2), (s**3 - 3 * s) / math.sqrt(6)]
    terms = list(enumerate(f["hermite"]))
    power = 1 if "monic-rule" in bug else 0.5
    return sum(u * h[j] for j, u in terms), sum(u * j**power * h[j - 1] for j, u in terms[1:])


# The built-in models. Each takes the case's model, the parameters, a batch and the mistakes.


def index_gradient(model, p, d, bug):
    a, y, x, kind = d["samples"], d.get("labels"), p["x"], model["kind"]
    c = model.get("input_scale", 1)
    if "mean-first" in bug:
        a = a.mean(0, keepdims=True)
    s = c * (a[:, :48] @ x[:48] if "dot-tail" in bug else a @ x)
    if kind == "single-index":
        f, slope = activate(model["activation"], s, bug)
        g = -y * slope if model.get("loss") == "correlation" else 2 * (f - y) * slope
    elif kind == "glm":
        g = (sigmoid if model["family"] == "logistic" else np.exp)(s) - (2 * y - 1 if "signed-labels" in bug else y)
    elif kind == "linear-regression":
        g = 2 * (s - y)
    elif kind == "mixture":
        g = -np.tanh(s + math.log(model["weight"] / (1 - model["weight"])) / (1 if "whole-logit" in bug else 2))
    else:
        g = -2 * s
    return {"x": (1 if "inner-scale" in bug else c) * (a.T @ g) / len(a)}


def contract(tensor, x, bug):
    """The gradient of the tensor's form at x."""
    slots = []
    for k in range(tensor.ndim):
        z = np.moveaxis(tensor, k, 0)
        while z.ndim > 1:
            z = z @ x
        slots.append(z)
    return tensor.ndim * slots[0] if "as-symmetric" in bug else sum(slots)


def tensor_gradient(model, p, d, bug):
    x, tensor = p["x"], d["samples"].mean(0)
    if model["kind"] == "spiked-tensor":
        return {"x": -2 * contract(tensor, x, bug)}
    snrs = model["snrs"][::-1] if "snr-order" in bug else model["snrs"]
    return {"x": np.stack([-snr * contract(tensor, x[:, j], bug) for j, snr in enumerate(snrs)], 1)}


def network_gradient(model, p, d, bug):
    a, y = d["samples"], d["labels"]
    c = p.get("second_layer", np.full(model["width"], 1 / model["width"], a.dtype))
    h, slope = activate(model["activation"], a @ p["x"] + p.get("bias", 0), bug)
    out = h @ c + p.get("output_bias", 0)
    r = 2 * ((out[:, None] - y).mean(1) if "broadcast-labels" in bug else out - y) / len(y)
    if "fresh-head" in bug:
        c = c - d["eta"] * (h.T @ r)
    inner = np.outer(r, c) * slope
    g = {"x": a.T @ inner, "bias": inner.sum(0), "second_layer": h.T @ r, "output_bias": r.sum(keepdims=True)}
    return {k: g[k] for k in p}


def project(job, x, v, bug):
    if job.space == "euclidean" or job.update.get("gradient") == "euclidean":
        return v
    if job.space == "sphere" or "column-projection" in bug:
        return v - x * (x * v).sum(0)
    return v - x @ (x.T @ v + v.T @ x) / 2


def retract(job, x, u, bug):
    z, how = x + u, job.update.get("retraction")
    if job.space == "euclidean":
        return z
    if how == "exp":
        return x * np.cos(norm(u)) + u * np.sin(norm(u)) / (1 if "raw-direction" in bug else norm(u))
    if job.space == "sphere":
        return z / np.linalg.norm(z, axis=None if "frobenius" in bug else 0)
    eye = np.eye(len(x), dtype=x.dtype)
    if how == "qr":
        q, r = np.linalg.qr(z)
        return q if "qr-signs" in bug else q * np.sign(np.diag(r))
    if how == "cayley":
        w = (eye - x @ x.T / 2) @ u @ x.T
        w = w - w.T
        if "cayley-iterations" in bug:
            return x + w @ (x + (x + w @ (x + z) / 2)) / 2
        return np.linalg.solve(eye - w / 2, x + w @ x / 2)
    if "one-newton-step" in bug:
        return 1.5 * z - 0.5 * z @ (z.T @ z)
    left, _, right = np.linalg.svd(z, full_matrices=False)
    return left @ right


# The optimisers. Each takes one parameter with its gradient and buffers, changes the buffers, and gives its value.


def sgd(job, key, x, g, b, o, t, eta, bug):
    mu, decay, free = o.get("momentum", 0), o.get("weight_decay", 0), job.space == "euclidean"
    if key != "x" and not (key == "bias" and "bias-rate" in bug):
        eta *= o.get("second_layer_rate", 1)
    if "dynamics" in job.case:
        heat = (1 if "half-heat" in bug else 2) / job.case["dynamics"]["beta"]
        g = g - math.sqrt(heat / eta) * job.fixed["noise"][t - 1]
    if "decoupled" in bug:
        x = x * (1 - eta * decay)
    elif "decay-then-clip" not in bug:
        g = g + decay * x
    step = project(job, x, g, bug) if key == "x" else g
    if mu:
        if t == 1:
            old = 0 * g if free else g
        else:
            old = b["m"] if "no-transport" in bug else project(job, x, b["m"], bug)
        if "rate-in-velocity" in bug and t > 1:
            old = old * (job.rate(t - 1) / job.rate(t))
        b["m"] = mu * old + (1 - mu if "averaged-momentum" in bug else 1) * step
        step = step + mu * (old if "old-buffer" in bug else b["m"]) if o.get("nesterov") else b["m"]
    return retract(job, x, -eta * step, bug) if key == "x" else x - eta * step


def adam(job, key, x, g, b, o, t, eta, bug):
    (b1, b2), eps, decay = o.get("betas", (0.9, 0.999)), o.get("eps", 1e-8), o.get("weight_decay", 0)
    if "shared-counter" in bug:
        t = (t - 1) * len(job.start) + list(job.start).index(key) + 1
    if "resume" in bug and t == 13:
        b.clear()
    if o["optimiser"] == "adam" or "coupled" in bug:
        g = g + decay * x
    else:
        x = x * (1 - (job.eta if "peak-rate-decay" in bug else eta) * decay)
    live = (g != 0).any(-1, keepdims=True) if "lazy-rows" in bug and key == "E" else True
    m, v = b.get("m", 0 * g), b.get("v", 0 * g)
    m = b["m"] = np.where(live, b1 * m + (1 - b1) * g, m)
    v = b["v"] = np.where(live, b2 * v + (1 - b2) * g * g, v)
    if "narrow-v" in bug:
        b["v"] = to_bfloat16(v)
    c1, c2 = 1 - b1**t, 1 - b2**t
    if "no-correction" in bug:
        c1 = c2 = 1
    if o.get("amsgrad"):
        if "corrected-max" in bug:
            b["v_max"] = b.get("v_max", 0) * (c2 / (1 - b2 ** max(t - 1, 1)))
        v = b["v_max"] = np.maximum(b.get("v_max", 0), v)
    root = np.sqrt(v / c2 + eps) if "eps-inside" in bug else np.sqrt(v / c2) + eps
    if "eps-hat" in bug:
        root = (np.sqrt(v) + eps) / math.sqrt(c2)
    return np.where(live, x - eta * (m / c1) / root, x)


def rmsprop(job, key, x, g, b, o, t, eta, bug):
    alpha = o.get("alpha", 0.99)
    b["v"] = alpha * b.get("v", 1 if "ones-start" in bug else 0) + (1 - alpha) * g * g
    step = g / (np.sqrt(b["v"]) + o.get("eps", 1e-8))
    if "momentum" in o:
        step = b["m"] = o["momentum"] * b.get("m", 0) + step
    return x - eta * step


def adagrad(job, key, x, g, b, o, t, eta, bug):
    old = b.get("v", o["initial_accumulator_value"] + 0 * g)
    b["v"] = old + g * g
    return x - eta * g / (np.sqrt(old if "stale-sum" in bug else b["v"]) + 1e-10)


def lion(job, key, x, g, b, o, t, eta, bug):
    m = b.get("m", 0)
    b["m"] = o["b2"] * m + (1 - o["b2"]) * g
    mix = o["b1"] * (b["m"] if "buffer-first" in bug else m) + (1 - o["b1"]) * g
    return x - eta * (np.sign(mix) + o["weight_decay"] * x)


LAMB = [
    "m = 0.9*m + 0.1*g",
    "v = 0.999*v + 0.001*g**2",
    "r = m/(1 - 0.9**t)/(sqrt(v/(1 - 0.999**t)) + 1e-6) + decay*x",
    "x = x - eta*norm(x)/norm(r)*r",
]


def lamb(job, key, x, g, b, o, t, eta, bug):
    b["m"], b["v"] = 0.9 * b.get("m", 0) + 0.1 * g, 0.999 * b.get("v", 0) + 0.001 * g * g
    plain = b["m"] / (1 - 0.9**t) / (np.sqrt(b["v"] / (1 - 0.999**t)) + 1e-6)
    r = plain + o["decay"] * x
    return x - eta * norm(x) / norm(plain if "trust-without-decay" in bug else r) * r


def muon(job, key, x, g, b, o, t, eta, bug):
    b["m"] = 0.95 * b.get("m", 0) + 0.05 * g
    z = 0.95 * b["m"] / (1 - 0.95 ** (t + 1)) + 0.05 * g / (1 - 0.95**t)
    rows, columns = x.shape
    z = (z.T if rows > columns else z) / (norm(z) + 1e-8)
    for _ in range(5):
        gram = z @ z.T
        z = 3.4445 * z + (-4.775 * gram + 2.0315 * gram @ gram) @ z
    aspect = rows / columns if "torch-layout" in bug else columns / rows
    return x - eta * math.sqrt(max(1, aspect)) * (z.T if rows > columns else z)


OPTIMISERS = {
    "sgd": sgd, "adam": adam, "adamw": adam, "rmsprop": rmsprop, "adagrad": adagrad, "optax.lion": lion,
    "optax.muon": muon,
}  # fmt: skip


def clip(g, limit, bug):
    if "clip-values" in bug:
        return {k: np.clip(v, -limit, limit) for k, v in g.items()}
    size = sum(map(norm, g.values())) if "sum-of-norms" in bug else norm(*g.values())
    if "scaled-clip" in bug:
        size = 128 * size
    return {k: v * min(1, limit / ((norm(v) if "clip-each" in bug else size) + 1e-6)) for k, v in g.items()}


# The custom models. An input is a shape, or a function that draws n samples.


@dataclass(frozen=True)
class Net:
    parameters: dict
    inputs: dict
    loss: list
    backward: Callable


def net(parameters, inputs, *loss):
    return lambda backward: Net(parameters, inputs, list(loss), backward)


def classes(count, *shape):
    return lambda rng, n: rng.integers(count, size=(n, *shape))


def keep(share, *shape):
    return lambda rng, n: (rng.random((n, *shape)) < share).astype(float)


def prefix(rng, n):
    return (np.arange(6) < rng.integers(2, 7, (n, 1))).astype(float)


@net(
    {"W1": [10, 12], "b1": [12], "W2": [12, 4], "b2": [4]}, {"a": [10], "y": classes(4)},
    "h = tanh(a @ W1 + b1)", "mean(cross_entropy(h @ W2 + b2, y))",
)  # fmt: skip
def classifier(p, d, bug):
    h = np.tanh(d["a"] @ p["W1"] + p["b1"])
    z = h @ p["W2"] + p["b2"]
    dz = entropy_slope(z, d["y"]) / len(h)
    if "softmax-twice" in bug:
        q = softmax(z)
        dq = entropy_slope(q, d["y"]) / len(h)
        dz = q * (dq - (dq * q).sum(1, keepdims=True))
    ds = dz @ p["W2"].T * (1 - h * h)
    return {"W1": d["a"].T @ ds, "b1": ds.sum(0), "W2": h.T @ dz, "b2": dz.sum(0)}


@net({"W1": [6, 12], "W2": [12, 4]}, {"a": [6], "y": [4]}, "mean((tanh(a @ W1) @ W2 - y)**2)")
def regressor(p, d, bug):
    h = np.tanh(d["a"] @ p["W1"])
    dz = 2 * (h @ p["W2"] - d["y"]) / d["y"].size
    return {"W1": d["a"].T @ (dz @ p["W2"].T * (1 - h * h)), "W2": h.T @ dz}


def normalised(axis, line):
    @net(
        {"W": [7, 10], "gain": [10], "shift": [10], "v": [10]}, {"a": [7], "y": []},
        "s = a @ W", line, "mean((tanh(n) @ v - y)**2)",
    )  # fmt: skip
    def model(p, d, bug):
        s = d["a"] @ p["W"]
        count = s.shape[axis] - ("bessel" in bug)
        s = s - s.mean(axis, keepdims=True)
        scale = 1 / np.sqrt((s * s).sum(axis, keepdims=True) / count + 1e-5)
        n = s * scale
        h = np.tanh(n * p["gain"] + p["shift"])
        r = 2 * (h @ p["v"] - d["y"]) / len(h)
        do = np.outer(r, p["v"]) * (1 - h * h)
        dn = do * p["gain"]
        ds = dn - dn.mean(axis, keepdims=True)
        if "constant-variance" not in bug:
            ds = ds - n * (dn * n).sum(axis, keepdims=True) / count
        return {"W": d["a"].T @ (ds * scale), "gain": (do * n).sum(0), "shift": do.sum(0), "v": h.T @ r}

    return model


layer_normed = normalised(1, "n = layer_norm(s, gain, shift)")
batch_normed = normalised(0, "n = (s - mean(s, axis=0))/sqrt(var(s, axis=0) + 1e-5)*gain + shift")


@net(
    {"Wq": [6, 4], "Wk": [6, 4], "Wv": [6, 3]}, {"a": [5, 6], "y": [5, 3]},
    "z = (a @ Wq) @ (a @ Wk).mT / 2 - 1e4*triu(ones((5, 5)), 1)", "mean((softmax(z) @ (a @ Wv) - y)**2)",
)  # fmt: skip
def attention(p, d, bug):
    a = d["a"]
    q, k, v = a @ p["Wq"], a @ p["Wk"], a @ p["Wv"]
    w = softmax(q @ k.swapaxes(1, 2) / 2 - 1e4 * np.triu(np.ones((5, 5), a.dtype), 1))
    do = 2 * (w @ v - d["y"]) / d["y"].size
    dw = do @ v.swapaxes(1, 2)
    dz = w * (dw - (dw * w).sum(-1, keepdims=True))
    dk = dz.swapaxes(1, 2) @ q / (1 if "unscaled-keys" in bug else 2)
    outer = {"Wq": dz @ k / 2, "Wk": dk, "Wv": w.swapaxes(1, 2) @ do}
    return {name: np.einsum("bti,btj->ij", a, e) for name, e in outer.items()}


@net(
    {"E": [24, 6], "W": [6, 5]}, {"word": classes(24), "y": classes(5)},
    "mean(cross_entropy(tanh(E[word]) @ W, y))",
)  # fmt: skip
def embedding(p, d, bug):
    h = np.tanh(p["E"][d["word"]])
    dz = entropy_slope(h @ p["W"], d["y"]) / len(h)
    table, rows = np.zeros_like(p["E"]), dz @ p["W"].T * (1 - h * h)
    if "lost-duplicates" in bug:
        table[d["word"]] += rows
    else:
        np.add.at(table, d["word"], rows)
    return {"E": table, "W": h.T @ dz}


@net(
    {"W": [8, 5], "b": [5]}, {"a": [6, 8], "y": classes(5, 6), "mask": prefix},
    "each = cross_entropy(reshape(a @ W + b, (-1, 5)), ravel(y))", "sum(each*ravel(mask))/sum(mask)",
)  # fmt: skip
def tagger(p, d, bug):
    weight = d["mask"] / d["mask"].sum()
    if "mean-of-means" in bug:
        weight = np.concatenate([half / half.sum() / 2 for half in np.split(d["mask"], 2)])
    dz = entropy_slope(d["a"] @ p["W"] + p["b"], d["y"]) * weight[..., None]
    return {"W": np.einsum("bti,btj->ij", d["a"], dz), "b": dz.sum((0, 1))}


@net(
    {"W": [3, 6], "U": [6, 6], "v": [6]}, {"a": [4, 3], "y": []},
    "h = tanh(a[:, 0] @ W)", *(f"h = tanh(a[:, {i}] @ W + h @ U)" for i in (1, 2, 3)), "mean((h @ v - y)**2)",
)  # fmt: skip
def recurrent(p, d, bug):
    a = d["a"]
    h = [np.zeros((len(a), 6), a.dtype)]
    for i in range(4):
        h.append(np.tanh(a[:, i] @ p["W"] + h[i] @ p["U"]))
    r = 2 * (h[4] @ p["v"] - d["y"]) / len(a)
    g, dh = {"W": 0, "U": 0, "v": h[4].T @ r}, np.outer(r, p["v"])
    for i in (3, 2, 1, 0):
        ds = dh * (1 - h[i + 1] ** 2)
        g["W"] += a[:, i].T @ ds
        g["U"] += h[i + ("next-state" in bug)].T @ ds
        dh = ds @ p["U"].T
    return g


@net(
    {"W1": [8, 8], "W2": [8, 8], "v": [8]}, {"a": [8], "y": [], "mask": keep(0.8, 8)},
    "h = tanh(a @ W1)*mask/0.8", "mean(((h + tanh(h @ W2)) @ v - y)**2)",
)  # fmt: skip
def residual(p, d, bug):
    first = np.tanh(d["a"] @ p["W1"])
    h = first * d["mask"] / 0.8
    branch = np.tanh(h @ p["W2"])
    r = 2 * ((h + branch) @ p["v"] - d["y"]) / len(h)
    do = np.outer(r, p["v"])
    db = do * (1 - branch**2)
    dh = do + db @ (p["W2"] if "no-transpose" in bug else p["W2"].T)
    ds = dh * d["mask"] / (1 if "dropout-scale" in bug else 0.8) * (1 - first**2)
    return {"W1": d["a"].T @ ds, "W2": h.T @ db, "v": (h + branch).T @ r}


@net(
    {"gate": [6, 10], "up": [6, 10], "down": [10, 6]}, {"a": [6], "y": [6]},
    "mean(((silu(a @ gate)*(a @ up)) @ down - y)**2)",
)  # fmt: skip
def swiglu(p, d, bug):
    s, u = d["a"] @ p["gate"], d["a"] @ p["up"]
    q = sigmoid(s)
    do = 2 * ((s * q * u) @ p["down"] - d["y"]) / d["y"].size
    dh = do @ p["down"].T
    slope = q * (1 + (s * q if "overwritten-gate" in bug else s) * (1 - q))
    return {"gate": d["a"].T @ (dh * u * slope), "up": d["a"].T @ (dh * s * q), "down": (s * q * u).T @ do}


@net(
    {"W": [6, 9], "v": [9]}, {"a": [6], "after": [6], "reward": [], "alive": keep(0.85)},
    "target = reward + 0.9*alive*stop_gradient(tanh(after @ W) @ v)", "mean((tanh(a @ W) @ v - target)**2)",
)  # fmt: skip
def critic(p, d, bug):
    h, later = np.tanh(d["a"] @ p["W"]), np.tanh(d["after"] @ p["W"])
    r = 2 * (h @ p["v"] - d["reward"] - 0.9 * d["alive"] * (later @ p["v"])) / len(h)
    paths = [(d["a"], h, r)] + [(d["after"], later, -0.9 * d["alive"] * r)] * ("no-detach" in bug)
    return {
        "W": sum(a.T @ (np.outer(e, p["v"]) * (1 - z * z)) for a, z, e in paths),
        "v": sum(z.T @ e for _, z, e in paths),
    }


@net(
    {"Wm": [8, 3], "Wl": [8, 3], "D": [3, 8]}, {"a": [8], "xi": [3]},
    "mu = a @ Wm", "lv = a @ Wl", "z = mu + exp(lv/2)*xi",
    "mean(sum((z @ D - a)**2, axis=1) + sum(mu**2 + exp(lv) - 1 - lv, axis=1)/2)",
)  # fmt: skip
def autoencoder(p, d, bug):
    a = d["a"]
    mu, lv = a @ p["Wm"], a @ p["Wl"]
    spread = np.exp(lv / 2) * d["xi"]
    do = 2 * ((mu + spread) @ p["D"] - a) / len(a)
    dz = do @ p["D"].T
    dl = dz * spread / (1 if "log-variance" in bug else 2) + (np.exp(lv) - 1) / (2 * len(a))
    return {"Wm": a.T @ (dz + mu / len(a)), "Wl": a.T @ dl, "D": (mu + spread).T @ do}


@net(
    {"P": [8, 5], "R": [6, 5]}, {"a": [8], "c": [6]},
    "u = a @ P", "w = c @ R", "u = u/norm(u, axis=1, keepdims=True)", "w = w/norm(w, axis=1, keepdims=True)",
    "mean(cross_entropy(u @ w.T/0.2, arange(8)))",
)  # fmt: skip
def contrastive(p, d, bug):
    u, w = d["a"] @ p["P"], d["c"] @ p["R"]
    nu, nw = np.linalg.norm(u, axis=1, keepdims=True), np.linalg.norm(w, axis=1, keepdims=True)
    u, w = u / nu, w / nw
    dz = entropy_slope(u @ w.T / 0.2, np.arange(8)) / (8 * 0.2)
    du, dw = dz @ w, dz.T @ u
    if "constant-norm" not in bug:
        du, dw = du - u * (du * u).sum(1, keepdims=True), dw - w * (dw * w).sum(1, keepdims=True)
    return {"P": d["a"].T @ (du / nu), "R": d["c"].T @ (dw / nw)}


@net(
    {"K": [3, 4], "b": [4], "V": [10, 4]}, {"a": [12], "y": []},
    "h = tanh(stack([a[:, 0:10], a[:, 1:11], a[:, 2:12]], axis=2) @ K + b)",
    "mean((einsum('btc,tc->b', h, V) - y)**2)",
)  # fmt: skip
def convolution(p, d, bug):
    windows = np.stack([d["a"][:, i : i + 10] for i in range(3)], 2)
    h = np.tanh(windows @ p["K"] + p["b"])
    r = 2 * (np.einsum("btc,tc->b", h, p["V"]) - d["y"]) / len(h)
    ds = r[:, None, None] * p["V"] * (1 - h * h)
    dk = np.einsum("btk,btc->kc", windows, ds)
    return {"K": dk[::-1] if "flipped-taps" in bug else dk, "b": ds.sum((0, 1)), "V": np.einsum("b,btc->tc", r, h)}


# The loop that all programs share.

SCHEDULES = {
    "constant": lambda i, steps: 1,
    "cosine": lambda i, steps: 0.55 + 0.45 * math.cos(math.pi * i / steps),
    "warm-up": lambda i, steps: min(1, (i + 1) / 8),
    "stairs": lambda i, steps: 0.5 ** (i // 10),
}


class Job:
    """One program: its case, its data, and its two halves of a step."""

    def __init__(
        self, name, dtype, bugs, model, eta, *, n=None, steps=24, schedule="constant", pool=None, logs="weights",
        space=None, dynamics=None, **update,
    ):  # fmt: skip
        self.name, self.dtype, self.bugs, self.model, self.eta = name, dtype, frozenset(bugs.split()), model, eta
        self.n, self.steps, self.schedule, self.pool, self.logs = n, steps, schedule, pool, logs
        self.update, self.batch, self.custom = update, update.get("batch", 1), isinstance(model, Net)
        self.space = "euclidean" if self.custom else space or ("stiefel" if "snrs" in model else "sphere")
        self.case = {"model": model, "steps": steps, "step_size": eta}
        extras = {"dimension": n, "space": space, "dynamics": dynamics, "update": update}
        self.case |= {k: v for k, v in extras.items() if v}

    def draw(self):
        rng = np.random.default_rng(zlib.crc32(self.name.encode()))
        count = self.pool or self.steps * self.batch
        drawn = (self.draw_custom if self.custom else self.draw_built_in)(rng, count)
        self.start, self.data, self.fixed = (
            {k: v.astype(self.dtype) if v.dtype.kind == "f" else v for k, v in part.items()} for part in drawn
        )
        self.rows, self.unshuffled = [], []
        while len(self.rows) < self.steps:
            order = rng.permutation(count) if self.rows else np.arange(count)
            for i in range(0, count, self.batch):
                self.rows.append(order[i : i + self.batch])
                self.unshuffled.append(np.arange(count)[i : i + self.batch])

    def draw_custom(self, rng, count):
        model = self.model
        start = {k: rng.standard_normal(s) / math.sqrt(max(s)) for k, s in model.parameters.items()}
        if "gain" in start:
            start["gain"] += 1
        data = {}
        for k, s in model.inputs.items():
            data[k] = s(rng, count) if callable(s) else rng.standard_normal((count, *s))
        shapes = {k: list(v.shape[1:]) for k, v in data.items()}
        self.case["model"] = dict(kind="custom", parameters=model.parameters, inputs=shapes, loss=model.loss)
        return start, data, {}

    def draw_built_in(self, rng, count):
        model, n, kind = self.model, self.n, self.model["kind"]
        r = model.get("width") or len(model.get("snrs", [1]))
        truth, x = (np.linalg.qr(rng.standard_normal((n, r)))[0] for _ in range(2))
        x = x * rng.choice([-1, 1], r)
        start = {"x": x if r > 1 else x[:, 0]}
        for k in model.get("train", []):
            start[k] = rng.standard_normal(1 if k == "output_bias" else r) / 2
        snrs = model.get("snrs", [model.get("snr", 1)])
        if "order" in model:
            count = 1 if "dynamics" in self.case else count
            spikes = (math.prod(np.ix_(*[v] * model["order"])) * snr for v, snr in zip(truth.T, snrs, strict=True))
            tensors = rng.standard_normal((count, *[n] * model["order"]))
            tensors += sum(spikes) * (math.sqrt(n) if r > 1 else 1)
            fixed = {"noise": rng.standard_normal((self.steps, n))} if "dynamics" in self.case else {}
            return start, {"samples": tensors}, fixed
        a = rng.standard_normal((count, n))
        if kind == "online-pca":
            return start, {"samples": a + (rng.standard_normal((count, r)) * np.sqrt(snrs)) @ truth.T}, {}
        if kind == "mixture":
            return start, {"samples": a + np.where(rng.random((count, 1)) < model["weight"], 1, -1) * truth.T}, {}
        s = model.get("input_scale", 1) * a @ truth
        if kind == "glm":
            y = rng.binomial(1, sigmoid(s)) if model["family"] == "logistic" else rng.poisson(np.exp(s))
        else:
            y = activate(model["activation"], s, ())[0] if "activation" in model else s
            y = y + 0.1 * rng.standard_normal((count, 1))
        return start, {"samples": a, "labels": y.mean(1)}, {}

    def rate(self, t, bug=()):
        i = t - 1 + ("early-scheduler" in bug)
        if "scheduler-per-epoch" in bug:
            i //= math.ceil(self.pool / self.batch)
        return self.eta * SCHEDULES[self.schedule](i, self.steps)

    def gradient(self, p, last, t, bug):
        rows = [0] if "dynamics" in self.case else self.rows[t - 1]
        d = {k: v[rows] for k, v in self.data.items()} | {"eta": self.rate(t)}
        if "unshuffled-labels" in bug:
            d["labels"] = self.data["labels"][self.unshuffled[t - 1]]
        if self.custom:
            return self.model.backward(p, d, bug)
        backward = index_gradient
        if "order" in self.model or "width" in self.model:
            backward = tensor_gradient if "order" in self.model else network_gradient
        g = backward(self.model, p, d, bug)
        if "sam" in self.update:
            moved = {k: p[k] + self.update["sam"] * g[k] / norm(*g.values()) for k in p}
            second = backward(self.model, moved, d, bug)
            g = {k: g[k] + second[k] for k in p} if "sam-accumulates" in bug else second
        if "nominal-batch" in bug:
            g = {k: v * (len(rows) / self.batch) for k, v in g.items()}
        if "bias-not-zeroed" in bug and last:
            g["bias"] = g["bias"] + last["bias"]
        return g

    def descend(self, p, g, buffers, t, bug):
        if "decay-then-clip" in bug:
            g = {k: g[k] + self.update["weight_decay"] * p[k] for k in p}
        if "clip" in self.update:
            g = clip(g, self.update["clip"], bug)
        moved = {}
        for k in p:
            o = self.update
            for group in () if "no-groups" in bug else o.get("groups", ()):
                o = o | group if k in group["parameters"] else o
            optimiser = lamb if "rule" in o else OPTIMISERS[o.get("optimiser", "sgd")]
            moved[k] = optimiser(self, k, p[k], g[k], buffers[k], o, t, self.rate(t, bug), bug)
        return moved

    def make(self, wrong):
        self.draw()
        bug = self.bugs if wrong else frozenset()
        p, g, buffers = self.start, None, {k: {} for k in self.start}
        log = {k: [v] for k, v in p.items()}
        for t in range(1, self.steps + 1):
            g = self.gradient(p, g, t, bug)
            p = self.descend(p, g, buffers, t, bug)
            saved = dict(p)
            if self.logs != "weights":
                saved |= {f"{k}.grad": g[k] for k in p}
            if self.logs == "buffers":
                saved |= {f"{k}.{name}": v for k in p for name, v in buffers[k].items()}
            for k, v in saved.items():
                log.setdefault(k, []).append(v)
        options = {"inputs": self.data} if self.custom else self.data | self.fixed
        if self.schedule != "constant":
            options["step_size"] = np.array([self.rate(t) for t in range(1, self.steps + 1)])
        if self.pool:
            padded = [np.pad(r, (0, self.batch - len(r)), constant_values=-1) for r in self.rows[: self.steps]]
            options["rows"] = np.array(padded)
        return copy.deepcopy(self.case), {k: np.stack(v) for k, v in log.items()}, options


PROGRAMS: list[Program] = []


def add(name, bits, bugs, labels, mistake, model, eta, **settings):
    """`labels` has the part, the first step and the tensors."""
    part, first, *tensors = labels.split()
    job = Job(name, f"float{bits}", bugs, model, eta, **settings)
    kind = "custom" if job.custom or "optimiser" in job.update else "built-in"
    PROGRAMS.append(Program(name, mistake, kind, job.dtype, job.make, int(first), tuple(tensors), part))


def single(activation, **fields):
    return {"kind": "single-index", "activation": activation, **fields}


def network(activation, width, *train):
    return {"kind": "network", "activation": activation, "width": width} | ({"train": list(train)} if train else {})


FREE = {"space": "euclidean"}
LINEAR = {"kind": "linear-regression"}
SUBSPACE = {"kind": "online-pca", "snrs": [4.0, 2.0, 1.0]}

# fmt: off
# Built-in models.
add("hermite-slope", 64, "monic-rule", "gradient 1 x",
    "The slope of the normalised Hermite h_j is taken as j*h_(j-1), the monic rule, and not sqrt(j)*h_(j-1). So "
    "the terms of degree 2 and 3 of f' are sqrt(2) and sqrt(3) times too large.",
    single({"hermite": [0, 0.5, 0.7, 0.5]}, loss="correlation"), 0.02, n=32, batch=2)
add("gelu-by-tanh", 32, "tanh-gelu", "gradient 1 x",
    "Both passes use the tanh approximation of GELU (with 0.044715), where the exact one is declared.",
    single("gelu"), 0.1, n=24, batch=4)
add("logistic-signed-labels", 32, "signed-labels", "gradient 1 x",
    "The labels are recoded to -1 and +1, but go into sigmoid(s) - y, the formula for labels 0 and 1.",
    {"kind": "glm", "family": "logistic"}, 0.1, n=20, batch=8, **FREE)
add("short-last-batch", 64, "nominal-batch", "gradient 6 x",
    "The summed gradient is always divided by 8, also for each epoch's last batch of 3 (steps 6, 12, 18, 24).",
    LINEAR, 0.03, n=16, batch=8, pool=43, **FREE)
add("scheduler-first", 32, "early-scheduler", "update 1 x",
    "The cosine scheduler is stepped before the optimiser, so step t uses the rate of step t + 1.",
    single("he3"), 0.004, n=40, batch=4, steps=30, schedule="cosine")
add("clip-by-value", 32, "clip-values", "update 1 x",
    "Each entry of the gradient is clamped to [-2, 2], where its norm should be clipped to 2.",
    single("square"), 0.03, n=24, batch=4, clip=2.0)
add("decay-inside-clip", 64, "decay-then-clip", "update 4 x",
    "The weight decay 0.05*x is added before the clipping to norm 1.5, and not after it.",
    {"kind": "glm", "family": "poisson"}, 0.05, n=12, batch=8, clip=1.5, weight_decay=0.05, **FREE)
add("nesterov-old-buffer", 64, "old-buffer", "update 1 x",
    "Nesterov's direction g + 0.9*m is formed with the buffer from before this step's gradient is added to it.",
    LINEAR, 0.01, n=20, batch=4, momentum=0.9, nesterov=True, **FREE)
add("momentum-not-transported", 64, "no-transport", "update 2 x",
    "The momentum buffer (0.8) is not projected to the tangent space of the new point after a step.",
    single("tanh"), 0.05, n=30, batch=4, momentum=0.8)
add("exp-map-direction", 64, "raw-direction", "update 1 x",
    "The exponential map is x*cos|u| + u*sin|u|, without the division of u by its length.",
    {"kind": "online-pca", "snr": 2.0}, 0.02, n=24, batch=2, steps=16, retraction="exp")
add("mixture-prior", 32, "whole-logit", "gradient 1 x",
    "The prior's field is log(0.7/0.3), without its factor 1/2.",
    {"kind": "mixture", "weight": 0.7}, 0.05, n=36, steps=40)
add("input-scale-and-momentum", 64, "inner-scale averaged-momentum", "both 1 x",
    "The backward pass omits the input scale 0.25, so the gradient is 4 times too large. The buffer is also an "
    "average, m = 0.9*m + 0.1*g, where m = 0.9*m + g is declared.",
    single("tanh", input_scale=0.25), 0.1, n=16, batch=4, momentum=0.9, **FREE)
add("sam-without-zero-grad", 32, "sam-accumulates", "gradient 1 x",
    "The gradient is not zeroed between SAM's two passes (rho 0.05), so the step takes the sum of both gradients.",
    single("tanh"), 0.05, n=20, batch=8, sam=0.05, **FREE)
add("labels-not-shuffled", 32, "unshuffled-labels", "gradient 9 x",
    "From the second epoch on (step 9) the features are shuffled, while the labels stay in their first order.",
    single("relu"), 0.08, n=18, batch=4, pool=32)
add("dot-product-tail", 32, "dot-tail", "gradient 1 x",
    "The forward dot product runs over whole blocks of 16, and so drops the last 2 of 50 coordinates.",
    single("he3"), 0.002, n=50, steps=40)
add("qr-signs", 64, "qr-signs", "update 1 x",
    "The retraction takes LAPACK's Q as it comes, without making R's diagonal positive, so columns flip.",
    SUBSPACE, 0.01, n=16, batch=2, gradient="euclidean", retraction="qr")
add("stiefel-by-columns", 32, "column-projection", "update 1 x",
    "Each column of the gradient is projected as on its own sphere, and not by G - X*sym(X'G).",
    SUBSPACE, 0.02, n=20, batch=4)
add("oja-mean-first", 32, "mean-first", "gradient 1 x",
    "The batch of 4 samples is averaged first, and the gradient is taken at that mean sample.",
    {"kind": "online-pca", "snr": 3.0}, 0.02, n=48, batch=4, gradient="euclidean")
add("cayley-two-iterations", 64, "cayley-iterations", "update 1 x",
    "The Cayley map is approximated by two fixed-point iterations from X + U, where the exact solve is declared.",
    SUBSPACE, 0.01, n=12, batch=4, retraction="cayley")
add("polar-newton-and-snr-order", 32, "one-newton-step snr-order", "both 1 x",
    "The columns are weighted by the SNRs in reverse order (1, 2, 3 for 3, 2, 1). The polar factor is also "
    "replaced by one Newton-Schulz step, 1.5*Z - 0.5*Z*Z'Z.",
    {"kind": "multi-spike", "order": 2, "snrs": [3.0, 2.0, 1.0]}, 0.004, n=12)
add("tensor-as-symmetric", 64, "as-symmetric", "gradient 1 x",
    "The gradient is -6*Y(., x, x), as if the order-3 tensor were symmetric, and not the sum over its 3 slots.",
    {"kind": "spiked-tensor", "order": 3, "snr": 3.0}, 0.01, n=10)
add("langevin-temperature", 64, "half-heat", "update 1 x",
    "The Langevin noise is scaled by sqrt(h/beta) and not by sqrt(2h/beta), with beta = 20.",
    {"kind": "spiked-tensor", "order": 3, "snr": 2.0}, 0.005, n=8,
    dynamics={"kind": "langevin", "samples": 1, "beta": 20.0})
add("head-updated-first", 64, "fresh-head", "gradient 1 x bias",
    "The second layer is updated first, and the error is propagated back through its new values.",
    network("tanh", 5, "second_layer", "bias"), 0.05, n=12, batch=4, **FREE)
add("neurons-frobenius", 32, "frobenius", "update 1 x",
    "The weights are divided by the Frobenius norm of the whole matrix, and not each of 4 neurons by its own norm.",
    network("relu", 4), 0.2, n=20, batch=4)
add("sgd-decoupled-decay", 32, "decoupled", "update 2 x second_layer",
    "The decay 0.02 shrinks the weights directly, and does not go through the momentum buffer (0.9).",
    network("tanh", 6, "second_layer"), 0.05, n=14, batch=8, momentum=0.9, weight_decay=0.02, **FREE)
add("clip-each-tensor", 64, "clip-each", "update 3 x second_layer bias output_bias",
    "Each tensor is clipped to norm 1 by itself, where the norm of all gradients together is declared.",
    network("relu", 5, "second_layer", "bias", "output_bias"), 0.05, n=10, batch=4, clip=1.0, **FREE)
add("bias-never-zeroed", 32, "bias-not-zeroed", "gradient 2 bias",
    "The gradient buffer of the hidden bias is never zeroed, so it holds the sum of all steps' gradients so far.",
    network("tanh", 4, "second_layer", "bias"), 0.05, n=16, batch=4, **FREE)
add("column-minus-row", 32, "broadcast-labels", "gradient 1 x second_layer bias",
    "Predictions of shape (8, 1) minus labels of shape (8,) broadcast to (8, 8), so each prediction is fitted to "
    "the batch's mean label.",
    network("relu", 6, "second_layer", "bias"), 0.05, n=12, batch=8, **FREE)
add("rate-inside-velocity", 64, "rate-in-velocity", "update 11 x second_layer",
    "Momentum is Keras's, v = 0.9*v - lr*g and x += v, so the old velocity is not rescaled when the rate halves at "
    "steps 11 and 21.",
    network("sigmoid", 4, "second_layer"), 0.1, n=10, batch=4, steps=30, schedule="stairs", momentum=0.9, **FREE)
add("leak-and-bias-rate", 64, "default-leak bias-rate", "both 1 x bias",
    "The backward pass of the leaky ReLU has the default slope 0.01, where the forward has 0.2. The hidden bias "
    "also misses the second layer's rate factor 0.25.",
    network({"leaky-relu": 0.2}, 4, "second_layer", "bias"), 0.05, n=14, batch=4, second_layer_rate=0.25, **FREE)

# Custom models and adaptive optimisers.
add("layer-norm-variance", 32, "constant-variance", "gradient 1 W",
    "The backward pass of the layer norm treats the variance as a constant: it lacks the term n*mean(dn*n).",
    layer_normed, 0.01, batch=6, optimiser="adam", logs="gradients")
add("batch-norm-bessel", 64, "bessel", "gradient 1 W gain shift v",
    "The batch norm uses the unbiased variance (over 7 and not 8) in both passes.",
    batch_normed, 0.03, batch=8, momentum=0.9)
add("attention-key-scale", 32, "unscaled-keys", "gradient 1 Wk",
    "The keys' gradient lacks the factor 1/sqrt(d) = 1/2, so that of Wk is twice too large.",
    attention, 0.01, batch=4, steps=16, optimiser="adamw", weight_decay=0.01, logs="gradients")
add("embedding-duplicates", 64, "lost-duplicates", "gradient 3 E",
    "The embedding's gradient is scattered by dE[word] += rows, so a word that comes twice in a batch keeps only "
    "its last contribution.",
    embedding, 0.1, batch=4, optimiser="adagrad", initial_accumulator_value=0.1)
add("micro-batch-token-means", 32, "mean-of-means", "gradient 1 W b",
    "Two micro-batches are each averaged over their own unpadded tokens and then averaged, where the mean over "
    "all unpadded tokens is declared.",
    tagger, 0.01, batch=4, optimiser="adamw", weight_decay=0.01, logs="buffers")
add("bptt-off-by-one", 64, "next-state", "gradient 1 U",
    "The recurrent matrix's gradient pairs each step's error with the new state h_t, and not with h_(t-1).",
    recurrent, 0.05, batch=4, clip=1.0)
add("square-not-transposed", 32, "no-transpose", "gradient 1 W1",
    "The error goes back through the square matrix W2 of the residual branch without its transpose.",
    residual, 0.03, batch=6, momentum=0.9)
add("swiglu-overwritten", 32, "overwritten-gate", "gradient 1 gate",
    "The fused kernel overwrites the gate's input s with silu(s), so the slope is q*(1 + silu(s)*(1 - q)) and not "
    "q*(1 + s*(1 - q)), where q = sigmoid(s).",
    swiglu, 0.01, batch=4, optimiser="adam")
add("target-not-detached", 64, "no-detach", "gradient 1 W v",
    "The TD target (discount 0.9) is not detached, so the gradient also flows through the next state's value.",
    critic, 0.003, batch=8, optimiser="rmsprop", logs="gradients")
add("vae-half", 64, "log-variance", "gradient 1 Wl",
    "The derivative of exp(lv/2) in the reparameterisation lacks its 1/2, so the reconstruction's part of the log "
    "variance's gradient is doubled. The KL part is right.",
    autoencoder, 0.01, batch=6, optimiser="adam")
add("cosine-constant-norm", 32, "constant-norm", "gradient 1 P R",
    "The backward pass of both embeddings' L2 normalisation only divides by the norm, and keeps the radial part.",
    contrastive, 0.02, batch=8, momentum=0.9, logs="gradients")
add("softmax-twice", 64, "softmax-twice", "gradient 1 W1 b1 W2 b2",
    "The network ends in a softmax, and those probabilities go into a cross entropy that expects logits.",
    classifier, 0.01, batch=8, optimiser="adam", logs="buffers")
add("adam-eps-in-root", 32, "eps-inside", "update 1 Wq Wk Wv",
    "Adam divides by sqrt(v_hat + 1e-6), and not by sqrt(v_hat) + 1e-6.",
    attention, 0.01, batch=4, steps=16, optimiser="adam", eps=1e-6, logs="gradients")
add("adam-eps-hat", 64, "eps-hat", "update 1 W1 b1 W2 b2",
    "Adam's bias corrections are folded into the rate as in TensorFlow, so eps = 1e-7 is added to sqrt(v) and not "
    "to sqrt(v_hat).",
    classifier, 0.01, batch=8, optimiser="adam", eps=1e-7)
add("adam-shared-counter", 64, "shared-counter", "update 1 W U v",
    "Adam's one step counter goes up for each of the 3 tensors, so the bias corrections of step t use 3t - 2 for "
    "W, 3t - 1 for U and 3t for v.",
    recurrent, 0.01, batch=4, optimiser="adam", logs="gradients")
add("adamw-as-l2", 32, "coupled", "update 1 gate up down",
    "The weight decay 0.05 is added to the gradient before the moments, where AdamW's decoupled decay is declared.",
    swiglu, 0.005, batch=4, optimiser="adamw", weight_decay=0.05, logs="buffers")
add("decay-on-norm-parameters", 32, "no-groups", "update 1 gain shift",
    "AdamW's decay 0.1 also acts on the layer norm's gain and shift, whose group declares none.",
    layer_normed, 0.01, batch=6, optimiser="adamw", weight_decay=0.1,
    groups=[{"parameters": ["gain", "shift"], "weight_decay": 0}])
add("decay-ignores-schedule", 64, "peak-rate-decay", "update 2 W b",
    "AdamW's decay 0.1 is multiplied by the peak rate 0.02, and not by the current rate of the cosine schedule.",
    tagger, 0.02, batch=4, schedule="cosine", optimiser="adamw", weight_decay=0.1)
add("resume-without-moments", 32, "resume", "update 13 W1 b1 W2 b2",
    "The run resumes after step 12 with the weights and the step count, but with Adam's two moments at zero.",
    classifier, 0.005, batch=8, optimiser="adam")
add("second-moment-bfloat16", 32, "narrow-v", "update 1 W1 W2",
    "Adam's second moment is rounded to bfloat16 when it is stored, where float32 is declared.",
    regressor, 0.01, batch=8, optimiser="adam", logs="buffers")
add("lazy-embedding-adam", 64, "lazy-rows", "update 2 E",
    "Adam skips the embedding's rows that are not in the batch: their moments do not decay, and they do not move.",
    embedding, 0.02, batch=6, optimiser="adam", logs="gradients")
add("amsgrad-corrected-maximum", 64, "corrected-max", "update 2 x",
    "AMSGrad keeps the maximum of the bias-corrected second moments, where PyTorch corrects the maximum of the raw "
    "ones (beta2 = 0.99).",
    single("tanh"), 0.02, n=16, batch=4, optimiser="adam", amsgrad=True, betas=[0.9, 0.99], **FREE)
add("rmsprop-starts-at-one", 32, "ones-start", "update 1 W v",
    "RMSprop's mean square (alpha 0.9) starts at 1 as in TensorFlow 1, and not at 0.",
    critic, 0.005, batch=8, optimiser="rmsprop", alpha=0.9, momentum=0.5)
add("adagrad-stale-sum", 64, "stale-sum", "update 1 x",
    "Adagrad divides by the root of its accumulator (which starts at 0.1) before this step's square is added.",
    {"kind": "glm", "family": "logistic"}, 0.1, n=24, batch=4, optimiser="adagrad", initial_accumulator_value=0.1,
    logs="buffers", **FREE)
add("lion-buffer-first", 32, "buffer-first", "update 6 K b V",
    "Lion updates its buffer (b2 = 0.99) first, and takes the sign of 0.9*m + 0.1*g with the new m, not the old.",
    convolution, 0.005, batch=4, steps=40, optimiser="optax.lion", b1=0.9, b2=0.99, weight_decay=0.1,
    logs="buffers")
add("lamb-trust-ratio", 64, "trust-without-decay", "update 1 W1 W2 v",
    "LAMB's trust ratio divides by the norm of Adam's direction alone, without the decay term 0.1*x.",
    residual, 0.02, batch=6, rule=LAMB, decay=0.1, logs="gradients")
add("muon-layout", 64, "torch-layout", "update 1 W1 W2",
    "Muon's scale sqrt(max(1, rows/columns)) is copied from PyTorch to weights that are stored as (in, out). So "
    "W1 (6 by 12) gets 1 for sqrt(2), and W2 (12 by 4) gets sqrt(3) for 1.",
    regressor, 0.02, batch=16, steps=12, optimiser="optax.muon", logs="gradients")
add("dropout-and-no-correction", 32, "dropout-scale no-correction", "both 1 W1 W2 v",
    "The backward pass of dropout lacks the factor 1/0.8, so W1's gradient is 0.8 of the right one. Adam also has "
    "no bias correction for any tensor, as in BertAdam.",
    residual, 0.003, batch=6, optimiser="adam", logs="gradients")
add("flipped-taps-and-summed-norms", 64, "flipped-taps sum-of-norms", "both 1 K b V",
    "The kernel's gradient has its 3 taps reversed, as from a convolution in place of a correlation. The clipping "
    "to 2 also takes the sum of the tensors' norms for the total norm.",
    convolution, 0.05, batch=4, momentum=0.9, clip=2.0, logs="buffers")
add("scaled-clip-and-epoch-scheduler", 32, "scaled-clip scheduler-per-epoch", "update 1 W1 b1 W2 b2",
    "The gradients are clipped to norm 1 while they still carry the loss scale 128, so in effect to 1/128. The "
    "warm-up of 8 steps is also advanced once in each epoch of 5 steps, and not at each step.",
    classifier, 0.02, batch=8, pool=40, schedule="warm-up", optimiser="adamw", weight_decay=0.01, clip=1.0)
# fmt: on
