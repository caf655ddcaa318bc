"""Wrong programs that invite a false explanation, or that only a general edit explains."""

import numpy as np
import pytest
import scipy.linalg
import sgdref
from cli import golden, verify
from own_data import tangent
from small_programs import Network, in_bfloat16

TANH = {"kind": "single-index", "activation": "tanh"}


def ids(verdict, first=False):
    assert verdict.verdict == "fail"
    return [entry["id"] for entry in verdict.diagnosis if not first or entry["explanation"] == 0]


def unit(z):
    return z / np.linalg.norm(z, axis=0)


def states(step, start, *inputs):
    log = [start]
    for rows in zip(*inputs, strict=True):
        log.append(step(log[-1], *rows))
    return np.array(log)


def judged_network(step, dtype="float64", cast=np.asarray, case=(), eta=None, **sizes):
    """step(t, name, p, G) is a parameter's next value, where t counts from 0."""
    net = Network(**sizes)
    log = [{name: p.astype(dtype) for name, p in net.start.items()}]
    log[0]["x"] = unit(log[0]["x"])
    for t, (a, y) in enumerate(zip(net.A.astype(dtype), net.Y, strict=True)):
        G = net.gradient(log[-1], a, y, cast)
        log.append({name: step(t, name, p, G[name]).astype(dtype) for name, p in log[-1].items()})
    arrays = {name: np.array([P[name] for P in log]) for name in log[0]}
    return sgdref.verify(net.case | dict(case), **arrays, samples=net.A, labels=net.Y.ravel(), step_size=eta)


def adam(eta):
    m, v = {}, {}

    def step(t, name, p, G):
        m[name] = 0.9 * m.get(name, 0) + 0.1 * G
        v[name] = 0.999 * v.get(name, 0) + 0.001 * G * G
        return p - eta * m[name] / (1 - 0.9 ** (t + 1)) / (np.sqrt(v[name] / (1 - 0.999 ** (t + 1))) + 1e-8)

    return step


def test_plain_adam_is_not_accused_of_clipping():
    found = ids(judged_network(adam(0.01), "float32", batch=16, T=6))
    assert "optimiser" in found and "clipping" not in found


def test_adam_on_the_sphere_in_float():
    def step(x, t, a, y):
        p = np.tanh(a @ x)
        return unit(optimiser(int(t), "x", x, 2 * ((p - y) * (1 - p * p)) @ a / 100))

    rng, optimiser = np.random.default_rng(0), adam(0.007)
    A, Y = rng.standard_normal((4, 100, 200), "float32"), rng.standard_normal((4, 100), "float32")
    log = states(step, unit(rng.standard_normal(200, "float32")), range(4), A, Y)
    case = {"model": TANH, "dimension": 200, "step_size": 0.007, "update": {"gradient": "euclidean", "batch": 100}}
    assert ids(sgdref.verify(case, log, samples=A, labels=Y), first=True) == ["optimiser"]


def test_dampening():
    M = {}

    def step(t, name, p, G):
        M[name] = 0.9 * M[name] + 0.9 * G if t else G
        return p - 0.01 * M[name]

    verdict = judged_network(step, momentum=0.9)
    assert ids(verdict, first=True) == ["momentum"] and "dampening" in verdict.text


def test_a_step_size_inside_the_buffer():
    eta, M = np.where(np.arange(40) < 20, 0.01, 0.001), {}

    def step(t, name, p, G):
        M[name] = 0.9 * M.get(name, 0) + eta[t] * G
        return p - M[name]

    assert ids(judged_network(step, eta=eta, momentum=0.9), first=True) == ["stage-order"]


def test_no_decay_on_the_bias():
    verdict = judged_network(
        lambda t, name, p, G: p - 0.01 * (G + 0.05 * p * (name != "bias")), "float32", T=6, weight_decay=0.05
    )
    assert ids(verdict, first=True) == ["weight-decay"]
    assert [place["parameter"] for place in verdict["place"] if place["first_step"]] == ["bias"]


