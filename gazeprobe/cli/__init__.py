"""The ``gazeprobe`` command: thin wrappers over ``gazeprobe.pipeline``, which they import only when they run."""

from gazeprobe.cli import analyses, commands
from gazeprobe.cli.group import main

__all__ = ["analyses", "commands", "main"]
