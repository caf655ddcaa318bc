"""Bad formulas, networks, options and rows exit 2 with one message that says what to change."""

import cli
import numpy as np
import pytest
import sgdref

SIZES = {"dimension": 6, "steps": 12, "step_size": 0.01}
SPIKES = {"model": {"kind": "multi-spike", "order": 2, "snrs": [2, 1]}}


def index(activation="tanh", **fields):
    return {"model": {"kind": "single-index", "activation": activation, **fields}}


def network(**fields):
    return {"model": {"kind": "network", "width": 2, "activation": "tanh", "teacher": {}, **fields}}


@pytest.fixture
def refusal(tmp_path):
    """The message for a case, which must have all of the words."""

    def message(case, *words, command="run"):
        done = cli.sgdref(command, cli.write_case(SIZES | case, tmp_path), "--out", tmp_path / "out")
        for word in words:
            cli.refused(done, word)
        assert not (tmp_path / "out").exists()
        return done.stderr

    return message


@pytest.mark.parametrize(
    "marked",
    [
        "s + ⟨here⟩* 2",
        "tanh(s⟨here⟩",
        "s⟨here⟩)",
        "2⟨here⟩s",
        "s^⟨here⟩",
        "s ⟨here⟩% 2",
        "s + ⟨here⟩π",
        "exp(⟨here⟩)",
    ],
)
def test_the_mark_is_at_the_place(marked, refusal):
    message = refusal(index(marked.replace("⟨here⟩", "")), "activation")
    assert marked.replace(" ", "") in message.replace(" ", "")


@pytest.mark.parametrize(
    ("case", "words"),
    [
        (index("tahn(s)"), ["tahn", "mean 'tanh'"]),
        (index("s*sigmod(s)"), ["sigmod", "mean 'sigmoid'"]),
        (index("softpls"), ["mean 'softplus'"]),
        (index(loss="sqared"), ["mean 'squared'"]),
        (index("tanh(x)"), ["'x'"]),
        (index(loss="(s - y)^2"), ["loss", "'s'"]),
        (index(teacher="s +"), ["teacher", "⟨here⟩"]),
        (index("min(s)"), ["⟨here⟩"]),
        (index("tanh(s, 2)"), ["⟨here⟩"]),
        (index(""), ["activation"]),
        (index("1e999*s"), ["1e999"]),
        (index("he33(s)"), ["32"]),
        (index("s" + " " * 1998 + "+s"), ["2000"]),
        (index("(" * 65 + "s" + ")" * 65), ["64"]),
        (index("tanh(" * 300 + "s" + ")" * 300), ["64"]),
        (index("-" * 1900 + "s"), ["64"]),
        (index("s^" * 900 + "s"), ["64"]),
        (index(input_scale=0), ["input_scale"]),
        ({"model": {"kind": "network", "width": 2, "activation": "tanh"}}, ["no 'teacher'"]),
        (network(width=0), ["width"]),
        (network(width=4097), ["4096"]),
        (network(second_layer=[1, 2, 3]), ["second_layer"]),
        (network(bias=[1]), ["bias"]),
        (network(train=["biass"]), ["mean 'bias'"]),
        (network(teacher={"width": 2, "link": "t1*t3"}), ["link", "t3"]),
        (network(teacher={"width": 7}), ["teacher"]),
        (network(width=7, teacher={"width": 2}) | {"space": "stiefel"}, ["width"]),
        ({"model": {"kind": "tensor-tensor", "orders": [1, 2], "snrs": [1, 1], "weights": [1]}}, ["weights"]),
        *(
            (index() | {"update": {key: value}}, [key])
            for key, value in [("reuse", 0), ("clip", 0), ("retract_every", 0), ("norm_epsilon", -1), ("sam", "a")]
        ),
    ],
    ids=lambda value: str(value)[-50:],
)
def test_a_bad_field(case, words, refusal):
    refusal(case, *words)


@pytest.mark.parametrize("text", ["s" + " " * 1997 + "+s", "(" * 60 + "s" + ")" * 60], ids=["long", "deep"])
def test_a_formula_within_the_limits_runs(text):
    sgdref.run(SIZES | index(text))


