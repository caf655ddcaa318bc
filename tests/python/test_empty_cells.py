"""An empty cell is NaN where its column's pattern is due a number, and else a step that was not logged."""

import numpy as np
import pytest
import sgdref
from own_data import Index

P = Index(N=5, T=60)
X = P.run()
M = X @ P.theta
NAMES = [f"x{i}" for i in range(5)]


def text_of(header, rows, sep=","):
    def cell(v):
        return v if isinstance(v, str) else "" if np.isnan(v) else repr(np.asarray(v).item())

    return "".join((sep.join(map(cell, row)) or '""') + "\n" for row in [header, *rows])


@pytest.fixture
def judge(tmp_path):
    def of_text(text, **options):
        (tmp_path / "log.csv").write_text(text)
        return P.verify(tmp_path / "log.csv", diagnosis=False, **options)

    return of_text


def overlaps_at(steps, values=M):
    return text_of(["step", "loss", "m"], [[t, 0.5, m if t in steps else np.nan] for t, m in enumerate(values)])


SCHEDULES = {
    "every 6": range(0, 61, 6),
    "every 7 and the last": [*range(0, 61, 7), 60],
    "after each 5": [0, *range(4, 61, 5), 60],
    "without the start": range(10, 61, 10),
}


@pytest.mark.parametrize("steps", SCHEDULES.values(), ids=SCHEDULES)
def test_a_schedule_is_read(steps, judge):
    verdict = judge(overlaps_at(steps))
    assert verdict and verdict["read"].startswith(f"{len(steps)} overlaps")
    assert judge(overlaps_at(steps, P.run(scale=1.01) @ P.theta)).verdict == "fail"


@pytest.mark.parametrize("every", [1, 2, 6])
@pytest.mark.parametrize("lost", [range(24, 61), range(24, 31), [60], [18, 42], range(1, 61)], ids=str)
def test_a_pattern_that_breaks_off_fails_there(every, lost, judge):
    verdict = judge(overlaps_at(set(range(0, 61, every)) - set(lost)))
    assert verdict.first_bad_step == lost[0] and "NaN" in verdict["reason"]


UNEVEN = {
    "irregular": [0, 3, 20, 22, 47, 50],
    "second half": range(30, 61),
    "all but the start": range(1, 61),
    "doubling that stops": [0, 1, 2, 4, 8],
    "dense and then sparse": [*range(40), *range(40, 61, 5)],
    "bursts": [*range(5), *range(25, 30), *range(50, 55)],
}


@pytest.mark.parametrize("steps", UNEVEN.values(), ids=UNEVEN)
def test_no_pattern_is_refused_with_the_line(steps, judge):
    with pytest.raises(ValueError, match=r"line \d+: the column 'm' is empty, and no pattern"):
        judge(overlaps_at(steps))
    assert judge(text_of(["step", "m"], [[t, M[t]] for t in steps])).verdict != "fail"


@pytest.mark.parametrize("steps", [[0, 1, 2, 4, 8, 16, 32, 60], [0, 1, 20, 21, 40, 41, 60], [0, 3, 20, 22, 47, 60]])
def test_a_sparse_schedule_that_reaches_the_end_is_read(steps, judge):
    verdict = judge(overlaps_at(steps))
    assert verdict.verdict == "pass" and verdict["read"].startswith(f"{len(steps)} overlaps")


def test_rows_that_share_a_step_count_as_one(judge):
    rows = [row for t, m in enumerate(M) for row in [[t, 0.5, np.nan], [t, np.nan, m]][: 1 if t % 4 else 2]]
    assert judge(text_of(["step", "loss", "m"], rows))["read"].startswith("16 overlaps")


@pytest.mark.parametrize("sep", ",;\t")
@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("place", [np.s_[60], np.s_[20:23], np.s_[31:], np.s_[7, 2], np.s_[60, 4]], ids=str)
def test_nan_among_states_fails_at_its_step(place, index, sep, judge):
    x = X.copy()
    x[place] = np.nan
    text = text_of([""] * index + NAMES, [[t] * index + list(row) for t, row in enumerate(x)], sep)
    assert judge(text).first_bad_step == np.isnan(x).any(axis=1).argmax()


def test_nan_in_a_single_column_or_among_checkpoints(judge):
    assert judge(text_of(["m"], np.where(np.arange(61) < 50, M, np.nan)[:, None])).first_bad_step == 50
    assert judge(text_of(NAMES, X[:60:10]) + ",,,,\n", every=10).first_bad_step == 60


def test_a_spare_line_of_separators_is_no_row(judge):
    spare = ",,,,\n"
    assert judge(text_of(NAMES, X[:9]) + spare + text_of(X[9], X[10:]) + 3 * spare)
    assert judge(text_of(NAMES, X[::10]) + spare, every=10)
    assert judge(text_of(NAMES, X[1:]) + spare, no_start=True)
    with pytest.raises(ValueError, match="line 62: has only separators"):
        judge(text_of(NAMES, X[1:]) + spare)


@pytest.mark.parametrize("place", [np.s_[40:], np.s_[40:, 1], np.s_[40]], ids=str)
def test_empty_cells_fail_the_law(place, tmp_path):
    runs = np.stack([sgdref.run(P.case | {"seed": seed}).overlap for seed in range(3)], axis=1)
    runs[place] = np.nan
    rows = [[t, *row] for t, row in enumerate(runs)]
    (tmp_path / "log.csv").write_text(text_of(["step", "run0", "run1", "run2"], rows))
    assert sgdref.verify(P.case, tmp_path / "log.csv", law=True).first_bad_step == 40
