"""Random cases for the soak with formulas, networks, PCA of rank r, and every space and key of the update."""

import math

import numpy as np
from hand_derivatives import ACTIVATIONS, LOSSES
from numpy_sgd import space_of
from soak_cases import log_uniform, random_activation, random_model


def activation(rng):
    return rng.choice(list(ACTIVATIONS)) if rng.random() < 0.6 else random_activation(rng)


def network(rng):
    width, teachers = rng.choice([1, 2, 3, 5, 8, 20]), rng.randint(1, 2)
    model = {"kind": "network", "width": width, "activation": activation(rng), "loss": rng.choice(list(LOSSES))}
    for name in "second_layer", "bias":
        if rng.random() < 0.6:
            model[name] = rng.choice([rng.uniform(-1, 1), [rng.uniform(-1, 1) for _ in range(width)]])
    if rng.random() < 0.6:
        model["train"] = rng.choice(
            [["second_layer"], ["bias"], ["second_layer", "bias"], ["bias", "second_layer"]]
        )
    teacher = rng.choice(
        [{}, {"link": f"t1*tanh(t{teachers})"}, {"activation": activation(rng), "second_layer": 1}]
    )
    return model | {"teacher": {"width": teachers, **teacher}, "noise": rng.choice([0, 0.1, 1])}


def model_of(rng):
    kind = rng.choice(["network"] * 4 + ["formula"] * 3 + ["pca", "tensors", "any", "any"])
    if kind == "network":
        return network(rng)
    if kind == "formula":
        loss = rng.choice(["squared", rng.choice(list(LOSSES))])
        return {
            "kind": "single-index",
            "activation": activation(rng),
            "loss": loss,
            "noise": rng.choice([0, 0.1, 1]),
        }
    if kind == "pca":
        return {"kind": "online-pca", "snrs": [log_uniform(rng, 0.1, 10) for _ in range(rng.randint(1, 4))]}
    if kind == "tensors":
        orders, weights = [rng.randint(1, 3) for _ in range(2)], [log_uniform(rng, 0.1, 4) for _ in range(2)]
        return {"kind": "tensor-tensor", "orders": orders, "snrs": [1, 2], "weights": weights}
    return random_model(rng)


def convention(rng, space):
    if space == "euclidean":
        return {}
    gradient = rng.choice(["riemannian", "riemannian", "canonical", "euclidean"])
    retractions = ["polar", "polar", "qr", "qr-any-sign"] + ["keep-norm"] * (space == "sphere")
    if gradient != "euclidean":
        retractions += [rng.choice(["polar-tangent", "cayley", "cayley-plain"] + ["exp"] * (space == "sphere"))]
    return {"gradient": gradient, "retraction": rng.choice(retractions)}


def update_of(rng, case):
    model, space = case["model"], space_of(case)
    update = convention(rng, space)
    retraction, online = update.get("retraction"), "dynamics" not in case
    takes_momentum = retraction not in ("polar-tangent", "qr-any-sign") and "beta" not in case.get("dynamics", {})
    choices = [
        (online, {"batch": rng.choice([2, 3, 7, 24])}),
        (online, {"reuse": rng.randint(2, 4)}),
        (
            True,
            rng.choice([{"lookahead": rng.choice([-1, 1]) * case["step_size"]}, {"sam": rng.uniform(0.01, 0.3)}]),
        ),
        (True, {"clip": log_uniform(rng, 0.1, 10)}),
        (True, {"weight_decay": log_uniform(rng, 1e-4, 1)}),
        (takes_momentum, {"momentum": rng.choice([0.5, 0.9, 0.99]), "nesterov": rng.random() < 0.3}),
        ("train" in model, {"second_layer_rate": log_uniform(rng, 0.01, 4)}),
        (retraction in ("polar", "qr", "qr-any-sign"), {"retract_every": rng.randint(2, 4)}),
        (space == "sphere" and retraction == "polar", {"norm_epsilon": log_uniform(rng, 1e-12, 1e-2)}),
    ]
    for applies, keys in choices:
        if applies and rng.random() < 0.25:
            update |= keys
    return update


def random_case(rng):
    model = model_of(rng)
    tensor, order = "order" in model or "orders" in model, max(model.get("orders", [model.get("order", 1)]))
    r = model.get("width", 1 if "orders" in model else len(model.get("snrs", [1])))
    n = round(log_uniform(rng, max(2, r), {1: 300, 2: 40, 3: 12, 4: 6}[order]))
    case = {"model": model, "dimension": n, "steps": rng.randint(1, 16), "seed": rng.getrandbits(64)}
    case["start"] = "uniform"
    if not tensor and rng.random() < 0.3:
        model["input_scale"] = rng.choice([1 / math.sqrt(n), rng.uniform(0.2, 2)])
    if rng.random() < 0.6:
        case["space"] = rng.choice(["sphere", "stiefel", "euclidean", "euclidean"])
    if case.get("space") == "euclidean" and rng.random() < 0.5:
        size = log_uniform(rng, 0.01, 2) / math.sqrt(n) / model.get("input_scale", 1)
        x = [[rng.gauss(0, size) for _ in range(r)] for _ in range(n)]
        case["start"] = {"x": x if r > 1 else [row[0] for row in x]}
    if tensor and rng.random() < 0.3:
        case["dynamics"] = rng.choice([{"kind": "flow"}, {"kind": "langevin", "beta": 50}]) | {"samples": 2}
    case["step_size"] = log_uniform(rng, 1e-3, 0.1 if case.get("space") == "euclidean" else 1) / n
    return case | {"update": update_of(rng, case)}


def add_rows(rng, case, folder):
    """Sometimes each step takes its samples at random, with repeats."""
    if rng.random() < 0.2 and "dynamics" not in case and "reuse" not in case["update"]:
        count, batch = len(np.load(folder / "samples.npy")), case["update"].get("batch", 1)
        np.save(folder / "rows.npy", [rng.choices(range(count), k=batch) for _ in range(case["steps"])])
