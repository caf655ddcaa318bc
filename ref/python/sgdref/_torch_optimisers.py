"""What a PyTorch optimiser is, in the words of a case."""

from collections.abc import Mapping, Sequence
from typing import Any

_ADAM = "betas eps weight_decay amsgrad maximize decoupled_weight_decay"
# The keys of a group that change the step.
_KEYS = {
    "sgd": "momentum dampening weight_decay nesterov maximize",
    "adam": _ADAM,
    "adamw": _ADAM,
    "rmsprop": "alpha eps weight_decay momentum centered maximize",
    "adagrad": "lr_decay weight_decay initial_accumulator_value eps maximize",
    "muon": "weight_decay momentum nesterov eps ns_steps ns_coefficients adjust_lr_fn",
    "geoopt.sgd": "momentum dampening weight_decay nesterov",
    "geoopt.adam": "betas eps weight_decay amsgrad",
}
_CLASSES = {f"torch.{name}": name.lower() for name in ("SGD", "Adam", "AdamW", "RMSprop", "Adagrad", "Muon")}
_CLASSES |= {"geoopt.RiemannianSGD": "geoopt.sgd", "geoopt.RiemannianAdam": "geoopt.adam"}
BUFFERS = {
    "exp_avg": "m",
    "momentum_buffer": "m",
    "exp_avg_sq": "v",
    "square_avg": "v",
    "sum": "v",
    "max_exp_avg_sq": "v_max",
    "grad_avg": "g_mean",
}
# For each of geoopt's manifolds, the fields of its parameter and of the update.
_MANIFOLDS: dict[str, tuple[dict[str, Any], dict[str, str]]] = {
    "Sphere": ({"space": "sphere", "axis": -1}, {"retraction": "polar"}),
    "SphereExact": ({"space": "sphere", "axis": -1}, {"retraction": "exp"}),
    "EuclideanStiefel": ({"space": "stiefel"}, {"retraction": "qr"}),
    "CanonicalStiefel": ({"space": "stiefel"}, {"gradient": "canonical", "retraction": "cayley-plain"}),
}


def name_of(optimiser: Any) -> str | None:
    """A subclass may take another step, so it has none."""
    kind = type(optimiser)
    return _CLASSES.get(f"{kind.__module__.split('.')[0]}.{kind.__name__}")


def manifolds_of(parameters: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """Those fields of a case's parameters, and of its update."""
    fields = {}
    update: dict[str, str] = {}
    for name, p in parameters.items():
        kind = type(p.manifold).__name__ if hasattr(p, "manifold") else "Euclidean"
        if kind == "Euclidean":
            continue
        if kind not in _MANIFOLDS or (update and update != _MANIFOLDS[kind][1]):
            raise ValueError(
                f"{name}: a case cannot have the manifold {kind}" + " beside the others" * bool(update)
            )
        fields[name], update = {"shape": list(p.shape)} | _MANIFOLDS[kind][0], _MANIFOLDS[kind][1]
    return fields, update


def settings_of(group: Mapping[str, Any], name: str | None) -> dict[str, Any]:
    """A group's rate and keys, as they are now."""

    def plain(value: Any) -> Any:
        return (
            list(map(plain, value))
            if isinstance(value, list | tuple)
            else value.item()
            if hasattr(value, "item")
            else value
        )

    if "lr" not in group:
        raise ValueError("each group of the optimiser needs its rate under the key 'lr'")
    return {
        key: plain(group[key]) for key in ("lr", *_KEYS.get(name or "", "").split()) if group.get(key) is not None
    }


def fields_of(
    steps: Sequence[Sequence[Mapping[str, Any]]], members: Sequence[list[str]]
) -> tuple[list[float], dict[str, Any]]:
    """The step sizes and the update's fields, from the settings of each group at each step."""

    def one_or_each(values: list[Any]) -> Any:
        return values[0] if all(value == values[0] for value in values) else values

    used = [k for k, names in enumerate(members) if names]
    sizes = [max(step[k]["lr"] for k in used) for step in steps]
    groups = []
    for k in used:
        keys = {key: one_or_each([step[k][key] for step in steps]) for key in steps[0][k] if key != "lr"}
        rate = one_or_each([step[k]["lr"] / size if size else 1 for step, size in zip(steps, sizes, strict=True)])
        keys = {
            key: value
            for key, value in keys.items()
            if not (key in ("dampening", "maximize", "nesterov") and not value and "ns_steps" not in keys)
        }
        groups.append(keys if len(used) == 1 else {"parameters": members[k], "rate": rate} | keys)
    return sizes, groups[0] if len(used) == 1 else {"groups": groups}
