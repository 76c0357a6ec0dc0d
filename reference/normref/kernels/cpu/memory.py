"""Moving vectors between memory and registers.

An access names a pointer, a start and a stop, and never touches the stop or anything past it, so a row
needs no separate loop for its ragged end. 16-bit values become float32 as they are loaded.
"""

import platform
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import models, register_model

from .vectors import INT32, LANES, NARROW, WIDE, WORDS, call, instruction, spread, suffix


class Float16Type(types.Type):
    """Numba has no float16 of its own on the CPU. This one is only ever pointed at."""


@register_model(Float16Type)
class Float16Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Float16Type) -> None:
        super().__init__(manager, kind, FLOAT16)


FLOAT16 = ir.HalfType()
BFLOAT16 = ir.IntType(16)  # the upper half of a float32
FLOATS = ir.VectorType(ir.FloatType(), LANES)
ANY_ALIGNMENT = INT32(1)


def converts_float16() -> bool:
    """Whether the processor has instructions for it. Otherwise LLVM calls a library that Numba lacks."""
    features = config.CPU_FEATURES  # type: ignore[attr-defined]
    if platform.machine().lower() in ("arm64", "aarch64"):
        return True
    return "+f16c" in (binding.get_host_cpu_features().flatten() if features is None else features)


def _decode(builder: Any, stored: Any) -> Any:
    if stored.type.element == BFLOAT16:
        return builder.bitcast(builder.shl(builder.zext(stored, WORDS), WORDS(16)), FLOATS)
    return builder.fpext(stored, FLOATS) if stored.type.element == FLOAT16 else stored


def _encode(builder: Any, vector: Any, pointer: Any) -> Any:
    stored = ir.VectorType(pointer.type.pointee, LANES)
    if stored.element != BFLOAT16:
        return builder.fptrunc(vector, stored) if stored.element == FLOAT16 else vector
    # Round to nearest, ties to even. A NaN could carry over into another number, so it goes apart.
    bits = builder.bitcast(vector, WORDS)
    odd = builder.and_(builder.lshr(bits, WORDS(16)), WORDS(1))
    rounded = builder.lshr(builder.add(builder.add(bits, WORDS(0x7FFF)), odd), WORDS(16))
    is_nan = builder.fcmp_unordered("uno", vector, vector)
    return builder.trunc(builder.select(is_nan, WORDS(0x7FC0), rounded), stored)


def _address(builder: Any, pointer: Any, start: Any) -> Any:
    vector = ir.VectorType(pointer.type.pointee, LANES)
    return builder.bitcast(builder.gep(pointer, [start]), vector.as_pointer())


def _lanes_below(builder: Any, count: Any) -> Any:
    return builder.icmp_signed("<", WORDS(list(range(LANES))), spread(builder, builder.trunc(count, INT32)))


def _whole_or_ragged(
    builder: Any,
    start: Any,
    stop: Any,
    whole: Callable[[], Any],
    ragged: Callable[[Any], Any],
    first: Any = None,
) -> Any:
    """Emit `whole()` for a full vector, and `ragged(mask)` for one that `stop` or `first` cuts short."""
    remaining = builder.sub(stop, start)
    is_whole = builder.icmp_signed(">=", remaining, remaining.type(LANES))
    if first is not None:
        is_whole = builder.and_(is_whole, builder.icmp_signed(">=", start, first))
    with builder.if_else(is_whole, likely=True) as (then, otherwise):
        with then:
            full = whole(), builder.block
        with otherwise:
            mask = _lanes_below(builder, remaining)
            if first is not None:
                mask = builder.and_(mask, builder.not_(_lanes_below(builder, builder.sub(first, start))))
            cut = ragged(mask), builder.block
    if full[0] is None:
        return None
    result = builder.phi(full[0].type)
    result.add_incoming(*full)
    result.add_incoming(*cut)
    return result


