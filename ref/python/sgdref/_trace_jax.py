"""The lines of a JAX loss, from its jaxpr."""

import traceback
from collections.abc import Callable, Mapping, Sequence
from string import ascii_letters
from typing import Any

import jax
import numpy as np

from ._lines import Lines, Name, Unknown, finite, line_of_user, refusal

_SAME_NAME = "tanh exp log log1p sqrt rsqrt square sin cos atan erf abs sign stop_gradient"
_OPERATORS = {"add": "+", "add_any": "+", "sub": "-", "mul": "*", "div": "/", "pow": "**", "and": "&", "or": "|"}
_OPERATORS |= {"gt": ">", "lt": "<", "ge": ">=", "le": "<=", "eq": "==", "ne": "!="}

# Each template gets the operands by number, the parameters by name, and the result's shape.
_TEMPLATES = {
    **{name: name + "({0})" for name in _SAME_NAME.split()},
    **{
        name: "({0}) " + sign + " {1}" if name == "pow" else "{0} " + sign + " {1}"
        for name, sign in _OPERATORS.items()
    },
    **dict.fromkeys(("copy", "copy_p", "convert_element_type", "name", "device_put"), "{0}"),
    **dict.fromkeys(("reshape", "squeeze"), "reshape({0}, {shape})"),
    "neg": "-{0}",
    "not": "~{0}",
    "logistic": "sigmoid({0})",
    "erfc": "1 - erf({0})",
    "expm1": "exp({0}) - 1",
    "integer_pow": "{0} ** {y}",
    "max": "maximum({0}, {1})",
    "min": "minimum({0}, {1})",
    "clamp": "clip({1}, {0}, {2})",
    "reduce_sum": "sum({0}, axis={axes})",
    "reduce_max": "amax({0}, axis={axes})",
    "reduce_min": "amin({0}, axis={axes})",
    "argmax": "argmax({0}, axis={axes})",
    "transpose": "transpose({0}, {permutation})",
    "dim_as_value": "{dim}",
    # Its own lines have a kink at a tie, which the function has not.
    "logaddexp": "{1} + softplus({0} - {1})",
}
_KINDS = {("cond", "while"): "a branch on data,", ("random", "threefry"): "randomness, such as dropout,"}


def _spread(of: str, lengths: Sequence[Any], axes: Sequence[int], shape: tuple[Any, ...]) -> str:
    own = tuple(lengths[list(axes).index(k)] if k in axes else 1 for k in range(len(shape)))
    return f"reshape({of}, {shape})" if own == shape else f"broadcast_to(reshape({of}, {own}), {shape})"


def _dot_general(a: Name, b: Name, numbers: Any) -> str:
    (summed_a, summed_b), (batch_a, batch_b) = numbers
    first, second = list(ascii_letters[: len(a.shape)]), list(ascii_letters[26 : 26 + len(b.shape)])
    for i, j in zip((*summed_a, *batch_a), (*summed_b, *batch_b), strict=True):
        second[j] = first[i]
    result = [first[i] for i in batch_a] + [c for c in first + second if (c in first) != (c in second)]
    return f"einsum('{''.join(first)},{''.join(second)}->{''.join(result)}', {a}, {b})"


def _gather(a: Name, indices: Name, numbers: Any, sizes: Sequence[Any], shape: tuple[Any, ...]) -> str:
    """As NumPy's indexing. Each axis must be indexed, go with an axis of the indices, or be whole."""
    places = {axis: f"{indices}[..., {k}]" for k, axis in enumerate(numbers.start_index_map)}
    for axis, own in zip(numbers.operand_batching_dims, numbers.start_indices_batching_dims, strict=True):
        places[axis] = _spread(f"arange({a.shape[axis]})", [a.shape[axis]], [own], indices.shape[:-1])
    whole = [axis for axis in range(len(a.shape)) if axis not in places]
    if any(str(size) != str(1 if axis in places else a.shape[axis]) for axis, size in enumerate(sizes)):
        raise Unknown("of windows")
    picked = f"transpose({a}, {(*places, *whole)})[{', '.join(places.values())}]"
    order = [k for k in range(len(shape)) if k not in numbers.offset_dims] + list(numbers.offset_dims)
    back = tuple(map(order.index, range(len(order))))
    return f"transpose(reshape({picked}, {tuple(shape[k] for k in order)}), {back})"


