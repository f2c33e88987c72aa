"""Eight float32 lanes as one numba value, for loops too short for the compiler to vectorise.

LLVM lowers the lanes to whatever the processor has. `+`, `-`, `*` and `/` work lane by lane, and take a
scalar on the right. Bounds are checked only under NUMBA_BOUNDSCHECK.
"""

import operator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.types.containers import UniTuple
from numba.extending import intrinsic, models, overload, register_model

from streamclf.jit import wide_address

LANES = 8
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_PAIRS = ir.VectorType(ir.IntType(64), LANES)


def whole_lanes(size: Any) -> Any:
    """A size, or an array of them, rounded up to a multiple of `LANES`."""
    return -(-size // LANES) * LANES


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("lanes")


_lanes = _Lanes()
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _lanes:
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_VECTOR(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _lanes_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return wide_address(context, builder, signature, arguments, _VECTOR, LANES)


@intrinsic
def splat(typing_context: Any, value: Any) -> Any:
    """`value` in every lane."""
    return _lanes(value), lambda context, builder, _, arguments: _as_lanes(
        context, builder, arguments[0], value
    )


@intrinsic
def load(typing_context: Any, array: Any, index: Any) -> Any:
    """The lanes from element `index` of a contiguous float32 array, counted flat."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_lanes_address(context, builder, signature, arguments), align=4)

    return _lanes(array, index), generate


@intrinsic
def store(typing_context: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _lanes_address(context, builder, signature, arguments), align=4)

    return types.void(array, index, value), generate


@intrinsic
def total(typing_context: Any, value: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        declaration = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _VECTOR])
        function = cgutils.get_or_insert_function(
            builder.module, declaration, f"llvm.vector.reduce.fadd.v{LANES}f32"
        )
        return builder.call(function, [ir.FloatType()(-0.0), arguments[0]], fastmath=("reassoc",))

    return types.float32(value), generate


@intrinsic
def count_at_most(typing_context: Any, left: Any, right: Any) -> Any:
    """In how many lanes `left <= right`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<=", *arguments), ir.IntType(LANES))
        return builder.ctpop(builder.zext(bits, ir.IntType(64)))

    return types.int64(left, right), generate


@intrinsic
def sqrt(typing_context: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        declaration = ir.FunctionType(_VECTOR, [_VECTOR])
        function = cgutils.get_or_insert_function(builder.module, declaration, f"llvm.sqrt.v{LANES}f32")
        return builder.call(function, arguments)

    return _lanes(value), generate


@intrinsic
def clip(typing_context: Any, value: Any, low: Any, high: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        clipped = arguments[0]
        for within, limit in zip("><", arguments[1:], strict=True):
            clipped = builder.select(builder.fcmp_ordered(within, clipped, limit), clipped, limit)
        return clipped

    return _lanes(value, low, high), generate


def _pair_addresses(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    table, slots = (context.make_array(signature.args[k])(context, builder, arguments[k]) for k in (0, 1))
    pairs, addresses = builder.bitcast(table.data, _PAIRS.element.as_pointer()), []
    for lane in range(LANES):
        at = builder.add(arguments[2], arguments[2].type(lane))
        slot = builder.zext(builder.load(builder.gep(slots.data, [at])), at.type)
        if context.enable_boundscheck:
            cgutils.do_boundscheck(context, builder, at, slots.nitems)
            cgutils.do_boundscheck(context, builder, slot, builder.extract_value(table.shape, 0))
        addresses.append(builder.gep(pairs, [slot]))
    return addresses


def _shuffled(builder: Any, left: Any, right: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(left, right, ir.VectorType(ir.IntType(32), len(order))(order))


@intrinsic
def totals(typing_context: Any, values: Any) -> Any:
    """The `total` of each of a tuple of `LANES` values, one to a lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums, run = cgutils.unpack_tuple(builder, arguments[0]), 1
        while len(sums) > 1:  # Each round interleaves runs of lanes from two values, and halves their sums.
            low = [k + (LANES - run) * bool(k & run) for k in range(LANES)]
            sums = [
                builder.fadd(*(_shuffled(builder, *pair, own) for own in (low, [k + run for k in low])))
                for pair in zip(sums[::2], sums[1::2], strict=True)
            ]
            run *= 2
        return sums[0]

    return _lanes(values), generate


@intrinsic
def gather_pairs(typing_context: Any, table: Any, slots: Any, index: Any) -> Any:
    """The two columns of a float32 (rows, 2) `table`, at the rows from `slots[index]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = _PAIRS(ir.Undefined)
        for lane, address in enumerate(_pair_addresses(context, builder, signature, arguments)):
            pairs = builder.insert_element(pairs, builder.load(address, align=4), ir.IntType(32)(lane))
        both = builder.bitcast(pairs, ir.VectorType(ir.FloatType(), 2 * LANES))
        columns = [_shuffled(builder, both, both, list(range(k, 2 * LANES, 2))) for k in (0, 1)]
        return context.make_tuple(builder, signature.return_type, columns)

    return UniTuple(_lanes, 2)(table, slots, types.intp), generate


@intrinsic
def scatter_pairs(typing_context: Any, table: Any, slots: Any, index: Any, first: Any, second: Any) -> Any:
    """The inverse of `gather_pairs`. Of lanes with the same row, the earliest is kept."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        order = [lane + side for lane in range(LANES) for side in (0, LANES)]
        pairs = builder.bitcast(_shuffled(builder, arguments[3], arguments[4], order), _PAIRS)
        addresses = _pair_addresses(context, builder, signature, arguments)
        for lane in reversed(range(LANES)):
            builder.store(builder.extract_element(pairs, ir.IntType(32)(lane)), addresses[lane], align=4)

    return types.void(table, slots, types.intp, first, second), generate


def _define(operation: Any, instruction: str) -> None:
    @intrinsic
    def apply(typing_context: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            other = _as_lanes(context, builder, arguments[1], right)
            return getattr(builder, instruction)(arguments[0], other, flags=("contract",))

        return _lanes(left, right), generate

    @overload(operation, jit_options={"forceinline": True})
    def choose(left, right):  # type: ignore[no-untyped-def]  # numba compares the two signatures.
        return (lambda left, right: apply(left, right)) if left == _lanes else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
