"""Seeded random calls of every kernel-backed layer, each with its right values in float64."""

import random
from collections.abc import Callable
from typing import NamedTuple

import torch

from normref import backends, formulas
from normref import functional as F
from normref.formulas.sequences import keep, real_frames

ACTIVATIONS = {
    None: lambda z: z,
    **{name: getattr(torch.nn.functional, name) for name in ("relu", "relu6", "silu")},
}
# Relative to the largest right value. For 16 bits it is one rounding of the result.
TOLERANCE = {torch.float64: 1e-10, torch.float32: 2e-6, torch.bfloat16: 2**-7, torch.float16: 2**-10}


class Case(NamedTuple):
    ours: Callable
    right: Callable
    tensors: list
    before_relu: Callable | None = None


class Draw(random.Random):
    """Sizes, layouts and values for one case."""

    def __new__(cls, seed, *_):
        return super().__new__(cls, seed)

    def __init__(self, seed, dtype, device):
        super().__init__(seed)
        self.dtype, self.device = dtype, device
        self.generator = torch.Generator().manual_seed(seed)
        self.eps = self.choice([1e-5, 1e-5, 0.3])
        self.parameter_dtype = self.choice([dtype, torch.promote_types(dtype, torch.float32)])
        self.large = seed % 4 == 3  # enough values for several threads

    def size(self):
        return self.choice([3, 5, 16, 17, 49, 96, 130] + [1100] * self.large)

    def image_shape(self, least_rank=2):
        positions = self.choice([(), (9,), (7, 7), (4, 16), (1, 5), (3, 2, 6)][least_rank - 2 :])
        samples, channels = self.choice([1, 2, 5]) if positions else 7, self.choice([1, 3, 6, 16, 20, 70])
        if self.large:
            growth = 1 + 40_000 // (samples * channels * torch.Size(positions).numel())
            if not positions or self.random() < 0.5:
                return samples * growth, channels, *positions
            return samples, channels, positions[0] * growth, *positions[1:]
        return samples, channels, *positions

    def values(self, shape, mean=0.0, dtype=None):
        """In a random layout: contiguous, permuted, or a slice of something larger."""
        values = torch.randn(shape, generator=self.generator, dtype=torch.float64)
        if len(shape) > 1:
            values += torch.randn(shape[:2] + (1,) * (len(shape) - 2), generator=self.generator)
        values = (values + mean).to(self.device, dtype or self.dtype)
        layout = self.choice(["contiguous", "contiguous", "last", "last", "reversed", "sliced"])
        if layout == "last" and len(shape) > 2:
            return values.movedim(1, -1).contiguous().movedim(-1, 1)
        if layout == "reversed":
            axes = list(reversed(range(len(shape))))
            return values.permute(axes).contiguous().permute(axes)
        return torch.stack([values, values], -1)[..., 1] if layout == "sliced" else values

    def input(self, shape):
        return self.values(shape, self.choice([0.0, 3.0, 1e4 if self.dtype.itemsize > 2 else 20.0]))

    def parameter(self, *shape, optional=True):
        if optional and self.random() < 0.25:
            return None
        return self.values(shape, 0.5, self.parameter_dtype)


def filled(parameter, value, like, *shape):
    return like.new_full(shape, value) if parameter is None else parameter


def affine(x, weight, bias, *shape):
    return filled(weight, 1, x, *shape), filled(bias, 0, x, *shape)


def layer_norm(draw):
    features = draw.choice([(draw.size(),), (draw.size(),), (3, draw.size())])
    x = draw.input((*draw.choice([(), (1,), (4, 3)] if not draw.large else [(300,), (3, 90)]), *features))
    return Case(
        lambda x, w, b: F.layer_norm(x, features, w, b, draw.eps),
        lambda x, w, b: formulas.layer_norm(x, *affine(x, w, b, *features), draw.eps),
        [x, draw.parameter(*features), draw.parameter(*features)],
    )


def rms_norm(draw):
    width, offset = draw.size(), draw.choice([0.0, 1.0])
    return Case(
        lambda x, w: F.rms_norm(x, (width,), w, draw.eps, offset=offset),
        lambda x, w: formulas.rms_norm(x, filled(w, 1 - offset, x, width) + offset, draw.eps),
        [draw.input((300 if draw.large else 5, width)), draw.parameter(width)],
    )


