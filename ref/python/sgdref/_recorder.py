"""Keeps a sample of a PyTorch loop's steps, and writes them as a folder."""

import inspect
import json
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ._first_step import FirstStep
from ._lines import Lines, as_doubles
from ._torch_optimisers import BUFFERS, fields_of, manifolds_of, name_of, settings_of
from ._trace_torch import traced

Tensors = dict[str, Any]

_MOST_STEPS = 32
_MOST_BYTES = 2**28  # but at least 4 steps are kept
# A scaler halves its scale at each skip. Once it has found one that works, 16 times less should work too.
_MOST_SKIPS_AT_THE_END = 3
_PRECISIONS = {
    torch.float64: "double",
    torch.float32: "float",
    torch.bfloat16: "bfloat16+float",
    torch.float16: "half+float",
}


def _copy(tensor: Any) -> Any:
    return (tensor.detach().to_dense() if tensor.is_sparse else tensor.detach()).to("cpu", copy=True)


@dataclass
class _Step:
    """One step of the optimiser. The arrays are empty unless it is kept."""

    t: int
    is_kept: bool
    batches: list[Tensors] = field(default_factory=list)
    before: Tensors = field(default_factory=dict)
    gradients: Tensors = field(default_factory=dict)
    after: Tensors = field(default_factory=dict)
    settings: list[dict[str, Any]] = field(default_factory=list)
    is_short: bool = False
    backward_passes: int = 0  # counted once for each parameter
    finite: Tensors = field(default_factory=dict)  # whether each parameter's latest gradient is
    was_taken: bool = False
    left_over: int = 0  # how many of its batches came from a loader that has ended

    def samples(self) -> int:
        return sum(len(next(iter(batch.values()))) for batch in self.batches)


