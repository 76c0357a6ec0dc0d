"""Which kernels, if any, may read a given set of tensors."""

import contextlib
import functools
import importlib
import importlib.util
from collections.abc import Iterator
from types import ModuleType
from typing import Literal

import torch
from torch import Tensor

from .torch_internals import is_observed, is_ordinary

KERNEL_DTYPES = (torch.float32, torch.bfloat16, torch.float16)
OLDEST_CARD = (8, 0)  # the compute capability that Triton asks for
# An H100 passes five times over this many bytes in 30 µs, which is less than any call of ours takes.
SMALL_ON_A_CARD = 16 << 20
# One for the process, like torch's own back-end flags: on a card, autograd runs a checkpointed layer again
# in a thread of its own, where it must save the same tensors as it did the first time.
_choice = "auto"


def current_choice() -> str:
    return _choice


@contextlib.contextmanager
def backend(name: Literal["auto", "formulas", "triton"]) -> Iterator[None]:
    """Choose how layers are computed, on all threads, until this block ends.

    Parameters
    ----------
    name : str
        "auto" takes the Numba kernels on the CPU, the Triton kernels on a card that they support, and
        torch's own operators on other devices. "formulas" takes none of those. "triton" is "auto", except
        that under TRITON_INTERPRET=1 CPU tensors go to the Triton kernels too, in Triton's interpreter.
    """
    if name not in ("auto", "formulas", "triton"):
        raise ValueError(f'expected the back end "auto", "formulas" or "triton", got {name!r}')
    global _choice
    previous, _choice = _choice, name
    try:
        yield
    finally:
        _choice = previous


def _triton_starts() -> bool:
    """Triton first builds a helper, for which it needs a C compiler and a cache that it can write."""
    try:
        importlib.import_module("triton").runtime.driver.active.get_current_device()
    except Exception:  # it has no one kind of error for these
        return False
    return True


def _triton_runs_on(device: torch.device, choice: str) -> bool:
    if device.type == "cuda":
        supported = torch.version.hip is None and torch.cuda.get_device_capability(device) >= OLDEST_CARD
        return supported and _triton_starts()
    if device.type == "cpu" and choice == "triton" and importlib.util.find_spec("triton") is not None:
        return importlib.import_module("triton").knobs.runtime.interpret
    return False


@functools.cache
def _kernels_on(device: torch.device, dtype: torch.dtype, choice: str) -> ModuleType | None:
    if choice == "formulas" or dtype not in KERNEL_DTYPES:
        return None
    # Imported on first use: Numba and Triton are slow to load.
    if _triton_runs_on(device, choice):
        return importlib.import_module("normref.kernels.gpu")
    if device.type == "cpu":
        cpu = importlib.import_module("normref.kernels.cpu")
        return cpu if dtype != torch.float16 or cpu.converts_float16() else None
    return None


def are_ordinary(device: torch.device, *tensors: Tensor | None) -> bool:
    """Whether the tensors are ordinary memory on `device`, which alone a kernel can read."""
    for tensor in tensors:
        if tensor is not None and not (is_ordinary(tensor) and tensor.device == device):
            return False
    return True


def kernels_for(x: Tensor, *others: Tensor | None) -> ModuleType | None:
    """The back end that computes a layer on `x`, or None if none can."""
    if is_observed() or not x.numel():
        return None
    device = x.device
    return _kernels_on(device, x.dtype, _choice) if are_ordinary(device, x, *others) else None


def takes_numba(x: Tensor) -> bool:
    """For an x that has kernels: whether they are the CPU's, which do some things that Triton's do not."""
    return x.is_cpu and _choice == "auto"


def is_small_on_a_card(x: Tensor) -> bool:
    """Whether the host's work for our kernels would take longer than the card's for torch's."""
    return x.is_cuda and _choice == "auto" and x.nbytes < SMALL_ON_A_CARD


def prefers_torch(x: Tensor) -> bool:
    """Whether x is on a device without kernels of ours, where torch's operator beats a formula."""
    if is_observed() or _choice == "formulas" or x.dtype not in KERNEL_DTYPES or not x.numel():
        return False
    return _kernels_on(x.device, torch.float32, _choice) is None