def add_rms_norm(draw):
    shape = (2, 150 if draw.large else 3, draw.size())

    def right(x, residual, w):
        summed = x + residual
        summed = summed + (summed.to(draw.dtype) - summed).detach()  # the sum is rounded, as torch's is
        return formulas.rms_norm(summed, filled(w, 1, x, shape[-1]), draw.eps), summed

    tensors = [draw.values(shape), draw.values(shape), draw.parameter(shape[-1])]
    return Case(lambda x, residual, w: F.add_rms_norm(x, residual, w, draw.eps), right, tensors)


def ada_layer_norm(draw):
    samples, width = draw.choice([1, 2, 3]), draw.size()
    x = draw.input((samples, 140 if draw.large else draw.choice([1, 3]), width))
    return Case(
        lambda *tensors: F.ada_layer_norm(*tensors, draw.eps),
        lambda *tensors: formulas.ada_layer_norm(*tensors, draw.eps),
        [x, draw.parameter(samples, width, optional=False), draw.parameter(samples, width, optional=False)],
    )


def channel_tensors(draw, least_rank=2):
    x = draw.input(draw.image_shape(least_rank))
    return [x, draw.parameter(x.shape[1]), draw.parameter(x.shape[1])], x.shape[1]


def activated(ours, formula, tensors, activation):
    def right(*tensors):
        return ACTIVATIONS[activation](formula(*tensors))

    return Case(ours, right, tensors, formula if activation in ("relu", "relu6") else None)


def batch_norm(draw):
    (tensors, channels), activation = channel_tensors(draw), draw.choice(list(ACTIVATIONS))
    return activated(
        lambda x, w, b: F.batch_norm(x, None, None, w, b, True, eps=draw.eps, activation=activation),
        lambda x, w, b: formulas.batch_norm(x, *affine(x, w, b, channels), draw.eps),
        tensors,
        activation,
    )


def batch_norm_eval(draw):
    (tensors, channels), activation = channel_tensors(draw), draw.choice(list(ACTIVATIONS))
    mean = draw.values((channels,), tensors[0].double().mean().item(), draw.parameter_dtype)
    variance = draw.parameter(channels, optional=False).abs() + 0.1

    def right(x, w, b):
        return formulas.batch_norm_eval(
            x, mean.double(), variance.double(), *affine(x, w, b, channels), draw.eps
        )

    return activated(
        lambda x, w, b: F.batch_norm(x, mean, variance, w, b, eps=draw.eps, activation=activation),
        right,
        tensors,
        activation,
    )


def group_norm(draw):
    (tensors, channels), activation = channel_tensors(draw, 3), draw.choice(list(ACTIVATIONS))
    groups = draw.choice([g for g in range(1, channels + 1) if channels % g == 0])
    return activated(
        lambda x, w, b: F.group_norm(x, groups, w, b, draw.eps, activation=activation),
        lambda x, w, b: formulas.group_norm(x, groups, *affine(x, w, b, channels), draw.eps),
        tensors,
        activation,
    )


def instance_norm(draw):
    tensors, channels = channel_tensors(draw, 3)
    return Case(
        lambda x, w, b: F.instance_norm(x, weight=w, bias=b, eps=draw.eps),
        lambda x, w, b: formulas.instance_norm(x, *affine(x, w, b, channels), draw.eps),
        tensors,
    )


def adain(draw):
    shape = draw.image_shape(3)
    return Case(
        lambda content, style: F.adain(content, style, draw.eps),
        lambda content, style: formulas.adain(content, style, draw.eps),
        [draw.input(shape), draw.input((draw.choice([1, shape[0]]), shape[1], 5, 4))],
    )


def channel_moments(draw):
    x, per_sample = draw.input(draw.image_shape(3)), draw.random() < 0.3
    axes = [*([] if per_sample else [0]), *range(2, x.ndim)]
    return Case(
        lambda x: tuple(moment.to(x.dtype) for moment in F.channel_moments(x, per_sample=per_sample))[::-1],
        lambda x: torch.var_mean(x, axes, correction=0),
        [x],
    )


