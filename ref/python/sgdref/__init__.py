"""A verified reference for online SGD on the sphere and the Stiefel manifold."""

from ._catalogue import Entry, assert_step, catalogue
from ._convert import Case
from ._runs import Run, analyze, golden, run, samples
from ._verify import Verdict, assert_trajectory, verify

__all__ = [
    "Case",
    "Entry",
    "Run",
    "Verdict",
    "analyze",
    "assert_step",
    "assert_trajectory",
    "catalogue",
    "golden",
    "run",
    "samples",
    "verify",
]
