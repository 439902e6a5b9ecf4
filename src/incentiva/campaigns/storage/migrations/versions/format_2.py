"""From format 1 to format 2. It only adds, so every row and amount stays as it was."""

import functools
import json

import polars as pl
import sqlalchemy as sa
from alembic import op

from incentiva.campaigns.identity import batch_key, person_keys

revision = "2"
down_revision = None

_ROWS_AT_ONCE = 100_000
_Whole = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    settings = json.loads(
        op.get_bind().exec_driver_sql("SELECT settings FROM incentiva_campaign").scalar_one()
    )
    # Format 1 had one salt for all offer ids. Its batches keep it, so that their ids stay valid.
    op.add_column("incentiva_batches", sa.Column("salt", _Whole, nullable=False, server_default="0"))
    op.execute(sa.text("UPDATE incentiva_batches SET salt = :salt").bindparams(salt=settings.pop("salt")))
    op.add_column("incentiva_cohorts", sa.Column("offers_seen", _Whole, nullable=False, server_default="0"))
    op.create_index("ix_incentiva_cohorts_rank", "incentiva_cohorts", ["rank"])
    _create("legends", sa.Column("content", sa.Text, nullable=False))
    _add_finance()
    _add_experiment()
    _add_service()
    _add_batch_keys()
    _add_person_keys(is_indexed=settings["person_cap"] is not None)
    if settings["principal"]["type"] == "population":
        # Its other settings were accepted, and had no effect.
        settings["principal"] = {
            key: value for key, value in settings["principal"].items() if key in ("type", "noise")
        }
    op.execute(
        sa.text("UPDATE incentiva_campaign SET settings = :text").bindparams(text=json.dumps(settings))
    )


def _create(name: str, *columns: sa.Column) -> None:
    op.create_table(
        f"incentiva_{name}", sa.Column("id", _Whole, primary_key=True, autoincrement=False), *columns
    )


def _whole(name: str, index: bool = False) -> sa.Column:
    return sa.Column(name, _Whole, nullable=False, index=index)


def _text(name: str, unique: bool = False) -> sa.Column:
    return sa.Column(name, sa.Text, nullable=False, unique=unique)


def _add_finance() -> None:
    for name in ("claimed", "contact_costs", "expired", "payouts", "paid_out"):
        op.add_column("incentiva_campaign", sa.Column(name, _Whole, nullable=False, server_default="0"))
    op.add_column("incentiva_campaign", sa.Column("state", sa.Text, nullable=False, server_default="running"))
    op.add_column("incentiva_offers", sa.Column("base", sa.Double))
    op.add_column("incentiva_outcomes", sa.Column("happened", sa.Text))
    _create("claims", _whole("amount"))
    _create(
        "payouts",
        _text("time"),
        _whole("amount"),
        _whole("outcomes_seen"),
        sa.Column("is_delivered", sa.Boolean, nullable=False),
    )
    _create(
        "payout_lines",
        _whole("payout", index=True),
        _whole("offer", index=True),
        _whole("amount"),
        _whole("reference"),
    )
    _create("events", _text("time"), _text("event"), sa.Column("detail", sa.Text))


def _add_experiment() -> None:
    op.add_column(
        "incentiva_batches", sa.Column("controls_last", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.add_column("incentiva_offers", sa.Column("withheld", sa.Text))
    op.add_column("incentiva_offers", sa.Column("probability", sa.Double))
    op.add_column("incentiva_offers", sa.Column("reason", sa.Integer))
    op.add_column("incentiva_batches", sa.Column("model", sa.Text))
    op.add_column("incentiva_batches", sa.Column("learned", _Whole))


def _add_service() -> None:
    for table, name in (("campaign", "rebuilds"), ("campaign", "revocations"), ("batches", "span")):
        op.add_column(f"incentiva_{table}", sa.Column(name, _Whole, nullable=False, server_default="0"))
    op.add_column(
        "incentiva_batches", sa.Column("is_served", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.add_column("incentiva_offers", sa.Column("delay", sa.Integer))
    op.add_column("incentiva_events", sa.Column("who", sa.Text))
    _create("requests", _whole("fingerprint"), _whole("offer"))
    digest = functools.partial(_text, "digest", unique=True)
    _create("tokens", _text("name"), _text("role"), digest(), _text("time"), sa.Column("revoked", sa.Text))
    _create("sessions", digest(), _text("token_digest"), _text("expires"))


def _add_batch_keys() -> None:
    connection = op.get_bind()
    op.add_column("incentiva_batches", sa.Column("name_key", sa.Text, nullable=False, server_default=""))
    batches = connection.exec_driver_sql("SELECT id, name FROM incentiva_batches").all()
    if batches:
        connection.execute(
            sa.text("UPDATE incentiva_batches SET name_key = :key WHERE id = :id"),
            [{"id": number, "key": batch_key(name)} for number, name in batches],
        )
    op.create_index("ix_incentiva_batches_name_key", "incentiva_batches", ["name_key"])


def _add_person_keys(is_indexed: bool) -> None:
    connection = op.get_bind()
    op.execute("DROP INDEX IF EXISTS ix_incentiva_offers_person")
    op.add_column("incentiva_offers", sa.Column("person_key", sa.Text, nullable=False, server_default=""))
    count = connection.exec_driver_sql("SELECT offers FROM incentiva_campaign").scalar_one()
    read = sa.text("SELECT id, person FROM incentiva_offers WHERE id > :first AND id <= :last")
    for first in range(0, count, _ROWS_AT_ONCE):
        numbers, people = zip(*connection.execute(read, {"first": first, "last": first + _ROWS_AT_ONCE}))
        connection.execute(
            sa.text("UPDATE incentiva_offers SET person_key = :key WHERE id = :id"),
            pl.DataFrame({"id": numbers, "key": person_keys(pl.Series(people))}).to_dicts(),
        )
    if is_indexed:
        op.create_index("ix_incentiva_offers_person_key", "incentiva_offers", ["person_key"])
