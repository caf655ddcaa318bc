"""The catalogue's custom models, computed again with mpmath. Each optimiser is written here from its paper."""

import numpy as np
import pytest
from cli import CUSTOM_CASES, GOLDEN
from exact_sgd import stored
from mpmath import mp, mpf


def each(f):
    return np.frompyfunc(f, 1, 1)


exp, log, sqrt, sign, exact = (each(f) for f in (mp.exp, mp.log, mp.sqrt, mp.sign, lambda v: mpf(float(v))))


def mean(z, axis=None):
    return z.sum(axis=axis, keepdims=axis is not None) / (z.size if axis is None else z.shape[axis])


def layer_norm(z):
    centred = z - mean(z, -1)
    return centred / sqrt(mean(centred**2, -1) + mpf(1e-5))


NAMES = {name: getattr(np, name) for name in ("where", "tril", "ones", "swapaxes")} | {
    "mean": mean,
    "layer_norm": layer_norm,
    "tanh": each(mp.tanh),
    "relu": each(lambda z: max(z, 0)),
    "gelu": each(lambda z: z * mp.ncdf(z)),
    "silu": each(lambda z: z / (1 + mp.exp(-z))),
    "softmax": lambda z: exp(z) / exp(z).sum(-1, keepdims=True),
    "cross_entropy": lambda z, y: log(exp(z).sum(-1)) - np.take_along_axis(z, y[..., None], -1)[..., 0],
}


def gradient(lines, x, batch):
    """By central differences. At 400 bits and h = 2⁻¹⁰⁰ they err by about 2⁻²⁰⁰."""
    code = compile("\n".join([*lines[:-1], f"loss = {lines[-1]}"]), "loss", "exec")
    h, G = mpf(2) ** -100, {name: array.copy() for name, array in x.items()}

    def loss_at(name, index, shift):
        names = NAMES | x | batch | {name: x[name].copy()}
        names[name][index] += shift
        exec(code, names)
        return names["loss"]

    for name, array in x.items():
        for index in np.ndindex(array.shape):
            G[name][index] = (loss_at(name, index, h) - loss_at(name, index, -h)) / (2 * h)
    return G


def average(state, key, beta, value):
    state[key] = mpf(beta) * state.get(key, 0) + (1 - mpf(beta)) * value
    return state[key]


def adam(s, g, t, eps=1e-8, eps_root=0, square=None, nesterov=False):
    b1, b2 = mpf(0.9), mpf(0.999)
    m, v = average(s, "m", b1, g), average(s, "v", b2, g * g if square is None else square)
    m = b1 * m / (1 - b1 ** (t + 1)) + (1 - b1) * g / (1 - b1**t) if nesterov else m / (1 - b1**t)
    return m / (sqrt(v / (1 - b2**t) + eps_root) + eps)


def orthogonalised(X):
    for _ in range(5):
        A = X @ X.T
        X = mpf(3.4445) * X + (mpf(-4.775) * A + mpf(2.0315) * A @ A) @ X
    return X


def direction(optimiser, name, s, x, g, t):
    """What the step descends along, with the keys that the catalogue's case has."""
    beta = mpf(0.95)
    match optimiser, x.ndim:
        case None, _:
            return g
        case "sgd", _:
            s["m"] = g + x / 8 if t == 1 else 0.875 * s["m"] + 0.75 * (g + x / 8)
            return s["m"]
        case "optax.sgd", _:
            s["m"] = 0.875 * s.get("m", 0) + g
            return g + 0.875 * s["m"]
        case "adam", _:
            return adam(s, g, t, eps=0.001)
        case "adamw", _:
            return adam(s, g, t) + (0 if name == "b" else x / 4)
        case "optax.adam", _:
            return adam(s, g, t, eps_root=0.001)
        case "optax.adamw", _:
            return adam(s, g, t) + 1e-4 * x
        case "geoopt.adam", _:
            return adam(s, g, t, square=(g * g).sum(0) if name == "W" else None)
        case "rmsprop", _:
            spread = sqrt(average(s, "v", 0.99, g * g) - average(s, "mean", 0.99, g) ** 2)
            s["m"] = s.get("m", 0) / 2 + g / (spread + 1e-8)
            return s["m"]
        case "optax.rmsprop", _:
            return g / sqrt(average(s, "v", 0.9, g * g) + 0.001)
        case "adagrad", _:
            s["v"] = s.get("v", 0) + g * g
            return g / (sqrt(s["v"]) + 1e-10) / (1 + mpf(t - 1) / 4)
        case "optax.adagrad", _:
            s["v"] = s.get("v", 0.1) + g * g
            return g / sqrt(s["v"] + 1e-7)
        case "sign", _:
            return sign(g)
        case "optax.lion", _:
            way = sign(s.get("m", 0) + g) + 1e-3 * x
            average(s, "m", 0.99, g)
            return way
        case "muon", 2:
            M = (1 - beta) * g + beta * average(s, "m", beta, g)
            return (
                mp.sqrt(max(1, mpf(x.shape[0]) / x.shape[1])) * orthogonalised(M / mp.sqrt((M * M).sum())) + 0.1 * x
            )
        case "muon", 1:
            return adam(s, g, t) + 0.01 * x
        case "optax.muon", 2:
            M = beta * average(s, "m", beta, g) / (1 - beta ** (t + 1)) + (1 - beta) * g / (1 - beta**t)
            return mp.sqrt(max(1, mpf(x.shape[1]) / x.shape[0])) * orthogonalised(
                M / (mp.sqrt((M * M).sum()) + 1e-8)
            )
        case "optax.muon", 1:
            return adam(s, g, t, nesterov=True)


def tangent(x, v):
    return v - x * (x * v).sum(0)


@pytest.mark.parametrize("entry", CUSTOM_CASES)
def test_the_golden_is_mpmaths(entry):
    case, folder = CUSTOM_CASES[entry], GOLDEN / entry
    model, update = case["model"], case["update"]
    data = {name: np.load(folder / f"{name}.npy") for name in model["inputs"]}
    data = {name: a.astype(int) if "randint" in model["inputs"][name] else exact(a) for name, a in data.items()}
    with mp.workprec(400):
        x = {name: exact(np.load(folder / f"{name}.npy")[0]) for name in model["parameters"]}
        states = {name: {} for name in x}
        for t in range(1, case["steps"] + 1):
            batch = {name: a[(t - 1) * update["batch"] : t * update["batch"]] for name, a in data.items()}
            G = gradient(np.atleast_1d(model["loss"]).tolist(), x, batch)
            factor = min(1, update.get("clip", mp.inf) / mp.sqrt(sum((g * g).sum() for g in G.values())))
            for name, s in states.items():
                on_sphere = isinstance(model["parameters"][name], dict)
                g = tangent(x[name], G[name]) if on_sphere else factor * G[name]
                x[name] = x[name] - case["step_size"] * direction(update.get("optimiser"), name, s, x[name], g, t)
                if on_sphere:
                    x[name] /= sqrt((x[name] ** 2).sum(0))
                    s["m"] = tangent(x[name], s["m"])
                with mp.workprec(113):
                    assert (+x[name] == stored(folder, name)[t]).all(), (name, t)
