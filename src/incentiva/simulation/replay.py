"""Many runs from one loop, without returning to Python between them."""

from incentiva.compilation import ArrayList, Compiled, Snapshot, is_compiled, parts_of, without_gil
from incentiva.core.contracts import Floats, Ints
from incentiva.core.parts import is_builtin
from incentiva.primitives.streams import Stream, seed_state
from incentiva.simulation.agent_loop import AgentLoop


def can_replay(loop: AgentLoop) -> bool:
    """Whether a loop with new seeds is the same as a new loop.

    That holds when all its code is the package's, and nothing was drawn while it was built.
    """
    return is_compiled(loop) and all(
        is_builtin(type(part)) and (not isinstance(part, Stream) or part.is_fresh) for part in parts_of(loop)
    )


class Replay(Compiled):
    """Rewinds a loop and seeds its streams again. Building one takes longer than a short run."""

    def __init__(self, loop: AgentLoop) -> None:
        self.loop = loop
        self.start = Snapshot(loop)
        streams = {id(part): part for part in parts_of(loop) if isinstance(part, Stream)}
        self.stream_states = ArrayList([stream.state for stream in streams.values()])

    @without_gil
    def play_runs(self, seeds: Ints, checkpoints: Ints, totals: Floats) -> None:
        for run in range(len(seeds)):
            self.start.rewind()
            for stream in range(self.stream_states.count):
                seed_state(self.stream_states.as_words(stream), seeds[run])
            self.loop.play_through(checkpoints, totals[run])
