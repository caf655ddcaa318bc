"""Runs the benchmarks and their peers, and prints the ratios as Markdown.

Usage: compare.py BUILD_DIR [--speed]
"""

import json
import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import mpmath
import numpy as np
import peers

BUILD = Path(sys.argv[1]).resolve()
HE3 = Path(__file__).parents[2] / "data" / "cases" / "he3.json"
ROUNDS = 5
SNRS = np.linspace(4, 1, 50)
# What `verify` is timed on: settings of he3.json, and the number of steps.
JUDGED = {
    "sphere": (["dimension=1000"], 20_000),
    "batch": (["dimension=1000", "update.batch=64"], 1000),
    "matrix": (
        ["dimension=512", 'model={"kind": "multi-spike", "order": 2, "snrs": [4, 3, 2, 1]}', "start=uniform"],
        400,
    ),
    "tensor": (
        ["dimension=64", 'model={"kind": "multi-spike", "order": 3, "snrs": [3, 2, 1]}', "start=uniform"],
        400,
    ),
    "network": (
        [
            "dimension=1000",
            'model={"kind": "network", "width": 8, "activation": "tanh", "teacher": {}, "noise": 0.25}',
            "start=uniform",
        ],
        4000,
    ),
    "wide": (
        [
            "dimension=784",
            'model={"kind": "network", "width": 128, "activation": "tanh", "teacher": {"width": 4}, "noise": 0.25}',
            "start=uniform",
            "update.batch=64",
        ],
        400,
    ),
    "pca": (
        [
            "dimension=784",
            "model=" + json.dumps({"kind": "online-pca", "snrs": SNRS.tolist()}),
            "start=uniform",
            'update={"batch": 256, "retraction": "qr"}',
        ],
        400,
    ),
}


def time_each(work, count):
    """Nanoseconds for each of `count` items."""
    return timeit.timeit(work, number=1) / count * 1e9


