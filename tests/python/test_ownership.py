"""Nothing of the user's is lost: one job holds a folder, only our own files are replaced, and signals stop it."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from cli import ALL_CASES, GOLDEN, ROOT, SGDREF, refused, sgdref, succeed, write_case

# With weight decay there is no theory to compute beside the runs.
CASE = {
    "model": {"kind": "linear-regression"},
    "dimension": 8,
    "steps": 20,
    "delta": 0.1,
    "update": {"weight_decay": 0.5},
}
FLAGS = {
    "run": [],
    "golden": [],
    "sweep": ["--runs", 2],
    "study": ["--runs", 2, "--precisions", "half", "--no-search"],
}
# Each command takes hours over it: the level is never reached.
ENDLESS = [
    "--set",
    "steps=1e10",
    "--set",
    "record_every=1e9",
    "--set",
    "delta=1e-14",
    "--set",
    'start={"overlap":0.1}',
]
NO_PLOTS = {"PATH": "/nonexistent"}
MINE = b"mine\n"


def words_of(command, scratch, *more):
    if not (scratch / "case.json").exists():
        write_case(CASE, scratch)
    return [command, scratch / "case.json", *FLAGS[command], "--out", scratch / "out", *more]


def do(command, scratch, *more):
    return sgdref(*words_of(command, scratch, *more), env=NO_PLOTS)


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


@contextlib.contextmanager
def started(*words, env=None):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": os.environ | (env or {})}
    with subprocess.Popen([SGDREF, *map(str, words)], text=True, **options) as job:
        try:
            yield job
        finally:
            job.kill()


def locks_of(job):
    return sum("lock:" in text for text in map(text_or_nothing, Path(f"/proc/{job.pid}/fdinfo").iterdir()))


def text_or_nothing(path):
    try:
        return path.read_text()
    except OSError:
        return ""


@contextlib.contextmanager
def held_at_its_plot(scratch, *words):
    """The job has done its work and waits for gnuplot, which ends only after the block. It then writes."""
    tools = scratch / "tools"
    tools.mkdir()
    (tools / "gnuplot").write_text(
        f"#!/bin/sh\necho $$ > {tools}/pid; mv {tools}/pid {tools}/waits\n"
        f"while [ ! -e {tools}/go ]; do sleep 0.01; done; exit 1\n"
    )
    (tools / "gnuplot").chmod(0o755)
    with started(*words, env={"PATH": f"{tools}:{os.environ['PATH']}", "TMPDIR": str(tools)}) as job:
        wait_until((tools / "waits").exists)
        yield job
        (tools / "go").touch()
        job.communicate(timeout=60)


@pytest.mark.parametrize("first", ["run", "sweep", "study"])
def test_one_job_holds_a_folder_until_it_is_killed(first, tmp_path):
    (tmp_path / "alias").symlink_to(tmp_path)
    with started(*words_of(first, tmp_path, *ENDLESS)) as job:
        wait_until(lambda: locks_of(job) > 0 and (first != "sweep" or (tmp_path / "out/runs").exists()))
        for second in FLAGS:
            force = [] if second == "sweep" else ["--force"]
            refused(do(second, tmp_path / "alias", *force), "in use", "different sweep")
        refused(sgdref("catalogue", "generate", "--out", tmp_path / "out", "--force"), "in use")
    shutil.rmtree(tmp_path / "out/runs", ignore_errors=True)
    (tmp_path / "out/sweep.json").unlink(missing_ok=True)
    assert do(first, tmp_path).returncode == 0
    assert sorted(os.listdir(tmp_path)) == ["alias", "case.json", "out"]


def test_a_shard_shares_the_folder_with_one_that_is_at_work(tmp_path):
    assert do("sweep", tmp_path, "--shard", "1/2").returncode == 0
    with held_at_its_plot(tmp_path, *words_of("sweep", tmp_path, "--shard", "2/2")) as job:
        assert do("sweep", tmp_path, "--shard", "1/2").returncode == 0
    assert job.returncode == 0


def test_of_sweeps_that_start_together_one_gets_the_folder(tmp_path):
    with contextlib.ExitStack() as stack:
        words = [words_of("sweep", tmp_path, "--set", f"seed={seed}") for seed in range(6)]
        jobs = [stack.enter_context(started(*one, env=NO_PLOTS)) for one in words]
        assert sorted(job.wait(60) for job in jobs) == [0, 2, 2, 2, 2, 2]


NAMES = [
    *[("run", name) for name in ("x.npy", "case.json", "report.html", "manifest.json", "x_tail.npy")],
    *[("golden", name) for name in ("samples.npy", "report.html")],
    *[("sweep", name) for name in ("results.csv", "report.html")],
    *[("study", name) for name in ("results.csv", "report.html", "study.json", "trials.jsonl")],
]


@pytest.mark.parametrize(("command", "name"), NAMES)
def test_a_file_that_only_has_our_name_is_kept(command, name, tmp_path):
    """Once it is the user's own, and once ours with a line that the user has added."""
    force = [] if command == "sweep" else ["--force"]
    assert do(command, tmp_path).returncode == do(command, tmp_path, *force).returncode == 0
    file = tmp_path / "out" / name
    for content in (file.read_bytes() if file.exists() else b"") + MINE, MINE:
        file.write_bytes(content)
        before = files_in(tmp_path)
        assert do(command, tmp_path, *force).returncode == 2
        assert files_in(tmp_path) == before


