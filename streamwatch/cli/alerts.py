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
    node: Annotated[str | None, typer.Option(metavar="NAME")] = None,
    state: State | None = None,
    limit: options.Limit = 100,
    as_json: options.AsJson = False,
    config: options.ConfigFile = None,
) -> None:
    """List the stored alerts, newest first."""
    from streamwatch.sinks.messages import alert_fields
    from streamwatch.store import alerts, people

    with options.store(config).reading() as connection:
        person_id = None if person is None else people.require(connection, person).id
        found = alerts.summaries(
            connection, alerts.Filter(person_id=person_id, source=camera, node=node, state=state), limit
        )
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
            a.node,
            a.state,
            f"{a.best.score:.1f}",
            f"{a.best.eye_distance:.0f} px",
        )
        for a in found
    )
    print_table(("Id", "Seen", "Possibly", "Camera", "Node", "State", "Score", "Eye distance"), rows)


def show(
    alert_id: Annotated[str, typer.Argument(metavar="ID")],
    picture: Annotated[Path | None, typer.Option(metavar="FILE.jpg", help="Save the pictures side by side.")] = None,
    config: options.ConfigFile = None,
) -> None:
    """Show one alert."""
    from streamwatch.files import save_picture
    from streamwatch.sinks.messages import alert_fields, alert_picture
    from streamwatch.store import alerts, deliveries

    with options.store(config).reading() as connection:
        summary = alerts.require(connection, alert_id)
        delivered = deliveries.of(connection, [summary.id])[summary.id]
        if picture:
            save_picture(picture, alert_picture(connection, summary))
    for key, value in alert_fields(summary, options.settings(config).web.page).items():
        say(f"{key}: {'-' if value in (None, '') else value}")
    for each in delivered:
        say(f"delivery: {each.sink or 'no sink'}: {each.outcome}" + (f", {each.detail}" if each.detail else ""))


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


def pause(
    person: Annotated[str | None, typer.Option(metavar="NAME")] = None,
    list_name: Annotated[str | None, typer.Option("--list", metavar="LIST")] = None,
    camera: Annotated[str | None, typer.Option(metavar="NAME")] = None,
    node: Annotated[str | None, typer.Option(metavar="NAME", help="Only that node's camera of the name.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Such as 2027-03-01T14:00.")] = None,
    minutes: Annotated[int | None, typer.Option(min=1, max=10**6, metavar="N", help="In place of --until.")] = None,
    config: options.ConfigFile = None,
) -> None:
    """Keep the alerts of one person, list or camera from the sinks for a time. They are still stored."""
    from streamwatch.store import pauses, people

    with options.store(config).writing() as connection:
        person_id = None if person is None else people.require(connection, person).id
        subject = pauses.Subject(person_id, list_name, camera, node)
        begun = pauses.begin(connection, subject, pauses.ending(until, minutes), options.actor())
    say(f"Paused {begun.title} until {times.local(begun.until)}. `streamwatch alerts resume {begun.id}` ends that.")


def pauses(as_json: options.AsJson = False, config: options.ConfigFile = None) -> None:
    """List the pauses that are in force."""
    from streamwatch.store.pauses import current

    with options.store(config).reading() as connection:
        found = current(connection)
    if as_json:
        for each in found:
            print(json.dumps(each.fields()))
        return
    print_table(("Id", "Paused", "Until", "By"), ((p.id, p.title, times.local(p.until), p.actor) for p in found))


def resume(
    pause_id: Annotated[int, typer.Argument(metavar="ID", help="From `alerts pauses`.")],
    config: options.ConfigFile = None,
) -> None:
    """End a pause early."""
    from streamwatch.store.pauses import end

    with options.store(config).writing() as connection:
        say(f"Resumed {end(connection, pause_id, options.actor()).title}.")


COMMANDS = (list_, show, confirm, reject, reopen, pause, pauses, resume)
