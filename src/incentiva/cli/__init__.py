"""The `incentiva` command: arguments in, text out. Each command imports what it needs when it runs."""

import argparse
import io
import os
import sys
from collections.abc import Sequence

from incentiva import __version__
from incentiva.cli import campaign, fit, studies
from incentiva.errors import IncentivaError, describe_failure


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="incentiva",
        description="Learn what to pay, on which option, so that someone else chooses what is good for you.",
    )
    parser.add_argument("--version", action="version", version=f"incentiva {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    studies.add_commands(commands)
    fit.add_commands(commands)
    campaign.add_commands(commands)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A console without ± or a name's accents should not lose the results over it.
        sys.stdout.reconfigure(errors="replace")
    options = parser.parse_args(arguments)
    try:
        options.handle(options)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Exception as error:
        if os.environ.get("INCENTIVA_TRACEBACK"):
            raise
        print(
            f"error: {error if isinstance(error, IncentivaError) else describe_failure(error)}",
            file=sys.stderr,
        )
        return 1
    return 0
