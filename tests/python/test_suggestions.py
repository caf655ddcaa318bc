"""A name is suggested for a slip of the hand, and never for the name of something else."""

import pytest
import sgdref


def complaint(place, name):
    case = {"model": {"kind": "single-index", "activation": "tanh"}, "dimension": 4, "steps": 1, "delta": 0.1}
    if place == "activation":
        case["model"]["activation"] = name
    elif place == "update":
        case["update"] = {name: 1}
    with pytest.raises(ValueError, match="known") as refusal:
        sgdref.run(case, name if place == "precision" else "double")
    return str(refusal.value)


OTHER_THINGS = {
    "precision": "fp4 fp8 float8 bf8 bf32 bfloat32 int16 float8_e4m3fnuz float8_e4m3 float8_e5m2fnuz half:up",
    "activation": "selu celu relu6 softmax logsigmoid hardtanh atanh(s) sinh(s) cosh(s) erfc(s) log2(s) asin(s)",
    "update": "lr clip_value momentum2",
}


@pytest.mark.parametrize(
    ("place", "name"), [(p, name) for p, names in OTHER_THINGS.items() for name in names.split()]
)
def test_another_thing_gets_no_suggestion(place, name):
    assert "did you mean" not in complaint(place, name)


@pytest.mark.parametrize(
    ("place", "name", "meant"),
    [
        ("precision", "bflaot16", "bfloat16"),
        ("precision", "doubel", "double"),
        ("precision", "fp-16", "fp16"),
        ("precision", "half:stochastc", "stochastic"),
        ("activation", "tahn", "tanh"),
        ("activation", "sigmod", "sigmoid"),
        ("update", "weightdecay", "weight_decay"),
        ("update", "momentun", "momentum"),
    ],
)
def test_a_slip_is_corrected(place, name, meant):
    assert f"did you mean '{meant}'" in complaint(place, name)
