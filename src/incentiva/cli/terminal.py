"""Tables and progress bars."""

import contextlib
from collections.abc import Callable, Iterator, Sequence

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table

from incentiva.cli.text import printable


def print_table(
    title: str, headers: Sequence[str], rows: Sequence[Sequence[str]], text_columns: int = 1
) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for index, header in enumerate(headers):
        table.add_column(printable(header), justify="left" if index < text_columns else "right")
    for row in rows:
        table.add_row(*map(printable, row))
    # Wide enough that no figure is ever cut short.
    console = Console(markup=False, emoji=False, highlight=False, width=1000)
    if title:
        console.print(printable(title) + "\n", style="bold")
    console.print(table)


@contextlib.contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None]]:
    """A bar on standard error, which also says when the wait is for the compiler."""
    from incentiva.compilation import on_compile

    console = Console(stderr=True)
    columns = TextColumn("Runs"), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    announced = False

    def announce() -> None:
        nonlocal announced
        if not announced:
            announced = True
            console.print(
                "Compiling. Built-in code is kept, so the next run starts at once.", highlight=False
            )

    with Progress(*columns, console=console, refresh_per_second=4) as bar, on_compile(announce):
        task = bar.add_task("runs", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
