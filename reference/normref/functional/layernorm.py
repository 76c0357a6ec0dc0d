"""Layers that normalize each token by itself."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .. import formulas
from ..dispatch import run_kind, run_on_sum, run_prepared
from ..operations.precision import working_dtype
from ..operations.rows import RowNorm
from ..operations.unit_length import UnitLength
from . import checks


def _row_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    layer: str,
    normalized_shape: Sequence[int],
    eps: Any,
    offset: float,
) -> tuple[Any, ...]:
    checks.check_input(layer, x, "(..., *normalized_shape)", 1)
    if not isinstance(normalized_shape, (tuple, list)):
        raise TypeError(
            f"{layer} expected normalized_shape to be a tuple such as (D,), got {normalized_shape!r}"
        )
    shape = tuple(normalized_shape)
    if not shape or x.shape[-len(shape) :] != shape:
        raise ValueError(f"{layer} expected an input whose shape ends in {shape}, got {tuple(x.shape)}")
    checks.check_shapes(layer, x, shape, weight=weight, bias=bias)
    centred = layer == "layer_norm"
    eps = torch.finfo(working_dtype(x)).eps if eps is None and not centred else eps
    return RowNorm(len(shape), eps, centred, offset), checks.follow_autocast(x), weight, bias


def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Standardize each token over its trailing axes, then scale and shift it.

    Parameters
    ----------
    input : (..., *normalized_shape)
    normalized_shape : tuple of int
        The sizes of the trailing axes, usually (D,).
    weight, bias : normalized_shape, or None
    eps : float
        Added to the variance, inside the root.

    Returns
    -------
    output : (..., *normalized_shape)

    References
    ----------
    :ref:`ln-forward`

    Examples
    --------
    >>> normref.functional.layer_norm(torch.tensor([[1.0, 3.0], [30.0, 10.0]]), (2,))
    tensor([[-1.0000,  1.0000],
            [ 1.0000, -1.0000]])
    """
    return run_prepared(_row_norm, (input, weight, bias), "layer_norm", normalized_shape, eps, 0.0)


def rms_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    eps: float | None = None,
    *,
    offset: float = 0.0,
) -> Tensor:
    """Divide each token by its root mean square, then scale it.

    Parameters
    ----------
    input : (..., *normalized_shape)
    weight : normalized_shape, or None
    eps : float or None
        Inside the root. None means float64's machine epsilon for float64, and float32's otherwise.
    offset : float
        The gain is `offset` + `weight`, added in float32. Gemma's offset is 1.

    Returns
    -------
    output : (..., *normalized_shape)

    See Also
    --------
    layer_norm

    References
    ----------
    :ref:`ln-rms`

    Examples
    --------
    >>> normref.functional.rms_norm(torch.tensor([[1.0, 7.0]]), (2,))
    tensor([[0.2000, 1.4000]])
    """
    return run_prepared(_row_norm, (input, weight, None), "rms_norm", normalized_shape, eps, offset)


def add_rms_norm(
    x: Tensor, residual: Tensor, weight: Tensor | None, eps: float = 1e-6
) -> tuple[Tensor, Tensor]:
    """Add a residual and apply RMSNorm in one pass, as between two pre-norm blocks.

    Parameters
    ----------
    x, residual : (..., D)
    weight : (D,) or None
    eps : float
        Added to the mean square, inside the root.

    Returns
    -------
    y, summed : (..., D)
        RMSNorm(x + residual), and x + residual.

    References
    ----------
    :ref:`fast-fusion`

    Examples
    --------
    >>> normref.functional.add_rms_norm(torch.tensor([0.0, 3.0]), torch.tensor([1.0, 4.0]), None)
    (tensor([0.2000, 1.4000]), tensor([1., 7.]))
    """
    return run_on_sum(_add_rms_norm, (x, residual, weight), eps)


def _add_rms_norm(x: Tensor, residual: Tensor, weight: Tensor | None, eps: float) -> tuple[Any, ...]:
    checks.check_input("add_rms_norm", x, "(..., D)", 1)
    checks.check_given("add_rms_norm", residual=residual)
    checks.check_shapes("add_rms_norm", x, x.shape, residual=residual)
    checks.check_shapes("add_rms_norm", x, x.shape[-1:], weight=weight)
    checks.check_eps("add_rms_norm", eps)
    return RowNorm(1, eps, False), x, residual, weight, None


def ada_layer_norm(x: Tensor, scale: Tensor, shift: Tensor, eps: float = 1e-6) -> Tensor:
    """LN(x) * (1 + scale) + shift, with a scale and a shift for each sample.

    Parameters
    ----------
    x : (N, T, D)
    scale, shift : (N, D)

    Returns
    -------
    output : (N, T, D)

    See Also
    --------
    layer_norm

    References
    ----------
    :ref:`ln-conditioning`

    Examples
    --------
    >>> x = torch.tensor([[[1.0, 3.0]]])
    >>> normref.functional.ada_layer_norm(x, scale=torch.ones(1, 2), shift=torch.zeros(1, 2))
    tensor([[[-2.0000,  2.0000]]])
    """
    checks.check_input("ada_layer_norm", x, "(N, T, D)", 3, 3)
    checks.check_given("ada_layer_norm", scale=scale, shift=shift)
    checks.check_shapes("ada_layer_norm", x, (x.shape[0], x.shape[2]), scale=scale, shift=shift)
    checks.check_eps("ada_layer_norm", eps)
    return run_kind(RowNorm, (1, eps, True, 1.0, True), x, scale, shift)


def normalize(
    input: Tensor,
    p: float = 2.0,
    dim: int | tuple[int, ...] = 1,
    eps: float = 1e-12,
    out: Tensor | None = None,
) -> Tensor:
    """Divide `input` by its Lp norm over `dim`, or by eps where the norm is smaller.

    16-bit inputs are computed in float32, where neither eps nor the norm is lost.

    Parameters
    ----------
    input : (...)
    p : float
        The order of the norm: 2 for length, 1 for the sum of magnitudes.
    dim : int or tuple of int
        The axes over which the norm is taken.
    eps : float
        The least divisor.
    out : Tensor or None
        Where to write the result.

    Returns
    -------
    output : (...)

    References
    ----------
    :ref:`ln-lp`

    Examples
    --------
    >>> normref.functional.normalize(torch.tensor([[3.0, 4.0]]))
    tensor([[0.6000, 0.8000]])
    """
    checks.check_input("normalize", input, "(...)", 0)
    checks.check_eps("normalize", eps)
    axis = dim % input.ndim if type(dim) is int and -input.ndim <= dim < input.ndim else None
    # Along the last axis, torch's forward pass alone is the faster.
    gains = axis != input.ndim - 1 or (input.requires_grad and torch.is_grad_enabled())
    if p == 2 and axis is not None and gains and input.is_contiguous():
        y = run_kind(UnitLength, (axis, axis + 1, eps, False), input, None)
    else:
        y = formulas.lp_normalize(input.to(working_dtype(input)), p, dim, eps).to(input.dtype)
    return y if out is None else out.resize_(y.shape).copy_(y)
