"""The `incentiva` command: arguments in, text out. Each command imports what it needs when it runs."""

import argparse
import io
import logging
import os
import re
import sys
from collections.abc import Sequence
from typing import NoReturn

from incentiva import __version__
from incentiva.cli import campaign, demo, evaluate, fit, plan, score, serve, studies, token
from incentiva.cli.text import warn
from incentiva.core.errors import IncentivaError, describe_failure


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        # It quotes arguments that it did not expect, and one may be a database's address.
        self.print_usage(sys.stderr)
        warn(f"{self.prog}: error: " + re.sub(r":\S*@", ":***@", message))
        self.exit(2)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage())


def main(arguments: Sequence[str] | None = None) -> int:
    parser: argparse.ArgumentParser = _Parser(
        prog="incentiva",
        description="Learn what to pay, on which option, so that someone else chooses what is good for you.",
    )
    parser.add_argument("--version", action="version", version=f"incentiva {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    studies.add_commands(commands)
    fit.add_commands(commands)
    score.add_commands(commands)
    evaluate.add_commands(commands)
    plan.add_commands(commands)
    campaign.add_commands(commands)
    serve.add_commands(commands)
    token.add_commands(commands)
    demo.add_commands(commands)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A console without ± or a name's accents should not lose the results over it.
        sys.stdout.reconfigure(errors="replace")
    options = parser.parse_args(arguments)
    log, notes = logging.getLogger("incentiva"), _Notes()
    log.addHandler(notes)
    try:
        options.handle(options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Exception as error:
        if os.environ.get("INCENTIVA_TRACEBACK"):
            raise
        warn(f"error: {error if isinstance(error, IncentivaError) else describe_failure(error)}")
        return 1
    finally:
        log.removeHandler(notes)
    return 0
