"""A kernel's entry point: it checks and unpacks the arguments, calls it and packs the result.

numba's own entry points need numba in the process, and cost several times as much for each call.
This one is a METH_FASTCALL function whose `self` is a `Closure`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from ngram_lm.runtime.kernels.calling import UNPACKED_BYTES, Closure, Variant
from ngram_lm.runtime.kernels.intrinsics import CALLEE, array_at, call

OBJECT = types.uint64  # How numba sees a Python object: as its address.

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
_VECTORCALL_OFFSET = object.__basicsize__ + 40  # Where a type has `tp_vectorcall_offset`.
_CONTIGUOUS, _WRITABLE = 0x1, 0x400


def entry_module(compiled: Any, name: str, variant: Variant, returns_object: bool) -> Any:
    context, signature = compiled.target_context, compiled.signature
    module = context.create_module(name)
    prototype = ir.FunctionType(_OBJECT, [_OBJECT, _OBJECT.as_pointer(), _I64, _OBJECT])
    entry = _Entry(context, ir.Function(module, prototype, name))
    builder, free = entry.builder, signature.args[variant.bound :]

    arguments = entry.bound_arguments(signature.args[: variant.bound])
    if variant.is_callee:
        code = _callee(compiled, ir.Function(module, CALLEE, f"{name}.callee"), variant.bound)
        builder.ret(entry.python.long_from_longlong(builder.ptrtoint(code, _I64)))
        return module
    arguments += map(entry.unpack, free, entry.given_objects(len(free), bool(variant.bound)))
    thread = None if variant.keeps_gil else call(builder, "PyEval_SaveThread", _OBJECT)
    status, result = context.call_internal_no_propagate(
        builder, compiled.fndesc, signature, arguments
    )
    if thread is not None:
        call(builder, "PyEval_RestoreThread", ir.VoidType(), thread)
    entry.fail_if(status.is_python_exc)
    entry.fail_if(status.is_error, "PyErr_BadInternalCall")  # Only with bounds checks on.
    if returns_object:
        builder.ret(builder.inttoptr(result, _OBJECT))
    else:
        builder.ret(entry.python.from_native_value(signature.return_type, result))
    return module


def _kept(kinds: Sequence[Any]) -> Any:
    """What a closure has unpacked: a flag that says so, and the bound arguments."""
    return types.Tuple((types.int64, types.Tuple(kinds)))


def _callee(compiled: Any, function: Any, bound: int) -> Any:
    context, kinds = compiled.target_context, compiled.signature.args
    builder, function.linkage = ir.IRBuilder(function.append_basic_block()), "internal"
    kept, others = (
        builder.load(builder.bitcast(pointer, context.get_value_type(kind).as_pointer()))
        for pointer, kind in zip(function.args, [_kept(kinds[:bound]), types.Tuple(kinds[bound:])])
    )
    arguments = cgutils.unpack_tuple(builder, builder.extract_value(kept, 1), bound)
    arguments += cgutils.unpack_tuple(builder, others, len(kinds) - bound)
    status, _ = context.call_internal_no_propagate(
        builder, compiled.fndesc, compiled.signature, arguments
    )
    builder.ret(builder.select(status.is_error, status.code, _I32(0)))
    return function


class _Entry:
    def __init__(self, context: Any, function: Any) -> None:
        self.context = context
        self.builder = ir.IRBuilder(function.append_basic_block())
        self.python = context.get_python_api(self.builder)
        self.closure, self.objects, self.count, self.keywords = function.args

    def _tuple_item(self, value: Any, index: Any) -> Any:
        """Without checks, for the tuples that we or CPython made."""
        items = self.builder.gep(value, [_I64(tuple.__basicsize__)])
        return self._load(self.builder.bitcast(items, _OBJECT.as_pointer()), index)

    def _load(self, array: Any, index: Any) -> Any:
        index = _I64(index) if isinstance(index, int) else index
        return self.builder.load(self.builder.gep(array, [index]))

    def _enclosed(self, field: str) -> Any:
        return self._tuple_item(self.closure, Closure._fields.index(field))

    def bound_arguments(self, kinds: Sequence[Any]) -> list[Any]:
        """Checked and unpacked at the first call, and kept in the closure for the next."""
        if not kinds:
            return []
        builder, together = self.builder, _kept(kinds)
        layout = self.context.get_value_type(together)
        if self.context.get_abi_sizeof(layout) > UNPACKED_BYTES:
            raise TypeError("the bound arguments do not fit in the closure")
        array = builder.bitcast(self._enclosed("unpacked"), _ARRAY.as_pointer())
        kept = builder.bitcast(self._field(array, _DATA), layout.as_pointer())
        with builder.if_then(cgutils.is_null(builder, self._field(kept, 0)), likely=False):
            values = [_I64(1), self.unpack(together[1], self._enclosed("arguments"))]
            builder.store(self.context.make_tuple(builder, together, values), kept)
        return cgutils.unpack_tuple(builder, self._field(kept, 1), len(kinds))

    def given_objects(self, size: int, may_be_method: bool) -> list[Any]:
        builder = self.builder
        is_miscounted = builder.icmp_signed("!=", self.count, _I64(size))
        is_unusual = builder.or_(is_miscounted, cgutils.is_not_null(builder, self.keywords))
        slots = [cgutils.alloca_once(builder, _OBJECT) for _ in range(size)]
        with builder.if_else(is_unusual) as (unusual, usual):
            with usual:
                for index, slot in enumerate(slots):
                    builder.store(self._load(self.objects, index), slot)
            with unusual:
                is_method = builder.icmp_unsigned(
                    "!=", self._enclosed("method"), self.python.borrow_none()
                )
                self.require(is_method, int(True))
                if may_be_method:
                    self._match_parameters(slots)
        return [builder.load(slot) for slot in slots]

    def _match_parameters(self, slots: list[Any]) -> None:
        """Fill the slots from positions, keywords and defaults; or leave the call to the method."""
        builder, names, defaults = self.builder, self._enclosed("names"), self._enclosed("defaults")
        used = cgutils.alloca_once_value(builder, _I64(0))
        keywords = cgutils.alloca_once_value(builder, _I64(0))
        with builder.if_then(cgutils.is_not_null(builder, self.keywords)):
            builder.store(self.python.tuple_size(self.keywords), keywords)

        def take(index: Any, slot: Any) -> None:
            builder.store(self._load(self.objects, index), slot)
            builder.store(builder.add(builder.load(used), _I64(1)), used)

        is_missing = cgutils.false_bit
        for index, slot in enumerate(slots):
            builder.store(self._tuple_item(defaults, index), slot)
            is_positional = builder.icmp_signed(">", self.count, _I64(index))
            with builder.if_else(is_positional) as (positional, named):
                with positional:
                    take(index, slot)
                with named, cgutils.for_range(builder, builder.load(keywords)) as loop:
                    pair = (
                        self._tuple_item(self.keywords, loop.index),
                        self._tuple_item(names, index),
                    )
                    with builder.if_then(builder.icmp_unsigned("==", *pair)):
                        take(builder.add(self.count, loop.index), slot)
            is_unset = builder.icmp_unsigned("==", builder.load(slot), self._enclosed("no_default"))
            is_missing = builder.or_(is_missing, is_unset)
        given = builder.add(self.count, builder.load(keywords))
        is_left_over = builder.icmp_signed("!=", builder.load(used), given)
        with builder.if_then(builder.or_(is_missing, is_left_over), likely=False):
            builder.ret(self._call_method())

    def _call_method(self) -> Any:
        """Through the method's own vectorcall slot, which has the prototype of this function."""
        builder, method = self.builder, self._enclosed("method")
        kind = self._field(builder.bitcast(method, _ARRAY.as_pointer()), _TYPE)
        offset = builder.load(
            builder.bitcast(builder.gep(kind, [_I64(_VECTORCALL_OFFSET)]), _I64.as_pointer())
        )
        slot = builder.gep(method, [offset])
        function = builder.load(builder.bitcast(slot, builder.function.type.as_pointer()))
        return builder.call(function, [method, self.objects, self.count, self.keywords])

    def fail_if(self, condition: Any, raiser: str | None = None) -> None:
        with self.builder.if_then(condition, likely=False):
            if raiser is not None:
                call(self.builder, raiser, ir.VoidType())
            self.builder.ret(_OBJECT(None))

    def require(self, value: Any, expected: Any) -> None:
        expected = value.type(expected) if isinstance(expected, int) else expected
        self.fail_if(self.builder.icmp_unsigned("!=", value, expected), "PyErr_BadArgument")

    def unpack(self, kind: Any, value: Any) -> Any:
        if kind == OBJECT:
            return self.builder.ptrtoint(value, _I64)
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

    def _field(self, struct: Any, index: int) -> Any:
        return self.builder.load(cgutils.gep_inbounds(self.builder, struct, 0, index))

    def _array(self, kind: Any, value: Any) -> tuple[Any, Any]:
        field = self._field
        array, dtype = self.builder.bitcast(value, _ARRAY.as_pointer()), np.dtype(kind.dtype.name)
        flags = _CONTIGUOUS | _WRITABLE * kind.mutable
        self.require(field(array, _TYPE), self._enclosed("array_type"))
        self.require(field(array, _DIMENSIONS), 1)
        self.require(self.builder.and_(field(array, _FLAGS), _I32(flags)), flags)
        self.require(field(field(array, _DESCRIPTION), _KIND), ord(dtype.kind))
        self.require(field(field(array, _DESCRIPTION), _ITEM_SIZE), dtype.itemsize)
        return field(array, _DATA), self.builder.load(field(array, _SHAPE))
