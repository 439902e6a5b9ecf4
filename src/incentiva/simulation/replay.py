"""Many runs from one loop, without returning to Python between them."""

import numba
import numpy as np

from incentiva.compilation import Compiled, is_compiled, parts_of, without_gil
from incentiva.compilation.layout import pointer_to
from incentiva.compilation.objects import address_of
from incentiva.core.contracts import Floats, Ints
from incentiva.core.parts import is_builtin
from incentiva.primitives.streams import STATE_WORDS, Stream, seed_state
from incentiva.simulation.agent_loop import AgentLoop


def can_replay(loop: AgentLoop) -> bool:
    """Whether a loop with new seeds is the same as a new loop.

    That holds when all its code is the package's, and nothing was drawn while it was built.
    """
    return (
        is_compiled(loop)
        and all(map(is_builtin, loop._numba_type_.classes))
        and all(part.is_fresh for part in parts_of(loop) if isinstance(part, Stream))
    )


class Replay(Compiled):
    """Rewinds a loop's memory and seeds its streams again. Building one takes longer than a short run."""

    def __init__(self, loop: AgentLoop) -> None:
        self.loop = loop
        parts = {id(part): part for part in parts_of(loop)}.values()
        arrays = [part._block for part in parts]
        arrays += [value for part in parts for value in vars(part).values() if isinstance(value, np.ndarray)]
        arrays = [array for array in arrays if array.flags.writeable and array.size]
        self.addresses = np.array([address_of(array) for array in arrays])
        self.ends = np.cumsum([array.nbytes for array in arrays])
        self.saved = np.concatenate([array.ravel().view(np.uint8) for array in arrays])
        self.streams = np.array([address_of(part.state) for part in parts if isinstance(part, Stream)])

    @without_gil
    def play_runs(self, seeds: Ints, checkpoints: Ints, totals: Floats) -> None:
        for run in range(len(seeds)):
            self._rewind(seeds[run])
            self.loop.play_through(checkpoints, totals[run])

    def _rewind(self, seed: int) -> None:
        start = 0
        for address, end in zip(self.addresses, self.ends):
            memory, saved = numba.carray(pointer_to(address), end - start, np.uint8), self.saved[start:end]
            for byte in range(len(saved)):
                memory[byte] = saved[byte]
            start = end
        for address in self.streams:
            seed_state(numba.carray(pointer_to(address), STATE_WORDS, np.uint64), seed)
