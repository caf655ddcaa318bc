"""Plain NumPy simulations in R^N, of many runs at once, and the cases that describe them."""

import numpy as np
from scipy.special import erf

START = np.array([[0.3, 0.1, -0.2], [0, 0.2, 0.1]])
ERF = {"kind": "network", "activation": "erf(s/sqrt(2))", "loss": "half-squared", "second_layer": 1}


def committee(p, k, noise=0, **more):
    model = ERF | {"width": p, "noise": noise, "teacher": {"width": k, "second_layer": 1}}
    return {"model": model, "space": "euclidean"} | more


def start_at(k, p):
    return {"overlap": START[:k, :p].tolist()}


def with_overlaps(M, N, runs):
    """Orthonormal columns, where the teacher is the first k axes."""
    (k, p), X = M.shape, np.zeros((runs, N, M.shape[1]))
    X[:, :k], X[:, k : k + p] = M, np.linalg.cholesky(np.eye(p) - M.T @ M).T
    return X


def erf_loss(M, Q, noise):
    """Half the mean square of a sum of erf(s/√2), by the arcsine formula."""

    def kernel(C, a, b):
        return (2 / np.pi * np.arcsin(C / np.sqrt((1 + a[..., :, None]) * (1 + b[..., None, :])))).sum((-1, -2))

    q, ones = np.einsum("...jj->...j", Q), np.ones(M.shape[-2])
    return (kernel(Q, q, q) - 2 * kernel(M, ones, q) + kernel(np.diag(ones), ones, ones) + noise**2) / 2


def simulate_committee(case, runs, every, seed, step=1.0, scale=1.0, project=True, dtype=float):
    """M and Q at every so many steps, their population loss, and the loss of each step's own sample."""
    rng, N, noise = np.random.default_rng(seed), case["dimension"], case["model"]["noise"]
    k, on_spheres = case["model"]["teacher"]["width"], case["space"] == "sphere"
    eta, mu = step * case["delta"] / N, case.get("update", {}).get("momentum", 0)
    X = with_overlaps(np.array(case["start"]["overlap"]), N, runs).astype(dtype)
    states, own, buffer = [X], [], 0
    for t in range(1, case["steps"] + 1):
        a = scale * rng.standard_normal((runs, N), dtype)
        s = np.einsum("rn,rnp->rp", a, X)
        residual = erf(s / 2**0.5).sum(1) - erf(a[:, :k] / 2**0.5).sum(1) - noise * rng.standard_normal(runs, dtype)
        G = a[:, :, None] * ((2 / np.pi) ** 0.5 * residual[:, None] * np.exp(-s * s / 2))[:, None]
        buffer = mu * buffer + (G - X * (X * G).sum(1, keepdims=True) if on_spheres and project else G)
        X = X - eta * buffer
        X = X / np.linalg.norm(X, axis=1, keepdims=True) if on_spheres else X
        own.append(residual**2 / 2)
        states += [X] * (t % every == 0)
    X = np.array(states)
    M, Q = X[:, :, :k], X.swapaxes(-1, -2) @ X
    return {"step": every * np.arange(len(X)), "M": M, "Q": Q, "loss": erf_loss(M, Q, noise), "own": np.array(own)}
