"""What a pass sees in deep models, and a share of the soak of drawn ones."""

import numpy as np
import pytest
import sgdref
from formula_models import network, transformer
from formula_training import kept, trainer
from soak_formulas import soak

pytest.importorskip("torch")

MODELS = {
    f"{f} {depth}": network([64] * depth + [10], f, "classes")
    for f in ("tanh", "gelu", "relu")
    for depth in (2, 4, 8)
}
MODELS |= {
    "residual": network([64] * 4 + [10], "gelu", "classes", residual=True, norm=True),
    "transformer": transformer(16, 4, 16, 32),
}


def judged(name, precision, optimiser, what, slip=None):
    model = MODELS[name]
    B = 8 if name == "transformer" else 32
    case = {"model": model.case(), "step_size": 1e-3, "update": {"batch": B, "optimiser": optimiser}}
    starts, data = model.draw(np.random.default_rng(0), 5 * B)
    log = kept(trainer(case, precision)(starts, data, slip), what)
    return sgdref.verify(case, log, inputs=data, precision=precision)


@pytest.mark.parametrize("optimiser", ["adam", "optax.adam"])
@pytest.mark.parametrize("name", MODELS)
def test_a_pass_in_float_sees_a_small_error_in_any_gradient_and_any_step(name, optimiser, record):
    with_gradients, without = (judged(name, "float", optimiser, what) for what in ("gradients", "weights"))
    print(name, optimiser, with_gradients["smallest_gradient_error"], without["smallest_step_error"])
    assert with_gradients and without, (with_gradients.text, without.text)
    record("deep models", with_gradients)
    assert with_gradients["smallest_gradient_error"] <= 1e-4
    assert without["smallest_step_error"] <= 1e-3
    assert "gradient-scale" not in with_gradients.blind_to


@pytest.mark.parametrize("name", [name for name in MODELS if name not in ("relu 4", "relu 8")])
def test_a_pass_under_autocast_sees_a_fifth_of_any_gradient(name, record):
    verdict = judged(name, "amp-bfloat16", "adam", "gradients")
    print(name, verdict["smallest_gradient_error"], verdict["smallest_step_error"])
    assert verdict, verdict.text
    record("deep models under autocast", verdict)
    assert verdict["smallest_gradient_error"] <= 0.2
    assert verdict["smallest_step_error"] <= 1e-3


@pytest.mark.parametrize(
    ("precision", "part", "named"), [("float", "gradient", "gradient"), ("amp-bfloat16", "step", "update")]
)
def test_a_failure_names_its_tensor_and_its_part(precision, part, named):
    failure = judged("transformer", precision, "adam", "gradients", ("Wk", part))["failure"]
    assert (failure["parameter"], failure["part"]) == ("Wk", named)


def test_drawn_programs_do_not_fail_and_their_slips_do():
    counts, _, defects = soak(range(40), 3)
    assert not defects
    assert counts["float", "pass"] + counts["double", "pass"] >= 0.9 * 96


def test_pytorchs_softplus_above_its_threshold_in_double():
    counts, worst, defects = soak([101], 5)
    assert not defects and counts["double", "pass"] == 5 and worst["double"] < 0.5
