"""Upgrade a database from an older format, with Alembic.

A revision in `versions/` is named after the format version that it leads to. The campaign's own
`format_version` says where a database stands, so Alembic needs no table of its own.
"""

from pathlib import Path

import sqlalchemy as sa

from incentiva.campaigns.storage import schema
from incentiva.campaigns.storage.database import Access, Database
from incentiva.core.errors import IncentivaError


def stored_version(connection: sa.Connection, database: Database) -> int:
    if not sa.inspect(connection).has_table(schema.campaign.name):
        raise database.missing()
    # Read alone, because another format has other columns.
    version = connection.scalar(sa.select(schema.campaign.c.format_version))
    if version is None or version < 1:
        raise IncentivaError(f"{database.name} is damaged: it has no format version")
    if version > schema.FORMAT_VERSION:
        raise IncentivaError(
            f"{database.name} has format version {version}, from a newer Incentiva; this one reads up to "
            f"version {schema.FORMAT_VERSION}. Upgrade Incentiva"
        )
    return version


def upgrade(database: Database) -> bool:
    """All steps are one transaction. Returns False if another process got there first."""
    from alembic.operations import Operations
    from alembic.runtime.migration import MigrationContext
    from alembic.script import ScriptDirectory

    revisions = ScriptDirectory(str(Path(__file__).parent)).walk_revisions()
    with database.transaction(Access.UPGRADE) as connection:
        version = stored_version(connection, database)
        with Operations.context(MigrationContext.configure(connection)):
            for step in reversed([step for step in revisions if int(step.revision) > version]):
                step.module.upgrade()
        connection.execute(schema.campaign.update().values(format_version=schema.FORMAT_VERSION))
    return version < schema.FORMAT_VERSION
