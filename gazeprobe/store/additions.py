"""Adds to a finished results file: a probe's arrays, or an analysis's tables. It copies, adds, and renames."""

import glob
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

from gazeprobe.files import alone, replacing
from gazeprobe.store.fingerprint import digest
from gazeprobe.store.output import writing
from gazeprobe.store.reading import open_file, read_column
from gazeprobe.store.shards import Shards

_WAIT_SECONDS = 120


@contextmanager
def _editing(path: Path) -> Iterator[h5py.File]:
    path = path.resolve()
    with alone(path.with_name(f"{path.name}.edit"), wait=_WAIT_SECONDS):
        for left in path.parent.glob(f".{glob.escape(path.name)}.*.editing"):  # by a run that was killed
            left.unlink(missing_ok=True)
        with replacing(path, path.with_name(f".{path.name}.{os.getpid()}.editing")) as scratch:
            shutil.copy(path, scratch)
            with writing(scratch, "r+") as file:
                yield file


def add_probe(path: Path, name: str, shards: Shards) -> None:
    """Merge the shards' extra arrays into the group ``probes/<name>``."""
    with _editing(path) as file:
        if name not in file.require_group("probes"):
            windows = len(file["windows/weight"])

            def create(array: str, shape: tuple[int, ...], dtype: np.dtype) -> h5py.Dataset:
                dataset = file.create_dataset(f"probes/{name}/{array}", (windows, *shape), dtype)
                dataset.attrs["axes"] = {0: "window", 1: "window, class"}.get(len(shape), "window, time, row, column")
                return dataset

            shards.merge("extras", create)


def add_tables(
    path: Path, analysis: str, settings: Mapping[str, Any], tables: Mapping[str, pd.DataFrame], about: Mapping[str, Any]
) -> None:
    """Store an analysis's tables, a dataset for each column, unless those of the same settings are there."""
    name = f"analyses/{analysis}-{digest(settings)[:8]}"
    with open_file(path) as file:
        if name in file:
            return
    with _editing(path) as file:
        if name not in file:
            group = file.create_group(name)
            group.attrs.update(
                settings=json.dumps(settings), **{key: json.dumps(value) for key, value in about.items()}
            )
            for title, table in tables.items():
                columns = group.create_group(title, track_order=True)
                for column, values in table.items():
                    numeric = pd.api.types.is_numeric_dtype(values)
                    columns[column] = values.to_numpy() if numeric else np.array(values.fillna(""), h5py.string_dtype())


def read_tables(file: h5py.File) -> dict[str, pd.DataFrame]:
    """Every stored table, by ``<analysis>-<key>/<table>``, with settings and summary in its ``attrs``."""
    tables = {}
    for name, group in file.get("analyses", {}).items():
        for title, columns in group.items():
            table = tables[f"{name}/{title}"] = pd.DataFrame(
                {key: read_column(column) for key, column in columns.items()}
            )
            table.attrs = {key: json.loads(value) for key, value in group.attrs.items()}
    return tables
