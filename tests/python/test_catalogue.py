"""The stored catalogue, and `catalogue list`, `generate` and `judge`."""

import json
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest
import sgdref as package
from cli import ALL_CASES, GOLDEN, STATUS, refused, sgdref, succeed

PROGRAM = [sys.executable, Path(__file__).with_name("numpy_sgd.py")]
COPY_ALL = 'cp -r "$1" "$2"'
THREE = ["index-n2", "index-n3", "pca"]


def contents(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def judge(program, *options):
    only = [word for name in THREE for word in ("--only", name)]
    return sgdref("catalogue", "judge", "--dir", GOLDEN, *only, *options, "--", *program)


def misbehaving(action):
    """A program that copies the golden, except on index-n3."""
    return [
        "sh",
        "-c",
        f'if grep -q "dimension.: 3," "$1/case.json"; then {action}; else cp "$1/x.npy" "$2"; fi',
        "sh",
    ]


def verdicts(done):
    return {case["name"]: case["verdict"] for case in json.loads(done.stdout)["cases"]}


def test_small_and_all_proved():
    assert sum(map(len, contents(GOLDEN).values())) < 10**7
    assert {folder.name for folder in GOLDEN.iterdir() if folder.is_dir()} == set(ALL_CASES)
    for name in ALL_CASES:
        assert json.loads((GOLDEN / name / "manifest.json").read_text())["proof"] == "interval"


def test_list():
    assert [row.split()[0] for row in succeed("catalogue", "list", "--dir", GOLDEN).splitlines()[1:]] == list(
        ALL_CASES
    )


@pytest.mark.parametrize("simd", [None, "baseline", "avx2"])
def test_generate_byte_for_byte(simd, tmp_path):
    succeed("catalogue", "generate", "--dir", GOLDEN, "--out", tmp_path / "new", env=simd and {"SGDREF_SIMD": simd})
    new, old = contents(tmp_path / "new"), contents(GOLDEN)
    assert [name for name in {*new, *old} if new.get(name) != old.get(name)] == []


def test_goldens_pass_as_candidates():
    """A trained network's log has more arrays than x, so its whole folder is the candidate."""
    done = sgdref("catalogue", "judge", "--dir", GOLDEN, "--json", "--", "sh", "-c", COPY_ALL, "sh")
    assert done.returncode == 0 and verdicts(done) == dict.fromkeys(ALL_CASES, "pass")


def test_every_case_that_matches_is_chosen():
    names = [name for name in ALL_CASES if "o" in name]
    done = sgdref("catalogue", "judge", "--dir", GOLDEN, "--json", "--only", "*o*", "--", "sh", "-c", "exit 77")
    assert list(verdicts(done)) == [entry.name for entry in package.catalogue("*o*")] == names
    assert len(package.catalogue()) == len(ALL_CASES)


def test_a_key_of_the_users_own_hides_no_case(tmp_path):
    entries = [{"name": name, "catches": "", "case": ALL_CASES[name]} for name in THREE]
    entries[1]["edition"] = 2
    (tmp_path / "catalogue.json").write_text(json.dumps(entries))
    succeed("catalogue", "generate", "--dir", tmp_path, "--out", tmp_path / "own")
    done = sgdref("catalogue", "judge", "--dir", tmp_path / "own", "--json", "--", "sh", "-c", COPY_ALL, "sh")
    assert verdicts(done) == dict.fromkeys(THREE, "pass")


@pytest.mark.parametrize(
    ("arrays", "verdict"),
    [
        ("x=x", "pass"),
        ("x=x[:-1], step=t[:-1]", "undecided"),
        ("x=x[t != 5], step=t[t != 5]", "undecided"),
        ("x=x[[0, -1]], step=t[[0, -1]]", "undecided"),
        ("x=x[[0, -2]], x_next=x[[1, -1]], step=t[[0, -2]]", "undecided"),
        ("overlap=np.load(folder + '/overlap.npy')", "undecided"),
    ],
)
def test_only_a_whole_log_passes(arrays, verdict):
    program = (
        "import sys, numpy as np; folder = sys.argv[1]; x = np.load(folder + '/x.npy'); t = np.arange(len(x))\n"
        f"with open(sys.argv[2], 'wb') as out: np.savez(out, {arrays})"
    )
    done = sgdref("catalogue", "judge", "--only", "pca", "--json", "--", sys.executable, "-c", program)
    assert verdicts(done) == {"pca": verdict} and done.returncode == STATUS[verdict]


def test_numpy_program_in_a_table():
    done = judge(PROGRAM)
    assert done.returncode == 0
    for name in THREE:
        assert any(name in row and "pass" in row.lower() for row in done.stdout.splitlines())


def test_numpy_program_in_json():
    done = judge([*PROGRAM, "float32"], "--json")
    assert done.returncode == 0
    assert [(c["verdict"], c["precision"]) for c in json.loads(done.stdout)["cases"]] == [("pass", "float")] * 3


@pytest.mark.parametrize(
    "action",
    [
        "kill -SEGV $$",
        "sleep 30",
        "trap '' TERM; sleep 30",
        "true",
        'echo junk > "$2"',
        'head -c 200 "$1/x.npy" > "$2"',
        'cp "$1/x.npy" "$2"; exit 1',
        r"printf '<&\033\377\n' >&2; exit 2",
    ],
)
def test_a_broken_program_fails_its_case_and_no_other(action, tmp_path):
    began = time.monotonic()
    done = judge(misbehaving(action), "--json", "--timeout", 1, "--junit", tmp_path / "junit.xml")
    assert time.monotonic() - began < 20
    assert done.returncode == 1, done.stderr
    assert verdicts(done) == {"index-n2": "pass", "index-n3": "fail", "pca": "pass"}
    cases = ElementTree.parse(tmp_path / "junit.xml").iter("testcase")
    assert {c.get("name"): c.find("failure") is not None for c in cases} == {n: n == "index-n3" for n in THREE}


def test_77_skips(tmp_path):
    done = judge(misbehaving('cp "$1/x.npy" "$2"; exit 77'), "--json", "--junit", tmp_path / "junit.xml")
    assert done.returncode == 3
    assert json.loads(done.stdout)["counts"] == {"pass": 2, "fail": 0, "undecided": 0, "skipped": 1}
    assert len(list(ElementTree.parse(tmp_path / "junit.xml").iter("skipped"))) == 1


def test_skipping_everything_is_no_pass():
    done = judge(["sh", "-c", "exit 77"], "--json")
    assert done.returncode != 0 and json.loads(done.stdout)["verdict"] != "pass"


def test_a_pattern_that_matches_nothing():
    refused(
        sgdref("catalogue", "judge", "--dir", GOLDEN, "--only", "nothing-*", "--", "true"), "nothing-*", "match"
    )
