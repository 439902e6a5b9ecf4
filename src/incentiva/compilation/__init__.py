"""The one place that compiles and caches."""

from incentiva.compilation.cache import on_compile
from incentiva.compilation.kernels import inline, kernel, linked_late, rarely_runs, vectorised, without_gil
from incentiva.compilation.objects import Compiled, entry_point, is_compiled, parts_of

__all__ = [
    "Compiled",
    "entry_point",
    "inline",
    "is_compiled",
    "kernel",
    "linked_late",
    "on_compile",
    "parts_of",
    "rarely_runs",
    "vectorised",
    "without_gil",
]
