"""Each traced operation has its library's value and gradient, at a batch of another size than was traced."""

import inspect
import runpy
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import sgdref
import torch
from torch import nn
from torch.nn import functional as F

# In each, h has the shape (B, 4, 6), M is (6, 6) and v is (6,). y is (B, 6), with class numbers from 0 to 3.
IN_TORCH = """
h.tanh() + h.sigmoid() * h.relu() - F.silu(h) / (2 + h.sin()) + (1 - h).cos() + h.atan() + h.erf() \
    + h.abs() * h.sign()
(1 + h**2).log() + (h * h).log1p() + (1 + h.square()).sqrt() + (2 + h * h).rsqrt() + 1 / h.exp() \
    + 2**h - torch.expm1(-h)
F.gelu(h) + F.gelu(h, approximate="tanh") + F.softplus(h) + F.softplus(h, 2) + F.logsigmoid(h) \
    + F.elu(h, 0.5) + F.mish(h) + F.leaky_relu(h, 0.2)
h.clamp(-0.5, 0.5) + h.clamp(min=0) + F.hardtanh(h) + torch.maximum(h, v) + torch.min(h, v) \
    + torch.add(h, v, alpha=3)
h.sum() + h.mean((0, 2)).sum() + h.sum(1, keepdim=True) + h.amax(-1, True) + h.max() \
    + h.min(2).values[..., None] + h.logsumexp(1)[:, None]
h.var(1) + h.std(1, unbiased=False) + h.var() + h.norm(dim=1) + h.norm() \
    + torch.linalg.vector_norm(h, 1, dim=1) + F.normalize(h, dim=2)[:, 0]
F.linear(h, M, v) + h @ M.T + (h @ v)[..., None] + torch.einsum("bij,jk->bik", h, M) + torch.outer(v, v)[:4] \
    + v.dot(M.mv(v)) + torch.bmm(h, h.mT @ h) / 9
h.softmax(1) + h.log_softmax(-1) + F.layer_norm(h, (6,), v, v) + F.layer_norm(h, (4, 6)) + F.rms_norm(h, (6,), v)
F.batch_norm(h, None, None, v[:4], v[2:], training=True) \
    + F.batch_norm(h, torch.zeros(4).double(), torch.ones(4).double() * 2)
h.view(-1, 6).t().contiguous().reshape(6, h.size(0), 4).permute(1, 2, 0) + h.flatten(1).unflatten(1, (4, 6)) \
    + h[:, :1].squeeze(1).unsqueeze(1).expand(-1, 4, -1)
torch.cat([h[:, 1:], h[:, :1]], 1) + torch.stack(h.unbind(2)[::-1], -1) + torch.cat(h.chunk(4, 2)[::-1], 2) \
    + h[:, ::2, -1].sum() + h.split([1, 3], 1)[0]
F.embedding(y, M, padding_idx=2) + M[y] + h[torch.arange(h.shape[0]), y[:, 0]][:, None] \
    + h.gather(1, y[:, None]) + F.one_hot(y, 6)
torch.where(h > 0, h, v) \
    + h.masked_fill(~torch.ones(4, 6, dtype=torch.bool).tril(), float("-inf")).softmax(-1) \
    + ((h < 1) & (h >= -1)) * h + h.triu(1)
F.scaled_dot_product_attention(h, h @ M, h, is_causal=True) \
    + F.scaled_dot_product_attention(h, h, h, M[:4, :4], scale=0.3)
F.mse_loss(h, h.sin()) + F.l1_loss(h, v.expand_as(h), reduction="sum") / 9 + F.huber_loss(h, -h, delta=0.5) \
    + F.smooth_l1_loss(h, -h, reduction="none")
F.cross_entropy(h, y, ignore_index=1, label_smoothing=0.1)
F.cross_entropy(h, y) + F.cross_entropy(h, y, ignore_index=1) \
    + F.cross_entropy(h, y, torch.arange(1.0, 5).double()) + F.cross_entropy(h, h.softmax(1))
F.nll_loss(h.log_softmax(1), y, reduction="none") \
    + F.binary_cross_entropy_with_logits(h[:, 0], (y > 1).double()) \
    + F.binary_cross_entropy(h[:, 0].sigmoid(), (y > 1).double())
F.binary_cross_entropy_with_logits(h, (h.detach() > 0).double(), torch.arange(6.0), pos_weight=torch.arange(6.0)) \
    + F.kl_div(h.log_softmax(2), F.one_hot(y[:, :4], 6).double(), reduction="sum") \
    + F.kl_div(h, -h * h, reduction="none", log_target=True) + torch.baddbmm(v, h, h.mT @ h) / 9
(h[:, None] - h[:, :, None]).norm(dim=-1) + (h.relu() ** 1.5)[..., :4]
h * h.detach() + F.relu(h + 1, inplace=True) + F.dropout(h, 0.5, training=False) + torch.zeros_like(h) \
    + torch.full((6,), 0.5) + torch.eye(6)[0] + h.shape[0]
""".strip().splitlines()

