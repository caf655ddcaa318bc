"""Runs keep the bits of the last release, and what it stored still opens. See data/released/README.md."""

import csv
import hashlib
import json
import shutil

import numpy as np
import pytest
import sgdref as package
from cli import ROOT, refused, sgdref, succeed, verify

RELEASED = ROOT / "data/released"
RUNS = json.loads((RELEASED / "runs.json").read_text("utf-8"))
STUDY = ("study", RELEASED / "index.json", "--set", "steps=40", "--runs", 3, "--precisions", "float,bfloat16+float")


def hash_of_run(case, precision):
    run = package.run(case, precision)
    parts = (getattr(run, name) for name in ("x", "x_tail", "second_layer", "bias", "overlap"))
    return hashlib.sha256(b"".join(p.astype("<f8").tobytes() for p in parts if p is not None)).hexdigest()[:16]


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def assert_same_table(found, stored):
    """Later releases may add columns. The chains use the platform's libm, so the last digits may differ."""
    for ours, theirs in zip(rows_of(found), rows_of(stored), strict=True):
        for key, cell in theirs.items():
            assert ours[key] == cell or float(ours[key]) == pytest.approx(float(cell), rel=1e-9), key


@pytest.mark.parametrize("entry", RUNS, ids=lambda entry: entry["name"])
def test_a_run_keeps_its_bits(entry):
    assert {precision: hash_of_run(entry["case"], precision) for precision in entry["hashes"]} == entry["hashes"]


def test_a_stored_run_folder_is_judged_and_run_again(tmp_path):
    folder = RELEASED / "run"
    report = verify(folder, folder)
    assert (report["verdict"], report["precision"], report["steps_judged"]) == ("pass", "float", 8)
    succeed("run", folder, "--precision", "float", "--out", tmp_path / "again")
    for name in "x.npy", "second_layer.npy", "bias.npy", "overlap.npy", "step.npy":
        assert np.array_equal(np.load(tmp_path / "again" / name), np.load(folder / name)), name


def test_a_stored_run_folder_is_replaced_only_on_request(tmp_path):
    folder = shutil.copytree(RELEASED / "run", tmp_path / "run")
    refused(sgdref("run", RELEASED / "index.json", "--out", folder), "--force")
    succeed("run", RELEASED / "index.json", "--out", folder, "--force")
    assert np.load(folder / "x.npy").shape == (201, 16)


@pytest.mark.parametrize("space", ["sphere", "euclidean"])
def test_a_half_finished_sweep_ends_as_it_would_have(space, tmp_path):
    folder = shutil.copytree(RELEASED / f"sweep-{space}", tmp_path / "sweep")
    words = ("--set", f"space={space}", "--vary", "delta=0.3,30", "--runs", 4, "--until", 0.8)
    succeed("sweep", RELEASED / "index.json", *words, "--out", folder)
    assert_same_table(folder / "results.csv", RELEASED / f"sweep-{space}.csv")


def test_a_finished_study_is_replaced_only_on_request(tmp_path):
    folder = shutil.copytree(RELEASED / "study", tmp_path / "study")
    refused(sgdref(*STUDY, "--no-search", "--out", folder), "--force")
    assert (folder / "study.json").read_bytes() == (RELEASED / "study/study.json").read_bytes()
    succeed(*STUDY, "--no-search", "--out", folder, "--force")


def test_a_killed_study_goes_on(tmp_path):
    folder = shutil.copytree(RELEASED / "study-unfinished", tmp_path / "study")
    assert "went on from" in succeed(*STUDY, "--no-search", "--out", folder)
    in_float = [
        [
            (row["seed"], row["final_overlap"])
            for row in rows_of(path / "results.csv")
            if row["precision"] == "float"
        ]
        for path in (folder, RELEASED / "study")
    ]
    assert in_float[0] == in_float[1] and len(in_float[0]) == 3
