"""Check a campaign's settings, and make its tables."""

from collections.abc import Mapping
from pathlib import Path

import sqlalchemy as sa

from incentiva.campaigns.principal import check_principal
from incentiva.campaigns.settings import FILE_VERSION, CampaignFile, Settings
from incentiva.campaigns.storage import schema
from incentiva.campaigns.storage.database import Access, Database
from incentiva.campaigns.storage.ledger import Ledger
from incentiva.campaigns.terms import now
from incentiva.core.errors import IncentivaError
from incentiva.core.parts import located
from incentiva.fitting.fit import Fit, load_fit
from incentiva.io.files import FilePath, user_path
from incentiva.io.settings_file import read_settings
from incentiva.io.tables import plain


def create_campaign(source: FilePath | Mapping[str, object], database: Database) -> None:
    if isinstance(source, Mapping):
        table, folder, name = source, Path(), "settings"
    else:
        table, folder, name = read_settings(Path(source), FILE_VERSION), user_path(source).parent, str(source)
    with located(name):
        file = CampaignFile.read(table, "campaign")
        settings = file.settings(folder)
        start = None if file.start is None else _start(file.start, folder, settings)
        check_principal(settings, start)
    with database.transaction(Access.CREATE) as connection:
        if sa.inspect(connection).has_table(schema.campaign.name):
            raise IncentivaError(f"{database.name} already holds a campaign, which has been left as it is")
        schema.metadata.create_all(connection, checkfirst=False)
        if settings.remembers_people:
            connection.exec_driver_sql(schema.PERSON_INDEX)
        row = {"id": 1, "budget": file.budget}
        about = {"format_version": schema.FORMAT_VERSION, "settings": settings.to_json()}
        connection.execute(schema.campaign.insert(), row | about)
        connection.execute(schema.budgets.insert(), row | {"time": now()})
        if start:
            Ledger(connection).save_start(start.arrays())


def _start(source: object, folder: Path, settings: Settings) -> Fit:
    start = load_fit(source if isinstance(source, Fit) else folder / user_path(str(source)))
    for key in ("options", "features"):
        ours, theirs = getattr(settings, key), getattr(start, key)
        if list(map(plain, ours)) != list(map(plain, theirs)):
            raise IncentivaError(f"the fit to start from has the {key} {theirs}, but the campaign has {ours}")
    return start
