"""Variants of BatchNorm that depend less on the batch. x is (N, C, ...) throughout."""

import math
from typing import Any

import torch
from torch import Tensor

from .. import formulas
from ..dispatch import run_kind, run_prepared
from ..formulas.arrays import along
from ..operations.channels import ChannelNorm
from ..operations.modulation import Modulation
from ..operations.precision import scale_and_shift, working_dtype
from ..operations.running import Tracker
from . import checks
from .batchnorm import batch_norm, channel_moments, tracked_norm


def _check_statistics(
    layer: str, x: Tensor, mean: Tensor, variance: Tensor, weight: Tensor | None, bias: Tensor | None
) -> None:
    checks.check_input(layer, x, "(N, C, ...)", 2)
    checks.check_given(layer, running_mean=mean, running_var=variance)
    checks.check_shapes(
        layer, x, x.shape[1:2], running_mean=mean, running_var=variance, weight=weight, bias=bias
    )


def frozen_batch_norm(
    x: Tensor, running_mean: Tensor, running_var: Tensor, weight: Tensor, bias: Tensor, eps: float = 1e-5
) -> Tensor:
    """BatchNorm as a fixed scale and shift: the four tensors, each (C,), neither move nor get gradients.

    Parameters
    ----------
    x : (N, C, ...)
    running_mean, running_var, weight, bias : (C,)

    Returns
    -------
    output : (N, C, ...)

    See Also
    --------
    batch_norm

    References
    ----------
    :ref:`cnn-frozen`

    Examples
    --------
    >>> mean, variance, weight, bias = torch.tensor([[1.0], [4.0], [1.0], [0.0]])
    >>> normref.functional.frozen_batch_norm(torch.tensor([[5.0]]), mean, variance, weight, bias, eps=0)
    tensor([[2.]])
    """
    return run_prepared(_frozen, (x, running_mean, running_var, weight, bias), eps)


def _frozen(x: Tensor, *arguments: Any) -> tuple[Any, ...]:
    layer, (mean, variance, weight, bias, eps) = "frozen_batch_norm", arguments
    _check_statistics(layer, x, mean, variance, weight, bias)
    checks.check_given(layer, weight=weight, bias=bias)
    mean, variance, weight, bias = (each.detach() if each.requires_grad else each for each in arguments[:4])
    return tracked_norm(x, mean, variance, weight, bias, None, layer, False, 0.0, eps)


