"""BatchNorm, and each channel's statistics."""

import math
from typing import Any

from torch import Tensor

from ..dispatch import run_kind, run_prepared
from ..operations.channels import ChannelNorm
from ..operations.modulation import Modulation
from ..operations.moments import ChannelMoments
from ..operations.running import Tracker
from . import checks


def tracked_norm(
    x: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    batches_tracked: Tensor | None,
    layer: str,
    training: bool,
    momentum: float | None,
    eps: float,
    activation: str | None = None,
) -> tuple[Any, ...]:
    """Prepare one statistic a channel, with running statistics. In InstanceNorm each sample has its own."""
    checks.check_input(layer, x, "(N, C, ...)", 2)
    shape = x.shape
    channels, code = shape[1], checks.activation_code(layer, activation)
    checks.check_shapes(
        layer, x, (channels,), weight=weight, bias=bias, running_mean=running_mean, running_var=running_var
    )
    checks.check_eps(layer, eps)
    running = checks.check_running(layer, running_mean, running_var, training, momentum, batches_tracked)
    if not training:
        return ChannelNorm(1, channels, eps, code, False, running), x, weight, bias
    batches = shape[0] if layer == "instance_norm" else 1
    count = shape[0] // max(batches, 1) * math.prod(shape[2:])
    checks.check_enough_values(layer, x, count, "use a larger input, or running statistics with eval()")
    tracker = running and Tracker(count, *running, batches_tracked, momentum)
    return ChannelNorm(batches, channels, eps, code, False, None, tracker), x, weight, bias


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float | None = 0.1,
    eps: float = 1e-5,
    *,
    activation: str | None = None,
    batches_tracked: Tensor | None = None,
) -> Tensor:
    """Normalize each channel over the batch and all positions.

    Parameters
    ----------
    input : (N, C, ...)
        Of any rank, in any memory layout.
    running_mean, running_var : (C,) or None
        Used in evaluation. Training updates them in place, the variance unbiased, unless the batch is
        empty or its statistics are not finite.
    weight, bias : (C,) or None
    training : bool
        Whether to normalize with the batch's own statistics.
    momentum : float or None
        The weight of the new batch. None gives the cumulative average, and needs `batches_tracked`.
    eps : float
        Added to the variance, inside the root.
    activation : None, "relu", "relu6" or "silu"
        Applied to the result in the same pass.
    batches_tracked : 0-d int64 tensor or None
        Counts the updates.

    Returns
    -------
    output : (N, C, ...)
        With the dtype and layout of `input`.

    References
    ----------
    :ref:`bn-forward`

    Examples
    --------
    >>> mean, variance = torch.zeros(1), torch.ones(1)
    >>> normref.functional.batch_norm(torch.tensor([[1.0], [3.0]]), mean, variance, training=True)
    tensor([[-1.0000],
            [ 1.0000]])
    >>> mean, variance
    (tensor([0.2000]), tensor([1.1000]))
    """
    if training and eps == 0:
        raise ValueError("batch_norm expected a positive eps in training, got 0")
    tensors = input, running_mean, running_var, weight, bias, batches_tracked
    return run_prepared(tracked_norm, tensors, "batch_norm", training, momentum, eps, activation)


def channel_moments(x: Tensor, *, per_sample: bool = False) -> tuple[Tensor, Tensor]:
    """Each channel's mean and biased variance, differentiable and in float32 at least.

    Parameters
    ----------
    x : (N, C, ...)
    per_sample : bool
        Whether each sample has its own, as in InstanceNorm.

    Returns
    -------
    mean, variance : (C,), or (N, C) if `per_sample`

    References
    ----------
    :ref:`cnn-forward`

    Examples
    --------
    >>> normref.functional.channel_moments(torch.tensor([[1.0, 10.0], [3.0, 30.0]]))
    (tensor([ 2., 20.]), tensor([  1., 100.]))
    """
    checks.check_input("channel_moments", x, "(N, C, ...)", 2)
    statistics = run_kind(ChannelMoments, (x.shape[0] if per_sample else 1,), x)
    mean, variance = (statistics if per_sample else statistics[0]).unbind(-1)
    return mean, variance


def standardized_by(x: Tensor, mean: Tensor, scale: Tensor) -> Tensor:
    """(x - mean) * scale for x, (N, C, ...), and the other two, (N, C)."""
    # The shift is 0, and is there for the mean's gradient.
    return run_kind(Modulation, (), x, scale, (mean.detach() - mean) * scale, mean.detach())
