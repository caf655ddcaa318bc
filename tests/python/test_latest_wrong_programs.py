"""The programs on which the manual's share of named mistakes was measured, and some of an earlier list."""

import pytest
import sgdref
import wrong_programs_latest
import wrong_programs_ported

# Model-labelled: the ids of an explanation that is the mistake, or the same map. Some have none yet.
IDS = {
    "he4-slope": "derivative",
    "gelu-tanh-form": "activation",
    "erf-slope-gaussian": "derivative step-scale",
    "input-scale-lost": "summed-batch",
    "residual-broadcast": "batch",
    "labels-taken-as-signs": "loss",
    "labels-not-shuffled": "sample-order",
    "scheduler-stepped-first": "schedule",
    "clip-by-value": "clipping",
    "momentum-as-average": "step-scale",
    "nesterov-old-buffer": "momentum",
    "decay-before-clip": "stage-order",
    "momentum-not-transported": "momentum",
    "log-odds-not-halved": "loss",
    "tensor-taken-as-symmetric": "one-slot",
    "loss-weights-swapped": "loss step-scale",
    "grassmann-projection": "gradient",
    "qr-signs-not-fixed": "qr-signs",
    "cayley-half-lost": "step-scale",
    "projection-sums-all-neurons": "projection",
    "head-updated-before-backward": "second-layer",
    "bias-averaged-twice": "step-scale",
    "bias-in-wrong-group": "step-scale",
    "clip-per-tensor": "clipping",
    "sam-not-normalised": "look-ahead",
    "rate-inside-momentum": "stage-order",
    "retraction-counted-from-zero": "",
    "leak-lost-in-backward-and-decay-doubled": "derivative weight-decay",
    "slice-drops-last-row-and-clip-always": "",
    "tanh-slope-of-output-and-scheduler-stepped-first": "derivative schedule",
    "repeated-indices-lost": "dropped-coordinates",
    "tied-gradient-overwritten": "stopped-gradient",
    "variance-taken-as-constant": "normalisation",
    "attention-scale-lost": "chain-rule",
    "key-gradient-not-transposed": "",
    "bptt-state-off-by-one": "",
    "padding-counted": "loss",
    "dropout-scale-lost": "gradient-scale",
    "unbiased-variance": "constant",
    "skip-path-lost": "stopped-gradient",
    "smoothing-over-other-classes": "constant",
    "huber-as-smooth-l1": "step-scale",
    "logvar-half-lost": "chain-rule",
    "softmax-twice": "",
    "bias-grad-not-zeroed": "momentum",
    "eps-inside-root": "epsilon",
    "counter-per-tensor": "bias-correction",
    "no-decay-filter-misses-gain": "weight-decay",
    "decay-not-scheduled": "weight-decay",
    "amsgrad-forgets-maximum": "",
    "rmsprop-starts-at-one": "optimiser",
    "lr-decay-one-early": "bias-correction",
    "lion-buffer-updated-first": "stale-value",
    "resume-loses-counter": "restart",
    "adamw-as-l2": "weight-decay",
    "lars-norm-of-sum": "",
    "clip-sums-norms": "clipping",
    "relu-mask-from-output-and-adamw-as-l2": "chain-rule weight-decay",
    "mse-mean-over-batch-only-and-eps-inside-root": "epsilon summed-batch",
    "bptt-skips-first-token-and-head-grad-not-zeroed": "",
}
PORTED_IDS = {
    "short-last-batch": "batch",
    "scheduler-first": "schedule",
    "exp-map-direction": "retraction",
    "sam-without-zero-grad": "look-ahead",
    "oja-mean-first": "batch",
    "cayley-two-iterations": "retraction",
    "leak-and-bias-rate": "derivative step-scale",
    "micro-batch-token-means": "batch",
    "cosine-constant-norm": "stopped-gradient",
    "resume-without-moments": "restart",
    "lazy-embedding-adam": "optimiser",
    "amsgrad-corrected-maximum": "operation-order",
    "adagrad-stale-sum": "stale-value",
    "lamb-trust-ratio": "stale-value",
    "muon-layout": "step-scale",
    "flipped-taps-and-summed-norms": "axis clipping",
    "scaled-clip-and-epoch-scheduler": "clipping schedule",
}
LABELLED = [(program, IDS[program.name]) for program in wrong_programs_latest.PROGRAMS] + [
    (program, PORTED_IDS[program.name]) for program in wrong_programs_ported.PROGRAMS if program.name in PORTED_IDS
]


def judged(program, wrong, **more):
    case, log, options = program.make(wrong)
    return sgdref.verify(case, log, **options, **more)


@pytest.mark.parametrize(("program", "ids"), LABELLED, ids=[program.name for program, _ in LABELLED])
def test_a_wrong_program_gets_its_place_and_no_other_explanation(program, ids):
    verdict = judged(program, True)
    assert verdict.verdict == "fail" and verdict.first_bad_step == program.first_step
    wrong = [place for place in verdict["place"] if place["first_step"]]
    assert {place["parameter"] for place in wrong} == (set(program.tensors) if verdict["place"] else set())
    assert program.part == "both" or {place["part"] for place in wrong} <= {program.part, None}
    assert sorted(entry["id"] for entry in verdict.diagnosis if entry["explanation"] == 0) == ids.split()


def test_the_right_twins_pass():
    for program in wrong_programs_latest.PROGRAMS + wrong_programs_ported.PROGRAMS:
        assert judged(program, False, diagnosis=False), program.name
