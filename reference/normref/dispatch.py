"""Run an operation on a kernel, on torch's own operator or on its formula, and tell autograd about it."""

import functools
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any, Protocol

import torch
from torch import Tensor

from .backends import are_ordinary, current_choice, is_small_on_a_card, kernels_for, prefers_torch
from .kernels.replay import Results, Tapes, abandon_tape
from .operations.layout import laid_out_like
from .operations.precision import in_working_dtype, working_dtype
from .torch_internals import bare_apply, is_observed


class Operation(Protocol):
    """One call of a layer. `parameters` are the tensors, besides x, that can receive gradients.

    An operation that torch has too also offers `fused(x, *parameters)`: y, or None if torch's does not fit.
    One whose formula needs what `forward` saved offers `repeated(*saved)`, an operation that holds it.
    """

    elementwise: bool  # whether y is like x in shape, layout and dtype

    def formula(self, x: Tensor, *parameters: Any) -> Tensor:
        """y, by differentiable torch operations in the dtype of x."""

    def arrange(self, x: Tensor) -> Tensor | None:
        """x in a layout that the kernels read, or None if none of them fits."""

    def forward(self, kernels: ModuleType, x: Tensor, *parameters: Any) -> tuple[Any, ...]:
        """y, and any other tensors that `backward` needs."""

    def backward(self, kernels: ModuleType, dy: Tensor, *saved: Any) -> tuple[Any, ...]:
        """The gradients of x and the parameters, from those and from all that `forward` returned after y."""


def _by_formula(operation: Operation, x: Tensor, *parameters: Tensor | None) -> Tensor:
    if operation.elementwise:
        return in_working_dtype(operation.formula, x, *parameters)
    return operation.formula(x.to(working_dtype(x)), *parameters)


def _differentiate_formula(operation: Operation, dy: Tensor, inputs: Sequence[Any]) -> list[Any]:
    """The kernel's gradients, as torch operations that can be batched or differentiated again."""
    create_graph = torch.is_grad_enabled()
    with torch.enable_grad():
        # Aliases keep the gradients apart when one input is, or depends on, another.
        wanted = [tensor is not None and tensor.requires_grad for tensor in inputs]
        aliases = [
            tensor.view_as(tensor) if want else tensor for tensor, want in zip(inputs, wanted, strict=True)
        ]
        y = _by_formula(operation, *aliases)
    sources = [alias for alias, want in zip(aliases, wanted, strict=True) if want]
    gradients = iter(torch.autograd.grad(y, sources, dy, create_graph=create_graph))
    return [
        laid_out_like(tensor, next(gradients)) if want else None
        for tensor, want in zip(inputs, wanted, strict=True)
    ]


def _with_strides(strides: tuple[int, ...], tensor: Tensor) -> Tensor:
    return (
        tensor
        if tensor.stride() == strides
        else tensor.new_empty_strided(tensor.shape, strides).copy_(tensor)
    )


class _Call:
    """What a kernel's backward pass needs besides tensors. Calls that replay one tape share it."""

    def __init__(self, operation: Operation, kernels: ModuleType, x: Tensor, parameters: int) -> None:
        self.operation, self.kernels, self.strides, self.inputs = (
            operation,
            kernels,
            x.stride(),
            1 + parameters,
        )
        self.tapes = Tapes()


def _gradients(tensors: Sequence[Any], call: _Call) -> Results:
    dy, dsummed, *saved = tensors
    operation = call.operation
    if torch.is_grad_enabled() or is_observed() or not are_ordinary(dy.device, *tensors):
        abandon_tape()
        if hasattr(operation, "repeated"):
            operation = operation.repeated(*saved[call.inputs :])
        dx, *dparameters = _differentiate_formula(operation, dy, saved[: call.inputs])
        return dx if dsummed is None else dsummed + dx, *dparameters
    # A hook on saved tensors, such as save_on_cpu, may hand x back in another layout.
    x = _with_strides(call.strides, saved[0])
    dy = _with_strides(call.strides, dy) if operation.elementwise else dy
    extra = () if dsummed is None else (_with_strides(call.strides, dsummed),)
    return operation.backward(call.kernels, dy, x, *saved[1:], *extra)


class _Kernel(torch.autograd.Function):
    """Attaches a kernel's backward pass to outputs that the kernel has already computed."""

    @staticmethod
    def forward(ctx: Any, computed: Results, residual: Tensor | None, *inputs: Any) -> Any:
        ctx.call = computed[0]
        ctx.save_for_backward(*computed[2:])
        return computed[1] if residual is None else computed[1:3]

    @staticmethod
    def backward(ctx: Any, dy: Tensor, dsummed: Tensor | None = None) -> Any:
        tensors, call = (dy, dsummed, *ctx.saved_tensors), ctx.call
        if torch.is_grad_enabled() or is_observed():
            gradients = _gradients(tensors, call)
        else:
            gradients = call.tapes.run(_gradients, tensors, call)
        return None, None if dsummed is None else gradients[0], *gradients


