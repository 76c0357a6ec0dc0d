"""BatchNorm with statistics for each time step."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ..dispatch import run_prepared
from ..formulas.sequences import keep
from ..kernels.plans import Frames
from ..operations.steps import FrameNorm, StepStatistics, has_step_kernels
from . import checks
from .batchnorm import tracked_norm
from .sequences import can_be_read, checked_lengths, sequence_batch_norm

Lengths = Tensor | Sequence[int] | None


def live_at_each_step(x: Tensor, lengths: Tensor | None) -> list[Tensor | None]:
    """For each step of x, (N, T, C), a mask (N,) of the sequences that reach it, or None if all do."""
    steps = x.shape[1]
    if lengths is None:
        return [None] * steps
    shortest = int(lengths.min()) if can_be_read(lengths) else 0
    masks = torch.arange(shortest, steps, device=x.device)[:, None] < lengths
    return [*[None] * shortest, *masks.unbind()]


def _check_tables(layer: str, x: Tensor, channels: int, mean: Any, variance: Any, tracked: Any) -> None:
    if mean is None and variance is None and tracked is None:
        return
    checks.check_given(layer, running_mean=mean, running_var=variance, batches_tracked=tracked)
    if tracked.ndim != 1 or not tracked.numel():
        raise ValueError(f"{layer} expected batches_tracked of shape (steps,), got {tuple(tracked.shape)}")
    checks.check_shapes(layer, x, (tracked.numel(), channels), running_mean=mean, running_var=variance)


def shared_steps(x: Tensor, lengths: Tensor | None) -> int:
    """How many steps two sequences or more reach, where there are two and their lengths can be read."""
    known = lengths is not None and len(lengths) > 1 and lengths.is_cpu and can_be_read(lengths)
    return sorted(lengths.tolist())[-2] if known else x.shape[1]  # type: ignore[union-attr]


def measured_steps(
    layer: str,
    x: Tensor,
    lengths: Tensor | None,
    shared: int,
    channels: int,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
    statistics: StepStatistics,
) -> int | None:
    """Check a frame-wise norm's arguments, and give `statistics.measured` if kernels can read them."""
    checks.check_shapes(layer, x, (channels,), weight=weight, bias=bias)
    checks.check_eps(layer, eps)
    _check_tables(layer, x, channels, *statistics[:3])
    if has_step_kernels(x, lengths, weight, bias, *statistics[:3]):
        return statistics.measured(x.shape[0], x.shape[1], shared)
    return None


def _recorded(step: int, mean: Any, variance: Any, tracked: Any) -> tuple[Any, Any]:
    """The running statistics of `step`, or of the last step that has any if it lies beyond."""
    if mean is None:
        return None, None
    last = (torch.arange(len(tracked), device=tracked.device) * (tracked > 0)).amax(0, keepdim=True)
    row = last.clamp(max=step)
    return mean.index_select(0, row)[0], variance.index_select(0, row)[0]


