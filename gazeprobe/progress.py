"""Messages and progress, on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from datetime import timedelta
from typing import TYPE_CHECKING

from gazeprobe import ranks

if TYPE_CHECKING:
    from rich.progress import Progress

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
    live = _speaks() and (sys.stderr.isatty() or "ipykernel" in sys.modules)
    bar = _bar(task, total) if live else None
    began = logged = time.monotonic()
    done = 0

    def advance(amount: int) -> None:
        nonlocal done, logged
        done += amount
        if bar:
            bar.update(bar.task_ids[0], completed=done)
        elif 0 < done < total and (now := time.monotonic()) - logged > _LOG_SECONDS:
            logged = now
            say(f"{task}: {done:,}/{total:,}, {timedelta(seconds=round((now - began) * (total - done) / done))} left")

    with bar or nullcontext():
        yield advance


def _bar(task: str, total: int) -> "Progress":
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn(task, markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        "left",
    )
    bar = progress.Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False, refresh_per_second=4
    )
    bar.add_task(task, total=total)
    return bar
