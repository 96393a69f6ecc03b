"""The ``gazeprobe`` command: thin wrappers over ``gazeprobe.pipeline``, which they import only when they run."""

from gazeprobe.cli.commands import main

__all__ = ["main"]
