"""`explain`."""

import argparse
from collections.abc import Callable


def add_steps(step: Callable[[str, str], argparse.ArgumentParser]) -> None:
    pass
