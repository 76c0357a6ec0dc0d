"""Updating running statistics."""

import contextlib
from collections.abc import Iterator

import torch
from torch import Tensor

from ..backends import KERNEL_DTYPES, kernels_for
from ..formulas import update_running
from ..kernels.plans import Running
from ..torch_internals import transforms_are_active, without_transforms


def kernels_can_update(running_mean: Tensor, running_var: Tensor, batches_tracked: Tensor | None) -> bool:
    counts = batches_tracked is None or (
        batches_tracked.dtype == torch.int64 and batches_tracked.is_contiguous()
    )
    return counts and running_mean.dtype in KERNEL_DTYPES and running_var.dtype in KERNEL_DTYPES


@contextlib.contextmanager
def in_float32(*buffers: Tensor, changing: bool = True) -> Iterator[list[Tensor]]:
    """The buffers as contiguous float32, for a kernel. Those that had to be copied are written back."""
    copies = [buffer.float().contiguous() for buffer in buffers]
    yield copies
    for buffer, copy in zip(buffers, copies, strict=True):
        if changing and copy is not buffer:
            buffer.detach().copy_(copy.detach())


class Tracker:
    """One call's update of the running statistics, from statistics of `count` values each.

    As in torch the running variance is unbiased, and a `momentum` of None gives the cumulative average.
    An operation updates as soon as it has measured, since checkpointing may cut a repeated forward pass
    short. Its formula may run again in the backward pass, and the tracker is then no longer `waiting`.
    """

    def __init__(
        self,
        count: int | Tensor,
        running_mean: Tensor,
        running_var: Tensor,
        batches_tracked: Tensor | None,
        momentum: float | None,
    ) -> None:
        self.count, self.momentum = count, None if momentum is None else float(momentum)
        self.buffers = running_mean, running_var, batches_tracked
        self.waiting = True

    def update(self, statistics: Tensor) -> None:
        """Blend `statistics`, (batches, C, 2), into the buffers.

        A batch that is empty or not finite changes nothing and is not counted, so it cannot ruin evaluation.
        """
        self.waiting, count, buffers = False, self.count, self.buffers
        if not statistics.numel() or (not isinstance(count, Tensor) and count < 2):
            return
        kernels = kernels_for(*buffers, statistics)
        if (
            kernels is not None
            and isinstance(count, int)
            and statistics.dtype == torch.float64
            and statistics.is_contiguous()
            and kernels_can_update(*buffers)
        ):
            batches, channels, _ = statistics.shape
            plan = Running(batches, channels, count, self.momentum)
            with in_float32(*buffers[:2]) as moments:
                kernels.running.update(plan, statistics, *moments, buffers[2])
        elif _can_leave_transforms(statistics, *buffers):
            # torch.func lets only its own BatchNorm change a tensor from outside the function.
            bare = [t if t is None else torch.func.debug_unwrap(t) for t in (statistics, *buffers)]
            with without_transforms():
                self._blend(*bare)  # type: ignore[arg-type]
        else:
            self._blend(statistics, *buffers)

    def _blend(
        self, statistics: Tensor, running_mean: Tensor, running_var: Tensor, batches_tracked: Tensor | None
    ) -> None:
        mean, variance = statistics.detach().mean(0).unbind(-1)
        count = self.count.to(variance.dtype) if isinstance(self.count, Tensor) else self.count
        variance = variance * (count / (count - 1))
        usable = mean.isfinite().all() & variance.isfinite().all() & (count > 1)
        momentum: Tensor | float | None = self.momentum
        if batches_tracked is not None:
            batches_tracked.add_(usable)
            momentum = 1 / batches_tracked.to(mean.dtype) if momentum is None else momentum
        # detach(): like torch's own layers, the update is invisible to autograd.
        for running, batch in ((running_mean.detach(), mean), (running_var.detach(), variance)):
            blended = update_running(running.to(batch.dtype), batch, momentum)  # type: ignore[arg-type]
            running.copy_(torch.where(usable, blended, running))


def _can_leave_transforms(*tensors: Tensor | None) -> bool:
    """Whether torch.func is active, and has given none of the tensors a batch axis."""
    if torch.compiler.is_compiling() or not transforms_are_active():
        return False
    return all(t is None or torch.func.debug_unwrap(t).shape == t.shape for t in tensors)
