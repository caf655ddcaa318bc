"""What the forward passes of a PyTorch loop's first step show: its precision, and whether it draws ahead."""

from collections import deque
from collections.abc import Iterable, Mapping
from typing import Any

import torch


def _holds(batch: Iterable[Any], tensor: Any) -> bool:
    return any(item.shape == tensor.shape and torch.equal(item, tensor.to(item)) for item in batch)


class FirstStep:
    def __init__(self, net: Any) -> None:
        self.net = net
        self.narrow: str | None = None
        self.draws_ahead = False
        self._handles: list[Any] = []
        self._batches: deque[list[Any]] = deque(maxlen=8)  # since the last backward pass
        self._ran_before = self._ran_now = self._read_earlier = False

    def begin(self, batch: Mapping[str, Any]) -> None:
        self._batches.append([tensor.detach().clone() for tensor in batch.values()])
        self._ran_before, self._ran_now, self._read_earlier = self._ran_now, False, False
        self._handles = [module.register_forward_pre_hook(self._forward) for module in self.net.modules()]

    def stop(self) -> None:
        """Some layers take another path in evaluation while they have a hook."""
        while self._handles:
            self._handles.pop().remove()

    def backward(self) -> None:
        if self._handles:
            self.draws_ahead |= self._read_earlier or (self._ran_before and not self._ran_now)
        self.stop()
        self._batches.clear()
        self._ran_now = False

    def _forward(self, _module: Any, args: Any) -> None:
        device = next(self.net.parameters()).device.type
        if torch.is_autocast_enabled(device):
            self.narrow = "amp-half" if torch.get_autocast_dtype(device) == torch.float16 else "amp-bfloat16"
        elif device == "cuda" and torch.backends.cuda.matmul.allow_tf32:
            self.narrow = self.narrow or "gpu-tf32"
        if not torch.is_grad_enabled() or self._ran_now:
            return
        self._ran_now = True
        *earlier, latest = self._batches
        self._read_earlier = any(
            any(_holds(batch, item) for batch in earlier) and not _holds(latest, item)
            for item in args
            if isinstance(item, torch.Tensor)
        )
