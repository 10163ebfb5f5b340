"""`users`: who may use the page and the API."""

import sys
from typing import Annotated, Literal

import typer

from streamwatch import times
from streamwatch.cli import options
from streamwatch.cli.terminal import print_table, say, warn

Name = Annotated[str, typer.Argument(help="The login name. Capitals do not matter.")]
Role = Literal["reviewer", "administrator"]


def add(
    name: Name,
    role: Annotated[
        Role, typer.Option(help="Reviewers decide on alerts; administrators also change the watchlist.")
    ] = "reviewer",
    no_password: Annotated[bool, typer.Option("--no-password", help="For a program that only uses tokens.")] = False,
    config: options.ConfigFile = None,
) -> None:
    """Add a user. The password is asked for, or read from standard input."""
    from streamwatch.store import users
    from streamwatch.store.database import Store

    store, password_hash = Store.of(options.settings(config)), None if no_password else users.hashed(_password())
    with store.writing() as connection:
        users.add(connection, name, role, password_hash, options.actor())
    say(f"Added the {role} {users.login_name(name)}.")


def password(name: Name, config: options.ConfigFile = None) -> None:
    """Set a new password, and end the user's sessions."""
    from streamwatch.store import users

    store, password_hash = options.store(config), users.hashed(_password())
    with store.writing() as connection:
        users.change(connection, name, None, password_hash, options.actor())
    say(f"Changed the password of {name}.")


def role(
    name: Name,
    new_role: Annotated[Role, typer.Argument(metavar="reviewer|administrator")],
    config: options.ConfigFile = None,
) -> None:
    """Change a user's role."""
    from streamwatch.store import users

    with options.store(config).writing() as connection:
        users.change(connection, name, new_role, None, options.actor())
    say(f"{name} is now {new_role}.")


def remove(name: Name, config: options.ConfigFile = None) -> None:
    """Remove a user, with their sessions and tokens."""
    from streamwatch.store import users

    with options.store(config).writing() as connection:
        users.remove(connection, name, options.actor())
    say(f"Removed {name}.")


def list_(config: options.ConfigFile = None) -> None:
    """List the users and their tokens."""
    from streamwatch.store import users

    with options.store(config).reading() as connection:
        print_table(("Name", "Role"), users.listed(connection))
        if tokens := users.tokens(connection):
            print()
            rows = (
                (t.id, t.user, t.label, times.local(t.created), times.local(t.expires) if t.expires else "")
                for t in tokens
            )
            print_table(("Token", "User", "Label", "Made", "Expires"), rows)


def token(
    name: Name,
    label: Annotated[str, typer.Option(metavar="TEXT", help="What it is for.")] = "",
    expires: Annotated[str, typer.Option(metavar="DATE", help="Its last day.")] = "never",
    config: options.ConfigFile = None,
) -> None:
    """Print a new API token, which has its user's role."""
    from streamwatch.store import users

    with options.store(config).writing() as connection:
        secret = users.issue(connection, name, "token", times.parse_expiry(expires), options.actor(), label)
    say(secret)
    warn("Keep it now: it cannot be shown again.")


def revoke(
    token_id: Annotated[str, typer.Argument(metavar="TOKEN", help="Its id, from `users list`.")],
    config: options.ConfigFile = None,
) -> None:
    """End a token."""
    from streamwatch.store import users

    with options.store(config).writing() as connection:
        users.revoke(connection, token_id, options.actor())
    say(f"Revoked {token_id}.")


def _password() -> str:
    if sys.stdin.isatty():
        return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
    return sys.stdin.readline().removeprefix("\ufeff").rstrip("\r\n")


COMMANDS = (add, password, role, remove, list_, token, revoke)
