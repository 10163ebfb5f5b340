"""`enroll` and `people`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamwatch import times
from streamwatch.cli import options
from streamwatch.cli.terminal import counted, print_table, progress_bar, say, warn
from streamwatch.errors import InputError, NotFound, StoreError

if TYPE_CHECKING:
    from streamwatch.store.people import Details
    from streamwatch.watchlist.enrolling import Request

Name = Annotated[str, typer.Argument(help="As it was enrolled.")]
ListName = Annotated[str | None, typer.Option("--list", metavar="LIST", help="The list that the person is on.")]
Reason = Annotated[str | None, typer.Option(metavar="TEXT", help="Why the person is looked for.")]
Expires = Annotated[
    str | None, typer.Option(metavar="DATE", help='The last day to look, such as 2027-03-01, or "never".')
]


def enroll(
    what: Annotated[list[str], typer.Argument(metavar="DIR | FILE.csv | NAME PHOTO...")],
    list_name: ListName = None,
    reason: Reason = None,
    expires: Expires = None,
    force: Annotated[
        bool, typer.Option("--force", help="Take a photo although it seems to be of someone else.")
    ] = False,
    config: options.ConfigFile = None,
) -> None:
    """Put people on the watchlist, or add photos of them."""
    from streamwatch.matching.recogniser import encoders_for
    from streamwatch.store.database import Store
    from streamwatch.store.people import parse_details
    from streamwatch.watchlist.enrolling import enrol

    settings = options.settings(config)
    requests = _requests(what, parse_details(list_name, reason, expires))
    encoders, outcomes = encoders_for(settings.matching), []
    with progress_bar("Enrolling", len(requests)) as on_progress:
        for outcome in enrol(Store.of(settings), encoders, requests, options.actor(), force):
            outcomes.append(outcome)
            on_progress(len(outcomes))
            for remark in outcome.remarks:
                warn(remark)
    place = "the database" if settings.database else settings.state_dir
    done = counted(sum(outcome.enrolled for outcome in outcomes), "person", "people")
    say(f"Enrolled {done} with {counted(sum(outcome.added for outcome in outcomes), 'new photo')} in {place}.")
    if left_out := [outcome.request.name for outcome in outcomes if not outcome.enrolled]:
        raise InputError(f"No usable photo of: {', '.join(left_out)}")


def _requests(what: list[str], details: Details) -> list[Request]:
    from streamwatch.faces.folders import files_under, people_in
    from streamwatch.faces.photos import SUFFIXES
    from streamwatch.watchlist.enrolling import Request
    from streamwatch.watchlist.sheet import read_sheet

    first = Path(what[0])
    if len(what) > 1:
        if first.suffix.lower() in SUFFIXES and first.is_file():
            raise InputError(f"{first} is a photo; the person's name comes first: enroll NAME PHOTO...")
        photos = [
            photo
            for path in map(Path, what[1:])
            for photo in (files_under(path, SUFFIXES) if path.is_dir() else [path])
        ]
        return [Request(what[0], photos, details)]
    if first.suffix.lower() in (".csv", ".tsv", ".txt"):
        return read_sheet(first, details)
    if not first.is_dir():
        raise InputError(f"{first}: not a folder or a CSV file; for one person, give a NAME and then the photos")
    if found := people_in(first, warn):
        return [Request(name, photos, details) for name, photos in found.items()]
    raise InputError(f"{first}: holds nobody; it should hold NAME.jpg or NAME/*.jpg")


def list_(list_name: ListName = None, as_json: options.AsJson = False, config: options.ConfigFile = None) -> None:
    """List the enrolled people."""
    from streamwatch.store import names, people

    with options.store(config).reading() as connection:
        listed = [each for each in people.listed(connection) if list_name is None or names.same(each.list, list_name)]
        unusable = [each.name for each in people.without_usable_photo(connection)]
    if unusable:
        warn(f"Not looked for, as they have only camera views; enrol a photo of: {', '.join(unusable)}")
    if as_json:
        for person in listed:
            print(json.dumps(person.fields()))
        return
    expiries = ["" if p.expires is None else times.local(p.expires) + " (expired)" * p.expired for p in listed]
    rows = ((p.id, p.name, p.list, p.photos, expiry, p.reason) for p, expiry in zip(listed, expiries, strict=True))
    print_table(("Id", "Name", "List", "Photos", "Expires", "Reason"), rows)


def show(
    name: Name,
    pictures: Annotated[Path | None, typer.Option(metavar="DIR", help="Save the person's photos here.")] = None,
    as_json: options.AsJson = False,
    config: options.ConfigFile = None,
) -> None:
    """Show what is stored about a person."""
    from streamwatch.files import save_picture
    from streamwatch.store import alerts, people

    with options.store(config).reading() as connection:
        person = people.require(connection, name)
        photos = people.stored_photos(connection, person.id)
        fields = person.fields() | {
            "alerts": sum(alerts.counts(connection, alerts.Filter(person_id=person.id)).values())
        }
    fields["eye_distances"] = [round(photo["eye_distance"]) for photo in photos]
    for line in (
        [json.dumps(fields)]
        if as_json
        else (f"{key}: {'-' if value in (None, '') else value}" for key, value in fields.items())
    ):
        say(line)
    if pictures:
        pictures.mkdir(parents=True, exist_ok=True)
        for number, photo in enumerate(photos, 1):
            save_picture(pictures / f"{person.id}-{number}.jpg", photo["picture"])


def set_(
    name: Name,
    list_name: ListName = None,
    reason: Reason = None,
    expires: Expires = None,
    config: options.ConfigFile = None,
) -> None:
    """Change a person's list, reason or expiry."""
    from streamwatch.store import people

    details = people.parse_details(list_name, reason, expires)
    if not details:
        raise InputError("nothing to change: give --list, --reason or --expires")
    with options.store(config).writing() as connection:
        people.put(connection, people.require(connection, name).name, details, options.actor())
    say(f"Changed {name}.")


