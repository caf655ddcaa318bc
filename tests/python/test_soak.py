from soak import soak


def test_no_correct_run_is_rejected():
    counts, _, rejected = soak(300)
    assert not rejected, "\n".join(rejected)
    assert counts["every-step pass"] >= 200 and counts["envelope pass"] >= 10, counts


def test_the_envelope_allows_for_cayleys_system_at_a_long_step():
    for seed in (4330, 8160):
        counts, _, rejected = soak(1, seed)
        assert not rejected and counts["envelope pass"] + counts["envelope undecided"] == 1, rejected


def test_checkpoints_of_langevin_dynamics_with_open_signs_are_undecided():
    """The loss is even, but the noise does not turn round with a column, so a library's signs change the path."""
    counts, _, rejected = soak(1, 3850, additions=True)
    assert not rejected and counts["every-step pass"] == counts["envelope undecided"] == 1, rejected
