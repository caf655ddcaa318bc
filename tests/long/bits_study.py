"""The fewest bits against N for k = 1, 2, 3, as a Markdown table and docs/figures/bits.svg.

The model is the spiked tensor at λ = 1, by its shortcut, from m₀ = 3/√N with δ = 0.1 m₀^max(k − 2, 0). A format
works if at least 7 of 8 runs reach m = ½ within twice the steps that the same seed takes in double. That needs no
exact path, so it reaches a larger N than `study` does.
"""

import math
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import sgdref

DIMENSIONS = {1: [64, 128, 256, 512, 1024], 2: [64, 128, 256, 512], 3: [64, 128, 256]}
SEEDS = range(8)


def first_half(case, precision, steps):
    """The first logged step at which the state's direction has the overlap ½."""
    run = sgdref.run(case | {"steps": steps, "record_every": max(steps // 200, 1)}, precision)
    reached = run.overlap / np.linalg.norm(run.x, axis=1) >= 0.5
    return int(run.step[reached.argmax()]) if reached.any() else None


def fewest_bits(k, N):
    m0 = 3 / math.sqrt(N)
    delta = 0.1 * m0 ** max(k - 2, 0)
    model = {"kind": "spiked-tensor", "order": k, "snr": 1}
    base = {"model": model, "dimension": N, "delta": delta, "start": {"overlap": m0}, "shortcut": True}
    cap = 4 * math.ceil(float(sgdref.analyze(base)["steps_to_half"]))
    times = {seed: first_half(base | {"seed": seed}, "double", cap) or cap for seed in SEEDS}

    def works(precision):
        misses = 0
        for seed in SEEDS:
            misses += first_half(base | {"seed": seed}, precision, 2 * times[seed]) is None
            if misses > 1:
                return False
        return True

    def search(option):
        low, high = 1, 16
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if works(f"p{middle}{option}+float") else (middle, high)
        return high

    return k, N, search(""), search(":stochastic"), max(k - 1, 1) / 2 * math.log2(N)


def main():
    with ThreadPoolExecutor(2) as pool:
        rows = list(
            pool.map(lambda point: fewest_bits(*point), [(k, N) for k in DIMENSIONS for N in DIMENSIONS[k]])
        )
    print("| k | N | to nearest | stochastically | (max(k − 1, 1)/2) log₂N |\n|---|---|---|---|---|")
    for row in rows:
        print("| {} | {} | {} | {} | {:.1f} |".format(*row))
    script = f"""set terminal svg size 760,420 dynamic noenhanced font 'sans-serif,13' background '#ffffff'
        set output '{Path(__file__).parents[2] / "docs/figures/bits.svg"}'
        set logscale x 2; set xlabel 'N'; set ylabel 'significand bits'; set key outside Left reverse
        set grid lc rgb '#dddddd'; set yrange [0:*]; set xrange [50:1300]; set title 'The fewest bits that work'
    """
    curves = []
    for k, colour in zip(DIMENSIONS, ("#0072b2", "#d55e00", "#009e73"), strict=True):
        own = np.array([row for row in rows if row[0] == k])
        print(f"k = {k}: bits for each doubling of N:", np.polyfit(np.log2(own[:, 1]), own[:, 2:], 1)[0].round(2))
        script += f"\n$k{k} << END\n" + "".join(" ".join(map(str, row)) + "\n" for row in own) + "END\n"
        for column, (name, style) in enumerate(
            {"nearest": "lp pt 7", "stochastic": "lp pt 6 dt 3", "conjecture": "l dt 2"}.items()
        ):
            columns = f"2:(${column + 3} + {0.06 * (k - 2)})"  # set apart a little, so that equal values all show
            curves.append(f"$k{k} using {columns} with {style} lc rgb '{colour}' title 'k = {k}, {name}'")
    subprocess.run(["gnuplot"], input=script + "plot " + ", ".join(curves) + "\n", text=True, check=True)


if __name__ == "__main__":
    main()
