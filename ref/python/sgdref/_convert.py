"""Cases and arrays, in the form that the compiled module takes."""

import json
import os
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core

Case = Mapping[str, Any] | str | os.PathLike[str]
"""A case as a dict, or the path of a case file or a run folder."""

Buffer = tuple[str, tuple[int, ...], NDArray[np.uint8]]


def _plain(value: object) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"case: a {type(value).__name__} has no place in a case")


def _request(case: Case, **options: object) -> str:
    """The case and the options that are not None, as JSON."""
    if isinstance(case, Mapping):
        options["case"] = case
    elif isinstance(case, str | os.PathLike):
        options["path"] = os.fspath(case)
    else:
        raise TypeError(f"case: must be a dict or a path, not a {type(case).__name__}")
    text = json.dumps({key: value for key, value in options.items() if value is not None}, default=_plain)
    # JSON has no NaN or infinity. As strings they get a message that names their field.
    return json.dumps(json.loads(text, parse_constant=str))


def precision_name(precision: Any) -> str | None:
    """A format's name, from itself or from a NumPy, JAX or PyTorch type."""
    if precision is None or isinstance(precision, str):
        return precision
    name = str(precision)
    name = name.removeprefix("torch.") if name.startswith("torch.") else np.dtype(precision).name
    if name == "float128":
        raise ValueError("precision: NumPy's longdouble is not taken for binary128; write 'quad' if you mean that")
    return name


def narrow_type(value: Any) -> str | None:
    """The name of an array's type, if it is one that NumPy itself lacks: bfloat16, or one of 8 bits or fewer."""
    first = value[0] if isinstance(value, list | tuple) and value else value
    name = str(getattr(first, "dtype", "")).removeprefix("torch.")
    return name if name.startswith(("bfloat16", "float8_", "float6_", "float4_")) else None


def as_numpy(value: Any) -> NDArray[Any]:
    """A NumPy, JAX or PyTorch array, or a list of them, with its type kept.

    bfloat16 becomes the raw type V2. Narrower types become float32, which holds them exactly.
    """
    if isinstance(value, list | tuple) and value and hasattr(value[0], "shape"):
        return np.stack([as_numpy(item) for item in value])
    narrow = narrow_type(value)
    if hasattr(value, "detach"):
        tensor = value.detach().cpu()
        array = np.asarray((tensor.float() if narrow else tensor).numpy())
        # A bfloat16 is the top half of a float32.
        return (array.view(np.uint32) >> 16).astype(np.uint16).view("V2") if narrow == "bfloat16" else array
    return np.asarray(value, np.float32 if narrow not in (None, "bfloat16") else None)


def in_type(array: NDArray[Any], dtype: Any) -> Any:
    """The array in that type: and as an array of the library that the type belongs to."""
    if str(dtype).startswith("torch."):
        return sys.modules["torch"].tensor(array.astype(np.float64)).to(dtype)
    if type(dtype).__module__.startswith("jax"):
        return sys.modules["jax.numpy"].asarray(array.astype(dtype))
    return array.astype(dtype)


def _buffers(arrays: Mapping[str, object]) -> dict[str, Buffer]:
    result = {}
    for name, value in arrays.items():
        if value is None:
            continue
        try:
            array = as_numpy(value)
        except ValueError as problem:
            raise ValueError(f"{name}: {problem}") from None
        if array.dtype.kind not in "fiubV" or array.dtype.hasobject:
            raise TypeError(f"{name}: must be an array of real numbers, not of {array.dtype}")
        result[name] = (array.dtype.str, array.shape, np.ascontiguousarray(array).reshape(-1).view(np.uint8))
    return result


def call(
    command: str, case: Case, groups: Mapping[str, Mapping[str, object]] | None = None, /, **options: object
) -> dict[str, Any]:
    """The JSON and the arrays with which the compiled module answers. `groups` has the arrays to give it."""
    request = _request(case, **options)
    text, arrays = _core.answer(command, request, {name: _buffers(group) for name, group in (groups or {}).items()})
    return dict(json.loads(text)) | arrays
