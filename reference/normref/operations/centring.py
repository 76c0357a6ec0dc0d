"""Measuring statistics with torch operations, for calls that no kernel takes."""

from typing import Any

import torch
from torch import Tensor

from ..backends import current_choice
from ..formulas.arrays import Axes
from ..torch_internals import is_observed


def _centre(x: Tensor, axes: Axes) -> tuple[Tensor, Tensor, Tensor]:
    # A large mean is rounded coarsely, so it comes off in two parts.
    rough = x.detach().mean(axes, keepdim=True)
    near = x - rough
    rest = near.mean(axes, keepdim=True)
    distance = near.sub_(rest)
    return distance, rough + rest, distance.square().mean(axes, keepdim=True)


class _Centre(torch.autograd.Function):
    """`_centre` with its gradient written out, which saves most of autograd's passes over x.

    The gradient is made of torch operations on an output, so it can be differentiated any number of times.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, axes: Axes) -> tuple[Tensor, Tensor, Tensor]:
        distance, mean, variance = _centre(x, axes)
        ctx.save_for_backward(distance)
        ctx.axes, ctx.share = axes, mean.numel() / x.numel()
        return distance, mean, variance

    @staticmethod
    def backward(ctx: Any, ddistance: Tensor, dmean: Tensor, dvariance: Tensor) -> tuple[Tensor, None]:
        level = (dmean - ddistance.sum(ctx.axes, keepdim=True)) * ctx.share
        return torch.addcmul(ddistance + level, ctx.saved_tensors[0], dvariance * (2 * ctx.share)), None


def centre(x: Tensor, axes: Axes) -> tuple[Tensor, Tensor, Tensor]:
    """x minus its mean over `axes`; and that mean and the biased variance, with those axes kept."""
    plainly = is_observed() or current_choice() == "formulas" or not x.numel()
    return _centre(x, axes) if plainly else _Centre.apply(x, axes)


def inverse_deviation(variance: Tensor, eps: float) -> Tensor:
    # The gradient of `rsqrt` cubes its result, which in float32 vanishes from a deviation of 1e13 on.
    return (variance + eps).sqrt().reciprocal()
