"""A scale and a shift for each channel of each sample, which other layers compute for themselves."""

from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from .channels import plan_for


class Modulation:
    """(x - origin) * (`offset` + weight) + bias, where x has its samples first and its channels at `dim`.

    The other three are (N, C). `origin` may be None, and gets no gradient.
    """

    elementwise = True

    def __init__(self, dim: int = 1, offset: float = 0.0) -> None:
        self.dim, self.offset = dim, offset

    def formula(self, x: Tensor, *parameters: Any) -> Tensor:
        shape = [x.shape[axis] if axis in (0, self.dim) else 1 for axis in range(x.ndim)]
        weight, bias, origin = parameters
        near = x if origin is None else x - origin.reshape(shape)
        return torch.addcmul(bias.reshape(shape), near, weight.reshape(shape) + self.offset)

    def arrange(self, x: Tensor) -> Tensor:
        moved = x if self.dim == 1 else x.movedim(self.dim, 1)
        arranged, self.plan = plan_for(moved, moved.shape[0], moved.shape[1], 0.0, 0, True, True)
        return x if arranged is moved else arranged.movedim(1, self.dim)

    def forward(self, kernels: ModuleType, x: Tensor, *parameters: Any) -> tuple[Tensor, ...]:
        weight, bias, origin = parameters
        gain = weight.detach().float().contiguous()  # a tensor of its own, as a tape takes none twice
        gain = gain + self.offset if self.offset else gain
        origin = torch.zeros_like(gain) if origin is None else origin
        y, statistics = kernels.channels.forward(self.plan, x, gain, bias, None, origin)
        return y, gain, statistics

    def backward(self, kernels: ModuleType, dy: Tensor, *saved: Any) -> tuple[Any, ...]:
        x, _, _, _, gain, statistics = saved
        return *kernels.channels.backward(self.plan, dy, x, gain, gain, statistics, None, True), None
