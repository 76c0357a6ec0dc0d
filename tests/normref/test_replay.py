"""A replayed call gives the same bits as the long way, and sees what has changed since its recording."""

import copy
import gc
import weakref
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
import torch
from tests.normref import cases
from torch.testing import assert_close

from normref import functional as F
from normref import nn
from normref.dispatch import tapes_for
from normref.kernels.cpu import channels, frames
from normref.kernels.replay import Tape


def with_random_parameters(layer):
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter, generator=torch.Generator().manual_seed(0))
    return layer


MODULES = {
    "BatchNorm": lambda: nn.BatchNorm2d(6, momentum=None, activation="relu6"),
    "BatchNorm in evaluation": lambda: nn.BatchNorm2d(6).eval(),
    "GroupNorm": lambda: nn.GroupNorm(2, 6),
    "InstanceNorm": lambda: nn.InstanceNorm2d(6, track_running_stats=True),
    "LayerNorm": lambda: nn.LayerNorm(5),
    "RMSNorm": lambda: nn.RMSNorm(5),
    "16-bit parameters": lambda: nn.LayerNorm(5).bfloat16(),
    "16-bit buffers": lambda: nn.BatchNorm2d(6).bfloat16(),
    "FrozenBatchNorm": lambda: nn.FrozenBatchNorm(6),
    "GhostBatchNorm": lambda: nn.GhostBatchNorm(6, 2),
    "GlobalResponseNorm": lambda: with_random_parameters(nn.GlobalResponseNorm(5)),
}
modules = pytest.mark.parametrize("name", MODULES)


def step(layer, seed, device="cpu", create_graph=False):
    x, dy = torch.randn(2, 4, 6, 3, 5, generator=torch.Generator().manual_seed(seed)).to(device)
    y = layer(x := x.clone().requires_grad_())
    gradients = torch.autograd.grad(y, [x, *layer.parameters()], dy, create_graph=create_graph)
    return y, gradients, copy.deepcopy(layer.state_dict())


def afresh(*arguments, **options):
    tapes_for.cache_clear()
    return step(*arguments, **options)


def warmed(name):
    layer = MODULES[name]()
    for seed in range(4):
        step(layer, seed)
    return layer


def check_replays(name, device):
    layers = [MODULES[name]().to(device) for _ in range(2)]
    with mock.patch.object(Tape, "play", autospec=True, side_effect=Tape.play) as play:
        replayed = [step(layers[0], seed, device) for seed in range(5)]
    assert play.call_count == 3 + 2  # forward from the third call, and backward from the fourth
    assert_close(replayed, [afresh(layers[1], seed, device) for seed in range(5)], rtol=0, atol=0)


@modules
def test_both_directions_are_replayed_exactly(name):
    check_replays(name, "cpu")


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("lengths", [None, [3, 1, 2, 0], [3, 3, 1, 2]], ids=str)
@pytest.mark.parametrize("kernels", [frames, channels], ids=["frame-wise", "sequence-wise"])
def test_padded_batch_norm_is_replayed_with_other_lengths(kernels, lengths, training):
    def steps(forgetting):
        layer = nn.FrameBatchNorm(30, 2) if kernels is frames else nn.SequenceBatchNorm(30)
        with_random_parameters(layer).train(training)
        layer.register_forward_pre_hook(lambda _, x: (x[0].transpose(1, 2).flatten(2), next(each_order)))
        layer.register_forward_hook(lambda _, __, y: y.unflatten(2, (6, 5)).transpose(1, 2))
        each_order = (lengths and lengths[i:] + lengths[:i] for i in range(6))
        return [(afresh if forgetting else step)(layer, seed, create_graph=seed == 5) for seed in range(6)]

    tapes_for.cache_clear()
    with mock.patch.object(kernels, "backward", side_effect=kernels.backward) as backward:
        replayed = steps(forgetting=False)
    assert backward.call_count == (5 if kernels is channels and training and lengths else 3)
    assert_close(replayed, steps(forgetting=True), rtol=0, atol=0)


def test_a_layer_of_several_operations_replays_them_all():
    layer = nn.ExampleWeightedBatchNorm(6).eval()
    with mock.patch.object(Tape, "play", autospec=True, side_effect=Tape.play) as play:
        tapes_for.cache_clear()
        replayed = [step(layer, seed) for seed in range(5)]
    assert play.call_count == 2 * (3 + 2)
    assert_close(replayed, [afresh(layer, seed) for seed in range(5)], rtol=0, atol=0)


@modules
def test_triton_launches_are_replayed_exactly(name, triton_device):
    check_replays(name, triton_device)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("layer", cases.LAYERS, ids=lambda layer: layer.__name__)
def test_repeated_calls_stay_right_in_every_layout(layer, dtype):
    for seed in range(6):
        for _ in range(4):
            cases.check_against_float64(layer, seed, dtype, "cpu")


def scale_the_buffers(layer):
    for name, buffer in layer.named_buffers():
        setattr(layer, name, buffer * 2 + 1)