def step_batch_norm(
    x: Tensor,
    step: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    *,
    live: Tensor | None = None,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    training: bool = True,
    momentum: float | None = 0.1,
    batches_tracked: Tensor | None = None,
) -> Tensor:
    """BatchNorm of one time step, with that step's own statistics.

    Evaluation past the last step that training recorded reuses that step's statistics. A lone live
    sequence has no variance to measure, so training treats it as evaluation does; without running
    statistics it comes out as `bias`.

    Parameters
    ----------
    x : (N, C)
    step : int
        Counted from 0.
    weight, bias : (C,) or None
        Shared by all steps.
    live : (N,) bool or None
        The sequences that reach this step. The others take no part and come out as 0.
    running_mean, running_var : (S, C) or None
        One row a step. Training records nothing from step S on.
    batches_tracked : (S,) int64 or None
        Each row's updates. It is needed along with the running statistics.

    Returns
    -------
    output : (N, C)

    See Also
    --------
    batch_norm

    References
    ----------
    :ref:`rnn-running`

    Examples
    --------
    >>> x, live = torch.tensor([[1.0], [3.0], [99.0]]), torch.tensor([True, True, False])
    >>> normref.functional.step_batch_norm(x, step=0, live=live).T
    tensor([[-1.0000,  1.0000,  0.0000]])
    """
    layer = "step_batch_norm"
    checks.check_input(layer, x, "(N, C)", 2, 2)
    if step < 0:
        raise ValueError(f"{layer} expected a step of at least 0, got {step}")
    tables: tuple[Any, Any, Any] = running_mean, running_var, batches_tracked
    _check_tables(layer, x, x.shape[1], *tables)

    def evaluated() -> Tensor:
        real = x if live is None else keep(live[:, None], x)
        y = run_prepared(
            tracked_norm, (real, *_recorded(step, *tables), weight, bias, None), layer, False, 0, eps
        )
        return y if live is None else keep(live[:, None], y)

    if not training:
        return evaluated()
    recording = running_mean is not None and step < len(running_mean)
    mean, variance, tracked = (table[step] if recording else None for table in tables)
    if live is None:
        return run_prepared(
            tracked_norm, (x, mean, variance, weight, bias, tracked), layer, True, momentum, eps
        )
    checks.check_enough_values(layer, x, len(x), "use a larger batch, or running statistics with eval()")
    frames = x[:, None]
    lengths, count = checked_lengths(layer, frames, live.long())
    state = {"running_mean": mean, "running_var": variance, "momentum": momentum, "batches_tracked": tracked}
    y = sequence_batch_norm(frames, lengths, weight, bias, eps, **state).squeeze(1)  # type: ignore[arg-type]
    if running_mean is None:
        return y
    if isinstance(count, Tensor):  # torch is tracing, so the count cannot be read
        return torch.where(count == 1, evaluated(), y)
    return evaluated() if count == 1 else y


def frame_batch_norm(
    x: Tensor,
    lengths: Lengths = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    **running: Any,
) -> Tensor:
    """Normalize each channel at each time step, over the sequences that reach that step.

    Parameters
    ----------
    x : (N, T, C)
        Padding may hold anything, even NaN. It comes out as 0 and gets no gradient.
    lengths : (N,) or None
        The real frames of each sequence. None means all T.
    weight, bias : (C,) or None
    **running
        running_mean, running_var, training, momentum and batches_tracked, as in `step_batch_norm`.

    Returns
    -------
    output : (N, T, C)

    See Also
    --------
    batch_norm

    References
    ----------
    :ref:`rnn-statistics`

    Examples
    --------
    >>> x = torch.tensor([[[1.0], [30.0]], [[3.0], [10.0]]])
    >>> normref.functional.frame_batch_norm(x)[..., 0]
    tensor([[-1.0000,  1.0000],
            [ 1.0000, -1.0000]])
    """
    layer, statistics = "frame_batch_norm", StepStatistics(**running)
    checks.check_input(layer, x, "(N, T, C)", 3, 3)
    lengths = None if lengths is None or not len(x) else checked_lengths(layer, x, lengths)[0]
    tensors = x, lengths, weight, bias, *statistics[:3]
    return run_prepared(_frame_norm, tensors, shared_steps(x, lengths), eps, *statistics[3:])


def _frame_norm(x: Tensor, *arguments: Any) -> tuple[Any, ...]:
    lengths, weight, bias, mean, variance, tracked, shared, eps, training, momentum = arguments
    statistics = StepStatistics(mean, variance, tracked, training, momentum)
    measured = measured_steps(
        "frame_batch_norm", x, lengths, shared, x.shape[2], weight, bias, eps, statistics
    )
    plan = None if measured is None else Frames._make([*x.shape, measured, float(eps)])
    return FrameNorm(plan, lengths, partial(_loop, eps), statistics), x, weight, bias


def _loop(eps: float, lengths: Tensor | None, x: Tensor, *arguments: Any) -> Tensor:
    weight, bias, statistics = arguments
    frames = [
        step_batch_norm(frame, step, weight, bias, eps, live=live, **statistics._asdict())
        for step, (frame, live) in enumerate(zip(x.unbind(1), live_at_each_step(x, lengths), strict=True))
    ]
    return torch.stack(frames, 1) if frames else x.clone()
