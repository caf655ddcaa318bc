"""The same work as people would write it."""

import mpmath
import numba
import numpy as np


@numba.njit(fastmath=True)
def numba_run(rng, x, theta, steps, eta):
    a = np.empty_like(x)
    for _ in range(steps):
        for i in range(len(x)):
            a[i] = rng.standard_normal()
        s = t = 0.0
        for i in range(len(x)):
            s += a[i] * x[i]
            t += a[i] * theta[i]
        y = t**3 - 3 * t + 0.25 * rng.standard_normal()
        step = eta * 2 * (s**3 - 3 * s - y) * (3 * s * s - 3)
        square = 0.0
        for i in range(len(x)):
            x[i] -= step * (a[i] - s * x[i])
            square += x[i] * x[i]
        x *= 1 / np.sqrt(square)


@numba.njit(fastmath=True)
def numba_formula_run(rng, x, theta, steps, eta):
    a = np.empty_like(x)
    for _ in range(steps):
        for i in range(len(x)):
            a[i] = rng.standard_normal()
        s = t = 0.0
        for i in range(len(x)):
            s += a[i] * x[i]
            t += a[i] * theta[i]
        y = t * t * np.exp(-t * t) + 0.25 * rng.standard_normal()
        bell = np.exp(-s * s)
        step = eta * 2 * (s * s * bell - y) * 2 * s * (1 - s * s) * bell
        square = 0.0
        for i in range(len(x)):
            x[i] -= step * (a[i] - s * x[i])
            square += x[i] * x[i]
        x *= 1 / np.sqrt(square)


@numba.njit(fastmath=True)
def numba_network_run(rng, W, V, steps, eta):
    """A neuron is a row of W, on a sphere of its own."""
    width, N = W.shape
    a, s = np.empty(N), np.empty(width)
    for _ in range(steps):
        for i in range(N):
            a[i] = rng.standard_normal()
        residual = -0.25 * rng.standard_normal()
        for j in range(width):
            ours = theirs = 0.0
            for i in range(N):
                ours += a[i] * W[j, i]
                theirs += a[i] * V[j, i]
            s[j] = ours
            residual += (np.tanh(ours) - np.tanh(theirs)) / width
        for j in range(width):
            step = eta * 2 * residual / width * (1 - np.tanh(s[j]) ** 2)
            w, along, square = W[j], s[j], 0.0
            for i in range(N):
                w[i] -= step * (a[i] - along * w[i])
                square += w[i] * w[i]
            w *= 1 / np.sqrt(square)


@numba.njit(fastmath=True)
def numba_chain(rng, N, runs, steps, eta):
    m = np.full(runs, 0.1)
    for k in range(runs):
        for _ in range(steps):
            c = np.sqrt(1 - m[k] * m[k])
            s, z = rng.standard_normal(), rng.standard_normal()
            t = m[k] * s + c * z
            g = 2 * (s**3 - 3 * s - (t**3 - 3 * t + 0.25 * rng.standard_normal())) * (3 * s * s - 3)
            m[k] = (m[k] - eta * g * z * c) / np.sqrt(1 + (eta * g) ** 2 * (z * z + rng.chisquare(N - 2)))
    return m


def numpy_run(rng, x, theta, steps, eta):
    states = np.empty((steps + 1, len(x)))
    states[0] = x
    for k in range(steps):
        a = rng.standard_normal(len(x))
        s, t = a @ x, a @ theta
        G = 2 * (s**3 - 3 * s - (t**3 - 3 * t + 0.25 * rng.standard_normal())) * (3 * s * s - 3) * a
        x = x - eta * (G - (G @ x) * x)
        states[k + 1] = x = x / np.linalg.norm(x)
    return states


def numpy_batch_run(rng, x, theta, steps, eta):
    states = np.empty((steps + 1, len(x)))
    states[0] = x
    for k in range(steps):
        A = rng.standard_normal((64, len(x)))
        s, t = A @ x, A @ theta
        G = 2 * (s**3 - 3 * s - (t**3 - 3 * t + 0.25 * rng.standard_normal(64))) * (3 * s * s - 3) @ A / 64
        x = x - eta * (G - (G @ x) * x)
        states[k + 1] = x = x / np.linalg.norm(x)
    return states


