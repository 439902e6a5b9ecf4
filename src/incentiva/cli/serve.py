"""`incentiva serve`."""

import argparse

from incentiva.cli.text import warn


def add_commands(commands: argparse._SubParsersAction) -> None:
    text = "serve a campaign's offers and its dashboard over HTTP"
    parser = commands.add_parser("serve", help=text, description=text)
    add_database_option(parser)
    parser.add_argument(
        "--host", default="127.0.0.1", help="where to listen (default: %(default)s, for this machine only)"
    )
    parser.add_argument("--port", type=int, default=8000, help="0 takes a free one (default: %(default)s)")
    parser.add_argument("--workers", type=int, default=1, help="how many processes answer (default: 1)")
    parser.set_defaults(handle=_serve)


def add_database_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--db", help="a file or a PostgreSQL URL (default: $INCENTIVA_DB, or campaign.db)")


def _serve(options: argparse.Namespace) -> None:
    from incentiva.service import require_extra

    require_extra()
    from incentiva.service.server import serve

    serve(
        options.db,
        options.host,
        options.port,
        options.workers,
        on_ready=lambda url: warn(f"Serving on {url}"),
    )
