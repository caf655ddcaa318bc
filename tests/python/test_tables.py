"""A text table gives the same report as the array that it prints."""

import random

import numpy as np
import pytest
from cli import GOLDEN, refused, sgdref, verify, verify_array
from exact_sgd import stored
from mpmath import mp

FOLDER = GOLDEN / "index-n3"
STATES = np.load(FOLDER / "x.npy")


def table(array, sep=",", number=repr, names=None, index=None, corner="", above="", end="\n", below=""):
    rows = [[number(float(v)) for v in row.flat] for row in array.reshape(len(array), -1)]
    if index:
        rows = [[index(t), *row] for t, row in enumerate(rows)]
    if names:
        head = [names(i) for i in range(array[0].size)]
        rows.insert(0, head if not index or corner is None else [corner, *head])
    return (above + "".join(sep.join(row) + "\n" for row in rows) + below).replace("\n", end)


def comma(v):
    return repr(v).replace(".", ",")


def from_one(t):
    return f'"{t + 1}"'


def r_name(i):
    return f'"V{i + 1}"'


DIGITS = "{:.17g}".format
WRITERS = {
    "savetxt": {"sep": " ", "number": "{:.18e}".format},
    "savetxt with a header": {"number": "{:.18e}".format, "above": "# N = 3, seed 26\n", "below": "# done\n"},
    "pandas": {"names": str, "index": str},
    "pandas without the index": {"names": str},
    "pandas without the header": {"index": str},
    "pandas with steps": {"names": "x{}".format, "index": str, "corner": "step"},
    "pandas with float steps": {"names": "x{}".format, "index": "{:.1f}".format, "corner": "t"},
    "R write.csv": {"number": DIGITS, "names": r_name, "index": from_one, "corner": '""'},
    "R write.csv2": {"sep": ";", "number": comma, "names": r_name, "index": from_one, "corner": '""'},
    "R write.table": {"sep": " ", "number": DIGITS, "names": r_name, "index": from_one, "corner": None},
    "Julia writedlm": {"sep": "\t"},
    "Julia CSV.write": {"names": lambda i: f"Column{i + 1}"},
    "spreadsheet": {
        "number": "{:.16E}".format,
        "names": "x {}".format,
        "above": "\ufeffRun 7,,\n,,\n",
        "end": "\r\n",
        "below": ",,\n",
    },
    "German spreadsheet": {"sep": ";", "number": comma, "names": "x{}".format, "above": "\ufeff", "end": "\r\n"},
    "tabs and decimal commas": {"sep": "\t", "number": comma},
    "spaces and decimal commas": {"sep": " ", "number": comma},
    "quoted decimal commas": {"number": lambda v: f'"{comma(v)}"'},
    "comma and space": {"sep": ", "},
    "aligned": {"sep": " ", "number": "{:+26.17e}".format},
    "hexadecimal": {"number": float.hex},
    "old Mac": {"end": "\r"},
    "empty rows": {"end": "\n\n"},
}


def verify_text(folder, text, scratch, *options):
    (scratch / "log.csv").write_bytes(text.encode())
    return verify(folder, scratch / "log.csv", *options)


@pytest.mark.parametrize("name", ["index-n3", "spikes-order2"])
@pytest.mark.parametrize("writer", WRITERS)
def test_states(writer, name, tmp_path):
    folder = GOLDEN / name
    states = np.load(folder / "x.npy")
    for verdict, *flags in ["pass"], ["fail", "--no-diagnosis"]:
        report = verify_text(folder, table(states, **WRITERS[writer]), tmp_path, *flags)
        assert report["verdict"] == verdict and report == verify_array(folder, states, tmp_path, *flags)
        states[-1] += 1e-9


@pytest.mark.parametrize("writer", WRITERS)
def test_overlaps(writer, tmp_path):
    text = table(np.load(FOLDER / "overlap.npy"), **WRITERS[writer])
    assert verify_text(FOLDER, text, tmp_path) == verify(FOLDER, FOLDER / "overlap.npy")


