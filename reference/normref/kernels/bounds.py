"""The one check between a caller and a kernel: every tensor is as large as the plan says."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

from ..torch_internals import storage_bytes
from .plans import Plan

Entry = TypeVar("Entry", bound=Callable[..., Any])

# A kernel reads these as they are. The others it reads in the dtype of x, or packs first.
DTYPES = {
    **dict.fromkeys(["statistics", "first_statistics", "second_statistics"], torch.float64),
    **dict.fromkeys(["hidden", "states", "dresults"], torch.float32),
    "lengths": torch.int64,
    "running_mean": torch.float32,
    "running_var": torch.float32,
    "batches_tracked": torch.int64,
}
LIKE_X = "x", "dy", "residual", "dsummed"


@functools.lru_cache(maxsize=1024, typed=True)
def _sizes(plan: Plan) -> dict[str, int]:
    return plan.sizes()


def has_its_memory(tensor: Tensor) -> bool:
    """False once its storage has been shrunk, as sharded training does to parameters."""
    return tensor.storage_offset() * tensor.itemsize + tensor.nbytes <= storage_bytes(tensor)


def _unreadable(expectation: str, tensor: Tensor) -> RuntimeError:
    return RuntimeError(
        f"normref expected {expectation}, got {tuple(tensor.shape)} of {tensor.dtype} in "
        f"{storage_bytes(tensor)} bytes; was it resized, replaced or freed while in use?"
    )


def require_memory(*tensors: Tensor) -> None:
    for tensor in tensors:
        if not has_its_memory(tensor):
            raise _unreadable("a tensor to have its memory", tensor)


def checked(entry: Entry) -> Entry:
    """Guard a back end's function, `entry(plan, ...)`. An argument's name says what it must hold."""
    _, *names = inspect.signature(entry).parameters
    first = names.index("x") if "x" in names else 0

    @functools.wraps(entry)
    def call(plan: Plan, *arguments: Any, **options: Any) -> Any:
        sizes, dtype = _sizes(plan), arguments[first].dtype
        for name, tensor in zip(names, arguments, strict=False):
            if tensor is None or type(tensor) is bool:
                continue
            if name in LIKE_X:
                size, readable = sizes["x"], tensor.dtype is dtype and has_its_memory(tensor)
            elif tensor.is_contiguous():
                size, readable = (
                    sizes[name],
                    DTYPES.get(name) in (None, tensor.dtype) and has_its_memory(tensor),
                )
            else:
                size, readable = sizes[name], name not in DTYPES
            if not readable or tensor.numel() != size:
                raise _unreadable(f"{name} to hold {size} values", tensor)
        return entry(plan, *arguments, **options)

    return cast(Entry, call)
