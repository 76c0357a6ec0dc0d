"""Starting a kernel cheaply. On a small tensor the host takes longer than the card does."""

import functools
from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from ...torch_internals import without_function_modes
from ..replay import recording

# An H100's. It is not read off the card, so that the order of every sum depends on shape and dtype alone.
MULTIPROCESSORS = 132
WARP = 32
RESIDENT_WARPS = 16  # that fit a multiprocessor at 128 registers a thread
INTERPRETED = triton.knobs.runtime.interpret

remembered = functools.lru_cache(maxsize=1024)


class Launch:
    """A kernel with all its settings. Call it with the kernel's tensors, x first.

    The kernel's last argument is `job`, a named tuple. Its upper-case fields are compile-time constants.
    """

    def __init__(self, kernel: Any, programs: int, warps: int, job: Any) -> None:
        # Only a grid's first axis may pass 65,535.
        self.kernel, self.grid = kernel, (programs, 1, 1)
        # The compiler may spill registers to fit more programs. That gains nothing if all fit already,
        # or if a large one keeps the memory busy by fetching ahead.
        all_fit = programs * warps <= MULTIPROCESSORS * RESIDENT_WARPS
        alone = warps == RESIDENT_WARPS and getattr(job, "STAGES", 1) > 1
        self.options = {"num_warps": warps, "maxnreg": 128 if all_fit or alone else None}
        self.job = job._make(tl.constexpr(v) if k.isupper() else v for k, v in job._asdict().items())
        self.compiled: dict[tuple[Any, ...], Callable[..., None]] = {}

    def __call__(self, *tensors: Any) -> None:
        if (tape := recording()) is None:
            return self.start(*tensors)
        tape.add(self.start, tensors)
        with without_function_modes():  # the tape must not see what Triton does with the tensors
            self.start(*tensors)

    def start(self, x: Tensor, *others: Tensor | None) -> None:
        if INTERPRETED:
            self.kernel[self.grid](x, *others, self.job)
        elif (device := x.get_device()) == torch.cuda.current_device():
            self._run(device, (x, *others))
        else:
            with torch.cuda.device(device):
                self._run(device, (x, *others))

    def _run(self, device: int, tensors: tuple[Tensor | None, ...]) -> None:
        # Triton would inspect every argument on every call. Only these things can differ between two calls.
        pointers = [None if tensor is None else tensor.data_ptr() for tensor in tensors]
        dtypes = [None if tensor is None else tensor.dtype for tensor in tensors]
        variant = device, *dtypes, *[pointer and pointer % 16 for pointer in pointers]
        if start := self.compiled.get(variant):
            start(*pointers, self.job)
        else:
            self.compiled[variant] = self._run_first(tensors)[self.grid]

    def _run_first(self, tensors: tuple[Tensor | None, ...]) -> Any:
        try:
            return self.kernel[self.grid](*tensors, self.job, **self.options)
        except triton.OutOfResources:
            # This card has too little shared memory to fetch tiles ahead. The results stay the same.
            job = self.job._replace(STAGES=tl.constexpr(1))
            return self.kernel[self.grid](*tensors, job, **self.options)


def packed(parameter: Tensor | None) -> Tensor | None:
    """A parameter without gaps. It keeps its dtype, since a conversion would be one more launch."""
    return parameter if parameter is None or parameter.is_contiguous() else parameter.detach().contiguous()


def like(tensor: Tensor | None) -> Tensor | None:
    return None if tensor is None else torch.empty_like(tensor)


def ceil_div(total: int, size: int) -> int:
    return -(-total // size)


def power_of_two(least: int) -> int:
    """The smallest that is at least `least`. Every side of a Triton tile is one."""
    return 1 << (least - 1).bit_length()


def clamp(value: int, least: int, most: int) -> int:
    return max(least, min(value, most))


def needs_wide_offsets(values: int) -> bool:
    """Whether 32 bits are too few, with room for a last tile that overhangs the tensor."""
    return values >= 2**30
