"""Samples, runs and goldens, in memory."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._convert import Case, call, precision_name


@dataclass(frozen=True, repr=False, eq=False)
class Run:
    """The arrays of a run folder. Row 0 of `x` is the start.

    Each is also `run[name]`. Those of a custom model have the case's names, and are found in that way only.
    """

    case: dict[str, Any]
    summary: dict[str, Any]
    step_size: float | NDArray[np.float64]
    theta: NDArray[np.float64]
    x: NDArray[np.float64]
    step: NDArray[np.int64]
    overlap: NDArray[np.float64]
    x_tail: NDArray[np.float64] | None = None
    samples: NDArray[np.float32] | None = None
    samples_2: NDArray[np.float32] | None = None
    labels: NDArray[np.float32] | None = None
    noise: NDArray[np.float32] | None = None
    rows: NDArray[np.int64] | None = None
    second_layer: NDArray[np.float64] | None = None
    second_layer_tail: NDArray[np.float64] | None = None
    bias: NDArray[np.float64] | None = None
    bias_tail: NDArray[np.float64] | None = None
    output_bias: NDArray[np.float64] | None = None
    output_bias_tail: NDArray[np.float64] | None = None
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.arrays[name]

    @property
    def start(self) -> NDArray[np.float64]:
        return np.array(self.x[0])

    def __repr__(self) -> str:
        return f"Run(case={self.case}, arrays={ {name: array.shape for name, array in self.arrays.items()} })"


Inputs = Mapping[str, object] | None


def _produce(case: Case, step_size: object, rows: object, inputs: Inputs, **options: object) -> Run:
    groups = {"inputs": {"step_size": step_size, "rows": rows}, "by_name": inputs or {}}
    answer = call("produce", case, groups, **options)
    arrays = {name: value for name, value in answer.items() if isinstance(value, np.ndarray)}
    is_custom = answer["case"]["model"]["kind"].lower() == "custom"
    known = ("case", "summary", "step_size", "step", "rows") if is_custom else [entry.name for entry in fields(Run)]
    # A custom model has none of these, and a network without a teacher has only x.
    absent: dict[str, Any] = {"theta": np.empty(0), "overlap": np.empty(0), "x": np.empty(0)}
    return Run(**(absent | {name: answer[name] for name in answer if name in known}), arrays=arrays)


def samples(case: Case) -> Run:
    """The inputs of a case: θ, the start, the samples and the labels. No step is taken."""
    return _produce(case, None, None, None, what="samples", samples=True)


def run(
    case: Case,
    precision: object = "double",
    *,
    samples: bool = False,
    step_size: object = None,
    rows: object = None,
    inputs: Inputs = None,
) -> Run:
    """One run in that precision. `step_size` is an array with one η for each step, and `rows` with its samples.

    `inputs` has any other arrays that a folder might have, such as a custom model's inputs and starts.
    """
    return _produce(case, step_size, rows, inputs, what="run", samples=samples, precision=precision_name(precision))


def golden(
    case: Case, *, proof: str | None = None, step_size: object = None, rows: object = None, inputs: Inputs = None
) -> Run:
    """The exact trajectory, rounded to binary128, with its inputs."""
    return _produce(case, step_size, rows, inputs, what="golden", samples=True, proof=proof)


def show(case: Case) -> str:
    """The whole step of a case, as formulas."""
    return str(call("show", case)["step"])