@pytest.mark.parametrize(
    ("case", "words"),
    [
        (index() | {"update": {"sam": 0.1, "lookahead": 0.1}}, ["sam", "lookahead"]),
        (index() | {"update": {"second_layer_rate": 2}}, ["second_layer_rate", "train"]),
        (index() | {"update": {"norm_epsilon": 1e-8, "retraction": "qr"}}, ["norm_epsilon", "retraction"]),
        (index() | {"update": {"norm_epsilon": 1e-8}, "space": "euclidean"}, ["norm_epsilon", "space"]),
        (index() | {"update": {"retract_every": 2}, "space": "euclidean"}, ["retract_every", "space"]),
        (index() | {"update": {"gradient": "canonical"}, "space": "euclidean"}, ["gradient", "space"]),
        (SPIKES | {"update": {"retraction": "keep-norm"}}, ["keep-norm", "sphere"]),
        (SPIKES | {"update": {"norm_epsilon": 1e-8}}, ["norm_epsilon", "space"]),
        (index() | {"update": {"momentum": 0.5, "retraction": "qr-any-sign"}}, ["momentum", "qr-any-sign"]),
        (index() | {"update": {"retract_every": 2, "retraction": "exp"}}, ["retract_every", "exp"]),
        (index() | {"update": {"retract_every": 2, "retraction": "keep-norm"}}, ["retract_every", "keep-norm"]),
        (SPIKES | {"update": {"reuse": 2}, "dynamics": {"kind": "flow", "samples": 2}}, ["reuse", "dynamics"]),
        (network(teacher={"width": 1, "link": "t1", "activation": "relu"}), ["link", "activation"]),
        ({"model": {"kind": "online-pca", "snr": 1, "snrs": [1, 2]}}, ["'snr'", "'snrs'"]),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, list) else "",
)
def test_options_that_clash_name_each_other(case, words, refusal):
    refusal(case, *words)


@pytest.mark.parametrize("command", ["run", "golden", "verify"])
@pytest.mark.parametrize("text", ["log(s)", "sqrt(s)", "s^0.3"])
def test_an_undefined_formula_names_the_step(text, command, tmp_path):
    folder, samples = tmp_path / "own", np.ones((12, 6))
    folder.mkdir()
    cli.write_case(SIZES | index(text), folder)
    samples[6] = -1
    start = np.eye(6)[0]
    for name, array in {"samples": samples, "labels": np.ones(12), "theta": start, "x": [start]}.items():
        np.save(folder / name, array)
    if command == "verify":
        states = sgdref.run(SIZES | index("identity")).x
        cli.write_case(SIZES | index(text) | {"step_size": 1e-30}, folder)
        np.save(tmp_path / "log.npy", np.broadcast_to(start, states.shape))
        done = cli.sgdref("verify", folder, tmp_path / "log.npy")
        assert done.returncode in (2, 3) and "step 7" in done.stdout + done.stderr, done
    else:
        cli.refused(cli.sgdref(command, folder, "--out", tmp_path / "out"), "step 7")


@pytest.mark.parametrize(
    "rows",
    [
        np.full((16, 2), 32),
        np.full((16, 2), -2),
        np.full((16, 2), 0.5),
        np.zeros((16, 3), int),
        np.zeros((15, 2), int),
    ],
    ids=["past the end", "negative", "fraction", "another batch", "too few"],
)
def test_bad_rows(rows, tmp_path):
    folder = cli.own_folder("option-sam", tmp_path)
    np.save(folder / "rows.npy", rows)
    cli.refused(cli.sgdref("verify", folder, folder / "x.npy"), "rows")


def test_rows_and_reuse_name_each_other():
    with pytest.raises(ValueError, match="rows.*reuse|reuse.*rows"):
        sgdref.run(SIZES | index() | {"update": {"reuse": 2}}, rows=np.zeros((12, 1), int))


def test_python_names_the_missing_or_misshapen_part():
    case = SIZES | network(train=["bias"])
    run = sgdref.run(case)
    for parts in {}, {"bias": run.bias[:-1]}, {"bias": run.bias.T}:
        with pytest.raises(ValueError, match="bias"):
            sgdref.verify(case, run.x, **parts)
    with pytest.raises(ValueError, match="second_layer"):
        sgdref.verify(case, run.x, bias=run.bias, second_layer=run.bias)
    with pytest.raises(ValueError, match="⟨here⟩"):
        sgdref.run(SIZES | index("s +"))
