"""The catalogue of proved goldens, for a test suite."""

import copy
import inspect
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._convert import as_numpy, in_type, precision_name
from ._runs import Run, samples
from ._theory import analyze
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
    wide = own["kind"] == "network" or (own["kind"] == "online-pca" and "snrs" in own)
    return same and ranks and not {"update", "dynamics", "space"} & entry.case.keys() and not wide


def _drawn_cases(model: Mapping[str, Any], options: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Cases for a model whose width is its own: a small one, an odd one and an aligned one."""
    width = model.get("width", len(model.get("snrs", ())))
    model = ({"teacher": {"width": 2}, "noise": 0.25} if "width" in model else {}) | dict(model)
    sizes = (width + 2, 2 * width + 17, 64 * (width // 64 + 1))
    return {
        f"N = {N}": {"model": model, "dimension": N, "steps": 24, "step_size": 0.25 / N, "seed": N, **options}
        for N in sizes
    }


def _drive(
    fn: Callable[..., Any], arrays: dict[str, Any], case: dict[str, Any], dtype: object, options: dict[str, Any]
) -> Verdict:
    """`arrays` has the start, θ and the samples. `options` are `verify`'s."""
    inputs = [arrays[name] for name in ("samples", "samples_2", "labels") if name in arrays]
    batch, reuse = case["update"].get("batch", 1), case["update"].get("reuse", 1)
    case["steps"] = len(inputs[0]) // batch
    case.pop("delta", None)
    start, extra = arrays["start"], {"case": case} if "case" in inspect.signature(fn).parameters else {}
    states = [in_type(start, dtype)]
    for t in range(case["steps"]):
        k = t // reuse
        sample = [in_type(array[k if batch == 1 else slice(k * batch, (k + 1) * batch)], dtype) for array in inputs]
        state = fn(copy.deepcopy(states[-1]), *sample, case["step_size"], **extra)
        if isinstance(state, tuple) or as_numpy(state).shape != start.shape:
            found = f"one of shape {tuple(state.shape)}" if hasattr(state, "shape") else f"a {type(state).__name__}"
            raise TypeError(f"assert_step: fn must return the next state, of shape {start.shape}, not {found}")
        # A step that quietly widens its result is still held only to the precision that it was given.
        values = state.detach().cpu().double().numpy() if hasattr(state, "detach") else np.asarray(state)
        states.append(in_type(values, dtype))
    return verify(case, states, **arrays, **options)


def _arrays_of(source: Entry | Run) -> dict[str, Any]:
    names = ("theta", "samples", "samples_2", "labels")
    if isinstance(source, Run):
        return {"start": source.start} | {n: getattr(source, n) for n in names if getattr(source, n) is not None}
    return {"start": source.load("x")[0]} | {
        n: source.load(n) for n in names if (Path(source) / f"{n}.npy").exists()
    }


def assert_step(
    fn: Callable[..., Any],
    model: Mapping[str, Any] | None = None,
    *,
    update: Mapping[str, Any] | None = None,
    dtype: object = np.float64,
    space: str | None = None,
    precision: object = None,
    step_size: float | None = None,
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
    if model.get("train"):
        raise ValueError("assert_step: model.train needs more than one array for a state; use assert_trajectory")
    settings: dict[str, Any] = {"update": update} | ({"space": space} if space else {})
    settings |= {} if step_size is None else {"step_size": step_size}
    options: dict[str, Any] = {"precision": precision_name(precision)}
    verdicts = {}
    if _same("network", model.get("kind")) or (_same("online-pca", model.get("kind")) and "snrs" in model):
        for name, case in _drawn_cases(model, settings).items():
            verdicts[name] = _drive(fn, _arrays_of(samples(case)), case, dtype, options)
    else:
        for entry in [e for e in catalogue() if _applies(e, model)]:
            if entry.case["steps"] >= update.get("batch", 1):
                case = entry.case | {"model": entry.case["model"] | model if general else model} | settings
                verdicts[entry.name] = _drive(fn, _arrays_of(entry), case, dtype, options)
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
