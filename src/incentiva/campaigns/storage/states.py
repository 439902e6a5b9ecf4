"""The stored arrays: the fit to start from, the principal's states, and what a service decides with."""

import io
from collections.abc import Collection, Mapping

import numpy as np
import sqlalchemy as sa

from incentiva.campaigns.storage import schema
from incentiva.campaigns.storage.rows import Rows
from incentiva.fitting.fit import Fit

Arrays = Mapping[str, np.ndarray]
# Rows of `schema.arrays`.
HEADROOM, SERVED, _PASSING, _START, _FIRST_STATE = -3, -2, -1, 0, 1


class States(Rows):
    """Without `may_write`, the principal's states are only collected in `unsaved`, for a writer to store."""

    def __init__(self, connection: sa.Connection, may_write: bool) -> None:
        super().__init__(connection)
        self.may_write, self.unsaved = may_write, dict[int, tuple[Arrays, str]]()

    def start(self) -> Fit | None:
        arrays = self._load(schema.arrays.c.id == _START)
        return Fit.from_arrays(arrays) if arrays else None

    def load_passing(self, key: str) -> Arrays | None:
        """The one state that holds only for a while, if it was saved under this `key`."""
        return self._load(schema.arrays.c.id == _PASSING, schema.arrays.c.written_by == key)

    def save_passing(self, arrays: Arrays, key: str) -> None:
        if self.may_write:
            self.replace(_PASSING, arrays, key)

    def replace(self, place: int, arrays: Arrays, label: str) -> None:
        """Store the one set of arrays that a place such as `SERVED` holds."""
        self.delete(schema.arrays, np.array([place]))
        self._save(place, f"place {place}", arrays, label)

    def labels(self) -> dict[int, str]:
        """Of what the service's places hold."""
        statement = f"SELECT id, written_by FROM {schema.arrays.name} WHERE id IN (?)"
        return {row.id: row.written_by for row in self.query_each(statement, (SERVED, HEADROOM))}

    def held_in(self, place: int) -> Arrays | None:
        return self._load(schema.arrays.c.id == place)

    def save_start(self, arrays: Arrays) -> None:
        self._save(_START, "start", arrays, "")

    def load_state(self, version: str) -> Arrays | None:
        """The principal's latest."""
        columns = schema.arrays.c
        return self._load(columns.id > _START, columns.written_by == version)

    def save_state(self, rank: int, arrays: Arrays, version: str) -> None:
        """It replaces those of the same `rank` or later."""
        if not self.may_write:
            self.unsaved[rank] = arrays, version
            return
        self.drop_states(rank)
        self._save(_FIRST_STATE + rank, f"knowledge {rank}", arrays, version)

    def drop_states(self, rank: int = 0, keeping: Collection[int] = ()) -> None:
        """Those of this `rank` or later, and the passing one."""
        key = schema.arrays.c.id
        kept = [_FIRST_STATE + each for each in keeping]
        self.connection.execute(
            schema.arrays.delete().where((key >= _FIRST_STATE + rank) | (key == _PASSING), key.not_in(kept))
        )

    def _load(self, *conditions: sa.ColumnElement[bool]) -> Arrays | None:
        columns = schema.arrays.c
        latest = sa.select(sa.func.max(columns.id)).where(*conditions).scalar_subquery()
        content = self.connection.scalar(sa.select(columns.content).where(columns.id == latest))
        if content is None:
            return None
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            return dict(arrays)

    def _save(self, key: int, name: str, arrays: Arrays, version: str) -> None:
        content = io.BytesIO()
        np.savez(content, allow_pickle=False, **arrays)
        row = {"id": key, "name": name, "written_by": version, "content": content.getvalue()}
        self.connection.execute(schema.arrays.insert(), row)