def test_an_edited_case_is_kept_and_can_be_run_in_its_place(tmp_path):
    do("run", tmp_path)
    case = tmp_path / "out/case.json"
    case.write_text(edited := case.read_text().replace('"delta": 0.1', '"delta": 0.2'))
    refused(do("run", tmp_path, "--force"), "case.json")
    case.write_text(edited := "// twice the step\n" + edited)
    succeed("run", case, "--out", tmp_path / "out", "--force", env=NO_PLOTS)
    refused(do("run", tmp_path, "--force"), "case.json")
    assert case.read_text() == edited


@pytest.mark.parametrize(
    ("command", "earlier", "name", "status"),
    [
        ("run", True, "notes.txt", 0),
        ("run", False, "notes.txt", 0),
        ("run", True, "x.npy", 2),
        ("run", False, "x.npy", 2),
        ("sweep", False, "results.csv", 2),
        ("study", False, "report.html", 2),
        ("study", True, "results.csv", 2),
    ],
)
def test_a_file_that_comes_during_the_work_is_kept(command, earlier, name, status, tmp_path):
    if earlier:
        do(command, tmp_path)
    with held_at_its_plot(tmp_path, *words_of(command, tmp_path, *(["--force"] if earlier else []))) as job:
        (tmp_path / "out").mkdir(exist_ok=True)
        (tmp_path / "out" / name).write_bytes(MINE)
    assert (job.returncode, (tmp_path / "out" / name).read_bytes()) == (status, MINE)
    if status == 0:
        succeed("verify", tmp_path / "out", tmp_path / "out")


def test_a_catalogue_is_replaced_only_as_it_was_written(tmp_path):
    def generate(name, out="out"):
        (tmp_path / "catalogue.json").write_text(
            json.dumps([{"name": name, "catches": "", "case": ALL_CASES[name]}])
        )
        return sgdref("catalogue", "generate", "--dir", tmp_path, "--out", tmp_path / out, "--force")

    assert generate("index-n2").returncode == generate("index-n3").returncode == 0
    assert sorted(os.listdir(tmp_path / "out")) == ["catalogue.json", "index-n3"]
    for name in "catalogue.json", "index-n3/case.json":
        file = tmp_path / "out" / name
        written = file.read_text()
        file.write_text(edited := written.replace('"dimension": 3', '"dimension": 4'))
        assert generate("index-n3").returncode == 2 and file.read_text() == edited != written
        file.write_text(written)


def junit(file, action="true"):
    program = ["sh", "-c", f'{action}; cp "$1/x.npy" "$2"', "sh"]
    return sgdref("catalogue", "judge", "--only", "index-n2", "--junit", file, "--", *program)


def verdict_page(file):
    return sgdref("verify", GOLDEN / "index-n2", GOLDEN / "index-n2", "--report", file, env=NO_PLOTS)


@pytest.mark.parametrize("write", [junit, verdict_page])
def test_a_report_replaces_only_an_unchanged_report(write, tmp_path):
    file = tmp_path / "report"
    file.touch()
    assert write(file).returncode == 0
    written = file.read_text()
    assert write(file).returncode == 0
    (tmp_path / "link").symlink_to(file)
    os.mkfifo(tmp_path / "pipe")
    for path in tmp_path / "link", tmp_path / "pipe", tmp_path:
        refused(write(path), "not replaced")
    for text in written.replace("\n</", "\nmy note</", 1), '<testsuites><testsuite name="mine"/></testsuites>\n':
        file.write_text(text)
        refused(write(file), "not replaced")
        assert file.read_text() == text