def _formula(name: str, args: Sequence[Any], p: Mapping[str, Any], shape: tuple[Any, ...]) -> str | list[str]:
    match name:
        case "broadcast_in_dim":
            return _spread(args[0], args[0].shape, p["broadcast_dimensions"], shape)
        case "iota":
            return _spread(f"arange({shape[p['dimension']]})", [shape[p["dimension"]]], [p["dimension"]], shape)
        case "dot_general":
            return _dot_general(args[0], args[1], p["dimension_numbers"])
        case "gather":
            return _gather(args[0], args[1], p["dimension_numbers"], p["slice_sizes"], shape)
        case "select_n" if len(args) == 3:
            return f"where({args[0]}, {args[2]}, {args[1]})"
        case "concatenate" | "stack":
            return f"{name}({list(args)}, axis={p.get('dimension', p.get('axis'))})"
        case "slice":
            ends = zip(p["start_indices"], p["limit_indices"], p["strides"] or [1] * len(shape), strict=True)
            return f"{args[0]}[{', '.join(':'.join(map(str, end)) for end in ends)}]"
        case "split":
            cuts = np.cumsum([0, *p["sizes"]])
            return [f"{args[0]}[{':, ' * p['axis']}{cuts[k]}:{cuts[k + 1]}]" for k in range(len(cuts) - 1)]
        case "rev":
            return f"{args[0]}[{', '.join('::-1' if k in p['dimensions'] else ':' for k in range(len(shape)))}]"
        case _ if name in _TEMPLATES and p.get("dimensions") is None or name == "squeeze":
            return _TEMPLATES[name].format(*args, **{**p, "shape": shape})
    raise Unknown


def _name(text: str, shape: Any) -> Name:
    name = Name(text)
    name.shape = tuple(shape)
    return name


def _plain(value: Any) -> Any:
    """With Python's numbers in place of NumPy's, which print their type."""
    if type(value) in (tuple, list):
        return type(value)(map(_plain, value))
    if isinstance(value, tuple):
        return type(value)(*map(_plain, value))
    return value.item() if isinstance(value, np.generic) else value


def _is_whole(variable: Any) -> bool:
    return not jax.numpy.issubdtype(variable.aval.dtype, jax.numpy.floating)


def _equation(lines: Lines, equation: Any, args: list[Name]) -> list[Name]:
    name: str = equation.primitive.name
    p: Any = {key: _plain(value) for key, value in equation.params.items()}
    shapes = [_plain(variable.aval.shape) for variable in equation.outvars]
    inner = p.get("jaxpr", p.get("call_jaxpr"))
    if name == "custom_jvp_call" and inner.jaxpr.debug_info.func_name == "logaddexp":
        name = "logaddexp"
    elif name == "scan":
        return _unrolled(lines, p, args, shapes)
    elif inner is not None and name != "pallas_call":
        return _run(lines, inner, args)
    # Every value is finite here, which settles the guards of JAX's own functions.
    if name == "is_finite" or (name in ("eq", "ne") and args[0] == args[1]):
        return [_name("0" if name == "ne" else "1", ())]
    if name == "select_n" and args[0] in ("0", "1"):
        return [args[1 + int(args[0])]]
    formulas: Sequence[str | ValueError]
    try:
        rounds = name == "div" or (name == "convert_element_type" and not _is_whole(equation.invars[0]))
        if rounds and _is_whole(equation.outvars[0]):
            raise Unknown("to whole numbers")
        formula = _formula(name, args, p, shapes[0] if shapes else ())
        formulas = [formula] if isinstance(formula, str) else formula
    except Unknown as problem:
        kind = next((words for starts, words in _KINDS.items() if name.startswith(starts)), "the operation")
        frames = ((frame.file_name, frame.line_num) for frame in equation.source_info.traceback.frames)
        own = refusal(line_of_user(frames), " ".join([kind, f"'{name}'", *problem.args]))
        # What follows from a refusal has the same cause.
        formulas = [next(filter(None, map(lines.refusal_behind, args)), own)] * len(shapes)
    return [lines.assign(name, formulas[k], shape) for k, shape in enumerate(shapes)]


