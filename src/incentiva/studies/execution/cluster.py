"""Share groups among the workers of a Dask scheduler. It plays again whatever a lost worker held."""

from collections.abc import Generator

from incentiva.core.errors import IncentivaError
from incentiva.studies.execution.groups import Group, Tally
from incentiva.studies.execution.packing import pack, play_packed
from incentiva.studies.study import Study

_CONNECT_SECONDS = 15
_WORKER_SECONDS = 120


def play_on_cluster(study: Study, groups: list[Group], address: str) -> Generator[tuple[Group, Tally]]:
    try:
        import distributed
    except ImportError:
        raise IncentivaError("--cluster needs the extra: install incentiva[cluster]") from None
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise IncentivaError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            raise IncentivaError(f"the scheduler at {address} has no workers") from None
        # As a task and not as scattered data, the study outlives any worker.
        packed = client.submit(bytes, pack(study), pure=False)
        futures = client.map(_play, [packed] * len(groups), *zip(*groups), pure=False)
        by_key = {future.key: group for future, group in zip(futures, groups)}
        for future, arrays in distributed.as_completed(futures, loop=client.loop, with_results=True):
            yield by_key[future.key], Tally(*arrays)
            future.release()


def _play(packed: bytes, point: int, principal: str, first_run: int, runs: int) -> tuple:
    return tuple(play_packed(packed, Group(point, principal, first_run, runs)))
