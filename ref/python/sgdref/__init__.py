"""A verified reference for online SGD on the sphere and the Stiefel manifold."""

from importlib import import_module
from types import ModuleType

from ._assert_step import assert_step
from ._catalogue import Entry, catalogue
from ._convert import Case
from ._runs import Run, golden, run, samples, show
from ._theory import HittingLaw, Limit, Paths, analyze, hitting_law, paths, study, sweep
from ._trace import trace
from ._verify import Verdict, assert_trajectory, verify
from ._watch import Watch, watch

__all__ = [
    "Case",
    "Entry",
    "HittingLaw",
    "Limit",
    "Paths",
    "Run",
    "Verdict",
    "Watch",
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
    "trace",
    "verify",
    "watch",
]


def __getattr__(name: str) -> ModuleType:
    """`strategies` needs Hypothesis, so it is imported when it is asked for."""
    if name != "strategies":
        raise AttributeError(f"module 'sgdref' has no attribute '{name}'")
    return import_module(".strategies", __name__)
