"""`blind_to` covers every option of the case and every known mistake, and a strong run has none of them."""

import pytest
import sgdref
from small_programs import Network

NETWORK = {"kind": "network", "width": 3, "activation": "tanh", "teacher": {"width": 2}, "noise": 0.5}
TRAINED = NETWORK | {"train": ["second_layer", "bias"]}


def blind_to(update, precision="float", model=NETWORK, every=1, **fields):
    case = {"model": model, "dimension": 21, "steps": 24, "step_size": 0.05, "update": update} | fields
    run = sgdref.run(case, precision)
    log = {name: getattr(run, name) for name in ("x", "second_layer", "bias")}
    log = {name: part if part is None else part[::every] for name, part in log.items()}
    verdict = sgdref.verify(case, **log, precision=precision, every=every if every > 1 else 0)
    assert verdict.verdict == "pass", verdict["reason"]
    return verdict.blind_to


@pytest.mark.parametrize("every", [1, 4])
@pytest.mark.parametrize(
    "mistake, key, idle, acting",
    [
        ("weight-decay", "weight_decay", 1e-7, 0.1),
        ("clipping", "clip", 1e3, 0.3),
        ("momentum", "momentum", 1e-8, 0.5),
        ("look-ahead", "lookahead", 1e-9, 0.1),
        ("look-ahead", "sam", 1e-9, 0.1),
    ],
)
def test_an_option_that_does_not_act_is_listed(mistake, key, idle, acting, every):
    assert mistake in blind_to({key: idle}, space="euclidean", every=every)
    assert mistake not in blind_to({key: acting}, space="euclidean", every=every)


def test_so_are_the_options_of_the_retraction_and_the_model():
    assert "norm-epsilon" in blind_to({"norm_epsilon": 1e-18}, "double")
    assert "norm-epsilon" not in blind_to({"norm_epsilon": 1e-3}, "double")
    assert "input-scale" in blind_to({}, model=NETWORK | {"input_scale": 1 + 1e-9})
    assert "input-scale" not in blind_to({}, model=NETWORK | {"input_scale": 0.5})
    assert "second-layer" in blind_to({"second_layer_rate": 1 + 1e-9}, model=TRAINED)
    assert "second-layer" not in blind_to({"second_layer_rate": 0.5}, model=TRAINED)


def test_an_order_of_stages_that_makes_no_difference_is_listed():
    assert "stage-order" in blind_to({"clip": 1e3, "weight_decay": 0.1}, space="euclidean")
    assert "stage-order" not in blind_to({"clip": 0.3, "weight_decay": 0.1}, space="euclidean")


def test_one_step_cannot_show_what_needs_two():
    assert "momentum" in blind_to({}, "double", space="euclidean", steps=1)


def test_a_decay_that_is_left_on_fails_or_is_listed():
    verdicts = []
    for eta in 1e-4, 0.05:
        network = Network(eta=eta)
        verdicts.append(network.verify(network.run(decay=1e-4)))
    assert verdicts[0].verdict == "pass" and "weight-decay" in verdicts[0].blind_to
    assert verdicts[1].verdict == "fail"


@pytest.mark.parametrize("entry", [e for e in sgdref.catalogue() if e.case["model"]["kind"] != "custom"], ids=str)
def test_no_mistake_is_listed_that_is_the_case_itself(entry):
    """Many edits are offered to every case, and some are just what a case does. A golden can show all others."""
    parts = {name: entry.load(name) for name in entry.case["model"].get("train", [])}
    listed = set(sgdref.verify(entry, entry.load("x"), **parts).blind_to)
    assert not listed & {"loss", "activation", "derivative", "labels", "batch", "space", "lower-precision"}
