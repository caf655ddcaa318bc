"""The manual's table of the same scripts under `watch`, `assert_close` against a float64 copy, and `gradcheck`."""

from contextlib import suppress
from pathlib import Path

import torch
from scripts import RIGHT, WRONG, Script


def by_watch(make):
    script = make()
    with suppress(AssertionError), script.watch() as watch:
        script.loop(watch(script.batches))
    return bool(watch.verdict)


def by_assert_close(make):
    narrow, wide = make(), make(dtype=torch.float64)
    for script in (narrow, wide):
        script.loop(script.batches)
    try:
        torch.testing.assert_close(list(narrow.net.parameters()), [p.float() for p in wide.net.parameters()])
    except AssertionError:
        return False
    return True


def by_gradcheck(make):
    script = make(dtype=torch.float64)
    # It moves the parameters in place, so the loss need not take them.
    parameters = tuple(script.net.parameters())
    return torch.autograd.gradcheck(
        lambda *_: script.written(*script.batches[0]), parameters, raise_exception=False
    )


def test_the_manuals_table_is_what_is_measured():
    alike = {}
    for name, mistake in [(name, "") for name in RIGHT] + [(WRONG[mistake][0], mistake) for mistake in WRONG]:

        def make(name=name, mistake=mistake, **more):
            return Script(mistake, **RIGHT[name], **more)

        passes = [check(make) for check in (by_watch, by_assert_close, by_gradcheck)]
        cells = [
            ("{}" if passed != bool(mistake) else "**{}**").format("pass" if passed else "fail")
            for passed in passes
        ]
        alike.setdefault(("wrong" if mistake else "right", " | ".join(cells)), []).append(mistake or name)
    rows = [f"| {kind}: {'; '.join(scripts)} | {cells} |\n" for (kind, cells), scripts in alike.items()]
    assert "".join(rows) in (Path(__file__).parents[2] / "docs/watch.md").read_text(), "".join(rows)
