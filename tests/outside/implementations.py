"""SGD as people write it with other libraries. Each takes a start, the inputs and η, and returns every state."""

import geoopt
import jax
import jax.numpy as jnp
import numba
import numpy as np
import pymanopt
import torch

jax.config.update("jax_enable_x64", True)


def with_geoopt(manifold, loss, start, inputs, eta):
    x = geoopt.ManifoldParameter(torch.tensor(start), manifold=manifold)
    optimiser = geoopt.optim.RiemannianSGD([x], lr=eta)
    states = [x.detach().clone()]
    for sample in zip(*map(torch.tensor, inputs), strict=True):
        optimiser.zero_grad()
        loss(x, *sample).backward()
        optimiser.step()
        states.append(x.detach().clone())
    return torch.stack(states)


def with_jax(loss, start, inputs, eta):
    def step(x, sample):
        G = jax.grad(loss)(x, *sample)
        z = x - eta * (G - (G @ x) * x)
        return (z / jnp.linalg.norm(z),) * 2

    _, states = jax.lax.scan(step, jnp.asarray(start), tuple(inputs))
    return jnp.vstack([start, states])


def with_pymanopt(retraction, gradient, start, tensors, eta):
    manifold = pymanopt.manifolds.Stiefel(*start.shape, retraction=retraction)
    states = [start]
    for Y in tensors:
        X = states[-1]
        states.append(manifold.retraction(X, -eta * manifold.euclidean_to_riemannian_gradient(X, gradient(X, Y))))
    return np.stack(states).astype(start.dtype)


@numba.njit(fastmath=True)
def he3_with_numba(start, samples, labels, eta):
    states = np.empty((len(samples) + 1, len(start)), start.dtype)
    states[0] = start
    for t, a in enumerate(samples):
        x = states[t]
        s = (a * x).sum()
        step = eta * 2 * (s**3 - 3 * s - labels[t]) * (3 * s**2 - 3)
        states[t + 1] = x - step * (a - s * x)
        states[t + 1] /= np.sqrt((states[t + 1] ** 2).sum())
    return states
