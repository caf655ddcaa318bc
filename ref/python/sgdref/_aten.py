"""PyTorch's operations as formulas. An entry gets the arguments by the names of the operation's schema.

It is a template, or a function that returns a formula, or a list of them for an operation with several results.
"""

from collections.abc import Callable
from typing import Any

from ._lines import MASKED, Unknown

Entry = str | Callable[[Any], str | list[str]]

_REDUCTIONS = ("{}", "mean({})", "sum({})")


def _only(a: Any, **usual: object) -> None:
    for key, value in usual.items():
        if getattr(a, key, value) != value:
            raise Unknown(f"with that '{key}'")


def _dropout(a: Any) -> str:
    if a.train and a.p:
        raise Unknown("(which is random; set p=0 for the test)")
    return f"{a.input}"


def _along(name: str) -> Entry:
    def formula(a: Any) -> str:
        _only(a, p=2)  # of a norm
        axis = getattr(a, "dim", None)
        return f"{name}({a.self}, axis={None if axis == () else axis}, keepdims={getattr(a, 'keepdim', False)})"

    return formula


def _extreme(name: str) -> Entry:
    def formula(a: Any) -> str | list[str]:
        if hasattr(a, "other"):
            return f"{name}imum({a.self}, {a.other})"
        if not hasattr(a, "dim"):
            return f"a{name}({a.self})"
        axis = f"axis={a.dim}, keepdims={a.keepdim}"
        return [f"a{name}({a.self}, {axis})", f"argmax({'-' * (name == 'min')}{a.self}, {axis})"]

    return formula


def _spread(a: Any, name: str, of_factor: str) -> str:
    axis, less = getattr(a, "dim", None), getattr(a, "unbiased", getattr(a, "correction", None))
    biased = f"{name}({a.self}, axis={axis}, keepdims={getattr(a, 'keepdim', False)})"
    return (
        f"{biased} / {of_factor}(1 - {1 if less is None else +less}*sum({a.self}, axis={axis}).size/{a.self}.size)"
    )


def _vector_norm(a: Any) -> str:
    if a.ord not in (1, 2):
        raise Unknown("with that 'ord'")
    return f"{f'norm({a.self}' if a.ord == 2 else f'sum(abs({a.self})'}, axis={a.dim}, keepdims={a.keepdim})"


def _reduced(each: str, **usual: object) -> Entry:
    def formula(a: Any) -> str:
        _only(a, **usual)
        return _REDUCTIONS[int(a.reduction)].format(each.format_map(vars(a)))

    return formula


def _classes(of_label: str, of_all: str) -> Entry:
    """From the loss of logits z at class numbers y, and the losses of all classes."""

    def formula(a: Any) -> str:
        z = a.self if len(a.self.shape) < 3 else f"transpose({a.self}, {(0, *range(2, len(a.self.shape)), 1)})"
        smoothing = getattr(a, "label_smoothing", 0)
        if len(a.target.shape) == len(a.self.shape):
            _only(a, weight=None, label_smoothing=0)
            return _REDUCTIONS[int(a.reduction)].format(f"-sum({a.target} * log_softmax({a.self}, axis=1), axis=1)")
        counts = f"({a.target} != {a.ignore_index})"
        each = of_label.format(z=z, y=f"{a.target}*{counts}", n=a.self.shape[min(1, len(a.self.shape) - 1)])
        if smoothing:
            if a.weight is not None:
                raise Unknown("with both 'weight' and 'label_smoothing'")
            each = f"((1 - {smoothing})*{each} + {smoothing}*mean({of_all.format(z=z)}, axis=-1))"
        weights = counts if a.weight is None else f"({a.weight}[{a.target}*{counts}]*{counts})"
        each = f"where({counts}, {each}, 0)" if a.weight is None else f"{each}*{weights}"
        return [each, f"sum({each})/sum({weights})", f"sum({each})"][int(a.reduction)]

    return formula


