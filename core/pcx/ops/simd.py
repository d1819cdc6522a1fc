"""A vector of `LANES` floats for compiled loops.

numba vectorises only simple innermost loops and keeps no vector in a register across iterations.
These few operations are generic LLVM vector code, so they compile for any processor.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import llvmlite.binding
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16 if llvmlite.binding.get_host_cpu_features().get("avx512f") else 8

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_Emit = Callable[..., Any]


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(f"float32x{LANES}")


_vector = _Vector()
register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _address(context: Any, builder: Any, signature: Any, array: Any, index: Any) -> Any:
    array_type, index_type = signature.args[:2]
    indices = [
        context.cast(builder, value, kind, types.intp)
        for value, kind in zip(cgutils.unpack_tuple(builder, index), index_type, strict=True)
    ]
    view = context.make_array(array_type)(context, builder, array)
    first = cgutils.get_item_pointer(context, builder, array_type, view, indices)
    return builder.bitcast(first, _FLOATS.as_pointer())


def _load(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, *args), align=4, typ=_FLOATS)

    return (_vector(array, index), emit) if _holds_vectors(array) else None


def _store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, signature, *args[:2]), align=4)
        return context.get_dummy_value()

    return (types.none(array, index, _vector), emit) if _holds_vectors(array) else None


def _add_to(_: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, *args[:2])
        held = builder.load(address, align=4, typ=_FLOATS)
        builder.store(builder.fadd(held, args[2], flags=["contract"]), address, align=4)
        return context.get_dummy_value()

    return (types.none(array, index, _vector), emit) if _holds_vectors(array) else None


def _holds_vectors(array: Any) -> bool:
    return bool(array.dtype == types.float32 and array.layout == "C")


def _broadcast(_: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        single = builder.insert_element(_FLOATS(None), args[0], ir.IntType(32)(0))
        return builder.shuffle_vector(single, single, ir.VectorType(ir.IntType(32), LANES)(None))

    return _vector(types.float32), emit


def _binary(emit: _Emit, result: Any = _vector) -> Any:
    return intrinsic(
        lambda _, a, b: (result(_vector, _vector), lambda c, builder, s, args: emit(builder, *args))
    )


def _choice(comparison: str) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(comparison, *args[:2]), *args[2:])

    return intrinsic(lambda _, a, b, yes, no: (_vector(*[_vector] * 4), emit))


def _not_above(builder: Any, a: Any, b: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_unordered("<=", a, b), ir.IntType(LANES))
    return builder.zext(bits, ir.IntType(64))


def _log(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # x = m 2^e with m between √½ and √2, and ln m = 2 atanh((m − 1) / (m + 1)).
        integers, root_half = ir.VectorType(ir.IntType(32), LANES), 0x3F3504F3
        bits = builder.bitcast(args[0], integers)
        exponent = builder.ashr(builder.sub(bits, integers(root_half)), integers(23))
        m = builder.bitcast(builder.sub(bits, builder.shl(exponent, integers(23))), _FLOATS)
        t = builder.fdiv(builder.fsub(m, _FLOATS(1.0)), builder.fadd(m, _FLOATS(1.0)))
        square, series = builder.fmul(t, t), _FLOATS(2 / 7)
        for coefficient in (2 / 5, 2 / 3, 2.0):
            series = builder.fadd(builder.fmul(series, square), _FLOATS(coefficient))
        whole = builder.fmul(builder.sitofp(exponent, _FLOATS), _FLOATS(math.log(2)))
        return builder.fadd(builder.fmul(series, t), whole)

    return _vector(_vector), emit


def _total(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, half = args[0], LANES // 2
        while half:
            order = ir.VectorType(ir.IntType(32), LANES)([(n + half) % LANES for n in range(LANES)])
            vector, half = (
                builder.fadd(vector, builder.shuffle_vector(vector, vector, order)),
                half // 2,
            )
        return builder.extract_element(vector, ir.IntType(32)(0))

    return types.float32(_vector), emit


def _overload(function: Any, instruction: str) -> None:
    # "contract" lets a multiplication and an addition fuse; nothing is reordered.
    apply = _binary(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]))
    overload(function)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == _vector else None)


load: Any = intrinsic(_load)
"""`load(array, (i, j))`: the vector that starts there. Nothing checks the bounds."""
store: Any = intrinsic(_store)
"""`store(array, (i, j), vector)`."""
add_to: Any = intrinsic(_add_to)
"""`add_to(array, (i, j), vector)`."""
broadcast: Any = intrinsic(_broadcast)
"""`broadcast(number)`: that number in every lane."""
log: Any = intrinsic(_log)
"""`log(vector)` of positive numbers. It is finite at 0, so that `x * log(x)` is 0 there."""
total: Any = intrinsic(_total)
"""`total(vector)`: the sum of its lanes."""
minimum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
"""`minimum(a, b)`; `b` where either is NaN."""
maximum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
"""`maximum(a, b)`; `b` where either is NaN."""
if_equal = _choice("==")
"""`if_equal(a, b, yes, no)`, lane by lane."""
if_greater = _choice(">")
"""`if_greater(a, b, yes, no)`, lane by lane."""
lanes_not_above = _binary(_not_above, types.int64)
"""`lanes_not_above(a, b)`: an integer with one bit set for each lane where not a > b."""

for _instruction, _functions in {
    "fadd": (operator.add, operator.iadd),
    "fsub": (operator.sub, operator.isub),
    "fmul": (operator.mul, operator.imul),
}.items():
    for _function in _functions:
        _overload(_function, _instruction)
