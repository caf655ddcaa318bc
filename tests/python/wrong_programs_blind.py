"""Sixty wrong SGD programs, for measuring how often a failed verdict names the mistake.

A model wrote them from docs/case.md and docs/folder.md alone, without sight of the mistakes that sgdref knows or
of its verdicts on them. Forty have one mistake and twenty have two.

`Right` is the right program for every case here. A mistake replaces one or more of its methods. Inside it the
state is always a matrix, with one column for a model of one vector.
"""

import copy
import math
import zlib
from dataclasses import dataclass, field

import numpy as np

STEPS = 60
norm = np.linalg.norm
erf = np.vectorize(math.erf)


def sigmoid(s):
    return 1 / (1 + np.exp(-s))


def normal_cdf(s):
    return (1 + erf(s / math.sqrt(2))) / 2


# Each activation with its derivative.
ACTIVATIONS = {
    "identity": (lambda s: s, np.ones_like),
    "square": (np.square, lambda s: 2 * s),
    "he2": (lambda s: s**2 - 1, lambda s: 2 * s),
    "he3": (lambda s: s**3 - 3 * s, lambda s: 3 * s**2 - 3),
    "abs": (np.abs, np.sign),
    "relu": (lambda s: np.maximum(s, 0), lambda s: 1.0 * (s > 0)),
    "tanh": (np.tanh, lambda s: 1 - np.tanh(s) ** 2),
    "sigmoid": (sigmoid, lambda s: sigmoid(s) * sigmoid(-s)),
    "softplus": (lambda s: np.logaddexp(0, s), sigmoid),
    "erf": (erf, lambda s: 2 / math.sqrt(math.pi) * np.exp(-(s**2))),
    "gelu": (lambda s: s * normal_cdf(s), lambda s: normal_cdf(s) + s * np.exp(-(s**2) / 2) / math.sqrt(math.tau)),
}


def activation(name):
    if isinstance(name, str):
        return ACTIVATIONS[name]
    slope = name["leaky-relu"]
    return lambda s: np.where(s > 0, s, slope * s), lambda s: np.where(s > 0, 1.0, slope)


def polar(z):
    u, _, vt = np.linalg.svd(z, full_matrices=False)
    return u @ vt


def positive_qr(z):
    q, r = np.linalg.qr(z)
    return q * np.sign(np.diag(r))


def unit_columns(z):
    return z / norm(z, axis=0)


def contract(tensor, v, gap):
    """Contract every slot but `gap` with v."""
    out = np.moveaxis(tensor, gap, 0)
    while out.ndim > 1:
        out = out @ v
    return out


def squeeze(array):
    return array[..., 0] if array.shape[-1] == 1 else array


def draw(case, seed):
    """Return the inputs of a run folder, with one batch more than the case uses."""
    rng, model, n = np.random.default_rng(seed), case["model"], case["dimension"]
    kind, scale = model["kind"], model.get("input_scale", 1)
    rows = (STEPS + 1) * case.get("update", {}).get("batch", 1)
    snrs = np.array(model.get("snrs", [model.get("snr", 1)]), float)
    rank = model["teacher"]["width"] if kind == "network" else len(snrs)
    theta, rest = np.hsplit(positive_qr(rng.standard_normal((n, 2 * rank))), 2)
    if kind == "network":
        x = unit_columns(rng.standard_normal((n, model["width"])))
    else:
        overlap = case["start"]["overlap"]
        x = overlap * theta + math.sqrt(1 - overlap**2) * rest

    data = {}
    if "order" in model:
        slots = "ijk"[: model["order"]]
        spike = np.einsum(",".join(["r", *(slot + "r" for slot in slots)]), snrs, *[theta] * len(slots))
        spike *= math.sqrt(n) if kind == "multi-spike" else 1
        if "dynamics" in case:
            a = spike + rng.standard_normal((1, *spike.shape)) / math.sqrt(case["dynamics"]["samples"])
            data["noise"] = squeeze(rng.standard_normal((STEPS, n, rank)))
        else:
            a = spike + rng.standard_normal((rows, *spike.shape))
    else:
        a = rng.standard_normal((rows, n))
        t, noise = scale * a @ theta, model.get("noise", 0) * rng.standard_normal(rows)
        if kind == "online-pca":
            a += (rng.standard_normal((rows, rank)) * np.sqrt(snrs)) @ theta.T
        elif kind == "mixture":
            a += np.where(rng.random((rows, 1)) < model["weight"], 1, -1) * theta.T
        elif model.get("family") == "logistic":
            data["labels"] = rng.random(rows) < sigmoid(t[:, 0])
        elif model.get("family") == "poisson":
            data["labels"] = rng.poisson(np.exp(t[:, 0]))
        else:
            data["labels"] = activation(model.get("activation", "identity"))[0](t).mean(axis=1) + noise
    data = {name: array.astype(np.float32) for name, array in {"samples": a, **data}.items()}
    return {**data, "x": squeeze(x)[None], "theta": squeeze(theta)}


