"""LLVM bodies for the machine instructions that `instructions` declares."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from ngram_lm.runtime.kernels import instructions

_I8, _I32, _I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_BORROWED, _ON_STACK = types.Array(types.uint32, 1, "C"), types.Array(types.int64, 1, "C")
_STACK_CELLS = 2048  # Up to this many are borrowed from the stack.
_BYTES = types.Array(types.uint8, 1, "C")
# From the bound arguments and the others to numba's status, which is 0 unless there was an error.
CALLEE = ir.FunctionType(_I32, [_I8.as_pointer()] * 2)


def call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    """Call a function of LLVM's or CPython's."""
    prototype = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, prototype, name), values)


def array_at(context: Any, builder: Any, kind: Any, data: Any, size: Any) -> Any:
    array = context.make_array(kind)(context, builder)
    step = _I64(context.get_abi_sizeof(array.data.type.pointee))
    data = builder.bitcast(data, array.data.type)
    context.populate_array(
        array, data=data, shape=[size], strides=[step], itemsize=step, meminfo=None
    )
    return array._getvalue()


class _Use:
    """One use of an instruction in the code that is being generated."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder = context, builder
        self.types, self.values = signature.args, values

    def integer(self, argument: int, kind: Any = types.int64) -> Any:
        return self.context.cast(self.builder, self.values[argument], self.types[argument], kind)

    @property
    def array(self) -> Any:
        return self.context.make_array(self.types[0])(self.context, self.builder, self.values[0])

    def address(self, pointee: Any, touched: int) -> Any:
        """Where `array[index]` lies. With bounds checks on, all `touched` bytes must be inside."""
        array, index = self.array, self.integer(1)
        if touched and self.context.enable_boundscheck:
            last = self.builder.add(index, _I64((touched * 8 - 1) // self.types[0].dtype.bitwidth))
            for end in (index, last):
                cgutils.do_boundscheck(self.context, self.builder, end, array.nitems)
        return self.builder.bitcast(self.builder.gep(array.data, [index]), pointee.as_pointer())


def _instruction(
    declaration: Any, result: Any, takes_constants: bool = False
) -> Callable[[Callable[[_Use], Any]], None]:
    def register(body: Callable[[_Use], Any]) -> None:
        def generic(_: Any, arguments: Any, _keywords: Any) -> Any:
            return result(*(arguments if takes_constants else map(types.unliteral, arguments)))

        members = {"generic": generic, "prefer_literal": takes_constants}
        infer_global(declaration)(type("Template", (AbstractTemplate,), members))
        lower_builtin(declaration, types.VarArg(types.Any))(lambda *site: body(_Use(*site)))

    return register


@_instruction(instructions.borrow, _BORROWED)
def _borrow(use: _Use) -> Any:
    builder, size = use.builder, use.integer(0)
    stack = builder.bitcast(cgutils.alloca_once(builder, _I64, _STACK_CELLS // 2), _I8.as_pointer())
    data = cgutils.alloca_once(builder, stack.type)
    builder.store(stack, data)
    with builder.if_then(builder.icmp_signed(">", size, _I64(_STACK_CELLS)), likely=False):
        heap = call(builder, "PyMem_RawMalloc", stack.type, builder.mul(size, _I64(4)))
        with builder.if_then(cgutils.is_null(builder, heap), likely=False):
            gil = call(builder, "PyGILState_Ensure", _I32)
            call(builder, "PyErr_NoMemory", stack.type)
            call(builder, "PyGILState_Release", ir.VoidType(), gil)
            use.context.call_conv.return_exc(builder)
        builder.store(heap, data)
    return array_at(use.context, builder, _BORROWED, builder.load(data), size)


@_instruction(instructions.give_back, types.void)
def _give_back(use: _Use) -> None:
    builder = use.builder
    with builder.if_then(builder.icmp_signed(">", use.array.nitems, _I64(_STACK_CELLS))):
        call(
            builder,
            "PyMem_RawFree",
            ir.VoidType(),
            builder.bitcast(use.array.data, _I8.as_pointer()),
        )


@_instruction(instructions.on_stack, _ON_STACK, takes_constants=True)
def _on_stack(use: _Use) -> Any:
    size = use.types[0].literal_value
    data = cgutils.alloca_once(use.builder, _I64, size)
    return array_at(use.context, use.builder, _ON_STACK, data, _I64(size))


@_instruction(instructions.memory_at, _BYTES)
def _memory_at(use: _Use) -> Any:
    data = use.builder.inttoptr(use.integer(0), _I8.as_pointer())
    return array_at(use.context, use.builder, _BYTES, data, use.integer(1))


@_instruction(instructions.python, types.uint64, takes_constants=True)
def _python(use: _Use) -> Any:
    kinds = enumerate(use.types[1:], 1)
    values = [use.values[i] if kind == types.float64 else use.integer(i) for i, kind in kinds]
    return call(use.builder, use.types[0].literal_value, _I64, *values)


@_instruction(instructions.invoke, types.void)
def _invoke(use: _Use) -> None:
    builder, pointer = use.builder, _I8.as_pointer()
    arguments = builder.bitcast(cgutils.alloca_once_value(builder, use.values[2]), pointer)
    code = builder.inttoptr(use.integer(0), CALLEE.as_pointer())
    status = builder.call(code, [builder.inttoptr(use.integer(1), pointer), arguments])
    with builder.if_then(cgutils.is_not_null(builder, status), likely=False):
        builder.ret(status)


@_instruction(instructions.prefetch, types.void)
def _prefetch(use: _Use) -> None:
    # The second-level cache can wait for several times as many lines as the first.
    read, second_level, data = _I32(0), _I32(2), _I32(1)
    address = use.address(_I8, 0)
    call(use.builder, "llvm.prefetch.p0", ir.VoidType(), address, read, second_level, data)


@_instruction(instructions.choose, types.int64)
def _choose(use: _Use) -> Any:
    chosen = use.builder.select(use.integer(0, types.boolean), use.integer(1), use.integer(2))
    chosen.set_metadata("unpredictable", use.builder.module.add_metadata([]))
    return chosen


@_instruction(instructions.load64, types.uint64)
def _load64(use: _Use) -> Any:
    return use.builder.load(use.address(_I64, 8), align=1)


@_instruction(instructions.store64, types.void)
def _store64(use: _Use) -> None:
    use.builder.store(use.integer(2), use.address(_I64, 8), align=1)


@_instruction(instructions.between, types.uint64)
def _between(use: _Use) -> Any:
    builder, item = use.builder, use.types[0].dtype
    lanes = 512 // item.bitwidth
    vector = ir.VectorType(ir.IntType(item.bitwidth), lanes)

    def repeated(argument: int) -> Any:
        first = builder.insert_element(vector(None), use.integer(argument, item), _I32(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_I32, lanes)(None))

    above_low = builder.sub(builder.load(use.address(vector, 64), align=1), repeated(2))
    flags = builder.icmp_unsigned("<=", above_low, repeated(3))
    return builder.zext(builder.bitcast(flags, ir.IntType(lanes)), _I64)


@_instruction(instructions.trailing_zeros, types.int64)
def _trailing_zeros(use: _Use) -> Any:
    return use.builder.cttz(use.integer(0), cgutils.false_bit)


@_instruction(instructions.bit_length, types.int64)
def _bit_length(use: _Use) -> Any:
    return use.builder.sub(_I64(64), use.builder.ctlz(use.integer(0), cgutils.false_bit))


@_instruction(instructions.bit_count, types.int64)
def _bit_count(use: _Use) -> Any:
    return use.builder.ctpop(use.integer(0))


@_instruction(instructions.multiply_high, types.uint64)
def _multiply_high(use: _Use) -> Any:
    builder, wide = use.builder, ir.IntType(128)
    product = builder.mul(*(builder.zext(use.integer(i), wide) for i in range(2)))
    return builder.trunc(builder.lshr(product, wide(64)), _I64)


@_instruction(instructions.as_float, types.float32)
def _as_float(use: _Use) -> Any:
    return use.builder.bitcast(use.integer(0, types.uint32), ir.FloatType())
