"""Compile a function on its first call, with the project's options and cache."""

import functools
from collections.abc import Callable
from typing import TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature
from numba.extending import lower_builtin, type_callable

from incentiva.compilation.cache import DiskCache, DraftCache
from incentiva.compilation.linking import DraftDispatcher, Drafting, Linking, TwoStageDispatcher
from incentiva.core.parts import is_builtin

Function = TypeVar("Function", bound=Callable[..., object])

#: Set by NUMBA_DISABLE_JIT=1. The same source then runs as Python, where a debugger and coverage can see it.
INTERPRETED = bool(numba.config.DISABLE_JIT)


def inline(function: Function) -> Function:
    """Mark a function or method that runs every round, so that it is merged into its callers.

    It counts no references, so it must neither create an array nor be returned a new one.
    """
    function.always_inline = True  # type: ignore[attr-defined]
    return function


def kernel(function: Function) -> Function:
    """Compile a function when it is first called, from Python or from compiled code."""
    if INTERPRETED:
        return _interpreted(function)
    inlined = getattr(function, "always_inline", False)
    options = {
        "nopython": True,
        "error_model": "numpy",
        "forceinline": inlined,
        "_nrt": not inlined,
        # The package validates at its edge. A user's code is not known to.
        "boundscheck": not is_builtin(function),
        "no_cfunc_wrapper": True,
        "fastmath": False,
    }
    outer = options | {"nogil": getattr(function, "releases_gil", False)}
    if not is_builtin(function):
        return numba.jit(function, **outer)
    drafts = DraftDispatcher(function, targetoptions=options, pipeline_class=Drafting)
    drafts._cache = DraftCache(function)
    function.drafts = drafts  # type: ignore[attr-defined]
    compiled = TwoStageDispatcher(function, targetoptions=outer, pipeline_class=Linking)
    compiled._cache = DiskCache(function)
    return compiled


def _interpreted(function: Function) -> Function:
    @functools.wraps(function)
    def call(*args: object, **kwargs: object) -> object:
        # As in machine code, integers wrap and floats become infinite without a warning.
        with np.errstate(all="ignore"):
            return function(*args, **kwargs)

    return cast(Function, call)


def without_gil(function: Function) -> Function:
    """Mark a long-running function or method, so that threads can run it side by side."""
    function.releases_gil = True  # type: ignore[attr-defined]
    return function


def linked_late(function: Function) -> Function:
    """Mark a large method without arguments or result, to be called through its address.

    It is then compiled once, and not again as a part of each program that calls it.
    """
    function.is_linked_late = True  # type: ignore[attr-defined]
    return function


def rarely_runs() -> None:
    """Call this first in a function to keep its code out of its callers' loops."""


@type_callable(rarely_runs)
def _type_rarely_runs(context: Context) -> Callable[[], numba.types.Type]:
    return lambda: numba.types.none


@lower_builtin(rarely_runs)
def _lower_rarely_runs(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: list[ir.Value]
) -> ir.Value:
    builder.function.attributes.add("cold")
    builder.function.attributes.add("noinline")
    return context.get_dummy_value()
