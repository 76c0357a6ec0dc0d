"""BatchNorm over the real frames of padded sequences."""

from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from .. import formulas
from ..formulas.sequences import masked_mean, masked_moments, real_frames
from ..kernels.plans import Channels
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
        if self.tracker is not None and self.tracker.waiting:
            mean, variance = masked_moments(near.detach(), mask, (0, 1))
            self.tracker.update(torch.stack([rough + mean, variance], -1)[0])
        gamma = x.new_ones(x.shape[2]) if weight is None else weight
        beta = x.new_zeros(x.shape[2]) if bias is None else bias
        return formulas.sequence_batch_norm(near, self.lengths, gamma, beta, self.eps)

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
