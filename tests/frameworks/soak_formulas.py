"""Right runs of drawn custom models and optimisers, by PyTorch and JAX, and their twins with a slip of 1%.

Usage: soak_formulas.py RUNS [FIRST]. Each program makes RUNS_OF_A_PROGRAM runs, with other data and logs.
"""

import sys
from collections import Counter

import numpy as np
import sgdref
from formula_models import drawn_model
from formula_training import kept, trainer

RUNS_OF_A_PROGRAM = 10

# For each optimiser, the keys that it may be given.
TORCH = {
    "sgd": {"momentum": 0.9, "weight_decay": 0.01, "dampening": 0.1},
    "adam": {"betas": [0.8, 0.95], "eps": 1e-6, "weight_decay": 0.01, "amsgrad": True},
    "adamw": {"betas": [0.9, 0.99], "weight_decay": 0.1, "amsgrad": True},
    "rmsprop": {"alpha": 0.9, "momentum": 0.9, "centered": True, "weight_decay": 0.01},
    "adagrad": {"lr_decay": 0.1, "initial_accumulator_value": 0.1, "weight_decay": 0.01},
}
OPTAX = {
    "optax.sgd": {"momentum": 0.9},
    "optax.adam": {"b1": 0.8, "eps_root": 1e-10, "nesterov": True},
    "optax.adamw": {"b2": 0.95, "weight_decay": 0.1},
    "optax.rmsprop": {"decay": 0.99, "centered": True, "momentum": 0.9},
    "optax.adagrad": {"initial_accumulator_value": 0.01},
    "optax.lion": {"b2": 0.95, "weight_decay": 0.1},
}


def drawn_program(number):
    rng = np.random.default_rng(number)
    library, precision = [
        (TORCH, "float"),
        (TORCH, "double"),
        (TORCH, "amp-bfloat16"),
        (OPTAX, "float"),
        (OPTAX, "double"),
    ][number % 5]
    name = str(rng.choice(list(library)))
    update = {"batch": int(2 ** rng.integers(1, 6)), "optimiser": name}
    update |= {key: value for key, value in library[name].items() if rng.random() < 0.4}
    if rng.random() < 0.2:
        update |= {"clip": 0.5} | ({"clip_epsilon": 0} if library is OPTAX else {})
    model = drawn_model(rng)
    eta = 10 ** rng.uniform(-3, -2) * (3 if name.endswith(("sgd", "adagrad")) else 1)
    return model, {"model": model.case(), "step_size": float(f"{eta:.2g}"), "update": update}, precision


def claims_to_see(verdict, part):
    least = verdict["smallest_step_error" if part == "step" else "smallest_gradient_error"]
    return least is not None and least <= 0.01


def soak(programs, runs=RUNS_OF_A_PROGRAM):
    """The counts of the outcomes, the worst ratios, and a line for each defect."""
    counts, worst, defects = Counter(), Counter(), []
    for number in programs:
        model, case, precision = drawn_program(number)
        train = trainer(case, precision)
        for run in range(runs):
            rng = np.random.default_rng([number, run])
            starts, data = model.draw(
                rng, 4 * case["update"]["batch"], rng.choice(["normal", "normal", "positive", "scaled"])
            )
            what = ["weights", "gradients", "all"][run % 3]
            log = kept(train(starts, data), what)
            if not all(np.isfinite(array).all() for array in log.values()):
                counts[precision, "overflows"] += 1
                continue

            def judge(log, data=data, case=case, precision=precision):
                return sgdref.verify(case, log, inputs=data, precision=precision, diagnosis=False)

            verdict = judge(log)
            counts[precision, verdict.verdict] += 1
            place = f"program {number}, run {run} ({precision}, {case['update']['optimiser']}, {what})"
            if verdict.verdict == "fail":
                defects.append(f"{place}: {verdict['reason']}")
                continue
            worst[precision] = max(worst[precision], verdict.worst_ratio)
            # A tensor that does not move, or has no gradient, has no slip.
            name = str(rng.choice(list(starts)))
            slip = (name, "step" if what == "weights" or run % 2 else "gradient")
            wrong = kept(train(starts, data, slip), what)
            changed = name + (".grad" if slip[1] == "gradient" else "")
            size = max(abs(np.diff(log[other], axis=0)).max() for other in starts)
            if not verdict or abs(wrong[changed] - log[changed]).max() < 1e-9 * size:
                continue
            due = precision == "double" or claims_to_see(verdict, slip[1])
            found = judge(wrong)
            counts[precision, "slips that must fail" if due else "other slips"] += 1
            counts[precision, "slips that failed"] += found.verdict == "fail"
            if due and found.verdict != "fail":
                defects.append(f"{place}: a slip in the {slip[1]} of {name} is not failed: {found['reason']}")
    return counts, worst, defects


def main(runs, first=0):
    counts, worst, defects = soak(range(first, first + runs // RUNS_OF_A_PROGRAM))
    for key in sorted(counts):
        print(*key, counts[key])
    print("worst ratios:", dict(worst), *defects, sep="\n")
    passed, undecided = (counts["float", word] + counts["double", word] for word in ("pass", "undecided"))
    return 1 if defects or passed < 9 * undecided else 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