IN_JAX = """
jnp.tanh(h) + nn.sigmoid(h) * nn.relu(h) - nn.silu(h) / (2 + jnp.sin(h)) + jnp.abs(h) + jnp.sqrt(1 + h**2) \
    + jnp.log1p(h * h) + 2**h
nn.gelu(h) + nn.gelu(h, approximate=False) + nn.softplus(h) + nn.log_sigmoid(h) + nn.elu(h) \
    + nn.leaky_relu(h) + jnp.clip(h, -1, 1)
h.sum() + h.mean(1, keepdims=True) + h.max(-1, keepdims=True) + h.var(0) \
    + jnp.linalg.norm(h, axis=1)[:, None] + nn.logsumexp(h, 0)
h @ M + jnp.einsum("bij,bkj,bkl->bil", h, h, h) / 9 + jnp.outer(v[:4], v) + jnp.dot(v, v) \
    + jax.vmap(lambda z: z @ M.T)(h)
nn.softmax(h) + nn.log_softmax(h, 1) + nn.standardize(h) + h * jax.lax.stop_gradient(h)
jnp.concatenate(jnp.split(h, 2, 1)[::-1], 1) + h[:, ::-1] + h[:, 1:2, 0][..., None] \
    + h.reshape(len_of(h), 6, 4).swapaxes(1, 2) + jnp.stack([v, v, v, v])
M[y] + jnp.take_along_axis(h, y[:, None], 1) + nn.one_hot(y, 6) + h[jnp.arange(len_of(h)), y[:, 0]][:, None]
nn.softmax(jnp.where(jnp.tril(jnp.ones((4, 6), bool)), h, -jnp.inf)) + jnp.where(h > 0, h, v) + np.arange(6.0)
optax.softmax_cross_entropy_with_integer_labels(h.mT, y) + optax.sigmoid_binary_cross_entropy(h[:, 0], y > 1) \
    + optax.huber_loss(h[:, 1], v * jnp.ones_like(h[:, 1]))
jax.vmap(lambda z: jnp.tanh(M @ z.T).sum(1) + z.mean(0), out_axes=1)(h).T + jax.vmap(jax.vmap(jnp.dot))(h, h)[:, :1]
jax.lax.scan(lambda c, z: (jnp.tanh(c @ M + z), c), h[:, 0], h.swapaxes(0, 1))[1]
""".strip().splitlines()


def given(batch):
    rng = np.random.default_rng(batch)
    x = {name: rng.standard_normal(shape) for name, shape in {"H": (4, 6), "M": (6, 6), "v": (6,)}.items()}
    return x, {"a": rng.standard_normal((batch, 4, 6)), "y": rng.integers(4, size=(batch, 6))}


