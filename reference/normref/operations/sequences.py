"""BatchNorm over the real frames of padded sequences."""

from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from ..formulas.sequences import keep, masked_mean, masked_moments, real_frames
from ..kernels.plans import Channels
from .centring import inverse_deviation
from .precision import scale_and_shift
from .running import Tracker


class SequenceNorm:
    """x is (N, T, C), and `lengths` add up to `count`. A `tracker` is told the statistics, (1, C, 2)."""

    elementwise = True

    def __init__(self, lengths: Tensor, count: int | Tensor, eps: float, tracker: Tracker | None) -> None:
        self.lengths, self.count, self.eps, self.tracker = lengths, count, float(eps), tracker

    def formula(self, x: Tensor, *parameters: Any) -> Tensor:
        weight, bias = parameters
        mask = real_frames(x, self.lengths)
        rough = masked_mean(x.detach(), mask, (0, 1))  # as in `centring.centre`
        near = x - rough
        mean, variance = masked_moments(near, mask, (0, 1))
        if self.tracker is not None and self.tracker.waiting:
            self.tracker.update(torch.stack([rough + mean, variance], -1)[0].detach())
        gain = scale_and_shift(inverse_deviation(variance, self.eps), weight, None)
        return keep(mask, scale_and_shift(keep(mask, near - mean), gain, bias))

    def arrange(self, x: Tensor) -> Tensor | None:
        if not isinstance(self.count, int) or not self.count:
            return None
        samples, steps, channels = x.shape
        self.plan = Channels(samples, channels, steps, True, samples, 1, self.count, self.eps)
        return x.contiguous()

    def forward(self, kernels: ModuleType, x: Tensor, *parameters: Any) -> tuple[Tensor, Tensor]:
        y, statistics = kernels.channels.forward(self.plan, x, *parameters, self.lengths)
        if self.tracker is not None:
            self.tracker.update(statistics)
        return y, statistics

    def backward(self, kernels: ModuleType, dy: Tensor, *saved: Any) -> tuple[Any, ...]:
        return kernels.channels.backward(self.plan, dy, *saved, self.lengths)
