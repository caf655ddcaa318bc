"""`amp-e4m3`, `amp-e5m2` and the narrow parts of a study, against PyTorch's own narrow types."""

import numpy as np
import pytest
import sgdref

torch = pytest.importorskip("torch")
F = torch.nn.functional
TYPES = {"amp-e4m3": torch.float8_e4m3fn, "amp-e5m2": torch.float8_e5m2}
STEPS = 12


def scaled(dtype, power_of_two=False):
    def rounded(t):
        scale = (torch.finfo(dtype).max / t.abs().max().double().clamp(min=1e-12)).float()
        scale = 2 ** scale.log2().floor() if power_of_two else scale
        return (t * scale).to(dtype).float() / scale

    return rounded


def product_with(forward, backward=None):
    class Product(torch.autograd.Function):
        @staticmethod
        def forward(ctx, A, B):
            ctx.save_for_backward(forward(A), forward(B))
            return forward(A) @ forward(B)

        @staticmethod
        def backward(ctx, g):
            (A, B), g = ctx.saved_tensors, (backward or forward)(g)
            return g @ B.T, A.T @ g

    return Product.apply


def mlp(update, step_size, seed=0):
    return {
        "model": {
            "kind": "custom",
            "parameters": {"W1": [12, 16], "b1": [16], "W2": [16, 4], "b2": [4]},
            "inputs": {"a": "normal(12)", "y": "randint(4)"},
            "loss": ["h = tanh(a @ W1 + b1)", "mean(cross_entropy(h @ W2 + b2, y))"],
        },
        "steps": STEPS,
        "step_size": step_size,
        "seed": seed,
        "update": {"batch": 8} | update,
    }


def train_mlp(case, mm=torch.matmul, rate=1.0, after_step=lambda weights, optimiser: None):
    given = sgdref.samples(case)
    weights = {
        k: torch.tensor(given[k][0], dtype=torch.float32, requires_grad=True) for k in case["model"]["parameters"]
    }
    kind = torch.optim.Adam if case["update"].get("optimiser") == "adam" else torch.optim.SGD
    optimiser = kind(weights.values(), lr=rate * case["step_size"])
    log = [{k: w.detach().clone() for k, w in weights.items()}]
    for a, y in zip(
        torch.tensor(given["a"]).float().split(8), torch.tensor(given["y"]).long().split(8), strict=True
    ):
        optimiser.zero_grad()
        h = torch.tanh(mm(a, weights["W1"]) + weights["b1"])
        F.cross_entropy(mm(h, weights["W2"]) + weights["b2"], y).backward()
        optimiser.step()
        after_step(weights, optimiser)
        log.append({k: w.detach().clone() for k, w in weights.items()})
    return {k: np.stack([state[k].numpy() for state in log]) for k in weights}


BUILT_IN = {
    "index": {"model": {"kind": "single-index", "activation": "he3"}, "dimension": 64, "delta": 0.02},
    "batch": {
        "model": {"kind": "single-index", "activation": "tanh"},
        "dimension": 40,
        "delta": 2,
        "update": {"batch": 8},
    },
    "network": {
        "model": {
            "kind": "network",
            "width": 3,
            "activation": "tanh",
            "second_layer": [0.7, -0.4, 0.3],
            "teacher": {},
        },
        "dimension": 24,
        "delta": 2,
        "update": {"batch": 4},
    },
}


def train_on_spheres(name, mm, rate=1.0, normalise=True):
    case = BUILT_IN[name] | {"steps": STEPS}
    given, B = sgdref.samples(case), case.get("update", {}).get("batch", 1)
    X = torch.tensor(given.start, dtype=torch.float32).reshape(case["dimension"], -1)
    log = [X]
    for a, y in zip(torch.tensor(given.samples).split(B), torch.tensor(given.labels).split(B), strict=True):
        s = mm(a, X := X.detach().requires_grad_())
        p = s**3 - 3 * s if name == "index" else torch.tanh(s)
        p = mm(p, torch.tensor([[0.7], [-0.4], [0.3]])) if name == "network" else p
        (G,) = torch.autograd.grad(((p[:, 0] - y) ** 2).mean(), X)
        X = X.detach()
        X = X - rate * given.step_size * (G - (G * X).sum(0) * X)
        log.append(X := X / X.norm(dim=0) if normalise else X)
    return case, torch.stack(log).numpy().reshape(STEPS + 1, *given.start.shape)