@pytest.mark.parametrize("seed", range(60))
def test_mixed_forms(seed, tmp_path):
    rng = random.Random(seed)
    folder, sep = GOLDEN / rng.choice(["index-n2", "index-basis-start", "spikes-square"]), rng.choice(",;\t ")
    states = np.load(folder / "x.npy")
    states[rng.randrange(len(states))] *= rng.choice([1, 1 + 1e-9])
    form = {
        "number": rng.choice([repr, DIGITS, float.hex, '"{!r}"'.format] + [comma] * (sep != ",")),
        "names": rng.choice([None, "x{}".format, r_name]),
        "index": rng.choice([None, str, from_one]),
        "corner": '""',
        "above": rng.choice(["", "\ufeff"])
        + rng.choice(["", "My run\n", "# a, b; c\n", "\n\n", "Trial 2, final\n\n"]),
        "end": rng.choice(["\n", "\r\n", "\r"]),
    }
    text = table(states, sep, **form)
    report = verify_text(folder, rng.choice([text, text.rstrip()]), tmp_path, "--no-diagnosis")
    assert report == verify_array(folder, states, tmp_path, "--no-diagnosis")


def test_an_overlap_among_other_columns(tmp_path):
    m = np.load(FOLDER / "overlap.npy").tolist()
    text = ",loss,step,overlap,tag\n" + "".join(f"{k},0.5,{t},{m[t]!r},a\n" for k, t in enumerate([0, 3, 4, 9, 16]))
    report = verify_text(FOLDER, text, tmp_path)
    assert (report["verdict"], report["evidence"]) == ("pass", "envelope")


@pytest.mark.parametrize("number", ["{:.9g}".format, lambda v: str(np.float32(v)), "{:.18e}".format])
def test_float_as_text(number, tmp_path):
    states = STATES.astype("f4")
    report = verify_text(FOLDER, table(states, number=number), tmp_path, "--precision", "float")
    assert report == verify_array(FOLDER, states, tmp_path)


def test_quad_as_text(tmp_path):
    text = "".join(" ".join(mp.nstr(v, 36) for v in row) + "\n" for row in stored(FOLDER))
    assert verify_text(FOLDER, text, tmp_path, "--precision", "quad") == verify(FOLDER, FOLDER)


@pytest.mark.parametrize(
    "form, precision",
    [("{:.6f}", "float"), ("{:.7g}", "float"), ("{:.9g}", "double"), ("{:.15g}", "double"), ("{!r}", "quad")],
)
def test_few_digits_pass_and_are_named(form, precision, tmp_path):
    (tmp_path / "log.csv").write_text(table(STATES, number=form.format))
    report = verify(FOLDER, tmp_path / "log.csv", "--precision", precision)
    assert report["verdict"] == "pass" and "digits" in report["reason"]


@pytest.mark.parametrize("name", ["index-n3", "index-n1031", "index-small-step", "spikes-order3"])
@pytest.mark.parametrize(
    "form, precision", [("{:.16g}", "double"), ("{:.16f}", "double"), ("{:.8g}", "float"), ("{:.8f}", "float")]
)
def test_printing_never_fails_a_right_run(form, precision, name, tmp_path):
    (tmp_path / "log.csv").write_text(table(np.load(GOLDEN / name / "x.npy"), number=form.format))
    done = sgdref("verify", GOLDEN / name, tmp_path / "log.csv", "--precision", precision)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("word", ["nan", "NaN", "-nan", "inf", "-Inf"])
@pytest.mark.parametrize("row", [0, 5])
def test_not_finite_fails_at_its_step(word, row, tmp_path):
    rows = table(STATES).splitlines()
    rows[row] = ",".join([word] * 3)
    assert verify_text(FOLDER, "\n".join(rows), tmp_path)["first_bad_step"] == row