def command(*arguments, prefix=(), status=0):
    done = subprocess.run([*prefix, BUILD / "bin" / "sgdref", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def ours():
    flags = ["--benchmark_format=json", "--benchmark_min_time=0.05"]
    report = subprocess.check_output([BUILD / "bin" / "sgdref-bench", *flags], stderr=subprocess.DEVNULL)
    return {run["name"]: run["real_time"] for run in json.loads(report)["benchmarks"]}


def case_words(settings, steps):
    return [HE3, *(f"--set={setting}" for setting in (*settings, f"steps={steps}", "delta=1e-3"))]


def run_folder(folder, settings, steps):
    command("run", *case_words(settings, steps), "--out", folder, "--force", "--samples")


def peak_megabytes(*arguments, status=0):
    return int(command(*arguments, prefix=["time", "-f", "%M"], status=status).stderr.split()[-1]) * 1024 / 1e6


def show(nanoseconds):
    unit, name = next(
        (u, n) for u, n in ((1e9, "s"), (1e6, "ms"), (1e3, "µs"), (1, "ns")) if nanoseconds >= u or u == 1
    )
    return f"{nanoseconds / unit:.3g} {name}"


def measure(work):
    """The least time of each job. All take turns, so that a busy spell of the machine does not fall on one side."""
    rng = np.random.default_rng(0)
    x, theta = np.linalg.qr(rng.standard_normal((1000, 2)))[0].T.copy()
    X, V, X4, V4, X8, V8 = (
        np.linalg.qr(rng.standard_normal(shape))[0] for shape in [(64, 3)] * 2 + [(512, 4)] * 2 + [(1000, 8)] * 2
    )
    X128, V128, X50, V50 = (np.linalg.qr(rng.standard_normal((784, r)))[0] for r in (128, 4, 50, 50))
    assert mpmath.libmp.BACKEND == "gmpy"
    for name, (settings, steps) in JUDGED.items():
        run_folder(work / name, settings, steps)
    run_folder(work / "overlaps", JUDGED["sphere"][0], 4000)
    np.save(work / "m.npy", np.load(work / "overlaps" / "x.npy") @ np.load(work / "overlaps" / "theta.npy"))
    buffer = np.empty(16384)
    copy = ["sh", "-c", 'cp -r "$1" "$2"', "copy"]
    jobs = {
        "numba": (lambda: peers.numba_run(rng, x.copy(), theta, 20_000, 1e-6), 20_000),
        "numba/formula": (lambda: peers.numba_formula_run(rng, x.copy(), theta, 20_000, 1e-6), 20_000),
        "numba/network": (lambda: peers.numba_network_run(rng, X8.T.copy(), V8.T.copy(), 10_000, 1e-6), 10_000),
        "verify/overlaps": (lambda: command("verify", work / "overlaps", work / "m.npy", "--threads=1"), 4000),
        "numpy/batch": (lambda: peers.numpy_batch_run(rng, x, theta, 200, 1e-6), 200),
        "numpy/matrix": (lambda: peers.numpy_matrix_run(rng, X4, V4, np.array([4.0, 3, 2, 1]), 50, 1e-6), 50),
        "numpy/network": (lambda: peers.numpy_network_run(rng, X8, V8, 4000, 1e-6), 4000),
        "numpy/wide": (lambda: peers.numpy_wide_run(rng, X128, V128, 400, 1e-6), 400),
        "numpy/pca": (lambda: peers.numpy_pca_run(rng, X50, V50, SNRS, 100, 1e-6), 100),
        "numpy/normal": (lambda: [rng.standard_normal(out=buffer) for _ in range(200)], 200 * 16384),
        "numpy/loop": (lambda: peers.numpy_run(rng, x, theta, 20_000, 1e-6), 20_000),
        "mpmath": (lambda: peers.mpmath_run(rng, x, theta, 10, 1e-6), 10),
        "numba/chain": (lambda: peers.numba_chain(rng, 1000, 16, 200_000, 1e-6), 16 * 200_000),
        "numpy/tensor": (lambda: peers.numpy_tensor_run(rng, X, V, np.array([3.0, 2, 1]), 50, 1e-5), 50),
        "catalogue": (lambda: command("catalogue", "judge", "--threads=1", "--", *copy), 1),
    }
    for name, (_, steps) in JUDGED.items():
        jobs[f"verify/{name}"] = (
            partial(command, "verify", work / name, work / name / "x.npy", "--threads=1"),
            steps,
        )
    rounds = [ours() | {name: time_each(*job) for name, job in jobs.items()} for _ in range(ROUNDS)]
    return {name: min(times[name] for times in rounds) for name in rounds[0]}


def speed(times):
    numba, loop = "numba, fastmath", "the NumPy loop"
    rows = [
        ("a step of `run`, He₃, N = 1000, double", "steps/double/1000", numba, "numba"),
        ("the same with the formula s²·exp(−s²)", "steps/formula/1000", numba, "numba/formula"),
        ("the same for a network of width 8", "steps/network/1000", numba, "numba/network"),
        ("the same for He₃ in float", "steps/float/1000", "our double", "steps/double/1000"),
        ("the same in `bfloat16+float`", "steps/bfloat16/1000", "our double", "steps/double/1000"),
        ("the same in quad", "steps/quad/1000", "mpmath, gmpy2", "mpmath"),
        ("a dense tensor step, p = 3, N = 64, r = 3", "steps/tensor/64", loop, "numpy/tensor"),
        ("a normal variate", "normal", "NumPy", "numpy/normal"),
        ("a step of an overlap chain", "chain/1000", numba, "numba/chain"),
        ("a step of `verify`, sphere, N = 1000", "verify/sphere", loop, "numpy/loop"),
        ("`verify`, batch 64, N = 1000", "verify/batch", loop, "numpy/batch"),
        ("`verify`, Stiefel, p = 2, N = 512, r = 4", "verify/matrix", loop, "numpy/matrix"),
        ("`verify`, Stiefel, p = 3, N = 64, r = 3", "verify/tensor", loop, "numpy/tensor"),
        ("`verify`, a network of width 8, N = 1000", "verify/network", loop, "numpy/network"),
        ("`verify`, a network of 784×128, batch 64", "verify/wide", loop, "numpy/wide"),
        ("`verify`, PCA, N = 784, r = 50, batch 256, QR", "verify/pca", loop, "numpy/pca"),
        ("`verify` of an overlap log, N = 1000", "verify/overlaps", loop, "numpy/loop"),
    ]
    print("| work | sgdref | peer | its time | ratio |\n|---|---|---|---|---|")
    for name, job, peer, peer_job in rows:
        time, theirs = times[job], times[peer_job]
        print(f"| {name} | {show(time)} | {peer} | {show(theirs)} | {theirs / time:.2f} |")
    print("\nThe whole catalogue:", show(times["catalogue"]))
    print("A Philox word:", show(times["words"]))
    print("A chain's step at N = 10², 10⁶, 10⁹:", ", ".join(show(times[f"chain/{10**k}"]) for k in (2, 6, 9)))


def growth(work, own):
    print(
        "\n| N | `run`, a coordinate | `verify`, a coordinate | its candidate | its memory |\n|---|---|---|---|---|"
    )
    for N, entries in [(1000, 25e6)] + [(10**k, 100e6) for k in range(2, 7)]:
        run_folder(work, [f"dimension={N}"], int(entries / N))
        started = timeit.default_timer()
        memory = peak_megabytes("verify", work, work / "x.npy", "--threads=1")
        each = (timeit.default_timer() - started) / entries * 1e9
        stepping = own[f"steps/double/{N}"] / N
        print(f"| {N} | {show(stepping)} | {show(each)} | {entries * 8e-9:.1f} GB | {memory:.0f} MB |")
    runs = [peak_megabytes("run", HE3, "--set=dimension=1000", f"--set=steps={steps}") for steps in (10**5, 10**6)]
    print("\n`run` at N = 1000 for 10⁵ and 10⁶ steps: {:.0f} and {:.0f} MB".format(*runs))


def memory(work):
    print("\n| case | `run` | `verify` | its time |\n|---|---|---|---|")
    large = {
        "p = 3, N = 300, r = 3, one step": ([*JUDGED["tensor"][0], "dimension=300"], 1),
        "a network of width 8, N = 10⁴, 100 steps": ([*JUDGED["network"][0], "dimension=10000"], 100),
        "a network of 784×128, batch 64, 20 steps": (JUDGED["wide"][0], 20),
        "a network of width 16, N = 10⁵, 10 steps": (
            [*JUDGED["network"][0], "dimension=100000", "model.width=16"],
            10,
        ),
        "PCA, N = 784, r = 50, batch 256, 20 steps": (JUDGED["pca"][0], 20),
        "He₃, N = 10⁶, 10 steps": (["dimension=1000000"], 10),
    }
    for name, (settings, steps) in large.items():
        running = peak_megabytes("run", *case_words(settings, steps), "--out", work, "--force", "--samples")
        started = timeit.default_timer()
        judging = peak_megabytes("verify", work, work / "x.npy", "--threads=1")
        print(f"| {name} | {running:.0f} MB | {judging:.0f} MB | {timeit.default_timer() - started:.1f} s |")


def diagnoses(work):
    """The wrong logs are runs of other cases, on the right case's inputs."""
    mistakes = {
        "none": [],
        "one": ["update.gradient=euclidean"],
        "three": ["update.gradient=euclidean", "model.loss=half-squared", "update.momentum=0.9"],
        "one that fits no list": ["model.activation=s^3 - 3*s + sin(s)/10"],
    }
    print("\n| mistakes | time at N = 1000, 1000 steps | memory at N = 10⁶, 10 steps |\n|---|---|---|")
    right, wrong = work / "right", work / "wrong"
    for name, changes in mistakes.items():
        costs = []
        for N, steps in (1000, 1000), (10**6, 10):
            run_folder(right, [f"dimension={N}"], steps)
            run_folder(wrong, [f"dimension={N}", "model.teacher=he3", *changes], steps)
            started = timeit.default_timer()
            memory = peak_megabytes("verify", right, wrong / "x.npy", "--threads=1", status=1 if changes else 0)
            costs.append((timeit.default_timer() - started, memory))
        print(f"| {name} | {costs[0][0]:.2f} s | {costs[1][1]:.0f} MB |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        times = measure(Path(scratch))
        speed(times)
        if "--speed" not in sys.argv:
            growth(Path(scratch) / "run", times)
            memory(Path(scratch) / "run")
            diagnoses(Path(scratch))
