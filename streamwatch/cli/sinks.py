"""`alerts test`, `alerts refused` and `alerts resend`."""

import json
from typing import Annotated

import typer

from streamwatch import times
from streamwatch.cli import options
from streamwatch.cli.terminal import counted, print_table, say
from streamwatch.errors import InputError

SinkName = Annotated[str | None, typer.Option("--sink", metavar="NAME", help="Only this sink.")]


def test(sink: SinkName = None, config: options.ConfigFile = None) -> None:
    """Send a marked test alert to each sink, whatever the rules say, and report the answers."""
    from streamwatch.config.sinks import LOG_SINK
    from streamwatch.sinks.configured import open_sinks
    from streamwatch.sinks.failures import SinkError
    from streamwatch.sinks.trial import trial_message

    settings = options.settings(config)
    chosen = [each for each in open_sinks(settings) if each.name != LOG_SINK and sink in (None, each.name)]
    if not chosen:
        raise InputError(
            f'no sink is called "{sink}"'
            if sink
            else "there is no sink to test; add one to the settings that --config names"
        )
    failed = False
    for each in chosen:
        try:
            each.check(trial_message(settings, each.attach_picture))
            say(f"ok   {each.name}: took the test alert")
        except SinkError as error:
            say(f"FIX  {each.name}: {error}")
            failed = True
    if failed:
        raise typer.Exit(1)


def refused(sink: SinkName = None, as_json: options.AsJson = False, config: options.ConfigFile = None) -> None:
    """List the messages that a sink refused, and that are set aside."""
    from streamwatch.store import outbox

    with options.store(config).reading() as connection:
        messages = outbox.set_aside(connection, sink)
    if as_json:
        for each in messages:
            queued = each.queued and times.iso(each.queued)
            print(json.dumps({"sink": each.sink, "alert": each.alert_id, "queued": queued, "reason": each.refused}))
        return
    rows = (
        (m.sink, (m.alert_id or "notice")[:8], times.local(m.queued) if m.queued else "", m.refused) for m in messages
    )
    print_table(("Sink", "Alert", "Queued", "Why"), rows)


def resend(sink: SinkName = None, config: options.ConfigFile = None) -> None:
    """Queue the refused messages again, once the cause is fixed."""
    from streamwatch.store import audit, outbox

    if sink is not None and sink not in options.settings(config).sink_names:
        raise InputError(f'no sink is called "{sink}"')
    with options.store(config).writing() as connection:
        if count := outbox.send_again(connection, sink):
            audit.note(connection, options.actor(), "sent refused messages again", None)
    say(f"Queued {counted(count, 'message')} for the service to send again.")


COMMANDS = (test, refused, resend)
