"""Send a study, with the user's own classes in it, to another process or machine."""

import functools
import pickle
import sys

from threadpoolctl import threadpool_limits

from incentiva.compilation.cache import package_digest
from incentiva.compilation.pickling import dumps_by_value
from incentiva.core.errors import IncentivaError
from incentiva.studies.execution.groups import Group, Tally, play_group
from incentiva.studies.imports import is_installed
from incentiva.studies.study import Study


def pack(study: Study) -> bytes:
    """Code that is not installed travels by value, so that workers need not have its files."""
    theirs = [
        module
        for name, module in list(sys.modules.items())
        if (file := str(vars(module).get("__file__")) if hasattr(module, "__dict__") else "").endswith(".py")
        and not is_installed(file)
        and name == module.__name__
        and name.partition(".")[0] != "incentiva"
    ]
    return pickle.dumps((package_digest(), dumps_by_value(study, theirs)))


@functools.lru_cache(maxsize=1)
def unpack(packed: bytes) -> Study:
    digest, content = pickle.loads(packed)
    if digest != package_digest():
        raise IncentivaError("a worker has another version of Incentiva: install the same one everywhere")
    # As in the parent: threaded sums could differ in their last digits.
    threadpool_limits(1)
    return pickle.loads(content)


def prepare(packed: bytes) -> None:
    unpack(packed)


def play_packed(packed: bytes, group: Group) -> Tally:
    return play_group(unpack(packed), group)
