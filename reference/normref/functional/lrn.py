"""Layers that divide a response by the activity around it."""

from torch import Tensor

from ..dispatch import run_kind
from ..operations.lrn import GlobalResponse, LocalResponse
from . import checks


def local_response_norm(
    input: Tensor, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0
) -> Tensor:
    """Divide each value by (k + alpha / size * the sum of squares over nearby channels) ** beta.

    Parameters
    ----------
    input : (N, C, ...)
    size : int
        The channels in a window. An even window holds one more before than after.
    alpha, beta, k : float
        The divisor is (k + alpha / size * the sum of squares) ** beta, as in torch. The AlexNet paper does
        not divide alpha by `size`.

    Returns
    -------
    output : (N, C, ...)

    References
    ----------
    :ref:`lrn-forward`

    Examples
    --------
    >>> x = torch.tensor([[[3.0], [4.0]]])
    >>> normref.functional.local_response_norm(x, 3, alpha=3.0, beta=0.5, k=0.0).flatten()
    tensor([0.6000, 0.8000])
    """
    checks.check_input("local_response_norm", input, "(N, C, ...) with at least 3 axes", 3)
    size = checks.whole_number("local_response_norm", "size", size)
    return run_kind(LocalResponse, (size, alpha / size, beta, k), input)


def global_response_norm(x: Tensor, weight: Tensor, bias: Tensor, eps: float = 1e-6) -> Tensor:
    """GRN: x + weight * x * (a channel's L2 norm over the mean of its sample's norms) + bias.

    Parameters
    ----------
    x : (N, H, W, C)
    weight, bias : (C,)
    eps : float
        Added to the mean of the channels' L2 norms.

    Returns
    -------
    output : (N, H, W, C)

    References
    ----------
    :ref:`lrn-global`

    Examples
    --------
    >>> x = torch.tensor([[[[1.0, 3.0]]]])
    >>> normref.functional.global_response_norm(x, torch.ones(2), torch.zeros(2))
    tensor([[[[1.5000, 7.5000]]]])
    """
    checks.check_input("global_response_norm", x, "(N, H, W, C)", 4, 4)
    checks.check_given("global_response_norm", weight=weight, bias=bias)
    checks.check_shapes("global_response_norm", x, x.shape[-1:], weight=weight, bias=bias)
    checks.check_eps("global_response_norm", eps)
    return run_kind(GlobalResponse, (eps,), x, weight, bias)
