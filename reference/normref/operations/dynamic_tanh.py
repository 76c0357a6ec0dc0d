"""Dynamic Tanh, which squashes each value by itself."""

from types import ModuleType
from typing import Any

from torch import Tensor

from .. import formulas
from ..backends import takes_numba
from ..kernels.plans import Rows


class Squash:
    """DyT of (..., D), with the parameters alpha, weight and bias."""

    elementwise = True

    def formula(self, x: Tensor, *parameters: Any) -> Tensor:
        return formulas.dynamic_tanh(x, *parameters)

    def arrange(self, x: Tensor) -> Tensor | None:
        if not takes_numba(x):
            return None
        self.plan = Rows(1, x.numel() // x.shape[-1], x.shape[-1], 0.0, False)
        return x.contiguous()

    def forward(self, kernels: ModuleType, x: Tensor, *parameters: Any) -> tuple[Tensor]:
        return (kernels.dynamic_tanh.forward(self.plan, x, *parameters),)

    def backward(self, kernels: ModuleType, dy: Tensor, *saved: Any) -> tuple[Tensor, ...]:
        return kernels.dynamic_tanh.backward(self.plan, dy, *saved[:3])
