"""Verdicts and assertions."""

import html
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from . import _core
from ._convert import Case, call, narrow_type, precision_name
from ._trees import identifier, leaves

# The keywords of `verify` that are arrays of the inputs, and of the log. Its other keywords are options.
_INPUTS = ("samples", "labels", "samples_2", "noise", "step_size", "theta", "start", "rows")
_LOG = ("x", "step", "x_next", "x_tail", "second_layer", "bias", "output_bias", "norm")


@dataclass(frozen=True)
class Verdict:
    """True only for a pass. `json` has every key of `sgdref verify --json`, and indexing reads it."""

    verdict: Literal["pass", "fail", "undecided"]
    first_bad_step: int | None
    worst_ratio: float
    blind_to: list[str]
    diagnosis: list[dict[str, Any]]
    json: dict[str, Any] = field(repr=False)
    text: str = field(repr=False)
    passes_with: list[str] | None = None
    observed: list[str] = field(default_factory=list, repr=False)
    _page: str = field(default="", repr=False, compare=False)

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    def __getitem__(self, key: str) -> Any:
        return self.json[key]

    def __str__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        """The page of `--report`. A frame keeps its style from the notebook's."""
        page = html.escape(_core.page(self._page))
        return f'<iframe srcdoc="{page}" sandbox style="width: 100%; height: 48rem; border: 0"></iframe>'


def _as_named_log(case: Case, x: Any) -> Any:
    """A dict with the case's names, for a list of trees, a tree of stacked arrays, or a module's names."""
    if isinstance(x, list | tuple) and x and not hasattr(x[0], "shape") and not isinstance(x[0], int | float | str):
        rows: dict[str, list[Any]] = {}
        if isinstance(x[0], Mapping) and not any(
            isinstance(item, Mapping | list | tuple) for item in x[0].values()
        ):
            trees = x
        elif call("roles", case, names=list(leaves(x[0]))).keys() - {"x"}:
            trees = list(map(leaves, x))
        else:
            return x
        for tree in trees:
            for name, leaf in tree.items():
                rows.setdefault(name, []).append(leaf)
        x = rows
    if not isinstance(x, Mapping):
        return x
    nested = {key: item for key, item in x.items() if isinstance(item, Mapping)}
    log = {str(key): item for key, item in x.items() if key not in nested}
    with suppress(TypeError):  # a dict of settings means nothing
        log |= leaves(nested)
    # Such as fc.weight.grad for fc_weight.grad.
    forms = {
        name: [name, identifier(name), identifier(name.rpartition(".")[0]) + "." + name.rpartition(".")[2]]
        for name in log
    }
    known = call("roles", case, names=[form for own in forms.values() for form in own])
    return {next((form for form in forms[name] if form in known), name): item for name, item in log.items()}


def verify(
    case: Case,
    x: object,
    *,
    samples: object = None,
    labels: object = None,
    samples_2: object = None,
    noise: object = None,
    step_size: object = None,
    theta: object = None,
    start: object = None,
    precision: object = None,
    radius: str = "1",
    step: object = None,
    every: int = 0,
    x_next: object = None,
    x_tail: object = None,
    law: bool = False,
    false_alarm: float = 1e-3,
    ratios: bool = False,
    bound: Literal["sharp", "worst-case"] = "sharp",
    must_see: float | None = None,
    complete: bool = False,
    diagnosis: bool = True,
    rows: object = None,
    second_layer: object = None,
    bias: object = None,
    report: str | os.PathLike[str] | None = None,
    runs_axis: int | Sequence[int] | None = None,
    column: str | None = None,
    no_start: bool = False,
    inputs: str | os.PathLike[str] | Mapping[str, object] | None = None,
    norm: object = None,
    output_bias: object = None,
) -> Verdict:
    """Judges the states or overlaps `x`: an array, a path, a dict like an archive, or a list of trees.

    Without `samples`, the inputs are those of the run folder, or of the case's seed. A custom model takes its own
    as the dict `inputs`, and its log as a dict with an array for each parameter.
    """
    options = dict(locals())  # every argument, by its name
    if x is None:
        raise TypeError("x: must be an array or a path, not None")
    x = _as_named_log(case, x)
    named, states = {}, x
    if isinstance(x, Mapping):
        log = {str(name): x[name] for name in x}
        is_states = call("roles", case, names=list(log), law=law)
        # The entries that mean nothing need not be numbers.
        named = {
            name: log[name]
            for name in log
            if len(log) == 1 or name in is_states or name.lower() == (column or "").lower()
        }
        states = next((log[name] for name in is_states if is_states[name]), None)
        options |= {"x": None, "names": list(log)}
    elif isinstance(x, str | os.PathLike):
        options |= {"x": None, "file": os.fspath(x)}
    if precision is None:
        precision = narrow_type(states)
    options["precision"] = precision_name(precision)
    options["runs_axis"] = [] if runs_axis is None else np.ravel(runs_axis).tolist()
    by_name = inputs if isinstance(inputs, Mapping) else {}
    options["inputs"] = None if isinstance(inputs, Mapping) else inputs and os.fspath(inputs)
    options["report"] = report and os.fspath(report)
    given = {name: options.pop(name) for name in _INPUTS}
    log = {name: options.pop(name) for name in _LOG}
    answer = call(
        "judge", options.pop("case"), {"inputs": given, "by_name": by_name, "log": log, "named": named}, **options
    )
    found = answer["verdict"]
    keys = ("verdict", "first_bad_step", "worst_ratio", "blind_to", "diagnosis", "passes_with", "observed")
    return Verdict(**{key: found[key] for key in keys}, json=found, text=answer["text"], _page=answer["page"])


def assert_trajectory(case: Case, x: object, **options: Any) -> Verdict:
    """As `verify`, but a fail or an undecided raises AssertionError with the diagnosis."""
    __tracebackhide__ = True
    verdict = verify(case, x, **options)
    if not verdict:
        raise AssertionError(verdict.text)
    return verdict