CHANGES = {
    "eps": lambda layer: setattr(layer, "eps", 0.5),
    "momentum": lambda layer: setattr(layer, "momentum", 0.7),
    "mode": lambda layer: layer.train(not layer.training),
    "buffers": scale_the_buffers,
    "parameters": lambda layer: [setattr(p, "data", p.data * 3) for p in layer.parameters()],
    "16-bit state": lambda layer: layer.bfloat16(),
}


@modules
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_to_the_layer_is_followed(name, change):
    CHANGES[change](layer := warmed(name))
    twin = copy.deepcopy(layer)
    replayed = [step(layer, seed) for seed in range(4)]
    assert_close(replayed, [afresh(twin, seed) for seed in range(4)], rtol=0, atol=0)


@modules
def test_a_replayed_call_can_be_differentiated_twice(name):
    scale_the_buffers(layer := warmed(name))
    twin = copy.deepcopy(layer)
    assert_close(step(layer, 9, create_graph=True), afresh(twin, 9, create_graph=True), rtol=0, atol=0)


def test_a_setting_in_a_tensor_is_read_at_every_call():
    x, eps = torch.randn(3, 8), torch.tensor(0.1)
    for _ in range(4):
        eps *= 2
        assert_close(F.layer_norm(x, (8,), eps=eps), torch.layer_norm(x, (8,), eps=eps.item()))


def test_one_tensor_may_be_given_twice():
    x, weight, bias = torch.randn(3, 8), torch.randn(8), torch.randn(8)
    for second in [weight] * 3 + [bias] * 3 + [weight]:
        assert_close(F.layer_norm(x, (8,), weight, second), torch.layer_norm(x, (8,), weight, second))


def test_a_tape_is_not_for_calls_under_another_autocast():
    fits = Tape([x := torch.ones(2)]).fits
    with torch.autocast("cpu"):
        assert not fits(x)
    assert fits(x)


@pytest.mark.parametrize("left", [0, 4])
@pytest.mark.parametrize("name", ["LayerNorm", "16-bit parameters", "BatchNorm", "GlobalResponseNorm"])
def test_freed_memory_is_still_refused(name, left):
    layer = warmed(name)
    before = copy.deepcopy(dict(layer.named_buffers()))
    layer.weight.untyped_storage().resize_(left)
    with pytest.raises(RuntimeError, match="resized, replaced or freed"):
        step(layer, 0)
    assert_close(dict(layer.named_buffers()), before, rtol=0, atol=0)


def test_a_tape_made_without_gradients_gives_them_later():
    """The first copies its input, and the second adds a residual of another dtype outside the kernel."""
    x, residual = torch.randn(8, 3, requires_grad=True), torch.randn(3, 8, dtype=torch.bfloat16)
    calls = {
        lambda: F.rms_norm(x.T, (8,), eps=0.1): lambda: torch.rms_norm(x.T, (8,), eps=0.1),
        lambda: F.add_rms_norm(x.T, residual, None, 0.1)[0]: lambda: torch.rms_norm(
            x.T + residual, (8,), eps=0.1
        ),
    }
    for ours, right in calls.items():
        for learning in [False] * 3 + [True] * 4:
            with torch.set_grad_enabled(learning):
                y = ours()
            assert y.requires_grad == learning
            if learning:
                assert_close(*(torch.autograd.grad(each.sin().sum(), x) for each in (y, right())))


def test_statistics_that_learn_get_gradients_after_calls_without():
    x, mean, variance = torch.randn(4, 6), torch.zeros(2, requires_grad=True), torch.ones(2)
    for learning in [False] * 3 + [True]:
        with torch.set_grad_enabled(learning):
            y = F.batch_group_norm(x, 2, 2, eps=0.0, running_mean=mean, running_var=variance, training=False)
    assert_close(torch.autograd.grad(y.sum(), mean)[0], torch.full((2,), -12.0))


def test_threads_share_a_tape():
    layer = warmed("GroupNorm")
    with ThreadPoolExecutor(4) as threads:
        together = list(threads.map(lambda seed: step(layer, seed), range(200)))
    assert_close(together, [step(layer, seed) for seed in range(200)], rtol=0, atol=0)


@modules
def test_autograd_can_still_add_to_a_gradient_in_place(name):
    """As it does at each residual connection, unless something still holds the gradient's storage."""
    layer, x = MODULES[name](), torch.randn(4, 6, 3, 5, requires_grad=True)
    for _ in range(5):
        addresses, branching = [], x.sin()
        summed = layer(branching.cos()) + branching
        for tensor in summed, branching:
            tensor.register_hook(lambda gradient, seen=addresses: seen.append(gradient.data_ptr()))
        summed.sin().sum().backward()
        assert addresses[0] == addresses[1]


@modules
def test_a_tape_keeps_no_tensor_alive(name):
    layer = warmed(name)
    tensors = [weakref.ref(tensor) for tensor in layer.state_dict(keep_vars=True).values()]
    del layer
    gc.collect()
    assert not any(tensor() is not None for tensor in tensors)
