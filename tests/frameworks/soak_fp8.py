"""Right PyTorch networks in FP8, of drawn sizes, activations and optimisers. None may fail, under any recipe.

Usage: soak_fp8.py COUNT
"""

import sys
from collections import Counter
from itertools import pairwise

import numpy as np
import sgdref
import torch
from test_fp8_training import RECIPES, TYPES, product_with, scaled

ACTIVATIONS = {"tanh": torch.tanh, "relu": torch.relu, "sigmoid": torch.sigmoid}
STEPS = 10


def judged(rng, precision, mm):
    widths = rng.integers(2, 65, size=rng.integers(3, 6)).tolist()
    B, name, is_adam = int(rng.choice([1, 4, 32])), rng.choice(list(ACTIVATIONS)), rng.random() < 0.5
    shapes = {f"W{k}": shape for k, shape in enumerate(pairwise(widths))}
    weights = {
        k: torch.tensor(rng.standard_normal(s) / s[0] ** 0.5).float().requires_grad_() for k, s in shapes.items()
    }
    a = torch.tensor(rng.standard_normal((STEPS * B, widths[0])) * 10 ** rng.uniform(-1, 0.5)).float()
    y = torch.tensor(rng.integers(widths[-1], size=STEPS * B))
    *hidden, last = weights
    optimiser = (torch.optim.Adam if is_adam else torch.optim.SGD)(weights.values(), lr=0.01)
    log = [{k: w.detach().clone() for k, w in weights.items()}]
    for inputs, labels in zip(a.split(B), y.split(B), strict=True):
        optimiser.zero_grad()
        h = inputs
        for k in hidden:
            h = ACTIVATIONS[name](mm(h, weights[k]))
        torch.nn.functional.cross_entropy(mm(h, weights[last]), labels).backward()
        optimiser.step()
        log.append({k: w.detach().clone() for k, w in weights.items()})
    loss = ["h = a", *(f"h = {name}(h @ {k})" for k in hidden), f"mean(cross_entropy(h @ {last}, y))"]
    model = {"kind": "custom", "parameters": shapes, "inputs": {"a": widths[:1], "y": []}, "loss": loss}
    case = {"model": model, "step_size": 0.01, "update": {"batch": B, "optimiser": "adam" if is_adam else "sgd"}}
    return sgdref.verify(case, log, inputs={"a": a, "y": y}, precision=precision, diagnosis=False)


tally = Counter()
for seed in range(int(sys.argv[1])):
    rng = np.random.default_rng(seed)
    precision = list(TYPES)[seed % 2]
    recipe = rng.choice(list(RECIPES)) if seed % 10 == 0 else "as defined"
    verdict = judged(rng, precision, RECIPES.get(recipe, product_with(scaled(TYPES[precision]))))
    word = "taken for another recipe" if "another recipe" in verdict.text else verdict.verdict
    tally["as defined" if recipe == "as defined" else "another recipe", word] += 1
    if word == "fail" or (recipe == "as defined" and "recipe" in word):
        print(f"seed {seed}, {recipe}: {verdict.text}")
print(*sorted(tally.items()), sep="\n")
sys.exit(any(word == "fail" for _, word in tally))
