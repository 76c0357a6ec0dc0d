"""Inputs that have broken normalization layers elsewhere, with their right values."""

import pytest
import torch
from tests.normref.cases import assert_near
from torch.func import jacfwd, jacrev
from torch.utils.checkpoint import checkpoint

from normref import formulas, nn
from normref import functional as F

RAMP = [-1.3416, -0.4472, 0.4472, 1.3416]


def near(actual, expected, tolerance=1e-4):
    expected = torch.tensor(expected, dtype=torch.float64).reshape(-1).expand(actual.numel())
    torch.testing.assert_close(actual.double().cpu().reshape(-1), expected, atol=tolerance, rtol=0)


def twice(x):
    """(1, L) as two equal channels, stored channels-last."""
    return torch.stack([x, x], -1).mT


# Each standardizes a vector, by another layer and layout.
STANDARDIZERS = {
    "batch (N, C)": lambda x, eps=1e-5: F.batch_norm(x[:, None], None, None, training=True, eps=eps)[:, 0],
    "batch planes": lambda x, eps=1e-5: F.batch_norm(x[None, None], None, None, training=True, eps=eps)[0, 0],
    "layer": lambda x, eps=1e-5: F.layer_norm(x, x.shape, eps=eps),
    "group": lambda x, eps=1e-5: F.group_norm(x[None, None], 1, eps=eps)[0, 0],
    "group last": lambda x, eps=1e-5: F.group_norm(twice(x[None]), 1, eps=eps)[0, 0],
    "instance": lambda x, eps=1e-5: F.instance_norm(x[None, None], eps=eps)[0, 0],
    "instance last": lambda x, eps=1e-5: F.instance_norm(twice(x[None]), eps=eps)[0, 1],
    "sequence": lambda x, eps=1e-5: F.sequence_batch_norm(x[None, :, None], [len(x)], eps=eps)[0, :, 0],
}
every_standardizer = pytest.mark.parametrize("standardize", STANDARDIZERS.values(), ids=STANDARDIZERS)


@every_standardizer
def test_a_large_mean_keeps_its_variance(standardize, device):
    near(standardize(40_000 + torch.arange(4.0, device=device)), RAMP)


@every_standardizer
@pytest.mark.parametrize(("value", "count"), [(1234.0, 2), (10_000_001.0, 2), (1234.0, 256), (0.1, 25)])
def test_a_constant_becomes_zero(standardize, value, count, device):
    near(standardize(torch.full((count,), value, device=device)), 0, tolerance=0)


@every_standardizer
def test_an_outlier_in_first_place_does_no_harm(standardize, device):
    x = torch.randn(5000, generator=torch.Generator().manual_seed(0)).to(device)
    x[0] = 3e4
    right = formulas.standardize(x.double(), 0, 1e-5)
    assert_near(standardize(x)[1:], right[1:], 1e-6, "the other values")


@pytest.mark.parametrize("name", [*STANDARDIZERS, "rms"])
def test_cpu_kernels_survive_squares_that_overflow(name):
    normalize = STANDARDIZERS.get(name, lambda x: F.rms_norm(x, x.shape))
    x = torch.tensor([1e20, -1e20, 1e20, -1e20], requires_grad=True)
    y = normalize(x)
    near(y, [1, -1, 1, -1])
    near(1e20 * torch.autograd.grad(y, x, torch.tensor([1.0, 0, -1, 0]))[0], [1, 0, -1, 0])


@every_standardizer
@pytest.mark.parametrize(("mean", "deviation"), [(1e6, 1), (0, 1e15)])
def test_a_differentiable_gradient_keeps_its_digits(standardize, mean, deviation):
    noise, dy = torch.randn(2, 300, generator=torch.Generator().manual_seed(0))
    x = (mean + deviation * noise).requires_grad_()
    (dx,) = torch.autograd.grad(standardize(x), x, dy, create_graph=True)
    right = formulas.standardize_backward(dy.double(), x.detach().double(), 0, 1e-5)
    assert_near(deviation * dx, deviation * right, 1e-5, "dx")


def test_moments_have_batched_and_second_derivatives():
    x = torch.randn(3, 2, 4, generator=torch.Generator().manual_seed(0), dtype=torch.float64).requires_grad_()
    assert torch.autograd.gradcheck(F.channel_moments, x, check_batched_grad=True)
    assert torch.autograd.gradgradcheck(
        F.channel_moments, x, check_batched_grad=True, check_fwd_over_rev=True
    )


@every_standardizer
def test_nan_and_infinity_come_out_as_nan(standardize, device):
    for bad in (torch.nan, torch.inf):
        assert standardize(torch.tensor([1, bad, 2], device=device)).isnan().all()


