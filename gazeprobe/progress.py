"""Messages and progress, on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta

from rich import progress
from rich.console import Console

from gazeprobe import ranks

_QUIET = ContextVar("quiet", default=False)
_LOG_SECONDS = 10


@contextmanager
def quiet() -> Iterator[None]:
    """Show no messages or progress inside this block."""
    token = _QUIET.set(True)
    try:
        yield
    finally:
        _QUIET.reset(token)


def _speaks() -> bool:
    return not _QUIET.get() and not ranks.own()


def say(message: str) -> None:
    """Tell the user one thing."""
    if _speaks():
        print(message, file=sys.stderr, flush=True)


@contextmanager
def working(task: str, total: int) -> Iterator[Callable[[int], None]]:
    """Show progress and time left: a bar on a terminal or in a notebook, and a line now and then in a log.

    Yields:
        A function to call with the amount of work just finished.
    """
    console = Console(stderr=True)
    live = (console.is_terminal or console.is_jupyter) and _speaks()
    columns = (
        progress.TextColumn(task, markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        "left",
    )
    bar = progress.Progress(*columns, console=console, transient=True, redirect_stdout=False, refresh_per_second=4)
    task_id = bar.add_task(task, total=total)
    began = logged = time.monotonic()
    done = 0

    def advance(amount: int) -> None:
        nonlocal done, logged
        done += amount
        bar.update(task_id, completed=done)
        if not live and 0 < done < total and (now := time.monotonic()) - logged > _LOG_SECONDS:
            logged = now
            say(f"{task}: {done:,}/{total:,}, {timedelta(seconds=round((now - began) * (total - done) / done))} left")

    if live:
        with bar:
            yield advance
    else:
        yield advance
