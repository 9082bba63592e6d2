"""A few numbers side by side in the CPU's vector registers. These work only inside kernels.

A loop that numba vectorizes by itself ends one number at a time and keeps its sums in memory,
which is most of the work when it is short. LLVM fits these to whatever registers the CPU has.
A plain number may stand for any operand but the first, and is then the same in every lane.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from llvmlite import ir  # type: ignore[import-untyped]
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_model

from viru.decide.jit import compiled

Lanes = Any
_Function = TypeVar("_Function", bound=Callable[..., object])


def borrowing(function: _Function, **options: Any) -> _Function:
    """As `vectorized`, for a kernel that makes and keeps no array, so counts no references."""
    return compiled(function, error_model="numpy", fastmath={"contract"}, _nrt=False, **options)


def merged(function: _Function) -> _Function:
    """As `borrowing`, and LLVM copies it into its callers, which compiles faster than `inlined`."""
    return borrowing(function, forceinline=True)


class _LanesType(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        number = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(number, kind.count))  # type: ignore[no-untyped-call]


def _operation(define: Callable[..., Any]) -> Callable[..., Any]:
    """`define` takes the operands' types, and returns a signature and what emits the code."""
    return cast(Callable[..., Any], intrinsic(prefer_literal=True)(define))


def _address(context: Any, builder: Any, signature: Any, args: Any, kind: _LanesType) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), context.get_value_type(kind).as_pointer())


def _as_lanes(context: Any, builder: Any, value: Any, given: Any, kind: _LanesType) -> Any:
    if isinstance(given, _LanesType):
        return value
    empty = ir.Constant(context.get_value_type(kind), None)
    number = context.cast(builder, value, given, kind.dtype)
    one = builder.insert_element(empty, number, cgutils.int32_t(0))
    return builder.shuffle_vector(one, empty, ir.VectorType(cgutils.int32_t, kind.count)(None))


@_operation
def load(_: Any, array: Any, at: Any, count: Any) -> Any:
    """Read from a flat index on, with no check of bounds. `count` is a constant power of two."""
    if array.layout != "C" or not isinstance(count, types.IntegerLiteral):
        return None
    kind = _LanesType(array.dtype, count.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, kind), align=1)

    return kind(array, types.intp, count), emit


@_operation
def store(_: Any, array: Any, at: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, lanes), align=1)

    fits = array.layout == "C" and array.dtype == lanes.dtype
    return (types.void(array, types.intp, lanes), emit) if fits else None


@_operation
def places(_: Any, lanes: Any) -> Any:
    """Return 0, 1, 2 and so on, in lanes like these."""

    def emit(context: Any, *_: Any) -> Any:
        return context.get_value_type(lanes)(list(range(lanes.count)))

    return lanes(lanes), emit


@_operation
def filled(_: Any, number: Any, count: Any) -> Any:
    if not isinstance(count, types.IntegerLiteral):
        return None
    kind = _LanesType(types.unliteral(number), count.literal_value)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _as_lanes(context, builder, args[0], number, kind)

    return kind(number, count), emit


@_operation
def widened(_: Any, lanes: Any) -> Any:
    """Return whole numbers in 32 bits, which leaves room for their sums."""
    kind = _LanesType(types.int32, lanes.count)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.sext(args[0], context.get_value_type(kind))

    return kind(lanes), emit


def _are_floats(lanes: _LanesType) -> bool:
    return isinstance(lanes.dtype, types.Float)


def _lane_by_lane(combine: Callable[..., Any], *operands: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        given = zip(args, signature.args, strict=True)
        return combine(builder, *(_as_lanes(context, builder, *one, operands[0]) for one in given))

    return operands[0](*operands), emit


@_operation
def add(_: Any, left: Any, right: Any) -> Any:
    return _lane_by_lane(ir.IRBuilder.fadd if _are_floats(left) else ir.IRBuilder.add, left, right)


@_operation
def subtract(_: Any, left: Any, right: Any) -> Any:
    return _lane_by_lane(ir.IRBuilder.fsub if _are_floats(left) else ir.IRBuilder.sub, left, right)


@_operation
def multiply(_: Any, left: Any, right: Any) -> Any:
    return _lane_by_lane(ir.IRBuilder.fmul if _are_floats(left) else ir.IRBuilder.mul, left, right)


@_operation
def absolute(_: Any, lanes: Any) -> Any:
    """For whole numbers."""

    def drop_sign(builder: Any, lanes: Any) -> Any:
        zero = lanes.type(None)
        return builder.select(
            builder.icmp_signed("<", lanes, zero), builder.sub(zero, lanes), lanes
        )

    return _lane_by_lane(drop_sign, lanes)


@_operation
def if_above(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """Choose in each lane. NaN is neither above nor below anything."""
    are_floats = _are_floats(left)

    def choose(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
        compare = builder.fcmp_ordered if are_floats else builder.icmp_signed
        return builder.select(compare(">", left, right), then, otherwise)

    return _lane_by_lane(choose, left, right, then, otherwise)


@_operation
def add_product(_: Any, sums: Any, left: Any, right: Any) -> Any:
    """For floats. It rounds once where the CPU can."""

    def combine(builder: Any, sums: Any, left: Any, right: Any) -> Any:
        return builder.fadd(sums, builder.fmul(left, right, flags=["contract"]), flags=["contract"])

    return _lane_by_lane(combine, sums, left, right)


def _across(lanes: Any, combine: Callable[..., Any]) -> Any:
    """Fold the upper half onto the lower until one is left, so the order is the same on any CPU."""
    result = types.float64 if _are_floats(lanes) else types.int64

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        left = args[0]
        while half := left.type.count // 2:
            picks = (
                ir.VectorType(cgutils.int32_t, half)([*range(at, at + half)]) for at in (0, half)
            )
            left = combine(builder, *(builder.shuffle_vector(left, left, pick) for pick in picks))
        number = builder.extract_element(left, cgutils.int32_t(0))
        return context.cast(builder, number, lanes.dtype, result)

    return result(lanes), emit


@_operation
def total(_: Any, lanes: Any) -> Any:
    """Whole numbers are added in the bits that each has."""
    return _across(lanes, ir.IRBuilder.fadd if _are_floats(lanes) else ir.IRBuilder.add)


@_operation
def largest(_: Any, lanes: Any) -> Any:
    def larger(builder: Any, left: Any, right: Any) -> Any:
        compare = builder.fcmp_ordered if _are_floats(lanes) else builder.icmp_signed
        return builder.select(compare(">", left, right), left, right)

    return _across(lanes, larger)
