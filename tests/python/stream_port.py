"""The random stream, ported from docs/random.md. Run it to print data/random-known-answers.json."""

import functools
import json
import math
from statistics import NormalDist

import numpy as np
from exact_sgd import activation
from mpmath import mp

LAWS = ("normal", "rademacher", "uniform", "laplace")
MASK = 2**32 - 1


def words(seed, stream, row, count, first=0):
    blocks = np.arange(first // 4, (first + count + 3) // 4, dtype=np.uint64)
    c = [blocks, *(np.full_like(blocks, v) for v in (stream, row & MASK, row >> 32))]
    k0, k1, low, half = seed & MASK, seed >> 32, np.uint64(MASK), np.uint64(32)
    for _ in range(10):
        p, q = np.uint64(0xD2511F53) * c[0], np.uint64(0xCD9E8D57) * c[2]
        c = [(q >> half) ^ c[1] ^ np.uint64(k0), q & low, (p >> half) ^ c[3] ^ np.uint64(k1), p & low]
        k0, k1 = (k0 + 0x9E3779B9) & MASK, (k1 + 0xBB67AE85) & MASK
    return np.stack(c, axis=1).ravel()[first % 4 :][:count].tolist()


def exact_variate(law, p):
    with mp.workprec(160):
        t = 2 * mp.mpf(p) - 1
        value = mp.sqrt(2) * mp.erfinv(t) if law == "normal" else -mp.sign(t) * mp.log(1 - abs(t)) / mp.sqrt(2)
    with mp.workprec(24):
        return float(+value)


def variate(law, word):
    p = (word + 0.5) / 2**32
    if law == "p":
        return p
    if law == "rademacher":
        return 1.0 if p > 0.5 else -1.0
    if law == "uniform":
        return float(np.float32(math.sqrt(3) * (2 * p - 1)))
    if law == "normal":
        guess = NormalDist().inv_cdf(p)
    else:
        guess = (math.log(2 * p) if p < 0.5 else -math.log(2 - 2 * p)) / math.sqrt(2)
    below, above = np.float32(guess * (1 - 1e-13)), np.float32(guess * (1 + 1e-13))
    return float(below) if below == above else exact_variate(law, p)


def draw(law, seed, stream, row, shape):
    return np.array([variate(law, w) for w in words(seed, stream, row, math.prod(shape))]).reshape(shape)


def dot(a, b):
    lanes = np.zeros(16)
    for i, product in enumerate(a * b):
        lanes[i % 16] += product
    for width in (8, 4, 2, 1):
        lanes[:width] += lanes[width : 2 * width]
    return float(lanes[0])


def rounded(function, s):
    with mp.workprec(160):
        return float(function(mp.mpf(s)))


def inner(v, z):
    return np.array([[dot(a, b) for b in z.T] for a in v.T])


def polar(z):
    if z.shape[1] == 1:
        return z / np.sqrt(inner(z, z))
    u, _, vt = np.linalg.svd(z, full_matrices=False)
    return u @ vt


class Stream:
    """The inputs of a case. θ and the start are N×r."""

    def __init__(self, case):
        self.case, self.model, self.seed, self.n = case, case["model"], case.get("seed", 0), case["dimension"]
        self.stiefel = self.model["kind"] == "multi-spike"
        self.shape = (self.n, len(self.model["snrs"]) if self.stiefel else 1)
        self.law = self.model.get("law", "normal")
        self.theta = polar(draw("normal", self.seed, 0, 0, self.shape))

    def start(self):
        start, v = self.case.get("start", "uniform" if self.stiefel else "positive"), self.theta
        z = draw("normal", self.seed, 1, 0, self.shape)
        if start == "uniform":
            return polar(z)
        if start == "positive":
            for attempt in range(1000):
                z = draw("normal", self.seed, 1, attempt, self.shape)
                a = inner(v, z)
                x = polar(z + v @ (abs(a) - a))
                if (inner(v, x) > 0).all():
                    return x
            raise ValueError("no positive start")
        if "x" in start:
            return np.array(start["x"], float).reshape(self.shape)
        m = start["overlap"]
        for _ in range(2):
            z = z - v @ inner(v, z)
        return v * m + polar(z) * math.sqrt(1 - m * m)

    def noise(self, row):
        return draw("normal", self.seed, 5, row, self.shape)

    def tensor(self, stream, row, order, snrs):
        shape, n = (self.n,) * order, self.case.get("dynamics", {}).get("samples")
        if n is None:
            y = draw(self.law, self.seed, stream, row, shape)
        elif self.law == "normal":
            y = draw(self.law, self.seed, stream, 0, shape) / math.sqrt(n)
        else:
            y = sum(draw(self.law, self.seed, stream, k, shape) for k in range(n)) / n
        for snr, v in zip(snrs, self.theta.T, strict=False):
            c = snr * math.sqrt(self.n) if self.stiefel else snr
            y = y + functools.reduce(np.multiply.outer, [v] * order, c)
        return y

    def label(self, s, e):
        model = self.model
        if model["kind"] != "glm":
            f, _ = activation(model.get("teacher", model.get("activation", "identity")))
            return rounded(f, s) + model.get("noise", 0) * e("normal")
        if model["family"] == "linear":
            return s + e("normal")
        if model["family"] == "logistic":
            return e("p") < 1 / (1 + rounded(mp.exp, -s))
        mean, p, y = min(rounded(mp.exp, s), 700), e("p"), 0
        total = q = rounded(mp.exp, -mean)
        while total < p:
            y += 1
            q = q * mean / y
            total += q
        return y

    def sample(self, row):
        """One row of each of the folder's files, by name."""
        model, kind, theta = self.model, self.model["kind"], self.theta[:, 0]

        def e(law):
            return variate(law, words(self.seed, 3, row, 1)[0])

        if kind == "tensor-tensor":
            parts = zip(("samples", "samples_2"), (2, 4), model["orders"], model["snrs"], strict=False)
            files = {name: self.tensor(stream, row, order, [snr]) for name, stream, order, snr in parts}
        elif "order" in model:
            files = {"samples": self.tensor(2, row, model["order"], model.get("snrs") or [model["snr"]])}
        else:
            z = draw(self.law, self.seed, 2, row, (self.n,))
            if kind == "online-pca":
                files = {"samples": z + math.sqrt(model["snr"]) * e(self.law) * theta}
            elif kind == "mixture":
                files = {"samples": z + theta if e("p") < model["weight"] else z - theta}
            else:
                files = {"samples": z, "labels": self.label(dot(z, theta), e)}
        return {name: np.asarray(value, np.float32) for name, value in files.items()}


def known_answers():
    places = [
        (0, 0, 0, 0),
        (1, 2, 0, 0),
        (1, 2, 1, 5),
        (2**32 + 7, 3, 2**32 + 9, 2),
        (2**64 - 1, 5, 2**53 - 1, 2**27 - 8),
    ]
    edges = [0, 1, 2**31 - 1, 289307448, 553165406, 714547088, 1206441249, 0x6627E8D5]
    models = [
        {"kind": "single-index", "activation": "he3", "noise": 0.25},
        {"kind": "glm", "family": "logistic"},
        {"kind": "glm", "family": "poisson"},
        {"kind": "online-pca", "snr": 2, "law": "laplace"},
        {"kind": "mixture", "weight": 0.75},
        {"kind": "spiked-tensor", "order": 2, "snr": 1.5, "law": "uniform"},
    ]
    samples = []
    for seed, model in enumerate(models, 1):
        case = {"model": model, "dimension": 3, "steps": 4, "step_size": 0.0078125, "seed": seed}
        stream = Stream(case)
        arrays = {"theta": stream.theta, "start": stream.start(), **stream.sample(3)}
        samples.append({"case": case, "row": 3, **{k: [float(v).hex() for v in a.flat] for k, a in arrays.items()}})
    return {
        "words": [
            {
                "seed": seed,
                "stream": stream,
                "row": row,
                "first": first,
                "values": words(seed, stream, row, 8, first),
            }
            for seed, stream, row, first in places
        ],
        "variates": [
            {"law": law, "word": word, "value": variate(law, word).hex()}
            for law in LAWS
            for edge in edges
            for word in (edge, MASK - edge)
        ],
        "samples": samples,
    }


if __name__ == "__main__":
    lists = {key: ",\n  ".join(map(json.dumps, rows)) for key, rows in known_answers().items()}
    print("{\n" + ",\n".join(f' "{key}": [\n  {rows}\n ]' for key, rows in lists.items()) + "\n}")
