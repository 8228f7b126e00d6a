"""Sixteen single-precision numbers as one value, so that a kernel treats sixteen persons at once.

Such values take the arithmetic operators, also with a plain number, and can fill arrays. Comparing
them gives 1 or 0 in each lane. No lane's result depends on another lane.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_jitable, register_model, type_callable
from numba.np.arrayobj import populate_array
from numpy.typing import NDArray

intrinsic: Any = extending.intrinsic  # callers leave out the first argument, unknown to mypy
Array = NDArray[Any]
# These allocate nothing, so need no counting of references to arrays, which doubles the time.
inlined = register_jitable(forceinline=True, error_model="numpy", _nrt=False)

LANES = 16
_BYTES = 4 * LANES
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)
_MANTISSA = _INTEGERS([23] * LANES)  # its bits


class _Singles(types.Type):
    pass


_singles = _Singles("singles")
register_model(_Singles)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


# Instructions


def _lanewise(instruction: Callable[..., Any]) -> Callable[..., Any]:
    """Numba's form of `instruction(builder, *vectors)`. A plain number goes into every lane."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def vector(value: Any, kind: Any) -> Any:
            if kind == _singles:
                return value
            number = context.cast(builder, value, kind, types.float32)
            first = builder.insert_element(_FLOATS(ir.Undefined), number, ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, _INTEGERS([0] * LANES))

        return instruction(builder, *map(vector, args, signature.args))

    return build


def _define(operation: Callable[..., Any], instruction: Callable[..., Any]) -> None:
    type_callable(operation)(lambda _: lambda a, b: _singles if _singles in (a, b) else None)
    for kinds in (_singles, _singles), (_singles, types.Number), (types.Number, _singles):
        lower_builtin(operation, *kinds)(_lanewise(instruction))


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"])


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.uitofp(builder.fcmp_ordered(sign, a, b), _FLOATS)


for _name, _code in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), _arithmetic(_code))
    _define(getattr(operator, "i" + _name), _arithmetic(_code))
for _name, _code in {"lt": "<", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define(getattr(operator, _name), _comparison(_code))


def _is_set(builder: Any, flags: Any) -> Any:
    return builder.fcmp_ordered("!=", flags, _FLOATS([0.0] * LANES))


@intrinsic
def everywhere(_typing: Any, number: Any) -> Any:
    """One number in every lane."""
    return _singles(number), _lanewise(lambda _builder, vector: vector)


@intrinsic
def where(_typing: Any, flags: Any, a: Any, b: Any) -> Any:
    def choose(builder: Any, flags: Any, a: Any, b: Any) -> Any:
        return builder.select(_is_set(builder, flags), a, b)

    return _singles(flags, a, b), _lanewise(choose)


@intrinsic
def anywhere(_typing: Any, flags: Any) -> Any:
    def test(builder: Any, flags: Any) -> Any:
        bits = builder.bitcast(_is_set(builder, flags), ir.IntType(LANES))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(flags), _lanewise(test)


@intrinsic
def sqrt(_typing: Any, x: Any) -> Any:
    def call(builder: Any, x: Any) -> Any:
        kind, name = ir.FunctionType(_FLOATS, [_FLOATS]), f"llvm.sqrt.v{LANES}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [x])

    return _singles(x), _lanewise(call)


@intrinsic
def _exponent(_typing: Any, x: Any) -> Any:
    """floor(log2(x))"""

    def read(builder: Any, x: Any) -> Any:
        biased = builder.lshr(builder.bitcast(x, _INTEGERS), _MANTISSA)
        return builder.sitofp(builder.sub(biased, _INTEGERS([127] * LANES)), _FLOATS)

    return _singles(x), _lanewise(read)


@intrinsic
def _ldexp(_typing: Any, x: Any, n: Any) -> Any:
    """x * 2^n"""

    def shift(builder: Any, x: Any, n: Any) -> Any:
        moved = builder.shl(builder.fptosi(n, _INTEGERS), _MANTISSA)
        return builder.bitcast(builder.add(builder.bitcast(x, _INTEGERS), moved), _FLOATS)

    return _singles(x, n), _lanewise(shift)


# Functions


@inlined
def larger(a: Any, b: Any) -> Any:
    return where(a > b, a, b)


@inlined
def clip(x: Any, limit: Any) -> Any:
    return larger(where(x < limit, x, limit), -limit)


@inlined
def exp(x: Any) -> Any:
    """To 3e-7 for |x| < 86, as 2^n * 2^r."""
    power = x * 1.4426950408889634
    n = (power + 1.5 * 2**23) - 1.5 * 2**23  # which rounds it
    r = power - n
    series = (0.00133908634 * r + 0.00967603192) * r + 0.0555035711
    series = ((series * r + 0.240221075) * r + 0.693147188) * r + 1
    return _ldexp(series, n)


@inlined
def log(x: Any) -> Any:
    """To 1e-7 for x > 1e-37, as n log(2) + 2 artanh(s)."""
    n = _exponent(x * 1.4142135)
    near_one = _ldexp(x, 0 - n)
    s = (near_one - 1) / (near_one + 1)
    square = s * s
    return n * 0.6931471805599453 + s * (2 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7))))


