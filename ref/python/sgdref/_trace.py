"""The model of a case, from a loss in JAX or PyTorch."""

import sys
from collections.abc import Callable
from typing import Any

from ._lines import as_doubles
from ._trees import identifier, leaves, mapped


def trace(loss: Callable[..., Any], parameters: Any, /, **inputs: Any) -> dict[str, Any]:
    """The `model` of a case, from `loss(parameters, **inputs)`.

    `parameters` is a tree of arrays, or a PyTorch module. Each input is one batch.
    """
    for name, batch in inputs.items():
        if identifier(name) != name or not getattr(batch, "shape", ()):
            raise ValueError(f"{name}: an input needs the batch as its first axis, and a name that a case can have")
    torch = sys.modules.get("torch")
    is_module = torch is not None and isinstance(parameters, torch.nn.Module)
    arrays = {} if is_module else leaves(parameters)
    if clash := arrays.keys() & inputs.keys():
        raise ValueError(f"{min(clash)}: is the name of a parameter and of an input")

    def with_tree(flat: Any, batch: dict[str, Any]) -> Any:
        return loss(flat if is_module else mapped(parameters, lambda name, _: flat[name]), **batch)

    in_torch = torch is not None and (
        is_module or any(isinstance(array, torch.Tensor) for array in arrays.values())
    )
    if torch is not None and in_torch:
        from ._trace_torch import traced

        module = parameters if is_module else torch.nn.Module()
        for name, array in arrays.items():
            module.register_parameter(name, torch.nn.Parameter(array.detach()))

        def on_module(net: Any, *batch: Any) -> Any:
            return with_tree(
                net if is_module else {name: getattr(net, name) for name in arrays},
                dict(zip(inputs, batch, strict=True)),
            )

        lines, value, arrays = traced(module, on_module, {name: torch.as_tensor(a) for name, a in inputs.items()})
    else:
        from ._trace_jax import traced as traced_by_jax

        lines, value = traced_by_jax(with_tree, arrays, inputs)
    # optax steps every leaf, even one whose gradient is zero.
    model, constants = lines.model(value, arrays, all_move=not in_torch)
    return model | {"constants": {name: values.tolist() for name, values in as_doubles(constants).items()}}
