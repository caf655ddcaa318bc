"""`sgdref.watch` around real PyTorch loops."""

import copy
import json
import os
import subprocess
import sys
from contextlib import suppress

import pytest
import sgdref
import torch
from scripts import RIGHT, WRONG, Script
from torch import nn
from torch.nn import functional as F


def squared(net, a, y):
    return F.mse_loss(net(a), y)


def small(count=6):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(5, 7), nn.Tanh(), nn.Linear(7, 2)), [
        (torch.randn(4, 5), torch.randn(4, 2)) for _ in range(count)
    ]


def step(net, optimiser, batch, loss=squared):
    optimiser.zero_grad()
    loss(net, *batch).backward()
    optimiser.step()


def watched(net, optimiser, batches, loss=squared, after=lambda: None, **options):
    with sgdref.watch(net, optimiser, loss, **options) as watch:
        for batch in watch(batches):
            step(net, optimiser, batch, loss)
            after()
    return watch


def hooks_of(net, optimiser):
    tables = [m._forward_pre_hooks for m in net.modules()] + [
        p._post_accumulate_grad_hooks for p in net.parameters()
    ]
    return [
        table
        for table in [*tables, optimiser._optimizer_step_pre_hooks, optimiser._optimizer_step_post_hooks]
        if table
    ]


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_script_passes_and_is_not_changed_by_one_bit(name):
    alone = Script(**RIGHT[name])
    alone.loop(alone.batches)
    generator = torch.get_rng_state()
    script = Script(**RIGHT[name])
    with script.watch() as watch:
        script.loop(watch(script.batches))
    assert all(map(torch.equal, script.net.parameters(), alone.net.parameters()))
    assert torch.equal(torch.get_rng_state(), generator) and not hooks_of(script.net, script.optimiser)
    assert watch.verdict["precision"] == ("amp-half" if script.scaler else "float")
    assert (watch.verdict["steps_judged"] < 24 // script.accumulate) == script.scaler


@pytest.mark.parametrize("mistake", WRONG)
def test_a_wrong_twin_fails_in_the_part_that_is_wrong(mistake):
    name, part = WRONG[mistake]
    script = Script(mistake, **RIGHT[name])
    with pytest.raises(AssertionError, match="FAIL") as raised, script.watch() as watch:
        script.loop(watch(script.batches))
    assert watch.verdict["failure"]["part"] == part
    assert ("is not in the optimiser" in str(raised.value)) == (mistake == "a parameter left out")


OPTIMISERS = {
    "sgd": lambda p: torch.optim.SGD(p, 0.05),
    "nesterov": lambda p: torch.optim.SGD(p, 0.05, momentum=0.9, nesterov=True, weight_decay=0.1, foreach=True),
    "amsgrad": lambda p: torch.optim.Adam(p, torch.tensor(0.01), amsgrad=True, foreach=False),
    "fused": lambda p: torch.optim.AdamW(p, 0.01, fused=True),
    "rmsprop": lambda p: torch.optim.RMSprop(p, 0.01, centered=True, momentum=0.5),
    "adagrad": lambda p: torch.optim.Adagrad(p, 0.05, initial_accumulator_value=0.1),
}


@pytest.mark.parametrize("name", OPTIMISERS)
def test_an_optimiser_is_read_and_a_second_block_goes_on_from_its_state(name):
    net, batches = small()
    optimiser = OPTIMISERS[name](net.parameters())
    assert watched(net, optimiser, batches).verdict["steps_judged"] == 6
    watched(net, optimiser, batches)


@pytest.mark.parametrize("kind", [torch.optim.AdamW, torch.optim.SGD])
def test_groups_under_a_scheduler_that_changes_rates_and_momenta(kind):
    net, batches = small(10)
    optimiser = kind([{"params": net[0].parameters()}, {"params": net[2].parameters(), "weight_decay": 0.3}])
    watched(net, optimiser, batches, after=torch.optim.lr_scheduler.OneCycleLR(optimiser, [0.01, 0.05], 11).step)


def test_a_warm_up_from_zero_in_double():
    net, batches = small()
    optimiser = torch.optim.Adam(net.double().parameters(), 0.01)
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda t: t / 7)
    watch = watched(net, optimiser, [(a.double(), y.double()) for a, y in batches], after=scheduler.step)
    assert watch.verdict["smallest_gradient_error"] < 1e-12


def test_a_short_batch_is_judged_unless_the_loss_is_traced_for_one_size():
    net, batches = small()
    batches[3] = tuple(part[:3] for part in batches[3])
    optimiser = torch.optim.Adam(net.parameters())
    assert 4 in watched(net, optimiser, batches).case["listed_steps"]
    one_size = watched(net, optimiser, batches, lambda net, a, y: F.cross_entropy(net(a), y.softmax(1)))
    assert one_size.case["listed_steps"] == [7, 8, 9, 11, 12]


