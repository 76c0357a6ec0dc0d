"""Compiling a kernel and running it on torch's own threads.

A kernel is a function `(job, task, worker)`. Its job is a named tuple of tensors and numbers, whose
annotations give their compiled types. `Pinned` fields are constants of the compiled
code (for a tensor, whether it is given), so inner loops do not test them.

Sharing torch's thread pool means that `torch.set_num_threads`
holds, that no second pool competes for the cores, and that forked workers and Python threads are safe.
"""

import ctypes
import functools
import mmap
import re
import struct
import sys
from collections.abc import Callable
from typing import Annotated, Any, TypeAlias, TypeVar, get_args

import torch
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable
from torch import Tensor

from ...torch_internals import C_LIBRARY
from ..replay import abandon_tape, recording
from .compiling import callback
from .memory import Float16Type, finish_stores
from .playback import Recorded, joined
from .vectors import LANES

# A tensor, or None, on the Python side; a pointer in the kernel.
Values: TypeAlias = Annotated[Any, None]  # in the dtype that the kernel is launched for
Floats: TypeAlias = Annotated[Any, types.float32]
Doubles: TypeAlias = Annotated[Any, types.float64]
Integers: TypeAlias = Annotated[Any, types.int64]
Vector: TypeAlias = Any
Field = TypeVar("Field")
Pinned: TypeAlias = Annotated[Field, "pinned"]

STORAGE = {torch.float32: types.float32, torch.bfloat16: types.uint16, torch.float16: Float16Type("half")}
SCALARS = {int: types.int64, bool: types.int64, float: types.float64}

# Below this many values, waking another thread costs more than it saves.
VALUES_PER_WORKER = 1 << 14
# An output this large would only push the inputs out of the last cache.
STREAMING_BYTES = 7 << 20
# glibc never reuses the memory of a tensor this large, but maps it afresh.
MAPPED_BYTES = 32 << 20

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Mark a kernel, or a function that kernels call."""
    options = {"forceinline": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
    return register_jitable(**options)(function)


@intrinsic(prefer_literal=True)
def _promise(_: Any, job: Any, promises: Any) -> Any:
    """Tell LLVM the values of some fields, such as "_7is2" for the one at index 7, to fold them."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        for index, value in re.findall(r"(\d+)is(\d+)", promises.literal_value):
            field = builder.extract_value(values[0], int(index))
            field = cgutils.is_not_null(builder, field) if field.type.is_pointer else field
            builder.assume(builder.icmp_signed("==", field, field.type(int(value))))
        return context.get_dummy_value()

    return types.none(job, promises), generate


def _field_types(job_class: Any, dtype: torch.dtype) -> list[Any]:
    bare = ((get_args(kind) or (kind,)) for kind in job_class.__annotations__.values())
    return [SCALARS.get(kind) or types.CPointer(notes[0] or STORAGE[dtype]) for kind, *notes in bare]


@functools.cache
def _layout(job_class: Any) -> tuple[Callable[..., bytes], list[int], list[tuple[int, bool]]]:
    """How to pack a job into memory, which fields are pointers, and which are pinned."""
    fields, kinds = _field_types(job_class, torch.float32), job_class.__annotations__.values()
    pack = struct.Struct("qq" + "".join("d" if field == types.float64 else "q" for field in fields)).pack
    pointers = [index for index, field in enumerate(fields) if isinstance(field, types.CPointer)]
    return pack, pointers, [(i, i in pointers) for i, kind in enumerate(kinds) if "pinned" in get_args(kind)]


