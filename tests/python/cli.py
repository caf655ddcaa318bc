"""Calls to the sgdref command."""

import json
import os
import resource
import subprocess
from itertools import takewhile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
SGDREF = os.environ.get("SGDREF", str(ROOT / "build/bin/sgdref"))
GOLDEN = ROOT / "data/golden"
ENTRIES = json.loads((GOLDEN / "catalogue.json").read_text("utf-8"))
ALL_CASES = {entry["name"]: entry["case"] for entry in ENTRIES}
# The papers' models come first. Formulas, networks, the optimisers' options and aligned sizes follow them.
CASES = dict(takewhile(lambda item: not item[0].startswith("formula-"), ALL_CASES.items()))
CUSTOM_CASES = {name: case for name, case in ALL_CASES.items() if case["model"]["kind"] == "custom"}
STATUS = {"pass": 0, "fail": 1, "undecided": 3}


def sgdref(*args, env=None, memory=None):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))

    return subprocess.run(
        [SGDREF, *map(str, args)],
        check=False,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=120,
        env=env and {**os.environ, **env},
        preexec_fn=cap if memory else None,
    )


def succeed(*args, **options):
    done = sgdref(*args, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def refused(done, *causes):
    """Bad input is exit status 2 and one line, which names one of the causes."""
    assert done.returncode == 2, done.stdout + done.stderr
    assert len(done.stderr.strip().splitlines()) == 1, done.stderr
    assert any(cause.lower() in done.stderr.lower() for cause in causes), done.stderr


def verify(folder, candidate, *options):
    done = sgdref("verify", folder, candidate, "--json", "--threads", 1, *options)
    assert done.returncode in STATUS.values(), done.stderr
    report = json.loads(done.stdout)
    assert done.returncode == STATUS[report["verdict"]]
    return report


def verify_array(folder, array, scratch, *options):
    np.save(scratch / "candidate.npy", array)
    return verify(folder, scratch / "candidate.npy", *options)


def write_case(case, scratch):
    (scratch / "case.json").write_text(json.dumps(case))
    return scratch / "case.json"


def golden(case, scratch, *options):
    succeed("golden", write_case(case, scratch), "--out", scratch / "golden", *options)
    return scratch / "golden"


def own_folder(name, scratch):
    """A catalogue case's inputs with no manifest, so that they may be changed."""
    folder = scratch / "own"
    folder.mkdir()
    for file in (GOLDEN / name).iterdir():
        if file.name not in ("manifest.json", "x_tail.npy", "overlap.npy", "step.npy"):
            (folder / file.name).write_bytes(file.read_bytes())
    return folder


def first_diagnosis(report):
    return report["diagnosis"][0]["id"] if report["diagnosis"] else "none"
