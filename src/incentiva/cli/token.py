"""`incentiva token`."""

from __future__ import annotations

import argparse
import contextlib
import json
from collections.abc import Callable
from typing import TYPE_CHECKING

from incentiva.cli.serve import add_database_option
from incentiva.cli.text import say, warn

if TYPE_CHECKING:
    from incentiva.campaigns.storage.ledger import Ledger


def add_commands(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("token", help="say who may use a campaign's service")
    steps = parser.add_subparsers(title="steps", metavar="STEP", required=True)

    def step(name: str, text: str, handle: Callable[[argparse.Namespace], None]) -> argparse.ArgumentParser:
        parser = steps.add_parser(name, help=text, description=text)
        add_database_option(parser)
        parser.add_argument("--wait", type=float, metavar="SECONDS", help="as for `campaign` (default: 120)")
        parser.set_defaults(handle=handle)
        return parser

    create = step("create", "make a token, and print it this once", _create)
    create.add_argument("name", help="whose it is, such as shop or ann; it is logged with their changes")
    create.add_argument(
        "--role",
        required=True,
        help="checkout: offers and outcomes; viewer: reads everything; operator: does everything",
    )
    step("list", "show the tokens' names and roles", _list).add_argument("--json", action="store_true")
    step("revoke", "refuse a token from now on", _revoke).add_argument("name", help="its name, or the token")


def _ledger(options: argparse.Namespace, *, writes: bool) -> contextlib.AbstractContextManager[Ledger]:
    from incentiva.api.campaign import Campaign
    from incentiva.campaigns.storage.database import WAIT_SECONDS, Access, Database
    from incentiva.campaigns.storage.ledger import opened

    db, wait = options.db, WAIT_SECONDS if options.wait is None else options.wait
    Campaign(db, wait=wait)  # It upgrades an older database.
    return opened(Database(db, wait, warn), Access.WRITE if writes else Access.READ)


def _create(options: argparse.Namespace) -> None:
    from incentiva.campaigns.tokens import create_token

    with _ledger(options, writes=True) as ledger:
        secret = create_token(ledger, options.name, options.role)
    say(secret)
    warn("Keep this token safe. Only its hash is stored, so it cannot be shown again.")


def _list(options: argparse.Namespace) -> None:
    from incentiva.campaigns.tokens import all_tokens
    from incentiva.cli.terminal import print_table

    with _ledger(options, writes=False) as ledger:
        rows = [(token.name, token.role, token.time, token.revoked) for token in all_tokens(ledger)]
    headers = ["name", "role", "created", "revoked"]
    if options.json:
        say(json.dumps([dict(zip(headers, row)) for row in rows]))
    elif rows:
        cells = [[cell or "" for cell in row] for row in rows]
        print_table("", [header.title() for header in headers], cells, text_columns=len(headers))
    else:
        say("There are no tokens yet: make one with `incentiva token create NAME --role ROLE`.")


def _revoke(options: argparse.Namespace) -> None:
    from incentiva.campaigns.tokens import revoke_token

    with _ledger(options, writes=True) as ledger:
        token = revoke_token(ledger, options.name)
    say(f"Revoked the token {token.name} ({token.role}).")