def first_moves_agree(ours, theirs, share):
    return np.linalg.norm(ours[1] - theirs[1]) <= share * np.linalg.norm(theirs[1] - theirs[0])


# In one step the two differ by float's rounding of the state, which is under 10⁻⁴ of these moves. FP8's rounding is
# a few hundredths of them, so a run that left it out, or placed it elsewhere, is ten times outside.
AGREEMENT = 1e-3


@pytest.mark.parametrize("precision", TYPES)
def test_a_custom_run_takes_pytorchs_step(precision):
    case = mlp({}, 0.1)
    theirs, ours, plain = (
        train_mlp(case, product_with(scaled(TYPES[precision]))),
        sgdref.run(case, precision),
        sgdref.run(case, "float"),
    )
    for name, states in theirs.items():
        assert first_moves_agree(ours[name], states, AGREEMENT)
        assert not first_moves_agree(plain[name], states, 10 * AGREEMENT)


@pytest.mark.parametrize("name", BUILT_IN)
@pytest.mark.parametrize("precision", TYPES)
def test_a_built_in_run_takes_pytorchs_step(precision, name):
    case, theirs = train_on_spheres(name, product_with(scaled(TYPES[precision])))
    assert first_moves_agree(sgdref.run(case, precision).x, theirs, AGREEMENT)
    assert not first_moves_agree(sgdref.run(case, "float").x, theirs, 10 * AGREEMENT)


@pytest.mark.parametrize("update", [{}, {"optimiser": "adam"}], ids=["sgd", "adam"])
@pytest.mark.parametrize("precision", TYPES)
def test_a_right_custom_program_passes_and_a_slip_of_one_percent_fails(precision, update):
    mm = product_with(scaled(TYPES[precision]))
    for seed in range(8):
        case = mlp(update, 0.01, seed)
        verdict = sgdref.verify(case, train_mlp(case, mm), precision=precision)
        assert verdict.verdict == "pass", verdict.text
    wrong = sgdref.verify(case, train_mlp(case, mm, rate=1.01), precision=precision)
    assert wrong.verdict == "fail" and "step-scale" in wrong.text, wrong.text


@pytest.mark.parametrize("name", BUILT_IN)
@pytest.mark.parametrize("precision", TYPES)
def test_a_right_built_in_program_passes_and_its_twins_fail(precision, name):
    mm = product_with(scaled(TYPES[precision]))
    verdict = sgdref.verify(*train_on_spheres(name, mm), precision=precision)
    assert verdict.verdict == "pass" and verdict["smallest_step_error"] < 0.01, verdict.text
    for twin in ({"rate": 1.01}, {"normalise": False}):
        assert sgdref.verify(*train_on_spheres(name, mm, **twin), precision=precision).verdict == "fail"


RECIPES = {
    "gradients in e5m2": product_with(scaled(torch.float8_e4m3fn), scaled(torch.float8_e5m2)),
    "scales of two": product_with(scaled(torch.float8_e4m3fn, power_of_two=True)),
    "gradients in float": product_with(scaled(torch.float8_e4m3fn), lambda g: g),
    "no FP8": torch.matmul,
}


@pytest.mark.parametrize("recipe", RECIPES)
def test_another_recipe_is_not_failed_and_not_passed(recipe):
    case = mlp({"optimiser": "adam"}, 0.01)
    logs = [
        (case, train_mlp(case, RECIPES[recipe])),
        *(train_on_spheres(name, RECIPES[recipe]) for name in ("batch", "network")),
    ]
    for case, log in logs:
        verdict = sgdref.verify(case, log, precision="amp-e4m3")
        assert verdict.verdict == "undecided" and "another recipe" in verdict.text, verdict.text


@pytest.mark.parametrize(("part", "key"), [("buffers.m", "exp_avg"), ("buffers.v", "exp_avg_sq")])
def test_a_narrow_buffer_is_one_that_pytorch_stores_in_bfloat16(part, key):
    def store(weights, optimiser):
        for state in optimiser.state.values():
            state[key].copy_(state[key].bfloat16())

    case = mlp({"optimiser": "adam"}, 0.01)
    theirs = train_mlp(case, after_step=store)["W1"]
    # A few entries may round the other way, so the typical one is compared.
    off = {
        name: np.median(abs(sgdref.run(case, name)["W1"][3] - theirs[3])) for name in (f"{part}=bfloat16", "float")
    }
    assert off[f"{part}=bfloat16"] < off["float"] / 20