def ghost_batch_norm(draw):
    size, (_, channels, *positions) = draw.choice([2, 5]), draw.image_shape(3)
    x = draw.input((size * draw.choice([1, 3]), channels, *positions))
    return Case(
        lambda x, w, b: F.ghost_batch_norm(x, size, w, b, draw.eps),
        lambda x, w, b: formulas.ghost_batch_norm(x, size, *affine(x, w, b, channels), draw.eps),
        [x, draw.parameter(channels), draw.parameter(channels)],
    )


def padded_sequences(draw):
    samples, steps, channels = draw.choice([1, 3, 8]), 300 if draw.large else 6, draw.choice([1, 3, 20, 48])
    lengths = torch.tensor([draw.randint(0, steps) for _ in range(samples - 1)] + [draw.randint(4, steps)])
    x = draw.input((samples, steps, channels))
    x[torch.arange(steps) >= lengths[:, None]] = draw.choice([0.0, 50.0, torch.nan])
    return x, lengths, channels


def sequence_batch_norm(draw):
    x, lengths, channels = padded_sequences(draw)

    def right(x, w, b):
        return formulas.sequence_batch_norm(x, lengths.to(x.device), *affine(x, w, b, channels), draw.eps)

    return Case(
        lambda x, w, b: F.sequence_batch_norm(x, lengths, w, b, draw.eps),
        right,
        [x, draw.parameter(channels), draw.parameter(channels)],
    )


def sequence_batch_norm_eval(draw):
    x, lengths, channels = padded_sequences(draw)
    mean = draw.values((channels,), x[-1, :4].double().mean().item(), draw.parameter_dtype)
    variance = draw.parameter(channels, optional=False).abs() + 0.1
    running = {"running_mean": mean, "running_var": variance, "training": False}

    def right(x, w, b):
        real, moments = real_frames(x, lengths.to(x.device)), (mean.double(), variance.double())
        y = formulas.batch_norm_eval(keep(real, x).mT, *moments, *affine(x, w, b, channels), draw.eps)
        return keep(real, y.mT)

    return Case(
        lambda x, w, b: F.sequence_batch_norm(x, lengths, w, b, draw.eps, **running),
        right,
        [x, draw.parameter(channels), draw.parameter(channels)],
    )


def local_response_norm(draw):
    size, alpha = draw.choice([1, 2, 3, 4, 5, 9]), draw.choice([1e-4, 0.5])
    beta, k = draw.choice([0.75, 0.75, 0.3, 1.0, 1.7]), draw.choice([1.0, 2.0, 0.3])
    return Case(
        lambda x: F.local_response_norm(x, size, alpha, beta, k),
        lambda x: formulas.local_response_norm(x, size, alpha / size, beta, k),
        [draw.values(draw.image_shape(3))],
    )


def global_response_norm(draw):
    channels = draw.choice([2, 3, 20, 96])
    x = draw.values((draw.choice([1, 3]), 50 if draw.large else 3, 7, channels))
    return Case(
        lambda *tensors: F.global_response_norm(*tensors, draw.eps),
        lambda *tensors: formulas.global_response_norm(*tensors, draw.eps),
        [x, draw.parameter(channels, optional=False), draw.parameter(channels, optional=False)],
    )


def divisive_norm(draw):
    draw.large = False  # its sums are torch's matrix products, in float32 at any length
    x, k, beta = draw.values(draw.image_shape()), draw.choice([1.0, 0.3]), draw.choice([0.5, 0.75, 1.0])
    return Case(
        lambda x, weight: F.divisive_norm(x, weight, k, beta),
        lambda x, weight: formulas.divisive_norm(x, formulas.channel_pool(x, weight), k, beta),
        [x, draw.parameter(x.shape[1], x.shape[1], optional=False).abs()],
    )


def film(draw):
    x = draw.values(draw.image_shape(3))
    dim = draw.choice([1, 2, -1])

    def right(x, *vectors):
        tokens = x.movedim(dim, -1)
        return formulas.film(tokens.flatten(1, -2), *vectors).reshape(tokens.shape).movedim(-1, dim)

    vectors = [draw.parameter(len(x), x.shape[dim], optional=False) for _ in range(2)]
    return Case(lambda *tensors: F.film(*tensors, dim), right, [x, *vectors])


