"""No correct run is rejected: `python soak.py COUNT [FIRST]` judges the runs of seeds FIRST, FIRST + 1, …

Each seed gives one case with the papers' models, and one with formulas, networks and the options of optimisers.
"""

import json
import math
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import soak_network_cases
from cli import sgdref, verify, write_case
from numpy_sgd import SGD, polar_by_eigh, polar_by_svd
from soak_cases import add_options, random_case

SUMS = {
    "sequential": lambda p: np.cumsum(p, axis=0)[-1],
    "reversed": lambda p: np.cumsum(p[::-1], axis=0)[-1],
    "pairwise": lambda p: p[0] if len(p) == 1 else SUMS["pairwise"](p[::2]) + SUMS["pairwise"](p[1::2]),
    "lanes": lambda p: sum(np.cumsum(p[j::8], axis=0)[-1] for j in range(min(8, len(p)))),
    "wide": lambda p: p.sum(axis=0, dtype=np.longdouble).astype(p.dtype),
}
STYLES = {
    "sum": ["blas", *SUMS],
    "normalise": ["divide", "reciprocal", "twice"],
    "project": ["plain", "matrix"],
    "scale": ["after", "before"],
    "polar": ["svd", "eigh"],
    "activation": ["plain", "rearranged"],
    "contract": ["nested", "einsum"],
}


class Styled(SGD):
    """The same mathematics in another order."""

    def __init__(self, folder, dtype, style):
        super().__init__(folder, dtype)
        self.style = style
        self.polar = polar_by_svd if style["polar"] == "svd" else polar_by_eigh

    def dot(self, a, b):
        return a @ b if self.style["sum"] == "blas" else SUMS[self.style["sum"]](a.T[:, :, None] * b[:, None, :])

    def form(self, forms):
        return forms[-1 if self.style["activation"] == "rearranged" else 0]

    def normalise(self, z):
        if self.style["normalise"] == "reciprocal":
            return z * (1 / np.sqrt(self.dot(z.T, z)))
        return super().normalise(super().normalise(z) if self.style["normalise"] == "twice" else z)

    def project(self, x, g):
        matrix = self.style["project"] == "matrix" and self.sphere and x.shape[1] == 1
        if matrix and self.update["gradient"] != "euclidean":
            return (np.eye(self.n, dtype=x.dtype) - x @ x.T) @ g
        return super().project(x, g)

    def move(self, x, t):
        plain = not ({"momentum", "weight_decay"} & set(self.update) or "beta" in self.dynamics or self.trained)
        if self.style["scale"] == "before" and plain:
            return self.project(x, -self.eta(t) * self.clipped_gradient(x, t))
        return super().move(x, t)

    def slot(self, tensor, x, gap):
        if self.style["contract"] == "nested":
            return super().slot(tensor, x, gap)
        vectors = [part for axis in range(tensor.ndim) if axis != gap for part in (x, [axis])]
        return np.einsum(tensor, list(range(tensor.ndim)), *vectors, [gap])

    def activation(self, spec, s):
        if self.style["activation"] == "rearranged":
            if spec == "he3":
                return s**3 - 3 * s, 3 * s**2 - 3
            if spec == "he4":
                return s**4 - 6 * s**2 + 3, 4 * s**3 - 12 * s
            if spec == "sigmoid":
                f = 0.5 + 0.5 * np.tanh(s / 2)
                return f, f - f * f
            if spec == "tanh":
                return np.tanh(s), 1 / np.cosh(s) ** 2
            if spec == "softplus":
                return np.log(1 + np.exp(s)), 1 / (1 + np.exp(-s))
        return super().activation(spec, s)


def sparse_log(rng, states, folder):
    """Overlaps, or checkpoints with no neighbours, and the options that go with them.

    Each is named, because overlaps have the shape of states when r = N.
    """
    every = rng.randint(2, 5)
    if len(states) > every and rng.random() < 0.5:
        return {"x": states[::every]}, ["--every", every]
    theta = np.load(folder / "theta.npy").astype(states.dtype)
    return {"overlap": states @ theta if theta.ndim == 1 else theta.T @ states}, []


def trial(seed, scratch, additions):
    """Yields (outcome, worst ratio, details) for each judgement of one run."""
    rng = random.Random(seed)
    case, dtype = (
        (soak_network_cases.random_case if additions else random_case)(rng),
        rng.choice(["float32", "float64"]),
    )
    style = {key: rng.choice(values) for key, values in STYLES.items()}
    if seed % 3 == 2 and not additions:
        add_options(rng, case)
    details, folder = f"seed {seed}, {dtype}, {style}, {json.dumps(case)}", scratch / "run"
    (folder / "rows.npy").unlink(missing_ok=True)
    done = sgdref("golden", write_case(case, scratch), "--proof", "agreement", "--force", "--out", folder)
    if done.returncode:
        known = any(cause in done.stderr for cause in ("overflow", "rank", *["grow so fast"] * additions))
        yield "excluded: the exact path breaks down" if known else "error", 0, f"{details}: {done.stderr}"
        return
    if additions:
        soak_network_cases.add_rows(rng, case, folder)
    try:
        with np.errstate(over="raise", invalid="ignore", divide="ignore"):
            full = Styled(folder, dtype, style).log()
    except FloatingPointError:
        yield "excluded: overflow", 0, details
        return
    except np.linalg.LinAlgError:
        full = {"x": math.nan}
    if not all(np.isfinite(part).all() for part in full.values()):
        yield "excluded: singular to working precision", 0, details
        return
    logs = [(full, [])] + ([sparse_log(rng, full["x"], folder)] if seed % 10 == 0 and len(full) == 1 else [])
    for log, options in logs:
        np.savez(scratch / "log.npz", **log)
        report = verify(folder, scratch / "log.npz", *options)
        ratio = report["worst_ratio"] if report["verdict"] == "pass" else 0
        yield f"{report['evidence']} {report['verdict']}", ratio, f"{details}: {report['reason']}"


def soak(count, first=0, additions=False):
    """The counts, the worst ratios of the passes, and the rejections."""
    counts, worst, rejected = Counter(), Counter(), []
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(first, first + count):
            for outcome, ratio, details in trial(seed, Path(scratch), additions):
                counts[outcome] += 1
                worst[outcome] = max(worst[outcome], ratio)
                if outcome.endswith(("fail", "error")):
                    rejected.append(f"{outcome}: {details}")
    return counts, worst, rejected


if __name__ == "__main__":
    all_rejected = []
    for additions in False, True:
        counts, worst, rejected = soak(*map(int, sys.argv[1:]), additions=additions)
        all_rejected += rejected
        print("formulas, networks and options:" if additions else "the papers' models:")
        for outcome, count in sorted(counts.items()):
            print(f"{count:6} {outcome}" + (f", worst ratio {worst[outcome]:.3g}" if worst[outcome] else ""))
    sys.exit("\n".join(all_rejected) or None)