def test_a_schedule_that_comes_late():
    eta = 0.01 * 0.5 ** (np.arange(40) // 10)
    verdict = judged_network(lambda t, name, p, G: p - eta[t if t < 15 else t - 5] * G, eta=eta)
    assert set(ids(verdict)) <= {"schedule", "step-varies"} and verdict.diagnosis


def test_autocast_that_is_not_declared():
    verdict = judged_network(lambda t, name, p, G: p - 0.01 * G, "float32", in_bfloat16, batch=16, T=6)
    assert ids(verdict) == ["lower-precision"] and verdict.passes_with == ["--precision", "amp-bfloat16"]


def test_a_long_step_of_the_first_layer_is_not_only_called_a_decay():
    """On spheres, a step that is four times too long is the same map as some decay."""
    verdict = judged_network(
        lambda t, name, p, G: unit(p - 0.04 * G) if name == "x" else p - 0.01 * G,
        case={"space": "sphere"},
        gradient="euclidean",
    )
    assert set(ids(verdict)) - {"weight-decay"}


def test_a_mistake_in_the_bias_is_not_put_in_x():
    def step(t, name, p, G):
        new = p - 0.01 * (np.sin(G) + G * G if name == "bias" else G)
        new.flat[3] = np.nextafter(new.flat[3], 9)  # which is within its bound
        return new

    verdict = judged_network(step, T=3, batch=1)
    assert [place["parameter"] for place in verdict["place"] if place["first_step"]] == ["bias"]
    assert not [line for line in verdict["observed"] if "stands out" in line and "bias" not in line]


def test_one_wrong_weight_of_a_tensor_is_one_edit():
    def step(x, noise):
        cubic = sum(np.einsum(slots, Y3, x, x) for slots in ("ijk,j,k", "jik,j,k", "jki,j,k"))
        return unit(x + 0.02 * (0.25 * (Y2 + Y2.T) @ x + 0.235 * cubic) + np.sqrt(0.02 / 6) * noise)

    rng = np.random.default_rng(0)
    Y2, Y3, noise = rng.standard_normal((6, 6)), rng.standard_normal((6, 6, 6)), rng.standard_normal((20, 6))
    model = {"kind": "tensor-tensor", "orders": [2, 3], "snrs": [1, 1], "weights": [0.25, 0.5]}
    case = {"model": model, "dimension": 6, "steps": 20, "step_size": 0.01, "update": {"gradient": "euclidean"}}
    case["dynamics"] = {"kind": "langevin", "samples": 1, "beta": 6}
    verdict = sgdref.verify(case, states(step, np.eye(6)[0], noise), samples=[Y2], samples_2=[Y3], noise=noise)
    assert ids(verdict, first=True) == ["loss"] and "0.235" in verdict.text


def test_geodesics_in_double_are_not_blamed_on_a_precision():
    def step(X, Y):
        U = 0.005 * tangent(X, (Y + Y.T) @ X * [2, 1])
        return scipy.linalg.expm(U @ X.T - X @ U.T) @ X @ scipy.linalg.expm(-X.T @ U)

    Y = np.random.default_rng(0).standard_normal((20, 8, 8))
    case = {"model": {"kind": "multi-spike", "order": 2, "snrs": [2, 1]}, "dimension": 8, "step_size": 0.005}
    assert "lower-precision" not in ids(sgdref.verify(case, states(step, np.eye(8)[:, :2], Y), samples=Y))


def test_half_precision_as_text_is_not_blamed_on_a_decay(tmp_path):
    def step(x, a, y):
        s = a @ x
        return unit(x - 0.02 / 16 * tangent(x, 4 * (s * s - y) * s * a))

    case = {"model": {"kind": "single-index", "activation": "square", "noise": 0.5}, "dimension": 16, "steps": 60}
    folder = golden(case | {"delta": 0.02, "seed": 1, "start": {"overlap": 0.25}}, tmp_path)
    x, A, Y = (np.load(folder / f"{name}.npy").astype("float16") for name in ("x", "samples", "labels"))
    rows = [[f"x{i}" for i in range(16)], *states(step, x[0], A, Y)]
    (tmp_path / "log.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    report = verify(folder, tmp_path / "log.csv")
    assert report["verdict"] == "fail" and "weight-decay" not in [entry["id"] for entry in report["diagnosis"]]


@pytest.mark.parametrize(("factor", "precision"), [(2, "double"), (4, "bfloat16+float")])
def test_a_longer_step_gets_no_false_sentence(factor, precision):
    rng, cast = np.random.default_rng(0), np.asarray if precision == "double" else in_bfloat16
    A = cast(rng.standard_normal((37, 128)))
    Y = cast(A @ unit(rng.standard_normal(128)))
    start = cast(unit(rng.standard_normal(128)))
    log = states(lambda x, a, y: cast(x - factor * 2.0**-8 * (a @ x - y) * a), start, A, Y)
    case = {"model": TANH | {"activation": "identity"}, "space": "euclidean", "dimension": 128}
    verdict = sgdref.verify(case | {"step_size": 2.0**-9}, log, samples=A, labels=Y, precision=precision)
    assert "step-scale" in ids(verdict)
    assert "has the length of ours" not in verdict.text and "lacks the case's ½" not in verdict.text


def test_the_slope_of_another_activation():
    def step(X, a, y):
        s = a @ X
        return X - 0.05 * (np.maximum(s, 0).sum() - y) * np.outer(a, np.sqrt(2 / np.pi) * np.exp(-s * s / 2))

    rng = np.random.default_rng(0)
    A, Y = rng.standard_normal((20, 10)), rng.standard_normal(20)
    model = {"kind": "network", "width": 2, "activation": "relu", "loss": "half-squared", "second_layer": 1}
    case = {"model": model, "space": "euclidean", "dimension": 10, "step_size": 0.05}
    log = states(step, rng.standard_normal((10, 2)) / 3, A, Y)
    assert ids(sgdref.verify(case, log, samples=A, labels=Y), first=True) == ["derivative"]


def test_the_textbook_rule_of_oja_under_the_rule_that_normalises():
    A = np.random.default_rng(1).standard_normal((60, 24))
    log = states(lambda x, a: x + 0.01 * (a @ x) * (a - (a @ x) * x), np.full(24, 24**-0.5), A)
    case = {"model": {"kind": "online-pca", "snr": 1}, "dimension": 24, "step_size": 0.005}
    assert "no-normalisation" in ids(sgdref.verify(case | {"update": {"gradient": "euclidean"}}, log, samples=A))


def test_the_law_names_a_missing_projection():
    def step(X, _):
        A = rng.standard_normal((181, 32, 10))
        s, y = (A * X).sum(1), A[:, 0] ** 3 - A[:, 0]
        return unit(X + 0.05 * ((y * (3 * s * s - 3))[:, None] * A).mean(0))

    rng = np.random.default_rng(0)
    model = TANH | {"activation": "he3", "teacher": {"polynomial": [0, -1, 0, 1]}, "loss": "correlation"}
    case = {"model": model, "dimension": 32, "steps": 100, "step_size": 0.05, "update": {"batch": 181}}
    m = states(step, np.full((32, 10), 32**-0.5), range(100))[:, 0]
    assert ids(sgdref.verify(case, m, law=True), first=True) == ["no-projection"]


def test_overlaps_of_another_generator_without_their_start():
    case = {"model": TANH, "dimension": 64, "steps": 200, "delta": 0.5}
    assert "--law" in sgdref.verify(case, sgdref.run(case | {"seed": 99}).overlap[1:]).text
