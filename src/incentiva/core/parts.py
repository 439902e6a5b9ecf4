"""Build a part (a bandit, an agent, a principal) from the ways in which users name one."""

import contextlib
import copy
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from incentiva.core.errors import IncentivaError
from incentiva.core.names import known_keys, one_of

# A built-in's name; a class or other factory; {"type": either of those, **settings}; or a ready object.
Spec = Any
Registry = Mapping[str, Callable[..., Any]]


def is_builtin(thing: object) -> bool:
    """Whether a class or function is the package's own."""
    return str(getattr(thing, "__module__", "")).startswith("incentiva.")


@contextlib.contextmanager
def located(place: str) -> Iterator[None]:
    """Say where an error arose."""
    try:
        yield
    except IncentivaError as error:
        raise IncentivaError(f"{place}: {error}") from error.__cause__
    except Exception as error:
        error.add_note(f"in {place}")
        raise


def resolve(kind: str, spec: Spec, registry: Registry) -> tuple[Any, dict[str, Any]]:
    """The factory or ready object that `spec` names, and its settings."""
    settings = {}
    if isinstance(spec, Mapping):
        settings = dict(spec)
        if "type" not in settings:
            raise IncentivaError(f"the {kind} needs a `type`, such as {next(iter(registry))!r}")
        spec = settings.pop("type")
    if isinstance(spec, str | int | float | list | None):
        spec = registry[one_of(kind, spec, registry)]
    return spec, settings


def parameters(factory: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    if isinstance(factory, type):
        return _class_parameters(factory)
    return inspect.signature(factory).parameters


@functools.lru_cache(maxsize=256)
def _class_parameters(cls: Any) -> Mapping[str, inspect.Parameter]:
    if cls.__init__ is object.__init__:
        return {}
    return dict(list(inspect.signature(cls.__init__).parameters.items())[1:])


def as_function(spec: Spec) -> Callable[..., Any] | None:
    """The plain function that `spec` names, with its settings bound, if it names one."""
    settings = dict(spec) if isinstance(spec, Mapping) else {"type": spec}
    function = settings.pop("type", None)
    return functools.partial(function, **settings) if inspect.isfunction(function) else None


def is_factory(thing: Any) -> bool:
    return isinstance(thing, type | functools.partial) or inspect.isroutine(thing)


def build(kind: str, spec: Spec, registry: Registry, **facts: Any) -> Any:
    """Make the part. Its factory gets the settings, and whichever `facts` it has a parameter for."""
    factory, settings = resolve(kind, spec, registry)
    if not is_factory(factory):
        known_keys(settings, [])
        # A copy, so that one ready object can start any number of runs.
        return copy.deepcopy(factory)
    accepted = parameters(factory)
    named = {name: p for name, p in accepted.items() if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}
    if not any(p.kind is p.VAR_KEYWORD for p in accepted.values()):
        known_keys(settings, [name for name in named if name != "rng"])
    fixed = getattr(factory, "keywords", {})
    arguments = {name: value for name, value in facts.items() if name in named and name not in fixed}
    # A fact that is not known leaves the part's own default in place.
    arguments = {name: value for name, value in arguments.items() if value is not None}
    # A user's class may change a list that it is given, and the next run must not inherit that.
    arguments |= settings if is_builtin(factory) else copy.deepcopy(settings)
    for name, parameter in named.items():
        if parameter.default is parameter.empty and name not in arguments:
            raise IncentivaError(f"the {kind} needs `{name}`")
    return factory(**arguments)


def require_methods(kind: str, part: Any, *names: str) -> None:
    for name in names:
        if not callable(getattr(part, name, None)):
            raise IncentivaError(
                f"{type(part).__name__} is no {kind}: it lacks `{name}` (it needs {' and '.join(names)})"
            )