def test_frozen_and_unused_weights_are_constants():
    net, batches = small()
    net[0].requires_grad_(False)
    net.unused = nn.Parameter(torch.ones(3))
    optimiser = torch.optim.AdamW(net.parameters(), 0.01)
    assert list(watched(net, optimiser, batches).case["model"]["parameters"]) == ["p2_weight", "p2_bias"]
    with pytest.raises(ValueError, match="has changed"):
        watched(net, optimiser, batches, after=lambda: net[0].bias.add_(1))


def test_a_change_of_the_weights_after_the_step_fails():
    net, batches = small()
    with pytest.raises(AssertionError, match="p2_bias"):
        watched(net, torch.optim.Adam(net.parameters()), batches, after=lambda: net[2].bias.data.mul_(0.99))


@pytest.mark.parametrize("fused", [False, True])
def test_a_loss_scaler_that_skips_steps(fused):
    net, batches = small(12)
    optimiser, scaler = torch.optim.Adam(net.parameters(), 0.01, fused=fused), torch.amp.GradScaler("cpu", 2.0**22)
    with sgdref.watch(net, optimiser, squared) as watch:
        for batch in watch(batches):
            with torch.autocast("cpu", torch.float16):
                loss = squared(net, *batch)
            scaler.scale(loss).backward()
            scaler.step(optimiser)
            scaler.update()
            optimiser.zero_grad()
    assert 0 < watch.verdict["steps_judged"] == optimiser.state[net[0].bias]["step"] < 12


def test_a_closure_a_dict_a_continue_and_a_break():
    net, batches = small(10)
    optimiser = torch.optim.SGD(net.parameters(), 0.1, momentum=0.5)
    with sgdref.watch(net, optimiser, squared) as watch:
        for k, batch in enumerate(watch({"y": y, "a": a} for a, y in batches)):
            if k == 2:
                continue
            optimiser.zero_grad()
            optimiser.step(lambda batch=batch: squared(net, **batch).backward())
            if k == 6:
                break
    assert watch.verdict["steps_judged"] == 6


def test_a_rule_for_an_optimiser_of_ones_own():
    class Signs(torch.optim.Optimizer):
        def step(self):
            for p in self.param_groups[0]["params"]:
                p.data -= self.param_groups[0]["lr"] * p.grad.sign()

    net, batches = small()
    optimiser = Signs(net.parameters(), {"lr": 0.01})
    watched(net, optimiser, batches, update={"rule": "x = x - eta*sign(g)"})
    with pytest.raises(ValueError, match="Signs is not known"):
        watched(net, optimiser, batches)


@pytest.mark.parametrize("kind", ["RiemannianSGD", "RiemannianAdam"])
@pytest.mark.parametrize("manifold", ["Sphere", "EuclideanStiefel", "CanonicalStiefel"])
def test_geoopt(kind, manifold):
    import geoopt

    net, batches = small()
    space = getattr(geoopt, manifold)()
    net[0].weight = geoopt.ManifoldParameter(space.projx(net[0].weight.detach()), manifold=space)
    watched(net, getattr(geoopt.optim, kind)(net.parameters(), 0.05), batches)


def test_a_long_loop_is_judged_on_a_bounded_sample_that_reaches_its_end():
    net, batches = small(1)
    optimiser = torch.optim.Adam(net.parameters(), 1e-3)
    a, y = torch.randn(2000, 4, 5), torch.randn(2000, 4, 2)
    steps = watched(net, optimiser, zip(a, y, strict=True)).case["listed_steps"]
    assert len(steps) <= 32 and steps[:8] == list(range(1, 9)) and steps[-1] > 1800
    with pytest.raises(AssertionError), sgdref.watch(net, optimiser, squared) as watch:
        for k, batch in enumerate(watch(zip(a, y, strict=True))):
            step(net, optimiser, batch, squared if k < 1500 else lambda *given: 1.01 * squared(*given))
    assert 3500 < watch.verdict.first_bad_step < 3700


def test_the_users_own_exception_goes_through():
    net, batches = small()
    optimiser = torch.optim.Adam(net.parameters())
    with pytest.raises(KeyError, match="mine"), sgdref.watch(net, optimiser, squared) as watch:
        for _ in watch(batches):
            raise KeyError("mine")
    assert not hooks_of(net, optimiser)
    copy.deepcopy(net)


