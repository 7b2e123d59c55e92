# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators, allow-subclassing-any
"""A Numba type for the numbers in a processor's vector register, or in a block of a few registers.

Left to itself, Numba vectorises neither a recurrence nor a call of exp or sin.
"""

import math
import operator

import torch
from llvmlite import ir
from numba import extending, types

WIDTH = {"AVX512": 16, "AVX2": 8}.get(torch.backends.cpu.get_cpu_capability(), 4)
# A recurrence needs other work while it waits for its last step. AVX2 has registers for less.
BLOCK = (2 if WIDTH == 8 else 4) * WIDTH


class Lanes(types.Type):
    def __init__(self, dtype, size=WIDTH):
        self.dtype, self.size = dtype, size
        super().__init__(f"Lanes({dtype}, {size})")


@extending.register_model(Lanes)
class _Model(extending.models.PrimitiveModel):
    def __init__(self, manager, lanes):
        number = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(number, lanes.size))


def _pick(builder, value, places):
    return builder.shuffle_vector(value, value, ir.VectorType(ir.IntType(32), len(places))(places))


def _convert(context, builder, value, source, lanes):
    """A number, or other lanes, repeated to fill ``lanes`` and in their precision."""
    vector = context.get_value_type(lanes)
    if isinstance(source, Lanes):
        value = _pick(builder, value, [j % source.size for j in range(lanes.size)])
        return (builder.fpext if source.dtype < lanes.dtype else builder.fptrunc)(value, vector)
    number = context.cast(builder, value, source, lanes.dtype)
    first = builder.insert_element(vector(None), number, ir.IntType(32)(0))
    return _pick(builder, first, [0] * lanes.size)


def _define(function, build, result=None):
    """Teach Numba a function of lanes and lanes, or of lanes and a number."""

    def common(*arguments, result=None):
        if lanes := [argument for argument in arguments if isinstance(argument, Lanes)]:
            return Lanes(result or max(a.dtype for a in lanes), max(a.size for a in lanes))

    def lower(context, builder, signature, values):
        pairs, lanes = zip(values, signature.args, strict=True), common(*signature.args)
        return build(builder, *(_convert(context, builder, *pair, lanes) for pair in pairs))

    extending.type_callable(function)(lambda _: lambda a, b: common(a, b, result=result))
    for kinds in [(Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)]:
        extending.lower_builtin(function, *kinds)(lower)


def _arithmetic(name):
    # Fusing a product with a sum is the only liberty taken, so inf and NaN behave.
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"])


def _choice(sign):
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(sign, a, b), a, b)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), _arithmetic(_instruction))
    _define(getattr(operator, "i" + _name), _arithmetic(_instruction))
_define(operator.gt, lambda builder, a, b: builder.fcmp_ordered(">", a, b), types.boolean)
_define(operator.ge, lambda builder, a, b: builder.fcmp_ordered(">=", a, b), types.boolean)
_define(max, _choice(">"))  # if either is NaN, these two give the second
_define(min, _choice("<"))


@extending.intrinsic
def where(_, condition, a, b):
    lanes = Lanes((a if isinstance(a, Lanes) else b).dtype, condition.size)

    def lower(context, builder, signature, values):
        pairs = zip(values[1:], (a, b), strict=True)
        return builder.select(values[0], *(_convert(context, builder, *p, lanes) for p in pairs))

    return lanes(condition, a, b), lower


@extending.intrinsic
def like(_, array, value):
    """``value`` in a register of the array's precision."""
    lanes = Lanes(array.dtype)
    return lanes(array, value), lambda c, builder, _, v: _convert(c, builder, v[1], value, lanes)


def _access(size):
    """Functions to read and write piece number t of a contiguous array, in pieces of ``size``."""

    def address(context, builder, array, values):
        data = context.make_array(array)(context, builder, values[0]).data
        vector = context.get_value_type(Lanes(array.dtype, size))
        return builder.gep(builder.bitcast(data, vector.as_pointer()), [values[1]])

    def read(_, array, t):
        def lower(context, builder, signature, values):
            return builder.load(address(context, builder, array, values), align=4)

        return Lanes(array.dtype, size)(array, types.intp), lower

    def write(_, array, t, value):
        def lower(context, builder, signature, values):
            lanes = _convert(context, builder, values[2], value, Lanes(array.dtype, size))
            builder.store(lanes, address(context, builder, array, values), align=4)

        return types.none(array, types.intp, value), lower

    return extending.intrinsic(read), extending.intrinsic(write)


(load, store), (load_block, store_block) = _access(WIDTH), _access(BLOCK)


def _folding(build):
    """A function that halves a block down to a register, or a register down to a number."""

    def fold(_, lanes):
        def lower(context, builder, signature, values):
            value, size = values[0], lanes.size
            while (size := size // 2) >= (WIDTH if lanes.size > WIDTH else 1):
                halves = (_pick(builder, value, [*range(j, j + size)]) for j in (0, size))
                value = build(builder, *halves)
            return value if size else builder.extract_element(value, ir.IntType(32)(0))

        return (Lanes(lanes.dtype) if lanes.size > WIDTH else lanes.dtype)(lanes), lower

    return extending.intrinsic(fold)


sum_of, max_of, min_of = map(_folding, [_arithmetic("fadd"), _choice(">"), _choice("<")])


@extending.intrinsic
def power_of_two(_, x):
    """The integer part n of x, and 2^n, which must be a normal number."""
    bits = x.dtype.bitwidth
    bias, shift = (127, 23) if bits == 32 else (1023, 52)

    def lower(context, builder, signature, values):
        integers = ir.VectorType(ir.IntType(bits), x.size)
        n = builder.fptosi(values[0], integers)
        power = builder.shl(builder.add(n, integers(bias)), integers(shift))
        results = builder.sitofp(n, values[0].type), builder.bitcast(power, values[0].type)
        return context.make_tuple(builder, signature.return_type, results)

    return types.UniTuple(x, 2)(x), lower


def _taylor(coefficient, terms):
    """A power series, of so many terms in float32, and over twice as many in float64."""

    def series(_, x):
        def lower(context, builder, signature, values):
            length = terms if x.dtype.bitwidth == 32 else 2 * terms + 2
            total, *rest = (values[0].type(coefficient(n)) for n in reversed(range(length)))
            for constant in rest:
                product = _arithmetic("fmul")(builder, total, values[0])
                total = _arithmetic("fadd")(builder, product, constant)
            return total

        return x(x), lower

    return extending.intrinsic(series)


expm1_over_x = _taylor(lambda n: 1 / math.factorial(n + 1), 6)  # within ln 2 / 2
# These three take the square of x: within pi / 2 for the first two, and 1 / 3 for the last.
sin_over_x = _taylor(lambda n: (-1) ** n / math.factorial(2 * n + 1), 6)
cos_of_x = _taylor(lambda n: (-1) ** n / math.factorial(2 * n), 7)
atanh_over_x = _taylor(lambda n: 1 / (2 * n + 1), 6)
