"""A network and PCA of rank r on data of their own, with a hook on what each step stores."""

import numpy as np
import sgdref
from own_data import tangent, times_inverse_root


def as_it_is(t, before, after):
    return after


def in_bfloat16(v, noise=None):
    """To nearest, or by adding `noise`, in units of the last place, to the size before its last bits are cut."""
    fraction, exponent = np.frexp(np.asarray(v, float))
    size = np.abs(fraction) * 256
    size = np.rint(size) if noise is None else np.floor(size + noise)
    return np.ldexp(np.copysign(size, fraction), exponent - 8).astype("float32")


class Network:
    """Free weights, with a trained bias and second layer. `cast` rounds as autocast does."""

    def __init__(self, N=24, width=6, batch=4, T=40, eta=0.01, outer=0.4, activation="tanh", seed=0, **update):
        rng = np.random.default_rng(seed)
        self.A = rng.standard_normal((T, batch, N), dtype="float32")
        self.Y = np.sin(self.A[..., 0]) * self.A[..., 1]
        sizes = {"x": ((N, width), N**-0.5), "bias": (width, 0.2), "second_layer": (width, outer)}
        self.start = {
            k: (size * rng.standard_normal(shape)).astype("float32") for k, (shape, size) in sizes.items()
        }
        model = {"kind": "network", "width": width, "activation": activation, "train": ["second_layer", "bias"]}
        self.case = {"model": model, "space": "euclidean", "dimension": N, "step_size": eta}
        self.case["update"] = {"batch": batch, **update}

    def gradient(self, P, a, y, cast):
        s = cast(cast(a) @ cast(P["x"]) + cast(P["bias"]))
        relu = self.case["model"]["activation"] == "relu"
        h = cast(np.maximum(s, 0) if relu else np.tanh(s))
        e = cast(2 * (cast(h @ cast(P["second_layer"])) - y) / len(y))
        D = cast(cast(np.outer(e, cast(P["second_layer"]))) * ((s > 0) if relu else 1 - h * h))
        return {"x": cast(cast(a).T @ D), "bias": cast(D.sum(0)), "second_layer": cast(e @ h)}

    def run(self, store=as_it_is, cast=lambda v: v, momentum=0.0, decay=0.0):
        log, M = [self.start], dict.fromkeys(self.start, 0)
        for t, (a, y) in enumerate(zip(self.A, self.Y, strict=True), 1):
            P = log[-1]
            M = {k: momentum * M[k] + (G + decay * P[k]) for k, G in self.gradient(P, a, y, cast).items()}
            log.append(store(t, P, {k: P[k] - self.case["step_size"] * M[k] for k in P}))
        return {k: np.array([P[k] for P in log]) for k in self.start}

    def verify(self, log, **options):
        inputs = {"samples": self.A, "labels": self.Y.ravel(), "diagnosis": False}
        return sgdref.verify(self.case, **log, **inputs, **options)


class Subspace:
    """PCA on the Stiefel manifold, with geoopt's momentum. `scales` are those of the features."""

    def __init__(self, N=40, r=3, T=120, eta=0.005, scales=1.0, seed=0, **update):
        rng = np.random.default_rng(seed)
        self.A = (scales * rng.standard_normal((T, N))).astype("float32")
        self.start = np.linalg.qr(rng.standard_normal((N, r)))[0].astype("float32")
        model = {"kind": "online-pca", "snrs": [1] * r}
        self.case = {"model": model, "dimension": N, "step_size": eta, "update": update}

    def run(self, store=as_it_is, cast=lambda v: v):
        log, M, mu = [self.start], None, self.case["update"].get("momentum", 0)
        for t, a in enumerate(self.A, 1):
            X = log[-1]
            G = cast(-2 * np.outer(cast(a), cast(cast(a) @ cast(X))))
            M = mu * (G if M is None else tangent(X, M)) + tangent(X, G)
            Z = (X - self.case["step_size"] * M).astype(float)
            log.append(store(t, X, times_inverse_root(Z, Z.T @ Z).astype("float32")))
        return np.array(log)

    def verify(self, log, **options):
        return sgdref.verify(self.case, log, samples=self.A, diagnosis=False, **options)
