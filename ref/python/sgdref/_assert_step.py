"""Drives a user's step over many cases, and asks that they pass and that together they could have failed."""

import copy
import inspect
import math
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
Trial = tuple[str, Fields, Fields]  # a name, a case and its arrays

# The fields of a model that fix the shapes and labels of its inputs.
_SHAPE_KEYS = ("kind", "family", "order", "orders")
# Two odd, one aligned, and three with a remainder for every block. The last has the largest remainders there are.
_SIZES = (7, 19, 64, 67, 1087, 1535)
# Tensors get the sizes at which the samples of one step have at most so many entries.
_MOST_ENTRIES = 1087**2
# Errors that add up show in about a hundred steps.
_LONG_RUN = 256
# The step size is raised by these factors in turn, for as long as the cases so far could not have failed.
_LONGER_STEPS = (8, 64, 512)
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


def _shapes(model: Fields) -> dict[str, Fields]:
    """A model to draw inputs from, for each shape of them. Inputs serve any model of their shape."""
    if _is_wide(model):
        return {"": ({"teacher": {"width": 2}, "noise": 0.25} if "width" in model else {}) | model}
    shapes: dict[str, Fields] = {}
    for own in (entry.case["model"] for entry in catalogue() if _applies(entry, model)):
        shapes.setdefault(" ".join(str(own[key]) for key in _SHAPE_KEYS if key in own) + ", ", own)
    return shapes


def _order(own: Fields) -> int:
    return int(max(own.get("orders", [own.get("order", 1)])))


def _sizes(own: Fields, batch: int) -> list[int]:
    if _is_wide(own):
        width = own.get("width", len(own.get("snrs", ())))
        return [width + 2, 2 * width + 17, 64 * (width // 64 + 1), _SIZES[-1] + 1024 * (width // 1024)]
    return [N for N in _SIZES if _order(own) == 1 or N == _SIZES[0] or N ** _order(own) * batch <= _MOST_ENTRIES]


def _plans(own: Fields, settings: Fields, factor: int) -> Iterator[tuple[str, int, int, float]]:
    """The name, N, steps and step size of each run to draw. A `factor` asks only for runs at a longer step."""
    sizes = _sizes(own, settings["update"].get("batch", 1))

    def step_size(N: int) -> float:
        """A gradient has the length √N, and free weights are stable for η below 1/N."""
        return 0.25 / N if same_name("euclidean", settings.get("space")) else 0.125 / math.sqrt(N)

    if factor > 1:
        for N in sorted({sizes[0], sizes[-1]}):
            yield f"N = {N}, {factor} times the step", N, 2, factor * step_size(N)
        return
    for N in sizes:
        yield f"N = {N}", N, 8 if N < 64 else 2, step_size(N)
    N = sizes[1] if _order(own) == 1 else sizes[0]
    yield f"N = {N}, a long run", N, _LONG_RUN, 0.125 / N


def _drawn_trials(model: Fields, settings: Fields, partial: bool, factor: int = 1) -> Iterator[Trial]:
    for shape, own in _shapes(model).items():
        judged = own | model if partial or _is_wide(own) else model
        for name, N, steps, eta in _plans(own, settings, factor):
            case = {"model": own, "dimension": N, "steps": steps, "step_size": eta, "seed": N, "start": "uniform"}
            drawn = samples(case | settings | {"update": {"batch": settings["update"].get("batch", 1)}})
            yield shape + name, case | {"model": judged} | settings, _arrays_of(drawn)


def _catalogue_trials(model: Fields, settings: Fields, partial: bool) -> Iterator[Trial]:
    for entry in [] if _is_wide(model) else catalogue():
        if _applies(entry, model) and entry.case["steps"] >= settings["update"].get("batch", 1):
            judged = entry.case["model"] | model if partial else model
            yield entry.name, entry.case | {"model": judged} | settings, _arrays_of(entry)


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


def _require_no_fault(verdicts: dict[str, Verdict]) -> None:
    __tracebackhide__ = True
    if failed := [name for name, verdict in verdicts.items() if verdict.verdict == "fail"]:
        raise AssertionError(
            f"{len(failed)} of {len(verdicts)} cases fail. The first is {failed[0]}:\n{verdicts[failed[0]]}"
        )
    for name, verdict in verdicts.items():
        if verdict["doubt"] == "drift":
            raise AssertionError(f"no case fails, but errors add up in {name}:\n{verdict}")


def _weakness(verdicts: dict[str, Verdict], sizes: dict[str, int], settings: Fields) -> str | None:
    """Why these cases could have missed a usual mistake, if they could. Leaving out an option is one."""
    large = [name for name, N in sizes.items() if N >= min(_SIZES[-1], max(sizes.values()))]
    if not any(verdicts[name] for name in large):
        return f"no case of N = {min(sizes[name] for name in large)} or more could decide:\n{verdicts[large[0]]}"
    update = settings["update"]
    usual = {*_USUAL_MISTAKES, *(mistake for key, mistake in _MISTAKE_OF_OPTION.items() if update.get(key))}
    if not same_name("euclidean", settings.get("space")):
        usual.discard("weight-decay")  # which a projection removes
    if verdicts[large[0]]["precision"] not in ("float", "double"):
        usual.discard("dropped-coordinates")  # one term less in the projection is below rounding at any step
    if not (unseen := usual.intersection(*(verdict.blind_to for verdict in verdicts.values() if verdict))):
        return None
    advice = (
        "Leave out step_size"
        if "step_size" in settings
        else "Give that option a value at which it acts"
        if unseen.isdisjoint(_USUAL_MISTAKES)
        else "Take a wider type"
    )
    return f"no case fails, but none could have shown: {', '.join(sorted(unseen))}. {advice}"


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
    parameter `case`, it gets each case, and `model` may be partial. It is an AssertionError if a case fails or its
    errors add up, if no case of the largest size passes, or if all that pass are blind to one usual mistake.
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
    verdicts: dict[str, Verdict] = {}
    sizes: dict[str, int] = {}

    def judge(trials: Iterator[Trial]) -> None:
        for name, case, arrays in trials:
            verdicts[name] = _drive(fn, case, arrays, dtype, precision_name(precision))
            sizes[name] = case["dimension"]

    judge(_catalogue_trials(model, settings, partial))
    judge(_drawn_trials(model, settings, partial))
    if not verdicts:
        if not partial:
            analyze({"model": model})  # a misspelt model has a better message
        raise ValueError(
            f"no case of the catalogue has inputs for {model}; use assert_trajectory with a case of your own"
        )
    _require_no_fault(verdicts)
    for factor in _LONGER_STEPS:
        if step_size is None and _weakness(verdicts, sizes, settings):
            judge(_drawn_trials(model, settings, partial, factor))
            _require_no_fault(verdicts)
    if weakness := _weakness(verdicts, sizes, settings):
        raise AssertionError(weakness)
    return verdicts
