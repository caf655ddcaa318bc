"""A verified reference for online SGD on the sphere and the Stiefel manifold."""

from ._assert_step import assert_step
from ._catalogue import Entry, catalogue
from ._convert import Case
from ._runs import Run, golden, run, samples, show
from ._theory import HittingLaw, Paths, analyze, hitting_law, paths, study, sweep
from ._verify import Verdict, assert_trajectory, verify

__all__ = [
    "Case",
    "Entry",
    "HittingLaw",
    "Paths",
    "Run",
    "Verdict",
    "analyze",
    "assert_step",
    "assert_trajectory",
    "catalogue",
    "golden",
    "hitting_law",
    "paths",
    "run",
    "samples",
    "show",
    "study",
    "sweep",
    "verify",
]
