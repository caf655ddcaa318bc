"""Each named optimiser against the real library, with its defaults and with each of its keys changed."""

import numpy as np
import pytest
import sgdref
from formula_models import network
from formula_training import kept, trainer

torch = pytest.importorskip("torch")

ADAM = {"betas": [0.7, 0.9], "eps": 1e-3, "weight_decay": 0.2, "amsgrad": True, "maximize": True}
OPTAX_ADAM = {"b1": 0.7, "b2": 0.9, "eps": 1e-3, "eps_root": 1e-4, "nesterov": True}
MUON = {"weight_decay": 0.3, "ns_steps": 2, "nesterov": False}
KEYS = {
    "sgd": {"momentum": 0.9, "weight_decay": 0.2, "maximize": True},
    "sgd with momentum": {"dampening": 0.3, "nesterov": True},
    "adam": ADAM,
    "adamw": ADAM,
    "rmsprop": {
        "alpha": 0.8,
        "eps": 1e-3,
        "weight_decay": 0.2,
        "momentum": 0.5,
        "centered": True,
        "maximize": True,
    },
    "adagrad": {
        "lr_decay": 0.2,
        "weight_decay": 0.2,
        "initial_accumulator_value": 0.3,
        "eps": 1e-3,
        "maximize": True,
    },
    "optax.sgd": {"momentum": 0.9},
    "optax.sgd with momentum": {"nesterov": True},
    "optax.adam": OPTAX_ADAM,
    "optax.adamw": OPTAX_ADAM | {"weight_decay": 0.2},
    "optax.rmsprop": {
        "decay": 0.8,
        "eps": 1e-3,
        "initial_scale": 0.5,
        "eps_in_sqrt": False,
        "centered": True,
        "momentum": 0.5,
        "bias_correction": True,
    },
    "optax.rmsprop with momentum": {"nesterov": True},
    "optax.adagrad": {"initial_accumulator_value": 0.3, "eps": 1e-3},
    "optax.lion": {"b1": 0.5, "b2": 0.5, "weight_decay": 0.2},
    "optax.muon": MUON
    | {
        "beta": 0.5,
        "ns_coeffs": [1.5, -0.5, 0],
        "adaptive": True,
        "adam_b1": 0.7,
        "adam_b2": 0.9,
        "adam_weight_decay": 0.2,
    },
}
CHANGES = [(name, key) for name, keys in KEYS.items() for key in [None, *keys]]


def problem(name, bias=True, **keys):
    model = network([5, 7, 3], bias=bias)
    update = {"batch": 4, "optimiser": name.split()[0]} | ({"momentum": 0.9} if "with" in name else {})
    return {"model": model.case(), "step_size": 0.02, "update": update | keys}, *model.draw(
        np.random.default_rng(0), 48
    )


@pytest.mark.parametrize(("name", "key"), CHANGES)
def test_our_run_is_the_librarys_and_each_key_counts(name, key):
    case, starts, data = problem(name, **({key: KEYS[name][key]} if key else {}))
    log = kept(trainer(case, "double")(starts, data), "weights")
    ours = sgdref.run(case, inputs=data | starts)
    # Measured: twelve steps in double agree to 10⁻¹³, and the least key changes them by 10⁻⁶.
    for parameter, theirs in log.items():
        np.testing.assert_allclose(ours[parameter], theirs, rtol=0, atol=1e-10)
    sgdref.assert_trajectory(case, log, inputs=data)
    if key:
        assert sgdref.verify(problem(name)[0], log, inputs=data).verdict == "fail"


@pytest.mark.parametrize("what", ["weights", "gradients", "all"])
@pytest.mark.parametrize("name", [name for name in KEYS if "muon" not in name])
def test_a_float_run_passes_with_any_of_its_values_logged(name, what, record):
    case, starts, data = problem(name)
    record(name, sgdref.assert_trajectory(case, kept(trainer(case, "float")(starts, data), what), inputs=data))


MUON_KEYS = MUON | {"momentum": 0.5, "ns_coefficients": [1.5, -0.5, 0], "adjust_lr_fn": "match_rms_adamw"}


