"""More wrong implementations, with model-labelled diagnoses."""

import math

import numpy as np
from numpy_sgd import sigmoid
from wrong import mistake_in

UNSEEN = []
mistake = mistake_in(UNSEEN)


def online(o):
    return not o.dynamics


def langevin(o):
    return "beta" in o.dynamics


def sphere(o):
    return o.sphere


def stiefel(o):
    return not o.sphere


def polar(o):
    return o.update["retraction"] == "polar"


def tensor(o):
    return "order" in o.model or "orders" in o.model


def logistic(o):
    return o.model.get("family") == "logistic"


def activation_is(*names):
    def when(o):
        spec = o.model.get("activation")
        return (next(iter(spec)) if isinstance(spec, dict) else spec) in names

    return when


def accumulated(decay):
    def mean_gradient(o, right, x, t):
        o.buffer = right(x, t) + (decay * o.buffer if t else 0)
        return o.buffer

    return mean_gradient


def adam(o, right, x, t):
    g = o.project(x, o.mean_gradient(x, t))
    o.first = 0.1 * g + (0.9 * o.first if t else 0)
    o.second = 0.001 * g * g + (0.999 * o.second if t else 0)
    first, second = o.first / (1 - 0.9 ** (t + 1)), o.second / (1 - 0.999 ** (t + 1))
    return -o.eta(t) * first / (np.sqrt(second) + 1e-8)


def clipped(o, right, x, t):
    g = right(x, t)
    return g * min(1.0, 1 / (float(np.linalg.norm(g)) + 1e-6))


def normalised_for_the_log(o, right):
    states = right()
    return states / np.linalg.norm(states, axis=1, keepdims=True)


def sigmoid_twice(o, right, s, y):
    p = sigmoid(s)
    return (sigmoid(p) - y) * p * (1 - p)


def physicists(o, right, degree, s):
    h = [np.ones_like(s), 2 * s]
    for j in range(1, degree):
        h.append(2 * s * h[j] - 2 * j * h[j - 1])
    return [(h[j], 2 * j * h[j - 1]) for j in range(degree + 1)]


def gelu_by_tanh(o, right, spec, s):
    c = math.sqrt(2 / math.pi)
    u = np.tanh(c * (s + 0.044715 * s**3))
    return s * (1 + u) / 2, (1 + u) / 2 + s * (1 - u * u) * c * (1 + 3 * 0.044715 * s * s) / 2


def monic_series(o, right, spec, s):
    return right({"hermite": [u * math.sqrt(math.factorial(j)) for j, u in enumerate(spec["hermite"])]}, s)


def shuffled(o, right, t):
    return np.random.RandomState(0).permutation(len(o.files["samples"]))[list(right(t))]


def broadcast_labels(o, right, x, t):
    rows = list(o.rows(t))
    a, y = o.read("samples", rows), o.read("labels", rows)
    return sum(a.T @ o.slope((a @ x)[:, 0], label[None]) for label in y)[:, None] / len(rows) ** 2


def tf32(a):
    bits = np.array(a, np.float32).view(np.uint32)
    return ((bits + np.uint32(0x1000)) & np.uint32(0xFFFFE000)).view(np.float32)


def aliased_history(o, right):
    x = o.start()
    states = [x]
    for t in range(o.case["steps"]):
        x[:] = o.step(x, t)
        states.append(x)
    return np.array(states).reshape(o.files["x"].shape)


# Loop
mistake("momentum", "zero_grad is never called", mean_gradient=accumulated(1))
mistake(
    "sample-offset",
    "step t reads row t, counted from 1",
    online,
    rows=lambda o, right, t: [(i + 1) % len(o.files["samples"]) for i in right(t)],
)
mistake(
    "sample-offset",
    "next(iter(loader)) gives the first batch at every step",
    online,
    rows=lambda o, right, t: right(0),
)
mistake(
    "no-normalisation",
    "the retraction runs at every tenth step only",
    polar,
    step=lambda o, right, x, t: right(x, t) if t % 10 == 9 else x + o.move(x, t),
)
mistake(
    "no-normalisation",
    "the logged copy is normalised and the parameter is not",
    lambda o: sphere(o) and polar(o),
    normalise=lambda o, right, z: z,
    run=normalised_for_the_log,
)

# Optimiser
mistake("momentum", "momentum 0.9 is left on", mean_gradient=accumulated(0.9))
mistake("optimiser", "Adam in place of SGD", online, move=adam)
# The retraction turns the shrinkage into a step 1/(1 - 0.01 eta) times as long.
mistake(
    "step-scale",
    "weight decay 0.01 after the projection",
    polar,
    move=lambda o, right, x, t: right(x, t) - 0.01 * o.eta(t) * x,
)
mistake("clipping", "clip_grad_norm_ at 1", mean_gradient=clipped)

