"""A Numba type for sixteen numbers at once, with arithmetic.

Kernels say which loop is the vector one instead of hoping that the compiler finds it. LLVM maps a
vector onto whatever registers the processor has.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16
INT32 = ir.IntType(32)
WORDS = ir.VectorType(INT32, LANES)


class VectorType(types.Type):
    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(VectorType)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, LANES))


NARROW, WIDE = VectorType(types.float32), VectorType(types.float64)


def instruction(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turn `emit(builder, *values)` into a function that kernels can call.

    `result` is its Numba type, or a function from the arguments' types to it.
    """

    def declare(emit: Callable[..., Any]) -> Any:
        def define(_: Any, *arguments: Any) -> Any:
            def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
                value = emit(builder, *cgutils.unpack_tuple(builder, values[0]))
                return context.get_dummy_value() if value is None else value

            kinds = [types.unliteral(argument) for argument in arguments]
            returned = result if isinstance(result, types.Type) else result(*kinds)
            return returned(types.StarArgTuple.from_types(kinds)), generate

        define.__name__ = emit.__name__
        return intrinsic(define)

    return declare


def call(builder: Any, name: str, result: ir.Type, *values: Any, **options: Any) -> Any:
    """Call one of LLVM's own functions."""
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values, **options)


def suffix(kind: Any) -> str:
    return (
        f"v{LANES}{kind.element.intrinsic_name}" if isinstance(kind, ir.VectorType) else kind.intrinsic_name
    )


def spread(builder: Any, value: Any) -> Any:
    """A vector with `value` in every lane."""
    blank = ir.VectorType(value.type, LANES)(ir.Undefined)
    return builder.shuffle_vector(builder.insert_element(blank, value, INT32(0)), blank, WORDS(None))


def _overload(operation: Callable[..., Any], name: str) -> None:
    """Give vectors an operator. A scalar operand goes into every lane, in the vector's precision."""

    @type_callable(operation)
    def result_type(_: Any) -> Callable[[Any, Any], Any]:
        def typer(left: Any, right: Any) -> Any:
            vectors = {side for side in (left, right) if isinstance(side, VectorType)}
            return vectors.pop() if len(vectors) == 1 else None

        return typer

    @lower_builtin(operation, VectorType, VectorType)
    @lower_builtin(operation, VectorType, types.Number)
    @lower_builtin(operation, types.Number, VectorType)
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = signature.return_type
        left, right = (
            value if kind == vector else spread(builder, context.cast(builder, value, kind, vector.dtype))
            for kind, value in zip(signature.args, values, strict=True)
        )
        # Fusing a multiply and an add is the only liberty taken: NaN and infinity keep their meaning.
        return getattr(builder, name)(left, right, flags=["contract"])


_overload(operator.add, "fadd")
_overload(operator.iadd, "fadd")
_overload(operator.sub, "fsub")
_overload(operator.mul, "fmul")
_overload(operator.truediv, "fdiv")


def _same(first: Any, *_: Any) -> Any:
    return first


@instruction(NARROW)
def zeros(builder: Any) -> Any:
    return ir.VectorType(ir.FloatType(), LANES)(None)


def _with_lanes(lane: ir.Type, value: Any) -> ir.Type:
    return ir.VectorType(lane, LANES) if isinstance(value.type, ir.VectorType) else lane


@instruction(lambda value: WIDE if value == NARROW else types.float64)
def widen(builder: Any, value: Any) -> Any:
    """float32 as float64. Like `narrow`, `sqrt` and `where_at_most`, it takes single numbers too."""
    return builder.fpext(value, _with_lanes(ir.DoubleType(), value))


@instruction(lambda value: NARROW if value == WIDE else types.float32)
def narrow(builder: Any, value: Any) -> Any:
    """float64 as float32."""
    return builder.fptrunc(value, _with_lanes(ir.FloatType(), value))


@instruction(lambda value, _: value)
def like(builder: Any, value: Any, number: Any) -> Any:
    """A float64 `number`, in every lane if `value` is a vector."""
    return spread(builder, number) if isinstance(value.type, ir.VectorType) else number


@instruction(lambda vector: vector.dtype)
def total(builder: Any, vector: Any) -> Any:
    """The sum of the lanes."""
    lane = vector.type.element
    name = f"llvm.vector.reduce.fadd.{suffix(vector.type)}"
    return call(builder, name, lane, lane(-0.0), vector, fastmath=["reassoc"])


def _shuffled(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    halves = lanes[:LANES], lanes[LANES:]
    return cgutils.pack_array(
        builder, [builder.shuffle_vector(first, second, WORDS(half)) for half in halves]
    )


@instruction(types.UniTuple(WIDE, 2))
def interleave(builder: Any, first: Any, second: Any) -> Any:
    """The lanes of the two vectors in turn, as two vectors."""
    return _shuffled(builder, first, second, [i // 2 + i % 2 * LANES for i in range(2 * LANES)])


@instruction(types.UniTuple(WIDE, 2))
def separate(builder: Any, first: Any, second: Any) -> Any:
    """The inverse of `interleave`."""
    return _shuffled(builder, first, second, [*range(0, 2 * LANES, 2), *range(1, 2 * LANES, 2)])


@instruction(_same)
def rounded_product(builder: Any, left: Any, right: Any) -> Any:
    """A product that is never fused with a later sum, so that it has one value wherever it is used."""
    return builder.fmul(left, right)


@instruction(_same)
def sqrt(builder: Any, vector: Any) -> Any:
    return call(builder, f"llvm.sqrt.{suffix(vector.type)}", vector.type, vector)


@instruction(_same)
def where_at_most(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where left <= right, and `otherwise` in the rest, NaN included."""
    return builder.select(builder.fcmp_ordered("<=", left, right), then, otherwise)


@instruction(NARROW)
def nearest_integer(builder: Any, vector: Any) -> Any:
    return call(builder, f"llvm.rint.{suffix(vector.type)}", vector.type, vector)


@instruction(NARROW)
def two_to_the(builder: Any, whole: Any) -> Any:
    """2 ** whole, for whole numbers from -126 to 127."""
    # Adding 2 ** 23 leaves the biased exponent in the lowest bits.
    bits = builder.bitcast(builder.fadd(whole, whole.type(2.0**23 + 127)), WORDS)
    return builder.bitcast(builder.shl(bits, WORDS(23)), whole.type)


@instruction(types.UniTuple(NARROW, 2))
def mantissa_and_exponent(builder: Any, vector: Any) -> Any:
    """(m, e) with vector = m * 2 ** e and m between sqrt(1/2) and sqrt(2), for positive lanes."""
    bits = builder.bitcast(vector, WORDS)
    lowest = builder.bitcast(vector.type(math.sqrt(0.5)), WORDS)
    exponent = builder.ashr(builder.sub(bits, lowest), WORDS(23))
    mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, WORDS(23))), vector.type)
    return cgutils.pack_array(builder, [mantissa, builder.sitofp(exponent, vector.type)])
