"""What large checks and studies cost beside the runs that they need, and what a second thread gains.

Usage: costs.py BUILD_DIR
"""

import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np

SGDREF = Path(sys.argv[1]).resolve() / "bin" / "sgdref"
CASES = Path(__file__).parents[2] / "data" / "cases"
TENSOR = [
    "dimension=300",
    'model={"kind": "multi-spike", "order": 3, "snrs": [3, 2, 1]}',
    "start=uniform",
    "steps=1",
]
ROUNDS = 3


def job(*words, at_once=1):
    def work():
        processes = [
            subprocess.Popen([SGDREF, *map(str, words)], stdout=subprocess.DEVNULL) for _ in range(at_once)
        ]
        assert all(process.wait() == 0 for process in processes), words

    return work


def he3(*settings):
    return [CASES / "he3.json", *(f"--set={setting}" for setting in ("delta=1e-3", *settings))]


def compare(name, first, second):
    """The two take turns, and each time is the least of its rounds."""
    rounds = [[timeit.timeit(work, number=1) for work in (first, second)] for _ in range(ROUNDS)]
    ours, theirs = np.min(rounds, axis=0)
    print(f"| {name} | {ours:.2f} s | {theirs:.2f} s | {ours / theirs:.2f} |", flush=True)


def judged(folder, *settings):
    job("run", *he3(*settings), "--samples", "--out", folder)()
    return lambda *flags: job("verify", folder, folder / "x.npy", *flags)


def limits():
    a, b, quotient, large = np.full(8000, 0.3), np.full(8000, 0.7), np.empty(8000), np.ones(10**8)
    division = min(timeit.repeat(lambda: np.divide(a, b, out=quotient), number=1, repeat=1000)) / len(a)
    reading = min(timeit.repeat(lambda: large @ large, number=1, repeat=3)) / len(large)
    print(
        f"\nNumPy divides a double in {division * 1e9:.2f} ns, and reads one from memory in {reading * 1e9:.2f} ns."
    )


with tempfile.TemporaryDirectory() as scratch:
    work = Path(scratch)
    study = [
        "study",
        CASES / "phase-retrieval.json",
        "--precisions=bfloat16",
        "--no-search",
        "--force",
        "--out",
        work / "study",
    ]
    narrow = job(
        "run", CASES / "phase-retrieval.json", "--precision=bfloat16", "--set=steps=80000", "--set=record_every=20"
    )
    large, medium = (
        judged(work / "a", "dimension=1000000", "steps=100"),
        judged(work / "b", "dimension=10000", "steps=10000"),
    )
    alone = ["run", *he3("dimension=1000", "steps=300000")]
    print("| work, and what it is set against | its time | the other's | ratio |\n|---|---|---|---|")
    compare("`study` of bfloat16; as many steps of `run`", job(*study, "--threads=1"), narrow)
    compare("`verify` of 10⁸ coordinates at N = 10⁶; at N = 10⁴", large("--threads=1"), medium("--threads=1"))
    tensor = judged(work / "c", *TENSOR)
    compare(
        "`verify` of one tensor step; its `run`",
        tensor("--threads=1"),
        job("run", *he3(*TENSOR), "--samples", "--force", "--out", work / "d"),
    )
    compare("`verify` at N = 10⁴ on one thread; on two", medium("--threads=1"), medium("--threads=2"))
    compare("that `study` on one thread; on two", job(*study, "--threads=1"), job(*study, "--threads=2"))
    compare(
        "two separate runs, one after the other; at once",
        lambda: [job(*alone)() for _ in range(2)],
        job(*alone, at_once=2),
    )
    limits()
