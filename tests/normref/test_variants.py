"""The variants of BatchNorm, RMSNorm and LRN, against statements that share no code with them."""

import numpy as np
import pytest
import torch
from torch.nn import BatchNorm2d
from torch.nn import functional as T
from torch.testing import assert_close

from normref import formulas, nn
from normref import functional as F


@pytest.fixture
def x():
    torch.manual_seed(0)
    return torch.randn(8, 6, 4, 5, dtype=torch.float64) * 2 + torch.randn(8, 6, 1, 1)


@pytest.fixture
def trained(x):
    norm = BatchNorm2d(6, momentum=0.7).double()
    norm(x + 1)
    for parameter in norm.parameters():
        torch.nn.init.normal_(parameter)
    return norm


def like(trained, module):
    module.double().load_state_dict(trained.state_dict())
    return module


def test_frozen_batch_norm_evaluates_even_in_training(x, trained):
    frozen = like(trained, nn.FrozenBatchNorm(6)).train()
    assert_close(frozen(x), trained.eval()(x))
    assert not list(frozen.parameters())


@pytest.mark.parametrize(("samples", "runs"), [(6, [3, 3]), (8, [3, 5]), (5, [5]), (2, [2])])
def test_ghost_batches_are_separate_batches(x, trained, samples, runs):
    ghost = like(trained, nn.GhostBatchNorm(6, 3))
    assert_close(ghost(x[:samples]), torch.cat([trained(run) for run in x[:samples].split(runs)]))


def test_ghost_statistics_move_once_towards_the_average_ghost(x):
    ghost = nn.GhostBatchNorm(6, 4, momentum=None).double()
    ghost(x)
    assert_close(ghost.running_mean, x.mean((0, 2, 3)))
    assert_close(ghost.running_var, (x[:4].var((0, 2, 3)) + x[4:].var((0, 2, 3))) / 2)
    assert ghost.num_batches_tracked == 1


def test_batch_group_norm_spans_group_norm_and_keeps_statistics_a_group(x):
    assert_close(F.batch_group_norm(x, 1, 3), T.group_norm(x, 3))
    norm, theirs = nn.BatchGroupNorm(6, 8, 2).double(), torch.nn.BatchNorm1d(2).double()
    for training in (True, False):
        assert_close(norm.train(training)(x), theirs.train(training)(x.reshape(8, 2, -1)).reshape(x.shape))


@pytest.mark.parametrize("alpha", [0, 0.3, 1])
def test_example_weighing_mixes_first_and_second_moments(x, trained, alpha):
    norm = like(trained, nn.ExampleWeightedBatchNorm(6, alpha)).eval()
    state = trained.running_mean, trained.running_var, trained.weight, trained.bias
    m, v, gamma, beta = (vector[:, None, None] for vector in state)
    x.requires_grad_()
    mean = alpha * x.mean((2, 3), keepdim=True) + (1 - alpha) * m
    variance = alpha * (x**2).mean((2, 3), keepdim=True) + (1 - alpha) * (v + m**2) - mean**2
    expected, dy = gamma * (x - mean) / (variance + norm.eps).sqrt() + beta, torch.randn_like(x)
    assert_close(formulas.example_weighted_batch_norm(x, *state, alpha, norm.eps), expected)
    for dtype, tolerance in ((torch.float64, 1e-10), (torch.float32, 1e-5), (torch.float16, 1e-2)):
        y = norm.to(dtype)(x.to(dtype)).double()
        assert_close(y, expected, rtol=tolerance, atol=tolerance)
        ours, right = (torch.autograd.grad(z, x, dy, retain_graph=True) for z in (y, expected))
        assert_close(ours, right, rtol=tolerance, atol=tolerance)


def test_renorm_lies_between_training_and_evaluation(x, trained):
    x.requires_grad_()
    free = like(trained, nn.BatchRenorm(6, 1e9, 1e9))(x)
    assert_close(free, trained.eval()(x))
    tight = like(trained, nn.BatchRenorm(6, 1, 0, momentum=0.7))
    assert_close(tight(x), trained.train()(x))
    assert_close(tight.state_dict(), trained.state_dict())
    # r and d are constants, so the gradient still ignores a shift of the whole batch.
    (dx,) = torch.autograd.grad(free, x, torch.randn_like(x))
    assert_close(dx.sum((0, 2, 3)), x.new_zeros(6))


