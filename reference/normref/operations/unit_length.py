"""Giving vectors a length: WeightNorm, Scaled Weight Standardization and L2 normalization."""

import math
from types import ModuleType
from typing import Any

from torch import Tensor

from ..backends import takes_numba
from ..formulas.arrays import along
from ..formulas.layernorm import lp_normalize
from ..kernels.plans import Channels
from .centring import centre


class UnitLength:
    """Divides x by its L2 norm over the axes from `first` to before `stop`, or by `least` if that is more.

    If `centred`, the mean comes off first. The one parameter, a gain, needs the axes after the first.
    """

    elementwise = True

    def __init__(self, first: int, stop: int, least: float, centred: bool) -> None:
        self.first, self.stop, self.least, self.centred = first, stop, float(least), centred

    def formula(self, x: Tensor, *parameters: Any) -> Tensor:
        (gain,), axes = parameters, tuple(range(self.first, self.stop))
        y = lp_normalize(centre(x, axes)[0] if self.centred else x, 2, axes, self.least)
        return y if gain is None else along(0, gain, x) * y

    def arrange(self, x: Tensor) -> Tensor | None:
        if not takes_numba(x):
            return None
        parts = x.shape[: self.first], x.shape[self.first : self.stop], x.shape[self.stop :]
        outer, size, inner = map(math.prod, parts)
        if inner > size << 16:  # the kernel's tables would be larger than x
            return None
        sizes = (1, outer, size, False) if inner == 1 else (outer, inner, size, True)
        self.plan = Channels(*sizes, 1, 1, size, self.least**2, centred=self.centred, unit_length=True)
        return x.contiguous()

    def forward(self, kernels: ModuleType, x: Tensor, *parameters: Any) -> tuple[Tensor, Tensor]:
        return kernels.channels.forward(self.plan, x, *parameters, None)

    def backward(self, kernels: ModuleType, dy: Tensor, *saved: Any) -> tuple[Any, ...]:
        x, gain, statistics = saved
        return kernels.channels.backward(self.plan, dy, x, gain, None, statistics)[:2]
