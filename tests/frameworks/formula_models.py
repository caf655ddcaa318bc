"""Drawn custom models. Each is a case's `model`, with starts and samples for it."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

ACTIVATIONS = ["tanh", "relu", "gelu", "silu", "sigmoid", "softplus", "leaky_relu", "sin"]


@dataclass
class Model:
    parameters: dict = field(default_factory=dict)
    inputs: dict = field(default_factory=dict)
    loss: list = field(default_factory=list)
    classes: dict = field(default_factory=dict)  # of the inputs that are whole numbers
    starts: dict[str, Callable] = field(default_factory=dict)

    def case(self):
        return {"kind": "custom", "parameters": self.parameters, "inputs": self.inputs, "loss": self.loss}

    def add(self, name, shape, mean=0.0, spread=None):
        spread = shape[0] ** -0.5 if spread is None else spread
        self.parameters[name] = list(shape)
        self.starts[name] = lambda rng: mean + spread * rng.standard_normal(shape)
        return name

    def dense(self, of, name, sizes, bias=True):
        text = f"{of} @ {self.add('W' + name, sizes)}"
        return f"{text} + {self.add('b' + name, sizes[1:], spread=0.1)}" if bias else text

    def normed(self, of, name, width):
        gain, shift = self.add("gain" + name, [width], 1, 0.1), self.add("shift" + name, [width], 0, 0.1)
        return f"layer_norm({of}, {gain}, {shift})"

    def end(self, out, kind, shape):
        """The loss of an output with that shape for each sample."""
        self.inputs["y"] = list(shape[:-1] if kind == "classes" else shape)
        self.classes |= {"classes": {"y": shape[-1]}, "binary": {"y": 2}}.get(kind, {})
        self.loss += [f"p = {out}", LOSSES[kind]]
        return self

    def draw(self, rng, count, kind="normal"):
        def sample(name, shape):
            if name in self.classes:
                return rng.integers(self.classes[name], size=(count, *shape))
            z = rng.standard_normal((count, *shape))
            return {"normal": z, "positive": abs(z), "scaled": z * 10 ** rng.uniform(-1, 1, shape)}[kind]

        starts = {name: start(rng) for name, start in self.starts.items()}
        return starts, {name: sample(name, shape) for name, shape in self.inputs.items()}


LOSSES = {
    "square": "mean((p - y)**2)",
    "summed": "0.5*sum((p - y)**2)",
    "absolute": "mean(abs(p - y))",
    "huber": "mean(where(abs(p - y) < 1, 0.5*(p - y)**2, abs(p - y) - 0.5))",
    "classes": "mean(cross_entropy(p, y))",
    "binary": "mean(softplus(p) - y*p)",
}


def network(sizes, f="tanh", loss="square", bias=True, residual=False, norm=False):
    model, h = Model(inputs={"a": [sizes[0]]}), "a"
    for k, pair in enumerate(zip(sizes[:-2], sizes[1:-1], strict=True)):
        inner = model.dense(model.normed(h, str(k), pair[0]) if norm else h, str(k), pair, bias)
        model.loss.append(f"h{k} = {f}({inner})" + (f" + {h}" if residual and pair[0] == pair[1] else ""))
        h = f"h{k}"
    return model.end(model.dense(h, "out", sizes[-2:], bias), loss, sizes[-1:])


def transformer(length, heads, depth, tokens, causal=True):
    """One block, with a head of `depth` numbers."""
    width = heads * depth
    model = Model(inputs={"a": [length]}, classes={"a": tokens})
    model.loss += [
        f"h = {model.add('E', [tokens, width], spread=1)}[a] + {model.add('P', [length, width], spread=0.3)}",
        f"n = {model.normed('h', '1', width)}",
        *(
            f"{z} = reshape({model.dense('n', z, [width, width], False)}, (-1, {length}, {heads}, {depth}))"
            for z in "qkv"
        ),
        f"s = einsum('bihd,bjhd->bhij', q, k) / {depth**0.5}",
        *([f"s = where(tril(ones(({length}, {length}))) > 0, s, -1e4)"] if causal else []),
        f"o = reshape(einsum('bhij,bjhd->bihd', softmax(s, axis=-1), v), (-1, {length}, {width}))",
        f"h = h + {model.dense('o', 'o', [width, width])}",
        f"u = gelu({model.dense(model.normed('h', '2', width), 'up', [width, 2 * width])})",
        f"h = h + {model.dense('u', 'down', [2 * width, width])}",
    ]
    return model.end(model.dense("h", "out", [width, tokens]), "classes", [length, tokens])


def recurrent(length, size, width, loss):
    model = Model(inputs={"a": [length, size]})
    model.loss.append(f"h = tanh({model.dense('a[:, 0]', 'in', [size, width])})")
    model.add("R", [width, width])
    model.loss += [f"h = tanh(a[:, {k}] @ Win + bin + h @ R)" for k in range(1, length)]
    return model.end(model.dense("h", "out", [width, 2]), loss, [2])


def convolution(length, channels, f, loss):
    model = Model(inputs={"a": [length, 2]})
    model.add("K", [3, 2, channels])
    model.loss.append(f"h = {f}(" + " + ".join(f"a[:, {k}:{length - 2 + k}] @ K[{k}]" for k in range(3)) + ")")
    return model.end(
        model.dense("concatenate([amax(h, axis=1), mean(h, axis=1)], axis=1)", "out", [2 * channels, 3]), loss, [3]
    )


def autoencoder(size, width, f):
    model = Model(inputs={"a": [size]})
    model.loss += [f"h = {f}({model.dense('a', '', [size, width])})", "mean((h @ W.T - a)**2) + 0.01*mean(abs(h))"]
    return model


def factorisation(size, rank):
    model = Model(inputs={"i": [], "j": []}, classes={"i": size, "j": size})
    rows, columns = model.add("U", [size, rank], spread=0.5), model.add("V", [size, rank], spread=0.5)
    return model.end(f"sum({rows}[i] * {columns}[j], axis=1, keepdims=True)", "square", [1])


def contrastive(size, width):
    model = Model(inputs={"a": [size], "b": [size]})
    model.add("W", [size, width])
    model.loss += [f"{z} = {of} @ W / norm({of} @ W, axis=1, keepdims=True)" for z, of in ("ua", "vb")]
    model.loss.append("mean(logsumexp(u @ v.T / 0.5, axis=1) - sum(u*v, axis=1) / 0.5)")
    return model


def drawn_model(rng):
    def size(least, most):
        return int(np.exp(rng.uniform(np.log(least), np.log(most + 1))))

    def chance(p):
        return bool(rng.random() < p)

    f, loss = str(rng.choice(ACTIVATIONS)), str(rng.choice(list(LOSSES)))
    family = rng.integers(10)
    if family < 5:
        sizes = [size(3, 32), *[size(4, 48)] * (size(1, 8) - 1), size(2, 6)]
        return network(sizes, f, loss, chance(0.7), chance(0.3), chance(0.3))
    return [
        lambda: transformer(size(2, 6), size(1, 3), size(3, 8), size(3, 12), chance(0.5)),
        lambda: recurrent(size(2, 6), size(2, 8), size(3, 16), loss),
        lambda: convolution(size(5, 12), size(2, 8), f, loss),
        lambda: autoencoder(size(4, 24), size(2, 12), f),
        lambda: factorisation(size(3, 12), size(1, 6)) if chance(0.5) else contrastive(size(3, 16), size(3, 8)),
    ][family - 5]()
