"""Trains a custom case with PyTorch, or with JAX and optax. Its formulas are run as Python, on their layers."""

from functools import cache

import numpy as np

BUFFERS = {
    "m": ("exp_avg", "momentum_buffer", "mu", "trace"),
    "v": ("exp_avg_sq", "square_avg", "sum", "nu", "sum_of_squares"),
    "v_max": ("max_exp_avg_sq",),
    "g_mean": ("grad_avg",),
}
OF_THE_STEP = ("batch", "optimiser", "clip", "clip_epsilon", "groups")


def evaluated(lines, names):
    names = dict(names)
    for line in lines[:-1]:
        exec(line, names)
    return eval(lines[-1], names)


def keys_of(update):
    return {
        key: tuple(value) if isinstance(value, list) else value
        for key, value in update.items()
        if key not in OF_THE_STEP
    }


def batches_of(case, data):
    count, B = len(next(iter(data.values()))), case["update"]["batch"]
    return [{name: array[k : k + B] for name, array in data.items()} for k in range(0, count, B)]


def stacked(rows):
    """One array for each name that the last row has."""
    return {name: np.stack([row[name] for row in rows if name in row]) for name in rows[-1]}


@cache
def torch_names():
    import torch

    F = torch.nn.functional
    names = {
        name: getattr(torch, name)
        for name in "tanh sin sigmoid abs where einsum reshape tril ones mean sum".split()
    }
    names |= {name: getattr(F, name) for name in ("relu", "gelu", "silu", "softplus", "leaky_relu")}
    return names | {
        "concatenate": torch.concatenate,
        "amax": torch.amax,
        "logsumexp": torch.logsumexp,
        "softmax": torch.softmax,
        "norm": torch.linalg.vector_norm,
        # On the CPU, autocast would leave this layer in bfloat16, sums and all.
        "layer_norm": lambda h, gain, shift: F.layer_norm(h.to(gain.dtype), h.shape[-1:], gain, shift),
        "cross_entropy": lambda p, y: F.cross_entropy(p.movedim(-1, 1), y, reduction="none"),
    }


def with_torch(case, starts, data, precision, slip=None):
    """The log, with every gradient and buffer. `slip` is a parameter's name and what is 1% too large for it."""
    import torch

    dtype = torch.float64 if precision == "double" else torch.float32
    update = case["update"]
    x = {name: torch.tensor(start, dtype=dtype, requires_grad=True) for name, start in starts.items()}
    kind = {name.lower(): value for name, value in vars(torch.optim).items() if isinstance(value, type)}
    rates = {name: case["step_size"] * (1.01 if slip == (name, "step") else 1) for name in x}
    optimiser = kind[update["optimiser"]](
        [{"params": [x[name]], "lr": rates[name]} for name in x], **keys_of(update)
    )

    def copy(tensor):
        return tensor.detach().numpy().copy()

    rows = [{name: copy(p) for name, p in x.items()}]
    for batch in batches_of(case, data):
        batch = {name: torch.tensor(a, dtype=None if a.dtype.kind == "i" else dtype) for name, a in batch.items()}
        optimiser.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=precision == "amp-bfloat16"):
            loss = evaluated(case["model"]["loss"], torch_names() | x | batch)
        loss.backward()
        if "clip" in update:
            torch.nn.utils.clip_grad_norm_(x.values(), update["clip"])
        if slip and slip[1] == "gradient":
            x[slip[0]].grad *= 1.01
        row = {f"{name}.grad": copy(p.grad) for name, p in x.items()}
        optimiser.step()
        for name, p in x.items():
            state = optimiser.state[p]
            row[name] = copy(p)
            row |= {
                f"{name}.{ours}": copy(state[key])
                for ours, keys in BUFFERS.items()
                for key in keys
                if state.get(key) is not None
            }
        rows.append(row)
    return stacked(rows)


@cache
def jax_names():
    import jax
    import optax

    jax.config.update("jax_enable_x64", True)
    jnp, nn = jax.numpy, jax.nn
    names = {
        name: getattr(jnp, name)
        for name in "tanh sin abs where einsum reshape tril ones mean sum amax concatenate".split()
    }
    names |= {name: getattr(nn, name) for name in "relu silu sigmoid softplus leaky_relu softmax logsumexp".split()}
    return names | {
        "gelu": lambda z: nn.gelu(z, approximate=False),
        "norm": jnp.linalg.norm,
        "layer_norm": lambda h, gain, shift: nn.standardize(h, epsilon=1e-5) * gain + shift,
        "cross_entropy": optax.softmax_cross_entropy_with_integer_labels,
    }


def jax_trainer(case, precision):
    """As `with_torch`, as a function of the starts, the data and the slip. It is compiled once."""
    import jax
    import optax

    names, update = jax_names(), case["update"]
    dtype = np.float64 if precision == "double" else np.float32
    name = update["optimiser"].removeprefix("optax.")
    optimiser = getattr(optax.contrib if name == "muon" else optax, name)(case["step_size"], **keys_of(update))
    clip = optax.clip_by_global_norm(update["clip"]) if "clip" in update else optax.identity()

    @jax.jit
    def step(x, state, batch, factors):
        g = jax.grad(lambda x: evaluated(case["model"]["loss"], names | x | batch))(x)
        g = jax.tree.map(jax.numpy.multiply, clip.update(g, clip.init(x))[0], factors["gradient"])
        moves, state = optimiser.update(g, state, x)
        return optax.apply_updates(x, jax.tree.map(jax.numpy.multiply, moves, factors["step"])), state, g

    def buffers(state):
        own = BUFFERS | ({"m": ("trace",), "g_mean": ("mu",)} if update["optimiser"] == "optax.rmsprop" else {})
        for path, leaf in jax.tree_util.tree_leaves_with_path(state):
            for ours, keys in own.items():
                if len(path) > 1 and getattr(path[-2], "name", None) in keys:
                    yield f"{path[-1].key}.{ours}", np.asarray(leaf)

    def train(starts, data, slip=None):
        x = {name: start.astype(dtype) for name, start in starts.items()}
        factors = {
            part: {name: dtype(1.01 if slip == (name, part) else 1) for name in x} for part in ("step", "gradient")
        }
        state, rows = jax.jit(optimiser.init)(x), [x]
        for batch in batches_of(case, data):
            batch = {name: a if a.dtype.kind == "i" else a.astype(dtype) for name, a in batch.items()}
            x, state, g = step(x, state, batch, factors)
            rows.append(x | {f"{name}.grad": g[name] for name in g} | dict(buffers(state)))
        return stacked(rows)

    return train


def trainer(case, precision):
    if case["update"]["optimiser"].startswith("optax."):
        return jax_trainer(case, precision)
    return lambda starts, data, slip=None: with_torch(case, starts, data, precision, slip)


def kept(log, what):
    """The log of the weights alone, with the gradients, or with all."""
    return {
        name: log[name]
        for name in log
        if what == "all" or "." not in name or (what == "gradients" and name.endswith(".grad"))
    }
