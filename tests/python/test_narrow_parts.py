"""One part of the step in a narrow format, and the study that asks which part needs the bits."""

import json

import cli
import numpy as np
import pytest
import sgdref

# Sums of such small whole numbers are exact in any order, so NumPy's are the same as ours.
CASE = {
    "model": {
        "kind": "custom",
        "parameters": {"w": {"shape": [2], "start": [1.25, -0.375]}},
        "inputs": {"a": [2]},
        "loss": "sum((a @ w) * 0.7)",
    },
    "step_size": 0.3,
    "update": {"rule": ["m = m + g", "v = v + g*g", "x = x - eta*(m + v)"]},
}
SAMPLES = np.array([[1.1, -2.3], [0.9, 1.7], [3.3, 0.1]], dtype=np.float32)


def by_hand(part):
    def fl(name, value):
        return value.astype(np.float16).astype(np.float32) if part in (name, name.split(".")[0]) else value

    w, m, v = np.float32([1.25, -0.375]), np.float32(0), np.float32(0)
    for a in SAMPLES:
        g = fl("gradients", fl("activations", a) * fl("gradients", np.float32([0.7])))
        m, v = m + g, v + g * g
        w = fl("weights", w - np.float32(0.3) * (m + v))
        m, v = fl("buffers.m", m), fl("buffers.v", v)
    return w


@pytest.mark.parametrize("part", ["weights", "activations", "gradients", "buffers", "buffers.m", "buffers.v"])
def test_only_that_part_is_rounded(part):
    ours = sgdref.run(CASE, f"{part}=half", inputs={"a": SAMPLES})["w"][-1]
    assert ours.tolist() == by_hand(part).tolist() != by_hand("none").tolist()


def test_narrow_sums_lose_small_terms():
    # The gradient is the sum of c. In four bits, 16 + ½ is 16.
    model = {"kind": "custom", "parameters": {"w": {"shape": [], "start": 0}}, "constants": {"c": [16.0, 0.5]}}
    case = {"model": model | {"loss": "w * sum(c)"}, "steps": 1, "step_size": 1}
    assert [sgdref.run(case, name)["w"][1].item() for name in ("sums=p4", "float")] == [-16, -16.5]


def test_the_study_names_the_weights_where_steps_are_small(tmp_path):
    # A coordinate moves by about 2⁻⁷ of itself, so few bits stop the run. The other parts only add a little noise.
    case = {
        "model": {"kind": "linear-regression"},
        "dimension": 32,
        "steps": 600,
        "delta": 0.005,
        "start": {"overlap": 0.125},
        "update": {"momentum": 0.5},
    }
    flags = ["--precisions", "float", "--no-search", "--parts", "--json", "--out", tmp_path / "study"]
    answer = json.loads(cli.succeed("study", cli.write_case(case, tmp_path), *flags))
    assert set(answer["parts"]) == {"weights", "activations", "gradients", "buffers.m", "sums"}
    assert answer["neediest_part"] == "weights" and "it is the weights that need the bits" in answer["answer"]
    assert answer["complete"] and "Which part needs the bits?" in (tmp_path / "study/report.html").read_text()
    weights = answer["parts"]["weights"]
    finals = [sgdref.run(case | {"seed": seed}, f"weights=p{weights['too_few']}") for seed in range(8)]
    tried = {row["bits"]: row["final_overlap"] for row in weights["tried"]}
    cosines = [run.overlap[-1] / np.linalg.norm(run.x[-1]) for run in finals]
    assert tried[weights["too_few"]] == pytest.approx(np.mean(cosines), abs=1e-6)


def test_a_loss_that_ends_three_times_as_high_is_not_the_same_though_it_fell_far():
    case = cli.ROOT / "data/cases/adam.json"
    answer = sgdref.study(case, precisions=["activations=p4", "float"], runs=4, until=0.001, search=False)
    narrow, wide = answer["precisions"]
    assert 3 * answer["exact"]["final_loss"] < narrow["final_loss"] < 0.001
    assert (narrow["outcome"], wide["outcome"]) == ("differs", "same")


@pytest.mark.parametrize(
    ("precision", "cause"),
    [
        ("wieghts=half", "weights"),
        ("=half", "unknown part"),
        ("weights=", "unknown format"),
        ("weights=double", "at most 24 bits"),
        ("weights.x=half", "only `buffers.` takes a name"),
        ("buffers=half", "has no buffers"),
        ("amp-e4m3+float", "fixes every format"),
        ("amp-p4", "amp-e4m3"),
    ],
)
def test_a_bad_part_is_refused(precision, cause):
    cli.refused(cli.sgdref("run", cli.ROOT / "data/cases/he3.json", "--precision", precision), cause)


def test_verify_refuses_a_part_and_passes_our_own_fp8(tmp_path):
    for precision, name in (("weights=half", "part"), ("amp-e4m3", "fp8")):
        cli.succeed("run", cli.ROOT / "data/cases/he3.json", "--precision", precision, "--out", tmp_path / name)
    cli.refused(cli.sgdref("verify", tmp_path / "part"), "narrows one part")
    assert cli.verify(tmp_path / "fp8", tmp_path / "fp8")["verdict"] == "pass"
    overlaps = cli.verify(tmp_path / "fp8", tmp_path / "fp8/overlap.npy", "--precision", "amp-e4m3")
    assert overlaps["verdict"] == "undecided" and "no envelope" in overlaps["reason"]