@pytest.mark.parametrize("row", ["0.1,0.2", "0.1,0.2,0.3,0.4", "0.1,oops,0.3", "0.1,0.2x,0.3"])
def test_a_bad_row_is_named(row, tmp_path):
    rows = table(STATES).splitlines()
    rows[6] = row
    (tmp_path / "log.csv").write_text("\n".join(rows))
    refused(sgdref("verify", FOLDER, tmp_path / "log.csv"), "line 7", ":7")


@pytest.mark.parametrize("cell", ["n/a", "#DIV/0!", "0.2x"])
def test_a_bad_first_row_is_not_taken_for_a_header(cell, tmp_path):
    rows = table(STATES, names="x{}".format).splitlines()
    rows[1] = f"0.1,{cell},0.3"
    (tmp_path / "log.csv").write_text("\n".join(rows))
    refused(sgdref("verify", FOLDER, tmp_path / "log.csv"), "line 2", ":2")


def test_damaged_text_never_crashes(tmp_path):
    rng = random.Random(0)
    for _ in range(60):
        data = bytearray(table(STATES, **rng.choice(list(WRITERS.values()))).encode())
        for _ in range(rng.randint(1, 4)):
            place = rng.randrange(len(data))
            data[place : place + rng.randint(0, 30)] = rng.choice(
                [b"", b'"', b"\0", b"\xff", b";", b"\n", b"e99999"]
            )
        (tmp_path / "log.csv").write_bytes(data)
        assert sgdref("verify", FOLDER, tmp_path / "log.csv", "--json").returncode in (0, 1, 2, 3), data


def test_numbered_columns_in_any_order_inside_a_fence(tmp_path):
    x = np.load(GOLDEN / "pca/x.npy")
    order = sorted(range(x.shape[1]), key=str)
    rows = [[f"x{j}" for j in order], *(map(repr, row) for row in x[:, order].tolist())]
    (tmp_path / "log.csv").write_text("\n".join(["```csv", *map(",".join, rows), "```"]))
    assert verify(GOLDEN / "pca", tmp_path / "log.csv") == verify(GOLDEN / "pca", GOLDEN / "pca/x.npy")


@pytest.mark.parametrize("first", ["0,n/a", "#DIV/0!,0.5"])
def test_a_damaged_first_row_with_a_step_column(first, tmp_path):
    rows = [f"{t},{m!r}" for t, m in enumerate(np.load(GOLDEN / "pca/overlap.npy").tolist())]
    (tmp_path / "log.csv").write_text("\n".join(["step,overlap", first, *rows[1:]]))
    refused(sgdref("verify", GOLDEN / "pca", tmp_path / "log.csv"), "line 2")


@pytest.mark.parametrize("sep", [",", ";", "\t"])
def test_a_run_that_ends_in_empty_cells_fails_where_they_begin(sep, tmp_path):
    states = STATES.copy()
    states[10:] = np.nan
    text = table(states, sep, lambda v: "" if np.isnan(v) else repr(v), names="x{}".format, index=str)
    (tmp_path / "log.csv").write_text(text)
    assert verify(FOLDER, tmp_path / "log.csv")["first_bad_step"] == 10


def test_a_run_that_ends_in_error_cells_names_the_first(tmp_path):
    states = STATES.copy()
    states[10:] = np.nan
    text = table(states, ",", lambda v: "#NUM!" if np.isnan(v) else repr(v), names="x{}".format, index=str)
    (tmp_path / "log.csv").write_text(text)
    refused(sgdref("verify", FOLDER, tmp_path / "log.csv"), "line 12, column 2")


def test_a_start_in_full_does_not_hide_short_rows(tmp_path):
    folder = GOLDEN / "index-tanh"
    states = np.load(folder / "x.npy")
    (tmp_path / "log.csv").write_text(table(states[:1]) + table(states[1:], number="{:.14g}".format))
    report = verify(folder, tmp_path / "log.csv")
    assert report["verdict"] == "pass" and "14 significant digits" in report["reason"]