def normalize(draw):
    """The larger eps is more than about half of the norms."""
    x = draw.values(draw.image_shape())
    dim = draw.choice([axis for axis in range(-x.ndim, x.ndim) if x.shape[axis] > 1])
    eps = draw.choice([1e-12, 1.3 * x.shape[dim] ** 0.5])
    return Case(lambda x: F.normalize(x, 2, dim, eps), lambda x: formulas.lp_normalize(x, 2, dim, eps), [x])


def weight_norm(draw):
    v = draw.values(draw.image_shape(3))
    return Case(F.weight_norm, formulas.weight_norm, [v, draw.parameter(len(v), optional=False)])


def scaled_weight_standardization(draw):
    weight = draw.input(draw.image_shape(3))
    eps = draw.choice([1e-4, torch.pi / 2 * weight[0].numel()])  # no 16-bit unit sits on this kink
    return Case(
        lambda *tensors: F.scaled_weight_standardization(*tensors, eps),
        lambda *tensors: formulas.scaled_weight_standardization(*tensors, eps),
        [weight, draw.parameter(len(weight), optional=False)],
    )


LAYERS = [
    layer_norm,
    rms_norm,
    add_rms_norm,
    ada_layer_norm,
    batch_norm,
    batch_norm_eval,
    group_norm,
    instance_norm,
    adain,
    channel_moments,
    ghost_batch_norm,
    sequence_batch_norm,
    sequence_batch_norm_eval,
    local_response_norm,
    global_response_norm,
    divisive_norm,
    film,
    normalize,
    weight_norm,
    scaled_weight_standardization,
]


def seeds(count, device):
    """Triton's interpreter is a hundred times slower, so it gets a tenth. gpu/test_seeds.py has more."""
    interpreted = device == "cpu" and backends.current_choice() == "triton"
    return range(count // 10 if interpreted else count)


def as_tuple(outputs):
    return outputs if isinstance(outputs, tuple) else (outputs,)


def leaves(tensors, dtype=None):
    return [t if t is None else t.detach().to(dtype or t.dtype).requires_grad_() for t in tensors]


def present(tensors):
    return [tensor for tensor in tensors if tensor is not None]


def assert_near(actual, right, tolerance, what, floor=1.0):
    assert actual.shape == right.shape, what
    error = (actual.double() - right).abs().max() / right.abs().max().clamp(min=floor)
    assert error <= tolerance, f"{what}: error {error:.2e}, allowed {tolerance:.1e}"


def check_against_float64(layer, seed, dtype, device, slack=1):
    draw = Draw(seed, dtype, device)
    case = layer(draw)
    inputs, exact_inputs = leaves(case.tensors), leaves(case.tensors, torch.float64)
    before = [tensor.clone() for tensor in present(inputs)]
    outputs, exact = as_tuple(case.ours(*inputs)), as_tuple(case.right(*exact_inputs))
    upstream = [draw.values(tuple(output.shape)) for output in outputs]
    if case.before_relu is not None:
        # Within rounding of ReLU's kink either side's slope is right, so no gradient is sent there.
        z = case.before_relu(*exact_inputs)
        upstream[0].masked_fill_((z.abs() < 1e-6) | ((z - 6).abs() < 6e-6), 0)
    before += [dy.clone() for dy in upstream]
    gradients = torch.autograd.grad(outputs, present(inputs), upstream)
    exact_gradients = torch.autograd.grad(exact, present(exact_inputs), [dy.double() for dy in upstream])

    where = f"seed {seed}, x {tuple(inputs[0].shape)} with strides {inputs[0].stride()}"
    tolerance = TOLERANCE[dtype] * slack
    for output, right in zip(outputs, exact, strict=True):
        assert output.dtype == dtype
        assert_near(output, right, tolerance, f"output, {where}")
    for index, (gradient, right) in enumerate(zip(gradients, exact_gradients, strict=True)):
        # A parameter's gradient is a sum that may cancel, while its terms' errors add up like a random walk.
        terms = outputs[0].numel() / right.numel()
        assert_near(gradient, right, tolerance, f"gradient {index}, {where}", max(terms, 1) ** 0.5)
    torch.testing.assert_close(present(inputs) + upstream, before, rtol=0, atol=0, equal_nan=True)
