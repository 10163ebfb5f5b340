"""`store`."""

from pathlib import Path
from typing import Annotated

import typer

from streamwatch.cli import options
from streamwatch.cli.terminal import say
from streamwatch.errors import InputError, StoreError


def backup(file: Annotated[Path, typer.Argument(help="The file to write.")], config: options.ConfigFile = None) -> None:
    """Copy the whole store to one file, also while the service runs."""
    from streamwatch.store.backup import back_up

    back_up(options.store(config), file, options.actor())
    say(f"Wrote {file}. It holds faces and names, and an erasure will not reach it.")


def restore(
    file: Annotated[Path, typer.Argument(help="From `store backup`.")], config: options.ConfigFile = None
) -> None:
    """Fill an empty store from a back-up."""
    from streamwatch.store import backup
    from streamwatch.store.database import Store

    settings = options.settings(config)
    backup.restore(store := Store.of(settings), file, settings.state_dir, options.actor())
    say(f"Restored {file} into {store.backend.name}.")


def scrub(config: options.ConfigFile = None) -> None:
    """Finish an erasure that something was in the way of."""
    from streamwatch.store import scrubbing

    if obstacle := scrubbing.finish(options.store(config)):
        raise StoreError(f"What was erased may still be on the disk: {obstacle}.")
    say("Nothing that was erased is left in the store's files.")


def forget_node(
    name: Annotated[str, typer.Argument(help="As the page shows it.")], config: options.ConfigFile = None
) -> None:
    """Stop listing a node that is gone for good. Its alerts stay."""
    from streamwatch.store import nodes

    with options.store(config).writing() as connection:
        if not nodes.forget(connection, name):
            raise InputError(f'no node is called "{name}"')
    say(f"Forgot {name}.")


COMMANDS = (backup, restore, scrub, forget_node)
