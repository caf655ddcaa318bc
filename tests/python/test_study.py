"""`study`, against the same quantities computed from single runs."""

import csv
import json
import os
import re
import shutil
import subprocess
import time

import cli
import numpy as np
import pytest
import sgdref

CASE = {
    "model": {"kind": "linear-regression", "noise": 0.25},
    "dimension": 32,
    "steps": 400,
    "delta": 0.05,
    "start": {"overlap": 0.125},
    "seed": 3,
}


def study(scratch, case, *flags):
    answer = json.loads(
        cli.succeed("study", cli.write_case(case, scratch), *flags, "--json", "--out", scratch / "study")
    )
    return answer, {row["precision"]: row for row in answer["precisions"]}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("study")
    return scratch / "study", *study(
        scratch, CASE, "--precisions", "double,float,half,p4,p4:stochastic", "--runs", 5
    )


def test_digits_and_outcomes_are_those_of_single_runs(made):
    folder, _, by_name = made
    cases = [CASE | {"seed": seed} for seed in range(3, 8)]
    exact, half = [sgdref.golden(case) for case in cases], [sgdref.run(case, "half") for case in cases]
    errors = [np.linalg.norm(a.x - b.x, axis=1) for a, b in zip(exact, half, strict=True)]
    # The tails that are left out here are 10⁻¹³ of these errors.
    assert by_name["half"]["correct_digits"] == pytest.approx(np.median(-np.log10(errors), axis=0), abs=1e-9)
    assert by_name["half"]["manifold_distance"] == pytest.approx(max(abs((r.x**2).sum(1) - 1).max() for r in half))
    with open(folder / "results.csv", newline="") as file:
        times = [int(row["hitting_time"]) for row in csv.DictReader(file) if row["precision"] == "exact"]
    assert times == [np.argmax(run.overlap >= 0.5) for run in exact]


def test_the_answer_is_a_width_that_keeps_the_outcome(made):
    _, answer, by_name = made
    assert [by_name[name]["outcome"] for name in ("double", "float", "half", "p4")] == ["same"] * 3 + ["differs"]
    assert by_name["double"]["lost_updates"] == 0 and by_name["p4"]["lost_updates"] > 0.5
    tried = {row["bits"]: row["outcome"] for row in answer["search"]["nearest"]["tried"]}
    bits = answer["fewest_bits"]
    assert 4 < bits <= 11 and tried[bits] == "same" and tried[bits - 1] != "same"


def test_the_answer_opens_with_the_formats_that_were_asked(made):
    _, answer, by_name = made
    assert answer["answer"].startswith(
        "double, float and half will do; p4 will not, because its final overlap is lower"
    )
    change = by_name["p4"]["final_overlap"] - answer["exact"]["final_overlap"]
    assert by_name["p4"]["overlap_change"] == pytest.approx(change, abs=1e-12)
    assert f"lower by {-change:.2g}" in answer["answer"]


def test_the_search_can_be_skipped_and_python_gives_the_same(made):
    _, _, by_name = made
    answer = sgdref.study(CASE, precisions=["half", "quad", "amp-bfloat16"], runs=5, search=False)
    assert answer["answer"] == "half, quad and amp-bfloat16 will do."
    assert answer["fewest_bits"] is None and answer["complete"]
    half, quad, _ = answer["precisions"]
    assert half == by_name["half"]
    # Quad has 34 digits, and 400 steps that contract lose few. A quad that was its own reference would show all 34.
    assert 30 < quad["correct_digits"][-1] < 34


def test_a_start_at_the_level_decides_nothing():
    case = {
        "model": {"kind": "single-index", "activation": "he3", "noise": 0.25},
        "dimension": 8,
        "steps": 10,
        "step_size": 2**-10,
        "seed": 1,
        "start": {"overlap": 0.5},
    }
    at_the_level, far_below = (sgdref.study(case, precisions=["float"], until=until) for until in (0.5, 0.99))
    assert at_the_level["fewest_bits"] == far_below["fewest_bits"] < 8
    assert "hitting times decide nothing" in at_the_level["answer"]