def _attention(a: Any) -> str:
    _only(a, dropout_p=0, enable_gqa=False)
    scores = f"{a.query} @ {a.key}.mT " + (f"/ sqrt({a.query.shape[-1]})" if a.scale is None else f"* {a.scale}")
    if a.is_causal:
        scores = f"where(tril(ones(({a.query}.shape[-2], {a.key}.shape[-2]))), {scores}, {MASKED})"
    elif a.attn_mask is not None:
        scores = f"where({a.attn_mask}, {scores}, {MASKED})" if a.attn_mask.is_mask else f"{scores} + {a.attn_mask}"
    return f"softmax({scores}) @ {a.value}"


def _affine(formula: str, weight: str | None, bias: str | None, spread: str = "") -> str:
    return formula + (f" * {weight}{spread}" if weight else "") + (f" + {bias}{spread}" if bias else "")


def _layer_norm(a: Any) -> str:
    count = len(a.normalized_shape)
    flat = f"reshape({a.input}, (-1, ones({a.normalized_shape}).size))"
    plain = (
        f"layer_norm({a.input}, eps={a.eps})"
        if count == 1
        else f"reshape(layer_norm({flat}, eps={a.eps}), {a.input}.shape)"
    )
    return _affine(plain, a.weight, a.bias)


def _batch_norm(a: Any) -> str:
    spread = "[:" + ", None" * (len(a.input.shape) - 2) + "]"
    axes = f"axis={(0, *range(2, len(a.input.shape)))}"
    mean, variance = (
        (f"mean({a.input}, {axes})", f"var({a.input}, {axes})") if a.training else (a.running_mean, a.running_var)
    )
    return _affine(f"({a.input} - {mean}{spread}) / sqrt({variance}{spread} + {a.eps})", a.weight, a.bias, spread)


def _rms_norm(a: Any) -> str:
    epsilon = a.input.epsilon if a.eps is None else a.eps
    axes = tuple(range(-len(a.normalized_shape), 0))
    return _affine(f"{a.input} * rsqrt(mean({a.input}**2, axis={axes}, keepdims=True) + {epsilon})", a.weight, None)


def _embedding(a: Any) -> str:
    _only(a, scale_grad_by_freq=False)
    rows = f"{a.weight}[{a.indices}]"
    return (
        rows
        if a.padding_idx < 0
        else f"where({a.indices}[..., None] == {a.padding_idx}, stop_gradient({rows}), {rows})"
    )


def _at(a: Any, index: object) -> str:
    return f"{a.self}[{':, ' * (a.dim % len(a.self.shape))}{index}]"


def _pieces(a: Any, lengths: list[int]) -> list[str]:
    return [_at(a, f"{sum(lengths[:k])}:{sum(lengths[: k + 1])}") for k in range(len(lengths))]


