"""`replay`."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamwatch.cli import options
from streamwatch.cli.findings import conclude, print_json
from streamwatch.cli.terminal import counted, progress_bar, warn
from streamwatch.errors import InputError

if TYPE_CHECKING:
    from streamwatch.config import Config
    from streamwatch.config.cameras import Framing
    from streamwatch.matching.recogniser import Recogniser
    from streamwatch.outputs import Output
    from streamwatch.replay.results import FileResult, Keep
    from streamwatch.watchlist.from_folder import Sought

Report = Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write a page with the pictures side by side.")]
Video = Annotated[Path | None, typer.Option(metavar="FILE.mp4", help="Write the footage with the verdicts drawn in.")]
AllTracks = Annotated[bool, typer.Option("--all-tracks", help="List every finished track, not only the alerts.")]


def replay(
    footage: options.FootagePaths,
    gallery: options.GalleryFolder = None,
    method: options.MethodName = None,
    false_alert_rate: options.FalseAlertRate = None,
    as_json: options.AsJson = False,
    all_tracks: AllTracks = False,
    report: Report = None,
    video: Video = None,
    start_time: Annotated[
        str | None, typer.Option(metavar="TIME", help='When the file begins, such as "2026-03-01 14:05:00".')
    ] = None,
    rotate: Annotated[
        int | None, typer.Option(metavar="DEGREES", help="Turn the picture clockwise.  [default: as the faces show]")
    ] = None,
    aspect: Annotated[
        str | None, typer.Option(metavar="W:H", help="The picture's true shape.  [default: as the faces show]")
    ] = None,
    store: Annotated[bool, typer.Option("--store", help="Keep the alerts in the store, for review.")] = False,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler, whose workers see the same files.")
    ] = None,
    resume: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Note finished files here, and skip those that are noted.")
    ] = None,
    model: options.ModelFile = None,
    encoder: options.EncoderName = None,
    config: options.ConfigFile = None,
) -> None:
    """Look for enrolled people in recorded footage."""
    from streamwatch.matching.recogniser import Recogniser
    from streamwatch.outputs import REPORT, VIDEO
    from streamwatch.replay.inputs import footage_in
    from streamwatch.replay.results import Keep

    settings = options.settings(config, method=method, false_alert_rate=false_alert_rate, model=model, encoder=encoder)
    framing = _parse_framing(rotate, aspect)
    files = footage_in(footage, warn)
    started = _parse_start(start_time, files)
    check_outputs([(report, REPORT), (video, VIDEO)], files)
    if store and gallery:
        raise InputError("--store keeps alerts of enrolled people, so it cannot go with --gallery")
    if resume and (all_tracks or video):
        raise InputError("--resume keeps nothing of strangers, so it cannot go with --all-tracks or --video")
    recogniser = Recogniser(settings.matching, settings.speed.provider)
    sought = sought_people(gallery, settings, recogniser)
    keep = Keep(pictures=bool(report) or store, tracks=all_tracks or bool(video), trails=bool(video))
    results, opened = [], options.store(config) if store else None
    for result in replayed(files, settings, recogniser, sought, keep, cluster, resume, framing):
        result.started = started or result.started
        results.append(result)
        if opened:
            from streamwatch.replay.storing import store_alerts

            store_alerts(opened, result)
        if as_json:
            print_json(result, all_tracks)
    conclude(results, sought, settings.matching, as_json, all_tracks, report)
    if video and (readable := [result for result in results if not result.error]):
        from streamwatch.replay.annotate import write_annotated

        write_annotated(video, readable, framing)
    if sought.missing or any(result.incomplete for result in results):
        raise typer.Exit(2)


def sought_people(gallery: Path | None, settings: "Config", recogniser: "Recogniser") -> "Sought":
    if gallery is None:
        from streamwatch.watchlist.from_store import from_store

        return from_store(settings, recogniser.encoders)
    from streamwatch.watchlist.from_folder import from_folder

    return from_folder(gallery, recogniser.encoders, warn)


def replayed(
    files: list[Path],
    settings: "Config",
    recogniser: "Recogniser",
    sought: "Sought",
    keep: "Keep",
    cluster: str | None = None,
    resume: Path | None = None,
    framing: "Framing | None" = None,
) -> "Iterator[FileResult]":
    from streamwatch.config.cameras import Framing
    from streamwatch.replay.archive import Job, replay_here
    from streamwatch.replay.resuming import Journal
    from streamwatch.video.decoding import hardware

    job = Job(
        settings.matching,
        settings.speed,
        sought.gallery,
        keep,
        recogniser.fingerprint,
        framing or Framing(),
        settings.visits,
    )
    if cluster:
        options.require_extra("cluster", "distributed")
    else:
        hardware(settings.speed.hardware_decoder)

    def fresh(left: Sequence[Path]) -> "Iterator[FileResult]":
        if len(left) < len(files):
            warn(f"Resuming: {len(files) - len(left)} of {counted(len(files), 'file')} are done already.")
        with progress_bar(f"Replaying {counted(len(left), 'file')}", len(left)) as on_progress:
            if cluster:
                from streamwatch.replay.cluster import replay_on

                yield from replay_on(cluster, left, job, on_progress)
            else:
                yield from replay_here(left, job, recogniser, on_progress)

    journal, unread = resume and Journal(resume, job), False
    for result in journal.resume(files, fresh) if journal else fresh(files):
        for remark in *result.problems, *result.assumed:
            warn(f"{result.source}: {remark}")
        unread |= bool(result.error)
        yield result
    if journal and not unread:
        journal.clear()


def check_outputs(outputs: "list[tuple[Path | None, Output]]", footage: list[Path]) -> None:
    from streamwatch.faces.folders import is_out_of_reach
    from streamwatch.files import check_writable

    taken = {path.resolve() for path in footage if not is_out_of_reach(path)}
    for output, kind in outputs:
        if output is None:
            continue
        if output.resolve() in taken:
            raise InputError(f"{output}: would overwrite the footage or another output; choose another name")
        taken.add(output.resolve())
        check_writable(output, kind)


def _parse_start(text: str | None, files: list[Path]) -> datetime | None:
    if text is None:
        return None
    if len(files) > 1:
        raise InputError(f"--start-time fits one file, and there are {len(files)}")
    try:
        return datetime.fromisoformat(text.strip()).astimezone()
    except ValueError:
        raise InputError(f'--start-time: "{text}" is not a date and time such as "2026-03-01 14:05:00"') from None


def _parse_framing(rotate: int | None, aspect: str | None) -> "Framing":
    from streamwatch.config.cameras import Framing

    if rotate is not None and rotate % 90:
        raise InputError("--rotate must be 0, 90, 180 or 270")
    try:
        return Framing(rotate=rotate and rotate % 360, aspect=aspect)  # type: ignore[arg-type]
    except ValueError as error:
        raise InputError(f"--{error}") from None
