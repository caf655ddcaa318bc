"""Held-out wrong implementations, chosen without sight of the verifier's source, its diagnoses or wrong.py's list.

Each one's diagnosis is model-labelled from the table in docs/mistakes.md, and was fixed before it was first run.
"""

import math

import numpy as np
from numpy_sgd import SGD, sigmoid
from wrong import Mistake

UNSEEN = []


def mistake(diagnosis, text, when=lambda o: True, **methods):
    """As in wrong.py, but for this list. The replacements apply only to the cases that `when` accepts."""

    def bind(name, wrong):
        def method(self, *args):
            right = getattr(SGD, name).__get__(self)
            return wrong(self, right, *args) if when(self) else right(*args)

        return method

    UNSEEN.append(Mistake(text, diagnosis, type("Wrong", (SGD,), {n: bind(n, m) for n, m in methods.items()})))


def sphere(o):
    return o.sphere


def stiefel(o):
    return not o.sphere


def model(key, value):
    return lambda o: o.model.get(key) == value


def activation(name):
    return lambda o: isinstance(spec := o.model.get("activation"), dict) and name in spec or spec == name


def accumulate(decay):
    def mean_gradient(o, right, x, t):
        o.buffer = right(x, t) + (decay * o.buffer if t else 0)
        return o.buffer

    return mean_gradient


def aliased_history(o, right):
    states = right()
    return np.array([states[-1]] * len(states))


def log_before_retraction(o, right):
    states = right()
    moved = [x + o.move(x.reshape(o.n, -1), t).reshape(x.shape) for t, x in enumerate(states[:-1])]
    return np.array([states[0], *moved])


def clip(o, right, x, t):
    g = right(x, t)
    return g * min(1.0, 1 / (float(np.linalg.norm(g)) + 1e-6))


def physicists(o, right, degree, s):
    h = [np.ones_like(s), 2 * s]
    for j in range(1, degree):
        h.append(2 * s * h[j] - 2 * j * h[j - 1])
    return [(h[j], 2 * j * h[j - 1]) for j in range(degree + 1)]


def monic_series(o, right, spec, s):
    return right({"hermite": [u * math.sqrt(math.factorial(j)) for j, u in enumerate(spec["hermite"])]}, s)


def gelu_by_tanh(o, right, spec, s):
    c = math.sqrt(2 / math.pi)
    t = np.tanh(c * (s + 0.044715 * s**3))
    return s * (1 + t) / 2, (1 + t) / 2 + s * (1 - t * t) * c * (1 + 3 * 0.044715 * s * s) / 2


def teacher_label(o, right, row):
    s = o.read("samples", slice(row, row + 1)) @ o.files["theta"].astype(o.dtype).ravel()
    return o.activation(o.model.get("teacher", o.model["activation"]), s)[0]


def broadcast_residual(o, right, x, t):
    rows = list(o.rows(t))
    a, y = o.read("samples", rows), o.read("labels", rows)
    return a.T @ o.slope(a @ x, y).mean(axis=1, keepdims=True) / len(rows)


def column_by_column(o, right, x, t):
    z = x.copy()
    for j in range(x.shape[1]):
        z[:, j] += o.move(z, t)[:, j]
    return o.retract(x, z - x)


def svd_transposed(o, right, z):
    u, _, v = np.linalg.svd(z, full_matrices=False)
    return u @ v.T


# The loop and the optimiser.
mistake("none", "no zero_grad, so gradients accumulate", mean_gradient=accumulate(1))
mistake("none", "momentum 0.9 left on", mean_gradient=accumulate(0.9))
mistake("norm-epsilon", "1e-8 added to the norm", normalise=lambda o, f, z: z / (np.linalg.norm(z) + 1e-8))
mistake(
    "no-normalisation",
    "an N×1 column normalised along axis 1",
    normalise=lambda o, f, z: z / np.maximum(np.linalg.norm(z, axis=1, keepdims=True), 1e-12),
)
mistake("wrong-start", "the history holds aliases of one array that is updated in place", run=aliased_history)
mistake("none", "G * x for G @ x in the projection", sphere, project=lambda o, f, x, g: g - (g * x) * x)
mistake(
    "no-normalisation",
    "divided by the norm of the old state",
    sphere,
    retract=lambda o, f, x, u: (x + u) / np.linalg.norm(x),
)
mistake("delta-for-eta", "δ not divided by N", eta=lambda o, f, t: o.case.get("delta") or f(t) * o.n)
mistake(
    "none",
    "the pre-activation divided by √N",
    slope=lambda o, f, s, y: f(s / math.sqrt(o.n), y) / math.sqrt(o.n),
)
mistake(
    "sample-offset",
    "step t reads row t, counting from 1",
    rows=lambda o, f, t: [(row + 1) % len(o.files["samples"]) for row in f(t)],
)
mistake("no-normalisation", "the state logged before the retraction", run=log_before_retraction)
mistake("step-scale", "the step size held in a float32 tensor", eta=lambda o, f, t: float(np.float32(f(t))))
mistake("step-scale", "weight decay 1e-4 left on", move=lambda o, f, x, t: f(x, t) - o.eta(t) * 1e-4 * x)
mistake("step-varies", "the gradient's norm clipped at 1", mean_gradient=clip)
mistake("schedule", "a 1/√t schedule left on", eta=lambda o, f, t: f(t) / math.sqrt(t + 1))