@inlined
def logistic(x: Any) -> Any:
    """Never below 2e-9, so that a product of four stays in range. From 20 on it is exactly 1."""
    return 1 / (1 + exp(clip(0 - x, 20)))


# Arrays


def _view(context: Any, builder: Any, signature: Any, array: Any, shape: list[Any]) -> Any:
    """The memory of the first argument, as the contiguous array that the signature returns."""
    kind = signature.return_type
    source = context.make_array(signature.args[0])(context, builder, array)
    view = context.make_array(kind)(context, builder)
    strides = [context.get_constant(types.intp, _BYTES if kind.dtype == _singles else 4)]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    data = builder.bitcast(source.data, view.data.type)
    populate_array(view, data, shape, strides, strides[-1], source.meminfo)
    if context.enable_nrt:
        context.nrt.incref(builder, kind, view._getvalue())
    return view._getvalue()


@intrinsic
def _packed(_typing: Any, numbers: Any, shape: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _view(context, builder, signature, args[0], cgutils.unpack_tuple(builder, args[1]))

    lengths = types.UniTuple(types.intp, len(shape))
    return types.Array(_singles, len(shape), "C")(numbers, lengths), build


@intrinsic
def unpacked(_typing: Any, array: Any) -> Any:
    """A contiguous array's plain numbers, (entries, lanes)."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        entries = context.make_array(array)(context, builder, args[0]).nitems
        return _view(context, builder, signature, args[0], [entries, entries.type(LANES)])

    return types.Array(types.float32, 2, "C")(array), build


@register_jitable
def _aligned(entries: int) -> Array:
    numbers = np.zeros((entries + 1) * LANES, np.float32)
    return numbers[(_BYTES - np.int64(numbers.ctypes.data) % _BYTES) // 4 :]


@register_jitable
def zeros(shape: tuple[int, ...]) -> Array:
    entries = 1
    for length in shape:
        entries *= length
    return _packed(_aligned(entries), shape)


@inlined
def scale(array: Array, factor: Any) -> None:
    flat = _packed(unpacked(array), (array.size,))
    for entry in range(len(flat)):
        flat[entry] *= factor


@inlined
def fill(array: Array, number: Any) -> None:
    flat = _packed(unpacked(array), (array.size,))
    for entry in range(len(flat)):
        flat[entry] = everywhere(number)


@inlined
def read_lane(source: Array, target: Array, lane: int) -> None:
    """Copy a row of plain numbers into one lane of an array."""
    numbers = unpacked(target)
    for entry in range(len(source)):
        numbers[entry, lane] = source[entry]


@inlined
def write_rows(source: Array, target: Array, first: int) -> None:
    """Copy an array's lanes to rows of plain numbers, from the `first` and as far as they go."""
    numbers = unpacked(source)
    for lane in range(min(LANES, len(target) - first)):
        row = target[first + lane]
        for entry in range(len(row)):
            row[entry] = numbers[entry, lane]


@inlined
def add(target: Array, factor: Any, source: Array) -> None:
    for p in range(len(target)):
        target[p] += factor * source[p]


@inlined
def dot(left: Array, right: Array) -> Any:
    total = everywhere(0)
    for p in range(len(left)):
        total += left[p] * right[p]
    return total


@inlined
def cholesky(lower: Array) -> None:
    """Factor in place. The prior's curvature is 1, so a smaller pivot is rounding error."""
    for m in range(len(lower)):
        for n in range(m + 1):
            rest = lower[m, n]
            for r in range(n):
                rest -= lower[m, r] * lower[n, r]
            lower[m, n] = sqrt(larger(rest, 1)) if m == n else rest / lower[n, n]


@inlined
def solve_transposed(lower: Array, x: Array) -> None:
    """Replace x by the solution of lower.T @ solution = x."""
    for m in range(len(x) - 1, -1, -1):
        for n in range(m + 1, len(x)):
            x[m] -= lower[n, m] * x[n]
        x[m] /= lower[m, m]
