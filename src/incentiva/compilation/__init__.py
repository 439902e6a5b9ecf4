"""The one place that compiles and caches, and the only one that knows Numba's insides or raw memory."""

from incentiva.compilation.cache import on_compile
from incentiva.compilation.kernels import inline, kernel, linked_late, rarely_runs, without_gil
from incentiva.compilation.memory import ArrayList, Snapshot
from incentiva.compilation.objects import Compiled, entry_point, is_compilable, is_compiled, parts_of

__all__ = [
    "ArrayList",
    "Compiled",
    "Snapshot",
    "entry_point",
    "inline",
    "is_compilable",
    "is_compiled",
    "kernel",
    "linked_late",
    "on_compile",
    "parts_of",
    "rarely_runs",
    "without_gil",
]
