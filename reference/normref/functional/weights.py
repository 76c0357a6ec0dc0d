"""Normalizing weights instead of activations. A weight is (C, ...), with output units first."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

from .. import formulas
from ..dispatch import run_prepared
from ..operations.precision import in_working_dtype
from ..operations.unit_length import UnitLength
from ..torch_internals import is_observed
from . import checks
from .layernorm import layer_norm

WEIGHT = "(C, ...) with at least 2 axes"


def check_directions(layer: str, v: Tensor) -> None:
    zero = ~v.detach().flatten(1).any(1)
    if zero.any():
        raise ValueError(
            f"{layer} expected every output unit to have a direction, but the weights of unit "
            f"{int(zero.nonzero()[0])} are all zero; start from random weights and zero the gain instead"
        )


def _units(weight: Tensor, gain: Tensor, layer: str, name: str, eps: float, centred: bool) -> tuple[Any, ...]:
    checks.check_input(layer, weight, WEIGHT, 2)
    checks.check_given(layer, **{name: gain})
    checks.check_shapes(layer, weight, weight.shape[:1], **{name: gain})
    checks.check_eps(layer, eps)
    return UnitLength(1, weight.ndim, eps**0.5, centred), weight, gain


def weight_norm(v: Tensor, g: Tensor) -> Tensor:
    """The weight whose output units have the directions of v and the lengths g.

    Parameters
    ----------
    v : (C, ...)
    g : (C,)

    Returns
    -------
    weight : (C, ...)

    References
    ----------
    :ref:`wn-forward`

    Examples
    --------
    >>> normref.functional.weight_norm(torch.tensor([[3.0, 4.0]]), torch.tensor([10.0]))
    tensor([[6., 8.]])
    """
    weight = run_prepared(_units, (v, g), "weight_norm", "g", 0.0, False)
    # Reading values would stall a GPU, and break a trace.
    if v.is_cpu and not is_observed() and math.isnan(weight.detach()[:, :1].sum()):
        check_directions("weight_norm", v)
    return weight


def weight_standardization(weight: Tensor, eps: float = 1e-5) -> Tensor:
    """Give each output unit of `weight` zero mean and unit variance: LayerNorm of its weights.

    Parameters
    ----------
    weight : (C, ...)
    eps : float
        Added to the variance of a unit's weights, inside the root.

    Returns
    -------
    weight : (C, ...)

    References
    ----------
    :ref:`wn-standardization`

    Examples
    --------
    >>> normref.functional.weight_standardization(torch.tensor([[1.0, 3.0], [30.0, 10.0]]))
    tensor([[-1.0000,  1.0000],
            [ 1.0000, -1.0000]])
    """
    checks.check_input("weight_standardization", weight, WEIGHT, 2)
    return layer_norm(weight, weight.shape[1:], eps=eps)


def scaled_weight_standardization(weight: Tensor, gain: Tensor, eps: float = 1e-4) -> Tensor:
    """Give each output unit of `weight` zero mean and the length `gain`.

    Parameters
    ----------
    weight : (C, ...)
    gain : (C,)
    eps : float
        The least squared length by which a unit is divided.

    Returns
    -------
    weight : (C, ...)

    References
    ----------
    :ref:`wn-standardization`

    Examples
    --------
    >>> normref.functional.scaled_weight_standardization(torch.tensor([[1.0, 3.0]]), torch.ones(1))
    tensor([[-0.7071,  0.7071]])
    """
    return run_prepared(_units, (weight, gain), "scaled_weight_standardization", "gain", eps, True)


def nf_block(
    x: Tensor,
    branch: Callable[[Tensor], Tensor],
    alpha: float = 0.2,
    beta: float = 1.0,
    shortcut: Callable[[Tensor], Tensor] | None = None,
) -> Tensor:
    """x + alpha * branch(x / beta): the residual block of a Normalizer-Free network.

    Parameters
    ----------
    x : (...)
    branch : callable
        The residual branch, which should keep the variance of its input.
    alpha : float
        The scale of the branch's output.
    beta : float
        The deviation that x is expected to have.
    shortcut : callable or None
        For a block that opens a stage: shortcut(x / beta) replaces x, which resets the variance.

    Returns
    -------
    output : (...)
        In the shape of x, or of the shortcut's output.

    References
    ----------
    :ref:`wn-free`

    Examples
    --------
    >>> normref.functional.nf_block(torch.tensor([-2.0, 2.0]), torch.relu, alpha=0.5, beta=2.0)
    tensor([-2.0000,  2.5000])
    """
    checks.check_input("nf_block", x, "(...)", 0)
    if not beta > 0:
        raise ValueError(f"nf_block expected a positive beta, got {beta}")
    scaled = x / beta
    skip, update = x if shortcut is None else shortcut(scaled), branch(scaled)
    checks.check_shapes("nf_block", x, skip.shape, branch_output=update)
    return torch.add(skip, update, alpha=alpha)


def adaptive_clip(gradient: Tensor, weight: Tensor, clipping: float = 0.01, eps: float = 1e-3) -> Tensor:
    """`gradient`, with each output unit's norm cut to `clipping` * max(the norm of its `weight`, eps).

    Parameters
    ----------
    gradient, weight : (C, ...)
        Of one shape. A vector, such as a bias, counts as one unit.
    clipping : float
        The largest ratio of a unit's gradient norm to its weight norm.
    eps : float
        The least weight norm, which lets a unit at zero move.

    Returns
    -------
    gradient : (C, ...)

    References
    ----------
    :ref:`wn-clipping`

    Examples
    --------
    >>> normref.functional.adaptive_clip(torch.tensor([[30.0, 40.0]]), torch.tensor([[1.0, 0.0]]), 0.1)
    tensor([[0.0600, 0.0800]])
    """
    checks.check_input("adaptive_clip", gradient, "(...)", 0)
    checks.check_given("adaptive_clip", weight=weight)
    checks.check_shapes("adaptive_clip", gradient, gradient.shape, weight=weight)
    if not (clipping > 0 and eps > 0):
        raise ValueError(f"adaptive_clip expected a positive clipping and eps, got {clipping} and {eps}")
    return in_working_dtype(formulas.adaptive_clip, gradient, weight, clipping, eps)


@torch.no_grad()
def clip_grad_adaptive_(
    parameters: Tensor | Iterable[Tensor], clipping: float = 0.01, eps: float = 1e-3
) -> None:
    """Apply `adaptive_clip` in place to each parameter's gradient. Call it just before the optimizer.

    Parameters
    ----------
    parameters : Tensor or iterable of Tensor
        Of any shapes. Those without a gradient are skipped.

    See Also
    --------
    adaptive_clip

    References
    ----------
    :ref:`wn-clipping`

    Examples
    --------
    >>> weight = torch.tensor([[1.0, 0.0]], requires_grad=True)
    >>> weight.grad = torch.tensor([[30.0, 40.0]])
    >>> normref.functional.clip_grad_adaptive_([weight], clipping=0.1)
    >>> weight.grad
    tensor([[0.0600, 0.0800]])
    """
    for parameter in [parameters] if isinstance(parameters, Tensor) else parameters:
        if parameter.grad is not None:
            parameter.grad.copy_(adaptive_clip(parameter.grad, parameter, clipping, eps))
