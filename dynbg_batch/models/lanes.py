"""Sixteen floats as one numba value, so that a kernel written for one location runs on sixteen.

LLVM maps the type to whatever vector registers the CPU has. Arithmetic, comparisons, `abs`, `&`, `|` and `~`
work as on numbers, and a number on either side stands for sixteen copies of itself. Lanes never affect each
other, which is what keeps results independent of the tiling.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import intrinsic, lower_builtin, models, register_model

from dynbg_batch.models.jit import inline

LANES = 16
WIDE = 4 * LANES  # bytes in a vector

Vector = Any  # sixteen floats, or sixteen truth values, inside a kernel

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)
_TRUTHS = ir.VectorType(ir.IntType(1), LANES)


class _VectorType(types.Type):
    pass


_floats, _truths = _VectorType("floats16"), _VectorType("truths16")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        super().__init__(manager, kind, _FLOATS if kind == _floats else _TRUTHS)


def _shuffle(builder: Any, value: Any, order: list[int], second: Any = None) -> Any:
    picks = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
    return builder.shuffle_vector(value, value if second is None else second, picks)


def _broadcast(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, _VectorType):
        return value
    number = context.cast(builder, value, kind, types.float32)
    return _shuffle(builder, builder.insert_element(_FLOATS(None), number, ir.IntType(32)(0)), [0] * LANES)


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        return emit(builder, *(_broadcast(context, builder, *pair) for pair in zip(call.args, values, strict=True)))

    return lower


def _define_operator(functions: list[Any], operand: _VectorType, result: _VectorType, emit: Callable[..., Any]) -> None:
    class Template(AbstractTemplate):
        def generic(self, kinds: Any, keywords: Any) -> Any:
            fits = operand in kinds and all(kind == operand or isinstance(kind, types.Number) for kind in kinds)
            return signature(result, *kinds) if fits else None

    vector, number = _VectorType, types.Number
    for function in functions:
        infer_global(function)(type("VectorTemplate", (Template,), {}))
        for kinds in [(vector,), (vector, vector), (vector, number), (number, vector)]:
            lower_builtin(function, *kinds)(_lowering(emit))


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, value: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32"), [value])

    return emit


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"])


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


for _name, _code in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator([getattr(operator, _name), getattr(operator, f"i{_name}")], _floats, _floats, _arithmetic(_code))
for _name, _code in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define_operator([getattr(operator, _name)], _floats, _truths, _comparison(_code))
_define_operator([operator.neg], _floats, _floats, lambda builder, a: builder.fneg(a))
_define_operator([abs], _floats, _floats, _llvm("fabs"))
_define_operator([operator.and_, operator.iand], _truths, _truths, lambda builder, a, b: builder.and_(a, b))
_define_operator([operator.or_, operator.ior], _truths, _truths, lambda builder, a, b: builder.or_(a, b))
_define_operator([operator.invert], _truths, _truths, lambda builder, a: builder.xor(a, _TRUTHS([1] * LANES)))


def _unary(result: Any, emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda typing, value: (result(value), _lowering(emit)))


def _as_bits(builder: Any, truths: Any) -> Any:
    return builder.bitcast(truths, ir.IntType(LANES))


splat = _unary(_floats, lambda builder, a: a)
sqrt = _unary(_floats, _llvm("sqrt"))
floor = _unary(_floats, _llvm("floor"))
any_lane = _unary(types.boolean, lambda b, a: b.icmp_unsigned("!=", _as_bits(b, a), ir.IntType(LANES)(0)))
float_with_bits = _unary(_floats, lambda b, a: b.bitcast(b.fptosi(a, _INTEGERS), _FLOATS))
bits_of_float = _unary(_floats, lambda b, a: b.sitofp(b.bitcast(a, _INTEGERS), _FLOATS))


@intrinsic
def where(typing: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    return _floats(condition, chosen, otherwise), _lowering(lambda builder, c, a, b: builder.select(c, a, b))


@intrinsic
def lane_numbers(typing: Any) -> Any:
    return _floats(), _lowering(lambda builder: _FLOATS([float(lane) for lane in range(LANES)]))


def shuffler(order: list[int]) -> Any:
    """A function of two vectors that picks sixteen of their thirty-two lanes, in this order."""
    emit = _lowering(lambda builder, first, second: _shuffle(builder, first, order, second))
    return intrinsic(lambda typing, first, second: (_floats(first, second), emit))


def _address(context: Any, builder: Any, kind: Any, array: Any, index_kinds: Any, index: Any) -> Any:
    """Where sixteen neighbouring elements start. Axes left out of the index start at zero."""
    places = [
        context.cast(builder, place, place_kind, types.intp)
        for place, place_kind in zip(cgutils.unpack_tuple(builder, index), index_kinds, strict=True)
    ]
    places += [context.get_constant(types.intp, 0)] * (kind.ndim - len(places))
    first = cgutils.get_item_pointer(context, builder, kind, context.make_array(kind)(context, builder, array), places)
    elements = ir.VectorType(context.get_data_type(kind.dtype), LANES)
    return builder.bitcast(first, elements.as_pointer()), elements


@intrinsic
def load(typing: Any, array: Any, *index: Any) -> Any:
    """`array[index]` and the fifteen float32 or uint8 elements after it. The last axis must be contiguous."""

    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        address, elements = _address(context, builder, array, values[0], call.args[1], values[1])
        loaded = builder.load(address, align=1, typ=elements)
        return loaded if array.dtype == types.float32 else builder.sitofp(builder.zext(loaded, _INTEGERS), _FLOATS)

    if array.dtype in (types.float32, types.uint8):
        return _floats(array, types.StarArgTuple.from_types(index)), lower
    return None


@intrinsic
def store(typing: Any, value: Any, array: Any, *index: Any) -> Any:
    """The reverse of `load`. Values for a uint8 array must lie in [0, 256), and are rounded down."""

    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        address, elements = _address(context, builder, array, values[1], call.args[2], values[2])
        floats = _broadcast(context, builder, call.args[0], values[0])
        narrowed = (
            floats if array.dtype == types.float32 else builder.trunc(builder.fptosi(floats, _INTEGERS), elements)
        )
        builder.store(narrowed, address, align=1)

    if array.dtype in (types.float32, types.uint8):
        return types.none(value, array, types.StarArgTuple.from_types(index)), lower
    return None


@intrinsic
def bytes_reaching(typing: Any, line: Any, first: Any, threshold: Any) -> Any:
    """A bit for each of the WIDE bytes from `line[first]` on: whether it is at least the threshold."""

    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        wide = ir.VectorType(ir.IntType(8), WIDE)
        address, _ = _address(context, builder, line, values[0], [first], cgutils.pack_array(builder, [values[1]]))
        least = context.cast(builder, values[2], threshold, types.uint8)
        least = _shuffle(builder, builder.insert_element(wide(None), least, ir.IntType(32)(0)), [0] * WIDE)
        loaded = builder.load(builder.bitcast(address, wide.as_pointer()), align=1, typ=wide)
        return builder.bitcast(builder.icmp_unsigned(">=", loaded, least), ir.IntType(WIDE))

    return types.int64(line, first, threshold), lower


@inline
def minimum(a: Vector, b: Vector) -> Vector:
    a, b = splat(a), splat(b)
    return where(a < b, a, b)


@inline
def maximum(a: Vector, b: Vector) -> Vector:
    a, b = splat(a), splat(b)
    return where(a > b, a, b)


@inline
def clip(value: Vector, low: Vector, high: Vector) -> Vector:
    return minimum(maximum(value, low), high)


@intrinsic
def lane_sum(typing: Any, value: Any) -> Any:
    """The sum of the lanes, in the same order on every CPU. Only whole-frame steps may mix lanes like this."""

    def emit(builder: Any, total: Any) -> Any:
        for half in (8, 4, 2, 1):
            total = builder.fadd(total, _shuffle(builder, total, [lane ^ half for lane in range(LANES)]))
        return builder.fpext(builder.extract_element(total, ir.IntType(32)(0)), ir.DoubleType())

    return types.float64(value), _lowering(emit)


even_lanes, odd_lanes = shuffler(list(range(0, 2 * LANES, 2))), shuffler(list(range(1, 2 * LANES, 2)))


@inline
def pair_sums(first: Vector, second: Vector) -> Vector:
    """The sums of neighbouring pairs among thirty-two values."""
    return even_lanes(first, second) + odd_lanes(first, second)