@every_standardizer
@pytest.mark.parametrize(
    ("outer", "inner"), [(jacfwd, jacfwd), (jacrev, jacfwd), (jacfwd, jacrev), (jacrev, jacrev)]
)
def test_second_derivatives_in_any_mode(standardize, outer, inner):
    def first_output(t):
        return standardize(torch.stack([t, 0 * t]), 0.25)[0]

    near(outer(inner(first_output))(torch.tensor(1.0, dtype=torch.float64)), -0.5303)


@every_standardizer
def test_third_derivative(standardize, device):
    t = torch.tensor(1.0, device=device, requires_grad=True)
    derivative = standardize(torch.stack([t, 0 * t]), 0.25)[0]
    for _ in range(3):
        (derivative,) = torch.autograd.grad(derivative, t, create_graph=True)
    near(derivative, 0.7955)


def test_double_backward_with_a_bias_and_no_weight(device):
    x = torch.tensor([0.0, 1.0], device=device)
    bias, dy = (torch.ones(2, device=device, requires_grad=True) for _ in range(2))
    (dbias,) = torch.autograd.grad(F.layer_norm(x, (2,), None, bias), bias, dy, create_graph=True)
    near(torch.autograd.grad(dbias.sum(), dy)[0], [1, 1])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_instance_norm_of_one_sample_with_a_channels_last_gradient(dtype, device):
    x = torch.tensor([[[[0, 1, 3]], [[2, -1, 5]]]], dtype=dtype, device=device, requires_grad=True)
    dy = x.new_tensor([[[[0, 1, 0]], [[0, 0, 0]]]]).contiguous(memory_format=torch.channels_last)
    near(torch.autograd.grad(F.instance_norm(x), x, dy)[0][0, 0], [-0.3436, 0.5154, -0.1718])


def test_an_expanded_gradient(device):
    x = torch.randn(6, 20, generator=torch.Generator().manual_seed(0)).to(device).requires_grad_()
    dy = x.detach()[0].flip(0).expand(6, 20)
    expanded, dense = (torch.autograd.grad(F.rms_norm(x, (20,)), x, g)[0] for g in (dy, dy.contiguous()))
    assert torch.equal(expanded, dense)


def test_sixteen_bit_inputs(device):
    def half(*values, dtype=torch.float16):
        return torch.tensor(values, dtype=dtype, device=device)

    near(F.normalize(half(0, 0), dim=0), 0, tolerance=0)
    near(F.normalize(half(60_000, 60_000), dim=0), 0.7071, 5e-4)
    near(F.rms_norm(half(300, -300), (2,), eps=1e-5), [1, -1])
    near(F.rms_norm(half(0.05, -0.05, dtype=torch.bfloat16), (2,), eps=1e-5), [0.998, -0.998], 2**-8)
    x = half(2000).expand(1, 64, 64, 2)
    near(F.global_response_norm(x, half(1, 1), half(0, 0)), 4000, tolerance=0)


def test_the_default_eps_of_rms_norm_follows_torch(device):
    x = torch.tensor([1e-4, -1e-4], device=device)
    near(F.rms_norm(x, (2,)), [0.278, -0.278], 1e-3)
    near(F.rms_norm(x.double(), (2,)), [1, -1])


def test_a_silent_channel_gives_finite_gradients(device):
    x = torch.randn(2, 3, 3, 4, generator=torch.Generator().manual_seed(0)).to(device)
    x[..., 0] = 0
    x.requires_grad_()
    ones = torch.ones(4, device=device)
    for y in (F.global_response_norm(x, ones, ones), F.adain(x.movedim(3, 1), x.movedim(3, 1))):
        assert torch.autograd.grad(y.square().sum(), x)[0].isfinite().all()


def test_an_even_window_leans_as_in_torch(device):
    x = torch.tensor([[[1.0], [2], [3]]], device=device)
    near(F.local_response_norm(x, 2, 2, 1, 1), [0.5, 0.3333, 0.2143])


def test_padding_stays_out_of_the_statistics(device):
    x = torch.tensor([[[1.0], [3], [0], [0]]], device=device)
    near(F.sequence_batch_norm(x, [2]), [-1, 1, 0, 0])


def test_one_value_a_statistic_follows_torch(device):
    with pytest.raises(ValueError, match="more than 1 value"):
        F.group_norm(torch.ones(1, 2, device=device), 2)
    near(F.group_norm(torch.rand(2, 2, device=device), 2), 0)


def test_evaluation_has_finite_gradients_whatever_the_input(device):
    x = torch.tensor([[torch.inf], [1.0]], device=device, requires_grad=True)
    nn.BatchNorm1d(1, affine=False, device=device).eval()(x).sum().backward()
    near(x.grad, 1)


def column(*values, device="cpu"):
    return torch.tensor(values, dtype=torch.float32, device=device).reshape(-1, 1)


def state(layer):
    return torch.stack([layer.running_mean[0], layer.running_var[0], layer.num_batches_tracked]).double()


