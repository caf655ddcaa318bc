"""Goldens equal mpmath's trajectory in all 113 bits."""

import json

import numpy as np
import pytest
from cli import CASES, GOLDEN, golden, own_folder, succeed
from exact_sgd import exact, stored, trajectory
from mpmath import mp

CHAOTIC = "index-he3-chaotic"


@pytest.fixture(scope="module")
def chaotic():
    return trajectory(GOLDEN / CHAOTIC, 1024)


@pytest.mark.parametrize("name", [name for name in CASES if name != CHAOTIC])
def test_catalogue(name):
    assert (trajectory(GOLDEN / name, 320) == stored(GOLDEN / name)).all()


@pytest.mark.parametrize("proof", ["interval", "agreement"])
def test_chaotic_path(proof, chaotic, tmp_path):
    folder = golden(CASES[CHAOTIC], tmp_path, "--proof", proof)
    assert json.loads((folder / "manifest.json").read_text())["proof"] == proof
    assert (stored(folder) == chaotic).all()
    assert (stored(GOLDEN / CHAOTIC) == chaotic).all()


def test_200_bits_do_not_settle_it(chaotic):
    assert (trajectory(GOLDEN / CHAOTIC, 200)[-1] != chaotic[-1]).any()


def test_each_part_is_the_nearest_double():
    folder = GOLDEN / "spikes-order3"
    left, tail = stored(folder), np.load(folder / "x_tail.npy")
    with mp.workprec(400):
        for part in np.load(folder / "x.npy"), tail[..., 0], tail[..., 1]:
            assert np.array_equal(left.astype(float), part)
            left = left - exact(part)


@pytest.mark.parametrize("proof", ["interval", "agreement"])
@pytest.mark.parametrize("name", ["index-gelu", "dynamics-langevin"])
def test_golden_of_own_inputs(name, proof, tmp_path):
    folder, rng = own_folder(name, tmp_path), np.random.default_rng(0)
    np.save(folder / "samples.npy", rng.normal(size=np.load(folder / "samples.npy").shape))
    np.save(folder / "step_size.npy", rng.uniform(0.01, 0.1, CASES[name]["steps"]))
    succeed("golden", folder, "--out", tmp_path / "out", "--proof", proof)
    assert (trajectory(folder, 320) == stored(tmp_path / "out")).all()
