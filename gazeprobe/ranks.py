"""The processes that ``torchrun`` starts to share one job. Without it, there is one, and all of this does nothing."""

import atexit
import os
import sys
from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar

from gazeprobe.errors import GazeprobeError

Value = TypeVar("Value")
# Ranks wait for the slowest, which may take hours. One that dies is noticed at once, by its closed connection.
_PATIENCE = timedelta(days=7)
_joined = False


def count() -> int:
    """How many processes share the job. A program that has made its own process group keeps it to itself."""
    distributed = sys.modules.get("torch.distributed")
    theirs = not _joined and distributed and distributed.is_available() and distributed.is_initialized()
    launched = {"RANK", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT"} <= os.environ.keys()
    return int(os.environ["WORLD_SIZE"]) if launched and not theirs else 1


def own() -> int:
    """This process's rank. Rank 0 leads: it alone writes results and speaks."""
    return int(os.environ["RANK"]) if count() > 1 else 0


def local() -> int:
    """This process's rank on its machine, which is the number of its GPU."""
    return int(os.environ.get("LOCAL_RANK", 0)) if count() > 1 else 0


def on_this_machine() -> int:
    """How many ranks share this machine's cores."""
    return int(os.environ.get("LOCAL_WORLD_SIZE", 1)) if count() > 1 else 1


def gather(value: Value) -> list[Value]:
    """Every rank's value, once all have given theirs."""
    global _joined
    if count() == 1:
        return [value]
    from torch import distributed

    values: list[Any] = [None] * count()
    try:
        if not _joined:
            _joined = True
            distributed.init_process_group("gloo", timeout=_PATIENCE)
            atexit.register(distributed.destroy_process_group)
        distributed.all_gather_object(values, value)
    except RuntimeError as error:
        raise GazeprobeError("Another rank has stopped. Run the command again: finished work is kept.") from error
    return values


def from_leader(work: Callable[[], Value]) -> Value:
    """Do ``work`` on rank 0 alone, and give every rank its result or its error."""
    if count() == 1:
        return work()
    result: Any = None
    try:
        result = None if own() else work()
    except GazeprobeError as error:
        result = error
    if isinstance(result := gather(result)[0], GazeprobeError):
        raise result
    return result


def require_same(value: object, what: str) -> None:
    """Refuse ranks that were given different work."""
    if any(other != value for other in gather(value)):
        raise GazeprobeError(f"The ranks do not have the same {what}. Start all alike, on one shared file system.")
