"""`alerts`."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from streamwatch import times
from streamwatch.cli import options
from streamwatch.cli.terminal import print_table, say

State = Literal["open", "withdrawn", "confirmed", "rejected", "quieted"]
AlertIds = Annotated[list[str], typer.Argument(metavar="ID...", help="The start of an id is enough.")]


def list_(
    person: Annotated[str | None, typer.Option(metavar="NAME")] = None,
    camera: Annotated[str | None, typer.Option(metavar="NAME")] = None,
    state: State | None = None,
    limit: options.Limit = 100,
    as_json: options.AsJson = False,
    config: options.ConfigFile = None,
) -> None:
    """List the stored alerts, newest first."""
    from streamwatch.sinks.messages import alert_fields
    from streamwatch.store import alerts, people

    with options.store(config).reading() as connection:
        name = None if person is None else people.require(connection, person).name
        found = alerts.summaries(connection, alerts.Filter(name, source=camera, state=state), limit)
    if as_json:
        page = options.settings(config).web.page
        for alert in found:
            print(json.dumps(alert_fields(alert, page)))
        return
    rows = (
        (
            a.id[:8],
            times.local(a.best.start),
            a.best.person,
            a.best.source,
            a.state,
            f"{a.best.score:.1f}",
            f"{a.best.eye_distance:.0f} px",
        )
        for a in found
    )
    print_table(("Id", "Seen", "Possibly", "Camera", "State", "Score", "Eye distance"), rows)


def show(
    alert_id: Annotated[str, typer.Argument(metavar="ID")],
    picture: Annotated[Path | None, typer.Option(metavar="FILE.jpg", help="Save the pictures side by side.")] = None,
    config: options.ConfigFile = None,
) -> None:
    """Show one alert."""
    from streamwatch.files import save_picture
    from streamwatch.sinks.messages import alert_fields, alert_picture
    from streamwatch.store import alerts

    with options.store(config).reading() as connection:
        summary = alerts.require(connection, alert_id)
        if picture:
            save_picture(picture, alert_picture(connection, summary))
    for key, value in alert_fields(summary, options.settings(config).web.page).items():
        say(f"{key}: {'-' if value in (None, '') else value}")


def confirm(alert_ids: AlertIds, config: options.ConfigFile = None) -> None:
    """Record that the pictures show the enrolled person."""
    _review(alert_ids, "confirmed", config)


def reject(alert_ids: AlertIds, config: options.ConfigFile = None) -> None:
    """Record that the pictures show someone else."""
    _review(alert_ids, "rejected", config)


def reopen(alert_ids: AlertIds, config: options.ConfigFile = None) -> None:
    """Take a decision back."""
    _review(alert_ids, "open", config)


def _review(alert_ids: list[str], state: Literal["confirmed", "rejected", "open"], config: Path | None) -> None:
    from streamwatch.alerts.reviewing import review
    from streamwatch.alerts.routing import Routing

    routing = Routing.of(options.settings(config))
    with options.store(config).writing() as connection:
        reviewed = [review(connection, routing, alert_id, state, options.actor()) for alert_id in alert_ids]
    for alert in reviewed:
        say(f"{alert.id[:8]} ({alert.best.person}) is {alert.state}.")


COMMANDS = (list_, show, confirm, reject, reopen)