# Models with a feature vector.
mistake("chain-rule", "f′(s) left out", activation=lambda o, f, spec, s: (f(spec, s)[0], np.ones_like(s)))
mistake("hermite-basis", "eval_hermite for eval_hermitenorm", hermite=physicists)
mistake("hermite-basis", "hermeval without 1/√(j!)", activation("hermite"), activation=monic_series)
mistake("activation", "JAX's default gelu, by tanh", activation("gelu"), activation=gelu_by_tanh)
mistake(
    "step-varies",
    "the sigmoid's derivative taken at its output",
    activation("sigmoid"),
    activation=lambda o, f, spec, s: (sigmoid(s), f(spec, sigmoid(s))[1]),
)
mistake(
    "activation",
    "leaky relu with the default slope 0.01",
    activation("leaky-relu"),
    activation=lambda o, f, spec, s: f({"leaky-relu": 0.01}, s),
)
mistake("recomputed-labels", "labels taken from the teacher", model("kind", "single-index"), label=teacher_label)
mistake(
    "loss",
    "the logistic loss for labels ±1, on labels 0 and 1",
    model("family", "logistic"),
    slope=lambda o, f, s, y: -y * sigmoid(-y * s),
)
mistake(
    "loss",
    "the mixture's log odds not halved",
    model("kind", "mixture"),
    slope=lambda o, f, s, y: -np.tanh(s + math.log(o.model["weight"] / (1 - o.model["weight"]))),
)
mistake("sign", "PCA that minimises the variance", model("kind", "online-pca"), slope=lambda o, f, s, y: 2 * s)
mistake(
    "none",
    "predictions (B, 1) broadcast against labels (B,)",
    lambda o: o.update["batch"] > 1 and "labels" in o.files,
    mean_gradient=broadcast_residual,
)
mistake("summed-batch", "the batch summed", mean_gradient=lambda o, f, x, t: f(x, t) * len(o.rows(t)))
mistake(
    "sample-offset",
    "the batch sliced as [t : t + B]",
    lambda o: o.update["batch"] > 1,
    rows=lambda o, f, t: range(t, t + o.update["batch"]),
)

# Tensors and Langevin dynamics.
mistake("one-slot", "the tensor taken as symmetric", slots=lambda o, f, y, x: y.ndim * o.slot(y, x, 0))
mistake(
    "none",
    "= for += over the two tensors",
    model("kind", "tensor-tensor"),
    gradient=lambda o, f, x, row: -2 * o.slots(o.read("samples_2", row), x[:, 0])[:, None],
)
mistake("temperature", "noise scaled by h, not √h", noise=lambda o, f, t: f(t) * math.sqrt(o.eta(t)))
mistake(
    "none",
    "noise added after the projection",
    lambda o: "beta" in o.dynamics,
    move=lambda o, f, x, t: o.noise(t) - o.eta(t) * o.project(x, o.mean_gradient(x, t)),
)

# The Stiefel manifold.
mistake("gradient", "the projection (I − XXᵀ)G", stiefel, project=lambda o, f, x, g: g - x @ (x.T @ g))
mistake("qr-signs", "QR with LAPACK's signs", qr=lambda o, f, z: np.linalg.qr(z)[0])
mistake("retraction", "each column normalised alone", polar=lambda o, f, z: z / np.linalg.norm(z, axis=0))
mistake("retraction", "the SVD's Vh taken for V", polar=svd_transposed)
mistake("retraction", "(ZᵀZ) ** -0.5 taken entry by entry", polar=lambda o, f, z: z @ (z.T @ z) ** -0.5)
mistake("none", "columns updated in place, one after another", stiefel, step=column_by_column)
mistake(
    "none",
    "the weights λⱼ left out of the loss",
    stiefel,
    gradient=lambda o, f, x, row: f(x, row) / np.array(o.model["snrs"], o.dtype),
)
mistake(
    "sign",
    "Cayley's two factors swapped",
    lambda o: o.update["retraction"].startswith("cayley"),
    retract=lambda o, f, x, u: f(x, -u),
)
