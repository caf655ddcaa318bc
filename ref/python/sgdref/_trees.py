"""Trees of arrays, and the names that their leaves have in a case."""

import re
import sys
from collections.abc import Callable, Mapping
from typing import Any

# A case cannot give these names to an array.
_TAKEN = re.compile(
    r"step|step_size|rows|case|summary|None|True|False|if|else|and|or|not|np|jnp|linalg|.*_next|.*_tail"
)


def identifier(name: str) -> str:
    """Such as `fc1_weight` for `fc1.weight`, and `p0_bias` for `0.bias`."""
    name = re.sub(r"\W", "_", name, flags=re.ASCII)
    name = name if re.match(r"[A-Za-z_]", name) else f"p{name}"
    return f"{name}_" if _TAKEN.fullmatch(name) else name


def mapped(tree: Any, change: Callable[[str, Any], Any], path: tuple[object, ...] = ()) -> Any:
    """The tree with change(name, leaf) in the place of each leaf."""
    if hasattr(tree, "shape") or isinstance(tree, int | float):
        return change(identifier("_".join(map(str, path)) or "x"), tree)
    if type(tree) in (list, tuple):
        return type(tree)(mapped(item, change, (*path, k)) for k, item in enumerate(tree))
    if isinstance(tree, Mapping):
        return {key: mapped(item, change, (*path, key)) for key, item in tree.items()}
    if isinstance(tree, tuple) and hasattr(tree, "_fields"):
        return type(tree)(*(mapped(getattr(tree, key), change, (*path, key)) for key in tree._fields))
    if "jax" not in sys.modules:
        raise TypeError(f"a {type(tree).__name__} is neither an array nor a dict, a list or a tuple of them")

    def of_leaf(keys: tuple[object, ...], leaf: Any) -> Any:
        words = (*path, *(str(key).strip("[].'") for key in keys))
        return change(identifier("_".join(map(str, words))), leaf) if hasattr(leaf, "shape") else leaf

    return sys.modules["jax"].tree_util.tree_map_with_path(of_leaf, tree)


def leaves(tree: Any) -> dict[str, Any]:
    found: dict[str, Any] = {}

    def keep(name: str, leaf: Any) -> None:
        if name in found:
            raise ValueError(f"two arrays would both have the name '{name}'; rename one")
        found[name] = leaf

    mapped(tree, keep)
    return found
