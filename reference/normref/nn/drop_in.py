"""What makes a layer of ours run wherever torch's layer of the same name does."""

import functools
import math
import types
from collections.abc import Callable
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.fx import Proxy
from torch.nn import Module, Parameter

from ..functional import checks
from ..operations.layout import axis_order, in_order
from ..torch_internals import has_hooks, is_observed


def _order_of_output(
    operator: Callable[[Tensor], Tensor], shape: Any, strides: Any, dtype: torch.dtype, device: torch.device
) -> list[int]:
    """The layout that torch's operator would give. It varies with device and version, so torch is asked."""
    # The probe is tiny, but has the same order of axes, with the same ties, and has gaps if the input does.
    steps = [stride for size, stride in zip(shape, strides, strict=True) if size > 1 and stride]
    span = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    unit = 1 if span == math.prod(shape) else 2
    small = [unit * 2 ** sum(1 for step in steps if step < stride) if stride else 0 for stride in strides]
    memory = torch.zeros(
        4 << len(shape), dtype=torch.float32 if device.type == "cpu" else dtype, device=device
    )
    probe = memory.as_strided([1 if size == 1 else 2 for size in shape], small)
    return axis_order(operator(probe).stride())


@functools.lru_cache(maxsize=1024)
def _remembered_order(operator: Any, shape: Any, strides: Any, *kind: Any) -> tuple[list[int], bool]:
    """That order, and whether the input is in it already."""
    order = _order_of_output(operator, shape, strides, *kind)
    return order, torch.empty_strided(shape, strides, device="meta").permute(order).is_contiguous()


def renamed(method: Any, name: str) -> Any:
    """A copy of `method`. TorchScript tells a class's methods apart by their own names."""
    copy = types.FunctionType(
        method.__code__, method.__globals__, name, method.__defaults__, method.__closure__
    )
    copy.__annotations__, copy.__kwdefaults__ = method.__annotations__, method.__kwdefaults__
    return copy


class DropIn(Module):
    """Comes before one of torch's layers among a class's bases, and takes over its forward pass."""

    torch_forward: Any  # the forward pass that was replaced

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        theirs = next(
            base for base in cls.__mro__ if not issubclass(base, DropIn) and "forward" in vars(base)
        )
        cls.torch_forward = renamed(vars(theirs)["forward"], "torch_forward")

    @staticmethod
    def torch_operator(x: Tensor) -> Tensor:
        """torch's function for this layer, with any settings."""
        raise NotImplementedError

    def compute(self, x: Tensor) -> Tensor:
        """The output. A layer that `convert` can fuse takes an activation as a second argument."""
        raise NotImplementedError

    def forward(self, input: Tensor) -> Tensor:
        if torch.jit.is_scripting():  # TorchScript compiles this branch alone
            return self.torch_forward(input)
        else:
            return self._route(input)

    def _is_torchs(self) -> bool:
        """Whether torch's layer computes the same, in the present mode."""
        return True

    def _route(self, x: Any, *activation: str) -> Tensor:
        if isinstance(x, Proxy):
            return self._in_fx_graph(x)
        if not isinstance(x, Tensor):
            return self.compute(x)
        # Exported graphs should hold torch's operators, and other kinds of tensor know only those.
        exporting = torch.compiler.is_exporting() or torch.jit.is_tracing()
        special = type(x) not in (Tensor, Parameter) or x.is_nested or x.is_mkldnn or x.is_complex()
        if (exporting or special) and self._is_torchs():
            return self.torch_forward(x)
        if x.is_contiguous() or not x.is_floating_point():
            return self.compute(x, *activation)
        layout = self.torch_operator, x.shape, x.stride(), x.dtype, x.device
        order, ready = (_order_of_output(*layout), False) if is_observed() else _remembered_order(*layout)
        x = x if ready else in_order(x, order)
        y = self.compute(x, *activation)
        return y if y.stride() == x.stride() else in_order(y, order)

    def _in_fx_graph(self, x: Any) -> Any:
        """One node, as torch.fx makes of torch's own layers."""
        tracer = x.tracer
        if self is tracer.root:
            return self.torch_forward(x)
        path = tracer.path_of_module(self)
        if has_hooks(self):  # these have been traced already, and must not run again
            return tracer.create_proxy("get_attr", path, (), {}).forward(x)
        return tracer.create_proxy("call_module", path, (x,), {})


class ChannelDropIn(DropIn):
    """A layer for (N, C, ...)."""

    # Without parameters or buffers, torch's layers take any number of channels. So do converted ones.
    converted = False

    def _check_channels(self, x: Tensor, expected: int) -> None:
        if not self.converted:
            checks.check_channels(self, x, 1, expected)


class Activated(ChannelDropIn):
    """A layer that can apply an activation in the same pass."""

    __jit_unused_properties__: ClassVar = ["eps"]
    activation: str | None = None
    _eps: float

    def __init__(self, *args: Any, activation: str | None = None, **kwargs: Any) -> None:
        checks.activation_code(type(self).__name__, activation)
        super().__init__(*args, **kwargs)
        self.activation = activation

    @property
    def eps(self) -> float:
        # Any tool that rebuilds or folds a layer must read its eps, and none knows of the activation.
        if self.activation is not None:
            raise TypeError(
                f"this {type(self).__name__} includes the activation {self.activation!r}, which a tool that "
                "rebuilds it from its settings would drop. Use normref.fold_batch_norm or "
                'normref.nn.SyncBatchNorm.convert_sync_batchnorm; to read eps, use vars(layer)["eps"]'
            )
        return self._eps

    @eps.setter
    def eps(self, value: float) -> None:
        # torch's class reads "eps" after `revert`. torch.compile 2.11 would take that key for this property.
        self.__dict__.update(eps=value, _eps=value)

    def _is_torchs(self) -> bool:
        return self.activation is None

    def extra_repr(self) -> str:
        return super().extra_repr() + (f", activation={self.activation!r}" if self.activation else "")