class Right:
    """The step of docs/case.md, in parts. `w` holds the parameters, and `g` a gradient for each trained one."""

    def __init__(self, case, inputs):
        self.case, self.model, self.update = case, case["model"], case.get("update", {})
        self.data = {name: array.astype(np.float64) for name, array in inputs.items()}
        self.n, self.kind = case["dimension"], self.model["kind"]
        self.space = case.get("space", "stiefel" if "snrs" in self.model else "sphere")
        self.projected = self.space != "euclidean" and self.update.get("gradient") != "euclidean"
        self.batch, self.mu = self.update.get("batch", 1), self.update.get("momentum", 0)
        self.scale = self.model.get("input_scale", 1)
        self.trained = ["x", *self.model.get("train", [])]
        self.buffer = {}

    def start(self):
        x = self.data["x"].reshape(self.n, -1)
        ones = np.ones(x.shape[1])
        second = self.model.get("second_layer", 1 / len(ones))
        return {"x": x, "second_layer": ones * second, "bias": ones * self.model.get("bias", 0)}

    def rows(self, t):
        return np.arange((t - 1) * self.batch, t * self.batch)

    def samples(self, rows):
        return self.data["samples"][0 * rows if "dynamics" in self.case else rows]

    def labels(self, rows):
        return self.data["labels"][rows]

    def eta(self, t):
        return self.case["step_size"] if "step_size" in self.case else self.case["delta"] / self.n

    def rate(self, name, t):
        return self.eta(t) * (1 if name == "x" else self.update.get("second_layer_rate", 1))

    def activation(self):
        return activation(self.model.get("activation", "identity"))

    def f(self, s):
        return self.activation()[0](s)

    def df(self, s):
        return self.activation()[1](s)

    def hidden_input(self, s, w):
        return s + w["bias"]

    def readout(self, w):
        return w["second_layer"]

    def dloss(self, p, y):
        if self.kind == "glm":
            return (sigmoid(p) if self.model["family"] == "logistic" else np.exp(p)) - y
        return {"squared": 2 * (p - y), "half-squared": p - y, "correlation": -y}[self.model.get("loss", "squared")]

    def backward_weights(self, w, g):
        return self.readout(w)

    def pull_back(self, a, ds):
        return self.scale * a.T @ ds

    def unlabelled_slope(self, s):
        if self.kind == "mixture":
            return -np.tanh(s + math.log(self.model["weight"] / (1 - self.model["weight"])) / 2)
        return -2 * s

    def slots(self, tensor, v):
        return sum(contract(tensor, v, gap) for gap in range(tensor.ndim))

    def column_weights(self):
        return np.array(self.model.get("snrs", [2]))

    def divisor(self):
        return self.batch

    def gradient(self, w, rows):
        a, x, count = self.samples(rows), w["x"], self.divisor()
        if "order" in self.model:
            columns = [self.slots(a.sum(axis=0), v) for v in x.T]
            return {"x": -self.column_weights() * np.stack(columns, axis=1) / count}
        s = self.scale * a @ x
        if "labels" not in self.data:
            return {"x": self.pull_back(a, self.unlabelled_slope(s)) / count}
        z = self.hidden_input(s, w)
        dp = self.dloss(self.f(z) @ self.readout(w), self.labels(rows)) / count
        g = {"second_layer": dp @ self.f(z)}
        dz = dp[:, None] * self.df(z) * self.backward_weights(w, g)
        g.update(x=self.pull_back(a, dz), bias=dz.sum(axis=0))
        return {name: g[name] for name in self.trained}

    def clip(self, g):
        size = math.sqrt(sum(np.sum(part**2) for part in g.values()))
        factor = min(1, self.update.get("clip", math.inf) / (size + 1e-6))
        return {name: factor * part for name, part in g.items()}

    def clipped_gradient(self, w, rows):
        return self.clip(self.gradient(w, rows))

    def decay(self, name, value):
        return self.update.get("weight_decay", 0) * value

    def noise_size(self, h, beta):
        return math.sqrt(2 * h / beta)

    def project(self, x, g):
        if self.space == "sphere":
            return g - x * np.sum(x * g, axis=0)
        return g - x @ (x.T @ g + g.T @ x) / 2

    def first_buffer(self, name, g):
        return g if name == "x" and self.projected else 0 * g

    def accumulate(self, m, g):
        return self.mu * m + g

    def direction(self, m, g):
        return g + self.mu * m if self.update.get("nesterov") else m

    def retract(self, x, u):
        if self.space == "stiefel":
            return positive_qr(x + u) if self.update.get("retraction") == "qr" else polar(x + u)
        return unit_columns(x + u) if self.space == "sphere" else x + u

    def transport(self, x, m):
        return self.project(x, m)

    def step(self, w, t):
        new = dict(w)
        for name, raw in self.clipped_gradient(w, self.rows(t)).items():
            value, eta, tangent = w[name], self.rate(name, t), name == "x" and self.projected
            g = raw + self.decay(name, value)
            if "dynamics" in self.case:
                noise = self.data["noise"][t - 1].reshape(value.shape)
                g = g - self.noise_size(eta, self.case["dynamics"]["beta"]) / eta * noise
            if tangent:
                g = self.project(value, g)
            m = self.accumulate(self.buffer.get(name, self.first_buffer(name, raw)), g)
            u = -eta * self.direction(m, g)
            new[name] = self.retract(value, u) if name == "x" else value + u
            self.buffer[name] = self.transport(new[name], m) if tangent and self.mu else m
        return new

    def record(self, name, states):
        return states

    def steps(self):
        return STEPS

    def run(self):
        path = [self.start()]
        for t in range(1, self.steps() + 1):
            path.append(self.step(path[-1], t))
        return {name: squeeze(self.record(name, np.array([w[name] for w in path]))) for name in self.trained}


