from soak import soak


def test_no_correct_run_is_rejected():
    counts, _, rejected = soak(300)
    assert not rejected, "\n".join(rejected)
    assert counts["every-step pass"] >= 200 and counts["envelope pass"] >= 10, counts
