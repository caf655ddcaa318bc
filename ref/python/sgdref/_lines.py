"""The lines of a loss while a tracer writes them."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._trees import identifier

# A formula has no infinity. As a logit, this leaves a weight that is 0 in every format up to double.
MASKED = -1e4


class Unknown(Exception):
    """A table has no entry for this use of an operation. The argument says what about it."""


class Name(str):
    """A name in the lines, with the shape of its array. In a tuple it is printed without quotes."""

    shape: tuple[Any, ...] = ()
    __repr__ = str.__str__


def finite(values: Any) -> Any:
    """With each infinity of a mask, or its stand-in such as the least float, as MASKED.

    NaN is what a library's guard gives for bad data, on which the program fails whatever we take.
    """
    return np.where(np.abs(values) >= 1e30, np.sign(values) * -MASKED, np.nan_to_num(values))


def line_of_user(frames: Iterable[tuple[str, int]]) -> str | None:
    """The first of these places, innermost first, that is in no library."""
    names = ("torch", "jax", "jaxlib", "optax", "flax", "equinox", "geoopt", "sgdref", "os")
    folders = tuple(
        os.path.dirname(sys.modules[name].__file__ or "") + os.sep for name in names if name in sys.modules
    )
    for file, line in frames:
        is_library = file.startswith((*folders[:-1], "<frozen")) or os.path.dirname(file) + os.sep == folders[-1]
        if not is_library:
            return f"{file}, line {line}"
    return None


def refusal(place: str | None, cause: str) -> ValueError:
    return ValueError(f"{place or 'the loss'}: {cause} cannot be traced")


@dataclass
class Lines:
    shapes: dict[str, list[int]] = field(default_factory=dict)  # of the inputs, without the batch
    arrays: dict[str, Any] = field(default_factory=dict)  # parameters and constants
    fixed_batch: bool = False
    _formulas: dict[str, str | ValueError] = field(default_factory=dict)

    def fresh(self, hint: str, shape: Iterable[Any] = ()) -> Name:
        stem = word = identifier(hint)
        count = 1
        while word in self.shapes or word in self.arrays or word in self._formulas:
            word, count = f"{stem}_{count}", count + 1
        name = Name(word)
        name.shape = tuple(shape)
        return name

    def array(self, hint: str, values: Any) -> Name:
        name = self.fresh(hint, values.shape)
        self.arrays[name] = values
        return name

    def input(self, hint: str, shape: Iterable[Any], fixed_batch: bool) -> Name:
        """A loss that was traced at one size of the batch must not be taken at another."""
        name = self.fresh(hint, shape)
        self.fixed_batch |= fixed_batch
        self.shapes[name] = [int(n) for n in name.shape[1:]]
        return self.assign(hint, f"reshape({name}, {name.shape})", name.shape) if fixed_batch else name

    def assign(self, hint: str, formula: str | ValueError, shape: Iterable[Any] = ()) -> Name:
        """A refusal is raised only if the loss needs that value."""
        name = self.fresh(hint, shape)
        self._formulas[name] = formula
        return name

    def formulas(self) -> dict[str, str]:
        return {name: formula for name, formula in self._formulas.items() if isinstance(formula, str)}

    def refusal_behind(self, name: str) -> ValueError | None:
        try:
            self._reached(name, lambda _: True)
        except ValueError as refused:
            return refused
        return None

    def _reached(self, name: str, follows: Callable[[str], bool]) -> set[str]:
        found, left = set(), [name]
        while left:
            if (name := left.pop()) in found:
                continue
            found.add(name)
            if isinstance(formula := self._formulas.get(name, ""), ValueError):
                raise formula
            if follows(formula):
                left += re.findall(r"(?<![\w.])[A-Za-z_]\w*\b(?![(=][^=])", re.sub("'.*?'", "", formula))
        return found

    def model(
        self, loss: str, trained: Iterable[str], all_move: bool = False
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """The model, and its constants. What no gradient reaches is a constant, since PyTorch leaves it alone."""
        needed = self._reached(loss, lambda _: True)
        moved = self._reached(
            loss, lambda formula: not re.fullmatch(r"(stop_gradient|\w+_like)\(\w+\)|\w+\.shape.*", formula)
        )
        parameters = {name: list(self.arrays[name].shape) for name in trained if all_move or name in moved}
        if not parameters:
            raise ValueError("the loss does not depend on any parameter that is trained")
        constants = {name: self.arrays[name] for name in self.arrays if name in needed and name not in parameters}
        lines = [f"{name} = {formula}" for name, formula in self._formulas.items() if name in needed]
        shapes = {name: {"shape": list(values.shape)} for name, values in constants.items()}
        model = {"kind": "custom", "parameters": parameters, "inputs": self.shapes, "constants": shapes}
        return json.loads(json.dumps(model | {"loss": [*lines, loss]})), constants  # with plain strings as names


def as_doubles(constants: Mapping[str, Any]) -> dict[str, NDArray[np.float64]]:
    def doubles(values: Any) -> Any:
        return values.detach().cpu().double().numpy() if hasattr(values, "detach") else np.asarray(values, float)

    return {name: finite(doubles(values)) for name, values in constants.items()}
