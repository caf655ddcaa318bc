"""Samples, runs and goldens, in memory."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._convert import Case, call, precision_name


@dataclass(frozen=True, repr=False, eq=False)
class Run:
    """The arrays of a run folder. Row 0 of `x` is the start."""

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

    @property
    def start(self) -> NDArray[np.float64]:
        return np.array(self.x[0])

    def __repr__(self) -> str:
        return f"Run(case={self.case}, x of shape {self.x.shape})"


def _produce(case: Case, step_size: object, rows: object = None, **options: object) -> Run:
    answer = call("produce", case, {"inputs": {"step_size": step_size, "rows": rows}}, **options)
    # A network without a teacher has neither.
    absent: dict[str, Any] = {"theta": np.empty(0), "overlap": np.empty(0)}
    return Run(**(absent | answer))


def samples(case: Case) -> Run:
    """The inputs of a case: θ, the start, the samples and the labels. No step is taken."""
    return _produce(case, None, what="samples", samples=True)


def run(
    case: Case,
    precision: object = "double",
    *,
    samples: bool = False,
    step_size: object = None,
    rows: object = None,
) -> Run:
    """One run in that precision. `step_size` is an array with one η for each step, and `rows` with its samples."""
    return _produce(case, step_size, rows, what="run", samples=samples, precision=precision_name(precision))


def golden(case: Case, *, proof: str | None = None, step_size: object = None, rows: object = None) -> Run:
    """The exact trajectory, rounded to binary128, with its inputs."""
    return _produce(case, step_size, rows, what="golden", samples=True, proof=proof)