@pytest.mark.parametrize("key", [None, *MUON_KEYS])
def test_torchs_muon_which_iterates_in_bfloat16_does_not_fail(key, record):
    case, starts, data = problem("muon", bias=False, **({key: MUON_KEYS[key]} if key else {}))
    log = kept(trainer(case, "float")(starts, data), "all")
    verdict = sgdref.verify(case, log, inputs=data)
    assert verdict.verdict != "fail", verdict.text
    record("muon", verdict)
    if key:
        assert sgdref.verify(problem("muon", bias=False)[0], log, inputs=data).verdict == "fail"


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("keys", [{}, {"amsgrad": True}, {"betas": [0.7, 0.9], "weight_decay": 0.2, "eps": 1e-3}])
@pytest.mark.parametrize("space", ["sphere", "stiefel"])
def test_geoopts_adam_on_a_manifold(space, keys, dtype, record):
    geoopt = pytest.importorskip("geoopt")
    rng = np.random.default_rng(0)
    a, start = torch.tensor(rng.standard_normal((48, 6)), dtype=dtype), np.linalg.qr(rng.standard_normal((6, 3)))[0]
    sphere = space == "sphere"  # whose points are rows in geoopt
    x = geoopt.ManifoldParameter(
        torch.tensor(start.T if sphere else start, dtype=dtype),
        manifold=geoopt.Sphere() if sphere else geoopt.EuclideanStiefel(),
    )
    optimiser, log = geoopt.optim.RiemannianAdam([x], lr=0.05, **keys), [x.detach().clone()]
    for batch in a.split(4):
        optimiser.zero_grad()
        torch.tanh(batch @ (x.T if sphere else x) + 1).mean().backward()
        optimiser.step()
        log.append(x.detach().clone())
    parameter = {"shape": list(x.shape), "space": space} | ({"axis": 1} if sphere else {})
    model = {
        "kind": "custom",
        "parameters": {"X": parameter},
        "inputs": {"a": [6]},
        "loss": f"mean(tanh(a @ X{'.T' * sphere} + 1))",
    }
    update = {"batch": 4, "optimiser": "geoopt.adam"} | keys | ({} if sphere else {"retraction": "qr"})
    case = {"model": model, "step_size": 0.05, "update": update}
    record("geoopt.adam", sgdref.assert_trajectory(case, {"X": log}, inputs={"a": a}))
    assert (
        sgdref.verify(case | {"update": update | {"optimiser": "adam"}}, {"X": log}, inputs={"a": a}).verdict
        == "fail"
    )


def test_groups_and_a_scheduler_that_changes_the_betas():
    """OneCycleLR changes the rate and the first beta at every step."""
    case, starts, data = problem("adamw", groups=[{"parameters": ["b0", "bout"], "weight_decay": 0, "rate": 3}])
    x = {name: torch.tensor(start, dtype=torch.float32, requires_grad=True) for name, start in starts.items()}
    optimiser = torch.optim.AdamW(
        [{"params": [x["W0"], x["Wout"]]}, {"params": [x["b0"], x["bout"]], "weight_decay": 0}]
    )
    scheduler = torch.optim.lr_scheduler.OneCycleLR(optimiser, [0.02, 0.06], total_steps=12, final_div_factor=10)
    log, inputs = {name: [p.detach().clone()] for name, p in x.items()}, data | {"step_size": [], "betas": []}
    for a, y in zip(*(torch.tensor(data[name], dtype=torch.float32).split(4) for name in "ay"), strict=True):
        optimiser.zero_grad()
        ((torch.tanh(a @ x["W0"] + x["b0"]) @ x["Wout"] + x["bout"] - y) ** 2).mean().backward()
        inputs["step_size"].append(optimiser.param_groups[0]["lr"])
        inputs["betas"].append(optimiser.param_groups[0]["betas"])
        optimiser.step()
        scheduler.step()
        for name, p in x.items():
            log[name].append(p.detach().clone())
    sgdref.assert_trajectory(case, log, inputs=inputs)
    assert sgdref.verify(case, log, inputs=inputs | {"betas": None}).verdict == "fail"
    assert sgdref.verify(problem("adamw")[0], log, inputs=inputs)["failure"]["parameter"] in ("b0", "bout")