class Recorder:
    def __init__(
        self,
        net: Any,
        optimiser: Any,
        loss: Callable[..., Any],
        update: dict[str, Any],
        precision: str | None,
        accumulate: int,
    ) -> None:
        if not isinstance(net, torch.nn.Module) or not isinstance(optimiser, torch.optim.Optimizer):
            raise TypeError("watch takes a torch.nn.Module, its torch.optim.Optimizer, and the loss")
        self.net = getattr(net, "_orig_mod", net)  # which torch.compile wraps
        self.optimiser, self.loss, self.update = optimiser, loss, update
        self.precision, self.accumulate = precision, accumulate
        own = name_of(optimiser)
        self.name = None if "rule" in update else update.get("optimiser", own)
        if self.name is None and "rule" not in update:
            raise ValueError(
                f"the optimiser {type(optimiser).__name__} is not known; say what it is to do, "
                'as in update={"optimiser": "adam"} or update={"rule": [...]}'
            )
        # Without its buffers, a step can be judged only after all before it.
        self.has_buffers = self.name == own and own is not None and not own.startswith("geoopt")
        self.steps: list[_Step] = []
        self.open: _Step | None = None
        self.handles: list[Any] = []
        self.model: dict[str, Any] = {}
        self.is_attached = self.in_batch = False
        self.taken, self.stride, self.skipped, self.never_stepped = 0, 1, 0, False
        self.skipped_since_step = 0
        self.first_step = FirstStep(self.net)

    def attach(self) -> None:
        if self.model:
            raise ValueError("a watch serves one block; call sgdref.watch again")
        self.is_attached = True

    def detach(self) -> None:
        self.first_step.stop()
        for handle in self.handles:
            handle.remove()
        self.handles, self.open, self.is_attached = [], None, False

    # ---- What the loop does

    def begin(self, batch: Any) -> None:
        if not self.is_attached:
            raise ValueError("loop over watch(loader) inside the block `with sgdref.watch(…) as watch`")
        self.end()
        tensors = self._named(batch)
        if not self.model:
            self._trace(tensors, isinstance(batch, Mapping))
        shapes = [list(tensor.shape[1:]) for tensor in tensors.values()]
        if shapes != list(self.model["inputs"].values()):
            raise ValueError(
                f"this batch has samples of the shapes {shapes}, and the first had {self.model['inputs']}; "
                "pad all to one shape"
            )
        length = len(next(iter(tensors.values())))
        if self.open is None:
            is_short = length < self.length and self.has_buffers and not any(step.is_short for step in self.steps)
            self.open = _Step(self.taken + 1, is_short or self._keeps(self.taken + 1), is_short=is_short)
            self.open.before = self._state() if self.open.is_kept else {}
        self.open.batches.append(
            {name: _copy(tensor) for name, tensor in tensors.items()} if self.open.is_kept else {}
        )
        self.in_batch, self.passes_before = True, self.open.backward_passes
        if not self.steps:
            self.first_step.begin(tensors)

    def end_of_loader(self) -> None:
        if self.open is not None:
            self.open.left_over = len(self.open.batches)

    def end(self) -> None:
        step = self.open
        if step is None or not self.in_batch:
            return
        self.in_batch = False
        self.first_step.stop()
        if not step.was_taken and step.backward_passes == self.passes_before:
            step.batches.pop()  # the loop has passed this batch over
            self.open = step if step.batches else None
            return
        # A loop may drop an epoch's last batches, and count afresh. Their gradients must then be gone too.
        if len(step.batches) - step.left_over >= self.accumulate:
            step.batches, step.left_over = step.batches[step.left_over :], 0
        if step.was_taken or len(step.batches) - step.left_over >= self.accumulate or self._was_skipped(step):
            self.open = None
            self._close(step)

    def _was_skipped(self, step: _Step) -> bool:
        """A scaler's skip ends a step that goes on from the last loader, if the gradients have been cleared."""
        overflowed = len(step.batches) >= self.accumulate and not all(step.finite.values())
        return overflowed and all(p.grad is None or not p.grad.any() for p in self.parameters.values())

    def _close(self, step: _Step) -> None:
        step.after = self._state() if step.is_kept else {}
        stands_still = all(torch.equal(array, step.after[name]) for name, array in step.before.items())
        if not step.was_taken and not all(step.finite.values()) and stands_still:
            self.skipped += 1  # by a loss scaler
            self.skipped_since_step += 1
            return
        self.taken, self.skipped_since_step = self.taken + 1, 0
        if not step.is_kept or self.only_size not in (None, step.samples()):
            return
        if not step.was_taken:
            self.never_stepped = True
            self._see_gradients(step)
        if (
            any(not torch.equal(_copy(self.fixed[name]), copy) for name, copy in self.constants.items())
            or self.trained != self._needing_gradients()
        ):
            raise ValueError(
                f"by step {step.t}, a frozen weight or a buffer of the loss has changed, "
                "or another weight is frozen; watch each phase apart"
            )
        self.steps.append(step)
        while sum(not kept.is_short for kept in self.steps) > self.most:
            self.stride *= 2
            self.steps = [kept for kept in self.steps if kept.is_short or self._keeps(kept.t)]

    def _keeps(self, t: int) -> bool:
        """The first steps, and then ever fewer at even distances."""
        count = t - self.first
        return (
            count < self.most
            if not self.has_buffers
            else count < max(2, self.most // 4) or count % self.stride == 0
        )

    # ---- Hooks

    def _after_backward(self, name: str, p: Any) -> None:
        self.first_step.backward()
        if self.open is not None and self.in_batch:
            self.open.backward_passes += 1
            self.open.finite[name] = torch.isfinite(
                p.grad.coalesce().values() if p.grad.is_sparse else p.grad
            ).all()

    def _see_gradients(self, step: _Step) -> None:
        # A fused optimiser is given the scaled gradient, with the scale.
        scale = getattr(self.optimiser, "grad_scale", None)
        for name, p in self.parameters.items():
            gradient = torch.zeros_like(p) if p.grad is None else p.grad if scale is None else p.grad / scale
            step.gradients[f"{name}.grad"] = _copy(gradient)
        step.settings = [settings_of(group, self.name) for group in self.optimiser.param_groups]

    def _before_step(self, *_: Any) -> None:
        if self.open is None or not self.in_batch:
            raise ValueError("the optimiser takes a step on a batch that did not come from watch(loader)")
        if self.first_step.draws_ahead:
            raise ValueError(
                "the loop draws its next batch before the backward pass of the last, so it is not known which "
                "batch a step has; draw each batch from watch(loader) just before its forward pass"
            )
        self.passes_at_step = self.open.backward_passes
        if self.open.is_kept:
            self._see_gradients(self.open)

    def _after_step(self, *_: Any) -> None:
        if self.open is None:
            return
        self.open.was_taken = not bool(getattr(self.optimiser, "found_inf", False))
        if self.open.is_kept and self.open.backward_passes > self.passes_at_step:  # in a closure
            self._see_gradients(self.open)

    # ---- The model and the state

    def _named(self, batch: Any) -> Tensors:
        if not isinstance(batch, Mapping):
            items = list(batch) if isinstance(batch, list | tuple) else [batch]
            keys = [
                key
                for key, own in inspect.signature(self.loss).parameters.items()
                if own.kind <= own.POSITIONAL_OR_KEYWORD
            ][1:]
            batch = {keys[k] if k < len(keys) else f"input{k}": item for k, item in enumerate(items)}
        if (
            not all(isinstance(item, torch.Tensor) and item.ndim > 0 for item in batch.values())
            or len({len(item) for item in batch.values()}) != 1
        ):
            raise TypeError(
                "a batch must be a tensor, or a tuple or a dict of tensors, with the samples along each first axis"
            )
        return dict(batch)

    def _needing_gradients(self) -> list[bool]:
        return [p.requires_grad for p in self.net.parameters()]

    def _traced(self) -> tuple[Lines, dict[str, Any], Tensors, Tensors]:
        """The lines of the loss on the first batch, with its model, its constants and the trained parameters."""

        def by_name(net: Any, *items: Any) -> Any:
            return self.loss(net, **dict(zip(self.example, items, strict=True)))

        device = next(self.net.parameters()).device
        whole = {name: torch.cat([tensor] * self.accumulate).to(device) for name, tensor in self.example.items()}
        lines, value, trained = traced(self.net, by_name if self.by_keywords else self.loss, whole)
        return lines, *lines.model(value, trained), trained

    def require_the_same_loss(self) -> None:
        """A number in the loss, such as a weight that is annealed, is a constant to the tracer."""
        if not self.steps:
            return
        modes = {module: module.training for module in self.modes}
        try:
            for module, mode in self.modes.items():
                module.training = mode
            lines, _, constants, _ = self._traced()
        finally:
            for module, mode in modes.items():
                module.training = mode
        # Weights and buffers are compared at each step. After the last they may change.
        own = {id(tensor) for tensor in (*self.net.parameters(), *self.net.buffers())}
        changed = lines.formulas() != self.formulas or any(
            id(values) not in own and not torch.equal(_copy(values), self.constants[name])
            for name, values in constants.items()
        )
        if changed:
            raise ValueError(
                "the loss at the end of the block is not the loss at its first batch: a number in it has changed; "
                "watch each phase apart, or put that number into the batch, once for each sample"
            )

    def _trace(self, batch: Tensors, by_keywords: bool) -> None:
        self.example, self.by_keywords = {name: _copy(tensor) for name, tensor in batch.items()}, by_keywords
        self.modes = {module: module.training for module in self.net.modules()}
        lines, model, self.fixed, trained = self._traced()
        self.formulas = lines.formulas()
        if self.accumulate > 1 and any(line.startswith("batch_norm") and "var(" in line for line in model["loss"]):
            raise ValueError("BatchNorm takes the statistics of each batch apart, so accumulate must be 1")
        self.parameters = {name: trained[name] for name in model["parameters"]}
        spaces, self.conventions = (
            manifolds_of(self.parameters) if (self.name or "").startswith("geoopt") else ({}, {})
        )
        self.constants = {name: _copy(values) for name, values in self.fixed.items()}
        self.trained, self.length = self._needing_gradients(), len(next(iter(batch.values())))
        # Some losses can be traced for one size of the batch only. Steps of another size are then not judged.
        self.only_size = self.length * self.accumulate if lines.fixed_batch else None
        size = sum(p.numel() * p.element_size() for p in self.parameters.values())
        self.most = min(_MOST_STEPS, max(4, _MOST_BYTES // (8 * size)))
        # An optimiser that has been used goes on counting. SGD only knows that this step is not its first.
        states = [self.optimiser.state[p] for p in self.parameters.values() if p in self.optimiser.state]
        self.taken = max((int(state.get("step", bool(state))) for state in states), default=0)
        self.first = self.taken + 1
        self.handles = [
            self.optimiser.register_step_pre_hook(self._before_step),
            self.optimiser.register_step_post_hook(self._after_step),
        ]
        for name, p in self.parameters.items():
            self.handles.append(
                p.register_post_accumulate_grad_hook(lambda p, name=name: self._after_backward(name, p))
            )
        self.model = model | {"parameters": model["parameters"] | spaces}

    def _state(self) -> Tensors:
        state = {name: _copy(p) for name, p in self.parameters.items()}
        for name, p in self.parameters.items() if self.has_buffers else ():
            own = self.optimiser.state.get(p, {})
            state |= {
                f"{name}.{ours}": _copy(own[key]) for key, ours in BUFFERS.items() if own.get(key) is not None
            }
        return state

    def _left_out(self) -> list[str]:
        given = {id(p) for group in self.optimiser.param_groups for p in group["params"]}
        return [name for name, p in self.parameters.items() if id(p) not in given]

    # ---- The result

    def _fields(self) -> tuple[list[float], dict[str, Any]]:
        if not self.steps:
            skipped = f"; a loss scaler skipped {self.skipped}" if self.skipped else ""
            raise ValueError(f"no step was taken on a batch from watch(loader){skipped}")
        if self.skipped_since_step > _MOST_SKIPS_AT_THE_END:
            raise ValueError(
                f"the loop's last {self.skipped_since_step} steps were skipped, since their gradients were not "
                "finite; so it has stopped training, and those steps cannot be judged"
            )
        groups = [
            {id(p) for p in group["params"]} for group in self.optimiser.param_groups[: len(self.steps[0].settings)]
        ]
        members = [[name for name, p in self.parameters.items() if id(p) in group] for group in groups]
        members[0] += self._left_out()
        return fields_of([step.settings for step in self.steps], members)

    def case(self) -> dict[str, Any]:
        sizes, fields = self._fields()
        for group in fields.get("groups", []):
            for key in self.update.keys() & group.keys():
                del group[key]
        batch = max(step.samples() for step in self.steps)
        update = (
            {"batch": batch}
            | ({"optimiser": self.name} if self.name else {})
            | self.conventions
            | fields
            | self.update
        )
        size = {"step_size": sizes[0]} if len(set(sizes)) == 1 and sizes[0] > 0 else {}
        return {"model": self.model, **size, "update": update, "listed_steps": [step.t for step in self.steps]}

    def _arrays(self, case: Mapping[str, Any]) -> dict[str, Any]:
        def stacked(tensors: list[Any]) -> Any:
            whole = torch.stack(tensors)
            return (whole.float() if whole.dtype == torch.bfloat16 else whole).numpy()

        arrays = {"step": np.array([step.t - 1 for step in self.steps])} | as_doubles(self.constants)
        if "step_size" not in case:
            arrays["step_size"] = np.array(self._fields()[0], float)
        counts = np.array([step.samples() for step in self.steps])[:, None]
        places = np.arange(case["update"]["batch"])
        arrays["rows"] = np.where(places < counts, np.cumsum(counts)[:, None] - counts + places, -1)
        for name, own in zip(self.model["inputs"], self.steps[0].batches[0], strict=True):
            arrays[name] = stacked([torch.cat([one[own] for step in self.steps for one in step.batches])])[0]
        # A buffer that does not exist yet is zero.
        for name in dict.fromkeys(name for step in self.steps for name in step.after):
            zeros = torch.zeros_like(self.steps[0].after[name.split(".")[0]])
            arrays[name] = stacked([step.before.get(name, zeros) for step in self.steps])
            arrays[f"{name}_next"] = stacked([step.after.get(name, zeros) for step in self.steps])
        return arrays | {
            name: stacked([step.gradients[name] for step in self.steps]) for name in self.steps[0].gradients
        }

    def write(self, folder: Path) -> None:
        case = self.case()
        checksums = {}
        for name, array in self._arrays(case).items():
            np.save(file := folder / f"{name}.npy", array)
            checksums[file.name] = f"crc32:{zlib.crc32(file.read_bytes()):08x}"
        narrowest = max((p.dtype for p in self.parameters.values()), key=lambda dtype: torch.finfo(dtype).eps)
        precision = (
            self.precision or (narrowest == torch.float32 and self.first_step.narrow) or _PRECISIONS[narrowest]
        )
        manifest = {"format": 1, "kind": "watch", "precision": precision, "checksums": checksums}
        for name, content in ("case", case), ("manifest", manifest):
            (folder / f"{name}.json").write_text(json.dumps(content, indent=1) + "\n", "utf-8")

    def remarks(self) -> str:
        """What was seen of the loop that the verdict cannot know."""
        remarks = [f"{name} needs a gradient, and is not in the optimiser" for name in self._left_out()]
        if self.never_stepped:
            remarks.append(
                f"the optimiser took no step after {self.accumulate} batch{'es' * (self.accumulate > 1)}; "
                "`accumulate` says how many make one"
            )
        return "".join(f"  note: {remark}\n" for remark in remarks)
