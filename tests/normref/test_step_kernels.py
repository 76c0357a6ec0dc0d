"""The kernels that go through time, against the step-by-step loop in float64."""

import copy
import random
from unittest import mock

import pytest
import torch
from tests.normref.fences import fenced
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves, tree_map

from normref import backend, nn
from normref.kernels.cpu import cells

MAKERS = {
    "FrameBatchNorm": lambda inputs, _, steps: nn.FrameBatchNorm(inputs, steps, momentum=None),
    "untracked": lambda inputs, _, steps: nn.FrameBatchNorm(
        inputs, steps, affine=False, track_running_stats=False
    ),
    "BatchNormLSTM": nn.BatchNormLSTM,
    "LayerNormLSTM": lambda inputs, units, _: nn.LayerNormLSTM(inputs, units),
    "LayerNormGRU": lambda inputs, units, _: nn.LayerNormGRU(inputs, units),
}
NETWORKS = list(MAKERS)[2:]


def drawn(name, seed):
    draw = random.Random(seed)
    torch.manual_seed(seed)
    samples, steps, inputs, units = map(draw.choice, ([3, 9, 40], [1, 4, 7], [5, 16, 37], [7, 16, 70]))
    module = MAKERS[name](inputs, units, draw.choice([2, 9]))
    for layer in module.modules():
        if hasattr(layer, "eps"):
            layer.eps = draw.uniform(0.05, 0.2)  # a small one magnifies rounding at steps that two rows reach
    for parameter in module.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    lengths = torch.randint(0, steps + 1, (samples,)) if seed % 3 else None
    state = torch.randn(2 if "LSTM" in name else name.count("GRU"), samples, units)
    return module, torch.randn(samples, steps, inputs), lengths, state


def results(module, x, lengths, state, order=1):
    x, state = (tensor.clone().requires_grad_() for tensor in (x, state))
    start = {0: (), 1: (*state,), 2: (tuple(state),)}[len(state)]
    outputs, sources = tree_leaves(module(x, lengths, *start)), [x, state, *module.parameters()]
    for _ in range(order):
        loss = sum((output * torch.linspace(-1, 2, output.shape[-1])).sin().sum() for output in outputs)
        gradients = torch.autograd.grad(loss, sources, create_graph=order > 1, materialize_grads=True)
        found, outputs = [*outputs, *gradients], gradients[:1]
    return found + list(module.buffers())


def assert_like_float64(module, x, lengths, state, order=1):
    exact = copy.deepcopy(module).double()
    for training in (True, True, False):
        ours = results(module.train(training), x, lengths, state, order)
        right = results(exact.train(training), x.double(), lengths, state.double(), order)
        for actual, expected in zip(ours, right, strict=True):
            largest = expected.abs().max().item() if expected.numel() else 0
            assert_close(actual, expected, atol=2e-5 * order**3 * max(1, largest), rtol=0, check_dtype=False)


@pytest.mark.parametrize("name", MAKERS)
def test_outputs_gradients_and_running_statistics(name):
    with fenced(threads=3) as launches:
        for seed in range(12):
            assert_like_float64(*drawn(name, seed))
    family = "cells" if name in NETWORKS else "frames"
    assert {f"{family}.forward_step", f"{family}.backward_step"} <= {kernel for kernel, *_ in launches}


@pytest.mark.parametrize("name", NETWORKS)
def test_a_wide_cell_packs_its_weight_in_each_direction(name):
    torch.manual_seed(0)
    state = torch.randn(2 if "LSTM" in name else 1, 12, 517)
    module, x = MAKERS[name](5, 517, 16), torch.randn(12, 16, 5)
    with mock.patch.object(cells, "packed_product", side_effect=cells.packed_product) as packing:
        assert_like_float64(module, x, None, state)
    assert packing.call_count == 3 * 2


@pytest.mark.parametrize("name", MAKERS)
def test_second_derivatives_leave_the_running_statistics_alone(name):
    for seed in range(4):
        assert_like_float64(*drawn(name, seed), order=2)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize("name", MAKERS)
def test_16_bits_take_the_kernels_and_keep_their_dtype(name, dtype):
    module, x, lengths, state = drawn(name, 1)
    module, x, state = module.to(dtype), x.to(dtype), state.to(dtype)
    for training in [True] * 4 + [False] * 4:
        exact = copy.deepcopy(module).double()
        # The loss is a sine, so both sides must take it of rounded outputs.
        exact.register_forward_hook(lambda _, __, y: tree_map(lambda part: part.to(dtype), y))
        with fenced() as launches:
            results(copy.deepcopy(module).train(training), x, lengths, state)
        assert any(kernel.endswith(".backward_step") for kernel, *_ in launches)
        ours = results(module.train(training), x, lengths, state)
        right = results(exact.train(training), x.double(), lengths, state.double())
        for actual, expected in zip(ours, right, strict=True):
            assert actual.dtype in (dtype, torch.int64)
            error = (actual.double() - expected).norm()
            assert error <= 4 * torch.finfo(dtype).eps * expected.double().norm()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("name", NETWORKS)
def test_autocast_takes_the_kernels_and_gives_the_dtypes_of_the_loop(name, dtype):
    module, x, lengths, _ = drawn(name, 1)
    with torch.autocast("cpu"), fenced() as launches:
        ours = module(x.to(dtype), lengths)
        with backend("formulas"):
            assert_close(ours, module(x.to(dtype), lengths), atol=0.03, rtol=0.03)
    assert "cells.forward_step" in {kernel for kernel, *_ in launches}


@pytest.mark.parametrize("name", NETWORKS)
def test_a_hook_on_a_norm_sees_every_step(name):
    module, x, lengths, _ = drawn(name, 1)
    seen = []
    module.cell.hidden_norm.register_forward_hook(lambda *_: seen.append(1))
    with fenced() as launches:
        module(x, lengths)
    assert "cells.forward_step" not in {kernel for kernel, *_ in launches}
    assert len(seen) == (0 if name == "BatchNormLSTM" else x.shape[1])  # which calls `step`, not the module


@pytest.mark.parametrize("name", NETWORKS)
def test_results_can_be_changed_in_place(name):
    module, x, lengths, _ = drawn(name, 1)
    outputs, *state = tree_leaves(module(x, lengths))
    outputs.mul_(2).sum().backward()
    assert not any(part.detach_().requires_grad for part in state)


def test_a_step_that_is_not_finite_is_not_recorded():
    norm, x = nn.FrameBatchNorm(20, 3), torch.randn(4, 3, 20)
    x[1, 1, 18] = torch.inf
    y = norm(x)
    assert norm.num_batches_tracked.tolist() == [1, 0, 1] and not norm.running_mean[1].any()
    assert y.isnan().nonzero().tolist() == [[row, 1, 18] for row in range(4)]


def test_a_large_mean_costs_no_digits():
    x = torch.randn(6, 3, 20) + 1e6
    assert_close(nn.FrameBatchNorm(20, 3)(x), nn.FrameBatchNorm(20, 3).double()(x.double()).float())
