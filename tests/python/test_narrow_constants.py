"""Narrow runs hold the optimiser's numbers in float, and a study approves no format that stands still."""

import numpy as np
import pytest
import sgdref

LINEAR = {"kind": "single-index", "activation": "identity", "loss": "correlation"}
TANH = {"kind": "single-index", "activation": "tanh"}


def bf16(v):
    """Exactly, for a double in the normal range."""
    fraction, exponent = np.frexp(v)
    return np.ldexp(np.rint(fraction * 256), exponent - 8)


def in_float(number):
    return float(np.float32(number))


def by_hand(run, update, held):
    """The gradient is −y a. `held` rounds the optimiser's numbers; every product of one fits in a double."""
    x, M, states = bf16(run.start), None, []
    batch = update.get("batch", 1)
    for A, y in zip(
        bf16(run.samples.astype(float)).reshape(-1, batch, len(x)),
        bf16(run.labels.astype(float)).reshape(-1, batch),
        strict=True,
    ):
        G = 0
        for a, label in zip(A, y, strict=True):
            G = bf16(G + bf16(-label * a))
        G = bf16(G / held(batch))
        if "clip" in update:
            limit, length = held(update["clip"]), bf16(np.sqrt(bf16(G @ G)))
            G = bf16(bf16(limit / max(limit, bf16(length + held(1e-6)))) * G)
        G = bf16(G + bf16(held(update.get("weight_decay", 0)) * x))
        M = G if M is None else bf16(bf16(held(update.get("momentum", 0)) * M) + G)
        states.append(x := bf16(x + bf16(-held(run.step_size) * M)))
    return np.array(states)


@pytest.mark.parametrize(
    ("eta", "update"),
    [
        (0.3, {}),
        (0.25, {"momentum": 0.997}),
        (0.25, {"weight_decay": 0.7}),
        (0.25, {"clip": 0.7}),
        (4, {"batch": 257}),
    ],
    ids=str,
)
def test_a_product_with_the_optimisers_number_is_rounded_once(eta, update):
    case = {"model": LINEAR, "space": "euclidean", "dimension": 12, "steps": 10, "step_size": eta, "update": update}
    run = sgdref.run(case, "bfloat16+float", samples=True)
    rounded_too = by_hand(run, update, bf16)
    assert np.array_equal(run.x[1:], by_hand(run, update, in_float)) and not np.array_equal(run.x[1:], rounded_too)
    for states in run.x, np.vstack([run.x[:1], rounded_too]):
        assert sgdref.verify(case, states, precision="bfloat16+float", diagnosis=False).verdict != "fail"


@pytest.mark.parametrize(
    "change",
    [
        {"update": {"lookahead": 0.07}},
        {"update": {"sam": 0.07}},
        {"update": {"norm_epsilon": 0.013}},
        {"update": {"momentum": 0.3, "retraction": "cayley"}},
        {
            "model": {
                "kind": "network",
                "width": 2,
                "activation": "tanh",
                "teacher": {"width": 1},
                "train": ["bias"],
            },
            "update": {"second_layer_rate": 0.7},
        },
        {
            "model": {"kind": "spiked-tensor", "order": 2, "snr": 1},
            "dynamics": {"kind": "langevin", "samples": 4, "beta": 1e5},
        },
    ],
    ids=str,
)
def test_the_judge_passes_our_narrow_runs(change):
    case = {"model": TANH, "dimension": 8, "steps": 6, "step_size": 0.07} | change
    assert sgdref.verify(case, **log_of(sgdref.run(case, "half+float")), precision="half+float")


def log_of(run):
    return {"x": run.x} | ({} if run.bias is None else {"bias": run.bias})


def test_a_step_size_below_the_formats_range_still_moves_a_stochastic_run():
    """From x = 0 the first state is U = −ηG itself. With η = 2⁻⁴ that product is exact, and so tells G.

    The other η is a third of e5m2's least number q. An entry of U is then a neighbour of −ηG, and right on average.
    Equal entries round alike, so each value counts once. By Hoeffding's inequality a right program fails with a
    probability below 10⁻⁵. One that first rounds η, to 0 or to q, is soon more than a neighbour away.
    """
    q, error, size, terms = 2.0**-16, 0, 0, 0
    for seed in range(150):
        case = {
            "model": LINEAR,
            "space": "euclidean",
            "dimension": 60,
            "steps": 1,
            "seed": seed,
            "start": {"x": [0] * 60},
        }
        long, short = (
            sgdref.run(case | {"step_size": eta}, "e5m2:stochastic+float").x[1] for eta in (2.0**-4, q / 3)
        )
        G, first = np.unique(16 * np.abs(long), return_index=True)
        moved, mean = np.abs(short[first][G > 0.5]), (q / 3 * G)[G > 0.5]
        assert np.all(np.abs(moved - mean) < np.maximum(q, mean / 4))
        kept = mean < 4 * q  # where the grid's spacing is q
        error, size, terms = error + np.sum((moved - mean)[kept]), size + mean[kept].sum(), terms + kept.sum()
    assert abs(error) < 2.5 * q * np.sqrt(terms) < size / 2


@pytest.mark.parametrize(
    ("change", "precision"),
    [
        ({"delta": 1e-3}, "bfloat16+float"),
        ({"delta": 1e-3, "start": {"overlap": 0.9}}, "bfloat16+float"),
        ({"delta": 1e-4, "space": "euclidean"}, "half"),
        ({"delta": 1e-9}, "float"),
        ({"delta": 0.3}, "e5m2+float"),
    ],
    ids=str,
)
def test_a_study_approves_no_format_that_stands_still(change, precision):
    case = {"model": TANH, "dimension": 200, "steps": 12} | change
    answer = sgdref.study(case, precisions=["double", precision], runs=3, search=False)
    double, narrow = answer["precisions"]
    assert double["outcome"] == "same" != narrow["outcome"] and narrow["stands_still"]
    assert answer["answer"].startswith("double will do; " + precision)


def test_the_fewest_bits_are_enough_to_move():
    """An update is about 10⁻⁵ of its coordinate, which takes some 16 bits to see."""
    case = {"model": TANH, "dimension": 32, "steps": 12, "step_size": 2e-6}
    assert 14 <= sgdref.study(case, precisions=["float"], runs=3)["fewest_bits"] <= 20


def test_a_run_that_comes_to_rest_at_the_answer_has_moved():
    case = {"model": {"kind": "linear-regression"}, "dimension": 8, "steps": 1500, "delta": 0.2}
    (narrow,) = sgdref.study(case | {"start": {"overlap": 0.1}}, precisions=["half"], runs=3, search=False)[
        "precisions"
    ]
    assert narrow["lost_updates"] > 0.5 and narrow["outcome"] == "same"