@dataclass(frozen=True)
class Program:
    name: str
    mistakes: tuple[str, ...]
    case: dict = field(repr=False, compare=False)
    parts: tuple[dict, ...] = field(repr=False, compare=False)

    def make(self, wrong=True):
        """Return (case, inputs, log), from the right program if `wrong` is false."""
        case = copy.deepcopy(self.case)
        inputs = draw(case, zlib.crc32(self.name.encode()))
        methods = {name: method for part in self.parts for name, method in part.items()} if wrong else {}
        return case, inputs, type("Candidate", (Right,), methods)(case, inputs).run()


def program(name, case, *mistakes):
    sentences, parts = zip(*mistakes, strict=True)
    return Program(name, sentences, case, parts)


def mistake(sentence, **methods):
    return sentence, methods


def case(model, n, eta=None, *, delta=None, free=False, dynamics=None, **update):
    out = {"model": model, "dimension": n, "steps": STEPS}
    out["start"] = "uniform" if model["kind"] == "network" else {"overlap": 0.4}
    optional = {"step_size": eta, "delta": delta, "space": free and "euclidean", "dynamics": dynamics}
    return out | {key: value for key, value in (optional | {"update": update}).items() if value}


def index(f, noise=0.1, **more):
    return {"kind": "single-index", "activation": f, "noise": noise, **more}


def network(f, width, *train, **more):
    model = {"kind": "network", "activation": f, "width": width, "noise": 0.1, "teacher": {"width": 2}, **more}
    return model | ({"train": list(train)} if train else {})


def pca(*snrs):
    return {"kind": "online-pca", **({"snrs": list(snrs)} if len(snrs) > 1 else {"snr": snrs[0]})}


def tensor(order, snr):
    return {"kind": "spiked-tensor", "order": order, "snr": snr}


def spikes(order, *snrs):
    return {"kind": "multi-spike", "order": order, "snrs": list(snrs)}


def gelu_by_tanh(_):
    k = math.sqrt(2 / math.pi)

    def inner(s):
        return np.tanh(k * (s + 0.044715 * s**3))

    return (
        lambda s: s * (1 + inner(s)) / 2,
        lambda s: (1 + inner(s)) / 2 + s * (1 - inner(s) ** 2) * k * (1 + 3 * 0.044715 * s**2) / 2,
    )


