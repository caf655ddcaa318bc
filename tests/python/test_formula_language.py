"""The language of custom models: each formula means what it does in NumPy, and a bad one gets a message."""

import numpy as np
import pytest
import scipy.special
import sgdref

SHAPES = {"A": [4, 3], "B": [3, 5], "T": [2, 4, 3], "v": [3], "c": []}
LABELS = np.array([2, 0, 1, 2])

NUMPY = vars(np) | {
    "norm": np.linalg.norm,
    "erf": scipy.special.erf,
    "sigmoid": scipy.special.expit,
    "logsumexp": scipy.special.logsumexp,
    "softmax": lambda z, axis=-1: scipy.special.softmax(z, axis),
    "log_softmax": lambda z, axis=-1: scipy.special.log_softmax(z, axis),
    "relu": lambda z: np.maximum(z, 0),
    "leaky_relu": lambda z, slope=0.01: np.where(z > 0, z, slope * z),
    "softplus": lambda z: np.logaddexp(z, 0),
    "silu": lambda z: z * scipy.special.expit(z),
    "gelu": lambda z: z * scipy.special.ndtr(z),
    "rsqrt": lambda z: z**-0.5,
    "he3": lambda z: z**3 - 3 * z,
    "one_hot": lambda y, n: np.eye(n)[y],
    "layer_norm": lambda z, gain=1, shift=0, eps=1e-5: (
        (z - z.mean(-1, keepdims=True)) / np.sqrt(z.var(-1, keepdims=True) + eps) * gain + shift
    ),
    "cross_entropy": lambda z, y: scipy.special.logsumexp(z, -1) - z[np.arange(len(y)), y],
}

FORMULAS = """
A + v - c
-A * v / (2 + T*T)
A**2 + (1 + v*v)**-1.5 + 2**c + (2 + A*A)**v
-c**2 + 2**-1 * v
A @ B
v @ B
A @ v + v @ v
T @ B
T @ swapaxes(T, 1, 2)
A.T @ T
dot(A, v)
outer(v, A)
einsum("bij,jk->kib", T, B)
einsum("bij,bkj->bik", T, T)
einsum("ij,jk,j", A, B, v)
einsum("...j,j->...", T, v)
A[1]
A[-1, 1:]
T[:, ::2, ::-1]
T[..., 0] + A[None, :, 1]
A[y]
B[y, 2]
A[arange(4), y]
T[:, y[:, None], y]
T[-1, y]
sum(T)
sum(T, axis=1)
sum(T, axis=(0, 2), keepdims=True)
mean(T, 0) + A.mean(axis=-1, keepdims=True)
var(T, axis=2) + std(A, axis=1)
amax(T, axis=1) + amin(A, axis=0) + amax(B)
norm(A) + norm(T, axis=1, keepdims=True)
logsumexp(T, axis=0) + logsumexp(B)
softmax(T) + softmax(T, axis=1) + log_softmax(A, axis=0)
layer_norm(T) + layer_norm(A, v, c, eps=0.1)
cross_entropy(A, y)
one_hot(y, 3) * A
reshape(T, (3, -1)) + T.reshape(8, 3).T
transpose(T, (2, 0, 1)) + T.T[:, :, 0][:, None, :]
concatenate([A, B.T], axis=0)
concatenate((T, T[:, :1]), axis=1)
stack([v, A[0]], axis=1)
expand_dims(v, 0) + squeeze(A[:1]) + ravel(A)[:3] + broadcast_to(c, (2, 3))
triu(B, 1) + tril(B) + eye(3) @ B + ones((3, 1)) + zeros_like(B)
tril(T @ A.T, -1)
where(A > v, A, v*v)
(A <= 0.1) * A + ((A > -1) & (A < 1) | (v >= 0)) * v + (y == 2)[:, None] * A + (y != 0)[:, None]
maximum(A, v) + minimum(c, T) + clip(A, -0.5, 0.5)
tanh(A) + exp(v) + sin(A) + cos(v) + arctan(A) + erf(A) + sigmoid(A)
sqrt(1 + A*A) + log(1 + v*v) + log1p(A*A) + rsqrt(2 + A*A) + square(A)
relu(A) + leaky_relu(A, 0.2) + abs(A) + sign(A)*v + softplus(A) + silu(A) + gelu(A) + he3(A)
A / A.shape[0] + len(B) + T.ndim * (A if T.size > 3 else 0)
""".strip().splitlines()


def case_of(loss, parameters=SHAPES, **more):
    model = {"kind": "custom", "parameters": parameters, "inputs": {"y": []}, "loss": loss} | more
    return {"model": model, "step_size": 1, "steps": 1, "update": {"batch": 4}}


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_formula_has_numpys_value_and_the_gradient_of_that(formula):
    rng = np.random.default_rng(0)
    x = {name: rng.standard_normal(shape) for name, shape in SHAPES.items()}

    def value(x):
        return np.asarray(eval(formula, NUMPY | x | {"y": LABELS}))

    # A weight for each entry shows one that is out of place.
    weights = rng.standard_normal(value(x).shape)
    run = sgdref.run(case_of(f"sum(({formula}) * w)", constants={"w": weights}), inputs=x | {"y": LABELS})
    assert run.summary["start_loss"] == pytest.approx((value(x) * weights).sum(), rel=1e-12, abs=1e-13)
    # Central differences err by about h² + 10⁻¹⁶/h of the values, which are below 100.
    h = 1e-6
    for name, array in x.items():
        for index in np.ndindex(array.shape):
            moved = [array.copy(), array.copy()]
            moved[0][index] += h
            moved[1][index] -= h
            slope = ((value(x | {name: moved[0]}) - value(x | {name: moved[1]})) * weights).sum() / (2 * h)
            assert (run[name][0] - run[name][1])[index] == pytest.approx(slope, rel=1e-6, abs=1e-7), (name, index)


