"""How transformers vary, condition or replace RMSNorm and LayerNorm."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ..dispatch import run_kind, run_prepared
from ..operations.dynamic_tanh import Squash
from ..operations.modulation import Modulation
from . import checks
from .layernorm import ada_layer_norm, layer_norm, rms_norm


def _check_tokens(layer: str, x: Tensor, **vectors: Tensor) -> None:
    checks.check_input(layer, x, "(..., D)", 1)
    checks.check_given(layer, **vectors)
    checks.check_shapes(layer, x, x.shape[-1:], **vectors)


def llama_rms_norm(x: Tensor, weight: Tensor, eps: float = 1e-6) -> Tensor:
    """RMSNorm that rounds to the dtype of x before it applies `weight`.

    As in LLaMA, a weight wider than x widens the result.

    Parameters
    ----------
    x : (..., D)
    weight : (D,)

    Returns
    -------
    output : (..., D)

    See Also
    --------
    add_rms_norm

    References
    ----------
    :ref:`ln-half`

    Examples
    --------
    >>> normref.functional.llama_rms_norm(torch.tensor([1.0, 7.0], dtype=torch.bfloat16), torch.ones(2))
    tensor([0.2002, 1.3984])
    """
    _check_tokens("llama_rms_norm", x, weight=weight)
    if x.dtype == weight.dtype and x.dtype.itemsize > 2:  # nothing is rounded in between, so one pass will do
        return rms_norm(x, x.shape[-1:], weight, eps)
    return weight * rms_norm(x, x.shape[-1:], None, eps).to(x.dtype)


def gemma_rms_norm(x: Tensor, weight: Tensor, eps: float = 1e-6) -> Tensor:
    """RMSNorm with the gain 1 + `weight`, applied before rounding.

    Returns
    -------
    output : (..., D)

    See Also
    --------
    llama_rms_norm

    References
    ----------
    :ref:`ln-half`

    Examples
    --------
    >>> normref.functional.gemma_rms_norm(torch.tensor([1.0, 7.0]), torch.zeros(2))
    tensor([0.2000, 1.4000])
    """
    _check_tokens("gemma_rms_norm", x, weight=weight)
    return rms_norm(x, x.shape[-1:], weight, eps, offset=1.0).to(x.dtype)


def qk_norm(
    q: Tensor,
    k: Tensor,
    q_weight: Tensor | None = None,
    k_weight: Tensor | None = None,
    eps: float = 1e-6,
    *,
    centred: bool = False,
) -> tuple[Tensor, Tensor]:
    """Normalize each head's queries and keys, which bounds the attention logits.

    Parameters
    ----------
    q, k : (..., D)
        D is the size of a head. The other axes of q and k may differ.
    q_weight, k_weight : (D,) or None
    eps : float
        Added to the mean square or the variance, inside the root.
    centred : bool
        Whether to use LayerNorm, without a bias, in place of RMSNorm.

    Returns
    -------
    q, k : (..., D)

    References
    ----------
    :ref:`ln-qk`

    Examples
    --------
    >>> normref.functional.qk_norm(torch.tensor([1.0, 7.0]), torch.tensor([700.0, 100.0]))
    (tensor([0.2000, 1.4000]), tensor([1.4000, 0.2000]))
    """
    checks.check_input("qk_norm", q, "(..., D)", 1)
    shape = q.shape[-1:]
    if centred:
        return layer_norm(q, shape, q_weight, eps=eps), layer_norm(k, shape, k_weight, eps=eps)
    return rms_norm(q, shape, q_weight, eps), rms_norm(k, shape, k_weight, eps)


def film(x: Tensor, scale: Tensor, shift: Tensor, dim: int = -1) -> Tensor:
    """x * (1 + scale) + shift, with a scale and shift for each feature of each sample.

    Parameters
    ----------
    x : (N, ...)
    scale, shift : (N, D)
    dim : int
        The axis of x that holds the D features: -1 for tokens, 1 for images.

    Returns
    -------
    output : (N, ...)

    References
    ----------
    :ref:`ln-conditioning`

    Examples
    --------
    >>> x = torch.tensor([[1.0, 3.0]])
    >>> normref.functional.film(x, scale=torch.ones(1, 2), shift=torch.full((1, 2), 10.0))
    tensor([[12., 16.]])
    """
    return run_prepared(_film, (x, scale, shift), dim)


def _film(x: Tensor, scale: Tensor, shift: Tensor, dim: int) -> tuple[Any, ...]:
    checks.check_input("film", x, "(N, ...) with at least 2 axes", 2)
    if dim == 0 or not -x.ndim < dim < x.ndim:
        raise ValueError(f"film expected dim to be an axis of {tuple(x.shape)} after the first, got {dim}")
    checks.check_given("film", scale=scale, shift=shift)
    checks.check_shapes("film", x, (len(x), x.shape[dim]), scale=scale, shift=shift)
    return Modulation(dim % x.ndim, 1.0), x, scale, shift, None


def ada_layer_norm_zero(
    x: Tensor,
    scale: Tensor,
    shift: Tensor,
    gate: Tensor,
    branch: Callable[[Tensor], Tensor],
    eps: float = 1e-6,
) -> Tensor:
    """x + gate * branch(ada_layer_norm(x, scale, shift)).

    Parameters
    ----------
    gate : (N, D)
    branch : callable
        Attention or an MLP, from (N, T, D) to (N, T, D).

    Returns
    -------
    output : (N, T, D)

    See Also
    --------
    ada_layer_norm

    References
    ----------
    :ref:`ln-conditioning`

    Examples
    --------
    >>> x, zeros = torch.tensor([[[1.0, 3.0]]]), torch.zeros(1, 2)
    >>> normref.functional.ada_layer_norm_zero(x, zeros, zeros, gate=zeros, branch=torch.tanh)
    tensor([[[1., 3.]]])
    """
    modulated = ada_layer_norm(x, scale, shift, eps)
    checks.check_given("ada_layer_norm_zero", gate=gate)
    checks.check_shapes("ada_layer_norm_zero", x, scale.shape, gate=gate)
    update = branch(modulated)
    checks.check_shapes("ada_layer_norm_zero", x, x.shape, branch_output=update)
    return torch.addcmul(x, gate[:, None], update)


def dynamic_tanh(x: Tensor, alpha: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """DyT: weight * tanh(alpha * x) + bias.

    Parameters
    ----------
    x : (..., D)
    alpha : (1,)
        The steepness.
    weight, bias : (D,)

    Returns
    -------
    output : (..., D)

    References
    ----------
    :ref:`wn-dyt`

    Examples
    --------
    >>> x = torch.tensor([-100.0, 1.0, 100.0])
    >>> normref.functional.dynamic_tanh(x, torch.tensor([0.5]), torch.ones(3), torch.zeros(3))
    tensor([-1.0000,  0.4621,  1.0000])
    """
    _check_tokens("dynamic_tanh", x, weight=weight, bias=bias)
    checks.check_given("dynamic_tanh", alpha=alpha)
    checks.check_shapes("dynamic_tanh", x, (1,), alpha=alpha)
    return run_kind(Squash, (), x, alpha, weight, bias)
