"""`incentiva demo`."""

import argparse
import sys

from incentiva.cli.text import say


def add_commands(commands: argparse._SubParsersAction) -> None:
    text = "try the dashboard on a made-up campaign, with made-up customers who keep coming"
    parser = commands.add_parser("demo", help=text, description=text)
    parser.add_argument("--port", type=int, default=0, help="on this machine only (default: a free one)")
    parser.set_defaults(handle=_demo)


def _demo(options: argparse.Namespace) -> None:
    from incentiva.service import require_extra

    require_extra()
    from incentiva.service.demo import run_demo

    def tell(text: str) -> None:
        say(text)
        sys.stdout.flush()

    run_demo(options.port, tell)
