"""PyTorch scripts as people write them. Each is right, or has the one mistake that it is asked for."""

from contextlib import nullcontext
from dataclasses import dataclass, field

import sgdref
import torch
from torch import nn
from torch.nn import functional as F


class OwnAdam(torch.optim.Optimizer):
    def __init__(self, parameters, lr, mistake):
        super().__init__(parameters, {"lr": lr, "betas": (0.9, 0.999), "eps": 1e-8})
        self.mistake = mistake

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            b1, b2 = group["betas"][:: -1 if self.mistake == "betas exchanged" else 1]
            for p in group["params"]:
                state = self.state[p]
                t = state["t"] = state.get("t", 1 if self.mistake == "count from 2" else 0) + 1
                m = state["m"] = b1 * state.get("m", 0) + (1 - b1) * p.grad
                v = state["v"] = b2 * state.get("v", 0) + (1 - b2) * (
                    p.grad.abs() if self.mistake == "no square" else p.grad**2
                )
                if self.mistake != "no correction":
                    m, v = m / (1 - b1**t), v / (1 - b2**t)
                if self.mistake == "corrected moments kept":
                    state["m"], state["v"] = m, v
                p -= (
                    group["lr"]
                    * m
                    / (
                        (v + group["eps"]).sqrt()
                        if self.mistake == "epsilon under the root"
                        else v.sqrt() + group["eps"]
                    )
                )


@dataclass
class Script:
    """A classifier, or with `regression` a fit of one number."""

    mistake: str = ""
    regression: bool = False
    accumulate: int = 1
    scaler: bool = False
    own_adam: bool = False
    dtype: torch.dtype = torch.float32
    update: dict = field(default_factory=dict)

    def __post_init__(self):
        torch.manual_seed(0)
        self.net = nn.Sequential(nn.Linear(12, 16), nn.Tanh(), nn.Linear(16, 1 if self.regression else 4)).to(
            self.dtype
        )
        labels = torch.randn(192).to(self.dtype) if self.regression else torch.randint(4, (192,))
        self.batches = list(zip(torch.randn(192, 12).to(self.dtype).split(8), labels.split(8), strict=True))
        given = list(self.net.parameters())[: -1 if self.mistake == "a parameter left out" else None]
        self.optimiser = OwnAdam(given, 1e-3, self.mistake) if self.own_adam else torch.optim.AdamW(given, 1e-3)
        self.update = ({"optimiser": "adam"} if self.own_adam else {}) | ({"clip": 0.5} if self.scaler else {})

    def meant(self, net, a, y):
        return F.mse_loss(net(a)[:, 0], y) if self.regression else F.cross_entropy(net(a), y)

    def written(self, a, y):
        h = self.net[:2](a)
        out = self.net[2](h.detach() if self.mistake == "a stray detach" else h)
        if self.regression:
            return (((out if self.mistake == "targets broadcast" else out[:, 0]) - y) ** 2).mean()
        return F.cross_entropy(out.softmax(1) if self.mistake == "softmax before cross_entropy" else out, y)

    def loop(self, batches):
        # This scale overflows at first, so that some steps are skipped.
        scaler = torch.amp.GradScaler("cpu", init_scale=2.0**20, enabled=self.scaler)
        for k, (a, y) in enumerate(batches, start=1):
            with torch.autocast("cpu", torch.float16) if self.scaler else nullcontext():
                loss = self.written(a, y) / (1 if self.mistake == "loss not divided" else self.accumulate)
            scaler.scale(loss).backward()
            if k % self.accumulate:
                continue
            if self.scaler:
                if self.mistake != "clipped before unscaling":
                    scaler.unscale_(self.optimiser)
                nn.utils.clip_grad_norm_(self.net.parameters(), 0.5)
            scaler.step(self.optimiser)
            scaler.update()
            if self.mistake != "no zero_grad":
                self.optimiser.zero_grad()

    def watch(self):
        return sgdref.watch(self.net, self.optimiser, self.meant, update=self.update, accumulate=self.accumulate)


RIGHT = {
    "a classifier": {},
    "a regression": {"regression": True},
    "accumulation": {"accumulate": 3},
    "half, with a loss scaler": {"scaler": True},
    "Adam by hand": {"own_adam": True},
}
ADAM_SLIPS = (
    "no correction",
    "count from 2",
    "betas exchanged",
    "no square",
    "corrected moments kept",
    "epsilon under the root",
)
# Each mistake, with the script that has it and the part of the step that it is in.
WRONG = {
    "no zero_grad": ("a classifier", "gradient"),
    "softmax before cross_entropy": ("a classifier", "gradient"),
    "a stray detach": ("a classifier", "gradient"),
    "a parameter left out": ("a classifier", "update"),
    "targets broadcast": ("a regression", "gradient"),
    "loss not divided": ("accumulation", "gradient"),
    "clipped before unscaling": ("half, with a loss scaler", "gradient"),
    **dict.fromkeys(ADAM_SLIPS, ("Adam by hand", "update")),
}
