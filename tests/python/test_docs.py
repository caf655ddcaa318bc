"""The README's loop and the docs' commands run as they are printed."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from cli import ROOT, SGDREF

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)


def shell(script, scratch):
    path = os.pathsep.join([str(Path(SGDREF).parent), str(Path(sys.executable).parent), os.environ["PATH"]])
    env = os.environ | {"PATH": path}
    return subprocess.run(["bash", "-ec", script], cwd=scratch, env=env, capture_output=True, text=True)


@pytest.fixture
def checkout(tmp_path):
    for name in ("data", "tests"):
        (tmp_path / name).symlink_to(ROOT / name)
    (tmp_path / "mine.py").write_text(blocks(PAGES[0], "python")[0])
    return tmp_path


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_and_links(page, checkout):
    for script in blocks(page, "sh"):
        if re.search(r"^sgdref ", script, re.M):
            done = shell(script, checkout)
            assert done.returncode == 0, script + done.stdout + done.stderr
    for target, anchor in re.findall(r"\]\(([\w/.-]*)(?:#([\w-]+))?\)", page.read_text()):
        text = (page.parent / target if target else page).read_text()
        headings = [
            re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in re.findall(r"^#+ (.*)", text, re.M)
        ]
        assert not anchor or anchor in headings, (target, anchor)
    for source, quoted in re.findall(r"<!-- (\S+\.(?:py|cpp|json)) -->\n```\w+\n(.*?)```", page.read_text(), re.S):
        assert quoted in (ROOT / source).read_text()


def test_the_readme_loop_passes_and_fails_as_shown(checkout):
    script = (
        "sgdref golden data/cases/he3.json --out golden --force; python3 mine.py; sgdref verify golden mine.npy"
    )
    passed, failed = blocks(PAGES[0], "text")
    done = shell(script, checkout)
    assert done.returncode == 0 and passed.split("(")[0] in done.stdout
    (checkout / "mine.py").write_text((checkout / "mine.py").read_text().replace("(G - (G @ x) * x)", "G"))
    done = shell(script, checkout)
    assert done.returncode == 1 and all(line.rstrip(" …") in done.stdout for line in failed.splitlines())


def test_the_newcomers_model_passes_and_fails_as_shown():
    source = (
        (ROOT / "tests/examples/test_my_model.py")
        .read_text()
        .replace("    sgdref.assert_trajectory", "    return sgdref.verify")
    )
    for text, shown in zip(
        (source, source.replace("slope = 2 * ", "slope = ")),
        blocks(ROOT / "docs/your-model.md", "text"),
        strict=True,
    ):
        names = {}
        exec(text, names)
        assert names["test_my_model"]().text.startswith(shown.strip())
