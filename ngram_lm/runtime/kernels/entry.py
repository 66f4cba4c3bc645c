"""A kernel's entry point: it checks and unpacks the arguments, calls it and packs the result.

numba's own entry points need numba in the process, and cost several times as much for each call.
This one is a METH_FASTCALL function whose `self` is a `Closure`.
"""

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from ngram_lm.runtime.kernels import layout
from ngram_lm.runtime.kernels.calling import UNPACKED_BYTES, Closure, Variant
from ngram_lm.runtime.kernels.intrinsics import CALLEE, array_at, call

OBJECT = types.uint64  # How numba sees a Python object: as its address.

_I8, _I32, _I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_OBJECT = _I8.as_pointer()


def entry_module(compiled: Any, name: str, variant: Variant, returns_object: bool) -> Any:
    context, signature = compiled.target_context, compiled.signature
    module = context.create_module(name)
    prototype = ir.FunctionType(_OBJECT, [_OBJECT, _OBJECT.as_pointer(), _I64, _OBJECT])
    entry = _Entry(context, ir.Function(module, prototype, name), variant)
    names = list(inspect.signature(variant.function).parameters)
    builder, free = entry.builder, signature.args[variant.bound :]

    arguments = entry.bound_arguments(signature.args[: variant.bound], names)
    if variant.is_callee:
        code = _callee(compiled, ir.Function(module, CALLEE, f"{name}.callee"), variant.bound)
        builder.ret(entry.python.long_from_longlong(builder.ptrtoint(code, _I64)))
        return module
    given = entry.given_objects(len(free), bool(variant.bound))
    arguments += map(entry.unpack, free, given, names[variant.bound :])
    thread = None if variant.keeps_gil else call(builder, "PyEval_SaveThread", _OBJECT)
    status, result = context.call_internal_no_propagate(
        builder, compiled.fndesc, signature, arguments
    )
    if thread is not None:
        call(builder, "PyEval_RestoreThread", ir.VoidType(), thread)
    entry.fail_if(status.is_python_exc)
    entry.fail_if(status.is_error, "went out of bounds", "SystemError")  # Only if that is checked.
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
    def __init__(self, context: Any, function: Any, variant: Variant) -> None:
        self.context, self.kernel = (
            context,
            f"{variant.function.__module__}.{variant.function.__name__}",
        )
        self.builder = ir.IRBuilder(function.append_basic_block())
        self.python = context.get_python_api(self.builder)
        self.closure, self.objects, self.count, self.keywords = function.args

    def _tuple_item(self, value: Any, index: Any) -> Any:
        """Without checks, for the tuples that we or CPython made."""
        items = self.builder.gep(value, [_I64(layout.TUPLE_ITEMS)])
        return self._load(self.builder.bitcast(items, _OBJECT.as_pointer()), index)

    def _load(self, array: Any, index: Any) -> Any:
        index = _I64(index) if isinstance(index, int) else index
        return self.builder.load(self.builder.gep(array, [index]))

    def _enclosed(self, field: str) -> Any:
        return self._tuple_item(self.closure, Closure._fields.index(field))

    def bound_arguments(self, kinds: Sequence[Any], names: list[str]) -> list[Any]:
        """Checked and unpacked at the first call, and kept in the closure for the next."""
        if not kinds:
            return []
        builder, together = self.builder, _kept(kinds)
        struct = self.context.get_value_type(together)
        if self.context.get_abi_sizeof(struct) > UNPACKED_BYTES:
            raise TypeError("the bound arguments do not fit in the closure")
        kept = self._read(self._enclosed("unpacked"), layout.DATA, struct.as_pointer())
        flag, arguments = (cgutils.gep_inbounds(builder, kept, 0, i) for i in range(2))
        with builder.if_then(cgutils.is_null(builder, builder.load(flag)), likely=False):
            given = self._enclosed("arguments")
            values = [_I64(1), self._unpack_all(together[1], given, names)]
            builder.store(self.context.make_tuple(builder, together, values), kept)
        return cgutils.unpack_tuple(builder, builder.load(arguments), len(kinds))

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
                self.fail_if(builder.not_(is_method), f"takes {size} argument(s), by position")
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
        offset = self._read(self._read(method, layout.TYPE), layout.VECTORCALL_OFFSET, _I64)
        function = self._read(method, offset, builder.function.type)
        return builder.call(function, [method, self.objects, self.count, self.keywords])

    def _read(self, value: Any, offset: Any, kind: Any = _OBJECT) -> Any:
        """A field of an object."""
        field = self.builder.gep(value, [_I64(offset) if isinstance(offset, int) else offset])
        return self.builder.load(self.builder.bitcast(field, kind.as_pointer()))

    def fail_if(self, condition: Any, complaint: str = "", error: str = "TypeError") -> None:
        """Without a complaint, the error has been raised already."""
        with self.builder.if_then(condition, likely=False):
            if complaint:
                self.python.err_set_string(f"PyExc_{error}", f"{self.kernel} {complaint}")
            self.builder.ret(_OBJECT(None))

    def unpack(self, kind: Any, value: Any, name: str) -> Any:
        if kind == OBJECT:
            return self.builder.ptrtoint(value, _I64)
        if isinstance(kind, types.BaseTuple):
            size = self.python.tuple_size(value)
            is_other = self.builder.icmp_signed("!=", size, _I64(len(kind)))
            self.fail_if(is_other, f"needs a {kind.instance_class.__name__} as `{name}`")
            return self._unpack_all(kind, value, [f"{name}.{field}" for field in kind.fields])
        if not isinstance(kind, types.Buffer):
            number = self.python.to_native_value(kind, value)
            self.fail_if(number.is_error, f"needs one {kind} as `{name}`")
            return number.value
        is_array = isinstance(kind, types.Array)
        data, size = self._array(kind, value, name) if is_array else self._bytes(value, name)
        return array_at(self.context, self.builder, kind, data, size)

    def _unpack_all(self, kind: Any, items: Any, names: list[str]) -> Any:
        fields = [self.unpack(x, self._tuple_item(items, i), names[i]) for i, x in enumerate(kind)]
        return self.context.make_tuple(self.builder, kind, fields)

    def _bytes(self, value: Any, name: str) -> tuple[Any, Any]:
        data, size = (cgutils.alloca_once(self.builder, kind) for kind in (_OBJECT, _I64))
        status = call(self.builder, "PyBytes_AsStringAndSize", _I32, value, data, size)
        self.fail_if(cgutils.is_not_null(self.builder, status), f"needs bytes as `{name}`")
        return self.builder.load(data), self.builder.load(size)

    def _array(self, kind: Any, value: Any, name: str) -> tuple[Any, Any]:
        builder, read, dtype = self.builder, self._read, np.dtype(kind.dtype.name)
        writable = "writable, " * kind.mutable
        complaint = f"needs a {writable}contiguous, one-dimensional array of {dtype} as `{name}`"
        is_other = builder.icmp_unsigned(
            "!=", read(value, layout.TYPE), self._enclosed("array_type")
        )
        self.fail_if(is_other, complaint)
        items, flags = read(value, layout.DTYPE), layout.CONTIGUOUS | layout.WRITABLE * kind.mutable
        is_other = builder.icmp_unsigned("==", read(items, layout.BYTE_ORDER, _I8), _I8(ord(">")))
        for found, expected in (
            (read(value, layout.DIMENSIONS, _I32), 1),
            (builder.and_(read(value, layout.FLAGS, _I32), _I32(flags)), flags),
            (read(items, layout.KIND, _I8), ord(dtype.kind)),
            (read(items, layout.ITEM_SIZE, _I64), dtype.itemsize),
        ):
            is_other = builder.or_(
                is_other, builder.icmp_unsigned("!=", found, found.type(expected))
            )
        self.fail_if(is_other, complaint)
        return read(value, layout.DATA), read(read(value, layout.SHAPE), 0, _I64)
