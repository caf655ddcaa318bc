"""`analyze` and what `run` reports, against closed forms."""

import json
import math

import mpmath
import pytest
from cli import ROOT, refused, sgdref, succeed, write_case

REFERENCE = json.loads((ROOT / "data/reference-values.json").read_text())


def analyze(scratch, case, *flags):
    return json.loads(succeed("analyze", write_case(case, scratch), "--json", *flags))


@pytest.mark.parametrize("known", REFERENCE, ids=lambda known: "-".join(map(str, known["model"].values())))
def test_reference_values(known, tmp_path):
    answer = analyze(tmp_path, {"model": known["model"]}, "--at", ",".join(known["population_loss"]))
    assert answer["information_exponent"] == known["information_exponent"]
    pairs = list(zip(answer["population_loss"], known["population_loss"].values(), strict=True))
    pairs += zip(answer.get("hermite", []), known.get("hermite", []), strict=False)
    with mpmath.workdps(50):
        assert all(abs(mpmath.mpf(ours) - mpmath.mpf(theirs)) < 1e-30 for ours, theirs in pairs)


def test_a_coefficient_too_small_to_tell_is_reported_as_that(tmp_path):
    answer = analyze(tmp_path, {"model": {"kind": "single-index", "activation": "tanh", "teacher": "abs"}})
    assert answer["information_exponent"] is None and not answer["exponent_is_exact"]
    assert answer["hermite_negligible"] == list(range(0, 17, 2)) and len(answer["hermite"]) == 17


def test_predictions_for_a_spiked_vector(tmp_path):
    # dm/dτ = 2(1 − m²) − 2δm for large N, whose roots are (−δ ± √(δ² + 4))/2.
    case = {"model": {"kind": "spiked-tensor", "order": 1, "snr": 1}, "dimension": 10**9, "delta": 0.5}
    answer = analyze(tmp_path, case | {"start": {"overlap": 0}})
    high, low = (-0.5 + math.sqrt(4.25)) / 2, (-0.5 - math.sqrt(4.25)) / 2
    tau = math.log((0.5 - low) * high / ((high - 0.5) * -low)) / (2 * (high - low))
    found = [float(answer[key]) for key in ("plateau_overlap", "largest_delta", "steps_to_half")]
    assert found == pytest.approx([high, 1.5, tau / 0.5e-9], rel=1e-5)  # six digits are printed
    assert answer["steps_to_nine_tenths"] is None


def test_the_selection_is_what_a_run_recovers(tmp_path):
    case = {"model": {"kind": "multi-spike", "order": 3, "snrs": [2, 1.5]}, "dimension": 200, "steps": 4000}
    case |= {"step_size": 2e-5, "shortcut": True, "start": {"overlap": [[0.05, 0.4], [0.3, 0.05]]}}
    answer = analyze(tmp_path, case)
    run = json.loads(succeed("run", tmp_path / "case.json", "--json"))
    assert answer["permutation"] == run["permutation"] == [1, 0] and not answer["near_tie"]
    assert (run["recovery"], run["method"]) == ("permutation", "shortcut")
    assert analyze(tmp_path, case | {"start": {"overlap": [[0.3, 0.39], [0.1, 0.1]]}})["near_tie"]


def test_an_overlap_out_of_range(tmp_path):
    refused(sgdref("analyze", ROOT / "data/cases/he3.json", "--at", "0,1.5"), "between -1 and 1")