def test_a_large_mean_costs_no_accuracy(x, device):
    x, mean, variance = (x + 40_000).float(), torch.full((6,), 40_000.5), torch.full((6,), 3.0)
    for call in (
        lambda x, m, v: F.example_weighted_batch_norm(x, m, v, alpha=0.4),
        lambda x, m, v: F.batch_renorm(x, m, v, training=True, momentum=0),
        lambda x, m, v: F.ghost_batch_norm(x, 3),
        lambda x, m, v: F.local_contrast_norm(x),
    ):
        assert_close(call(x, mean, variance), call(x.double(), mean.double(), variance.double()).float())


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_llama_and_gemma_round_in_their_own_order(dtype, device):
    torch.manual_seed(0)
    x, w = torch.randn(64, 96).to(dtype), (0.3 * torch.randn(96)).to(dtype)
    xhat = T.rms_norm(x.double(), (96,), eps=1e-6)
    llama, gemma = (1 + w) * xhat.to(dtype), ((1 + w.double()) * xhat).to(dtype)
    assert (llama != gemma).float().mean() > 0.1
    for home in (F, formulas):
        assert (home.llama_rms_norm(x, 1 + w, 1e-6) != llama).float().mean() < 0.002
        assert (home.gemma_rms_norm(x, w, 1e-6) != gemma).float().mean() < 0.002


@pytest.mark.parametrize("centred", [False, True])
def test_qk_norm_bounds_the_logits(x, centred):
    q, k = F.qk_norm(1e4 * x, 1e4 * x[:, :2], centred=centred)
    assert_close(q, (T.layer_norm if centred else T.rms_norm)(1e4 * x, (5,), eps=1e-6))
    assert (q[:, :2] @ k.mT).abs().max().item() == pytest.approx(5)


def test_film_modulates_the_chosen_axis(x):
    scale, shift = torch.randn(2, 8, 6).double()
    assert_close(F.film(x, scale, shift, 1), x * (1 + scale[..., None, None]) + shift[..., None, None])
    assert_close(F.film(x[..., 0, 0], scale, shift), x[..., 0, 0] * (1 + scale) + shift)


def test_conditioned_layers_and_grn_start_neutral(x):
    tokens, condition = x[:, 0].float(), torch.randn(8, 3)
    assert torch.equal(nn.FiLM(5, 3)(tokens, condition), tokens)
    assert torch.equal(nn.AdaLayerNormZero(5, 3, torch.nn.Linear(5, 5))(tokens, condition), tokens)
    assert_close(nn.AdaLayerNorm(5, 3)(tokens, condition), T.layer_norm(tokens, (5,), eps=1e-6))
    assert_close(nn.GlobalResponseNorm(5)(x.float()), x.float())
    assert_close(nn.DynamicTanh(5)(tokens), (tokens / 2).tanh())


@pytest.mark.parametrize(
    ("convention", "size", "offsets", "multiplier"),
    [
        ("paper", 5, range(-2, 3), 1),
        ("caffe", 3, range(-1, 2), 1 / 3),
        ("torch", 4, range(-2, 2), 1 / 4),
        ("onnx", 4, range(-1, 3), 1 / 4),
        ("onnx", 14, range(-6, 8), 1 / 14),
        ("tensorflow", 2, range(-2, 3), 1),
        ("tensorflow", 0, [0], 1),
    ],
)
def test_each_lrn_convention(x, convention, size, offsets, multiplier):
    sums = [sum(x[:, c + o] ** 2 for o in offsets if 0 <= c + o < 6) for c in range(6)]
    expected = x / (2 + 0.7 * multiplier * torch.stack(sums, 1)) ** 0.6
    assert_close(F.framework_lrn(x.float(), convention, size, 0.7, 0.6, 2), expected.float())
    np.testing.assert_allclose(formulas.framework_lrn(x.numpy(), convention, size, 0.7, 0.6, 2), expected)


def test_even_windows_lean_opposite_ways():
    x = torch.tensor([[[1.0], [2.0], [3.0]]])
    assert_close(F.framework_lrn(x, "onnx", 2, 2, 1, 1).flatten(), torch.tensor([1 / 6, 1 / 7, 0.3]))
    assert_close(F.framework_lrn(x, "torch", 2, 2, 1, 1), torch.nn.LocalResponseNorm(2, 2, 1, 1)(x))


def test_local_contrast_norm_is_a_pair_of_convolutions(x):
    bell = torch.exp(-(torch.arange(-4.0, 5).double() ** 2) / 8)
    window = torch.outer(bell, bell).expand(1, 6, 9, 9)
    total = T.conv2d(torch.ones_like(x), window, padding=4)
    v = x - T.conv2d(x, window, padding=4) / total
    sigma = (T.conv2d(v**2, window, padding=4) / total).sqrt()
    expected = v / torch.maximum(sigma, sigma.mean((2, 3), keepdim=True))
    assert_close(F.local_contrast_norm(x), expected)
    np.testing.assert_allclose(formulas.local_contrast_norm(x.numpy(), 9, 2, 1e-4), expected)


