"""Normalizing (N, C, ...) over its positions and over runs of samples and of channels."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import relu, relu6, silu

from ..backends import are_ordinary
from ..kernels.plans import RELU, RELU6, SILU, Channels
from .centring import centre, inverse_deviation
from .layout import dense
from .precision import in_one_dtype, scale_and_shift
from .running import Tracker

ACTIVATIONS: dict[int, Callable[[Tensor], Tensor]] = {RELU: relu, RELU6: relu6, SILU: silu}


def pooled(x: Tensor, batches: int, groups: int) -> tuple[Tensor, tuple[int, ...]]:
    """x as (batches, samples, groups, channels, ...), and the axes that one statistic pools."""
    samples, channels, *positions = x.shape
    shape = batches, samples // max(batches, 1), groups, channels // max(groups, 1), *positions
    return x.reshape(shape), (1, *range(3, len(shape)))


def plan_for(x: Tensor, batches: int, groups: int, *settings: Any) -> tuple[Tensor, Channels]:
    """x in a layout that the kernels read, and its plan. `settings` are the plan's fields from eps on."""
    x, channels_last = dense(x)
    shape, values = x.shape, x.numel()
    samples, channels = shape[0], shape[1]
    sizes = samples, channels, values // (samples * channels)
    pooling = samples // batches, channels // groups, values // (batches * groups)
    return x, Channels(*sizes, channels_last, *pooling, *settings)


def are_constants(x: Tensor, *statistics: Tensor) -> bool:
    """Whether a kernel on x can take these as fixed statistics, to which it gives no gradient."""
    return not any(each.requires_grad for each in statistics) and are_ordinary(x.device, *statistics)


def activate(z: Tensor, activation: int) -> Tensor:
    return ACTIVATIONS[activation](z) if activation else z


class ChannelNorm:
    """One statistic for each of `batches` runs of samples and `groups` runs of channels.

    BatchNorm is (1, C), GroupNorm (N, G) and InstanceNorm (N, C). The parameters are (C,), or (batches, C)
    with `per_batch`. A `fixed` mean and variance, (C,), replace the measured ones. A `tracker` is told the
    measured ones, (batches, groups, 2): mean and biased variance. If not `centred`, it divides by the RMS.
    """

    elementwise = True

    def __init__(
        self,
        batches: int,
        groups: int,
        eps: float,
        activation: int = 0,
        per_batch: bool = False,
        fixed: tuple[Tensor, Tensor] | None = None,
        tracker: Tracker | None = None,
        centred: bool = True,
    ) -> None:
        self.batches, self.groups, self.eps, self.activation = batches, groups, float(eps), activation
        self.per_batch, self.fixed, self.tracker = per_batch, fixed, tracker
        self.measures, self.centred = fixed is None, centred

    def formula(self, x: Tensor, *parameters: Any) -> Tensor:
        values, axes = pooled(x, self.batches, self.groups)
        shape = self.batches if self.per_batch else 1, 1, *values.shape[2:4], *[1] * (x.ndim - 2)
        if self.fixed is not None:
            mean, variance = (moment.to(x.dtype).reshape(shape) for moment in self.fixed)
            values = values - mean
        elif self.centred:
            values, mean, variance = centre(values, axes)
            if self.tracker is not None and self.tracker.waiting:
                statistics = torch.stack([mean.detach(), variance.detach()], -1)
                self.tracker.update(statistics.reshape(self.batches, self.groups, 2))
        else:
            variance = values.square().mean(axes, keepdim=True)
        if not x.numel():  # its variance is NaN, which would reach the weight's gradient
            variance = variance.nan_to_num(1.0)
        weight, bias = (p if p is None else p.reshape(shape) for p in parameters)
        gain = scale_and_shift(inverse_deviation(variance, self.eps), weight, None)
        return activate(scale_and_shift(values, gain, bias).reshape(x.shape), self.activation)

    def fused(self, x: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor | None:
        if self.per_batch or not self.centred or any(each.requires_grad for each in self.fixed or ()):
            return None
        if self.batches == 1 and self.groups == x.shape[1] and (self.fixed or self.eps > 0):
            return activate(self._fused_batch_norm(x, weight, bias), self.activation)
        if self.batches < len(x) or self.tracker is not None:
            return None
        y = in_one_dtype(lambda x, w, b: torch.group_norm(x, self.groups, w, b, self.eps), x, weight, bias)
        return activate(y, self.activation)

    def _fused_batch_norm(self, x: Tensor, *parameters: Tensor | None) -> Tensor:
        # torch gets buffers of its own. With a momentum of 1 it leaves the batch's statistics in them.
        start = self.fixed or x.new_zeros(2, self.groups)
        mean, variance = (moment.to(torch.float32, copy=True) for moment in start)
        weight, bias = (p if p is None else p.float() for p in parameters)
        y = torch.nn.functional.batch_norm(x, mean, variance, weight, bias, not self.fixed, 1.0, self.eps)
        if self.tracker is not None:
            self.tracker.update(torch.stack([mean, variance * (1 - self.groups / x.numel())], -1)[None])
        return y

    def arrange(self, x: Tensor) -> Tensor | None:
        if self.fixed and not are_constants(x, *self.fixed):
            return None
        x, self.plan = plan_for(
            x, self.batches, self.groups, self.eps, self.activation, self.centred, self.per_batch
        )
        return x

    def forward(self, kernels: ModuleType, x: Tensor, *parameters: Any) -> tuple[Tensor, Tensor]:
        y, statistics = kernels.channels.forward(self.plan, x, *parameters, None, *self.fixed or ())
        if self.tracker is not None:
            self.tracker.update(statistics)
        self.fixed = self.tracker = None
        return y, statistics

    def repeated(self, statistics: Tensor) -> "ChannelNorm":
        """The buffers may have moved on since the kernel read them."""
        if self.measures:
            return self
        mean, variance = statistics[0].unbind(-1)
        return ChannelNorm(1, self.groups, self.eps, self.activation, fixed=(mean, variance))

    def backward(self, kernels: ModuleType, dy: Tensor, *saved: Any) -> tuple[Any, ...]:
        _, weight, bias, _ = saved
        learned = (weight is not None and weight.requires_grad) or (bias is not None and bias.requires_grad)
        return kernels.channels.backward(
            self.plan, dy, *saved, None, not self.measures, for_parameters=learned
        )