# Step size
mistake("delta-for-eta", "the step size is divided by N again", eta=lambda o, right, t: right(t) / o.n)
mistake("schedule", "the step size decays as 1/sqrt(t)", eta=lambda o, right, t: right(t) / math.sqrt(t + 1))
mistake(
    "schedule",
    "cosine annealing is left on",
    eta=lambda o, right, t: right(t) * (1 + math.cos(math.pi * t / o.case["steps"])) / 2,
)
mistake(
    "summed-batch",
    "the loss is summed over the batch",
    mean_gradient=lambda o, right, x, t: right(x, t) * len(o.rows(t)),
)

# Gradient
mistake("sign", "the gradient is added", gradient=lambda o, right, x, row: -right(x, row))
mistake(
    "no-projection",
    "the gradient is not projected",
    lambda o: o.update["retraction"] in ("polar", "qr"),
    project=lambda o, right, x, g: g,
)
mistake(
    "projection",
    "g * x in place of g @ x in the projection",
    lambda o: sphere(o) and o.update["gradient"] != "euclidean",
    project=lambda o, right, x, g: g - g * x * x,
)
mistake(
    "chain-rule",
    "the activation's derivative is left out",
    activation=lambda o, right, spec, s: (right(spec, s)[0], np.ones_like(s)),
)

# Loss
mistake(
    "step-scale",
    "the square's derivative lacks its 2",
    lambda o: o.model["kind"] in ("single-index", "linear-regression") and o.loss == "squared",
    slope=lambda o, right, s, y: right(s, y) / 2,
)
mistake("loss", "BCEWithLogitsLoss is given probabilities", logistic, slope=sigmoid_twice)
mistake(
    "loss",
    "labels 0 and 1 in the logistic loss for -1 and 1",
    logistic,
    slope=lambda o, right, s, y: -y * sigmoid(-y * s),
)
mistake(
    "loss",
    "the mixture's log odds are not halved",
    lambda o: o.model["kind"] == "mixture",
    slope=lambda o, right, s, y: -np.tanh(s + math.log(o.model["weight"] / (1 - o.model["weight"]))),
)

# Activation
mistake("hermite-basis", "eval_hermite in place of eval_hermitenorm", hermite=physicists)
mistake("activation", "jax.nn.gelu's default approximation", activation_is("gelu"), activation=gelu_by_tanh)
mistake(
    "activation",
    "leaky_relu keeps its default slope of 0.01",
    activation_is("leaky-relu"),
    activation=lambda o, right, spec, s: right({"leaky-relu": 0.01}, s),
)
mistake(
    "hermite-basis",
    "hermeval is given the orthonormal coefficients",
    activation_is("hermite"),
    activation=monic_series,
)

# Data
mistake(
    "input-scale",
    "the features are divided by sqrt(N)",
    lambda o: not tensor(o),
    read=lambda o, right, name, row: right(name, row) / (math.sqrt(o.n) if name == "samples" else 1),
)
mistake("sample-order", "the DataLoader shuffles", online, rows=shuffled)
mistake(
    "batch",
    "outputs (B, 1) broadcast against labels (B,)",
    lambda o: "labels" in o.files and o.update["batch"] > 1,
    mean_gradient=broadcast_labels,
)

# Tensors
mistake(
    "one-slot",
    "p times one contraction, as if the tensor were symmetric",
    slots=lambda o, right, y, x: y.ndim * o.slot(y, x, 0),
)
mistake(
    "step-scale",
    "the spin glass's factor N^(-(p - 1)/2) is applied",
    slots=lambda o, right, y, x: right(y, x) / o.n ** ((y.ndim - 1) / 2),
)
mistake(
    "loss",
    "the columns' gradients lack their weights lambda",
    stiefel,
    gradient=lambda o, right, x, row: right(x, row) / np.array(o.model["snrs"], x.dtype),
)

# Stiefel
mistake("qr-signs", "np.linalg.qr without the sign correction", qr=lambda o, right, z: np.linalg.qr(z)[0])
mistake(
    "no-normalisation",
    "the columns are normalised and not orthogonalised",
    polar=lambda o, right, z: z / np.linalg.norm(z, axis=0),
)
mistake(
    "gradient",
    "the projection is (I - X X^T) G",
    lambda o: stiefel(o) and o.update["gradient"] != "euclidean",
    project=lambda o, right, x, g: g - x @ (x.T @ g),
)
mistake("retraction", "Gram-Schmidt in place of the polar factor", polar=lambda o, right, z: o.qr(z))

# Langevin
mistake("temperature", "the noise is sqrt(h/beta)", noise=lambda o, right, t: right(t) / math.sqrt(2))
mistake(
    "no-projection",
    "the noise is added after the projection",
    langevin,
    move=lambda o, right, x, t: o.noise(t) - o.eta(t) * o.project(x, o.mean_gradient(x, t)),
)

# Precision
mistake(
    "lower-precision",
    "matrix products use TF32",
    dot=lambda o, right, a, b: right(tf32(a), tf32(b)).astype(o.dtype),
)
mistake(
    "norm-epsilon", "1e-8 is added to the norm", normalise=lambda o, right, z: z / (np.sqrt(o.dot(z.T, z)) + 1e-8)
)

# Logging
mistake("wrong-start", "the history holds one array, updated in place", run=aliased_history)