def never_zeroed(r, w, rows):
    total = getattr(r, "total", {})
    r.total = {name: g + total.get(name, 0) for name, g in Right.gradient(r, w, rows).items()}
    return r.total


def clip_each_sample(r, w, rows):
    clipped = [r.clip({"x": r.divisor() * r.gradient(w, rows[i : i + 1])["x"]})["x"] for i in range(len(rows))]
    return {"x": sum(clipped) / r.divisor()}


def geodesic(r, x, u):
    return x * np.cos(norm(u)) + u * np.sinc(norm(u) / np.pi)


def sanger(r, x, g):
    return g - x @ np.triu(x.T @ g)


LINEAR = {"kind": "linear-regression", "noise": 0.3}
LOGISTIC = {"kind": "glm", "family": "logistic"}
BOTH = ("second_layer", "bias")
SIGNED = [0.6, -0.4, 0.5, 0.3]

HALF_LOSS = mistake(
    "The loss is (p - y)^2 / 2 instead of (p - y)^2, so the gradient of the loss is half the case's.",
    dloss=lambda r, p, y: p - y,
)
FULL_LOSS = mistake(
    "The loss is (p - y)^2 instead of the declared half of it, so the gradient is twice the case's.",
    dloss=lambda r, p, y: 2 * (p - y),
)
OJA_FACTOR = mistake("The gradient is -s a, as in Oja's rule, instead of -2 s a.", unlabelled_slope=lambda r, s: -s)
UNPROJECTED = mistake(
    "It steps along the Euclidean gradient, without the projection on the tangent space, and then retracts.",
    project=lambda r, x, g: g,
)
SUMMED = mistake("It sums the gradients of a batch instead of taking their mean.", divisor=lambda r: 1)
AVERAGING_BUFFER = mistake(
    "The momentum buffer is the moving average M <- 0.9 M + 0.1 G instead of M <- 0.9 M + G.",
    accumulate=lambda r, m, g: r.mu * m + (1 - r.mu) * g,
)
DOUBLE_DECAY = mistake(
    "The penalty is lambda |w|^2, so the weight decay adds 2 lambda w to the gradient instead of lambda w.",
    decay=lambda r, name, value: 2 * Right.decay(r, name, value),
)
ERF_OVER_ROOT_TWO = mistake(
    "The student's activation is erf(s / sqrt(2)), with its own derivative, instead of erf(s).",
    activation=lambda r: (lambda s: erf(s / math.sqrt(2)), lambda s: math.sqrt(2 / math.pi) * np.exp(-(s**2) / 2)),
)
NEW_SECOND_LAYER = mistake(
    "It updates the second layer first, and backpropagates the old residual through the updated second layer.",
    backward_weights=lambda r, w, g: w["second_layer"] - r.rate("second_layer", 1) * g["second_layer"],
)
ONE_RATE = mistake(
    "It ignores second_layer_rate = 0.25 and trains every parameter at the first layer's step size.",
    rate=lambda r, name, t: r.eta(t),
)
NEXT_ROW = mistake(
    "Step t takes row t of the data instead of row t - 1, so row 0 is never used.",
    rows=lambda r, t: Right.rows(r, t) + 1,
)
QR_FOR_POLAR = mistake(
    "It retracts by QR with a positive diagonal instead of by the polar factor.",
    retract=lambda r, x, u: positive_qr(x + u),
)
ONE_SLOT = mistake(
    "It treats the tensor as symmetric: the gradient is p times the contraction that leaves the first slot open, "
    "instead of the sum over the p slots.",
    slots=lambda r, y, v: y.ndim * contract(y, v, 0),
)
GRASSMANN = mistake(
    "It projects by G - X X^T G instead of G - X (X^T G + G^T X) / 2.",
    project=lambda r, x, g: g - x @ (x.T @ g),
)

