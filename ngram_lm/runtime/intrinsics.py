"""LLVM bodies for the machine instructions that `kernels` declares."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from ngram_lm.runtime import kernels

_I8, _I32, _I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)


class _Call:
    """One use of an instruction in the code that is being generated."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder = context, builder
        self.types, self.values = signature.args, values

    def integer(self, argument: int, kind: Any = types.int64) -> Any:
        return self.context.cast(self.builder, self.values[argument], self.types[argument], kind)

    def address(self, pointee: Any, touched: int) -> Any:
        """Where `array[index]` lies. With bounds checks on, all `touched` bytes must be inside."""
        array = self.context.make_array(self.types[0])(self.context, self.builder, self.values[0])
        index = self.integer(1)
        if touched and self.context.enable_boundscheck:
            last = self.builder.add(index, _I64((touched * 8 - 1) // self.types[0].dtype.bitwidth))
            for end in (index, last):
                cgutils.do_boundscheck(self.context, self.builder, end, array.nitems)
        return self.builder.bitcast(self.builder.gep(array.data, [index]), pointee.as_pointer())


def _instruction(declaration: Any, result: Any) -> Callable[[Callable[[_Call], Any]], None]:
    def register(body: Callable[[_Call], Any]) -> None:
        def generic(_: Any, arguments: Any, _keywords: Any) -> Any:
            return result(*map(types.unliteral, arguments))

        infer_global(declaration)(type("Template", (AbstractTemplate,), {"generic": generic}))
        lower_builtin(declaration, types.VarArg(types.Any))(lambda *site: body(_Call(*site)))

    return register


@_instruction(kernels.prefetch, types.void)
def _prefetch(call: _Call) -> None:
    signature = ir.FunctionType(ir.VoidType(), [_I8.as_pointer(), _I32, _I32, _I32])
    function = cgutils.get_or_insert_function(call.builder.module, signature, "llvm.prefetch.p0")
    read, keep_in_all_caches, data = _I32(0), _I32(3), _I32(1)
    call.builder.call(function, [call.address(_I8, 0), read, keep_in_all_caches, data])


@_instruction(kernels.load64, types.uint64)
def _load64(call: _Call) -> Any:
    return call.builder.load(call.address(_I64, 8), align=1)


@_instruction(kernels.store64, types.void)
def _store64(call: _Call) -> None:
    call.builder.store(call.integer(2), call.address(_I64, 8), align=1)


@_instruction(kernels.bytes_between, types.uint64)
def _bytes_between(call: _Call) -> Any:
    builder, vector = call.builder, ir.VectorType(_I8, 64)

    def repeated(argument: int) -> Any:
        first = builder.insert_element(vector(None), call.integer(argument, types.uint8), _I32(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_I32, 64)(None))

    text = builder.load(call.address(vector, 64), align=1)
    above = builder.icmp_unsigned(">=", text, repeated(2))
    below = builder.icmp_unsigned("<=", text, repeated(3))
    return builder.bitcast(builder.and_(above, below), _I64)


@_instruction(kernels.trailing_zeros, types.int64)
def _trailing_zeros(call: _Call) -> Any:
    return call.builder.cttz(call.integer(0), cgutils.false_bit)


@_instruction(kernels.bit_length, types.int64)
def _bit_length(call: _Call) -> Any:
    return call.builder.sub(_I64(64), call.builder.ctlz(call.integer(0), cgutils.false_bit))


@_instruction(kernels.bit_count, types.int64)
def _bit_count(call: _Call) -> Any:
    return call.builder.ctpop(call.integer(0))


@_instruction(kernels.as_float, types.float32)
def _as_float(call: _Call) -> Any:
    return call.builder.bitcast(call.integer(0, types.uint32), ir.FloatType())
