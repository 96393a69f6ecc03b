"""The one error that users' mistakes raise, and helpers that word it."""

from collections.abc import Collection, Iterable


class GazeprobeError(Exception):
    """Bad input or a refused request. The message names the file, the cause and the remedy."""


def require_choice(name: str, value: object, allowed: Collection[str]) -> None:
    """Refuse a value that is not one of ``allowed``."""
    if value not in allowed:
        raise GazeprobeError(f"{name} must be one of {', '.join(allowed)}; got {value!r}.")


def require_count(name: str, value: object, low: int = 1, high: int = 1_000_000) -> None:
    """Refuse anything but a whole number from ``low`` to ``high``."""
    if isinstance(value, bool) or not isinstance(value, int) or not low <= value <= high:
        raise GazeprobeError(f"{name} must be a whole number from {low:,} to {high:,}; got {value!r}.")


def some(items: Iterable[object], most: int = 5) -> str:
    """Quote the first few items and count the rest."""
    quoted = [repr(str(item)) for item in items]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def counted(number: int, noun: str) -> str:
    """``1 clip``, ``2,022 clips``."""
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"
