"""Times `run` and `verify` of a 784-128-128-10 network with Adam against PyTorch, on one core."""

import json
import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn

SGDREF, BATCH, ROUNDS = Path(sys.argv[1]).resolve() / "bin" / "sgdref", 64, 5
LOSS = ["h = relu(a @ W1.T + b1)", "h = relu(h @ W2.T + b2)", "mean(cross_entropy(h @ W3.T + b3, y))"]


def trained(a, y, keep=lambda net: None):
    net = nn.Sequential(nn.Linear(784, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, 10))
    optimiser = torch.optim.Adam(net.parameters())
    started = timeit.default_timer()
    keep(net)
    for inputs, labels in zip(a.split(BATCH), y.split(BATCH), strict=True):
        optimiser.zero_grad()
        nn.functional.cross_entropy(net(inputs), labels).backward()
        optimiser.step()
        keep(net)
    return timeit.default_timer() - started


def write_folder(folder, a, y):
    states = []
    trained(a, y, lambda net: states.append([p.detach().numpy().copy() for p in net.parameters()]))
    log = dict(zip(["W1", "b1", "W2", "b2", "W3", "b3"], map(np.stack, zip(*states, strict=True)), strict=True))
    for name, array in (log | {"a": a.numpy(), "y": y.numpy()}).items():
        np.save(folder / name, array)
    shapes = {name: array.shape[1:] for name, array in log.items()}
    model = {"kind": "custom", "parameters": shapes, "inputs": {"a": [784], "y": []}, "loss": LOSS}
    case = {"model": model, "step_size": 1e-3, "update": {"batch": BATCH, "optimiser": "adam"}}
    (folder / "case.json").write_text(json.dumps(case))


def verified(folder, status=0):
    """The seconds and the megabytes."""
    words = ["time", "-f", "%e %M", SGDREF, "verify", folder, folder, "--threads=1"]
    done = subprocess.run(words, check=False, capture_output=True)
    assert done.returncode == status and b"likely" not in done.stdout, done.stdout
    seconds, kilobytes = done.stderr.split()[-2:]
    return float(seconds), int(kilobytes) * 1024 / 1e6


def run_beside_pytorch(steps=400):
    """Both read their samples, and neither keeps its states."""
    a, y = torch.randn(steps * BATCH, 784), torch.randint(10, (steps * BATCH,))
    with tempfile.TemporaryDirectory() as work:
        write_folder(Path(work), a[:BATCH], y[:BATCH])
        np.save(Path(work) / "a.npy", a.numpy())
        np.save(Path(work) / "y.npy", y.numpy())
        words = [SGDREF, "run", work, "--precision=float", f"--set=steps={steps}", f"--set=record_every={steps}"]
        run = partial(subprocess.run, words, check=True, stdout=subprocess.DEVNULL)
        theirs, ours = (
            np.min([(trained(a, y), timeit.timeit(run, number=1)) for _ in range(ROUNDS)], axis=0) / steps
        )
    print(
        f"A step of `run` takes {ours * 1e3:.2f} ms and PyTorch's {theirs * 1e3:.2f} ms. Ratio: {theirs / ours:.2f}"
    )


torch.set_num_threads(1)
torch.manual_seed(0)
run_beside_pytorch()
print("\n| steps | PyTorch | `verify` | times as long | its memory |\n|---|---|---|---|---|")
for steps in (20, 80):
    a, y = torch.randn(steps * BATCH, 784), torch.randint(10, (steps * BATCH,))
    with tempfile.TemporaryDirectory() as work:
        write_folder(Path(work), a, y)
        theirs, ours, memory = map(
            min, zip(*((trained(a, y), *verified(Path(work))) for _ in range(ROUNDS)), strict=True)
        )
        if steps == 20:
            W2 = np.load(Path(work) / "W2.npy")
            # As large as a step, since small noise on the weights acts as a narrow format does.
            np.save(Path(work) / "W2.npy", W2 + np.float32(1e-3) * np.sin(1e3 * (W2 - W2[0])))
            failure = np.divide(verified(Path(work), status=1), (ours, memory))
    print(f"| {steps} | {theirs * 1e3:.0f} ms | {ours:.2f} s | {ours / theirs:.0f} | {memory:.0f} MB |")
print(f"A failure that nothing explains costs {failure[0]:.1f} passes, and {failure[1]:.1f} times the memory.")
