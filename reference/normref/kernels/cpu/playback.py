"""Repeating several launches in one call from Python, which on small tensors costs more than a kernel.

A program is a list of 64-bit numbers. It gives the number of tensors, with the item size and the bytes of
each. Then, for each launch, come the number of words in its context, its workers, its kernel's address,
the words, and for each word the tensor whose address belongs there, or -1. A 0 ends it.
"""

import ctypes
import functools
import struct
from array import array
from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import binding
from numba import types
from torch import Tensor

from ...torch_internals import C_LIBRARY, implementation_of
from ..bounds import require_memory
from .compiling import callback
from .memory import at, on_stack

NUMBERS = types.CPointer(types.int64)


class Recorded(NamedTuple):
    address: int
    workers: int
    context: bytes
    tensors: dict[int, Tensor]  # by their words in the context


def _from_torch(name: str, *arguments: Any) -> Any:
    """A function of torch's stable C interface. It returns 0 if it succeeds."""
    binding.add_symbol(name, ctypes.cast(C_LIBRARY[name], ctypes.c_void_p).value)
    return types.ExternalFunction(name, types.int32(*arguments))


_get_address = _from_torch("aoti_torch_get_data_ptr", NUMBERS, NUMBERS)
_get_offset = _from_torch("aoti_torch_get_storage_offset", NUMBERS, NUMBERS)
_get_storage_bytes = _from_torch("aoti_torch_get_storage_size", NUMBERS, NUMBERS)
_parallel_for = _from_torch("torch_parallel_for", *[types.int64] * 4, NUMBERS)


def _play(program: Any, tensors: Any) -> bool:
    """Whether all went well. As in `bounds.has_its_memory`, no tensor may reach past its storage."""
    offset, stored = on_stack(1), on_stack(1)
    for index in range(program[0]):
        tensor, itemsize, size = at(tensors, index), program[1 + 2 * index], program[2 + 2 * index]
        if _get_offset(tensor, offset) or _get_storage_bytes(tensor, stored):
            return False
        if offset[0] * itemsize + size > stored[0]:
            return False
    launch = at(program, 1 + 2 * program[0])
    while launch[0]:
        words = launch[0]
        context = on_stack(words)
        for word in range(words):
            context[word], source = launch[3 + word], launch[3 + words + word]
            if source >= 0 and _get_address(at(tensors, source), at(context, word)):
                return False
        if _parallel_for(0, launch[1], 1, launch[2], context):
            return False
        launch = at(launch, 3 + 2 * words)
    return True


@functools.cache
def _player() -> tuple[Any, Callable[[bytes, bytes], bool]]:
    """The compiled `_play`, which must stay alive, and the function that calls it."""
    code = callback(_play, "play", types.boolean(NUMBERS, NUMBERS))
    return code, ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_char_p, ctypes.c_char_p)(code.address)


def joined(launches: list[Recorded]) -> tuple[Callable[..., None], list[Tensor]]:
    """A function that repeats the launches on other tensors of the same kinds, and their present tensors."""
    tensors = {id(tensor): tensor for launch in launches for tensor in launch.tensors.values()}
    places = {key: place for place, key in enumerate(tensors)}
    numbers = [len(tensors), *(size for t in tensors.values() for size in (t.itemsize, t.nbytes))]
    for address, workers, context, own in launches:
        words = array("q", context)
        sources = [places[id(own[word])] if word in own else -1 for word in range(len(words))]
        numbers += [len(words), workers, address, *words, *sources]
    program, play, pack = (
        array("q", [*numbers, 0]).tobytes(),
        _player()[1],
        struct.Struct(f"{len(tensors)}q").pack,
    )

    def repeat(*tensors: Tensor) -> None:
        if not play(program, pack(*map(implementation_of, tensors))):
            require_memory(*tensors)
            raise RuntimeError("torch could not run a kernel of normref")

    return repeat, list(tensors.values())
