"""Hypothesis strategies for single steps, which shrink to the smallest that fails."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from hypothesis import reject
from hypothesis import strategies as st

from ._convert import as_numpy, call, in_type, precision_name
from ._verify import Verdict, verify

__all__ = ["Example", "steps"]


class Example:
    """The `x`, `sample`, `label`, `eta` and `case` of one step. It prints as the call that makes it again."""

    def __init__(
        self,
        model: Mapping[str, Any],
        *,
        N: int,
        scale: int = 0,
        length: int = 0,
        values: str = "normal",
        seed: int = 0,
        update: Mapping[str, Any] | None = None,
        dtype: Any = np.float64,
        precision: object = None,
    ) -> None:
        choices = {"N": N, "scale": scale, "length": length, "values": values, "seed": seed}
        self._precision = precision_name(precision or dtype)
        made = call("step_example", {"model": model, "update": update or {}}, **choices, precision=self._precision)
        self.case: dict[str, Any] = made["case"]
        self.N: int = self.case["dimension"]
        self.eta: float = self.case["step_size"]
        self._start, self._inputs = (
            made["x"][0],
            {name: made[name] for name in ("samples", "labels") if name in made},
        )
        rows = slice(None) if len(made["samples"]) > 1 else 0
        self.x = in_type(self._start, dtype)
        self.sample = in_type(made["samples"][rows], dtype)
        self.label = in_type(made["labels"][rows], dtype) if "labels" in made else None
        self._dtype = dtype
        library = (
            ""
            if str(dtype).startswith("torch.")
            else "jax.numpy."
            if type(dtype).__module__.startswith("jax")
            else "np."
        )
        words = {
            key: repr(value)
            for key, value in (choices | {"update": update, "precision": precision_name(precision)}).items()
            if value
        }
        words["dtype"] = library + np.dtype(dtype).name if library else str(dtype)
        keywords = ", ".join(f"{key}={word}" for key, word in words.items())
        self._call = f"sgdref.strategies.Example({dict(model)!r}, {keywords})"

    def __repr__(self) -> str:
        return self._call

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        printer.text(self._call)

    def verdict(self, x_next: Any, *, diagnosis: bool = True) -> Verdict:
        # A step that quietly widens its result is still held only to the precision that it was given.
        values = x_next.detach().cpu().double().numpy() if hasattr(x_next, "detach") else np.asarray(x_next)
        if values.shape != self._start.shape:
            raise ValueError(f"the next state must have the shape {self._start.shape}, not {values.shape}")
        states = [as_numpy(in_type(state, self._dtype)) for state in (self._start, values)]
        return verify(self.case, states, **self._inputs, precision=self._precision, diagnosis=diagnosis)

    def check(self, x_next: Any) -> None:
        """Raises AssertionError on a fail. An undecided example is discarded."""
        __tracebackhide__ = True
        verdict = self.verdict(x_next)
        if verdict.verdict == "fail":
            raise AssertionError(verdict.text)
        if not verdict:
            reject()


def steps(
    model: Mapping[str, Any],
    *,
    update: Mapping[str, Any] | None = None,
    dtype: Any = np.float64,
    precision: object = None,
) -> st.SearchStrategy[Example]:
    """Steps of that model, at sizes with remainders, tiny and large scales, long moves, and kinks."""
    space = call("step_choices", {"model": model, "update": update or {}})
    least, most = space["sizes"]

    # Each is 0 half of the time, so that most steps have few oddities at once.
    def oddity(limit: int) -> st.SearchStrategy[int]:
        return st.just(0) | st.integers(-limit, limit)

    # Remainders come and go with N, so a search by halves would miss the least. A digit at a time finds it.
    def sizes(largest: int) -> st.SearchStrategy[int]:
        return st.tuples(st.integers(0, largest // 8), st.integers(0, 7)).map(
            lambda n: min(max(8 * n[0] + n[1], least), most)
        )

    choices: st.SearchStrategy[dict[str, Any]] = st.fixed_dictionaries(
        {
            "N": sizes(min(most, least + 70)) | sizes(most),
            "scale": oddity(space["most_scale"]),
            "length": oddity(space["most_length"]),
            "values": st.just("normal") | st.sampled_from(space["values"]),
            "seed": st.integers(0, 2**20),
        }
    )
    return choices.map(lambda chosen: Example(model, **chosen, update=update, dtype=dtype, precision=precision))
