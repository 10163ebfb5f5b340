"""Puts the commands together."""

from typing import Annotated

import typer

from streamwatch.cli import evaluate, fitting, networks, replay


def group(description: str) -> typer.Typer:
    return typer.Typer(
        help=description,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("streamwatch", version("streamwatch"))
        raise typer.Exit


app = group("Finds enrolled people in surveillance video when their faces are small.")


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


for command in replay.demo, replay.replay, fitting.train, fitting.calibrate, evaluate.evaluate:
    app.command()(command)


for name, description, commands in (("networks", "Train the bundled networks.", networks.COMMANDS),):
    subcommands = group(description)
    for subcommand in commands:
        subcommands.command(subcommand.__name__.rstrip("_"))(subcommand)
    app.add_typer(subcommands, name=name)
