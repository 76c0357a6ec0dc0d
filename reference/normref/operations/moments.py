"""Channel statistics as a result of their own, for layers that do more with them than standardize."""

from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from .centring import centre
from .channels import plan_for, pooled


class ChannelMoments:
    """Each channel's mean and biased variance in each of `batches` runs of samples: (batches, C, 2)."""

    elementwise = False

    def __init__(self, batches: int) -> None:
        self.batches = batches

    def formula(self, x: Tensor, *parameters: Any) -> Tensor:
        _, mean, variance = centre(*pooled(x, self.batches, x.shape[1]))
        return torch.stack([mean, variance], -1).reshape(self.batches, x.shape[1], 2)

    def arrange(self, x: Tensor) -> Tensor:
        x, self.plan = plan_for(x, self.batches, x.shape[1], 0.0, 0, True, True)
        return x

    def forward(self, kernels: ModuleType, x: Tensor, *parameters: Any) -> tuple[Tensor, Tensor]:
        statistics = kernels.channels.moments(self.plan, x)
        return statistics.float(), statistics

    def backward(self, kernels: ModuleType, dy: Tensor, *saved: Any) -> tuple[Tensor]:
        x, statistics = saved
        # dx = (dmean + 2 * dvariance * (x - mean)) / count, which is one more scale and shift of x.
        mean, count = statistics[..., 0], self.plan.pooled_values
        high, slope = mean.float(), dy[..., 1] / (count / 2)
        level = torch.addcmul(dy[..., 0] / count, slope, high - mean)
        return (kernels.channels.forward(self.plan, x, slope, level, None, high)[0],)
