"""LRN in other frameworks' conventions, and its relatives."""

from torch import Tensor

from .. import formulas
from ..dispatch import run
from ..formulas.groupnorm import root
from ..formulas.lrn_variants import local_mean
from ..operations.lrn import Divisive
from ..operations.precision import working_dtype
from . import checks
from .batchnorm import channel_moments, standardized_by
from .lrn import local_response_norm

CONVENTIONS = ("paper", "caffe", "torch", "onnx", "tensorflow")


def check_lrn_window(convention: str, size: int) -> None:
    if convention not in CONVENTIONS:
        raise ValueError(f"framework_lrn expected one of the conventions {CONVENTIONS}, got {convention!r}")
    checks.whole_number("framework_lrn", "size", size, 0 if convention == "tensorflow" else 1)
    if size % 2 == 0 and convention in ("paper", "caffe"):
        raise ValueError(
            f"framework_lrn expected an odd size for {convention!r}, got {size}; "
            'only "torch" and "onnx" define even windows'
        )


def framework_lrn(x: Tensor, convention: str, size: int, alpha: float, beta: float, k: float) -> Tensor:
    """LRN with constants copied from another framework. There are no defaults, since theirs all differ.

    Parameters
    ----------
    x : (N, C, ...)
        Channels are on axis 1 in every convention.
    convention : "paper", "caffe", "torch", "onnx" or "tensorflow"
        Caffe, torch and ONNX divide alpha by `size`. An even window holds one more channel before its
        centre in torch, and one more after it in ONNX.
    size : int
        The channels in a window, or TensorFlow's `depth_radius`.
    alpha, beta, k : float
        The divisor is (k + alpha * the sum of squares) ** beta, with alpha read by the convention.
        TensorFlow and ONNX call k `bias`.

    Returns
    -------
    output : (N, C, ...)

    References
    ----------
    :ref:`lrn-conventions`

    Examples
    --------
    >>> x = torch.tensor([[[3.0], [4.0]]])
    >>> normref.functional.framework_lrn(x, "paper", 3, alpha=1.0, beta=0.5, k=0.0).flatten()
    tensor([0.6000, 0.8000])
    """
    checks.check_input("framework_lrn", x, "(N, C, ...) with at least 3 axes", 3)
    check_lrn_window(convention, size)
    before, after, multiplier = formulas.lrn_window(convention, size, alpha)
    width = before + 1 + after
    if after > before:  # the mirror image of torch's window
        return local_response_norm(x.flip(1), width, multiplier * width, beta, k).flip(1)
    return local_response_norm(x, width, multiplier * width, beta, k)


def local_contrast_norm(x: Tensor, size: int = 9, sigma: float = 2.0, eps: float = 1e-4) -> Tensor:
    """Subtract the local mean, then divide by the local deviation or, if larger, the image's average one.

    Parameters
    ----------
    x : (N, C, H, W)
    size : int
        The odd width, in pixels, of a Gaussian window that spans all channels.
    sigma : float
        The window's deviation, in pixels.
    eps : float
        The least divisor, which keeps a flat image at 0.

    Returns
    -------
    output : (N, C, H, W)

    References
    ----------
    :ref:`lrn-contrast`

    Examples
    --------
    >>> normref.functional.local_contrast_norm(torch.full((1, 1, 2, 2), 7.0))  # a flat image
    tensor([[[[0., 0.],
              [0., 0.]]]])
    """
    checks.check_input("local_contrast_norm", x, "(N, C, H, W)", 4, 4)
    checks.check_eps("local_contrast_norm", eps)
    size = checks.whole_number("local_contrast_norm", "size", size)
    if size % 2 == 0 or not sigma > 0:
        raise ValueError(
            f"local_contrast_norm expected an odd size and a positive sigma, got {size!r} and {sigma!r}"
        )
    wide = x.to(working_dtype(x))
    # A shift changes nothing, and without it a large mean's rounding would pass for contrast.
    near = wide - wide.detach().mean((1, 2, 3), keepdim=True)
    # All else is done on each pixel's moments over the channels, so that only kernels pass over x.
    pixels, shape = near.flatten(2).mT, (x.shape[0], 1, *x.shape[2:])
    mean, variance = (moment.reshape(shape) for moment in channel_moments(pixels, per_sample=True))
    local = local_mean(mean, size, sigma)
    deviation = root(local_mean(variance + (mean - local) ** 2, size, sigma))
    floor = deviation.mean((2, 3), keepdim=True).clamp(min=eps)
    return (
        standardized_by(pixels, local.flatten(1), 1 / deviation.maximum(floor).flatten(1))
        .mT.reshape(x.shape)
        .to(x.dtype)
    )


def divisive_norm(x: Tensor, weight: Tensor, k: float = 1.0, beta: float = 0.5) -> Tensor:
    """Divide channel i by (k + the sum over j of weight[i, j] * x[:, j] ** 2) ** beta.

    Parameters
    ----------
    x : (N, C, ...)
    weight : (C, C)
        Not negative. A band of equal weights gives LRN.
    k, beta : float
        The divisor is (k + the pool) ** beta.

    Returns
    -------
    output : (N, C, ...)

    References
    ----------
    :ref:`lrn-divisive`

    Examples
    --------
    >>> normref.functional.divisive_norm(torch.tensor([[3.0, 4.0]]), torch.ones(2, 2), k=0.0)
    tensor([[0.6000, 0.8000]])
    """
    checks.check_input("divisive_norm", x, "(N, C, ...)", 2)
    checks.check_given("divisive_norm", weight=weight)
    checks.check_shapes("divisive_norm", x, (x.shape[1], x.shape[1]), weight=weight)
    return run(Divisive(k, beta), x, weight)
