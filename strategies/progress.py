"""A progress bar, shown only on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, TextColumn

STAGES = ("first replies", "later replies", "endless replies", "combinations")


@contextmanager
def progress(title: str) -> Iterator[Callable[[int, str], None]]:
    """Yields a function that takes the index of the stage and a status."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda stage, status: None
        return
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TextColumn("{task.fields[status]}")
    console = Console(file=sys.stderr)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False, redirect_stderr=False) as bar:
        task = bar.add_task(title, total=len(STAGES), status="")
        yield lambda stage, status: bar.update(task, completed=stage, status=f"{STAGES[stage]}: {status}")
