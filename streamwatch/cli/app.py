"""Puts the commands together."""

from collections.abc import Callable, Sequence
from typing import Annotated

import typer

from streamwatch.cli import (
    alerts,
    demo,
    evaluate,
    networks,
    people,
    ptz,
    replay,
    service,
    setup,
    sinks,
    store,
    training,
    users,
)


def _group(description: str, commands: Sequence[Callable[..., None]]) -> typer.Typer:
    group = typer.Typer(
        help=description,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    for command in commands:
        group.command(command.__name__.rstrip("_").replace("_", "-"))(command)
    return group


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("streamwatch", version("streamwatch"))
        raise typer.Exit


Version = Annotated[bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")]

app = _group(
    "Finds enrolled people in surveillance video when their faces are small.",
    (
        *(demo.demo, replay.replay, people.enroll),
        *(setup.init, service.run, service.worker, service.matcher, service.doctor),
        *(training.train, training.calibrate, evaluate.evaluate),
    ),
)
app.add_typer(_group("Look after the watchlist.", people.COMMANDS), name="people")
app.add_typer(_group("List, review and deliver alerts.", (*alerts.COMMANDS, *sinks.COMMANDS)), name="alerts")
app.add_typer(_group("Say who may use the page and the API.", users.COMMANDS), name="users")
app.add_typer(_group("Back up, restore and scrub the store.", store.COMMANDS), name="store")
app.add_typer(_group("Set up a master camera and its PTZ slave.", ptz.COMMANDS), name="ptz")
app.add_typer(_group("Make keys for workers and matchers on different machines.", service.KEY_COMMANDS), name="keys")
app.add_typer(_group("Train the bundled networks.", networks.COMMANDS), name="networks")


@app.callback()
def _options(_: Version = False) -> None:
    pass
