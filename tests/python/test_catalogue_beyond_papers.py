"""The catalogue's formulas, networks, optimisers' options and aligned sizes, against the ports."""

import numpy as np
import pytest
from cli import ALL_CASES, CASES, CUSTOM_CASES, GOLDEN, verify
from exact_sgd import log, stored
from numpy_sgd import SGD

later_cases = pytest.mark.parametrize("name", [name for name in ALL_CASES if name not in CASES | CUSTOM_CASES])


@later_cases
def test_the_golden_is_mpmaths(name):
    for part, values in log(GOLDEN / name, 256).items():
        assert (values == stored(GOLDEN / name, part)).all(), part


@later_cases
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_numpys_run_passes(name, dtype, tmp_path):
    np.savez(tmp_path / "log.npz", **SGD(GOLDEN / name, dtype).log())
    report = verify(GOLDEN / name, tmp_path / "log.npz")
    assert (report["verdict"], report["steps_judged"]) == ("pass", ALL_CASES[name]["steps"]), report