def batch_group_norm(
    x: Tensor,
    ghost_size: int,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    *,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    training: bool = True,
    momentum: float | None = 0.1,
    batches_tracked: Tensor | None = None,
) -> Tensor:
    """Normalize over each run of `ghost_size` samples and each group of adjacent channels.

    Parameters
    ----------
    x : (N, C, ...)
    ghost_size : int
        The samples in a run. Those left over join the last run, which the running statistics then skip
        unless it is alone.
    num_groups : int
        The number of groups, which must divide C.
    weight, bias : (C,) or None
    running_mean, running_var : (num_groups,) or None
        They move once a call, towards the average of the runs' statistics.

    Returns
    -------
    output : (N, C, ...)

    See Also
    --------
    batch_norm

    References
    ----------
    :ref:`rep-batch-group`

    Examples
    --------
    >>> x = torch.tensor([[1.0, 1.0], [3.0, 3.0]])
    >>> normref.functional.batch_group_norm(x, ghost_size=2, num_groups=1)
    tensor([[-1.0000, -1.0000],
            [ 1.0000,  1.0000]])
    """
    layer = "batch_group_norm"
    checks.check_input(layer, x, "(N, C, ...)", 2)
    ghost_size = checks.whole_number(layer, "ghost_size", ghost_size)
    uneven = None
    if (training or running_mean is None) and x.shape[0] % ghost_size and x.shape[0] > 2 * ghost_size:
        x, uneven = x.tensor_split([(x.shape[0] // ghost_size - 1) * ghost_size])
    tensors = x, running_mean, running_var, weight, bias, batches_tracked
    y = run_prepared(_ghosts, tensors, ghost_size, num_groups, training, momentum, eps)
    if uneven is None:
        return y
    return torch.cat([y, batch_group_norm(uneven, len(uneven), num_groups, weight, bias, eps)])


def _ghosts(x: Tensor, *arguments: Any) -> tuple[Any, ...]:
    mean, variance, weight, bias, tracked, ghost_size, groups, training, momentum, eps = arguments
    layer, channels = "batch_group_norm", x.shape[1]
    groups = checks.divisor(layer, "num_groups", groups, "channels", channels)
    checks.check_shapes(layer, x, (channels,), weight=weight, bias=bias)
    checks.check_shapes(layer, x, (groups,), running_mean=mean, running_var=variance)
    checks.check_eps(layer, eps)
    running = checks.check_running(layer, mean, variance, training, momentum, tracked)
    if running is not None and not training:
        mean, variance = (moment.repeat_interleave(channels // groups) for moment in running)
        return ChannelNorm(1, channels, eps, fixed=(mean, variance)), x, weight, bias
    ghosts = max(len(x) // ghost_size, 1)
    count = math.prod(x.shape) // (ghosts * groups)
    checks.check_enough_values(layer, x, count, "pool more samples or more channels")
    tracker = running and Tracker(count, *running, tracked, momentum)
    return ChannelNorm(ghosts, groups, eps, tracker=tracker), x, weight, bias


def ghost_batch_norm(
    x: Tensor,
    ghost_size: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    **running: Any,
) -> Tensor:
    """BatchNorm of each run of `ghost_size` samples: `batch_group_norm` with one channel a group.

    Parameters
    ----------
    **running
        The keyword arguments of `batch_group_norm`, with running statistics of shape (C,).

    Returns
    -------
    output : (N, C, ...)

    See Also
    --------
    batch_group_norm

    References
    ----------
    :ref:`rep-ghost`

    Examples
    --------
    >>> normref.functional.ghost_batch_norm(torch.tensor([[1.0], [3.0], [10.0], [30.0]]), 2).T
    tensor([[-1.0000,  1.0000, -1.0000,  1.0000]])
    """
    checks.check_input("ghost_batch_norm", x, "(N, C, ...)", 2)
    return batch_group_norm(x, ghost_size, x.shape[1], weight, bias, eps, **running)


def example_weighted_batch_norm(
    x: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    alpha: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """BatchNorm in evaluation, where each example has a share `alpha` in its own statistics.

    Parameters
    ----------
    x : (N, C, ...)
    running_mean, running_var : (C,)
    alpha : float
        From 0, which is plain evaluation, to 1, which is InstanceNorm.

    Returns
    -------
    output : (N, C, ...)

    See Also
    --------
    batch_norm

    References
    ----------
    :ref:`rep-weighing`

    Examples
    --------
    >>> x, mean, variance = torch.tensor([[[10.0, 30.0]]]), torch.zeros(1), torch.ones(1)
    >>> normref.functional.example_weighted_batch_norm(x, mean, variance, alpha=1.0)
    tensor([[[-1.,  1.]]])
    """
    layer = "example_weighted_batch_norm"
    _check_statistics(layer, x, running_mean, running_var, weight, bias)
    checks.check_eps(layer, eps)
    if not 0 <= alpha <= 1:
        raise ValueError(f"{layer} expected an alpha from 0 to 1, got {alpha}")
    # Measured from the running mean, a large mean loses nothing to rounding.
    near = x.to(working_dtype(x)) - along(1, running_mean, x)
    own = channel_moments(near, per_sample=True)
    mean, variance = formulas.weigh_moments(own, (0, running_var.to(near.dtype)), alpha)
    scale = scale_and_shift((variance + eps) ** -0.5, weight, None)
    shift = scale_and_shift(-mean, scale, bias)
    return run_kind(Modulation, (), near, scale, shift, None).to(x.dtype)


def batch_renorm(
    x: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float | None = 0.1,
    eps: float = 1e-5,
    *,
    r_max: float = 3.0,
    d_max: float = 5.0,
    batches_tracked: Tensor | None = None,
) -> Tensor:
    """BatchNorm whose training output is corrected towards what evaluation would give.

    The correction carries no gradient. Limits of 1 and 0 give plain BatchNorm.

    Parameters
    ----------
    x : (N, C, ...)
    running_mean, running_var : (C,)
        Used in both modes. Training updates them in place.
    r_max, d_max : float
        The correction is a scale from 1 / `r_max` to `r_max`, and a shift of at most `d_max`.

    Returns
    -------
    output : (N, C, ...)

    See Also
    --------
    batch_norm

    References
    ----------
    :ref:`rep-renorm`

    Examples
    --------
    >>> x, mean, variance = torch.tensor([[1.0], [3.0]]), torch.zeros(1), torch.ones(1)
    >>> normref.functional.batch_renorm(x, mean, variance, training=True, d_max=0.5).T
    tensor([[-0.5000,  1.5000]])
    """
    _check_statistics("batch_renorm", x, running_mean, running_var, weight, bias)
    if not (r_max >= 1 and d_max >= 0):
        raise ValueError(f"batch_renorm expected r_max >= 1 and d_max >= 0, got {r_max} and {d_max}")
    if training and x.numel():
        near = x.detach().to(working_dtype(x)) - along(1, running_mean, x)
        r, d = formulas.renorm_correction(near, 0, running_var.to(near.dtype), r_max, d_max, eps)
        weight, bias = scale_and_shift(r, weight, None), scale_and_shift(d, weight, bias)
    return batch_norm(
        x, running_mean, running_var, weight, bias, training, momentum, eps, batches_tracked=batches_tracked
    )
