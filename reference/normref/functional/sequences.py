"""BatchNorm for padded sequences."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..dispatch import run, run_prepared
from ..operations.running import Tracker
from ..operations.sequences import SequenceNorm
from ..torch_internals import assert_in_graph, is_observed
from . import checks


def can_be_read(lengths: Tensor) -> bool:
    return not (is_observed() or lengths.is_meta) and type(lengths) is Tensor


def checked_lengths(layer: str, x: Tensor, lengths: Tensor | Sequence[int]) -> tuple[Tensor, int | Tensor]:
    """An int64 copy of `lengths` on the device of x, (N, T, C), and their sum.

    While torch traces, the values cannot be read: the sum is then a tensor.
    """
    lengths = torch.as_tensor(lengths)
    samples, steps, _ = x.shape
    if lengths.shape != (samples,):
        raise ValueError(f"{layer} expected one length a sequence, ({samples},), got {tuple(lengths.shape)}")
    if samples and (lengths.is_floating_point() or lengths.dtype == torch.bool):
        raise TypeError(f"{layer} expected whole numbers as lengths, got {lengths.dtype}")
    copy = lengths.to(torch.int64, copy=True, memory_format=torch.contiguous_format).to(
        x.device, non_blocking=lengths.is_cpu
    )
    if not can_be_read(lengths):
        if torch.compiler.is_compiling():
            assert_in_graph(((copy >= 0) & (copy <= steps)).all(), f"{layer} expected lengths from 0 to T")
        return copy, copy.clamp(0, steps).sum()
    values = lengths.tolist()
    if values and (min(values) < 0 or max(values) > steps):
        raise ValueError(
            f"{layer} expected lengths from 0 to T = {steps}, got {min(values)} to {max(values)}"
        )
    return copy, sum(values)


def sequence_batch_norm(
    x: Tensor,
    lengths: Tensor | Sequence[int],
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
    """Normalize each channel over the real frames of all sequences.

    Parameters
    ----------
    x : (N, T, C)
        Padding may hold anything, even NaN. It comes out as 0 and gets no gradient.
    lengths : (N,)
        The real frames of each sequence. Keep them on the CPU, where reading them does not stall a GPU.
    weight, bias : (C,) or None

    Returns
    -------
    output : (N, T, C)

    See Also
    --------
    batch_norm

    References
    ----------
    :ref:`rnn-padding`

    Examples
    --------
    >>> x = torch.tensor([[[1.0], [3.0], [torch.nan]]])
    >>> normref.functional.sequence_batch_norm(x, lengths=[2]).flatten()
    tensor([-1.0000,  1.0000,  0.0000])
    """
    checks.check_input("sequence_batch_norm", x, "(N, T, C)", 3, 3)
    lengths, count = checked_lengths("sequence_batch_norm", x, lengths)
    tensors = x, lengths, running_mean, running_var, weight, bias, batches_tracked
    if isinstance(count, Tensor) or (training and count < x.shape[0] * x.shape[1]):
        # The count of real frames changes with each batch, so a tape would seldom be used again.
        return run(*_sequence_norm(*tensors, count, training, momentum, eps))
    return run_prepared(_sequence_norm, tensors, x.shape[0] * x.shape[1], training, momentum, eps)


def _sequence_norm(x: Tensor, *arguments: Any) -> tuple[Any, ...]:
    lengths, mean, variance, weight, bias, tracked, count, training, momentum, eps = arguments
    layer = "sequence_batch_norm"
    checks.check_shapes(
        layer, x, x.shape[-1:], weight=weight, bias=bias, running_mean=mean, running_var=variance
    )
    checks.check_eps(layer, eps)
    running = checks.check_running(layer, mean, variance, training, momentum, tracked)
    if not training:
        return SequenceNorm(lengths, count, eps, running), x, weight, bias
    tracker = running and Tracker(count, *running, tracked, momentum)
    return SequenceNorm(lengths, count, eps, None, tracker), x, weight, bias
