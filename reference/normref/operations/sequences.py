"""BatchNorm over the real frames of padded sequences."""

from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from ..formulas.sequences import keep, masked_mean, masked_moments, real_frames
from ..kernels.plans import Channels
from .centring import inverse_deviation
from .channels import are_constants
from .precision import scale_and_shift
from .running import Tracker


class SequenceNorm:
    """x is (N, T, C), and `lengths` add up to `count`. `fixed` and `tracker` are as in `ChannelNorm`."""

    elementwise = True

    def __init__(
        self,
        lengths: Any,
        count: int | Tensor,
        eps: float,
        fixed: tuple[Tensor, Tensor] | None = None,
        tracker: Tracker | None = None,
    ) -> None:
        self.lengths, self.count, self.eps = lengths, count, float(eps)
        self.fixed, self.tracker, self.measures = fixed, tracker, fixed is None

    def formula(self, x: Tensor, *parameters: Any) -> Tensor:
        weight, bias = parameters
        mask = real_frames(x, self.lengths)
        if self.fixed is not None:
            mean, variance = (moment.to(x.dtype) for moment in self.fixed)
        else:
            rough = masked_mean(x.detach(), mask, (0, 1))  # as in `centring.centre`
            x = x - rough
            mean, variance = masked_moments(x, mask, (0, 1))
            if self.tracker is not None and self.tracker.waiting:
                self.tracker.update(torch.stack([rough + mean, variance], -1)[0].detach())
        gain = scale_and_shift(inverse_deviation(variance, self.eps), weight, None)
        return keep(mask, scale_and_shift(keep(mask, x - mean), gain, bias))

    def arrange(self, x: Tensor) -> Tensor | None:
        if not (isinstance(self.count, int) and self.count and are_constants(x, *self.fixed or ())):
            return None
        samples, steps, channels = x.shape
        self.plan = Channels(samples, channels, steps, True, samples, 1, self.count, self.eps)
        return x.contiguous()

    def forward(self, kernels: ModuleType, x: Tensor, *parameters: Any) -> tuple[Tensor, ...]:
        lengths = self.lengths
        y, statistics = kernels.channels.forward(self.plan, x, *parameters, lengths, *self.fixed or ())
        if self.tracker is not None:
            self.tracker.update(statistics)
        self.lengths = self.fixed = self.tracker = None
        return y, statistics, lengths

    def repeated(self, statistics: Tensor, lengths: Tensor) -> "SequenceNorm":
        mean, variance = statistics[0].unbind(-1)
        return SequenceNorm(lengths, self.count, self.eps, None if self.measures else (mean, variance))

    def backward(self, kernels: ModuleType, dy: Tensor, *saved: Any) -> tuple[Any, ...]:
        return kernels.channels.backward(self.plan, dy, *saved, not self.measures)