def test_empty_and_rejected_batches_are_not_counted(device):
    layer = nn.BatchNorm1d(1, momentum=None, device=device)
    assert layer(column(device=device)).shape == (0, 1)
    with pytest.raises(ValueError, match="more than 1 value"):
        layer(column(5, device=device))
    layer(column(9, 11, device=device))
    near(state(layer), [10, 2, 1])


def test_instance_norm_tracks_as_batch_norm_does(device):
    layer = nn.InstanceNorm1d(1, momentum=None, track_running_stats=True, device=device)
    layer(torch.empty(0, 1, 3, device=device))
    near(state(layer), [0, 1, 0])
    layer(column(9, 11, device=device).T[None])
    near(state(layer), [10, 2, 1])


def test_a_batch_that_is_not_finite_leaves_the_running_statistics(device):
    layer = nn.BatchNorm1d(2, device=device)
    y = layer(torch.tensor([[5, 1], [7, torch.inf]], device=device))
    assert y[:, 1].isnan().all()
    near(torch.cat([layer.running_mean, layer.running_var]), [0, 0, 1, 1], tolerance=0)
    assert layer.num_batches_tracked == 0


def test_the_running_variance_is_unbiased(device):
    layer = nn.BatchNorm1d(1, momentum=1.0, device=device)
    layer(column(1, 2, 3, 4, device=device))
    near(state(layer), [2.5, 5 / 3, 1])


def test_a_partial_state_keeps_the_counter():
    layer = nn.BatchNorm1d(1)
    layer(column(9, 11))
    layer.load_state_dict({}, strict=False)
    assert layer.num_batches_tracked == 1


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing_updates_twice_as_in_torch(reentrant, device):
    layer = nn.BatchNorm1d(1, device=device)
    checkpoint(layer, column(9, 11, device=device).requires_grad_(), use_reentrant=reentrant).sum().backward()
    near(state(layer), [1.9, 1.19, 2])


def test_sixteen_bit_buffers_stall_and_overflow_as_in_torch():
    layer = nn.BatchNorm1d(1, momentum=0.01).bfloat16()
    for _ in range(400):
        layer(column(9, 11).bfloat16())
    assert 6 < layer.running_mean < 8.5
    layer = nn.BatchNorm1d(1).half()
    layer(column(1000, -1000).half())
    assert layer.running_var.isinf()


@pytest.mark.parametrize(
    "layer",
    [
        nn.InstanceNorm1d(4),
        nn.BatchNorm1d(4, affine=False, track_running_stats=False),
        nn.GroupNorm(1, 4, affine=False),
    ],
)
def test_a_wrong_channel_count_is_always_an_error(layer):
    with pytest.raises(ValueError, match=r"expected 4 channels.*\(2, 3, 4\)"):
        layer(torch.ones(2, 3, 4))


def test_float16_channels_last_images_have_finite_gradients():
    x = torch.rand(16, 224, 224, 3, generator=torch.Generator().manual_seed(0)).half().movedim(3, 1)
    layer = nn.BatchNorm2d(3)
    layer(x.requires_grad_()).backward(x.detach())
    assert x.grad.isfinite().all() and layer.weight.grad.isfinite().all()


@pytest.mark.parametrize("name", ["batch", "planes", "layer"])
def test_millions_of_rows(name):
    generator = torch.Generator().manual_seed(0)
    x, dy = (
        1000 + torch.randn(2_000_000, 4, generator=generator),
        1 + torch.randn(2_000_000, 4, generator=generator),
    )
    weight, bias = (torch.full((4,), value, requires_grad=True) for value in (1.5, 0.5))
    if name == "layer":
        y = F.layer_norm(x.requires_grad_(), (4,), weight, bias)
        forward, backward = formulas.layer_norm, formulas.layer_norm_backward
    else:
        x, dy = (x, dy) if name == "batch" else (x.T.contiguous()[None], dy.T.contiguous()[None])
        y = F.batch_norm(x.requires_grad_(), None, None, weight, bias, True)
        forward, backward = formulas.batch_norm, formulas.batch_norm_backward
    exact_x, exact_weight, exact_bias = (tensor.detach().double() for tensor in (x, weight, bias))
    assert_near(y, forward(exact_x, exact_weight, exact_bias, 1e-5), 3e-7, "y")
    gradients = torch.autograd.grad(y, (x, weight, bias), dy)
    for gradient, right in zip(gradients, backward(dy.double(), exact_x, exact_weight, 1e-5), strict=True):
        assert_near(gradient, right, 1e-6, "gradient")


@pytest.mark.slow
def test_offsets_past_two_to_the_31():
    x = torch.zeros(2**23 + 16, 256, dtype=torch.bfloat16)
    x[-1] = 1
    near(F.rms_norm(x, (256,))[-1], 1)
