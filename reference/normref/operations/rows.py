"""Normalizing each token over its trailing axes."""

import math
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from .. import formulas
from ..kernels.plans import Rows
from .centring import centre, inverse_deviation
from .precision import in_one_dtype, in_working_dtype, scale_and_shift


class RowNorm:
    """LayerNorm over the last `rank` axes, or RMSNorm if not `centred`. The gain is `offset` + weight.

    With `per_sample`, x is (N, T, D) and the parameters are (N, D).
    """

    elementwise = True

    def __init__(
        self, rank: int, eps: float, centred: bool, offset: float = 0.0, per_sample: bool = False
    ) -> None:
        self.rank, self.centred, self.per_sample = rank, centred, per_sample
        self.eps, self.offset = float(eps), float(offset)
        self.torch_is_as_accurate = not centred and not offset  # it loses digits only to a large mean

    def _gain(self, weight: Tensor | None) -> Tensor | None:
        return weight + self.offset if self.offset and weight is not None else weight

    def formula(self, x: Tensor, *parameters: Any) -> Tensor:
        weight, bias = (p[:, None] if self.per_sample else p for p in parameters)
        x, axes = x.contiguous(), tuple(range(-self.rank, 0))  # as the kernels' output is
        if self.centred:
            x, _, variance = centre(x, axes)
        else:
            variance = x.square().mean(axes, keepdim=True)
        return scale_and_shift(x * inverse_deviation(variance, self.eps), self._gain(weight), bias)

    def fused(self, x: Tensor, *parameters: Any) -> Tensor:
        shape = x.shape[-self.rank :]

        def operator(x: Tensor, weight: Any, bias: Any) -> Tensor:
            if self.per_sample:
                return formulas.film(torch.layer_norm(x, shape, eps=self.eps), weight, bias)
            if self.centred:
                return torch.layer_norm(x, shape, weight, bias, self.eps)
            return torch.rms_norm(x, shape, self._gain(weight), self.eps)

        # An offset is added in float32.
        return (in_working_dtype if self.offset else in_one_dtype)(operator, x, *parameters)

    def arrange(self, x: Tensor) -> Tensor:
        shape = x.shape
        width = shape[-1] if self.rank == 1 else math.prod(shape[-self.rank :])
        sets = shape[0] if self.per_sample else 1
        self.plan = Rows(sets, x.numel() // (sets * width), width, self.eps, self.centred, self.offset)
        return x.contiguous()

    def forward(self, kernels: ModuleType, x: Tensor, *parameters: Any) -> tuple[Tensor, Tensor]:
        y, _, statistics = kernels.rows.forward(self.plan, x, *parameters, None)
        return y, statistics

    def backward(self, kernels: ModuleType, dy: Tensor, *saved: Any) -> tuple[Any, ...]:
        x, weight, bias, statistics, *dsummed = saved
        return kernels.rows.backward(self.plan, dy, x, weight, bias, statistics, *dsummed)
