import jax
import optax
import sgdref


def loss(params, a, y):
    logits = jax.nn.gelu(a @ params["hidden"]["W"] + params["hidden"]["b"]) @ params["out"]
    return optax.softmax_cross_entropy_with_integer_labels(logits, y).mean()


def test_my_optax_loop():
    keys = jax.random.split(jax.random.key(0), 4)
    A, Y = jax.random.normal(keys[0], (160, 20)), jax.random.randint(keys[1], (160,), 0, 3)
    hidden = {"W": jax.random.normal(keys[2], (20, 16)) / 4, "b": jax.numpy.zeros(16)}
    params = {"hidden": hidden, "out": jax.random.normal(keys[3], (16, 3)) / 4}
    optimiser = optax.adamw(0.01)
    state = optimiser.init(params)
    log = [params]
    for a, y in zip(A.reshape(20, 8, 20), Y.reshape(20, 8), strict=True):
        updates, state = optimiser.update(jax.jit(jax.grad(loss))(params, a, y), state, params)
        params = optax.apply_updates(params, updates)
        log.append(params)
    sgdref.assert_trajectory(
        {
            "model": sgdref.trace(loss, params, a=a, y=y),
            "step_size": 0.01,
            "update": {"batch": 8, "optimiser": "optax.adamw"},
        },
        log,
        inputs={"a": A, "y": Y},
    )
