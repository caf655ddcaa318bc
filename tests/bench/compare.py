"""Runs the benchmarks and their peers, and prints the ratios as Markdown. Usage: compare.py BUILD_DIR."""

import json
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import mpmath
import numpy as np
import peers

BUILD = Path(sys.argv[1]).resolve()
HE3 = Path(__file__).parents[2] / "data" / "cases" / "he3.json"
ROUNDS = 30


def time_each(work, count):
    """Nanoseconds for each of `count` items."""
    return timeit.timeit(work, number=1) / count * 1e9


def command(*arguments, prefix=()):
    done = subprocess.run([*prefix, BUILD / "bin" / "sgdref", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def ours():
    flags = ["--benchmark_format=json", "--benchmark_min_time=0.05"]
    report = subprocess.check_output([BUILD / "bin" / "sgdref-bench", *flags], stderr=subprocess.DEVNULL)
    return {run["name"]: run["real_time"] for run in json.loads(report)["benchmarks"]}


def run_folder(folder, N, steps, *flags):
    settings = [f"--set={setting}" for setting in (f"dimension={N}", f"steps={steps}", "delta=1e-3")]
    command("run", HE3, *settings, "--out", folder, "--force", *flags)


def peak_megabytes(*arguments):
    return int(command(*arguments, prefix=["time", "-f", "%M"]).stderr.split()[-1]) * 1024 / 1e6


def show(nanoseconds):
    unit, name = next(
        (u, n) for u, n in ((1e9, "s"), (1e6, "ms"), (1e3, "µs"), (1, "ns")) if nanoseconds >= u or u == 1
    )
    return f"{nanoseconds / unit:.3g} {name}"


def measure(work):
    """The least time of each job. All take turns, so that a busy spell of the machine does not fall on one side."""
    rng = np.random.default_rng(0)
    x, theta = np.linalg.qr(rng.standard_normal((1000, 2)))[0].T.copy()
    X, V = (np.linalg.qr(rng.standard_normal((64, 3)))[0] for _ in range(2))
    assert mpmath.libmp.BACKEND == "gmpy"
    run_folder(work, 1000, 20_000, "--samples")
    buffer = np.empty(16384)
    copy = ["sh", "-c", 'cp "$1/x.npy" "$2"', "copy"]
    jobs = {
        "numba": (lambda: peers.numba_run(rng, x.copy(), theta, 20_000, 1e-6), 20_000),
        "verify/1": (lambda: command("verify", work, work / "x.npy", "--threads=1"), 20_000),
        "verify/2": (lambda: command("verify", work, work / "x.npy", "--threads=2"), 20_000),
        "numpy/normal": (lambda: [rng.standard_normal(out=buffer) for _ in range(200)], 200 * 16384),
        "numpy/loop": (lambda: peers.numpy_run(rng, x, theta, 20_000, 1e-6), 20_000),
        "mpmath": (lambda: peers.mpmath_run(rng, x, theta, 10, 1e-6), 10),
        "numba/chain": (lambda: peers.numba_chain(rng, 1000, 16, 200_000, 1e-6), 16 * 200_000),
        "numpy/tensor": (lambda: peers.numpy_tensor_run(rng, X, V, np.array([3.0, 2, 1]), 50, 1e-5), 50),
        "catalogue": (lambda: command("catalogue", "judge", "--threads=1", "--", *copy), 1),
    }
    rounds = [ours() | {name: time_each(*job) for name, job in jobs.items()} for _ in range(ROUNDS)]
    return {name: min(times[name] for times in rounds) for name in rounds[0]}


def speed(times):
    rows = [
        ("a step of `run`, He₃, N = 1000, double", "steps/double/1000", "numba, fastmath", "numba", 2),
        ("the same in float", "steps/float/1000", "our double", "steps/double/1000", 1),
        ("a normal variate", "normal", "NumPy", "numpy/normal", 6),
        ("a step of `verify`, files read", "verify/1", "the NumPy loop", "numpy/loop", 1),
        ("the same on two cores", "verify/2", "one core", "verify/1", 1.7),
        ("a step of `run` in quad", "steps/quad/1000", "mpmath, gmpy2", "mpmath", 40),
        ("a step of an overlap chain", "chain/1000", "numba, fastmath", "numba/chain", 4),
        ("a dense tensor step, p = 3, N = 64, r = 3", "steps/tensor/64", "NumPy, BLAS", "numpy/tensor", 3),
    ]
    print("| work | sgdref | peer | its time | ratio | target |\n|---|---|---|---|---|---|")
    for name, job, peer, peer_job, target in rows:
        time, theirs = times[job], times[peer_job]
        print(f"| {name} | {show(time)} | {peer} | {show(theirs)} | {theirs / time:.2f} | {target} |")
    print("\nThe whole catalogue:", show(times["catalogue"]))
    print("A Philox word:", show(times["words"]))
    print("A chain's step at N = 10², 10⁶, 10⁹:", ", ".join(show(times[f"chain/{10**k}"]) for k in (2, 6, 9)))


def growth(work, own):
    print(
        "\n| N | `run`, a coordinate | `verify`, a coordinate | its candidate | its memory |\n|---|---|---|---|---|"
    )
    for N, entries in [(1000, 25e6)] + [(10**k, 250e6) for k in range(2, 7)]:
        run_folder(work, N, int(entries / N), "--samples")
        started = timeit.default_timer()
        memory = peak_megabytes("verify", work, work / "x.npy", "--threads=1")
        each = (timeit.default_timer() - started) / entries * 1e9
        stepping = own[f"steps/double/{N}"] / N
        print(f"| {N} | {show(stepping)} | {show(each)} | {entries * 8e-9:.1f} GB | {memory:.0f} MB |")
    runs = [peak_megabytes("run", HE3, "--set=dimension=1000", f"--set=steps={steps}") for steps in (10**5, 10**6)]
    print("\n`run` at N = 1000 for 10⁵ and 10⁶ steps: {:.0f} and {:.0f} MB".format(*runs))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        times = measure(Path(scratch) / "run")
        speed(times)
        if "--speed" not in sys.argv:
            growth(Path(scratch) / "run", times)
