"""Judges a PyTorch loop as it is written."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from ._convert import precision_name
from ._verify import Verdict, verify

if TYPE_CHECKING:
    from ._recorder import Recorder

Batch = TypeVar("Batch")


class Batches(Generic[Batch]):
    """A loader whose batches are recorded as the loop takes them. It has the loader's length."""

    def __init__(self, loader: Iterable[Batch], recorder: "Recorder") -> None:
        self._loader, self._recorder = loader, recorder
        self._for_next: Iterator[Batch] | None = None

    def __len__(self) -> int:
        return len(self._loader)  # type: ignore[arg-type]

    def __iter__(self) -> Iterator[Batch]:
        try:
            for batch in self._loader:
                self._recorder.begin(batch)
                try:
                    yield batch
                finally:  # also after a break
                    self._recorder.end()
        finally:
            self._recorder.end_of_loader()

    def __next__(self) -> Batch:
        self._for_next = self._for_next or iter(self)
        return next(self._for_next)


class Watch:
    """What `watch` gives. Call it on a loader, and loop over the result."""

    def __init__(self, recorder: "Recorder") -> None:
        self._recorder = recorder
        self._verdict: Verdict | None = None

    def __enter__(self) -> "Watch":
        self._recorder.attach()
        return self

    def __call__(self, loader: Iterable[Batch]) -> Batches[Batch]:
        return Batches(loader, self._recorder)

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        __tracebackhide__ = True
        try:
            if kind is None:
                self._recorder.end()
        finally:
            self._recorder.detach()
        if kind is not None:
            return
        self._recorder.require_the_same_loss()
        if not self.verdict:
            raise AssertionError(self.verdict.text + self._recorder.remarks())

    @property
    def case(self) -> dict[str, Any]:
        """Its `listed_steps` are the steps that are judged."""
        return self._recorder.case()

    @property
    def skipped(self) -> int:
        """How many steps a loss scaler has skipped."""
        return self._recorder.skipped

    @property
    def verdict(self) -> Verdict:
        if self._verdict is None or self._recorder.is_attached:
            with tempfile.TemporaryDirectory() as folder:
                self._recorder.write(Path(folder))
                try:
                    self._verdict = verify(folder, folder)
                except ValueError as problem:
                    raise ValueError(str(problem).replace(folder + os.sep, "the watched loop's ")) from None
        return self._verdict

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes a new folder, which `sgdref verify FOLDER` judges in the same way."""
        target = Path(folder)
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise ValueError(f"{target}: exists and is no empty folder; nothing is overwritten")
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".sgdref-", dir=target.parent) as aside:
            (new := Path(aside) / "new").mkdir()
            self._recorder.write(new)
            new.rename(target)


def watch(
    net: Any,
    optimiser: Any,
    loss: Callable[..., Any],
    *,
    update: Mapping[str, Any] | None = None,
    precision: object = None,
    accumulate: int = 1,
) -> Watch:
    """Leaving the block raises AssertionError, unless the loop's steps are those of `loss(net, *batch)`.

    `update` declares what cannot be seen, such as `{"clip": 1.0}`. So many batches as `accumulate` make one step,
    whose loss is that of all their samples together.
    """
    from ._recorder import Recorder

    if not isinstance(accumulate, int) or accumulate < 1:
        raise ValueError(f"accumulate: must be a whole number from 1, not {accumulate!r}")
    return Watch(Recorder(net, optimiser, loss, dict(update or {}), precision_name(precision), accumulate))