PROGRAMS = [
    # One vector, one mistake.
    program("he3-half-loss", case(index("he3"), 64, 0.001), HALF_LOSS),
    program("phase-retrieval-unprojected", case(index("square"), 32, 0.004), UNPROJECTED),
    program(
        "relu-step-over-dimension",
        case(index("relu"), 24, 0.08),
        mistake("It reads the step size 0.08 as delta, and steps by 0.08 / 24.", eta=lambda r, t: 0.08 / r.n),
    ),
    program(
        "he3-normalised",
        case(index("he3", 0.25), 48, 0.001),
        mistake(
            "The student's activation is He3(s) / sqrt(6), with its own derivative, instead of He3(s).",
            f=lambda r, s: Right.f(r, s) / math.sqrt(6),
            df=lambda r, s: Right.df(r, s) / math.sqrt(6),
        ),
    ),
    program(
        "tanh-derivative-of-output",
        case(index("tanh"), 32, 0.04),
        mistake(
            "The derivative is taken at the output: 1 - tanh(tanh(s))^2 instead of 1 - tanh(s)^2.",
            df=lambda r, s: Right.df(r, np.tanh(s)),
        ),
    ),
    program("he2-batch-summed", case(index("he2"), 40, 0.004, batch=8), SUMMED),
    program("abs-counts-from-one", case(index("abs"), 32, 0.02), NEXT_ROW),
    program(
        "he2-logs-before-the-step",
        case(index("he2", 0, loss="correlation"), 48, 0.006),
        mistake(
            "It logs the start and then logs before each step, so the log is x_0, x_0, x_1, ..., x_59.",
            record=lambda r, name, states: np.concatenate([states[:1], states[:-1]]),
        ),
    ),
    program(
        "logistic-signed-labels",
        case(LOGISTIC, 32, 0.1, free=True),
        mistake(
            "It uses the loss log(1 + exp(-y s)), meant for labels -1 and 1, on labels 0 and 1, so a sample with "
            "label 0 has no gradient.",
            dloss=lambda r, p, y: -y * sigmoid(-y * p),
        ),
    ),
    program(
        "softplus-noiseless-labels",
        case(index("softplus", 0.3), 24, 0.04),
        mistake(
            "It recomputes each label as softplus(a . theta), without the noise of size 0.3 in the given labels.",
            labels=lambda r, rows: Right.f(r, r.data["samples"][rows] @ r.data["theta"]),
        ),
    ),
    program("linear-averaging-momentum", case(LINEAR, 32, 0.002, free=True, momentum=0.9), AVERAGING_BUFFER),
    program(
        "he3-clips-entries",
        case(index("he3"), 32, 0.01, clip=5),
        mistake(
            "It clips each entry of the gradient to [-5, 5] instead of clipping its norm to 5.",
            clip=lambda r, g: {name: np.clip(part, -5, 5) for name, part in g.items()},
        ),
    ),
    program("ridge-double-decay", case(LINEAR, 48, 0.01, free=True, weight_decay=0.1), DOUBLE_DECAY),
    program(
        "tanh-broadcast-residual",
        case(index("tanh"), 24, 0.05, free=True, batch=4),
        mistake(
            "Predictions of shape (4, 1) are broadcast against labels of shape (4,) in the mean squared error, so "
            "each prediction is compared with the mean label of its batch.",
            dloss=lambda r, p, y: 2 * (p[:, None] - y).mean(axis=1),
        ),
    ),
    program(
        "gelu-approximated",
        case(index("gelu"), 32, 0.03),
        mistake(
            "The activation is the tanh approximation of GELU, s (1 + tanh(sqrt(2 / pi) (s + 0.044715 s^3))) / 2, "
            "with its own derivative.",
            activation=gelu_by_tanh,
        ),
    ),
    program(
        "relu-normalisation-lost",
        case(index("relu"), 40, delta=0.3),
        mistake(
            "The normalised vector is never assigned, so the step is x <- x + U with no retraction.",
            retract=lambda r, x, u: x + u,
        ),
    ),
    program(
        "sigmoid-gradient-never-zeroed",
        case(index("sigmoid"), 16, 0.05, free=True),
        mistake(
            "The gradient is never zeroed, so step t descends along the sum of the gradients of steps 1 to t.",
            gradient=never_zeroed,
        ),
    ),
    program(
        "pca-wrong-sign",
        case(pca(2), 32, 0.005),
        mistake(
            "It descends s^2 instead of -s^2, so the gradient has the opposite sign.",
            unlabelled_slope=lambda r, s: 2 * s,
        ),
    ),
    program(
        "logistic-decaying-step",
        case(LOGISTIC, 20, 0.15),
        mistake(
            "The step size is 0.15 / sqrt(t) at step t instead of the constant 0.15.",
            eta=lambda r, t: 0.15 / math.sqrt(t),
        ),
    ),
    program(
        "tanh-scale-not-in-chain-rule",
        case(index("tanh", input_scale=0.25), 16, 0.2, free=True),
        mistake(
            "The input scale 0.25 is in s but not in the chain rule, so the gradient is 4 times the case's.",
            pull_back=lambda r, a, ds: a.T @ ds,
        ),
    ),
    # One vector, two mistakes.
    program("he2-textbook-step", case(index("he2", 0.2), 64, delta=0.2), HALF_LOSS, UNPROJECTED),
    program(
        "leaky-default-slope-summed",
        case(index({"leaky-relu": 0.2}), 32, 0.03, batch=4),
        mistake(
            "The student's leaky ReLU has the slope 0.01 instead of 0.2, in its value and its derivative.",
            activation=lambda r: activation({"leaky-relu": 0.01}),
        ),
        SUMMED,
    ),
    program(
        "he3-bad-derivative-no-start",
        case(index("he3"), 32, 0.001),
        mistake("The derivative of He3 is 3 s^2 - 1 instead of 3 s^2 - 3.", df=lambda r, s: 3 * s**2 - 1),
        mistake(
            "It logs only after each step and takes 61 steps, so the log is x_1, ..., x_61, without the start.",
            record=lambda r, name, states: states[1:],
            steps=lambda r: STEPS + 1,
        ),
    ),
    program("erf-physics-conventions", case(index("erf"), 50, delta=1.5, free=True), ERF_OVER_ROOT_TWO, HALF_LOSS),
    program(
        "softplus-own-sphere-momentum",
        case(index("softplus"), 32, 0.008, momentum=0.8),
        mistake(
            "The momentum buffer starts at zero instead of at the first Euclidean gradient.",
            first_buffer=lambda r, name, g: 0 * g,
        ),
        mistake("The momentum buffer is not projected at the new point after a step.", transport=lambda r, x, m: m),
    ),
    program(
        "linear-sliding-batch-mse",
        case(index("identity", loss="half-squared"), 32, 0.03, free=True, batch=4),
        mistake(
            "Step t takes rows t - 1 to t + 2, a window that slides by one row, instead of rows 4t - 4 to 4t - 1.",
            rows=lambda r, t: np.arange(t - 1, t + 3),
        ),
        FULL_LOSS,
    ),
    program(
        "logistic-decoupled-decay-plain-momentum",
        case(LOGISTIC, 40, 0.03, free=True, batch=2, momentum=0.9, nesterov=True, weight_decay=0.05),
        mistake(
            "The weight decay bypasses the momentum buffer: x <- (1 - 0.03 * 0.05) x + U.",
            decay=lambda r, name, value: 0,
            retract=lambda r, x, u: (1 - 0.03 * 0.05) * x + u,
        ),
        mistake("It descends along M instead of Nesterov's G + 0.9 M.", direction=lambda r, m, g: m),
    ),
    program(
        "mixture-log-odds-geodesic",
        case({"kind": "mixture", "weight": 0.7}, 24, 0.05),
        mistake(
            "The field is h = log(0.7 / 0.3), without the factor 1/2.",
            unlabelled_slope=lambda r, s: -np.tanh(s + math.log(0.7 / 0.3)),
        ),
        mistake("It moves by the exponential map instead of normalising x + U.", retract=geodesic),
    ),
    program(
        "phase-retrieval-clips-samples-shuffled",
        case(index("square"), 32, 0.02, free=True, batch=4, clip=4),
        mistake(
            "It clips each sample's gradient to norm 4 and then averages, instead of clipping the mean.",
            clipped_gradient=clip_each_sample,
        ),
        mistake(
            "Its loader shuffles the 244 rows once, samples and labels together, instead of taking them in order.",
            rows=lambda r, t: np.random.default_rng(0).permutation(244)[Right.rows(r, t)],
        ),
    ),
    program(
        "poisson-warm-up-unprojected",
        case({"kind": "glm", "family": "poisson"}, 32, 0.01),
        mistake(
            "The step size warms up: it is 0.01 min(1, t / 10) at step t instead of the constant 0.01.",
            eta=lambda r, t: 0.01 * min(1, t / 10),
        ),
        UNPROJECTED,
    ),
    # Networks, one mistake.
    program(
        "net-updates-in-sequence",
        case(network("tanh", 4, "second_layer", second_layer=SIGNED), 24, 0.04, free=True),
        NEW_SECOND_LAYER,
    ),
    program(
        "net-frobenius-normalised",
        case(network("relu", 3), 32, 0.1),
        mistake(
            "It divides X + U by its Frobenius norm instead of normalising each of the 3 columns.",
            retract=lambda r, x, u: (x + u) / norm(x + u),
        ),
    ),
    program(
        "net-root-width-readout",
        case(network("erf", 4), 32, 0.1, free=True),
        mistake(
            "The fixed second layer is 1 / sqrt(4) instead of 1 / 4.",
            readout=lambda r, w: np.full(4, 0.5),
        ),
    ),
    program(
        "net-bias-not-in-optimiser",
        case(network("relu", 4, *BOTH, bias=0.1), 20, 0.04, free=True, batch=4),
        mistake(
            "The bias is never updated, and stays at 0.1.",
            rate=lambda r, name, t: 0 if name == "bias" else Right.rate(r, name, t),
        ),
    ),
    program(
        "net-clips-each-layer",
        case(network("gelu", 4, *BOTH, second_layer=SIGNED), 24, 0.05, free=True, clip=1),
        mistake(
            "It clips the gradients of the first layer, the second layer and the bias to norm 1 each, instead of "
            "clipping their joint norm.",
            clip=lambda r, g: {name: Right.clip(r, {name: part})[name] for name, part in g.items()},
        ),
    ),
    program(
        "net-decays-first-layer-only",
        case(network("tanh", 3, "second_layer"), 32, 0.05, free=True, batch=2, weight_decay=0.05),
        mistake(
            "The weight decay 0.05 acts on the first layer only, and not on the trained second layer.",
            decay=lambda r, name, value: Right.decay(r, name, value) if name == "x" else 0,
        ),
    ),
    program(
        "net-relu-mask-from-output",
        case(network("relu", 4, "second_layer"), 16, 0.03, free=True),
        mistake(
            "The backward mask is relu(s) >= 0, which always holds, so the derivative of ReLU is 1 everywhere.",
            df=lambda r, s: 1.0 * (r.f(s) >= 0),
        ),
    ),
    program("net-half-loss", case(network("he2", 2), 48, 0.008, batch=2), HALF_LOSS),
    program(
        "net-backward-skips-second-layer",
        case(network("sigmoid", 4, second_layer=SIGNED), 24, 0.2, free=True),
        mistake(
            "The gradient of neuron j lacks its factor c_j, of the second layer 0.6, -0.4, 0.5, 0.3.",
            backward_weights=lambda r, w, g: 1,
        ),
    ),
    program(
        "net-second-layer-logged-without-copy",
        case(network("softplus", 3, "second_layer"), 32, 0.03),
        mistake(
            "The second layer is updated in place and logged without a copy, so each of its rows in the log is "
            "its last value. The training itself is right.",
            record=lambda r, name, states: states if name == "x" else states[[STEPS] * (STEPS + 1)],
        ),
    ),
    # Networks, two mistakes.
    program(
        "net-one-rate-summed",
        case(network("tanh", 4, *BOTH), 32, 0.02, free=True, batch=4, second_layer_rate=0.25),
        ONE_RATE,
        SUMMED,
    ),
    program(
        "net-committee-conventions",
        case(network("erf", 2, second_layer=1), 36, delta=0.5, free=True),
        ERF_OVER_ROOT_TWO,
        mistake(
            "The step size is delta / sqrt(N) = 0.5 / 6 instead of delta / N = 0.5 / 36.",
            eta=lambda r, t: 0.5 / math.sqrt(r.n),
        ),
    ),
    program(
        "net-threshold-bias-mse",
        case(network("relu", 3, bias=[0.3, -0.2, 0.1], loss="half-squared"), 24, 0.1),
        mistake(
            "The fixed bias is a threshold: a neuron computes f(s - b) instead of f(s + b).",
            hidden_input=lambda r, s, w: s - w["bias"],
        ),
        FULL_LOSS,
    ),
    program(
        "net-own-optimiser",
        case(network("tanh", 4, "second_layer"), 24, 0.02, free=True, batch=2, momentum=0.9, weight_decay=0.02),
        AVERAGING_BUFFER,
        DOUBLE_DECAY,
    ),
    program(
        "net-in-sequence-unprojected",
        case(network("square", 3, "second_layer"), 32, 0.006),
        NEW_SECOND_LAYER,
        UNPROJECTED,
    ),
    # PCA of rank r, tensors and the Stiefel manifold, one mistake.
    program("pca-qr-for-polar", case(pca(3, 2, 1), 32, 0.005), QR_FOR_POLAR),
    program(
        "pca-library-qr-signs",
        case(pca(4, 2), 24, 0.005, gradient="euclidean", retraction="qr"),
        mistake(
            "It takes the Q of a Householder QR as it comes, without making R's diagonal positive, so columns "
            "change sign.",
            retract=lambda r, x, u: np.linalg.qr(x + u)[0],
        ),
    ),
    program("tensor-taken-as-symmetric", case(tensor(3, 3), 16, 0.005), ONE_SLOT),
    program("spikes-grassmann-projection", case(spikes(3, 2, 1), 16, 0.003), GRASSMANN),
    program(
        "pca-columns-only-normalised",
        case(pca(3, 1.5), 40, 0.005, batch=2),
        mistake(
            "It normalises each column of X + U, and never makes the columns orthogonal.",
            retract=lambda r, x, u: unit_columns(x + u),
        ),
    ),
    program(
        "spikes-unweighted",
        case(spikes(2, 3, 2, 0.5), 24, 0.001),
        mistake(
            "The loss weights every column by 1 instead of by its snr, 3, 2 and 0.5.",
            column_weights=lambda r: 1,
        ),
    ),
    program(
        "langevin-noise-without-two",
        case(tensor(3, 2), 16, 0.01, dynamics={"kind": "langevin", "samples": 20, "beta": 30}),
        mistake(
            "The noise has the size sqrt(h / beta) instead of sqrt(2 h / beta).",
            noise_size=lambda r, h, beta: math.sqrt(h / beta),
        ),
    ),
    program(
        "matrix-loss-without-two",
        case(tensor(2, 2), 32, 0.005),
        mistake(
            "The loss is -<Y, x x^T> instead of -2 <Y, x x^T>, so the gradient is half the case's.",
            column_weights=lambda r: 1,
        ),
    ),
    program(
        "pca-sanger-rule",
        case(pca(4, 2, 1), 32, 0.004),
        mistake(
            "It deflates as in Sanger's rule, G - X triu(X^T G), instead of projecting on the tangent space, and "
            "then takes the polar factor.",
            project=sanger,
        ),
    ),
    program(
        "pca-batch-centred",
        case(pca(3, 2), 48, 0.01, batch=8),
        mistake(
            "It uses np.cov of the batch: it subtracts the batch's mean from the samples, and divides by 7 "
            "instead of 8.",
            samples=lambda r, rows: Right.samples(r, rows) - Right.samples(r, rows).mean(axis=0),
            divisor=lambda r: 7,
        ),
    ),
    # PCA of rank r, tensors and the Stiefel manifold, two mistakes.
    program("pca-textbook-oja", case(pca(3, 2), 32, 0.006, retraction="qr"), OJA_FACTOR, UNPROJECTED),
    program("spikes-symmetric-qr", case(spikes(3, 1.5, 1), 16, 0.003), ONE_SLOT, QR_FOR_POLAR),
    program(
        "tensor-scaled-counts-from-one",
        case(tensor(3, 4), 20, 0.005),
        mistake(
            "It divides the tensor by sqrt(N) = sqrt(20), so the gradient is that much smaller.",
            samples=lambda r, rows: Right.samples(r, rows) / math.sqrt(r.n),
        ),
        NEXT_ROW,
    ),
    program(
        "spikes-canonical-summed",
        case(spikes(2, 2, 1), 20, 0.002, batch=2),
        mistake(
            "It takes the canonical gradient G - X G^T X instead of G - X (X^T G + G^T X) / 2.",
            project=lambda r, x, g: g - x @ g.T @ x,
        ),
        SUMMED,
    ),
    program(
        "pca-root-missing-oja-factor",
        case(pca(3, 1), 32, 0.005),
        mistake(
            "The retraction is Z (Z^T Z)^(-1) instead of Z (Z^T Z)^(-1/2).",
            retract=lambda r, x, u: (x + u) @ np.linalg.inv((x + u).T @ (x + u)),
        ),
        OJA_FACTOR,
    ),
]
