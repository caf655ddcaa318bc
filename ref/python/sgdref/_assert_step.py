"""Drives a user's step over many cases, and asks that they pass and that together they could have failed."""

import copy
import inspect
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ._catalogue import Entry, catalogue, same_name
from ._convert import as_numpy, in_type, precision_name
from ._runs import Run, samples
from ._theory import analyze
from ._verify import Verdict, verify

Fields = dict[str, Any]

# The fields of a model that fix the shapes and labels of its inputs.
_SHAPE_KEYS = ("kind", "family", "order", "orders")
# Small and odd, aligned, and two with a remainder for every vector width, tile and block.
_SIZES = (19, 64, 67, 1031)
# Tensors get the sizes at which the samples of one step have at most so many entries.
_MOST_ENTRIES = 1031**2
# Free weights can run away at a step that was chosen for the sphere. Such a case ends before it overflows.
_RUNAWAY = 8

_USUAL_MISTAKES = (
    "frozen",
    "sign",
    "step-scale",
    "summed-batch",
    "chain-rule",
    "no-projection",
    "no-normalisation",
    "dropped-coordinates",
)
_MISTAKE_OF_OPTION = {
    "momentum": "momentum",
    "clip": "clipping",
    "weight_decay": "weight-decay",
    "lookahead": "look-ahead",
    "sam": "look-ahead",
}


def _is_wide(model: Mapping[str, Any]) -> bool:
    """Whether the model has a width of its own, which no entry of the catalogue could supply."""
    return same_name("network", model.get("kind")) or (
        same_name("online-pca", model.get("kind")) and "snrs" in model
    )


def _applies(entry: Entry, model: Mapping[str, Any]) -> bool:
    """Whether the entry's inputs have the shapes and labels that the model needs."""
    own = entry.case["model"]
    same = all(same_name(own.get(key), model[key]) for key in _SHAPE_KEYS if key in model)
    ranks = "snrs" not in model or len(model["snrs"]) == len(own.get("snrs", ()))
    return same and ranks and not {"update", "dynamics", "space"} & entry.case.keys() and not _is_wide(own)


def _arrays_of(source: Entry | Run) -> Fields:
    names = ("theta", "samples", "samples_2", "labels")
    if isinstance(source, Run):
        return {"start": source.start} | {n: getattr(source, n) for n in names if getattr(source, n) is not None}
    return {"start": source.load("x")[0]} | {
        n: source.load(n) for n in names if (Path(source) / f"{n}.npy").exists()
    }


def _drawn(model: Fields, N: int, steps: int, settings: Fields) -> tuple[Fields, Fields]:
    """A case and its arrays. A gradient has the length √N, and free weights are stable for η below 1/N."""
    step_size = 0.25 / N if same_name("euclidean", settings.get("space")) else 0.125 / N**0.5
    case = {"model": model, "dimension": N, "steps": steps, "step_size": step_size, "seed": N, "start": "uniform"}
    return case | settings, _arrays_of(samples(case | settings | {"update": _batch_of(settings)}))


def _batch_of(settings: Fields) -> Fields:
    return {"batch": settings["update"].get("batch", 1)}