_attach = bare_apply(_Kernel)


def _compute(operation: Operation, x: Tensor, *parameters: Tensor | None) -> Results:
    """The call, y, and the tensors for its backward pass, x first. Without a kernel, just None and y."""
    kernels = kernels_for(x, *parameters)
    if kernels and getattr(operation, "torch_is_as_accurate", False) and is_small_on_a_card(x):
        return None, operation.fused(x.contiguous(), *parameters)  # type: ignore[attr-defined]
    arranged = None if kernels is None else operation.arrange(x)
    if kernels is None or arranged is None:
        abandon_tape()
        y = operation.fused(x, *parameters) if hasattr(operation, "fused") and prefers_torch(x) else None
        return None, _by_formula(operation, x, *parameters) if y is None else y
    y, *saved = operation.forward(kernels, arranged, *parameters)
    return _Call(operation, kernels, arranged, len(parameters)), y, arranged, *parameters, *saved


def _output(computed: Results) -> Tensor:
    call = computed[0]
    if call is None or not torch.is_grad_enabled():
        return computed[1]
    return _attach(computed, None, *computed[2 : 2 + call.inputs])


def run(operation: Operation, x: Tensor, *parameters: Tensor | None) -> Tensor:
    """The operation's output."""
    return _output(_compute(operation, x, *parameters))


def _prepare_and_compute(
    tensors: Sequence[Any], prepare: Callable[..., Any], settings: Sequence[Any]
) -> Results:
    return _compute(*prepare(*tensors, *settings))


@functools.lru_cache(maxsize=4096, typed=True)
def tapes_for(*key: Any) -> Tapes:
    """The tapes of calls that are alike in all that the tapes do not test themselves."""
    return Tapes()


def _replayed(
    function: Callable[..., Results], tensors: Sequence[Any], first: Any, rest: Sequence[Any]
) -> Results:
    """`function(tensors, first, rest)`, from a tape once it has come twice."""
    if is_observed():
        return function(tensors, first, rest)
    try:
        choices = current_choice(), torch.get_num_threads(), torch.is_grad_enabled()
        tapes = tapes_for(first, tensors[0].shape, choices, *map(type, tensors), *rest)
    except (AttributeError, RuntimeError, TypeError):  # x has no shape, or a setting is a list
        tapes = Tapes()
    return tapes.run(function, tensors, first, rest)


def run_prepared(prepare: Callable[..., Any], tensors: Sequence[Any], *settings: Any) -> Tensor:
    """`run(*prepare(*tensors, *settings))`, replayed where it can be.

    `prepare` checks its arguments and returns those of `run`. Once the operation's `forward` has run, it
    must hold no tensor.
    """
    return _output(_replayed(_prepare_and_compute, tensors, prepare, settings))


def _made(*arguments: Any) -> tuple[Any, ...]:
    *tensors, kind, settings = arguments
    return kind(*settings), *tensors


def run_kind(kind: Callable[..., Operation], settings: tuple[Any, ...], *tensors: Tensor | None) -> Tensor:
    """`run(kind(*settings), *tensors)`, replayed where it can be."""
    return run_prepared(_made, tensors, kind, settings)


def _compute_on_sum(tensors: Sequence[Any], prepare: Callable[..., Any], settings: Sequence[Any]) -> Results:
    """As `_compute`, with the sum in the place of x, so that neither of its terms is kept alive."""
    operation, x, residual, *parameters = prepare(*tensors, *settings)
    kernels = kernels_for(x, residual, *parameters)
    if kernels is None or residual.dtype != x.dtype:
        abandon_tape()
        return None, run(operation, summed := x + residual, *parameters), summed
    x = operation.arrange(x)
    y, summed, statistics = kernels.rows.forward(operation.plan, x, *parameters, residual.contiguous())
    return _Call(operation, kernels, x, len(parameters)), y, summed, *parameters, statistics


def run_on_sum(prepare: Callable[..., Any], tensors: Sequence[Any], *settings: Any) -> tuple[Tensor, Tensor]:
    """As `run_prepared`, for a row operation on the sum of the first two tensors. Also gives that sum."""
    computed = _replayed(_compute_on_sum, tensors, prepare, settings)
    if computed[0] is None or not torch.is_grad_enabled():
        return computed[1], computed[2]
    return _attach(computed, tensors[1], tensors[0], *computed[3:-1])
