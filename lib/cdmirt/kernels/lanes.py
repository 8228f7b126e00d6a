"""Eight doubles as one value, for kernels whose inner loops are too short for LLVM to vectorise.

`load` and `store` take a position in a C-contiguous array's flat memory, and check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.extending import lower_builtin, models, register_model, type_callable

intrinsic: Any = extending.intrinsic  # callers leave out the first argument, unknown to mypy

LANES = 8
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INDEX = ir.IntType(32)


class _Lanes(types.Type):
    pass


lanes = _Lanes("lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _define(operation: Callable[..., Any], instruction: str) -> None:
    type_callable(operation)(lambda _: lambda a, b: lanes if a == b == lanes else None)
    lower_builtin(operation, lanes, lanes)(
        lambda _c, builder, _s, args: getattr(builder, instruction)(*args, flags=["contract"])
    )


_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), _VECTOR.as_pointer())


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, LANES)(order))


def _in_every_lane(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_VECTOR(ir.Undefined), number, _INDEX(0))
    return _shuffle(builder, first, [0] * LANES)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _fold(builder: Any, vector: Any, combine: Callable[..., Any]) -> Any:
    for half in (4, 2, 1):
        moved = _shuffle(builder, vector, [lane ^ half for lane in range(LANES)])
        vector = combine(builder, vector, moved)
    return builder.extract_element(vector, _INDEX(0))


@intrinsic
def load(_typing: Any, array: Any, at: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=8)

    return lanes(array, types.intp), build


@intrinsic
def store(_typing: Any, array: Any, at: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=8)

    return types.void(array, types.intp, lanes), build


@intrinsic
def spread(_typing: Any, value: Any) -> Any:
    """One number in every lane."""
    return lanes(types.float64), lambda _c, builder, _s, args: _in_every_lane(builder, *args)


@intrinsic
def spread_from(_typing: Any, array: Any, at: Any) -> Any:
    """The number at this position, in every lane."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        return _in_every_lane(builder, builder.load(builder.gep(data, [args[1]])))

    return lanes(array, types.intp), build


@intrinsic
def larger(_typing: Any, a: Any, b: Any) -> Any:
    return lanes(lanes, lanes), lambda _c, builder, _s, args: _larger(builder, *args)


@intrinsic
def largest(_typing: Any, a: Any) -> Any:
    return types.float64(lanes), lambda _c, builder, _s, args: _fold(builder, args[0], _larger)


@intrinsic
def total(_typing: Any, a: Any) -> Any:
    def build(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return _fold(builder, args[0], ir.IRBuilder.fadd)

    return types.float64(lanes), build


@intrinsic
def as_exponent(_typing: Any, a: Any) -> Any:
    """The doubles whose exponent fields are the lowest bits of `a`."""

    def build(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        integers = ir.VectorType(ir.IntType(64), LANES)
        shifted = builder.shl(builder.bitcast(args[0], integers), integers([52] * LANES))
        return builder.bitcast(shifted, _VECTOR)

    return lanes(lanes), build