def test_a_flat_image_has_no_contrast_and_a_finite_gradient():
    flat = torch.full((1, 3, 12, 12), 1234.567, requires_grad=True)
    y = F.local_contrast_norm(flat)
    y.sum().backward()
    assert y.abs().max() < 1e-5 and flat.grad.isfinite().all()


def test_divisive_norm_with_a_band_is_lrn(x):
    band = torch.ones(6, 6).triu(-2).tril(1) / 4
    assert_close(F.divisive_norm(x, band, 2, 0.75), T.local_response_norm(x, 4, 1, 0.75, 2))
    with torch.autocast("cpu", torch.float16):
        assert_close(
            nn.DivisiveNorm(2)(torch.tensor([[300.0, -300]]).half()), torch.tensor([[1.0, -1]]).half()
        )


@pytest.mark.parametrize("shape", [(3, 7, 40, 30), (3, 100, 40, 30), (1, 100, 1, 1), (5, 100, 2)], ids=str)
@pytest.mark.parametrize("axis", [1, -1], ids=["channels first", "channels last"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_divisive_norm_keeps_its_digits_under_autocast(shape, axis, dtype):
    x = torch.randn(shape).movedim(1, axis).contiguous().movedim(axis, 1)
    weight = torch.rand(shape[1], shape[1])

    def results(function, dtype):
        inputs = [tensor.to(dtype).requires_grad_() for tensor in (x, weight)]
        y = function(*inputs)
        return y, *torch.autograd.grad(y, inputs, x.sin().to(dtype))

    exact = results(
        lambda x, w: formulas.divisive_norm(x, formulas.channel_pool(x, w), 1, 0.5), torch.float64
    )
    with torch.autocast("cpu"):
        found = results(F.divisive_norm, dtype)
    for actual, right in zip(found, exact, strict=True):
        assert (actual - right).norm() < 1e-5 * right.norm()


def test_the_formulas_take_numpy_arrays(x):
    ones = torch.ones(6).double()
    for call in (
        lambda x, g: formulas.batch_group_norm(x, 2, 3, g, g, 1e-5),
        lambda x, g: formulas.example_weighted_batch_norm(x, g, g, g, g, 0.3, 1e-5),
        lambda x, g: formulas.batch_renorm(x, *formulas.renorm_correction(x, g, g, 2, 1, 1e-5), g, g, 1e-5),
        lambda x, g: formulas.llama_rms_norm(x, g[:5], 1e-5) + formulas.gemma_rms_norm(x, g[:5], 1e-5),
        lambda x, g: formulas.channel_pool(x, x[:6, :, 0, 0]),
        lambda x, g: formulas.weight_norm(x[:6], g) + formulas.scaled_weight_standardization(x[:6], g, 1e-4),
        lambda x, g: formulas.adaptive_clip(x, formulas.weight_standardization(x, 1e-5), 0.01, 1e-3),
    ):
        np.testing.assert_allclose(call(x.numpy(), ones.numpy()), call(x, ones), atol=1e-12)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: F.ghost_batch_norm(x, 0), "ghost_size to be a whole number of at least 1"),
        (lambda x: F.ghost_batch_norm(x[..., 0, 0], 1), "more than 1 value"),
        (lambda x: nn.BatchGroupNorm(6, 2, 4), "divisor of the 6 channels"),
        (lambda x: nn.FrozenBatchNorm(5)(x), r"shape \(6,\)"),
        (lambda x: nn.ExampleWeightedBatchNorm(6, 1.5).eval()(x), "alpha from 0 to 1"),
        (lambda x: nn.BatchRenorm(6, 0.5)(x), "r_max >= 1"),
        (lambda x: nn.FrameworkLRN("caffe", 4, 1, 1, 1), "odd size"),
        (lambda x: nn.FrameworkLRN("keras", 5, 1, 1, 1), "conventions"),
        (lambda x: F.local_contrast_norm(x, 4), "odd size"),
        (lambda x: nn.GemmaRMSNorm(4)(x), r"weight of shape \(5,\)"),
        (lambda x: nn.FiLM(5, 3)(x.float(), torch.ones(8, 2)), "3 channels"),
        (lambda x: nn.FiLM(5, 3)(x.float(), torch.ones(2, 3)), r"scale of shape \(8, 5\)"),
        (lambda x: nn.DynamicTanh(5)(x.long()), "floating-point"),
    ],
)
def test_bad_arguments_are_named(x, call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(x)