def require_same(model, x, inputs, value, gradients):
    case = {"model": model, "steps": 1, "step_size": 1, "update": {"batch": len(inputs["a"])}}
    run = sgdref.run(case, inputs=inputs | {name: x[name] for name in model["parameters"]})
    # Both sides are in double, and no formula magnifies rounding 10⁴ times.
    assert run.summary["start_loss"] == pytest.approx(float(value), abs=1e-10)
    for name in model["parameters"]:
        np.testing.assert_allclose(run[name][0] - run[name][1], gradients[name], atol=1e-10)


def tensors(arrays):
    return {name: torch.tensor(array) for name, array in arrays.items()}


@pytest.mark.parametrize("formula", IN_TORCH, ids=range(len(IN_TORCH)))
def test_pytorchs_operations(formula):
    def loss(x, a, y):
        return eval(formula, {"torch": torch, "F": F, "h": a * x["H"], "y": y} | x).sin().sum()

    x, inputs = map(tensors, given(3))
    # PyTorch traces probabilities as targets for one size only.
    model = sgdref.trace(loss, x, **(inputs if "(h, h.softmax" in formula else tensors(given(5)[1])))
    value = loss({name: p.requires_grad_() for name, p in x.items()}, **inputs)
    value.backward()
    assert set(model["parameters"]) == {name for name in x if x[name].grad is not None}
    require_same(model, x, inputs, value.detach(), {name: p.grad for name, p in x.items()})


@pytest.mark.parametrize("formula", IN_JAX, ids=range(len(IN_JAX)))
def test_jaxs_operations(formula):
    def loss(x, a, y):
        names = {"jax": jax, "jnp": jnp, "np": np, "nn": jax.nn, "optax": optax, "len_of": lambda z: z.shape[0]}
        return jnp.sin(eval(formula, names | {"h": a * x["H"], "y": y} | x)).sum()

    x, inputs = given(3)
    with jax.enable_x64(True):
        require_same(
            sgdref.trace(loss, x, **given(5)[1]), x, inputs, *jax.jit(jax.value_and_grad(loss))(x, **inputs)
        )


def test_jaxs_own_attention():
    def loss(x, a):
        h = (a @ x["M"]).reshape(-1, 4, 2, 3)
        return jnp.sin(jax.nn.dot_product_attention(h, h, h, is_causal=True)).mean()

    x, a = {"M": jnp.float32(given(3)[0]["M"] / 3)}, jnp.float32(given(3)[1]["a"])
    log = [x, {"M": x["M"] - jax.grad(loss)(x, a)["M"]}]
    case = {"model": sgdref.trace(loss, x, a=a), "step_size": 1, "update": {"batch": 3}}
    assert sgdref.verify(case, log, inputs={"a": a})


def test_pytorchs_own_transformer_layer():
    torch.manual_seed(0)
    net = nn.TransformerEncoderLayer(6, 2, 8, dropout=0.0, batch_first=True).double()
    mask = nn.Transformer.generate_square_subsequent_mask(4, dtype=torch.float64)

    def loss(net, a):
        return net(a, mask).sin().sum()

    a = torch.tensor(given(3)[1]["a"])
    model, value = sgdref.trace(loss, net, a=a), loss(net, a)
    value.backward()
    x = {name.replace(".", "_"): p for name, p in net.named_parameters()}
    require_same(model, x, {"a": a}, value.detach(), {name: p.grad for name, p in x.items()})


def changed_through_a_view(x, a, y):
    h = a * x["H"]
    h[:, 0] *= 2
    return h.sum()


REFUSED = [
    (tensors, "erfinv", lambda x, a, y: torch.erfinv(a * x["H"]).sum()),
    (tensors, "dropout", lambda x, a, y: F.dropout(a * x["H"], 0.1).sum()),
    (tensors, "randn_like", lambda x, a, y: (torch.randn_like(a) * x["H"]).sum()),
    (tensors, "a branch on data", lambda x, a, y: x["H"].sum() if a.sum() > 0 else x["v"].sum()),
    (dict, "erf_inv", lambda x, a, y: jax.lax.erf_inv(a * x["H"]).sum()),
    (dict, "dropout", lambda x, a, y: (jax.random.bernoulli(jax.random.key(0), 0.9, (4, 6)) * x["H"]).sum()),
    (dict, "a branch on data", lambda x, a, y: x["H"].sum() if a.sum() > 0 else x["v"].sum()),
    (dict, "a branch on data", lambda x, a, y: jax.lax.cond(a.sum() > 0, jnp.sum, jnp.mean, x["H"])),
]


