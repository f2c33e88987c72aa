"""How hot loops are compiled, and the machine instructions that numba does not expose."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from streamclf.kernelcache import KernelCache

F = TypeVar("F", bound=Callable[..., Any])

# Sums may be reordered, so that loops vectorise, but NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


def _compile(function: F, **options: Any) -> F:
    compiled = numba.njit(function, nogil=True, error_model="numpy", **options)
    if not numba.config.DISABLE_JIT:
        # With no writable folder, or no source to compare, each process compiles for itself.
        with suppress(RuntimeError, OSError):
            compiled._cache = KernelCache(function)
    return cast(F, compiled)


def kernel(function: F) -> F:
    """Compile a loop over arrays and scalars. It releases the GIL and checks no bounds."""
    return _compile(function)


def vector_kernel(function: F) -> F:
    """Compile like `kernel`, letting the compiler reorder floating-point sums."""
    return _compile(function, fastmath=_FAST_MATH)


def inlined(function: F) -> F:
    """Compile a small function into the kernels that call it."""
    return cast(F, numba.njit(function, error_model="numpy", forceinline=True, no_cpython_wrapper=True))


def element_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.gep(array.data, [index])


def wide_address(context: Any, builder: Any, signature: Any, arguments: Any, kind: Any, count: int) -> Any:
    """A pointer to `kind`, over `count` elements from an index. NUMBA_BOUNDSCHECK checks both ends."""
    if context.enable_boundscheck:
        size = context.make_array(signature.args[0])(context, builder, arguments[0]).nitems
        first = context.cast(builder, arguments[1], signature.args[1], types.intp)
        for index in (first, builder.add(first, first.type(count - 1))):
            cgutils.do_boundscheck(context, builder, index, size)
    return builder.bitcast(element_address(context, builder, signature, arguments), kind.as_pointer())


@intrinsic
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Start loading element `index` of a contiguous array, counted flat. Any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = builder.bitcast(element_address(context, builder, signature, arguments), cgutils.voidptr_t)
        int32 = ir.IntType(32)
        declaration = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        function = cgutils.get_or_insert_function(builder.module, declaration, "llvm.prefetch.p0")
        builder.call(function, [pointer, int32(0), int32(3), int32(1)])

    return types.void(array, index), generate


@intrinsic
def load_word(typing_context: Any, data: Any, index: Any) -> Any:
    """Read the eight bytes from `data[index]` as one uint64. The caller makes sure that they exist."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(wide_address(context, builder, signature, arguments, ir.IntType(64), 8), align=1)

    return types.uint64(data, index), generate


@intrinsic
def store_word(typing_context: Any, data: Any, index: Any, word: Any) -> Any:
    """The inverse of `load_word`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = wide_address(context, builder, signature, arguments, ir.IntType(64), 8)
        builder.store(arguments[2], pointer, align=1)

    return types.void(data, index, types.uint64), generate


@intrinsic
def float_bits(typing_context: Any, value: Any) -> Any:
    """The bits of a float32 as an int32: for a positive number, about 2^23 * (log2(value) + 127)."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        single = context.cast(builder, arguments[0], signature.args[0], types.float32)
        return builder.bitcast(single, ir.IntType(32))

    return types.int32(value), generate


@intrinsic
def pointer(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], cgutils.voidptr_t)

    return types.voidptr(types.int64), generate


@inlined
def borrowed(array: np.ndarray) -> np.ndarray:
    """A view that owns nothing, so that numba counts no references when it is passed on for every cell."""
    return numba.carray(pointer(np.int64(array.ctypes.data)), array.shape, array.dtype)
