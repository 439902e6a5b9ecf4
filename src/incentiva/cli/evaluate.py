"""`evaluate`."""

import argparse
from collections.abc import Callable


def add_commands(commands: argparse._SubParsersAction) -> None:
    pass


def add_steps(step: Callable[[str, str], argparse.ArgumentParser]) -> None:
    pass
