"""What happens around a command: signals, schedulers, folders and judged programs."""

import csv
import json
import os
import signal
import subprocess
import sys
import time
from xml.etree import ElementTree

import pytest
from cli import SGDREF, refused, sgdref, succeed, write_case

PHASE = {"model": {"kind": "single-index", "activation": "square"}, "dimension": 32, "steps": 4000, "delta": 0.02}


def sweep(scratch, *flags, **env):
    return sgdref("sweep", write_case(PHASE, scratch), "--runs", 9, "--out", scratch / "out", *flags, env=env)


def test_a_lone_task_of_a_slurm_step_says_why_it_did_a_part(tmp_path):
    said = sweep(tmp_path, SLURM_PROCID="0", SLURM_STEP_NUM_TASKS="8").stdout
    assert "SLURM_STEP_NUM_TASKS=8" in said and "--shard 1/1" in said
    rest = sweep(tmp_path, "--shard", "1/1", "--json", SLURM_PROCID="0", SLURM_STEP_NUM_TASKS="8")
    assert json.loads(rest.stdout)["complete"]


@pytest.mark.parametrize(
    ("tasks", "stride"),
    [((0, 2, 4), 1), ((7, 1, 30), 1), ((3, 4, 5), 1), ((1, 4, 7), 3), ((1, 2, 7), 3), ((2, 3, 4), 2)],
)
def test_a_slurm_array_of_any_shape_does_every_run(tasks, stride, tmp_path):
    array = {"COUNT": 3, "MIN": min(tasks), "MAX": max(tasks), "STEP": stride}
    env = {f"SLURM_ARRAY_TASK_{key}": str(value) for key, value in array.items()} | {"SLURM_ARRAY_JOB_ID": "11"}
    answers = [json.loads(sweep(tmp_path, "--json", SLURM_ARRAY_TASK_ID=str(k), **env).stdout) for k in tasks]
    assert [answer["finished_runs"] for answer in answers] == [3, 6, 9]


def test_a_damaged_journal_says_how_to_go_on(tmp_path):
    sweep(tmp_path)
    results = (tmp_path / "out/results.csv").read_text()
    journal = next((tmp_path / "out/runs").glob("*.jsonl"))
    journal.write_text("{oops\n" + journal.read_text())
    refused(sweep(tmp_path), "delete that line")
    journal.unlink()
    assert sweep(tmp_path).returncode == 0 and (tmp_path / "out/results.csv").read_text() == results


def test_vary_takes_values_with_commas(tmp_path):
    done = sweep(tmp_path, "--json", "--vary", 'model.activation=relu,{"polynomial":[0,1,2]},max(s, 0.1*s)')
    values = [group["value"] for group in json.loads(done.stdout)["groups"]]
    assert values == ["relu", {"polynomial": [0, 1, 2]}, "max(s, 0.1*s)"]


def test_counts_are_decimal(tmp_path):
    case = write_case(PHASE | {"steps": 10}, tmp_path)
    succeed("study", case, "--runs", "010", "--precisions", "half", "--out", tmp_path / "out")
    with open(tmp_path / "out/results.csv") as file:
        assert len({row["seed"] for row in csv.DictReader(file)}) == 10
    refused(sgdref("study", case, "--runs", "0x10", "--out", tmp_path / "other"), "decimal")


def test_out_dot_does_not_replace_the_working_folder(tmp_path):
    case, here = write_case(PHASE | {"steps": 5}, tmp_path), tmp_path / "here"
    here.mkdir()
    inode = here.stat().st_ino
    for flags in [], ["--force"]:
        subprocess.run([SGDREF, "run", case, "--out", ".", *flags], cwd=here, check=True, capture_output=True)
        assert here.stat().st_ino == inode and (here / "x.npy").exists()


def test_what_a_killed_command_left_is_removed_next_time(tmp_path):
    case = write_case(PHASE | {"steps": 10**9, "record_every": 10**6}, tmp_path)
    with subprocess.Popen([SGDREF, "run", case, "--out", tmp_path / "out"]) as running:
        while len(os.listdir(tmp_path)) == 1:
            time.sleep(0.01)
        running.kill()
    succeed("run", case, "--set", "steps=5", "--out", tmp_path / "out")
    assert sorted(os.listdir(tmp_path)) == ["case.json", "out"]


def test_a_junit_failure_has_its_reason_in_the_body_and_output_is_capped(tmp_path):
    noisy = "import sys; sys.stdout.write('x' * 30_000_000); sys.exit('out of luck')"
    report = tmp_path / "report.xml"
    done = sgdref("catalogue", "judge", "--only", "pca", "--junit", report, "--", sys.executable, "-c", noisy)
    assert done.returncode == 1 and len(done.stdout) < 20_000 and report.stat().st_size < 20_000
    assert "out of luck" in ElementTree.parse(report).find(".//failure").text


@pytest.mark.parametrize("words", [["run"], ["golden", "--out"], ["study", "--out"]], ids=lambda words: words[0])
def test_the_memory_limit_is_checked_before_any_work(words, tmp_path):
    case = write_case(PHASE | {"dimension": 10**8}, tmp_path)
    out = [tmp_path / "out"] if len(words) > 1 else []
    refused(sgdref(words[0], case, *words[1:], *out, memory=2**29), "GiB")


CTRL_C = """
import signal, numpy as np, sgdref
signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in a shell's background starts without it
case = {"model": {"kind": "single-index", "activation": "square"}, "dimension": 1000, "delta": 0.02}
batches = case | {"steps": 1000, "update": {"batch": 10**6}}
print(flush=True)
"""


@pytest.mark.parametrize(
    "call",
    [
        "sgdref.run(batches)",
        "sgdref.verify(batches, np.tile(sgdref.samples(case | {'steps': 1}).start, (1001, 1)))",
        "sgdref.verify(case | {'steps': 10**10}, np.full(3, 0.1), every=5 * 10**9, law=True)",
    ],
    ids=["run", "verify", "law"],
)
def test_ctrl_c_stops_a_long_call(call):
    """Each call would take hours, so the timeout is no measure of speed."""
    with subprocess.Popen(
        [sys.executable, "-c", CTRL_C + call], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as job:
        job.stdout.readline()
        time.sleep(0.3)
        job.send_signal(signal.SIGINT)
        try:
            assert b"KeyboardInterrupt" in job.communicate(timeout=15)[1]
        finally:
            job.kill()