@pytest.mark.parametrize(("kind", "cause", "loss"), REFUSED)
def test_what_cannot_be_traced_is_refused_with_the_users_line(kind, cause, loss):
    x, inputs = map(kind, given(3))
    with pytest.raises(ValueError, match=f"test_trace.py, line {inspect.getsourcelines(loss)[1]}: .*{cause}"):
        sgdref.trace(loss, x, **inputs)


def test_a_change_through_a_view_is_not_skipped():
    x, inputs = map(tensors, given(3))
    with pytest.raises(ValueError, match="changed in place"):
        sgdref.trace(changed_through_a_view, x, **inputs)


@pytest.mark.parametrize("kind", [tensors, dict])
def test_a_loss_for_one_size_of_the_batch_is_not_taken_at_another(kind):
    x, inputs = map(kind, given(3))
    model = sgdref.trace(lambda x, a, y: (a.reshape(3, 24) @ x["H"].reshape(24)).mean(), x, **inputs)
    assert sgdref.show({"model": model, "update": {"batch": 3}})
    with pytest.raises(ValueError, match="shape"):
        sgdref.show({"model": model, "update": {"batch": 2}})


def test_a_log_of_lists_of_pairs_and_one_of_state_dicts():
    def loss(layers, a):
        return jnp.mean((jnp.tanh(a @ layers[0][0] + layers[0][1]) @ layers[1][0]) ** 2)

    x, inputs = given(3)
    a, log = inputs["a"].astype(np.float32), [[(x["M"], x["v"]), (x["H"].T,)]]
    log = [jax.tree.map(jnp.float32, log[0])]
    for batch in a:
        log.append(jax.tree.map(lambda p, g: p - 0.1 * g, log[-1], jax.grad(loss)(log[-1], batch)))
    case = {"model": sgdref.trace(loss, log[0], a=a[0]), "step_size": 0.1, "update": {"batch": 4}}
    assert sgdref.verify(case, log, inputs={"a": a})
    assert sgdref.verify(case | {"step_size": 0.101}, log, inputs={"a": a}).verdict == "fail"

    net, a = nn.Sequential(nn.Linear(6, 2)), torch.tensor(a)
    optimiser, log = torch.optim.SGD(net.parameters(), 0.1), []
    for batch in [*a, a[0]]:
        log.append({name: p.clone() for name, p in net.state_dict().items()})
        optimiser.zero_grad()
        net(batch).square().mean().backward()
        optimiser.step()
    assert sgdref.verify(
        case | {"model": sgdref.trace(lambda net, a: net(a).square().mean(), net, a=a[0])}, log, inputs={"a": a}
    )


@pytest.mark.parametrize("dtype", [jnp.float32, torch.float32, torch.bfloat16])
def test_arrays_come_in_the_users_own_kind_and_type(dtype):
    example = sgdref.strategies.Example({"kind": "glm", "family": "logistic"}, N=5, dtype=dtype)
    assert (
        isinstance(example.x, jax.Array if dtype is jnp.float32 else torch.Tensor) and example.sample.dtype == dtype
    )
    assert (eval(repr(example)).sample == example.sample).all()


@pytest.mark.parametrize("name", ["loop", "attention", "optax"])
def test_the_manuals_example(name):
    names = runpy.run_path(Path(__file__).parents[1] / f"examples/test_my_{name}.py")
    with jax.enable_x64(False):
        next(test for key, test in names.items() if key.startswith("test_"))()
