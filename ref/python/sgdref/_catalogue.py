"""The catalogue of proved goldens, for a test suite."""

import inspect
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._convert import as_numpy
from ._runs import analyze
from ._verify import Verdict, verify

_FOLDER = Path(__file__).parent / "share" / "sgdref" / "golden"


@dataclass(frozen=True)
class Entry:
    """One golden. It serves wherever a case does, and its string is its name."""

    name: str
    catches: str
    case: dict[str, Any] = field(repr=False)

    def __str__(self) -> str:
        return self.name

    def __fspath__(self) -> str:
        return str(_FOLDER / self.name)

    def load(self, name: str) -> NDArray[Any]:
        """An array of its folder, such as "samples", "labels" or "x"."""
        return np.asarray(np.load(Path(self) / f"{name}.npy"))


def _same(ours: object, given: object) -> bool:
    """Names are compared as in a case."""
    return ours == (given.lower().replace("_", "-").replace(" ", "-") if isinstance(given, str) else given)


def catalogue(pattern: str = "*", **model: object) -> list[Entry]:
    """The entries whose name fits the pattern and whose model has these fields, as in `catalogue(kind="glm")`."""
    entries = [Entry(**item) for item in json.loads((_FOLDER / "catalogue.json").read_text(encoding="utf-8"))]
    chosen = [
        e
        for e in entries
        if fnmatch(e.name, pattern) and all(_same(e.case["model"].get(k), v) for k, v in model.items())
    ]
    # An empty list would make a parametrised test vanish without a word.
    if not chosen:
        raise ValueError(f"no case of the catalogue fits {pattern!r} and {model}")
    return chosen


def _applies(entry: Entry, model: Mapping[str, Any]) -> bool:
    """Whether the entry's inputs have the shapes and labels that the model needs."""
    own = entry.case["model"]
    same = all(_same(own.get(key), model[key]) for key in ("kind", "family", "order", "orders") if key in model)
    ranks = "snrs" not in model or len(model["snrs"]) == len(own.get("snrs", ()))
    return same and ranks and "update" not in entry.case and "dynamics" not in entry.case


def _drive(
    fn: Callable[..., Any], entry: Entry, case: dict[str, Any], dtype: DTypeLike, extra: dict[str, Any]
) -> Verdict:
    names = [name for name in ("samples", "samples_2", "labels") if (Path(entry) / f"{name}.npy").exists()]
    inputs = {name: entry.load(name) for name in names}
    batch = case["update"].get("batch", 1)
    case["steps"] //= batch
    start = entry.load("x")[0]
    states = [start.astype(dtype)]
    for t in range(case["steps"]):
        rows = t if batch == 1 else slice(t * batch, (t + 1) * batch)
        sample = [array[rows].astype(dtype) for array in inputs.values()]
        state = fn(states[-1].copy(), *sample, case["step_size"], **extra)
        if isinstance(state, tuple) or as_numpy(state).shape != start.shape:
            found = f"one of shape {tuple(state.shape)}" if hasattr(state, "shape") else f"a {type(state).__name__}"
            raise TypeError(f"assert_step: fn must return the next state, of shape {start.shape}, not {found}")
        states.append(as_numpy(state).copy())
    options: dict[str, Any] = {"start": start, "theta": entry.load("theta"), **inputs}
    # A step that quietly widens its result is still held only to the precision that it was given.
    return verify(case, np.stack(states).astype(dtype), **options)


def assert_step(
    fn: Callable[..., Any],
    model: Mapping[str, Any] | None = None,
    *,
    update: Mapping[str, Any] | None = None,
    dtype: DTypeLike = np.float64,
) -> dict[str, Verdict]:
    """Drives `fn(x, sample, label, eta)`, which returns the next state, over the catalogue's inputs that apply.

    Models without labels get `fn(x, sample, eta)`. `model` and `update` say what `fn` implements. If `fn` has a
    parameter `case`, it gets each case, and `model` may be partial. It is an AssertionError if a case fails, or if
    none passes.
    """
    __tracebackhide__ = True
    general = "case" in inspect.signature(fn).parameters
    if model is None and not general:
        raise TypeError(
            "assert_step: say which model the step is for, as in model={'kind': 'glm', 'family': 'logistic'}"
        )
    for name, value in ("model", model), ("update", update):
        if not isinstance(value, Mapping | None):
            raise TypeError(f"assert_step: {name} must be a dict, as in a case, not a {type(value).__name__}")
    model, update = dict(model or {}), dict(update or {})
    verdicts = {}
    for entry in catalogue():
        if _applies(entry, model) and entry.case["steps"] >= update.get("batch", 1):
            case = entry.case | {"model": entry.case["model"] | model if general else model, "update": update}
            verdicts[entry.name] = _drive(fn, entry, case, dtype, {"case": case} if general else {})
    if not verdicts:
        if not general:
            analyze({"model": model})  # a misspelt model has a better message
        raise ValueError(
            f"no case of the catalogue has inputs for {model}; use assert_trajectory with a case of your own"
        )
    failed = [name for name, verdict in verdicts.items() if verdict.verdict == "fail"]
    if failed:
        raise AssertionError(
            f"{len(failed)} of {len(verdicts)} cases fail. The first is {failed[0]}:\n{verdicts[failed[0]]}"
        )
    if not any(verdicts.values()):
        raise AssertionError(f"no case could decide:\n{next(iter(verdicts.values()))}")
    return verdicts
