"""What the theory predicts, and what many runs do."""

import csv
import os
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._convert import Case, call, precision_name

Folder = str | os.PathLike[str] | None
_TRAINED = ("second_layer", "bias", "output_bias")


def analyze(
    case: Case, at: Iterable[float | str] | float | str = (), *, until: float = 0.5, best_delta: bool = True
) -> dict[str, Any]:
    """What `sgdref analyze --json` prints. Real numbers are decimal strings."""
    points = at if isinstance(at, Iterable) and not isinstance(at, str) else [at]
    return call("analyse", case, at=[str(m) for m in points], until=until, best_delta=best_delta)


@dataclass(frozen=True, eq=False)
class HittingLaw:
    """`probability[k]` is that of having arrived within `steps[k]` steps, and `error[k]` estimates its error."""

    steps: NDArray[np.float64]
    probability: NDArray[np.float64]
    error: NDArray[np.float64]
    deciles: NDArray[np.float64]

    @property
    def median(self) -> float:
        return float(self.deciles[4])


def hitting_law(case: Case, *, until: float = 0.5, steps: object = ()) -> HittingLaw:
    """The law of the first step at which the overlap reaches `until`: at these `steps`, or at 200 that span it."""
    found = call("law", case, until=until, steps=np.ravel(np.asarray(steps, float)))
    found["deciles"] = [np.inf if steps is None else steps for steps in found["deciles"]]
    return HittingLaw(**{key: np.array(values, float) for key, values in found.items()})


@dataclass(frozen=True, eq=False)
class Limit:
    """The limit N → ∞ at each `step`. `error` is that of the worst entry, and `trained` has the other layers."""

    step: NDArray[np.int64]
    M: NDArray[np.float64]
    Q: NDArray[np.float64]
    loss: NDArray[np.float64]
    error: NDArray[np.float64]
    trained: dict[str, NDArray[np.float64]]


@dataclass(frozen=True, eq=False)
class Paths:
    """`overlap[k, r]` is run r's at `step[k]`, and `bands[q][k]` their quantile q. `measure` is "m", "|m|", ….

    `M[k, r]` and `Q[k, r]` are that run's matrices. `loss` and `limit` are computed when they are first asked for.
    """

    step: NDArray[np.int64]
    overlap: NDArray[np.float64]
    bands: dict[float, NDArray[np.float64]]
    measure: str
    method: str
    _case: Case = field(repr=False)
    _threads: int | None = field(repr=False)
    _arrays: dict[str, NDArray[np.float64]] = field(repr=False)

    def _kept(self) -> dict[str, NDArray[np.float64]]:
        if not self._arrays:
            raise ValueError("M and Q would have over 10⁸ numbers in all; take fewer runs or points")
        return self._arrays

    @property
    def M(self) -> NDArray[np.float64]:
        return self._kept()["M"]

    @property
    def Q(self) -> NDArray[np.float64]:
        return self._kept()["Q"]

    @property
    def trained(self) -> dict[str, NDArray[np.float64]]:
        return {name: self._kept()[name] for name in _TRAINED if name in self._kept()}

    @cached_property
    def loss(self) -> NDArray[np.float64]:
        parts = [self.M.swapaxes(-1, -2), self.Q, *self.trained.values()]
        states = np.concatenate([part.reshape(self.overlap.size, -1) for part in parts], axis=1)
        found = call("losses", self._case, {"log": {"states": states}}, threads=self._threads)
        return np.reshape(found["loss"], self.overlap.shape)

    @cached_property
    def limit(self) -> Limit:
        found = call("limit", self._case, steps=self.step.tolist(), threads=self._threads)
        trained = {name: found.pop(name) for name in _TRAINED if name in found}
        return Limit(**found, trained=trained)


def paths(
    case: Case,
    *,
    runs: int = 100,
    points: int = 200,
    quantiles: Iterable[float] = (0.1, 0.5, 0.9),
    full: bool = False,
    threads: int | None = None,
) -> Paths:
    """The overlaps of many seeds along the way. Where there is a chain, a step costs the same at every N."""
    levels = [float(q) for q in quantiles]
    found = call("paths", case, runs=runs, points=points, quantiles=levels, full=full, threads=threads)
    bands = dict(zip(levels, found["bands"], strict=True))
    arrays = {name: found[name] for name in ("M", "Q", *_TRAINED) if name in found}
    step = np.array(found["step"], np.int64)
    return Paths(step, found["overlap"], bands, found["measure"], found["method"], found["case"], threads, arrays)


def _cell(text: str) -> int | float | str | None:
    try:
        return int(text) if text.isdigit() else float(text)
    except ValueError:
        return text or None


def _in_folder(command: str, case: Case, out: Folder, **options: object) -> dict[str, Any]:
    """The command's JSON, with the rows of its results.csv under "results"."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "out" if out is None else Path(out)
        answer = call(command, case, out=str(folder), **options)
        if answer.get("complete", True):
            with open(folder / "results.csv", encoding="utf-8", newline="") as file:
                answer["results"] = [
                    {key: _cell(text) for key, text in row.items()} for row in csv.DictReader(file)
                ]
        return answer


def sweep(
    case: Case,
    *,
    runs: int,
    dimensions: Iterable[int] | None = None,
    until: float = 0.5,
    scale: Mapping[str, float] | None = None,
    vary: Mapping[str, Iterable[object]] | None = None,
    final: bool = False,
    full: bool = False,
    shard: str | None = None,
    threads: int | None = None,
    out: Folder = None,
) -> dict[str, Any]:
    """What `sgdref sweep --json` prints, and each run under "results". Without `out` it keeps no files."""
    dimensions = None if dimensions is None else list(dimensions)
    scale = scale or {}
    vary = {key: [values] if isinstance(values, str) else list(values) for key, values in (vary or {}).items()}
    shard = "1/1" if out is None else shard
    return _in_folder("sweep", **locals())  # every argument, by its name


def study(
    case: Case,
    *,
    precisions: Iterable[object] | None = None,
    runs: int = 8,
    until: float = 0.5,
    overlap_tolerance: float = 0.05,
    time_tolerance: float = 0.25,
    accumulate: object = None,
    search: bool = True,
    parts: bool = False,
    threads: int | None = None,
    out: Folder = None,
    force: bool = False,
) -> dict[str, Any]:
    """What `sgdref study --json` prints, and each run under "results". Without `out` it keeps no files."""
    if isinstance(precisions, str):
        precisions = precisions.split(",")
    precisions = None if precisions is None else [precision_name(precision) for precision in precisions]
    accumulate = precision_name(accumulate)
    return _in_folder("study", **locals())  # every argument, by its name
