"""The group that holds the commands. Standard output holds the result alone."""

from typing import Any

import click

import gazeprobe
from gazeprobe import ranks
from gazeprobe.cli.process import tune_process
from gazeprobe.errors import GazeprobeError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (GazeprobeError, OSError) as error:
            if ctx.params["traceback"] or isinstance(error, BrokenPipeError):
                raise
            raise click.ClickException(str(error)) from error


def show(text: object, *, nl: bool = True) -> None:
    """Print a result: once, however many ranks made it."""
    if not ranks.own():
        click.echo(text, nl=nl)


def given(values: dict[str, Any]) -> dict[str, Any]:
    """The options that the user gave."""
    return {name: value for name, value in values.items() if value is not None}


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(gazeprobe.__version__, prog_name="gazeprobe")
@click.option("--quiet", "-q", is_flag=True, help="Show no progress or messages.")
@click.option("--traceback", is_flag=True, help="Show where an error arose, such as in your model's code.")
@click.pass_context
def main(context: click.Context, quiet: bool, traceback: bool) -> None:
    """Does a video action model look where people look? Start with `gazeprobe demo`."""
    tune_process()
    if quiet:
        context.with_resource(gazeprobe.quiet())