def test_rows_printed_as_lists(tmp_path):
    text = "".join(f"{row}\n" for row in STATES.tolist())
    assert verify_text(FOLDER, text, tmp_path) == verify_array(FOLDER, STATES, tmp_path)


@pytest.mark.parametrize("header", ["step,t,m", "t,Step,m", "iteration,t,m", "_step,step,m"])
def test_the_clearest_name_gives_the_steps(header, tmp_path):
    m, other = np.load(FOLDER / "overlap.npy").tolist(), header.startswith(("t", "_"))
    rows = (f"{t / 3},{t},{m[t]!r}\n" if other else f"{t},{t / 3},{m[t]!r}\n" for t in range(0, 17, 2))
    assert verify_text(FOLDER, header + "\n" + "".join(rows), tmp_path)["verdict"] == "pass"


@pytest.mark.parametrize(
    "text, cause",
    [
        ('step,m\n0,0.123456\n"1,000",0.234567\n"2,000",0.345678\n', "line 3, column 1: '1,000'"),
        ("step;m\n0;0,123456\n1.000;0,234567\n2.000;0,345678\n", "line 3, column 1: '1.000'"),
        ("step,m\n0,0.1\n8,0.2\n8,0.2\n", "the step 8 follows the step 8"),
        ("step,m,Step\n0,0.1,0\n8,0.2,9\n", "two columns named 'step'"),
    ],
)
def test_unclear_steps_are_refused(text, cause, tmp_path):
    (tmp_path / "log.csv").write_text(text)
    refused(sgdref("verify", FOLDER, tmp_path / "log.csv"), cause)


def test_a_spreadsheet_prints_its_tiny_numbers_with_fewer_digits(tmp_path):
    def general(v):
        return f"{v:.2E}" if abs(v) < 1e-4 else f"{v:.9f}".rstrip("0")

    folder = GOLDEN / "index-n1031"
    states = np.load(folder / "x.npy")
    assert (abs(states) < 1e-4).any()
    assert verify_text(folder, table(states, number=general), tmp_path)["verdict"] == "pass"
    states[3, 5] += 1e-5
    assert verify_text(folder, table(states, number=general), tmp_path, "--no-diagnosis")["first_bad_step"] == 3


@pytest.mark.parametrize("corner", ["step", "Unnamed: 0", "index"])
def test_numbered_columns_beside_a_named_one(corner, tmp_path):
    text = table(STATES, names=str, index=str, corner=corner, above="rate,0.01,,\n")
    assert verify_text(FOLDER, text, tmp_path) == verify_array(FOLDER, STATES, tmp_path)


@pytest.mark.parametrize(
    "text, cause",
    [
        (table(STATES, names="abc".__getitem__), "'a', 'b', 'c' in its header, line 1; name a state's columns x0"),
        (table(np.load(FOLDER / "overlap.npy"), above="train loss\n"), "'train loss' in its header, line 1"),
        (table(np.load(FOLDER / "overlap.npy")[1:], names=str), "line 1: may be pandas' header or a row"),
        (table(STATES[1:], above="x0,x1,x2\n#NUM!,#NUM!,#NUM!\n"), "line 2, column 1: '#NUM!'"),
        (table(np.load(FOLDER / "overlap.npy"), above="m\nabout "), "line 2: has 2 columns"),
    ],
    ids=["letters", "two words", "0 and no start", "error values", "a word in the first row"],
)
def test_a_doubtful_first_line_is_refused(text, cause, tmp_path):
    (tmp_path / "log.csv").write_text(text)
    refused(sgdref("verify", FOLDER, tmp_path / "log.csv"), cause)


def test_a_separator_ends_each_line_under_numbered_columns(tmp_path):
    text = table(STATES, names=str, end=",\n")
    assert verify_text(FOLDER, text, tmp_path) == verify_array(FOLDER, STATES, tmp_path)