@instruction(lambda pointer, *_: WIDE if pointer.dtype == types.float64 else NARROW)
def load(builder: Any, pointer: Any, start: Any, stop: Any) -> Any:
    """The vector that begins at `start`, with 0 in the lanes from `stop` on."""
    address = _address(builder, pointer, start)
    stored = address.type.pointee

    def ragged(mask: Any) -> Any:
        name = f"llvm.masked.load.{suffix(stored)}.p0"
        return call(builder, name, stored, address, ANY_ALIGNMENT, mask, stored(None))

    return _decode(
        builder, _whole_or_ragged(builder, start, stop, lambda: builder.load(address, align=1), ragged)
    )


@instruction(types.none)
def store(
    builder: Any, pointer: Any, start: Any, stop: Any, vector: Any, streaming: Any = None, first: Any = None
) -> None:
    """Write the lanes that come before `stop`, and not before `first`.

    A streaming store goes past the caches, and spares the processor reading the line that it replaces.
    """
    address, stored = _address(builder, pointer, start), _encode(builder, vector, pointer)

    def whole() -> None:
        if streaming is None:
            builder.store(stored, address, align=1)
            return
        size = builder.ptrtoint(builder.gep(address.type(None), [INT32(1)]), cgutils.intp_t)
        aligned = cgutils.is_null(builder, builder.urem(builder.ptrtoint(address, cgutils.intp_t), size))
        with builder.if_else(builder.and_(cgutils.is_not_null(builder, streaming), aligned)) as (
            then,
            otherwise,
        ):
            with then:
                streamed = builder.store(stored, address)
                streamed.set_metadata("nontemporal", builder.module.add_metadata([INT32(1)]))
                # An empty instruction keeps LLVM from merging the two stores into one plain store.
                builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)
            with otherwise:
                builder.store(stored, address, align=1)

    def ragged(mask: Any) -> None:
        name = f"llvm.masked.store.{suffix(stored.type)}.p0"
        call(builder, name, ir.VoidType(), stored, address, ANY_ALIGNMENT, mask)

    _whole_or_ragged(builder, start, stop, whole, ragged, first)


@instruction(lambda vector, *_: vector)
def within(builder: Any, vector: Any, start: Any, stop: Any) -> Any:
    """`vector`, which begins at `start`, with 0 in the lanes from `stop` on."""
    return _whole_or_ragged(
        builder, start, stop, lambda: vector, lambda mask: builder.select(mask, vector, vector.type(None))
    )


@instruction(NARROW)
def as_stored(builder: Any, pointer: Any, vector: Any) -> Any:
    """`vector`, rounded as storing it at `pointer` would round it."""
    return _decode(builder, _encode(builder, vector, pointer))


@instruction(types.float32)
def read(builder: Any, pointer: Any, index: Any) -> Any:
    """One value, as a float32."""
    stored = spread(builder, builder.load(builder.gep(pointer, [index])))
    return builder.extract_element(_decode(builder, stored), INT32(0))


@instruction(lambda pointer, _: pointer)
def at(builder: Any, pointer: Any, index: Any) -> Any:
    """A pointer to the value at `index`."""
    return builder.gep(pointer, [index])


@instruction(types.CPointer(types.float32))
def as_floats_at(builder: Any, pointer: Any, index: Any) -> Any:
    """The memory from `index` on, to be used for float32 values."""
    return builder.bitcast(builder.gep(pointer, [index]), ir.FloatType().as_pointer())


@instruction(types.CPointer(types.int64))
def on_stack(builder: Any, count: Any) -> Any:
    """Room for `count` integers, until the function returns."""
    return builder.alloca(ir.IntType(64), count)


@instruction(types.boolean)
def given(builder: Any, pointer: Any) -> Any:
    """False for a tensor that was None."""
    return cgutils.is_not_null(builder, pointer)


@instruction(types.none)
def prefetch(builder: Any, pointer: Any, index: Any) -> None:
    """Ask for a cache line ahead of need. Any address is safe."""
    address = builder.bitcast(builder.gep(pointer, [index]), cgutils.voidptr_t)
    call(builder, "llvm.prefetch.p0", ir.VoidType(), address, INT32(0), INT32(3), INT32(1))


@instruction(types.none)
def finish_stores(builder: Any) -> None:
    """Make streaming stores visible to other threads."""
    builder.fence("seq_cst")
