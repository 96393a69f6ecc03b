"""Paths as a manifest writes them, also one that was made on Windows and has moved."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import takewhile
from pathlib import Path, PureWindowsPath


def locate(folder: Path, cells: Iterable[str]) -> dict[str, Path]:
    """The file that each cell names, from the manifest's ``folder``. One that is not found keeps its own path."""
    written = {cell: PureWindowsPath(cell) for cell in cells}
    found = {cell: folder / Path(cell.replace("\\", "/")).expanduser() for cell in written}
    moved = {cell: path.parts for cell, path in written.items() if path.drive and not found[cell].exists()}

    @lru_cache(maxsize=256)
    def listed(parent: Path) -> dict[str, list[Path]]:
        names: dict[str, list[Path]] = {}
        for path in parent.glob("*"):
            names.setdefault(path.name.casefold(), []).append(path)
        return names

    def any_case(path: Path) -> Path:
        """Windows finds a file whatever its letter case."""
        if path.exists() or path == path.parent:
            return path
        parent = any_case(path.parent)
        alike = listed(parent).get(path.name.casefold(), [])
        return alike[0] if len(alike) == 1 else parent / path.name

    if moved:
        # One start, shared by all, stands for the manifest's folder, so that no two files can be taken for each other.
        levels = zip(*(parts[:-1] for parts in moved.values()), strict=False)
        shared = len(list(takewhile(lambda names: len({name.casefold() for name in names}) == 1, levels)))
        rooted = [
            {cell: any_case(folder.joinpath(*parts[skip:])) for cell, parts in moved.items()}
            for skip in range(1, shared + 1)
        ]
        found |= max(rooted, key=lambda paths: sum(path.exists() for path in paths.values()), default={})
    return {cell: any_case(path).resolve() for cell, path in found.items()}
