"""Eight floats at a time.

Numba's own vectoriser spends most of a triangular solve in its scalar remainder loops, and
cannot vectorise `exp` or a running maximum. `Lanes` is an LLVM vector, which LLVM maps to the
registers of whatever processor it runs on. It supports `+ - * /`, also with a float.

Each function's Python body says what it means, and is what runs under `NUMBA_DISABLE_JIT=1`.
Nothing here checks bounds: arrays are padded to whole lanes (see `zeros`).
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import ConcreteTemplate, infer_global
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from streamlearn.solvers.jit import inlined

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Lanes = NDArray[np.float64]

WIDTH = 8
# Points are stored as tiles[i // TILE, feature, i % TILE], which a kernel reads straight through.
TILE = 4 * WIDTH
SCRATCH = 128 * (TILE + 1)


def padded(n: int, multiple: int = WIDTH) -> int:
    """Round `n` up to a multiple."""
    return -(-n // multiple) * multiple


def zeros(*shape: int) -> Floats:
    """Allocate zeros that start on a cache line."""
    size = math.prod(shape)
    buffer = np.zeros(size + WIDTH)
    start = -buffer.__array_interface__["data"][0] // 8 % WIDTH
    return buffer[start : start + size].reshape(shape)


class _LanesType(types.Type):
    pass


_LANES = _LanesType("Lanes")
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_BITS = ir.VectorType(ir.IntType(64), WIDTH)
_ARRAY = types.Array(types.float64, 1, "C")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), order)
    return builder.shuffle_vector(vector, vector, mask)


def _spread(builder: Any, value: Any) -> Any:
    if value.type == _VECTOR:
        return value
    first = builder.insert_element(_VECTOR(ir.Undefined), value, ir.IntType(32)(0))
    return _shuffle(builder, first, [0] * WIDTH)


def _define(function: Any, emit: Callable[..., Any], result: Any, *signatures: tuple) -> None:
    """Teach Numba `function`: `emit(builder, *arguments)` writes its instructions.

    It is given an array as the address of its data, and a float spread over the lanes.
    """

    class Typing(ConcreteTemplate):
        key = function
        cases = tuple(result(*signature) for signature in signatures)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = []
        for kind, value in zip(signature.args, arguments, strict=True):
            if kind == _ARRAY:
                value = context.make_array(kind)(context, builder, value).data
            values.append(_spread(builder, value) if kind == types.float64 else value)
        value = emit(builder, *values)
        return context.get_dummy_value() if result == types.none else value

    infer_global(function)(Typing)
    for signature in signatures:
        lower_builtin(function, *signature)(lower)


def _address(builder: Any, data: Any, index: Any) -> Any:
    return builder.bitcast(builder.gep(data, [index]), _VECTOR.as_pointer())


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])


def _pick(comparison: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


def _fold(pair: Callable[..., Any]) -> Callable[..., Any]:
    def emit(builder: Any, vector: Any) -> Any:
        for step in (4, 2, 1):
            partner = _shuffle(builder, vector, [lane ^ step for lane in range(WIDTH)])
            vector = pair(builder, vector, partner)
        return builder.extract_element(vector, ir.IntType(32)(0))

    return emit


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, vector: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64")
        return builder.call(function, [vector])

    return emit


def _emit_two_to(builder: Any, whole: Any) -> Any:
    biased = builder.bitcast(builder.fadd(whole, _VECTOR([2.0**52 + 1023] * WIDTH)), _BITS)
    return builder.bitcast(builder.shl(biased, _BITS([52] * WIDTH)), _VECTOR)


def _emit_exponent(builder: Any, positive: Any) -> Any:
    biased = builder.lshr(builder.bitcast(positive, _BITS), _BITS([52] * WIDTH))
    return builder.fsub(builder.sitofp(biased, _VECTOR), _VECTOR([1023.0] * WIDTH))


def _emit_below(builder: Any, a: Any, b: Any) -> Any:
    return builder.uitofp(builder.fcmp_ordered("<", a, b), _VECTOR)


def scratch() -> Floats:
    """Return SCRATCH floats on the caller's stack, so that threads never share them."""
    return np.empty(SCRATCH)


@type_callable(scratch)
def _type_scratch(_: Any) -> Callable[[], Any]:
    return lambda: _ARRAY


@lower_builtin(scratch)
def _lower_scratch(context: Any, builder: Any, *_: Any) -> Any:
    array = context.make_array(_ARRAY)(context, builder)
    data = cgutils.alloca_once(builder, ir.DoubleType(), SCRATCH)
    data.align = 8 * WIDTH
    size, step = (context.get_constant(types.intp, value) for value in (SCRATCH, 8))
    context.populate_array(
        array, data=data, shape=[size], strides=[step], itemsize=step, meminfo=None
    )
    return array._getvalue()


def load(array: Floats, start: int) -> Lanes:
    return array[start : start + WIDTH].copy()


def store(array: Floats, start: int, values: Lanes) -> None:
    array[start : start + WIDTH] = values


def splat(value: float) -> Lanes:
    return np.full(WIDTH, value)


def minimum(a: Lanes, b: Lanes | float) -> Lanes:
    return np.where(a < b, a, b)


def maximum(a: Lanes, b: Lanes | float) -> Lanes:
    return np.where(a > b, a, b)


def below(a: Lanes, b: Lanes | float) -> Lanes:
    return (a < b).astype(float)


def total(values: Lanes) -> float:
    return values.sum()


def highest(values: Lanes) -> float:
    return values.max()


def magnitude(values: Lanes) -> Lanes:
    return np.abs(values)


def sqrt(values: Lanes) -> Lanes:
    return np.sqrt(values)


def nearest(values: Lanes) -> Lanes:
    return np.rint(values)


def two_to(whole: Lanes) -> Lanes:
    return np.ldexp(1.0, whole.astype(int))


def exponent(positive: Lanes) -> Lanes:
    return np.frexp(positive)[1] - 1.0


@inlined
def within(values: Lanes, limit: float) -> Lanes:
    return minimum(maximum(values, -limit), limit)


_PAIRS = (_LANES, _LANES), (_LANES, types.float64), (types.float64, _LANES)
for _instruction, _operators in {
    "fadd": (operator.add, operator.iadd),
    "fsub": (operator.sub, operator.isub),
    "fmul": (operator.mul, operator.imul),
    "fdiv": (operator.truediv,),
}.items():
    for _operator in _operators:
        _define(_operator, _arithmetic(_instruction), _LANES, *_PAIRS)

_define(load, lambda b, a, i: b.load(_address(b, a, i), align=8), _LANES, (_ARRAY, types.intp))
_define(
    store,
    lambda b, a, i, values: b.store(values, _address(b, a, i), align=8),
    types.none,
    (_ARRAY, types.intp, _LANES),
)
_define(splat, lambda builder, values: values, _LANES, (types.float64,))
_define(minimum, _pick("<"), _LANES, *_PAIRS)
_define(maximum, _pick(">"), _LANES, *_PAIRS)
_define(below, _emit_below, _LANES, *_PAIRS)
_define(total, _fold(_arithmetic("fadd")), types.float64, (_LANES,))
_define(highest, _fold(_pick(">")), types.float64, (_LANES,))
_define(magnitude, _llvm("fabs"), _LANES, (_LANES,))
_define(sqrt, _llvm("sqrt"), _LANES, (_LANES,))
_define(nearest, _llvm("rint"), _LANES, (_LANES,))
_define(two_to, _emit_two_to, _LANES, (_LANES,))
_define(exponent, _emit_exponent, _LANES, (_LANES,))