@pytest.mark.parametrize("precision", ["float", "double"])
@pytest.mark.parametrize("formula", FORMULAS)
def test_our_own_run_of_a_formula_passes_and_another_step_size_fails(formula, precision):
    case = case_of(f"sum(sin({formula}))") | {"step_size": 0.05, "steps": 3}
    inputs = {"y": np.tile(LABELS, 3)}

    def verdict(of):
        log = sgdref.run(of, precision, inputs=inputs).arrays
        return sgdref.verify(case, log, inputs=inputs, precision=precision, diagnosis=False).verdict

    assert (verdict(case), verdict(case | {"step_size": 0.0505})) == ("pass", "fail")


def test_no_gradient_passes_through_stop_gradient():
    run = sgdref.run(case_of("sum(v * stop_gradient(v))"), inputs={"y": LABELS})
    assert not run["v"][1].any()


BAD = [
    ("sum(A @ A)", ["column 7", "(4, 3)"]),
    (["h = A + B", "sum(h)"], ["line 1, column 7", "(4, 3)", "(3, 5)"]),
    (["h = A", "", "sum(g)"], ["line 3, column 5", "'g'"]),
    ("sum(tanhh(A))", ["column 5", "did you mean 'tanh'"]),
    ("A @ B", ["one number", "(4, 5)"]),
    ("sum(A", ["column 6", ")"]),
    ("sum(A, axis=2)", ["axis", "(4, 3)"]),
    ("sum(A, axes=1)", ["axes"]),
    ("sum(A[4])", ["4", "column 6"]),
    ("sum(reshape(A, (5, -1)))", ["(4, 3)", "(5, -1)"]),
    ("sum(einsum('ij,ij->i', A, B))", ["(4, 3)", "(3, 5)"]),
    ("sum(cross_entropy(B, y))", ["(3, 5)", "(4,)"]),
    ("sum(concatenate([A, B]))", ["(4, 3)", "(3, 5)"]),
    ("sum(einsum('ii->i', A.T @ A))", ["a different letter"]),
    ("sum(T[0, :, y])", ["two steps"]),
    ("sum(normal(3))", ["normal"]),
    ("__import__('os').system('true')", ["column"]),
    ("sum(A) $ 2", ["column 8"]),
    ("(" * 5000 + "c" + ")" * 5000, ["deep"]),
    ("c" + " + c" * 6000, ["limit"]),
    ("sum(ones((100000, 100000)) * c)", ["limit"]),
    (["h = ones((4000, 4000)) * c"] + ["h = h * h"] * 40 + ["sum(h)"], ["limit"]),
    (["h = A"] + ["h = concatenate([h, h])"] * 60 + ["sum(h)"], ["limit"]),
]


@pytest.mark.parametrize(("loss", "parts"), BAD, ids=range(len(BAD)))
def test_a_bad_formula_is_refused_with_its_place_and_cause(loss, parts):
    with pytest.raises(ValueError, match="model.loss") as refusal:
        sgdref.show(case_of(loss))
    assert all(part in str(refusal.value) for part in parts), refusal.value


def test_a_label_that_is_no_class_is_refused():
    with pytest.raises(ValueError, match="is 3, and it must be a whole number from 0 to 2"):
        sgdref.run(case_of("sum(cross_entropy(A, y))"), inputs={"y": [0, 1, 3, 2]})


def mutated(rng):
    """A formula in which some pieces are cut out, or are replaced by pieces of others."""
    text = str(rng.choice(FORMULAS))
    for _ in range(rng.integers(1, 4)):
        other = str(rng.choice(FORMULAS))
        i, k = rng.integers(len(text) + 1), rng.integers(len(other))
        text = text[:i] + other[k : k + rng.choice([0, 1, 3, 20])] + text[i + rng.choice([0, 1, 3]) :]
    return text


def test_a_mutated_formula_is_refused_or_has_numpys_value():
    rng = np.random.default_rng(1)
    x = {name: rng.standard_normal(shape) for name, shape in SHAPES.items()}
    compared = 0
    for _ in range(3000):
        formula = mutated(rng)
        try:
            ours = sgdref.run(case_of(f"sum({formula})"), inputs=x | {"y": LABELS}).summary["start_loss"]
            with np.errstate(all="raise"):
                theirs = eval(f"sum({formula})", NUMPY | x | {"y": LABELS})
        except (ValueError, TypeError, SyntaxError, NameError, IndexError, AttributeError, FloatingPointError):
            continue
        assert ours == pytest.approx(theirs, rel=1e-9, abs=1e-9), formula
        compared += 1
    assert compared > 100
