"""Every private name of torch's that the library needs. Check these first when a new torch comes out."""

import ctypes
import functools
import operator
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.nn import Module, Parameter
from torch.nn.modules.batchnorm import _BatchNorm as BatchNormBase
from torch.nn.modules.batchnorm import _NormBase as NormBase
from torch.nn.modules.instancenorm import _InstanceNorm as InstanceNormBase
from torch.nn.modules.module import _has_any_global_hook
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

__all__ = [
    "BatchNormBase",
    "InstanceNormBase",
    "NormBase",
    "TorchDispatchMode",
    "tree_leaves",
    "tree_map_only",
]

# torch's stable C interface, which has had `torch_parallel_for` since 2.10.
C_LIBRARY = ctypes.CDLL("torch_cpu.dll" if sys.platform == "win32" else torch._C.__file__)
# That interface takes a tensor as a pointer to this number.
implementation_of = operator.attrgetter("_cdata")
_Word = ctypes.c_int64 * 1

transforms_are_active = torch._C._are_functorch_transforms_active
without_transforms = torch._C._DisableFuncTorch
without_function_modes = torch._C.DisableTorchFunction
_compiler_helpers: Any = torch._C._dynamo.guards

_dispatch_keys: Any = torch._C._dispatch_keys
_ORDINARY = 0
for _key in ("CPU", "CUDA", "ADInplaceOrView", "AutogradCPU", "AutocastCPU", "AutocastCUDA"):
    _ORDINARY |= torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, _key)).raw_repr()


def is_ordinary(tensor: Tensor) -> bool:
    """Whether a tensor's values are simply those in its memory, on the CPU or a card.

    Each other kind has a dispatch key of its own: sparse, nested, batched, lazily negated, or autograd's
    zeros, which have no memory. Keys that torch adds later count as not ordinary too.
    """
    return type(tensor) in (Tensor, Parameter) and not _dispatch_keys(tensor).raw_repr() & ~_ORDINARY


def is_observed() -> bool:
    """Whether torch is tracing or transforming the code, and so must see every operation."""
    return (
        torch.compiler.is_compiling()
        or transforms_are_active()
        or forward_ad._current_level >= 0
        or torch._C._len_torch_dispatch_stack() > 0
        or torch._C._is_tracing()
    )


def storage_bytes(tensor: Tensor) -> int:
    """The size of a tensor's storage.

    `untyped_storage()` would leave an object behind that keeps autograd from adding to the tensor in place.
    """
    C_LIBRARY.aoti_torch_get_storage_size(_Word(tensor._cdata), size := _Word())
    return size[0]


def likeness_test(tensors: list[Tensor]) -> Callable[..., bool]:
    """A test for tensors that differ from these only in their values and addresses.

    It compares class, dispatch keys under the present autocast, dtype, device, shape, strides and
    `requires_grad`, and fails a tensor that is given twice.
    """
    sizes, strides = [list(t.shape) for t in tensors], [list(t.stride()) for t in tensors]
    return _compiler_helpers.TensorGuards(
        *tensors, dynamic_dims_sizes=sizes, dynamic_dims_strides=strides
    ).check


def allocator_like(tensor: Tensor) -> Callable[[], Tensor]:
    """Makes uninitialized tensors like this one. On the CPU it takes half the time of `torch.empty`."""
    layout = tuple(tensor.shape), tensor.stride()
    if tensor.is_cpu:
        return functools.partial(_compiler_helpers._empty_strided_cpu, *layout, tensor.dtype)
    return functools.partial(torch.empty_strided, *layout, dtype=tensor.dtype, device=tensor.device)


def packed_product(weight: Tensor, rows: int) -> Callable[[Tensor], Tensor] | None:
    """x @ weight.T for many x of that many rows, with the weight laid out once. None without oneDNN."""
    if not (torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled):
        return None
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.detach().contiguous(), rows)
    linear = torch.ops.mkldnn._linear_pointwise.default
    return lambda x: linear(x, packed, None, "none", [], "")


def bare_apply(function: type[torch.autograd.Function]) -> Callable[..., Any]:
    """`function.apply` without its preparations for torch.func, which cost more than a small kernel."""
    return super(torch.autograd.Function, function).apply  # type: ignore[misc]


def assert_in_graph(condition: Tensor, message: str) -> None:
    """An assertion that torch.compile keeps, and that does not wait for a card."""
    torch._assert_async(condition, message)


def has_hooks(module: Module) -> bool:
    forward = module._forward_hooks or module._forward_pre_hooks
    return bool(forward or module._backward_hooks or module._backward_pre_hooks)


def is_called_plainly(module: Module) -> bool:
    """Whether calling the module just runs its class's `forward`."""
    altered = has_hooks(module) or _has_any_global_hook() or module._compiled_call_impl is not None
    return not altered and "forward" not in module.__dict__


def with_tensors(module: Module, tensors: dict[str, Any]) -> Module:
    """A twin of `module` that holds `tensors` in place of the parameters and buffers of those names."""
    twin = object.__new__(type(module))
    vars(twin).update(vars(module))
    for table in ("_parameters", "_buffers"):
        vars(twin)[table] = {name: tensors.get(name, own) for name, own in vars(module)[table].items()}
    return twin


def convolve(layer: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """A convolution module's output with other parameters, in any padding mode."""
    return layer._conv_forward(x, weight, bias)


def fuser_table() -> dict[tuple[type, ...], Any]:
    """Which runs of classes quantization's `fuse_modules` joins, and how."""
    from torch.ao.quantization.fuser_method_mappings import _DEFAULT_OP_LIST_TO_FUSER_METHOD

    return _DEFAULT_OP_LIST_TO_FUSER_METHOD