def test_a_killed_study_goes_on_to_the_same_result(tmp_path):
    case = cli.write_case(CASE | {"steps": 3000}, tmp_path)
    words = ["study", case, "--precisions", "float,half", "--runs", "4", "--threads", "1", "--out"]
    whole, cut = tmp_path / "whole", tmp_path / "cut"
    cli.succeed(*words, whole)
    with subprocess.Popen([os.environ["SGDREF"], *words, cut]) as process:
        while not (cut / "study.json").exists():
            assert process.poll() is None
            time.sleep(0.002)
        process.kill()
    first = json.loads((cut / "study.json").read_text())
    assert first["answer"].startswith("float and half will do") and not first["complete"]
    with open(cut / "trials.jsonl", "a") as journal:
        journal.write('{"name": "torn')
    cli.refused(cli.sgdref(*words, cut, "--until", 0.7), "unfinished study of another")
    assert int(re.search(r"went on from (\d+) finished trials", cli.succeed(*words, cut))[1]) >= 3 * 4
    for name in ("study.json", "results.csv"):
        assert (cut / name).read_text() == (whole / name).read_text()
    assert not (cut / "trials.jsonl").exists()


def test_a_path_may_part_and_keep_its_outcome(tmp_path):
    # With the loss's scale, He_3 at this step is chaotic, and m wanders about 0 in every precision.
    case = {
        "model": {"kind": "single-index", "activation": "he3"},
        "dimension": 64,
        "steps": 1000,
        "step_size": 0.01,
    }
    _, by_name = study(
        tmp_path, case, "--precisions", "float", "--runs", 4, "--overlap-tolerance", 1, "--until", 0.99
    )
    assert by_name["float"]["path_differs"] and by_name["float"]["outcome"] == "same"
    assert by_name["float"]["growth_bits_per_step"] > 0


def test_an_overflow_and_a_stall_are_results(tmp_path):
    case = CASE | {"model": {"kind": "single-index", "activation": "he4"}, "delta": 1e-6, "steps": 200}
    _, by_name = study(tmp_path, case, "--precisions", "e4m3,p6", "--runs", 2)
    assert re.match(r"overflows in 2, first at step \d+", by_name["e4m3"]["events"])
    assert by_name["e4m3"]["outcome"] == "differs" and by_name["p6"]["events"].startswith("stalls")


def test_bad_input_leaves_no_folder_and_results_are_kept(tmp_path, made):
    case = cli.write_case(CASE, tmp_path)
    cli.refused(cli.sgdref("study", case, "--precisions", "float,fp7", "--out", tmp_path / "out"), "bfloat16")
    cli.refused(cli.sgdref("study", case, "--runs", 1, "--out", tmp_path / "out"), "--runs")
    cli.refused(cli.sgdref("study", case, "--out", made[0]), "--force")
    assert list(tmp_path.iterdir()) == [case]


@pytest.mark.skipif(not shutil.which("chromium") and not os.environ.get("CI"), reason="Chromium is not installed")
def test_the_report_in_a_browser(made, tmp_path):
    folder, answer, _ = made
    page = (folder / "report.html").read_text()
    assert not re.search(r"""<script|<link|src=|href=["'](?!#)""", page)
    probe = """<script>document.title = JSON.stringify([document.querySelector('p').innerText,
        [...document.querySelectorAll('figure > svg')].map(s => s.getBoundingClientRect().height > 200),
        document.documentElement.scrollWidth <= innerWidth])</script>"""
    (tmp_path / "page.html").write_text(page.replace("</body>", probe + "</body>"))
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--dump-dom"]
    command = ["chromium", *flags, f"--user-data-dir={tmp_path}/profile", (tmp_path / "page.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    assert json.loads(re.search("<title>(.*?)</title>", dom)[1]) == [answer["answer"], [True] * 5, True]
