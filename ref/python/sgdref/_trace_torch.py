"""The lines of a PyTorch loss, from the graph of `torch.export`."""

import operator
import re
import traceback
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import torch

from ._aten import TABLE
from ._lines import Lines, Name, Unknown, finite, line_of_user, refusal

# Python's own operators come with lengths that follow from the batch's.
_ON_LENGTHS = {
    operator.add: "+",
    operator.sub: "-",
    operator.mul: "*",
    operator.floordiv: "//",
    operator.truediv: "/",
}


class Tensor(Name):
    """A name with what the table asks about its type."""

    is_mask = is_whole = False
    epsilon = 0.0


class _Calls(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """The user's line of the first call of each function. The graph has only lines in a `forward`."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: dict[str, str | None] = {}

    def __torch_function__(self, function: Any, _: object, args: Any = (), kwargs: Any = None) -> Any:
        if (name := getattr(function, "__name__", "")) not in self.lines:
            self.lines[name] = line_of_user(
                (frame.f_code.co_filename, line) for frame, line in traceback.walk_stack(None)
            )
        return function(*args, **(kwargs or {}))


class _Graph:
    def __init__(self, lines: Lines, calls: _Calls, place: str | None) -> None:
        self.lines, self.calls, self.place = lines, calls, place
        self.batch: dict[str, str] = {}  # from the symbol of its length to a formula
        self.owner: dict[str, str] = {}  # of the memory of each view
        self.latest: dict[
            str, set[str]
        ] = {}  # for memory that was changed in place, the names that show the change

    def typed(self, name: Name, example: Any) -> Any:
        if not isinstance(example, torch.Tensor):
            return name
        tensor = Tensor(name)
        lengths = (re.sub(r"[a-z]\w*", lambda s: self.batch.get(s[0], s[0]), str(n)) for n in example.shape)
        tensor.shape = tuple(int(n) if n.isdigit() else Name(n) for n in lengths)
        tensor.is_mask, tensor.is_whole = example.dtype == torch.bool, not example.dtype.is_floating_point
        tensor.epsilon = 0 if tensor.is_whole else torch.finfo(example.dtype).eps
        return tensor

    def place_of(self, node: Any, name: str) -> str | None:
        frames = re.findall(r'File "(.*)", line (\d+)', node.meta.get("stack_trace") or "")
        return line_of_user(reversed(frames)) or self.calls.lines.get(name) or self.place

    def formula(self, node: Any, name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> str | list[str]:
        if node.target in _ON_LENGTHS:
            return f"{args[0]} {_ON_LENGTHS[node.target]} {args[1]}"
        entry = TABLE.get(name) or TABLE.get(name.removesuffix("_"))
        if entry is None or getattr(node.target, "namespace", None) != "aten":
            raise Unknown
        schema = node.target._schema.arguments
        given = {key.name: key.default_value for key in schema} | dict(
            zip((key.name for key in schema), args, strict=False)
        )
        a = {
            key: tuple(value) if isinstance(value, list) else value for key, value in (given | dict(kwargs)).items()
        }
        names = [
            item
            for value in a.values()
            for item in (value if isinstance(value, tuple) else [value])
            if isinstance(item, Name)
        ]
        if any(item not in self.latest.get(self.owner.get(item, item), [item]) for item in names):
            raise Unknown("of an array that was changed in place through a view")
        if name == "index" and any(getattr(item, "is_mask", False) for item in names[1:]):
            raise Unknown("by a mask, whose result has no fixed shape (use torch.where),")
        example = node.meta.get("val")
        result = (
            [self.typed(Name(), one) for one in example]
            if isinstance(example, list | tuple)
            else self.typed(Name(), example)
        )
        return entry.format_map(a) if isinstance(entry, str) else entry(SimpleNamespace(**a, result=result))

    def note_aliases(self, node: Any, first: Any, results: list[Name]) -> None:
        alias = next(
            (value.alias_info for value in getattr(node.target, "_schema", SimpleNamespace(returns=[])).returns),
            None,
        )
        if alias is None or not isinstance(first, Name):
            return
        owner = self.owner.get(first, first)
        self.owner |= dict.fromkeys(results, owner)
        if alias.is_write or owner in self.latest:
            self.latest[owner] = {*results, *([] if alias.is_write else self.latest[owner])}

    def operation(self, node: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        name = getattr(node.target, "__name__", str(node.target)).split(".")[0]
        if node.target is operator.getitem:
            return args[0][args[1]] if isinstance(args[0], list | tuple) else args[0]
        # Blocks under autocast or no_grad are graphs of their own.
        if name == "wrap_with_autocast":
            return self.run(args[4], args[5:])
        if name == "wrap_with_set_grad_enabled":
            results = self.run(args[1], args[2:])
            stopped = (self.lines.assign("fixed", f"stop_gradient({one})") for one in results)
            return results if args[0] else list(map(self.typed, stopped, node.meta["val"]))
        formula: str | list[str] | ValueError
        try:
            formula = self.formula(node, name, args, kwargs)
        except Unknown as problem:
            kind = "a branch on data," if name in ("cond", "while_loop", "item") else "the operation"
            formula = refusal(self.place_of(node, name), " ".join([kind, f"'{name}'", *problem.args]))
        examples = node.meta.get("val") if isinstance(formula, list) else [node.meta.get("val")]
        formulas = formula if isinstance(formula, list) else [formula]
        results = [
            self.typed(self.lines.assign(node.name, f), one) for f, one in zip(formulas, examples, strict=True)
        ]
        self.note_aliases(node, args[0] if args else None, results)
        return results if isinstance(formula, list) else results[0]

    def run(self, module: Any, operands: Sequence[Any]) -> Any:
        values = dict(zip(module.graph.find_nodes(op="placeholder"), operands, strict=True))

        def value_of(item: Any) -> Any:
            return (
                values[item]
                if isinstance(item, torch.fx.Node)
                else float(finite(item))
                if isinstance(item, float)
                else item
            )

        for node in module.graph.nodes:
            args, kwargs = torch.fx.node.map_aggregate((node.args, node.kwargs), value_of)
            if node.op == "output":
                return args[0]
            if node.op != "placeholder":
                values[node] = (
                    getattr(module, node.target) if node.op == "get_attr" else self.operation(node, args, kwargs)
                )


def _exported(net: Any, loss: Callable[..., Any], inputs: Mapping[str, Any], calls: _Calls) -> Any:
    class Loss(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.net = net

        def forward(self, *batch: Any) -> Any:
            with calls:
                return loss(self.net, *batch)

    batch = tuple(tensor.detach().clone() for tensor in inputs.values())
    any_batch = (tuple({0: torch.export.Dim.AUTO} for _ in batch),) if batch else None
    try:
        with torch.enable_grad(), torch.autocast("cpu", enabled=False):
            return torch.export.export(Loss(), batch, dynamic_shapes=any_batch, strict=False)
    except Exception as problem:
        if "DataDependent" not in type(problem).__name__:
            raise
        frames = [(frame.filename, frame.lineno or 0) for frame in traceback.extract_tb(problem.__traceback__)]
        raise refusal(line_of_user(reversed(frames)), "a branch on data (use torch.where)") from None


def traced(net: Any, loss: Callable[..., Any], inputs: Mapping[str, Any]) -> tuple[Lines, str, dict[str, Any]]:
    """The lines of loss(net, *inputs), the name of its value, and the parameters that need a gradient."""
    lines, calls = Lines(), _Calls()
    program = _exported(net, loss, inputs, calls)
    code = getattr(loss, "__code__", None)
    graph = _Graph(lines, calls, line_of_user([(code.co_filename, code.co_firstlineno)] if code else []))
    # A tied weight has several names in the module, and one here.
    names = {id(p): lines.array(name, p) for name, p in (*net.named_parameters(), *net.named_buffers())}
    by_path = dict(net.named_parameters(remove_duplicate=False)) | dict(net.named_buffers(remove_duplicate=False))
    operands, hints = [], iter(inputs)
    for spec, node in zip(
        program.graph_signature.input_specs, program.graph.find_nodes(op="placeholder"), strict=True
    ):
        example = node.meta["val"]
        if spec.target is None:
            fixed = str(example.shape[0]).isdigit()
            name = lines.input(next(hints), (int(example.shape[0]) if fixed else 0, *example.shape[1:]), fixed)
            graph.batch |= {} if fixed else {str(example.shape[0]): f"len({name})"}
        elif (own := by_path.get(spec.target.removeprefix("net."))) is not None:
            name = names[id(own)]
        elif program.constants[spec.target].requires_grad:
            raise refusal(graph.place, "a tensor that needs a gradient and is no parameter of the module")
        else:
            name = lines.array("constant", program.constants[spec.target])
        operands.append(graph.typed(name, example))
    results = graph.run(program.graph_module, operands)
    if len(results) != 1 or not isinstance(results[0], Name):
        raise TypeError("the loss must return one tensor")
    return lines, results[0], {names[id(p)]: p for p in net.parameters() if p.requires_grad}
