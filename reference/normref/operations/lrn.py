"""Local and global response normalization, and divisive normalization."""

from types import ModuleType
from typing import Any

import torch
from torch import Tensor
from torch.nn.grad import conv2d_weight

from .. import formulas
from ..formulas.layernorm import lp_norm
from ..formulas.lrn import relative_strength
from ..kernels.plans import Channels, Window
from .layout import dense


class LocalResponse:
    """LRN of (N, C, ...), where alpha multiplies the window's sum."""

    elementwise = True

    def __init__(self, size: int, alpha: float, beta: float, k: float) -> None:
        self.size, self.alpha, self.beta, self.k = size, float(alpha), float(beta), float(k)

    def formula(self, x: Tensor, *parameters: Any) -> Tensor:
        return formulas.local_response_norm(x, self.size, self.alpha, self.beta, self.k)

    def arrange(self, x: Tensor) -> Tensor | None:
        # The kernels take powers of normal, positive numbers only.
        if self.k < 1e-30 or self.alpha < 0 or self.beta <= 0:
            return None
        x, channels_last = dense(x)
        channels = x.shape[1]
        outer = x.numel() // channels if channels_last else x.shape[0]
        size = min(self.size, 2 * channels - 1)  # which already covers every channel from every other
        self.plan = Window(
            outer, channels, x.numel() // (outer * channels), size, self.alpha, self.beta, self.k
        )
        return x

    def forward(self, kernels: ModuleType, x: Tensor, *parameters: Any) -> tuple[Tensor]:
        return (kernels.window.forward(self.plan, x),)

    def backward(self, kernels: ModuleType, dy: Tensor, *saved: Any) -> tuple[Tensor]:
        return (kernels.window.backward(self.plan, dy, saved[0]),)


class GlobalResponse:
    """GRN of (N, H, W, C): a gain for each channel of each sample, from the channels' norms.

    The passes over x are the channel kernels. What lies between them is only (N, C).
    """

    elementwise = True

    def __init__(self, eps: float) -> None:
        self.eps = float(eps)

    def formula(self, x: Tensor, *parameters: Any) -> Tensor:
        weight, bias = parameters
        strength = relative_strength(lp_norm(x, 2, (1, 2)), self.eps)
        return x * (strength * weight + 1) + bias

    def arrange(self, x: Tensor) -> Tensor:
        samples, height, width, channels = x.shape
        positions = height * width
        self.plan = Channels(samples, channels, positions, True, 1, 1, positions, 0.0, 0, False, True)
        return x.contiguous()

    def forward(self, kernels: ModuleType, x: Tensor, *parameters: Any) -> tuple[Tensor, ...]:
        weight, bias = (parameter.detach() for parameter in parameters)
        norms = (kernels.channels.moments(self.plan, x)[..., 1] * self.plan.pooled_values).sqrt_().float()
        strength = relative_strength(norms, self.eps)
        gain = (strength * weight).add_(1)
        # With a fixed mean of 0, and no variance, xhat is x.
        y, unit = kernels.channels.forward(
            self.plan, x, gain, bias.expand_as(gain), None, torch.zeros_like(gain)
        )
        return y, unit, norms, strength, gain

    def backward(self, kernels: ModuleType, dy: Tensor, *saved: Any) -> tuple[Tensor, ...]:
        x, weight, _, unit, norms, strength, gain = saved
        _, dgain, dshift = kernels.channels.backward(
            self.plan, dy, x, gain, gain, unit, None, True, for_input=False
        )
        dweights = dgain * strength
        dnorms = dgain * weight - (dweights * weight).mean(-1, keepdim=True)
        slope = torch.where(norms == 0, 0, dnorms / (norms.mean(-1, keepdim=True) + self.eps) / norms)
        dx, _, _ = kernels.channels.backward(
            self.plan, dy, x, gain, None, unit, None, True, slope, for_parameters=False
        )
        return dx, dweights.sum(0), dshift.sum(0)


class Divisive:
    """Divides each channel of (N, C, ...) by (k + a weighted sum of all channels' squares) ** beta.

    Its passes are torch's operations, mostly in place. Autograd would make twice as many.
    """

    elementwise = True

    def __init__(self, k: float, beta: float) -> None:
        self.k, self.beta = k, beta

    def formula(self, x: Tensor, *parameters: Any) -> Tensor:
        return x * (_mixed(parameters[0], x.square()) + self.k) ** -self.beta

    def arrange(self, x: Tensor) -> Tensor | None:
        learned = isinstance(self.k, Tensor) or isinstance(self.beta, Tensor)
        return None if learned else dense(x)[0]

    def forward(self, kernels: ModuleType, x: Tensor, *parameters: Any) -> tuple[Tensor, Tensor]:
        wide = x.detach().float()
        base = _mixed(parameters[0].detach().float(), squares := wide.square()).add_(self.k)
        return torch.pow(base, -self.beta, out=squares).mul_(wide).to(x.dtype), base

    def backward(self, kernels: ModuleType, dy: Tensor, *saved: Any) -> tuple[Tensor, Tensor]:
        x, weight, base = (tensor.float() for tensor in saved)
        dx = base.pow(-self.beta).mul_(dy)
        dbase = (dx * x).div_(base)  # but for a factor of -beta
        dweight = _products(dbase, x.square()) * -self.beta
        return dx.addcmul_(x, _mixed(weight.T, dbase), value=-2 * self.beta).to(dy.dtype), dweight


def _convolves(x: Tensor) -> bool:
    """Whether a convolution mixes the channels faster than a matrix product. A card's rounds to TF32."""
    return x.is_cpu and x.shape[1] >= 96 and x.numel() > x.shape[0] * x.shape[1]


def _lines(x: Tensor) -> Tensor:
    """x as (N, C, L)."""
    return x[..., None].flatten(2)


def _mixed(weight: Tensor, x: Tensor) -> Tensor:
    """`weight` times the channels of x, in the layout of x."""
    with torch.autocast(x.device.type, enabled=False):  # squares overflow in float16
        if _convolves(x):
            return torch.conv2d(_lines(x)[:, :, None], weight[..., None, None]).view_as(x)
        if x.stride(1) == 1:
            return (x.movedim(1, -1) @ weight.T).movedim(-1, 1)
        return torch.bmm(weight.expand(x.shape[0], -1, -1), _lines(x)).view_as(x)


def _products(first: Tensor, second: Tensor) -> Tensor:
    """Each channel of `first` times each of `second`, summed over samples and positions."""
    channels, first, second = first.shape[1], _lines(first), _lines(second)
    with torch.autocast(first.device.type, enabled=False):
        if _convolves(first):
            return conv2d_weight(second[:, :, None], (channels, channels, 1, 1), first[:, :, None])[..., 0, 0]
        if first.stride(1) == 1:
            return first.mT.flatten(0, 1).T @ second.mT.flatten(0, 1)
        return (first @ second.mT).sum(0)
