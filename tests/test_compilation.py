"""`Compiled` objects and their memory, apart from any game."""

import ast
import copy
import gc
import pickle
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest

import incentiva
from incentiva import IncentivaError
from incentiva.compilation import (
    ArrayList,
    Compiled,
    Snapshot,
    entry_point,
    is_compilable,
    is_compiled,
    linked_late,
    parts_of,
)
from incentiva.compilation.pickling import dumps_by_value


class Counter(Compiled):
    def __init__(self, step=1):
        self.step = step
        self.total = 0 * step
        self.has_run = False
        self.table = np.zeros((2, 3), np.int32)

    def add(self, times):
        self.total += times * self.step
        self.table[1, 2] += 1
        self.has_run = True
        return self.total

    @linked_late
    def add_once(self):
        if self.total < 0:
            raise IncentivaError("the total is negative")
        self.add(1)


class Pair(Compiled):
    def __init__(self, first, second):
        self.first, self.second = first, second

    def add_to_both(self):
        self.first.add_once()
        self.second.add_once()

    def swap(self):
        self.first = self.second


def test_python_and_compiled_code_share_the_fields():
    counter = Counter()
    table = counter.table
    counter.step = 5
    assert counter.add(2) == counter.total == 10
    assert counter.has_run is True and table.tolist() == [[0, 0, 0], [0, 0, 1]]
    counter.table = np.ones((4, 5), np.int32)
    counter.add(1)
    assert counter.table[1, 2] == 2 and counter.table.sum() == 21


def test_a_class_is_compiled_for_the_types_of_its_fields():
    totals = [Counter(step).add(3) for step in (np.int8(100), 0.5)]
    assert totals == [300, 1.5] and list(map(type, totals)) == [int, float]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("total", 0.5),
        ("has_run", 1),
        ("new", 1),
        ("table", np.zeros((2, 3))),
        ("table", np.zeros(6, np.int32)),
    ],
)
def test_a_field_keeps_its_type(name, value):
    with pytest.raises(IncentivaError, match=f"Counter.{name} must be set in __init__"):
        setattr(Counter(), name, value)


def test_a_float_field_takes_a_whole_number():
    counter = Counter(0.5)
    counter.total = 2
    assert counter.total == 2 and isinstance(counter.total, float)
    assert not hasattr(counter, "missing")


@pytest.mark.parametrize("value", ["text", None, np.zeros((3, 3))[:, 0], np.array(["a"]), np.array(1.0)])
def test_other_fields_are_refused(value):
    with pytest.raises(IncentivaError, match="Pair.second is a"):
        Pair(0, value)


def test_parts_nest_and_may_be_shared():
    counter = Counter()
    pair = Pair(counter, counter)
    pair.add_to_both()
    assert counter.total == 2
    assert list(parts_of(Pair(pair, 0)))[1:] == [pair, counter, counter]
    pair.second = Counter(10)
    pair.add_to_both()
    assert (counter.total, pair.second.total) == (3, 10)


def test_compiled_code_cannot_replace_a_part():
    with pytest.raises(Exception, match="cannot replace the part Pair.first"):
        Pair(Counter(), Counter()).swap()


def test_an_error_comes_back_through_a_late_link():
    pair = Pair(Counter(), Counter())
    pair.second.total = -1
    with pytest.raises(IncentivaError, match="negative"):
        pair.add_to_both()
    assert (pair.first.total, pair.second.total) == (1, -1)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda thing: pickle.loads(pickle.dumps(thing))])
def test_a_copy_has_memory_of_its_own_and_shares_the_same_parts(clone):
    pair = Pair(*[Counter()] * 2)
    pair.add_to_both()
    twin = clone(pair)
    twin.add_to_both()
    assert twin.first is twin.second
    assert [(each.first.total, each.first.table[1, 2]) for each in (pair, twin)] == [(2, 2), (4, 4)]


def test_code_can_travel_to_a_process_without_its_file(monkeypatch):
    module = types.ModuleType("only_here")
    monkeypatch.setitem(sys.modules, "only_here", module)
    source = "import incentiva\nclass Own(incentiva.Compiled):\n def __init__(self): self.n = 21\n def twice(self): "
    exec(source + "return 2 * self.n", vars(module))
    program = "import pickle, sys; print(pickle.load(sys.stdin.buffer).twice())"
    packed = dumps_by_value(module.Own(), [module])
    assert subprocess.check_output([sys.executable, "-c", program], input=packed).strip() == b"42"


def test_a_built_in_around_a_plain_object_runs_as_python():
    class Plain:
        def select(self):
            return 1

    box = incentiva.bandits.BlackBox(Plain(), 2)
    assert not is_compiled(box) and not is_compilable(box)
    assert entry_point(box.select)() == 1
    with pytest.raises(TypeError, match="not compiled"):
        Snapshot(box)


def test_an_entry_point_is_the_method():
    counter = Counter()
    assert entry_point(counter.add, 0)(4) == counter.total == 4


def test_rewinding_restores_every_part_again_and_again():
    pair = Pair(Counter(), Counter(3))
    pair.add_to_both()
    snapshot = Snapshot(pair)
    for _ in range(2):
        pair.add_to_both()
        assert (pair.first.total, pair.second.total) == (2, 6)
        snapshot.rewind()
        assert (pair.first.total, pair.second.total, pair.second.table.sum()) == (1, 3, 1)
    with pytest.raises(TypeError, match="addresses"):
        pickle.dumps(snapshot)


def test_rewinding_leaves_read_only_arrays_out():
    constants = np.zeros(10**5)
    constants.flags.writeable = False
    assert len(Snapshot(Pair(constants, np.zeros(0))).saved) < 100


def test_an_array_list_keeps_its_arrays_alive():
    arrays = ArrayList([np.full(10**6, 7, np.uint64), np.arange(3, dtype=np.uint64)])
    gc.collect()
    assert arrays.as_words(0).sum() == 7 * 10**6 and arrays.as_words(1).tolist() == [0, 1, 2]


def test_only_compilation_knows_numba_or_raw_memory():
    package = Path(incentiva.__file__).parent
    libraries = {"numba", "llvmlite", "ctypes", "cffi"}
    insides = {
        "_numba_type_",
        "_block",
        "_address",
        "ctypes",
        "__array_interface__",
        "address_of",
        "pointer_to",
    }
    found = []
    for path in set(package.rglob("*.py")) - set((package / "compilation").rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [getattr(node, "module", None) or "", *(alias.name for alias in node.names)]
                found += [
                    (path.name, name)
                    for name in names
                    if name.partition(".")[0] in libraries | insides or name == "incentiva.compilation.layout"
                ]
            elif isinstance(node, ast.Attribute) and node.attr in insides:
                found.append((path.name, node.attr))
    assert found == []