def _wide_trials(model: Fields, settings: Fields) -> Iterator[tuple[str, Fields, Fields]]:
    width = model.get("width", len(model.get("snrs", ())))
    model = ({"teacher": {"width": 2}, "noise": 0.25} if "width" in model else {}) | model
    for N in width + 2, 2 * width + 17, 64 * (width // 64 + 1):
        yield f"N = {N}", *_drawn(model, N, 24, settings)
    N = _SIZES[-1] + 1024 * (width // 1024)
    yield f"N = {N}", *_drawn(model, N, 4, settings)


def _trials(model: Fields, settings: Fields, partial: bool) -> Iterator[tuple[str, Fields, Fields]]:
    """The name, the case and the arrays of each. Inputs serve any model of their shapes, whichever drew them."""
    if _is_wide(model):
        yield from _wide_trials(model, settings)
        return
    batch = _batch_of(settings)["batch"]
    by_shape: dict[str, Fields] = {}
    for entry in (entry for entry in catalogue() if _applies(entry, model)):
        own = entry.case["model"]
        by_shape.setdefault(" ".join(str(own[key]) for key in _SHAPE_KEYS if key in own), own)
        if entry.case["steps"] >= batch:
            yield (
                entry.name,
                entry.case | {"model": own | model if partial else model} | settings,
                _arrays_of(entry),
            )
    for shape, own in by_shape.items():
        order = max(own.get("orders", [own.get("order", 1)]))
        for N in (N for N in _SIZES if order == 1 or N**order * batch <= _MOST_ENTRIES):
            case, arrays = _drawn(own, N, 4 if order == 1 else 2, settings)
            yield f"{shape}, N = {N}", case | {"model": own | model if partial else model}, arrays


def _drive(fn: Callable[..., Any], case: Fields, arrays: Fields, dtype: object, precision: str | None) -> Verdict:
    """`arrays` has the start, θ and the samples."""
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
        if np.linalg.norm(values.astype(float), axis=0).max() > _RUNAWAY:
            break
    return verify(case | {"steps": len(states) - 1}, states, **arrays, precision=precision)


def _unseen(passes: list[Verdict], settings: Fields) -> list[str]:
    """The usual mistakes to which every pass is blind. Leaving out an option is one of them."""
    update = settings["update"]
    usual = {*_USUAL_MISTAKES, *(mistake for key, mistake in _MISTAKE_OF_OPTION.items() if update.get(key))}
    if not same_name("euclidean", settings.get("space")):
        usual.discard("weight-decay")  # which a projection removes
    return sorted(usual.intersection(*(verdict.blind_to for verdict in passes)))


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
    """Drives `fn(x, sample, label, eta)`, which returns the next state, over inputs of many sizes.

    Models without labels get `fn(x, sample, eta)`. `model` and `update` say what `fn` implements. If `fn` has a
    parameter `case`, it gets each case, and `model` may be partial. It is an AssertionError if a case fails, if no
    case of the largest size passes, or if all that pass are blind to one of the usual mistakes.
    """
    __tracebackhide__ = True
    partial = "case" in inspect.signature(fn).parameters
    if model is None and not partial:
        raise TypeError(
            "assert_step: say which model the step is for, as in model={'kind': 'glm', 'family': 'logistic'}"
        )
    for name, value in ("model", model), ("update", update):
        if not isinstance(value, Mapping | None):
            raise TypeError(f"assert_step: {name} must be a dict, as in a case, not a {type(value).__name__}")
    model = dict(model or {})
    if model.get("train"):
        raise ValueError("assert_step: model.train needs more than one array for a state; use assert_trajectory")
    settings: Fields = {"update": dict(update or {})} | ({"space": space} if space else {})
    settings |= {} if step_size is None else {"step_size": step_size}
    verdicts, sizes = {}, {}
    for name, case, arrays in _trials(model, settings, partial):
        verdicts[name], sizes[name] = _drive(fn, case, arrays, dtype, precision_name(precision)), case["dimension"]
    if not verdicts:
        if not partial:
            analyze({"model": model})  # a misspelt model has a better message
        raise ValueError(
            f"no case of the catalogue has inputs for {model}; use assert_trajectory with a case of your own"
        )
    if failed := [name for name, verdict in verdicts.items() if verdict.verdict == "fail"]:
        raise AssertionError(
            f"{len(failed)} of {len(verdicts)} cases fail. The first is {failed[0]}:\n{verdicts[failed[0]]}"
        )
    large = [name for name, N in sizes.items() if N >= min(_SIZES[-1], max(sizes.values()))]
    if not any(verdicts[name] for name in large):
        raise AssertionError(f"no case of N = {sizes[large[0]]} or more could decide:\n{verdicts[large[0]]}")
    if unseen := _unseen([verdict for verdict in verdicts.values() if verdict], settings):
        raise AssertionError(
            f"no case fails, but none could have shown: {', '.join(unseen)}. Leave out step_size, take a wider "
            "type, or give each option a value at which it acts"
        )
    return verdicts