def _unrolled(lines: Lines, p: Mapping[str, Any], args: list[Name], shapes: list[Any]) -> list[Name]:
    first, last = p["num_consts"], p["num_consts"] + p["num_carry"]
    carry, outputs = args[first:last], {}
    for k in sorted(range(int(p["length"])), reverse=p["reverse"]):
        rows = [lines.assign("row", f"{array}[{k}]", array.shape[1:]) for array in args[last:]]
        results = _run(lines, p["jaxpr"], args[:first] + carry + rows)
        carry, outputs[k] = results[: len(carry)], results[len(carry) :]
    stacks = zip(*(outputs[k] for k in sorted(outputs)), strict=True)
    return carry + [
        lines.assign("scan", f"stack({list(rows)})", shape)
        for rows, shape in zip(stacks, shapes[len(carry) :], strict=True)
    ]


def _run(lines: Lines, closed: Any, operands: Sequence[Name]) -> list[Name]:
    def constant(values: Any) -> Name:
        if jax.dtypes.issubdtype(getattr(values, "dtype", float), jax.dtypes.prng_key):
            return lines.assign("key", "0")  # whatever uses it is refused
        values = np.asarray(values)
        return lines.array("constant", values) if values.shape else _name(repr(float(finite(float(values)))), ())

    jaxpr = getattr(closed, "jaxpr", closed)
    names = dict(
        zip(
            (*jaxpr.constvars, *jaxpr.invars),
            (*map(constant, getattr(closed, "consts", ())), *operands),
            strict=True,
        )
    )

    def read(variables: Any) -> list[Name]:
        return [constant(variable.val) if hasattr(variable, "val") else names[variable] for variable in variables]

    for equation in jaxpr.eqns:
        names.update(zip(equation.outvars, _equation(lines, equation, read(equation.invars)), strict=True))
    return read(jaxpr.outvars)


def traced(loss: Callable[..., Any], parameters: Mapping[str, Any], inputs: Mapping[str, Any]) -> tuple[Lines, str]:
    """The lines of loss(parameters, inputs), and the name of its value. Both are flat dicts."""

    def jaxpr_at(batch: Any) -> Any:
        batches = [
            jax.ShapeDtypeStruct((batch or len(a), *a.shape[1:]), jax.dtypes.canonicalize_dtype(a.dtype))
            for a in inputs.values()
        ]
        return jax.make_jaxpr(
            lambda x, a: loss(dict(zip(parameters, x, strict=True)), dict(zip(inputs, a, strict=True)))
        )(list(parameters.values()), batches)

    lines = Lines()
    operands = [lines.array(name, values) for name, values in parameters.items()]
    length = lines.fresh("batch")
    try:
        closed, fixed = jaxpr_at(jax.export.symbolic_shape(length)[0]), False
    except Exception:  # such as a reshape to the very size of this batch; any other error comes again
        try:
            closed, fixed = jaxpr_at(None), True
        except jax.errors.ConcretizationTypeError as problem:
            frames = [(frame.filename, frame.lineno or 0) for frame in traceback.extract_tb(problem.__traceback__)]
            raise refusal(line_of_user(reversed(frames)), "a branch on data (use jnp.where)") from None
    given = [
        lines.input(name, shape.shape, fixed)
        for name, shape in zip(inputs, closed.in_avals[len(operands) :], strict=True)
    ]
    if given:
        lines.assign(length, f"len({given[0]})")
    results = _run(lines, closed, operands + given)
    if len(results) != 1:
        raise TypeError("the loss must return one array")
    return lines, results[0]
