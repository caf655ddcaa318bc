"""Sixty small training programs, each with a right and a wrong twin.

The programs and their labels were written by a model without sight of the diagnosis, so they are model-labelled.

The twins share their code. `bug` is the set of mistakes that are switched on, and is empty for the right twin.
A program's name lists its mistakes, joined by "-and-".

How to read the labels:
- "gradient" is all that leads to the raw gradient: the choice of samples, both passes, accumulation and SAM's
  second pass. "update" is all that follows: clipping, decay, projection, buffers, schedule and retraction.
- `first_step` is the first step at which a logged value is wrong. A mistake in a buffer that is not logged counts
  from the step at which it reaches the weights.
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


def norm(*arrays):
    return np.sqrt(sum(np.sum(a * a) for a in arrays))


def sigmoid(s):
    return 1 / (1 + np.exp(-s))


def erf(s):
    return np.vectorize(math.erf)(s).astype(s.dtype)


def softmax(z, axis=-1):
    e = np.exp(z - z.max(axis=axis, keepdims=True))
    return e / e.sum(axis=axis, keepdims=True)


def cosine(peak, steps, warmup=0):
    rise = [peak * (t + 1) / warmup for t in range(warmup)]
    return rise + [peak * (1 + math.cos(math.pi * t / (steps - warmup))) / 2 for t in range(steps - warmup)]


def clipped(g, limit, bug):
    if limit is None:
        return g
    if "clip-by-value" in bug:
        return {k: np.clip(v, -limit, limit) for k, v in g.items()}
    if "clip-per-tensor" in bug:
        return {k: v * min(1, limit / (float(norm(v)) + 1e-6)) for k, v in g.items()}
    total = sum(norm(v) for v in g.values()) if "clip-sums-norms" in bug else norm(*g.values())
    factor = limit / (float(total) + 1e-6)
    return {k: v * (factor if "clip-always" in bug else min(1, factor)) for k, v in g.items()}


class Trainer:
    """The shared loop. A subclass gives `start`, `data`, `case`, `options`, `backward` and `update`."""

    def __init__(self, name, dtype, steps, eta, keep, epoch, update):
        self.mistakes = frozenset(name.split("-and-"))
        self.rng = np.random.default_rng(zlib.crc32(name.encode()))
        self.dtype, self.steps, self.keep, self.u = dtype, steps, keep, update
        self.etas = eta if isinstance(eta, list) else [eta] * steps
        self.case = {"steps": steps, "step_size": max(self.etas), "update": update}
        self.options = {"step_size": np.array(eta)} if isinstance(eta, list) else {}
        self.count = (epoch or steps) * update.get("batch", 1)
        order = [np.arange(self.count)]
        if epoch:  # The first epoch is in order, and each later one is shuffled.
            order += [self.rng.permutation(self.count) for _ in range(steps // epoch - 1)]
        self.rows = np.concatenate(order).reshape(steps, -1)
        if epoch:
            self.options["rows"] = self.rows

    def cast(self, arrays):
        return {k: np.asarray(v, self.dtype) for k, v in arrays.items()}

    def rate(self, t, bug):
        return self.etas[min(t, self.steps - 1) if "scheduler-stepped-first" in bug else t - 1]

    def gradient(self, x, t, last, bug):
        rows = self.rows[t - 1]
        if "slice-drops-last-row" in bug:
            rows = rows[:-1]
        batch = {k: v[rows] for k, v in self.data.items()}
        if "labels-not-shuffled" in bug:
            batch["y"] = self.data["y"][((t - 1) * len(rows) + np.arange(len(rows))) % self.count]
        g = self.backward(x, batch, bug)
        if "sam" in self.u:
            size = 1 if "sam-not-normalised" in bug else norm(*g.values())
            g = self.backward({k: x[k] + self.u["sam"] * g[k] / size for k in x}, batch, bug)
        if "bias-grad-not-zeroed" in bug:
            g["b2"] = g["b2"] + last.get("b2", 0)
        if "head-grad-not-zeroed" in bug:
            g["v"] = g["v"] + last.get("v", 0)
        return g

    def make(self, wrong):
        bug = self.mistakes if wrong else frozenset()
        x, g, state = self.start, {}, {k: {} for k in self.start}
        log = {k: [v] for k, v in x.items()}
        for t in range(1, self.steps + 1):
            g = self.gradient(x, t, g, bug)
            x = self.update(x, g, state, t, bug)
            for k in x:
                log[k].append(x[k])
                for what in self.keep.split():
                    log.setdefault(f"{k}.{what}", []).append(g[k] if what == "grad" else state[k][what])
        return copy.deepcopy(self.case), {k: np.array(v) for k, v in log.items()}, copy.deepcopy(self.options)


# The built-in models.


def activation(name, s, bug=()):
    """The value and the slope."""
    if name == "he3":
        return s**3 - 3 * s, 3 * s**2 - 3
    if name == "he4":
        return s**4 - 6 * s**2 + 3, 4 * s**3 - (6 if "he4-slope" in bug else 12) * s
    if name == "square":
        return s * s, 2 * s
    if name == "tanh":
        h = np.tanh(s)
        return h, 1 - (np.tanh(h) if "tanh-slope-of-output" in bug else h) ** 2
    if name == "erf":
        return erf(s), np.exp(-s * s / (2 if "erf-slope-gaussian" in bug else 1)) * (2 / math.sqrt(math.pi))
    if name == "gelu" and "gelu-tanh-form" in bug:
        c = math.sqrt(2 / math.pi)
        h = np.tanh(c * (s + 0.044715 * s**3))
        return s * (1 + h) / 2, (1 + h + s * (1 - h * h) * c * (1 + 3 * 0.044715 * s * s)) / 2
    if name == "gelu":
        cdf = (1 + erf(s / math.sqrt(2))) / 2
        return s * cdf, cdf + s * np.exp(-s * s / 2) / math.sqrt(2 * math.pi)
    leak = 0 if name == "relu" else name["leaky-relu"]
    slope = np.where(s > 0, 1, 0 if "leak-lost-in-backward" in bug else leak).astype(s.dtype)
    return np.where(s > 0, s, leak * s), slope


def tensor_gradient(tensor, x, bug):
    """The gradient of -<tensor, x (x) ... (x) x>."""
    total = 0
    for slot in range(tensor.ndim):
        part = np.moveaxis(tensor, 0 if "tensor-taken-as-symmetric" in bug else slot, 0)
        while part.ndim > 1:
            part = part @ x
        total = total - part
    return total


class BuiltIn(Trainer):
    def __init__(self, name, dtype, model, n, steps, eta, space="sphere", keep="", epoch=0, **update):
        super().__init__(name, dtype, steps, eta, keep, epoch, update)
        self.model, self.space = model, space
        self.case |= {"model": model, "dimension": n, "space": space}
        width = model.get("width", len(model["snrs"]) if space == "stiefel" else 0)
        x, theta = self.rng.standard_normal((2, n, width or 1))
        x = np.linalg.qr(x)[0] if space == "stiefel" else x / np.linalg.norm(x, axis=0)
        self.start = self.cast({"x": x if width else x[:, 0]} | {k: model[k] for k in model.get("train", ())})
        self.data = self.cast(self.draw(np.linalg.qr(theta)[0]))
        names = {"a": "samples", "a2": "samples_2", "y": "labels"}
        self.options |= {names[k]: v for k, v in self.data.items()} | {"start": self.start["x"]}

    def draw(self, v):
        m, rng, n = self.model, self.rng, len(v)
        snrs = m.get("snrs", [m.get("snr")])

        def spiked(order, snrs):
            axes = "ijk"[:order]
            signal = np.einsum(",".join(c + "r" for c in axes) + ",r->" + axes, *[v] * order, snrs)
            return signal + rng.standard_normal((self.count, *signal.shape))

        if m["kind"] == "tensor-tensor":
            return {"a": spiked(m["orders"][0], snrs[:1]), "a2": spiked(m["orders"][1], snrs[1:])}
        if "order" in m:
            return {"a": spiked(m["order"], np.array(snrs) * (n**0.5 if m["kind"] == "multi-spike" else 1))}
        a = rng.standard_normal((self.count, n))
        if m["kind"] == "online-pca":
            return {"a": a + (rng.standard_normal((self.count, len(snrs))) * np.sqrt(snrs)) @ v.T}
        if m["kind"] == "mixture":
            return {"a": a + np.where(rng.random((self.count, 1)) < m["weight"], 1, -1) * v.T}
        s = m.get("input_scale", 1) * a @ v
        if m["kind"] == "glm":
            y = rng.poisson(np.exp(s)) if m["family"] == "poisson" else rng.random(s.shape) < sigmoid(s)
            return {"a": a, "y": y[:, 0]}
        y = (activation(m["activation"], s)[0] if "activation" in m else s).mean(axis=1)
        return {"a": a, "y": y + m.get("noise", 0) * rng.standard_normal(self.count)}

    def backward(self, p, batch, bug):
        m, x, a, y = self.model, p["x"], batch["a"], batch.get("y")
        if m["kind"] == "network":
            return self.network(p, a, y, bug)
        if m["kind"] == "spiked-tensor":
            return {"x": 2 * tensor_gradient(a.mean(axis=0), x, bug)}
        if m["kind"] == "tensor-tensor":
            w, w2 = m["weights"][::-1] if "loss-weights-swapped" in bug else m["weights"]
            return {"x": 2 * (w * tensor_gradient(a[0], x, bug) + w2 * tensor_gradient(batch["a2"][0], x, bug))}
        if m["kind"] == "multi-spike":
            columns = [snr * tensor_gradient(a[0], x[:, j], bug) for j, snr in enumerate(m["snrs"])]
            return {"x": np.stack(columns, axis=1)}
        c = m.get("input_scale", 1)
        s = c * (a @ x)
        if m["kind"] == "single-index":
            f, df = activation(m["activation"], s, bug)
            slope = 2 * ((f[:, None] - y).mean(axis=1) if "residual-broadcast" in bug else f - y) * df
        elif m["kind"] == "glm" and "labels-taken-as-signs" in bug:
            slope = -y * sigmoid(-y * s)
        elif m["kind"] == "glm":
            slope = (np.exp(s) if m["family"] == "poisson" else sigmoid(s)) - y
        elif m["kind"] == "mixture":
            field = math.log(m["weight"] / (1 - m["weight"]))
            slope = -np.tanh(s + (field if "log-odds-not-halved" in bug else field / 2))
        else:
            slope = -2 * s if m["kind"] == "online-pca" else 2 * (s - y)
        return {"x": (1 if "input-scale-lost" in bug else c) * (a.T @ slope) / len(a)}

    def network(self, p, a, y, bug):
        m = self.model
        fixed = {"second_layer": 1 / m["width"], "bias": 0, "output_bias": 0}
        c, b, d = (p.get(k, np.asarray(m.get(k, v), self.dtype)) for k, v in fixed.items())
        h, dh = activation(m["activation"], a @ p["x"] + b, bug)
        slope = 2 * ((h * c).sum(axis=1) + d - y) / len(a)
        g = {"second_layer": h.T @ slope, "output_bias": slope.sum()}
        if "head-updated-before-backward" in bug:
            c = c - self.etas[0] * g["second_layer"]
        inner = slope[:, None] * c * dh
        g["x"] = a.T @ inner
        g["bias"] = inner.mean(axis=0) if "bias-averaged-twice" in bug else inner.sum(axis=0)
        return {k: g[k] for k in p}

    def project(self, x, g, bug):
        if self.space == "sphere":
            return g - x * np.sum(x * g, axis=None if "projection-sums-all-neurons" in bug else 0)
        inner = x.T @ g
        return g - x @ (inner if "grassmann-projection" in bug else (inner + inner.T) / 2)

    def retract(self, x, u, t, bug):
        z, how = x + u, self.u.get("retraction", "polar")
        if (t - 1 if "retraction-counted-from-zero" in bug else t) % self.u.get("retract_every", 1):
            return z
        if self.space == "sphere":
            return z / np.linalg.norm(z, axis=0)
        if how == "cayley":
            eye = np.eye(len(x), dtype=x.dtype)
            half = (u - x @ (x.T @ u) / 2) @ x.T
            w = (half - half.T) / (1 if "cayley-half-lost" in bug else 2)
            return np.linalg.solve(eye - w, x + w @ x)
        if how == "qr":
            q, r = np.linalg.qr(z)
            return q if "qr-signs-not-fixed" in bug else q * np.sign(np.diag(r))
        left, _, right = np.linalg.svd(z, full_matrices=False)
        return left @ right

    def update(self, p, raw, state, t, bug):
        u, new = self.u, {}
        mu, decay = u.get("momentum", 0), u.get("weight_decay", 0)
        if "decay-before-clip" in bug:
            raw, decay = {k: raw[k] + decay * p[k] for k in p}, 0
        for k, first in clipped(raw, u.get("clip"), bug).items():
            x, s, eta = p[k], state[k], self.rate(t, bug)
            curved = k == "x" and self.space != "euclidean"
            if k != "x" and not (k == "bias" and "bias-in-wrong-group" in bug):
                eta *= u.get("second_layer_rate", 1)
            g = first + (2 * decay if "decay-doubled" in bug else decay) * x
            g = self.project(x, g, bug) if curved else g
            if "rate-inside-momentum" in bug:
                g, eta = eta * g, 1
            if mu:
                old = s.get("m", first if curved else 0)
                s["m"] = mu * old + (1 - mu if "momentum-as-average" in bug else 1) * g
                g = g + mu * (old if "nesterov-old-buffer" in bug else s["m"]) if u.get("nesterov") else s["m"]
            new[k] = self.retract(x, -eta * g, t, bug) if curved else x - eta * g
            if mu and curved and "momentum-not-transported" not in bug:
                s["m"] = self.project(new[k], s["m"], bug)
        return new


# The custom models. Each has its shapes, its loss as formulas, a way to draw data, and a backward pass.


@dataclass(frozen=True)
class Model:
    parameters: dict
    loss: list
    draw: Callable
    backward: Callable


def draws(**fields):
    """A tuple is the shape of a normal input, a number the count of classes, and a function draws its own."""

    def one(rng, n, how):
        if callable(how):
            return how(rng, n)
        return rng.standard_normal((n, *how)) if isinstance(how, tuple) else rng.integers(how, size=n)

    return lambda rng, n: {k: one(rng, n, how) for k, how in fields.items()}


def class_slope(z, y):
    return softmax(z) - np.eye(z.shape[-1], dtype=z.dtype)[y]


def two_layers(head, loss, hidden="tanh(a @ W1 + b1)", **fields):
    def backward(p, d, bug):
        h = np.tanh(d["a"] @ p["W1"] + p["b1"])
        gate = d["keep"] / 0.75 if "keep" in d else 1
        dz = head((h * gate) @ p["W2"] + p["b2"], d, bug)
        ds = dz @ p["W2"].T * (d["keep"] if "dropout-scale-lost" in bug else gate) * (1 - h * h)
        return {"W1": d["a"].T @ ds, "b1": ds.sum(axis=0), "W2": (h * gate).T @ dz, "b2": dz.sum(axis=0)}

    shapes = {"W1": [10, 12], "b1": [12], "W2": [12, 4], "b2": [4]}
    return Model(shapes, [f"h = {hidden}", "z = h @ W2 + b2", *loss], draws(a=(10,), **fields), backward)


def class_head(z, d, bug):
    return class_slope(softmax(z) if "softmax-twice" in bug else z, d["y"]) / len(z)


def squared_head(z, d, bug):
    return 2 * (z - d["y"]) / (len(z) if "mse-mean-over-batch-only" in bug else z.size)


def smooth_head(z, d, bug):
    hot = np.eye(4, dtype=z.dtype)[d["y"]]
    target = 0.9 * hot + (0.1 / 3 * (1 - hot) if "smoothing-over-other-classes" in bug else 0.025)
    return (softmax(z) - target) / len(z)


def masked_head(z, d, bug):
    return class_slope(z, d["y"]) * d["real"][:, None] / (len(z) if "padding-counted" in bug else d["real"].sum())


def huber_head(z, d, bug):
    return np.clip(z - d["y"], -0.5, 0.5) / (0.5 if "huber-as-smooth-l1" in bug else 1) / z.size


def padding(rng, n):
    """Batches of 8, of which every fifth ends in 3 rows of padding."""
    return (np.arange(n) % 40 < 37).astype(float)


def normalised_backward(axis):
    def backward(p, d, bug):
        s = d["a"] @ p["W"]
        n = s.shape[axis] - ("unbiased-variance" in bug)
        centred = s - s.mean(axis=axis, keepdims=True)
        scale = 1 / np.sqrt((centred**2).sum(axis=axis, keepdims=True) / n + 1e-5)
        unit = centred * scale
        h = np.tanh(unit * p["gain"] + p["shift"])
        dp = 2 * (h @ p["v"] - d["y"]) / len(h)
        do = np.outer(dp, p["v"]) * (1 - h * h)
        du = do * p["gain"]
        ds = du - du.mean(axis=axis, keepdims=True)
        if "variance-taken-as-constant" not in bug:
            ds = ds - unit * (du * unit).sum(axis=axis, keepdims=True) / n
        return {
            "W": d["a"].T @ (ds * scale),
            "gain": (do * unit).sum(axis=0),
            "shift": do.sum(axis=0),
            "v": h.T @ dp,
        }

    return backward


def factors_backward(p, d, bug):
    users, items = p["U"][d["i"]], p["V"][d["j"]]
    dp = 2 * ((users * items).sum(axis=1) - d["y"])[:, None] / len(users)
    g = {k: np.zeros_like(v) for k, v in p.items()}
    for k, index, rows in (("U", d["i"], dp * items), ("V", d["j"], dp * users)):
        if "repeated-indices-lost" in bug:
            g[k][index] += rows
        else:
            np.add.at(g[k], index, rows)
    return g


def tied_backward(p, d, bug):
    h = sigmoid(d["a"] @ p["W"] + p["b"])
    dz = 2 * (h @ p["W"].T + p["c"] - d["a"]) / d["a"].size
    ds = dz @ p["W"] * h * (1 - h)
    dw = d["a"].T @ ds if "tied-gradient-overwritten" in bug else d["a"].T @ ds + dz.T @ h
    return {"W": dw, "b": ds.sum(axis=0), "c": dz.sum(axis=0)}


def attention_backward(p, d, bug):
    a = d["a"]
    q, k, v = a @ p["Q"], a @ p["K"], a @ p["V"]
    w = softmax(q @ k.swapaxes(1, 2) / 2)
    do = 2 * (w @ v - d["y"]) / d["y"].size
    dw = do @ v.swapaxes(1, 2)
    ds = w * (dw - (dw * w).sum(axis=2, keepdims=True)) / (1 if "attention-scale-lost" in bug else 2)
    dk = (ds if "key-gradient-not-transposed" in bug else ds.swapaxes(1, 2)) @ q
    back = {"Q": ds @ k, "K": dk, "V": w.swapaxes(1, 2) @ do}
    return {name: np.einsum("bti,btj->ij", a, e) for name, e in back.items()}


def recurrent_backward(p, d, bug):
    a, hs = d["a"], [np.zeros((len(d["a"]), 6), d["a"].dtype)]
    for i in range(4):
        hs.append(np.tanh(a[:, i] @ p["Wx"] + hs[-1] @ p["Wh"] + p["b"]))
    dp = 2 * (hs[-1] @ p["v"] - d["y"]) / len(a)
    g, dh = {"Wx": 0, "Wh": 0, "b": 0, "v": hs[-1].T @ dp}, np.outer(dp, p["v"])
    for i in range(3, 0 if "bptt-skips-first-token" in bug else -1, -1):
        ds = dh * (1 - hs[i + 1] ** 2)
        g["Wx"] += a[:, i].T @ ds
        g["Wh"] += hs[i + 1 if "bptt-state-off-by-one" in bug else i].T @ ds
        g["b"] += ds.sum(axis=0)
        dh = ds @ p["Wh"].T
    return g


def residual_backward(p, d, bug):
    h = d["a"] @ p["E"]
    r = np.maximum(h @ p["A"], 0)
    out = h + r @ p["B"]
    dz = class_slope(out @ p["H"], d["y"]) / len(h)
    do = dz @ p["H"].T
    ds = do @ p["B"].T * (r >= 0 if "relu-mask-from-output" in bug else r > 0)
    dh = ds @ p["A"].T + (0 if "skip-path-lost" in bug else do)
    return {"E": d["a"].T @ dh, "A": h.T @ ds, "B": r.T @ do, "H": out.T @ dz}


def vae_backward(p, d, bug):
    a = d["a"]
    mu, std = a @ p["M"], np.exp(a @ p["L"] / 2)
    z = mu + std * d["e"]
    dr = 2 * (z @ p["D"] - a) / len(a)
    dz = dr @ p["D"].T
    dl = dz * d["e"] * std / (1 if "logvar-half-lost" in bug else 2) + (std * std - 1) / (2 * len(a))
    return {"M": a.T @ (dz + mu / len(a)), "L": a.T @ dl, "D": z.T @ dr}


CE, MSE = ["mean(cross_entropy(z, y))"], ["mean((z - y)**2)"]
CLASSIFIER = two_layers(class_head, CE, y=4)
REGRESSOR = two_layers(squared_head, MSE, y=(4,))
DROPOUT = two_layers(
    class_head,
    CE,
    "tanh(a @ W1 + b1) * (keep / 0.75)",
    y=4,
    keep=lambda rng, n: (rng.random((n, 12)) < 0.75).astype(float),
)
SMOOTHED = two_layers(smooth_head, ["-mean(sum((0.9*one_hot(y, 4) + 0.025) * log_softmax(z), axis=1))"], y=4)
MASKED = two_layers(masked_head, ["sum(real * cross_entropy(z, y)) / sum(real)"], y=4, real=padding)
HUBER = two_layers(huber_head, ["r = z - y", "c = clip(r, -0.5, 0.5)", "mean(c * (r - c/2))"], y=(4,))
NORMED = {"W": [8, 10], "gain": [10], "shift": [10], "v": [10]}
LAYER_NORM = Model(
    NORMED, ["mean((tanh(layer_norm(a @ W, gain, shift)) @ v - y)**2)"], draws(a=(8,), y=()), normalised_backward(1)
)
BATCH_NORM = Model(
    NORMED,
    [
        "s = a @ W",
        "u = (s - mean(s, axis=0)) / sqrt(var(s, axis=0) + 1e-5)",
        "mean((tanh(u*gain + shift) @ v - y)**2)",
    ],
    draws(a=(8,), y=()),
    normalised_backward(0),
)
FACTORS = Model(
    {"U": [40, 4], "V": [12, 4]},
    ["mean((sum(U[i] * V[j], axis=1) - y)**2)"],
    draws(i=40, j=12, y=()),
    factors_backward,
)
TIED = Model(
    {"W": [12, 5], "b": [5], "c": [12]},
    ["mean((sigmoid(a @ W + b) @ W.T + c - a)**2)"],
    draws(a=(12,)),
    tied_backward,
)
ATTENTION = Model(
    {"Q": [6, 4], "K": [6, 4], "V": [6, 3]},
    ["w = softmax((a @ Q) @ (a @ K).mT / 2)", "z = w @ (a @ V)", *MSE],
    draws(a=(5, 6), y=(5, 3)),
    attention_backward,
)
RECURRENT = Model(
    {"Wx": [3, 6], "Wh": [6, 6], "b": [6], "v": [6]},
    [
        "h0 = tanh(a[:, 0] @ Wx + b)",
        *(f"h{i} = tanh(a[:, {i}] @ Wx + h{i - 1} @ Wh + b)" for i in (1, 2, 3)),
        "z = h3 @ v",
        *MSE,
    ],
    draws(a=(4, 3), y=()),
    recurrent_backward,
)
RESIDUAL = Model(
    {"E": [9, 8], "A": [8, 12], "B": [12, 8], "H": [8, 3]},
    ["h = a @ E", "z = (h + relu(h @ A) @ B) @ H", *CE],
    draws(a=(9,), y=3),
    residual_backward,
)
VAE = Model(
    {"M": [8, 3], "L": [8, 3], "D": [3, 8]},
    [
        "mu = a @ M",
        "lv = a @ L",
        "z = mu + exp(lv/2) * e",
        "mean(sum((z @ D - a)**2, axis=1) + sum(mu**2 + exp(lv) - lv - 1, axis=1)/2)",
    ],
    draws(a=(8,), e=(3,)),
    vae_backward,
)


# The optimisers of the custom programs. Each takes one parameter, and changes its buffers `s`.


def sgd(x, g, s, t, eta, u, bug):
    s["m"] = u.get("momentum", 0) * s.get("m", 0) + g
    return x - eta * s["m"]


def adam(x, g, s, t, eta, u, bug):
    (b1, b2), eps, decay = u.get("betas", (0.9, 0.999)), u.get("eps", 1e-8), u.get("weight_decay", 0)
    if u["optimiser"] == "adam" or "adamw-as-l2" in bug:
        g = g + decay * x
    else:
        x = x * (1 - (u["peak"] if "decay-not-scheduled" in bug else eta) * decay)
    before = s.get("v", 0)
    s["m"] = b1 * s.get("m", 0) + (1 - b1) * g
    v = s["v"] = b2 * before + (1 - b2) * g * g
    if u.get("amsgrad"):
        v = s["v_max"] = np.maximum(before if "amsgrad-forgets-maximum" in bug else s.get("v_max", 0), v)
    v = v / (1 - b2**t)
    return x - eta / (1 - b1**t) * s["m"] / (np.sqrt(v + eps) if "eps-inside-root" in bug else np.sqrt(v) + eps)


def rmsprop(x, g, s, t, eta, u, bug):
    alpha = u.get("alpha", 0.99)
    s["v"] = alpha * s.get("v", 1 if "rmsprop-starts-at-one" in bug else 0) + (1 - alpha) * g * g
    s["m"] = u.get("momentum", 0) * s.get("m", 0) + g / (np.sqrt(s["v"]) + u.get("eps", 1e-8))
    return x - eta * s["m"]


def adagrad(x, g, s, t, eta, u, bug):
    s["v"] = s.get("v", u.get("initial_accumulator_value", 0)) + g * g
    eta = eta / (1 + (t if "lr-decay-one-early" in bug else t - 1) * u.get("lr_decay", 0))
    return x - eta * g / (np.sqrt(s["v"]) + 1e-10)


def lion(x, g, s, t, eta, u, bug):
    old = s.get("m", 0)
    s["m"] = u["b2"] * old + (1 - u["b2"]) * g
    mixed = u["b1"] * (s["m"] if "lion-buffer-updated-first" in bug else old) + (1 - u["b1"]) * g
    return x - eta * (np.sign(mixed) + u["weight_decay"] * x)


def lars(x, g, s, t, eta, u, bug):
    d = g + u["wd"] * x
    below = norm(d) if "lars-norm-of-sum" in bug else norm(g) + u["wd"] * norm(x)
    s["m"] = u["beta"] * s.get("m", 0) + norm(x) / below * d
    return x - eta * s["m"]


LARS = ["m = beta*m + norm(x) / (norm(g) + wd*norm(x)) * (g + wd*x)", "x = x - eta*m"]
OPTIMISERS = {"sgd": sgd, "adam": adam, "adamw": adam, "rmsprop": rmsprop, "adagrad": adagrad, "optax.lion": lion}


class Custom(Trainer):
    def __init__(self, name, dtype, model, steps, eta, keep="", epoch=0, **update):
        super().__init__(name, dtype, steps, eta, keep, epoch, {"batch": 8} | update)
        self.backward = model.backward
        self.optimiser = lars if "rule" in update else OPTIMISERS[update.get("optimiser", "sgd")]
        start = {k: self.rng.standard_normal(s) / math.sqrt(max(s)) for k, s in model.parameters.items()}
        self.start = self.cast({k: v + (k == "gain") for k, v in start.items()})
        data = model.draw(self.rng, self.count)
        self.data = data | self.cast({k: v for k, v in data.items() if v.dtype.kind == "f"})
        shapes = {k: list(v.shape[1:]) for k, v in data.items()}
        self.case["model"] = {
            "kind": "custom",
            "parameters": model.parameters,
            "inputs": shapes,
            "loss": model.loss,
        }
        self.options["inputs"] = self.data | self.start

    def update(self, p, g, state, t, bug):
        g, new, eta = clipped(g, self.u.get("clip"), bug), {}, self.rate(t, bug)
        for i, k in enumerate(p):
            u = self.u | {"peak": max(self.etas)}
            for group in self.u.get("groups", ()):
                if k in group["parameters"] and not (k == "gain" and "no-decay-filter-misses-gain" in bug):
                    u |= group
            count = (t - 1) * len(p) + i + 1 if "counter-per-tensor" in bug else t
            if "resume-loses-counter" in bug and t > 18:
                count = t - 18
            new[k] = self.optimiser(p[k], g[k], state[k], count, eta, u, bug)
        return new


# The programs.

PROGRAMS = []
F32, F64, G, U, BOTH = "float32", "float64", "gradient", "update", "both"
MLP = "W1 b1 W2 b2"


def adder(kind, trainer):
    def add(name, dtype, first_step, tensors, part, mistake, *args, **keys):
        make = trainer(name, dtype, *args, **keys).make
        PROGRAMS.append(Program(name, mistake, kind, dtype, make, first_step, tuple(tensors.split()), part))

    return add


built_in, custom = adder("built-in", BuiltIn), adder("custom", Custom)


def single(f, **keys):
    return {"kind": "single-index", "activation": f, "noise": 0.1} | keys


def net(f, train="", **keys):
    trained = {"train": train.split()} if train else {}
    return (
        {
            "kind": "network",
            "width": 4,
            "activation": f,
            "noise": 0.1,
            "second_layer": [0.75, -0.5, 0.25, 1.0],
            "bias": [0.125, -0.25, 0.5, 0.0],
            "output_bias": 0.125,
        }
        | trained
        | keys
    )


LINEAR = {"kind": "linear-regression", "noise": 0.2}
PCA = {"kind": "online-pca", "snrs": [4.0, 2.0, 1.0]}

built_in(
    "he4-slope",
    F64,
    1,
    "x",
    G,
    "The slope of He4 is written 4s^3 - 6s instead of 4s^3 - 12s.",
    single("he4"),
    32,
    30,
    0.0005,
)
built_in(
    "gelu-tanh-form",
    F32,
    1,
    "x",
    G,
    "GELU and its slope use the tanh approximation with 0.044715, where the case has the exact GELU.",
    single("gelu"),
    24,
    30,
    0.05,
    batch=2,
)
built_in(
    "erf-slope-gaussian",
    F64,
    1,
    "x",
    G,
    "The slope of erf has exp(-s^2/2) instead of exp(-s^2); the factor 2/sqrt(pi) is right.",
    net("erf"),
    20,
    25,
    0.05,
    batch=4,
)
built_in(
    "input-scale-lost",
    F32,
    1,
    "x",
    G,
    "The input scale 0.25 is in the forward pass only, so the gradient is 4 times too large.",
    single("tanh", input_scale=0.25),
    16,
    30,
    0.2,
    "euclidean",
    batch=4,
    momentum=0.5,
)
built_in(
    "residual-broadcast",
    F32,
    1,
    "x",
    G,
    "Predictions of shape (8, 1) minus labels of shape (8,) broadcast to (8, 8) under the mean, so each "
    "prediction is compared with the batch's mean label.",
    single("square"),
    24,
    25,
    0.01,
    batch=8,
)
built_in(
    "labels-taken-as-signs",
    F64,
    1,
    "x",
    G,
    "The logistic slope is -y*sigmoid(-y*s), the form for labels +-1, on labels 0 and 1. Samples with the "
    "label 0 give no gradient.",
    {"kind": "glm", "family": "logistic"},
    30,
    30,
    0.1,
    batch=6,
)
built_in(
    "labels-not-shuffled",
    F32,
    9,
    "x",
    G,
    "After the first epoch of 8 steps the samples are shuffled, but the labels stay in their first order.",
    LINEAR,
    20,
    32,
    0.02,
    "euclidean",
    epoch=8,
    batch=4,
)
built_in(
    "scheduler-stepped-first",
    F64,
    1,
    "x",
    U,
    "The schedule (5 steps of warm-up, then a cosine) is advanced before the step, so step t has the rate of "
    "step t + 1.",
    single("he3"),
    40,
    40,
    cosine(0.004, 40, 5),
    batch=2,
)
built_in(
    "clip-by-value",
    F32,
    1,
    "x",
    U,
    "Each entry of the gradient is clamped to +-1, where its norm should be clipped to 1.",
    {"kind": "glm", "family": "poisson"},
    24,
    30,
    0.03,
    batch=2,
    clip=1.0,
)
built_in(
    "momentum-as-average",
    F64,
    1,
    "x",
    U,
    "The buffer is m = 0.9m + 0.1g instead of m = 0.9m + g.",
    LINEAR,
    48,
    30,
    0.005,
    "euclidean",
    batch=4,
    momentum=0.9,
    weight_decay=0.01,
)
built_in(
    "nesterov-old-buffer",
    F32,
    1,
    "x second_layer",
    U,
    "The Nesterov direction g + 0.8m takes the buffer from before this step's update.",
    net("tanh", "second_layer"),
    16,
    30,
    0.02,
    "euclidean",
    batch=4,
    momentum=0.8,
    nesterov=True,
)
built_in(
    "decay-before-clip",
    F64,
    1,
    "x",
    U,
    "The weight decay 0.05x is added to the gradient before the clipping to norm 1.5, and not after it.",
    single("square"),
    20,
    30,
    0.03,
    "euclidean",
    batch=4,
    clip=1.5,
    weight_decay=0.05,
)
built_in(
    "momentum-not-transported",
    F32,
    2,
    "x",
    U,
    "The momentum buffer (0.9) is not projected onto the tangent space of the new point after a step.",
    {"kind": "online-pca", "snr": 3.0},
    32,
    30,
    0.005,
    batch=4,
    momentum=0.9,
)
built_in(
    "log-odds-not-halved",
    F64,
    1,
    "x",
    G,
    "The field inside tanh is log(0.7/0.3), without the factor 1/2.",
    {"kind": "mixture", "weight": 0.7},
    64,
    40,
    0.02,
)
built_in(
    "tensor-taken-as-symmetric",
    F32,
    1,
    "x",
    G,
    "The gradient of the order-3 tensor is 3 times the contraction with the gap in the first slot, though the "
    "noise is not symmetric.",
    {"kind": "spiked-tensor", "order": 3, "snr": 3.0},
    10,
    20,
    0.01,
)
built_in(
    "loss-weights-swapped",
    F64,
    1,
    "x",
    G,
    "The weights 1 and 0.4 of the matrix loss and the order-3 loss are swapped.",
    {"kind": "tensor-tensor", "orders": [2, 3], "snrs": [2.0, 3.0], "weights": [1.0, 0.4]},
    9,
    20,
    0.01,
)
built_in(
    "grassmann-projection",
    F64,
    1,
    "x",
    U,
    "The gradient is projected as G - X(X^T G), without symmetrising X^T G, so the turn within the span is lost.",
    {"kind": "multi-spike", "order": 3, "snrs": [2.0, 1.0]},
    10,
    20,
    0.005,
    "stiefel",
)
built_in(
    "qr-signs-not-fixed",
    F32,
    28,
    "x",
    U,
    "The retraction returns the library's Q without making R's diagonal positive, so columns flip sign.",
    PCA,
    20,
    30,
    0.01,
    "stiefel",
    batch=4,
    retraction="qr",
)
built_in(
    "cayley-half-lost",
    F64,
    1,
    "x",
    U,
    "The Cayley map is (I - W)^-1 (I + W) instead of (I - W/2)^-1 (I + W/2), which doubles the step.",
    {"kind": "multi-spike", "order": 2, "snrs": [3.0, 2.0, 1.0]},
    14,
    20,
    0.003,
    "stiefel",
    retraction="cayley",
)
built_in(
    "projection-sums-all-neurons",
    F32,
    1,
    "x",
    U,
    "The tangent projection sums x*G over the whole matrix, with no axis, instead of over each neuron.",
    net("relu"),
    24,
    25,
    0.05,
    batch=8,
)
built_in(
    "head-updated-before-backward",
    F64,
    1,
    "x bias",
    G,
    "The second layer takes its step first, and the error is sent back through its new values.",
    net("tanh", "second_layer bias"),
    16,
    30,
    0.05,
    "euclidean",
    batch=4,
)
built_in(
    "bias-averaged-twice",
    F32,
    1,
    "bias",
    G,
    "The hidden bias takes the mean of errors that are already divided by the batch of 8, so its gradient is "
    "8 times too small.",
    net("relu", "second_layer bias output_bias"),
    20,
    30,
    0.05,
    batch=8,
)
built_in(
    "bias-in-wrong-group",
    F64,
    1,
    "bias",
    U,
    "The hidden bias is stepped at the first layer's rate, without the second_layer_rate of 0.2.",
    net("gelu", "second_layer bias"),
    18,
    25,
    0.05,
    batch=4,
    second_layer_rate=0.2,
)
built_in(
    "clip-per-tensor",
    F32,
    1,
    "x second_layer bias",
    U,
    "Each array is clipped to norm 1 by itself, instead of all by their joint norm.",
    net("tanh", "second_layer bias"),
    16,
    30,
    0.05,
    "euclidean",
    batch=4,
    clip=1.0,
)
built_in(
    "sam-not-normalised",
    F64,
    1,
    "x",
    G,
    "SAM takes its second gradient at x + 0.05G instead of x + 0.05G/|G|.",
    single("tanh"),
    28,
    25,
    0.05,
    "euclidean",
    batch=4,
    sam=0.05,
)
built_in(
    "rate-inside-momentum",
    F32,
    16,
    "x",
    U,
    "The buffer holds the rate, as in Caffe: m = 0.9m + eta*g, x -= m. That differs once the rate drops from "
    "0.02 to 0.002 at step 16.",
    {"kind": "glm", "family": "logistic"},
    32,
    30,
    [0.02] * 15 + [0.002] * 15,
    "euclidean",
    batch=8,
    momentum=0.9,
)
built_in(
    "retraction-counted-from-zero",
    F64,
    1,
    "x",
    U,
    "The state is normalised at steps 1, 5, 9, ... instead of 4, 8, 12, ...",
    {"kind": "online-pca", "snr": 2.0},
    40,
    24,
    0.005,
    batch=2,
    retract_every=4,
)
built_in(
    "leak-lost-in-backward-and-decay-doubled",
    F32,
    1,
    "x second_layer",
    BOTH,
    "The backward pass of the leaky ReLU has the slope 0 instead of 0.1 below zero. The weight decay is also "
    "2*0.01*x instead of 0.01*x.",
    net({"leaky-relu": 0.1}, "second_layer"),
    16,
    30,
    0.04,
    "euclidean",
    batch=4,
    weight_decay=0.01,
)
built_in(
    "slice-drops-last-row-and-clip-always",
    F64,
    1,
    "x",
    BOTH,
    "Each batch is the mean over only the first 5 of its 6 rows. The clipping also lacks min(1, .), so "
    "gradients shorter than 4 are stretched to 4.",
    LINEAR,
    24,
    30,
    0.03,
    "euclidean",
    "grad",
    batch=6,
    clip=4.0,
)
built_in(
    "tanh-slope-of-output-and-scheduler-stepped-first",
    F32,
    1,
    "x",
    BOTH,
    "The slope 1 - tanh(.)^2 is applied to the output instead of the pre-activation. Step t also has the "
    "cosine schedule's rate of step t + 1.",
    single("tanh"),
    32,
    30,
    cosine(0.08, 30),
    batch=4,
)

custom(
    "repeated-indices-lost",
    F32,
    1,
    "U V",
    G,
    "Embedding gradients are scattered with g[index] += rows, so of the rows that share an index only the last "
    "counts.",
    FACTORS,
    30,
    0.05,
    "grad",
    optimiser="adagrad",
    initial_accumulator_value=0.1,
)
custom(
    "tied-gradient-overwritten",
    F64,
    1,
    "W",
    G,
    "The tied matrix keeps only the encoder's gradient, which overwrites the decoder's.",
    TIED,
    25,
    0.01,
    optimiser="adam",
)
custom(
    "variance-taken-as-constant",
    F32,
    1,
    "W",
    G,
    "The backward pass of the layer norm lacks the term that comes through the variance.",
    LAYER_NORM,
    25,
    0.01,
    "grad",
    optimiser="adamw",
    weight_decay=0.01,
)
custom(
    "attention-scale-lost",
    F64,
    1,
    "Q K",
    G,
    "The scores' 1/sqrt(4) is missing from the backward pass, so the gradients of Q and K are doubled.",
    ATTENTION,
    20,
    0.1,
    batch=4,
    momentum=0.9,
)
custom(
    "key-gradient-not-transposed",
    F32,
    1,
    "K",
    G,
    "The keys' gradient is dS @ q instead of dS^T @ q; the scores are square, so the shapes fit.",
    ATTENTION,
    20,
    0.01,
    "grad m v",
    batch=4,
    optimiser="adam",
)
custom(
    "bptt-state-off-by-one",
    F64,
    1,
    "Wh",
    G,
    "The gradient of the recurrent matrix pairs each error with h_t instead of h_(t-1).",
    RECURRENT,
    25,
    0.005,
    "grad",
    optimiser="rmsprop",
)
custom(
    "padding-counted",
    F32,
    5,
    MLP,
    G,
    "The masked loss is divided by the batch of 8, and not by the count of real rows. That is 5 at every fifth "
    "step, and 8 otherwise.",
    MASKED,
    30,
    0.1,
    momentum=0.9,
)
custom(
    "dropout-scale-lost",
    F64,
    1,
    "W1 b1",
    G,
    "The backward pass of the dropout applies the mask without the factor 1/0.75.",
    DROPOUT,
    25,
    0.01,
    "grad",
    optimiser="adam",
)
custom(
    "unbiased-variance",
    F32,
    1,
    "W gain shift v",
    G,
    "The batch norm divides its variance by 15 instead of 16, in both passes.",
    BATCH_NORM,
    25,
    0.05,
    batch=16,
)
custom(
    "skip-path-lost",
    F64,
    1,
    "E",
    G,
    "The backward pass goes through the residual branch only, and drops the identity path.",
    RESIDUAL,
    25,
    0.005,
    "grad m v",
    optimiser="adamw",
    weight_decay=0.05,
)
custom(
    "smoothing-over-other-classes",
    F32,
    1,
    MLP,
    G,
    "Label smoothing gives the targets 0.9 and 0.1/3 instead of 0.925 and 0.025.",
    SMOOTHED,
    25,
    0.01,
    optimiser="adam",
)
custom(
    "huber-as-smooth-l1",
    F64,
    1,
    MLP,
    G,
    "The Huber loss with delta 0.5 is ported as smooth L1, which divides by delta, so every gradient is doubled.",
    HUBER,
    25,
    0.1,
    momentum=0.8,
)
custom(
    "logvar-half-lost",
    F32,
    1,
    "L",
    G,
    "The backward pass of std = exp(logvar/2) lacks the 1/2 in the reconstruction term; the KL term is right.",
    VAE,
    25,
    0.005,
    "grad",
    optimiser="adam",
)
custom(
    "softmax-twice",
    F64,
    1,
    MLP,
    G,
    "The network returns probabilities, and the loss takes them for logits: dz = softmax(softmax(z)) - onehot.",
    CLASSIFIER,
    25,
    0.003,
    optimiser="rmsprop",
    alpha=0.9,
)
custom(
    "bias-grad-not-zeroed",
    F32,
    2,
    "b2",
    G,
    "The output bias is left out when gradients are zeroed, so its gradient is the sum over all steps so far.",
    REGRESSOR,
    25,
    0.05,
    "grad",
    momentum=0.9,
)
custom(
    "eps-inside-root",
    F64,
    1,
    MLP,
    U,
    "Adam divides by sqrt(v_hat + 1e-8) instead of sqrt(v_hat) + 1e-8.",
    CLASSIFIER,
    30,
    0.01,
    optimiser="adam",
)
custom(
    "counter-per-tensor",
    F32,
    1,
    "Wx Wh b v",
    U,
    "Adam's counter goes up once for each of the 4 tensors, so the i-th is corrected for bias with "
    "4(t - 1) + i instead of t.",
    RECURRENT,
    25,
    0.01,
    "grad",
    optimiser="adam",
)
custom(
    "no-decay-filter-misses-gain",
    F64,
    1,
    "gain",
    U,
    "The filter for arrays without decay misses the layer norm's gain, which gets AdamW's decay of 0.1.",
    LAYER_NORM,
    25,
    0.01,
    optimiser="adamw",
    weight_decay=0.1,
    groups=[{"parameters": ["gain", "shift"], "weight_decay": 0}],
)
custom(
    "decay-not-scheduled",
    F32,
    2,
    MLP,
    U,
    "AdamW's decay of 0.1 is multiplied by the first rate 0.02, and not by the rate of the cosine schedule.",
    REGRESSOR,
    20,
    cosine(0.02, 20),
    "grad m v",
    optimiser="adamw",
    weight_decay=0.1,
)
custom(
    "amsgrad-forgets-maximum",
    F64,
    3,
    MLP,
    U,
    "AMSGrad takes the maximum of the last v and the new v, instead of the running maximum and the new v.",
    REGRESSOR,
    30,
    0.01,
    "grad",
    optimiser="adam",
    amsgrad=True,
    betas=[0.9, 0.95],
)
custom(
    "rmsprop-starts-at-one",
    F32,
    1,
    "W b c",
    U,
    "RMSprop's mean square starts at 1, as in TensorFlow 1, instead of 0.",
    TIED,
    25,
    0.003,
    optimiser="rmsprop",
    alpha=0.9,
    momentum=0.5,
)
custom(
    "lr-decay-one-early",
    F64,
    1,
    "U V",
    U,
    "Adagrad's rate is eta/(1 + 0.02t) instead of eta/(1 + 0.02(t - 1)).",
    FACTORS,
    30,
    0.1,
    "grad v",
    optimiser="adagrad",
    lr_decay=0.02,
    initial_accumulator_value=0.1,
)
custom(
    "lion-buffer-updated-first",
    F32,
    4,
    MLP,
    U,
    "Lion updates its buffer (0.99) before the interpolation (0.9) whose sign it takes, and not after it.",
    CLASSIFIER,
    40,
    0.003,
    "grad m",
    optimiser="optax.lion",
    b1=0.9,
    b2=0.99,
    weight_decay=0.1,
)
custom(
    "resume-loses-counter",
    F64,
    19,
    "E A B H",
    U,
    "A resume after step 18 restores Adam's moments but not its counter, so bias correction restarts at 1.",
    RESIDUAL,
    36,
    0.005,
    optimiser="adam",
)
custom(
    "adamw-as-l2",
    F32,
    1,
    "M L D",
    U,
    "The decay 0.05x is added to the gradient before the moments, instead of being decoupled.",
    VAE,
    25,
    0.005,
    optimiser="adamw",
    weight_decay=0.05,
)
custom(
    "lars-norm-of-sum",
    F64,
    1,
    MLP,
    U,
    "The trust ratio of LARS divides by |g + 0.05x| instead of |g| + 0.05|x|.",
    CLASSIFIER,
    25,
    0.01,
    "grad",
    rule=LARS,
    beta=0.9,
    wd=0.05,
)
custom(
    "clip-sums-norms",
    F32,
    1,
    "Wx Wh b v",
    U,
    "The clipping to 1 takes the sum of the tensors' norms, instead of the root of the sum of their squares.",
    RECURRENT,
    25,
    0.05,
    "grad",
    momentum=0.9,
    clip=1.0,
)
custom(
    "relu-mask-from-output-and-adamw-as-l2",
    F64,
    1,
    "E A B H",
    BOTH,
    "The ReLU's mask is output >= 0, which always holds, so E and A get wrong gradients. AdamW's decay of 0.02 "
    "is also added to every gradient instead of being decoupled.",
    RESIDUAL,
    25,
    0.005,
    "grad",
    optimiser="adamw",
    weight_decay=0.02,
)
custom(
    "mse-mean-over-batch-only-and-eps-inside-root",
    F32,
    1,
    MLP,
    BOTH,
    "The squared error is averaged over the batch but summed over the 4 outputs, so gradients are 4 times too "
    "large. Adam also divides by sqrt(v_hat + 1e-6) instead of sqrt(v_hat) + 1e-6.",
    REGRESSOR,
    25,
    0.01,
    "grad m v",
    optimiser="adam",
    eps=1e-6,
)
custom(
    "bptt-skips-first-token-and-head-grad-not-zeroed",
    F64,
    1,
    "Wx b v",
    G,
    "The backward loop stops before the first of the 4 tokens, so Wx and b lack its share. The gradient of v "
    "is also never zeroed, and is the sum over all steps so far.",
    RECURRENT,
    25,
    0.02,
    momentum=0.5,
)