def test_a_loop_that_does_not_use_the_watch_or_never_steps_is_no_pass():
    net, batches = small()
    optimiser = torch.optim.Adam(net.parameters())
    with pytest.raises(ValueError, match="no step was taken"), sgdref.watch(net, optimiser, squared):
        step(net, optimiser, batches[0])
    with pytest.raises(AssertionError, match="took no step"), sgdref.watch(net, optimiser, squared) as watch:
        for batch in watch(batches):
            squared(net, *batch).backward()


@pytest.mark.parametrize("mistake", ["", "clipped before unscaling"])
def test_the_command_judges_a_saved_folder_in_the_same_way(mistake, tmp_path):
    script = Script(mistake, scaler=True)
    with suppress(AssertionError), script.watch() as watch:
        script.loop(watch(script.batches))
    watch.save(tmp_path / "saved")
    command = [os.environ["SGDREF"]] if "SGDREF" in os.environ else [sys.executable, "-m", "sgdref"]
    done = subprocess.run([*command, "verify", tmp_path / "saved", "--json"], capture_output=True)
    assert json.loads(done.stdout) == watch.verdict.json and done.returncode == bool(mistake)
    with pytest.raises(ValueError, match="nothing is overwritten"):
        watch.save(tmp_path / "saved")


def test_a_loop_that_stalls_under_a_loss_scaler_is_no_pass():
    net, batches = small(12)
    optimiser, scaler = torch.optim.Adam(net.parameters(), 0.01), torch.amp.GradScaler("cpu")
    with (
        pytest.raises(ValueError, match="last 9 steps were skipped"),
        sgdref.watch(net, optimiser, squared) as watch,
    ):
        for k, batch in enumerate(watch(batches)):
            optimiser.zero_grad()
            scaler.scale(squared(net, *batch) * (1 if k < 3 else torch.nan)).backward()
            scaler.step(optimiser)
            scaler.update()
    assert watch.skipped == 9


@pytest.mark.parametrize("before_forward", [False, True])
def test_a_loop_that_draws_ahead_is_refused_and_not_failed(before_forward):
    net, batches = small()
    optimiser = torch.optim.Adam(net.parameters())
    with pytest.raises(ValueError, match="draws its next batch"), sgdref.watch(net, optimiser, squared) as watch:
        loader = watch(batches)
        batch = next(loader)
        loss = None if before_forward else squared(net, *batch)
        next(loader)
        (squared(net, *batch) if before_forward else loss).backward()
        optimiser.step()


@pytest.mark.parametrize("kind", [float, torch.tensor])
def test_a_number_that_changes_in_the_loss_is_refused_and_not_failed(kind):
    net, batches = small()
    weight = [kind(0.1)]

    def loss(net, a, y):
        return squared(net, a, y) + weight[0] * net[0].weight.square().sum()

    with pytest.raises(ValueError, match="has changed"):
        watched(net, torch.optim.Adam(net.parameters()), batches, loss, lambda: weight.insert(0, weight[0] * 0.9))


@pytest.mark.parametrize("tail", ["dropped", "carried on", "forgotten"])
def test_accumulation_over_epochs_that_leave_a_batch(tail):
    net, batches = small(7)
    optimiser, count = torch.optim.Adam(net.parameters()), 0
    with suppress(AssertionError), sgdref.watch(net, optimiser, squared, accumulate=3) as watch:
        for _ in range(3):
            count = count if tail == "carried on" else 0
            if tail == "dropped":
                optimiser.zero_grad()
            assert len(watch(batches)) == 7
            for batch in watch(batches):
                (squared(net, *batch) / 3).backward()
                if (count := count + 1) % 3 == 0:
                    optimiser.step()
                    optimiser.zero_grad()
    assert watch.verdict.first_bad_step == (3 if tail == "forgotten" else None)
    assert tail == "forgotten" or watch.verdict["steps_judged"] == (6 if tail == "dropped" else 7)


def test_a_bias_before_batch_norm_need_not_move():
    _, batches = small()
    net = nn.Sequential(nn.Linear(5, 7), nn.BatchNorm1d(7), nn.Tanh(), nn.Linear(7, 2))
    with sgdref.watch(net, optimiser := torch.optim.SGD(net.parameters(), 0.05), squared) as watch:
        for batch in watch(batches):
            step(net, optimiser, batch)
        net.eval()
    assert watch.verdict and not net[1].training


def test_distances_of_points_from_themselves():
    def loss(net, a, y):
        return ((net(a)[:, None] - net(a)).norm(dim=-1) - (y[:, None] - y).norm(dim=-1)).square().mean()

    net, batches = small()
    assert watched(net, torch.optim.SGD(net.parameters(), 0.05), batches, loss).verdict