def _split(a: Any, length: int | None = None) -> list[str]:
    whole = a.self.shape[a.dim]
    if not isinstance(whole, int):
        raise Unknown("along the batch")
    length = length or -(-whole // a.chunks)
    return _pieces(a, [length] * -(-whole // length))


def _converted(a: Any) -> str:
    if a.result.is_whole and not a.self.is_whole:
        raise Unknown("to whole numbers")
    return f"{a.self} != 0" if a.result.is_mask and not a.self.is_mask else f"{a.self}"


def _expand(a: Any) -> str:
    lengths = (f"{a.self}.shape[{k - len(a.size)}]" if n == -1 else str(n) for k, n in enumerate(a.size))
    return f"broadcast_to({a.self}, [{', '.join(lengths)}])"


def _arange(a: Any) -> str:
    start, step = getattr(a, "start", 0), getattr(a, "step", 1)
    return (
        f"arange({a.end})"
        if (start, step) == (0, 1)
        else f"{start} + {step}*arange(-(({start} - {a.end}) // {step}))"
    )


def _sum_of(sign: str, first: str = "self", second: str = "other") -> Entry:
    return lambda a: f"{getattr(a, first)} {sign} {getattr(a, second)}" + (f" * {a.alpha}" if a.alpha != 1 else "")


def _quotient(a: Any) -> str:
    _only(a, rounding_mode=None)
    return f"{a.self} / {a.other}"


def _added_product(first: str, second: str) -> Entry:
    def formula(a: Any) -> str:
        _only(a, alpha=1, beta=1)
        return f"{a.self} + {getattr(a, first)} @ {getattr(a, second)}"

    return formula


def _binary_with_logits(a: Any) -> str:
    each = f"softplus({a.self}) - {a.target}*{a.self}"
    if a.pos_weight:
        each += f" + ({a.pos_weight} - 1)*{a.target}*softplus(-{a.self})"
    return _REDUCTIONS[int(a.reduction)].format(_affine(f"({each})", a.weight, None))


def _divergence(a: Any) -> str:
    p, log_p = (
        (f"exp({a.target})", a.target) if a.log_target else (a.target, f"log({a.target} + ({a.target} == 0))")
    )
    return _REDUCTIONS[int(a.reduction)].format(f"{p}*({log_p} - {a.self})")


_SAME_NAME = "tanh sigmoid relu silu exp log log1p sqrt rsqrt square sin cos atan erf abs sign zeros_like ones_like"
_OPERATORS = {"mul": "*", "matmul": "@", "gt": ">", "lt": "<", "ge": ">=", "le": "<=", "eq": "==", "ne": "!="}
_OPERATORS |= {"logical_and": "&", "logical_or": "|", "__and__": "&", "__or__": "|"}

# The first change nothing but the layout. The second take the shape that PyTorch has found for their result.
_UNCHANGED = "contiguous clone alias lift_fresh_copy positive"
_RESHAPED = "view reshape _unsafe_view flatten unflatten squeeze unsqueeze view_as reshape_as"

TABLE: dict[str, Entry] = {
    **{name: name + "({self})" for name in _SAME_NAME.split()},
    **{name: "{self} " + sign + " {other}" for name, sign in _OPERATORS.items()},
    **{name: _along(name) for name in ("sum", "mean", "amax", "amin", "logsumexp", "argmax", "norm")},
    **dict.fromkeys(_UNCHANGED.split(), "{self}"),
    **dict.fromkeys(_RESHAPED.split(), lambda a: f"reshape({a.self}, {a.result.shape})"),
    **dict.fromkeys(("to", "_to_copy", "type_as"), _converted),
    **dict.fromkeys(("dropout", "feature_dropout", "alpha_dropout"), _dropout),
    **dict.fromkeys(("mm", "bmm"), "{self} @ {mat2}"),
    **dict.fromkeys(("t", "numpy_T"), "{self}.T"),
    **dict.fromkeys(("logical_not", "bitwise_not"), "~{self}"),
    **dict.fromkeys(("cat", "concat", "concatenate"), "concatenate({tensors}, axis={dim})"),
    **dict.fromkeys(("zeros", "new_zeros"), "zeros({size})"),
    **dict.fromkeys(("ones", "new_ones"), "ones({size})"),
    **dict.fromkeys(("full", "new_full"), "broadcast_to({fill_value}, {size})"),
    **dict.fromkeys(("clamp", "clip"), "clip({self}, {min}, {max})"),
    "add": _sum_of("+"),
    "sub": _sum_of("-"),
    "rsub": _sum_of("-", "other", "self"),
    "div": _quotient,
    "neg": "-{self}",
    "reciprocal": "1 / {self}",
    "pow": "({self}) ** {exponent}",
    "expm1": "exp({self}) - 1",
    "maximum": "maximum({self}, {other})",
    "minimum": "minimum({self}, {other})",
    "max": _extreme("max"),
    "min": _extreme("min"),
    "clamp_min": "maximum({self}, {min})",
    "clamp_max": "minimum({self}, {max})",
    "hardtanh": "clip({self}, {min_val}, {max_val})",
    "leaky_relu": "leaky_relu({self}, {negative_slope})",
    "gelu": lambda a: (
        f"gelu({a.self})"
        if a.approximate == "none"
        else f"0.5*{a.self}*(1 + tanh(sqrt(2/pi)*({a.self} + 0.044715*{a.self}**3)))"
    ),
    "softplus": lambda a: f"softplus({a.self})" if a.beta == 1 else f"softplus({a.beta}*{a.self}) / {a.beta}",
    "log_sigmoid": "-softplus(-{self})",
    "elu": "relu({self}) + {alpha}*(exp(minimum({self}, 0)) - 1)",
    "mish": "{self} * tanh(softplus({self}))",
    "detach": "stop_gradient({self})",
    "where": "where({condition}, {self}, {other})",
    "masked_fill": "where({mask}, {value}, {self})",
    "softmax": "softmax({self}, axis={dim})",
    "log_softmax": "log_softmax({self}, axis={dim})",
    "var": lambda a: _spread(a, "var", ""),
    "std": lambda a: _spread(a, "std", "sqrt"),
    "linalg_vector_norm": _vector_norm,
    "linear": lambda a: _affine(f"{a.input} @ {a.weight}.T", None, a.bias),
    "addmm": _added_product("mat1", "mat2"),
    "baddbmm": _added_product("batch1", "batch2"),
    "mv": "{self} @ {vec}",
    "dot": "{self} @ {tensor}",
    "outer": "outer({self}, {vec2})",
    "einsum": lambda a: f"einsum({a.equation.replace(' ', '')!r}, {', '.join(a.tensors)})",
    "embedding": _embedding,
    "layer_norm": _layer_norm,
    "batch_norm": _batch_norm,
    "rms_norm": _rms_norm,
    "scaled_dot_product_attention": _attention,
    "mse_loss": _reduced("({self} - {target})**2"),
    "l1_loss": _reduced("abs({self} - {target})"),
    "huber_loss": _reduced(
        "where(abs({self} - {target}) < {delta}, ({self} - {target})**2/2, "
        "{delta}*(abs({self} - {target}) - {delta}/2))"
    ),
    "smooth_l1_loss": _reduced(
        "where(abs({self} - {target}) < {beta}, ({self} - {target})**2/2/{beta}, abs({self} - {target}) - {beta}/2)"
    ),
    "binary_cross_entropy_with_logits": _binary_with_logits,
    "kl_div": _divergence,
    "binary_cross_entropy": _reduced("-{target}*log({self}) - (1 - {target})*log1p(-{self})", weight=None),
    "cross_entropy_loss": _classes("cross_entropy({z}, {y})", "-log_softmax({z})"),
    "nll_loss_nd": _classes("-sum({z}*one_hot({y}, {n}), axis=-1)", "-{z}"),
    "transpose": "swapaxes({self}, {dim0}, {dim1})",
    "swapaxes": "swapaxes({self}, {axis0}, {axis1})",
    "mT": "{self}.mT",
    "permute": "transpose({self}, {dims})",
    "expand": _expand,
    "expand_as": "broadcast_to({self}, {other}.shape)",
    "broadcast_tensors": lambda a: [f"broadcast_to({tensor}, {a.result[0].shape})" for tensor in a.tensors],
    "stack": "stack({tensors}, axis={dim})",
    "select": lambda a: _at(a, a.index),
    "slice": lambda a: _at(a, f"{a.start}:{None if isinstance(a.end, int) and a.end > 2**53 else a.end}:{a.step}"),
    "index_select": lambda a: _at(a, a.index),
    "index": lambda a: f"{a.self}[{', '.join(':' if index is None else index for index in a.indices)}]",
    "gather": "swapaxes(sum(swapaxes({self}, {dim}, -1)[..., None, :] "
    "* one_hot(swapaxes({index}, {dim}, -1), {self}.shape[{dim}]), axis=-1), {dim}, -1)",
    "split": lambda a: _split(a, a.split_size),
    "chunk": _split,
    "split_with_sizes": lambda a: _pieces(a, a.split_sizes),
    "unbind": lambda a: [_at(a, k) for k in range(len(a.result))],
    "tril": "tril({self}, {diagonal})",
    "triu": "triu({self}, {diagonal})",
    "one_hot": lambda a: f"one_hot({a.self}, {a.result.shape[-1]})",
    "arange": _arange,
    "eye": "eye({n})",
    "scalar_tensor": "{s}",
    "full_like": "broadcast_to({fill_value}, {self}.shape)",
    "sym_size": "{self}.shape[{dim}]",
    "sym_numel": "{self}.size",
}
