import numpy as np
import sgdref

CASE = {
    "model": {
        "kind": "custom",
        "parameters": {"W": [5, 8], "b": [8], "v": [8]},
        "inputs": {"a": [5], "y": []},
        "loss": ["h = tanh(a @ W + b)", "mean((h @ v - y)**2)"],
    },
    "step_size": 0.01,
    "update": {"batch": 4, "optimiser": "adam"},
}


def gradients(x, a, y):
    h = np.tanh(a @ x["W"] + x["b"])
    slope = 2 * (h @ x["v"] - y) / len(y)
    inner = np.outer(slope, x["v"]) * (1 - h**2)
    return {"W": a.T @ inner, "b": inner.sum(axis=0), "v": h.T @ slope}


def test_my_model():
    rng = np.random.default_rng(0)
    A, Y = rng.standard_normal((80, 5)), rng.standard_normal(80)
    x = {"W": rng.standard_normal((5, 8)), "b": np.zeros(8), "v": rng.standard_normal(8)}
    m, s = dict.fromkeys(x, 0), dict.fromkeys(x, 0)
    log = {name: [x[name]] for name in x} | {f"{name}.grad": [] for name in x}
    for t, (a, y) in enumerate(zip(np.split(A, 20), np.split(Y, 20), strict=True), start=1):
        for name, g in gradients(x, a, y).items():
            m[name] = 0.9 * m[name] + 0.1 * g
            s[name] = 0.999 * s[name] + 0.001 * g**2
            x[name] = x[name] - 0.01 * m[name] / (1 - 0.9**t) / (np.sqrt(s[name] / (1 - 0.999**t)) + 1e-8)
            log[name].append(x[name])
            log[f"{name}.grad"].append(g)
    sgdref.assert_trajectory(CASE, log, inputs={"a": A, "y": Y})
