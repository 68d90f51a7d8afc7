"""Eight floats handled as one value inside kernels.

numba vectorises long loops, but the topic model's matrices are about 30 wide, and a loop that short
spends its time in set-up. `Lanes` keep a tile of such a matrix in registers. LLVM maps them to the
vector instructions that the processor has.

Nothing here checks bounds: pad the last axis with `padded`.
"""

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from rxlens.kernels.arrays import Floats

WIDTH = 8

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


def padded(size: int) -> int:
    return -(-size // WIDTH) * WIDTH


class _LanesType(types.Type):  # type: ignore[misc]
    """numba's name for the vector."""


_LANES = _LanesType("Lanes")
extending.register_model(_LanesType)(
    lambda manager, type_: extending.models.PrimitiveModel(manager, type_, _VECTOR)
)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array_type, index_type = signature.args[:2]
    if isinstance(index_type, types.BaseTuple):
        given = list(zip(cgutils.unpack_tuple(builder, arguments[1]), index_type, strict=True))
    else:
        given = [(arguments[1], index_type)]
    index = [context.cast(builder, value, type_, types.intp) for value, type_ in given]
    array = context.make_array(array_type)(context, builder, arguments[0])
    first = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(first, _VECTOR.as_pointer())


def _load(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8, typ=_VECTOR)

    return _LANES(array, index), emit


def _store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)

    return types.void(array, index, lanes), emit


def _splat(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = ir.Constant(_VECTOR, None)
        for lane in range(WIDTH):
            lanes = builder.insert_element(lanes, arguments[0], ir.IntType(32)(lane))
        return lanes

    return _LANES(types.float64), emit


def _total(_: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        double = ir.DoubleType()
        reduce = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(double, [double, _VECTOR]), f"llvm.vector.reduce.fadd.v{WIDTH}f64"
        )
        return builder.call(reduce, [double(-0.0), arguments[0]], fastmath=("reassoc",))

    return types.float64(lanes), emit


def _define(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    @extending.type_callable(operation)  # type: ignore[untyped-decorator]
    def typer(_: Any) -> Any:
        return lambda left, right: _LANES if left == right == _LANES else None

    @extending.lower_builtin(operation, _LanesType, _LanesType)  # type: ignore[untyped-decorator]
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments, flags=("contract",))


for _operation, _instruction in [
    (operator.add, "fadd"),
    (operator.iadd, "fadd"),
    (operator.sub, "fsub"),
    (operator.mul, "fmul"),
]:
    _define(_operation, _instruction)

if TYPE_CHECKING:

    class Lanes:
        def __add__(self, other: "Lanes") -> "Lanes": ...
        def __sub__(self, other: "Lanes") -> "Lanes": ...
        def __mul__(self, other: "Lanes") -> "Lanes": ...

    def load(array: Floats, index: int | tuple[int, ...]) -> Lanes:
        """The eight values that start at `index`, along the last axis."""

    def store(array: Floats, index: int | tuple[int, ...], lanes: Lanes) -> None:
        """Write eight values, starting at `index`."""

    def splat(value: float) -> Lanes:
        """`value` in every lane."""

    def total(lanes: Lanes) -> float:
        """The sum of the lanes."""

else:
    load, store, splat, total = map(extending.intrinsic, (_load, _store, _splat, _total))
