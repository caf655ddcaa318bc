"""Prints how many of 20 NumPy logs, of 16 runs each, `--law` fails: for each kind of log, and each slip."""

from matrix_runs import simulate_committee
from test_matrix_law import FREE, KINDS, SPHERES, judged

SLIPS = {
    "none": (FREE, {}),
    "a step 20% too long": (FREE, {"step": 1.2}),
    "a step 20% too short": (FREE, {"step": 0.8}),
    "inputs 20% too large": (FREE, {"scale": 1.2}),
    "no projection": (SPHERES, {"project": False}),
}

if __name__ == "__main__":
    print("| slip |", " | ".join(KINDS), "|\n" + "|---" * 5 + "|")
    for name, (case, slips) in SLIPS.items():
        logs = [simulate_committee(case, 16, 10, seed, **slips) for seed in range(20)]
        fails = [sum(judged(case, kept(log)).verdict == "fail" for log in logs) for kept in KINDS.values()]
        print(f"| {name} |", " | ".join(map(str, fails)), "|", flush=True)