def test_a_report_spares_a_file_that_comes_during_the_work(tmp_path):
    refused(junit(tmp_path / "junit.xml", f"echo mine > {tmp_path}/junit.xml"), "not replaced")
    folder = GOLDEN / "index-n2"
    with held_at_its_plot(tmp_path, "verify", folder, folder, "--report", tmp_path / "page.html") as job:
        (tmp_path / "page.html").write_bytes(MINE)
    assert job.returncode == 2
    assert (tmp_path / "junit.xml").read_bytes() == (tmp_path / "page.html").read_bytes() == MINE


def cpu_seconds(job):
    times = Path(f"/proc/{job.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return sum(map(int, times)) / os.sysconf("SC_CLK_TCK")


def assert_stops(job, number):
    """The second is of the job's own CPU time, so that a busy machine cannot fail it."""
    at_the_signal = cpu_seconds(job)
    job.send_signal(number)
    wait_until(lambda: job.poll() is not None or cpu_seconds(job) > at_the_signal + 1)
    assert job.poll() == -number and job.stderr.read() == ""


WIDE = {"kind": "network", "width": 1024, "activation": "tanh", "teacher": {"width": 3}}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("command", ["golden", "study"])
def test_a_signal_ends_one_huge_step_and_leaves_nothing(command, number, tmp_path):
    write_case(
        {"model": WIDE | {"width": 200}, "space": "stiefel", "dimension": 400, "steps": 2, "delta": 0.1}, tmp_path
    )
    with started(*words_of(command, tmp_path)) as job:
        wait_until(lambda: locks_of(job) > 0 and cpu_seconds(job) > 0.1)
        assert_stops(job, number)
    assert os.listdir(tmp_path) == ["case.json"]


def test_a_signal_ends_a_write_that_nobody_reads(tmp_path):
    entries = [{"name": f"case-{k}", "catches": "x" * 4000, "case": CASE} for k in range(100)]
    (tmp_path / "catalogue.json").write_text(json.dumps(entries))
    with started("catalogue", "list", "--dir", tmp_path) as job:
        job.stdout.read(1)
        assert_stops(job, signal.SIGTERM)


def has_ended(pid):
    return text_or_nothing(Path(f"/proc/{pid}/stat")).rpartition(")")[2].split()[:1] in ([], ["Z"])


def test_a_signal_keeps_the_earlier_results_and_ends_gnuplot(tmp_path):
    do("run", tmp_path)
    before = files_in(tmp_path / "out")
    with held_at_its_plot(tmp_path, *words_of("run", tmp_path, "--set", "seed=9", "--force")) as job:
        assert_stops(job, signal.SIGINT)
        assert has_ended((tmp_path / "tools/waits").read_text().strip())
    assert files_in(tmp_path / "out") == before
    assert not [path for path in tmp_path.rglob(".*")]


def test_a_signal_ends_a_judged_program_and_all_that_it_started(tmp_path):
    program = f"sleep 600 & echo $$ $! > {tmp_path}/new; mv {tmp_path}/new {tmp_path}/pids; wait"
    words = ["catalogue", "judge", "--only", "pca", "--junit", tmp_path / "junit.xml", "--", "sh", "-c", program]
    with started(*words, env={"TMPDIR": str(tmp_path)}) as job:
        wait_until((tmp_path / "pids").exists)
        assert_stops(job, signal.SIGTERM)
    wait_until(lambda: all(map(has_ended, (tmp_path / "pids").read_text().split())))
    assert os.listdir(tmp_path) == ["pids"]


def test_a_judged_program_gets_its_own_signals():
    done = sgdref("catalogue", "judge", "--only", "pca", "--", "sh", "-c", "kill -TERM $$")
    assert f"killed by signal {signal.SIGTERM.value}" in done.stdout


def test_a_stored_page_without_a_seal_is_known_by_its_kind(tmp_path):
    folder = shutil.copytree(ROOT / "data/released/run", tmp_path / "out")
    shutil.copy(ROOT / "data/released/study/report.html", folder)
    refused(do("run", tmp_path, "--force"), "report.html")
