"""The chain of a committee of width 4 against NumPy, and the times of its limit. All is on one core."""

import time

import numpy as np
import sgdref
from matrix_runs import committee, simulate_committee

START = {"overlap": (0.1 + 0.1 * np.eye(4)).tolist()}


def seconds(work):
    begun = time.process_time()
    work()
    return time.process_time() - begun


def main():
    case = committee(4, 4, delta=1, steps=10**4, start=START)
    chain = {
        N: seconds(lambda N=N: sgdref.paths(case | {"dimension": N}, runs=1000, threads=1))
        for N in (100, 10**4, 10**6)
    }
    print("1000 runs of 10⁴ steps:", ", ".join(f"{own:.2f} s at N = {N}" for N, own in chain.items()))
    # NumPy's time is the same for each step. It gets the number of runs at a time that suits it best.
    short = case | {"dimension": 10**4, "steps": 20}
    peer = min(seconds(lambda R=R: simulate_committee(short, R, 20, 0)) / (20 * R) for R in (1, 10, 100))
    ratio = 1e7 * peer / chain[10**4]
    print(f"NumPy at N = 10⁴: {1e6 * peer:.0f} µs for a step of a run, so the ratio is {ratio:.0f}")
    for activation in "erf(s/sqrt(2))", "relu":
        case["model"]["activation"] = activation
        paths = sgdref.paths(case | {"dimension": 500, "delta": 0.25}, runs=1, threads=1)
        own = seconds(lambda paths=paths: paths.limit)
        print(f"the limit of {activation} up to α = 20: {own:.2f} s, with the error {paths.limit.error.max():.1g}")
    kink = {"model": {"kind": "single-index", "activation": "max(s, 0.3*s - 0.5)"}, "dimension": 1000, "delta": 0.1}
    alone = seconds(lambda: sgdref.analyze({"model": kink["model"]}))
    print(f"analyze of a formula with a kink, the model alone: {alone:.2f} s")
    print(f"with the law and the best step: {seconds(lambda: sgdref.analyze(kink)):.2f} s")


if __name__ == "__main__":
    main()
