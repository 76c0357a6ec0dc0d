"""Keeping the formulas accurate in float32 and in 16 bits."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


def working_dtype(x: Tensor) -> torch.dtype:
    """16-bit values are computed in float32."""
    return torch.float64 if x.dtype == torch.float64 else torch.float32


def in_working_dtype(formula: Callable[..., Tensor], x: Tensor, *arguments: Any) -> Tensor:
    """`formula(x, *arguments)` with every tensor upcast once, and the result rounded once."""
    dtype = working_dtype(x)
    wide = (argument.to(dtype) if isinstance(argument, Tensor) else argument for argument in arguments)
    return formula(x.to(dtype), *wide).to(x.dtype)


def in_one_dtype(operator: Callable[..., Tensor], x: Tensor, *parameters: Tensor | None) -> Tensor:
    """Call one of torch's operators, most of which want their parameters in the dtype of x."""
    if all(parameter is None or parameter.dtype == x.dtype for parameter in parameters):
        return operator(x, *parameters)
    return in_working_dtype(operator, x, *parameters)


def scale_and_shift(xhat: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    """The affine step, with either half optional."""
    y = xhat if weight is None else xhat * weight
    return y if bias is None else y + bias
