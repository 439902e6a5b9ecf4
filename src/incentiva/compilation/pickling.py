"""Pickle code whose files the receiver does not have, compiled code included."""

import itertools
from collections.abc import Iterable
from types import ModuleType

import cloudpickle
import numba.cloudpickle


def dumps_by_value(thing: object, modules: Iterable[ModuleType]) -> bytes:
    """Pickle `thing` with the code of whatever it uses from `modules`, in place of their names."""
    registered = cloudpickle.list_registry_pickle_by_value()
    new = [module for module in modules if module.__name__ not in registered]
    # Numba pickles compiled functions with a copy of cloudpickle of its own.
    registrations = list(itertools.product((cloudpickle, numba.cloudpickle), new))
    for pickler, module in registrations:
        pickler.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(thing)
    finally:
        for pickler, module in registrations:
            pickler.unregister_pickle_by_value(module)
