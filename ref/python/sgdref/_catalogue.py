"""The catalogue of proved goldens, for a test suite."""

import json
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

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


def same_name(ours: object, given: object) -> bool:
    """Names are compared as in a case."""
    return ours == (given.lower().replace("_", "-").replace(" ", "-") if isinstance(given, str) else given)


def catalogue(pattern: str = "*", **model: object) -> list[Entry]:
    """The entries whose name fits the pattern and whose model has these fields, as in `catalogue(kind="glm")`."""
    entries = [Entry(**item) for item in json.loads((_FOLDER / "catalogue.json").read_text(encoding="utf-8"))]
    chosen = [
        e
        for e in entries
        if fnmatch(e.name, pattern) and all(same_name(e.case["model"].get(k), v) for k, v in model.items())
    ]
    # An empty list would make a parametrised test vanish without a word.
    if not chosen:
        raise ValueError(f"no case of the catalogue fits {pattern!r} and {model}")
    return chosen
