"""Recovery means staying there, and for free weights the overlap is a cosine."""

import json
import shutil

import numpy as np
import pytest
import sgdref
from cli import ROOT, succeed

TANH = {"kind": "single-index", "activation": "tanh", "noise": 0.25}
FREE = {"model": TANH, "space": "euclidean", "dimension": 32, "steps": 600, "delta": 1}
# At δ = 0.04 the overlap settles near 0.9. At δ = 2 it is thrown about, and crosses ½ within a few steps.
SPIKE = {"model": {"kind": "spiked-tensor", "order": 2, "snr": 1}, "dimension": 16, "steps": 1500, "delta": 0.04}


def cosines(run):
    x = run.x.reshape(*run.x.shape[:2], -1)
    return np.einsum("il,tij->tlj", run.theta.reshape(x.shape[1], -1), x / np.linalg.norm(x, axis=1, keepdims=True))


@pytest.mark.parametrize("full", [False, True])
def test_a_step_that_only_wanders_through_the_level_is_not_best(full):
    answer = sgdref.sweep(SPIKE, runs=24, vary={"delta": [2, 0.04]}, full=full)
    wanders, settles = answer["groups"]
    assert wanders["success_rates"] == [1] and wanders["median_steps"] < settles["median_steps"]
    assert answer["best"][0]["value"] == 0.04 and answer["best"][0]["rivals"] == []
    ends = [sgdref.paths(SPIKE | {"delta": delta}, runs=24, points=1, full=full).overlap[-1] for delta in (2, 0.04)]
    assert [row["final_overlap"] for row in answer["results"]] == list(np.concatenate(ends))
    assert wanders["recovered_rates"] + settles["recovered_rates"] == [np.mean(end >= 0.5) for end in ends]


@pytest.mark.parametrize("final", [False, True])
def test_no_step_is_best_where_a_few_runs_end_above_by_chance(final):
    answer = sgdref.sweep(SPIKE, runs=100, vary={"delta": [2, 4]}, final=final)
    assert 0 < answer["recovered_rates" if not final else "success_rates"][0] < 0.5
    assert answer["best"] == [None]


def test_a_generous_cap_is_not_run_to_its_end():
    assert sgdref.sweep(SPIKE | {"steps": 10**15}, runs=3, vary={"delta": [2, 0.04]})["best"][0]["value"] == 0.04


@pytest.mark.parametrize(
    "case",
    [
        FREE | {"delta": 100},
        FREE
        | {
            "model": {
                "kind": "network",
                "width": 3,
                "activation": "tanh",
                "teacher": {"width": 1},
                "train": ["bias"],
            }
        },
        FREE | {"space": "sphere", "delta": 30, "update": {"retract_every": 1000}},
    ],
    ids=["free", "network", "seldom-retracted"],
)
def test_the_overlap_of_a_state_of_any_length_is_its_cosine(case):
    found = cosines(sgdref.run(case))
    expected = np.abs(found).max(axis=(1, 2)) if found.shape[2] > 1 else found.ravel()
    # Both sides take two sums of 32 terms in double.
    assert sgdref.paths(case, runs=1, points=600, full=True).overlap[:, 0] == pytest.approx(expected, abs=1e-14)
    (row,) = sgdref.sweep(case, runs=1, until=0.999, final=True, full=True)["results"]
    assert row["overlap"] == pytest.approx(expected[-1], abs=1e-14)


def test_the_chain_of_free_weights_gives_cosines_too():
    """At δ = 100 the state grows long, wherever it points."""
    paths = sgdref.paths(FREE | {"delta": 100}, runs=16, points=600)
    assert paths.method == "chain" and np.abs(paths.overlap).max() < 1
    for final in False, True:
        answer = sgdref.sweep(FREE, runs=16, until=0.9, vary={"delta": [100, 0.5]}, final=final)
        assert answer["method"] == "chain" and answer["best"][0]["value"] == 0.5
    assert [row["overlap"] for row in answer["results"][:16]] == list(paths.overlap[-1])


def test_a_run_that_blows_up_has_not_recovered():
    case = {
        "model": {"kind": "online-pca", "snrs": [0.1, 0.05]},
        "space": "euclidean",
        "dimension": 40,
        "steps": 30,
        "delta": 20,
    }
    run = sgdref.run(case)
    assert np.abs(run.overlap[-1]).min() > 1 and np.abs(cosines(run)[-1]).max() < 0.6
    assert run.summary["recovery"] == "none"
    assert np.array(run.summary["cosine"]) == pytest.approx(cosines(run)[-1], abs=1e-14)


def test_a_study_says_that_passing_the_level_is_no_recovery():
    case = SPIKE | {"delta": 2, "steps": 100, "start": {"overlap": 0.1}}
    assert "is no recovery" in sgdref.study(case, precisions=["float"], runs=4, search=False)["answer"]


def test_a_stored_sweep_keeps_its_meaning_and_says_so(tmp_path):
    def finish(folder):
        words = ["--set", "space=euclidean", "--vary", "delta=0.3,30", "--runs", 4, "--until", 0.8, "--out", folder]
        return json.loads(succeed("sweep", ROOT / "data/released/index.json", *words, "--json"))

    stored = finish(shutil.copytree(ROOT / "data/released/sweep-euclidean", tmp_path / "stored"))
    assert (tmp_path / "stored/results.csv").read_text() == (ROOT / "data/released/sweep-euclidean.csv").read_text()
    assert stored["best"][0]["value"] == 30 and stored["note"] in (tmp_path / "stored/report.html").read_text()
    fresh = finish(tmp_path / "fresh")
    assert fresh["best"][0]["value"] == 0.3 and "note" not in fresh


def test_a_stored_study_mixes_no_trials_of_two_meanings(tmp_path):
    words = [
        ROOT / "data/released/index.json",
        "--set",
        "steps=40",
        "--runs",
        3,
        "--precisions",
        "float,bfloat16+float",
    ]
    folder = shutil.copytree(ROOT / "data/released/study-unfinished", tmp_path / "stored")
    assert "left out 3 trials" in succeed("study", *words, "--no-search", "--out", folder)
    succeed("study", *words, "--no-search", "--out", tmp_path / "fresh")
    table = (folder / "results.csv").read_text()
    assert (
        table
        == (tmp_path / "fresh/results.csv").read_text()
        != (ROOT / "data/released/study/results.csv").read_text()
    )