@functools.cache
def _compile(kernel: Callable[..., None], job_class: Any, dtype: torch.dtype, *settings: int) -> Any:
    pinned = zip(_layout(job_class)[2], settings, strict=True)
    promises = "".join(f"_{index}is{value:d}" for (index, _), value in pinned)

    def run(first_worker: int, last_worker: int, context: Any) -> None:
        tasks, workers, job = context[0]
        _promise(job, promises)  # type: ignore[call-arg]
        for worker in range(first_worker, last_worker):
            for task in range(tasks * worker // workers, tasks * (worker + 1) // workers):
                kernel(job, task, worker)
        finish_stores()

    job_type = types.NamedTuple(_field_types(job_class, dtype), job_class)
    context = types.CPointer(types.Tuple([types.int64, types.int64, job_type]))
    name = f"{kernel.__module__.rpartition('.')[2]}_{kernel.__name__}_{dtype}{promises}"
    return callback(run, name, types.void(types.int64, types.int64, context))


def _prepared(kernel: Callable[..., None], job: Any, dtype: torch.dtype) -> tuple[int, list[Any]]:
    """The address of the compiled kernel, and the job as numbers."""
    _, pointers, pinned = _layout(job.__class__)
    fields = list(job)
    for index in pointers:
        tensor = fields[index]
        fields[index] = 0 if tensor is None else tensor.data_ptr()
    settings = [fields[index] != 0 if is_pointer else fields[index] for index, is_pointer in pinned]
    return _compile(kernel, job.__class__, dtype, *settings).address, fields


@functools.cache
def _starter(address: int, workers: int) -> Callable[[bytes], None]:
    # Arguments that are converted beforehand halve the cost of the call.
    arguments = *map(ctypes.c_int64.from_param, (0, workers, 1)), ctypes.c_void_p.from_param(address)

    def start(context: bytes) -> None:
        if C_LIBRARY.torch_parallel_for(*arguments, context):
            raise RuntimeError("torch could not run a kernel of normref")

    return start


def launch(kernel: Callable[..., None], job: Any, dtype: torch.dtype, tasks: int, workers: int) -> None:
    """Call `kernel` for every task, giving each worker an equal run of them."""
    address, fields = _prepared(kernel, job, dtype)
    _starter(address, workers)(context := _layout(job.__class__)[0](tasks, workers, *fields))
    if tape := recording():
        tensors = {word: field for word, field in enumerate(job, 2) if isinstance(field, Tensor)}
        tape.defer(joined, Recorded(address, workers, context, tensors))


def stepping(
    kernel: Callable[..., None], job: Any, dtype: torch.dtype, tasks: int, workers: int
) -> Callable[[int], None]:
    """A function that does `launch` with another number in the job's first field. It keeps the job alive."""
    abandon_tape()
    address, (_, *rest) = _prepared(kernel, job, dtype)
    start, pack = _starter(address, workers), _layout(job.__class__)[0]
    return lambda step, _=job: start(pack(tasks, workers, step, *rest))  # type: ignore[misc]


def workers_for(x: Tensor) -> int:
    """How many threads a pass over `x` is worth."""
    return min(torch.get_num_threads(), x.numel() // VALUES_PER_WORKER or 1)


def should_stream(size: int, run: int) -> bool:
    """Whether an output of `size` bytes, written in runs of `run` values, should bypass the caches.

    Ragged runs share cache lines, and mixing both kinds of store in a line is slower than either.
    """
    return size >= STREAMING_BYTES and run % LANES == 0


def as_floats(parameter: Tensor | None) -> Tensor | None:
    """A parameter as contiguous float32."""
    if parameter is None or (parameter.dtype is torch.float32 and parameter.is_contiguous()):
        return parameter
    return parameter.detach().float().contiguous()


def new_output(x: Tensor) -> Tensor:
    """Uninitialized memory like x."""
    output = torch.empty_like(x)
    if x.nbytes >= MAPPED_BYTES and sys.platform == "linux":
        _ask_for_huge_pages(output)
        if tape := recording():
            tape.add(_ask_for_huge_pages, [output])
    return output


def _ask_for_huge_pages(output: Tensor) -> None:
    """As NumPy does. Fresh memory comes a page at a time, and small pages cost more than the kernel does."""
    start = output.data_ptr()
    skipped = -start % mmap.PAGESIZE
    span = ctypes.c_void_p(start + skipped), ctypes.c_size_t(output.nbytes - skipped)
    ctypes.CDLL(None).madvise(*span, mmap.MADV_HUGEPAGE)


# Uninitialized memory of a given shape, whatever torch's default dtype and device are.
new_floats = functools.partial(torch.empty, dtype=torch.float32, device=torch.device("cpu"))
new_doubles = functools.partial(torch.empty, dtype=torch.float64, device=torch.device("cpu"))