def numpy_network_run(rng, X, V, steps, eta):
    states = np.empty((steps + 1, *X.shape))
    states[0] = X
    for k in range(steps):
        a = rng.standard_normal(len(X))
        h = np.tanh(a @ X)
        residual = h.mean() - np.tanh(a @ V).mean() - 0.25 * rng.standard_normal()
        G = np.outer(a, 2 * residual * (1 - h * h) / len(h))
        X = X - eta * (G - (G * X).sum(axis=0) * X)
        states[k + 1] = X = X / np.linalg.norm(X, axis=0)
    return states


def numpy_wide_run(rng, X, V, steps, eta):
    states = np.empty((steps + 1, *X.shape))
    states[0] = X
    for k in range(steps):
        A = rng.standard_normal((64, len(X)))
        h = np.tanh(A @ X)
        residual = h.mean(axis=1) - np.tanh(A @ V).mean(axis=1) - 0.25 * rng.standard_normal(64)
        G = A.T @ (2 / 64 / X.shape[1] * residual[:, None] * (1 - h * h))
        X = X - eta * (G - (G * X).sum(axis=0) * X)
        states[k + 1] = X = X / np.linalg.norm(X, axis=0)
    return states


def numpy_pca_run(rng, X, V, snrs, steps, eta):
    states = np.empty((steps + 1, *X.shape))
    states[0] = X
    for k in range(steps):
        A = rng.standard_normal((256, len(X))) + np.sqrt(snrs) * rng.standard_normal((256, len(snrs))) @ V.T
        G = A.T @ (-2 / 256 * (A @ X))
        Q, R = np.linalg.qr(X - eta * (G - X @ (X.T @ G + G.T @ X) / 2))
        states[k + 1] = X = Q * np.sign(np.diag(R))
    return states


def numpy_matrix_run(rng, X, V, snrs, steps, eta):
    signal = np.sqrt(len(X)) * (V * snrs) @ V.T
    for _ in range(steps):
        Y = rng.standard_normal(signal.shape)
        Y += signal
        G = -snrs * (Y @ X + Y.T @ X)
        left, _, right = np.linalg.svd(X - eta * (G - X @ (X.T @ G + G.T @ X) / 2), full_matrices=False)
        X = left @ right


def mpmath_run(rng, start, theta, steps, eta):
    with mpmath.workprec(113):
        x = [mpmath.mpf(v) for v in start]
        for _ in range(steps):
            sample = rng.standard_normal(len(x))
            t, a = float(sample @ theta), [mpmath.mpf(v) for v in sample.tolist()]
            s = mpmath.fdot(a, x)
            g = 2 * (s**3 - 3 * s - (t**3 - 3 * t)) * (3 * s * s - 3)
            G = [g * ai for ai in a]
            c = mpmath.fdot(G, x)
            z = [xi - eta * (Gi - c * xi) for xi, Gi in zip(x, G, strict=True)]
            r = mpmath.sqrt(mpmath.fdot(z, z))
            x = [zi / r for zi in z]


def numpy_tensor_run(rng, X, V, snrs, steps, eta):
    N = len(X)
    signal = np.sqrt(N) * np.einsum("j,aj,bj,cj->abc", snrs, V, V, V)
    for _ in range(steps):
        Y = rng.standard_normal((N, N, N))
        Y += signal
        last = (Y.reshape(-1, N) @ X).reshape(N, N, -1)
        first = (X.T @ Y.reshape(N, -1)).reshape(-1, N, N)
        G = np.einsum("abj,bj->aj", last, X) + np.einsum("abj,aj->bj", last, X) + np.einsum("jbc,bj->cj", first, X)
        G *= -snrs
        left, _, right = np.linalg.svd(X - eta * (G - X @ (X.T @ G + G.T @ X) / 2), full_matrices=False)
        X = left @ right
