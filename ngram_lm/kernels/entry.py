"""A kernel's entry point: it checks and unpacks the arguments, calls it and packs the result.

numba's own entry points need numba in the process, and cost several times as much for each call.
This one is a METH_FASTCALL function whose `self` is the type `numpy.ndarray`.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from ngram_lm.kernels.intrinsics import array_at, call

_I8, _I32, _I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_OBJECT = _I8.as_pointer()

# The leading fields of numpy 2's PyArrayObject and PyArray_Descr, which its ABI fixes.
_HEAD = ir.ArrayType(_I8, object.__basicsize__ - 8)
_DTYPE = ir.LiteralStructType([_HEAD, _OBJECT, _OBJECT, _I8, _I32, _I64, _I64])
_KIND, _ITEM_SIZE = 3, 6
_ARRAY = ir.LiteralStructType(
    [_HEAD, _OBJECT, _OBJECT, _I32, _I64.as_pointer(), _OBJECT, _OBJECT, _DTYPE.as_pointer(), _I32]
)
_TYPE, _DATA, _DIMENSIONS, _SHAPE, _DESCRIPTION, _FLAGS = 1, 2, 3, 4, 7, 8
_CONTIGUOUS, _WRITABLE = 0x1, 0x400


def entry_module(compiled: Any, name: str, keeps_gil: bool) -> Any:
    context, signature = compiled.target_context, compiled.signature
    module = context.create_module(name)
    prototype = ir.FunctionType(_OBJECT, [_OBJECT, _OBJECT.as_pointer(), _I64])
    entry = _Entry(context, ir.Function(module, prototype, name))
    builder, (_, objects, count) = entry.builder, entry.builder.function.args

    entry.require(count, len(signature.args))
    arguments = [
        entry.unpack(kind, builder.load(builder.gep(objects, [_I32(i)])))
        for i, kind in enumerate(signature.args)
    ]
    thread = None if keeps_gil else call(builder, "PyEval_SaveThread", _OBJECT)
    status, result = context.call_internal_no_propagate(
        builder, compiled.fndesc, signature, arguments
    )
    if thread is not None:
        call(builder, "PyEval_RestoreThread", ir.VoidType(), thread)
    entry.fail_if(status.is_python_exc)
    entry.fail_if(status.is_error, "PyErr_BadInternalCall")  # Only with bounds checks on.
    builder.ret(entry.python.from_native_value(signature.return_type, result))
    return module


class _Entry:
    def __init__(self, context: Any, function: Any) -> None:
        self.context, self.array_type = context, function.args[0]
        self.builder = ir.IRBuilder(function.append_basic_block())
        self.python = context.get_python_api(self.builder)

    def fail_if(self, condition: Any, raiser: str | None = None) -> None:
        with self.builder.if_then(condition, likely=False):
            if raiser is not None:
                call(self.builder, raiser, ir.VoidType())
            self.builder.ret(_OBJECT(None))

    def require(self, value: Any, expected: Any) -> None:
        expected = value.type(expected) if isinstance(expected, int) else expected
        self.fail_if(self.builder.icmp_unsigned("!=", value, expected), "PyErr_BadArgument")

    def unpack(self, kind: Any, value: Any) -> Any:
        if isinstance(kind, types.BaseTuple):
            fields = [self.unpack(field, self._item(value, i)) for i, field in enumerate(kind)]
            return self.context.make_tuple(self.builder, kind, fields)
        if not isinstance(kind, types.Buffer):
            number = self.python.to_native_value(kind, value)
            self.fail_if(number.is_error)
            return number.value
        data, size = (
            self._array(kind, value) if isinstance(kind, types.Array) else self._bytes(value)
        )
        return array_at(self.context, self.builder, kind, data, size)

    def _item(self, value: Any, index: int) -> Any:
        item = call(self.builder, "PyTuple_GetItem", _OBJECT, value, _I64(index))
        self.fail_if(cgutils.is_null(self.builder, item))
        return item

    def _bytes(self, value: Any) -> tuple[Any, Any]:
        data, size = (cgutils.alloca_once(self.builder, kind) for kind in (_OBJECT, _I64))
        status = call(self.builder, "PyBytes_AsStringAndSize", _I32, value, data, size)
        self.fail_if(cgutils.is_not_null(self.builder, status))
        return self.builder.load(data), self.builder.load(size)

    def _array(self, kind: Any, value: Any) -> tuple[Any, Any]:
        def field(struct: Any, index: int) -> Any:
            return self.builder.load(cgutils.gep_inbounds(self.builder, struct, 0, index))

        array, dtype = self.builder.bitcast(value, _ARRAY.as_pointer()), np.dtype(kind.dtype.name)
        flags = _CONTIGUOUS | _WRITABLE * kind.mutable
        self.require(field(array, _TYPE), self.array_type)
        self.require(field(array, _DIMENSIONS), 1)
        self.require(self.builder.and_(field(array, _FLAGS), _I32(flags)), flags)
        self.require(field(field(array, _DESCRIPTION), _KIND), ord(dtype.kind))
        self.require(field(field(array, _DESCRIPTION), _ITEM_SIZE), dtype.itemsize)
        return field(array, _DATA), self.builder.load(field(array, _SHAPE))
