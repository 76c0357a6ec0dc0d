"""Layers that go through time, each as one operation on the CPU's kernels.

Elsewhere they run step by step. That loop is also their formula, for a backward pass that needs one.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..backends import kernels_for
from ..kernels.plans import Frames, Tables
from .running import in_float32, kernels_can_update


class StepStatistics(NamedTuple):
    """Where a norm's statistics come from at each step. The three tables are all given or all None."""

    running_mean: Any = None
    running_var: Any = None
    batches_tracked: Any = None
    training: bool = True
    momentum: float | None = 0.1

    def measured(self, samples: int, steps: int, shared: int) -> int | None:
        """How many of the first steps use their own statistics, or None if the kernels cannot do it.

        Two sequences or more reach the first `shared` steps.
        """
        if self.running_mean is None:
            return steps if self.training and samples > 1 else None
        if not kernels_can_update(*self[:3]) or any(table.requires_grad for table in self[:2]):
            return None
        if not self.training or samples == 1:
            return None if self.training else 0
        return shared

    def copy(self) -> "StepStatistics":
        return StepStatistics._make([*(t if t is None else t.clone() for t in self[:3]), *self[3:]])

    def track(self, kernels: ModuleType, plan: Any, lengths: Tensor | None, statistics: Tensor) -> None:
        if self.running_mean is not None:
            max_steps, channels = self.running_mean.shape
            momentum = self.momentum if self.momentum is None else float(self.momentum)
            tables = Tables(plan.samples, plan.steps, channels, plan.measured, max_steps, momentum)
            with in_float32(*self[:2], changing=plan.measured > 0) as moments:
                kernels.frames.track(tables, statistics, lengths, *moments, self.batches_tracked)


def has_step_kernels(x: Tensor, *others: Tensor | None) -> bool:
    return hasattr(kernels_for(x, *others), "frames")


class _Stepwise:
    """`loop(lengths, x, *parameters, *norms)` computes the same, step by step. Without a plan, it does."""

    def __init__(
        self, plan: Any, lengths: Tensor | None, loop: Callable[..., Tensor], *norms: StepStatistics
    ) -> None:
        self.plan, self.lengths, self.loop, self.norms = plan, lengths, loop, norms

    def formula(self, x: Tensor, *parameters: Any) -> Tensor:
        return self.loop(self.lengths, x, *parameters, *self.norms)

    def arrange(self, x: Tensor) -> Tensor | None:
        return None if self.plan is None else x.contiguous()

    def forward(self, kernels: ModuleType, x: Tensor, *parameters: Any) -> tuple[Any, ...]:
        lengths, norms = self.lengths, self.norms
        self.lengths, self.norms = None, tuple(StepStatistics(None, None, None, *norm[3:]) for norm in norms)

        def track(*statistics: Tensor) -> None:
            for norm, table in zip(norms, statistics, strict=True):
                norm.track(kernels, self.plan, lengths, table)

        # The formula must start from the running statistics that the kernel found.
        before = [table for norm in norms for table in norm.copy()[:3]] if torch.is_grad_enabled() else []
        return (
            *self._family(kernels).forward(self.plan, x, lengths, *parameters, track=track),
            lengths,
            *before,
        )

    def repeated(self, *saved: Any) -> "_Stepwise":
        lengths, *tables = saved[-1 - 3 * len(self.norms) :]
        norms = (
            StepStatistics._make([*tables[3 * i : 3 * i + 3], *norm[3:]]) for i, norm in enumerate(self.norms)
        )
        return type(self)(self.plan, lengths, self.loop, *(norm.copy() for norm in norms))

    def backward(self, kernels: ModuleType, dy: Tensor, *saved: Any) -> tuple[Any, ...]:
        x, *rest, lengths = saved[: -3 * len(self.norms)]
        return self._family(kernels).backward(self.plan, dy, x, lengths, *rest)

    def _family(self, kernels: ModuleType) -> Any:
        return kernels.frames if isinstance(self.plan, Frames) else kernels.cells


class FrameNorm(_Stepwise):
    """Frame-wise BatchNorm of (N, T, C), with a weight and a bias."""

    elementwise = True


class CellRun(_Stepwise):
    """An LSTM or a GRU over its input terms. `kernels.cpu.cells.forward` has its parameters and result."""

    elementwise = False

    def backward(self, kernels: ModuleType, dy: Tensor, *saved: Any) -> tuple[Any, ...]:
        return super().backward(kernels, dy.contiguous(), *saved)