def rename(
    name: Name,
    new_name: Annotated[str, typer.Argument(help="What they are called from now on.")],
    config: options.ConfigFile = None,
) -> None:
    """Correct a person's name. Their photos and alerts stay theirs."""
    from streamwatch.store import people

    with options.store(config).writing() as connection:
        person = people.require(connection, name)
        people.change(connection, person, people.Details(name=new_name), options.actor())
        renamed = people.by_id(connection, person.id)
    say(f"Renamed {person.name} to {renamed.name}.")


def erase(names: Annotated[list[str], typer.Argument(metavar="NAME...")], config: options.ConfigFile = None) -> None:
    """Erase people with their photos and alerts, for good."""
    from streamwatch.store import people, scrubbing
    from streamwatch.watchlist import erasing

    store = options.store(config)
    try:
        with store.reading() as connection:
            unfinished = scrubbing.pending(connection)
            person_ids = [people.require(connection, name).id for name in names]
    except NotFound as error:
        if not unfinished:
            raise
        # This may be the retry of an erasure that could not be finished.
        if obstacle := scrubbing.finish(store):
            raise StoreError(f"{error}, but an earlier erasure is still on the disk: {obstacle}") from None
        raise NotFound(f"{error}; an earlier erasure has now been finished on the disk") from None
    if obstacle := erasing.erase(store, person_ids, options.actor()):
        raise StoreError(
            f"Removed from every list and alert, but not yet from the disk: {obstacle}. "
            "The service finishes that by itself, as does `streamwatch store scrub`."
        )
    say(f"Erased {', '.join(names)}.")


def export(
    file: Annotated[Path, typer.Argument(help="The ZIP file to write.")], config: options.ConfigFile = None
) -> None:
    """Write the watchlist, with its photos, to one file."""
    from streamwatch.watchlist import bundle

    say(f"Wrote {counted(bundle.export(options.store(config), file, options.actor()), 'person', 'people')} to {file}.")


def import_(
    file: Annotated[Path, typer.Argument(help="A file from `people export`.")], config: options.ConfigFile = None
) -> None:
    """Add the people in an exported file."""
    from streamwatch.matching.recogniser import encoders_for
    from streamwatch.store.database import Store
    from streamwatch.watchlist import bundle

    settings = options.settings(config)
    store, encoders = Store.of(settings), encoders_for(settings.matching)
    with progress_bar("Importing", 1) as on_progress:
        added, taken = bundle.restore(store, encoders, file, options.actor(), on_progress)
    say(f"Imported {counted(len(added), 'person', 'people')}.")
    if taken:
        warn(f"Left as they are, as these names are enrolled already: {', '.join(taken)}")


def audit(
    search: Annotated[str, typer.Option(metavar="WORDS", help="Only entries with these.")] = "",
    person: Annotated[str | None, typer.Option(metavar="NAME", help="Only entries about this person.")] = None,
    since: Annotated[str | None, typer.Option(metavar="TIME")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME")] = None,
    limit: options.Limit = 100,
    as_json: options.AsJson = False,
    config: options.ConfigFile = None,
) -> None:
    """List the newest enrolments, changes, erasures, reviews, pauses and logins."""
    from streamwatch.store import people
    from streamwatch.store.audit import Filter, trail

    with options.store(config).reading() as connection:
        wanted = Filter(
            search,
            None if person is None else people.require(connection, person).id,
            since=times.parse_time(since) if since else None,
            until=times.parse_time(until, end_of_day=True) if until else None,
        )
        entries = trail(connection, limit, wanted)[::-1]
    if as_json:
        for entry in entries:
            print(json.dumps(entry.fields()))
        return
    rows = (
        (
            times.local(e.time),
            e.actor,
            " ".join([e.action, "; ".join(change.words for change in e.changes)]).strip(),
            f"{e.person_id} {e.person or '(erased)'}" if e.person_id else "",
            (e.alert_id or "")[:8],
        )
        for e in entries
    )
    print_table(("Time", "By", "Action", "Person", "Alert"), rows)


COMMANDS = (list_, show, set_, rename, erase, export, import_, audit)
