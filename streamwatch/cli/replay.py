"""`replay` and `demo`."""

import json
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamwatch.cli import options
from streamwatch.cli.terminal import counted, print_table, progress_bar, say, warn
from streamwatch.errors import InputError

if TYPE_CHECKING:
    from streamwatch.config import Config
    from streamwatch.pipeline.recogniser import Recogniser
    from streamwatch.replay.gallery import Sought
    from streamwatch.replay.one_file import Keep
    from streamwatch.replay.results import FileResult
    from streamwatch.verdict import Verdict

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
    store: Annotated[bool, typer.Option("--store", help="Keep the alerts in the store, for review.")] = False,
    model: options.ModelFile = None,
    encoder: options.EncoderName = None,
    config: options.ConfigFile = None,
) -> None:
    """Look for enrolled people in recorded footage."""
    from streamwatch.pipeline.recogniser import Recogniser
    from streamwatch.replay.archive import footage_in
    from streamwatch.replay.one_file import Keep

    settings = options.settings(config, method=method, false_alert_rate=false_alert_rate, model=model, encoder=encoder)
    files = footage_in(footage)
    started = _parse_start(start_time, files)
    check_outputs([report, video], files)
    if store and gallery:
        raise InputError("--store keeps alerts of enrolled people, so it cannot go with --gallery")
    recogniser = Recogniser(settings.matching)
    sought = sought_people(gallery, settings, recogniser)
    keep = Keep(pictures=bool(report) or store, tracks=all_tracks or bool(video), trails=bool(video))

    results = []
    for result in replayed(files, recogniser, sought, keep):
        result.started = started or result.started
        results.append(result)
        if store:
            from streamwatch.replay.storing import store_alerts

            store_alerts(options.store(config), result)
        for verdict in _listed(result, all_tracks) if as_json else ():
            print(json.dumps(result.fields(verdict)), flush=True)
    if not as_json:
        _print_verdicts(results, all_tracks)
    (warn if as_json else say)(_summary(results))
    if sought.missing:
        warn(f"Not looked for, as they have no usable photo: {', '.join(sought.missing)}")
    if report:
        from streamwatch.replay.report import write_report

        write_report(report, results, sought, settings.matching)
    if video and (readable := [result for result in results if not result.error]):
        from streamwatch.replay.annotate import write_annotated

        write_annotated(video, readable)
    if sought.missing or any(result.incomplete for result in results):
        raise typer.Exit(2)


def demo(
    method: options.MethodName = None,
    as_json: options.AsJson = False,
    all_tracks: AllTracks = False,
    report: Report = None,
    video: Video = None,
) -> None:
    """Replay the sample clip against the sample gallery."""
    from streamwatch.simulation.samples import folder

    warn("Looking for four enrolled people in a rendered clip. Strangers walk by too.")
    replay([folder() / "corridor.mp4"], folder() / "gallery", method, None, as_json, all_tracks, report, video)


def sought_people(gallery: Path | None, settings: "Config", recogniser: "Recogniser") -> "Sought":
    if gallery is None:
        from streamwatch.replay.enrolled import from_store

        return from_store(settings.state_dir, recogniser.encoders)
    from streamwatch.replay.gallery import from_folder

    return from_folder(gallery, recogniser.encoders, warn)


def replayed(files: list[Path], recogniser: "Recogniser", sought: "Sought", keep: "Keep") -> "Iterator[FileResult]":
    from streamwatch.replay.archive import replay_all

    with progress_bar(f"Replaying {counted(len(files), 'file')}", len(files)) as on_progress:
        for result in replay_all(files, recogniser, sought.gallery, keep, on_progress):
            for problem in result.problems:
                warn(f"{result.source}: {problem}")
            yield result


def check_outputs(outputs: list[Path | None], footage: list[Path]) -> None:
    from streamwatch.files import check_writable

    taken = {path.resolve() for path in footage}
    for output in filter(None, outputs):
        if output.resolve() in taken:
            raise InputError(f"{output}: would overwrite the footage or another output; choose another name")
        taken.add(output.resolve())
        check_writable(output)


def _parse_start(text: str | None, files: list[Path]) -> datetime | None:
    if text is None:
        return None
    if len(files) > 1:
        raise InputError(f"--start-time fits one file, and there are {len(files)}")
    try:
        return datetime.fromisoformat(text.strip()).astimezone()
    except ValueError:
        raise InputError(f'--start-time: "{text}" is not a date and time such as "2026-03-01 14:05:00"') from None


def _listed(result: "FileResult", all_tracks: bool) -> "list[Verdict]":
    return result.tracks if all_tracks else [alert.best for alert in result.alerts]


def _print_verdicts(results: "list[FileResult]", all_tracks: bool) -> None:
    rows = [
        {
            "Possibly": verdict.person or f"({verdict.verdict.replace('_', ' ')})",
            "File": result.source if len(results) > 1 else None,
            "Position": result.span(verdict),
            "Time of day": (seen := result.time_of_day(verdict.start)) and f"{seen:%Y-%m-%d %H:%M:%S}",
            "Score": f"{verdict.score:.1f}" if verdict.candidates else "-",
            "Eye distance": f"{verdict.eye_distance:.0f} px",
            "Frames": str(verdict.frames),
        }
        for result in results
        for verdict in _listed(result, all_tracks)
    ]
    if rows:
        headings = [heading for heading in rows[0] if any(row[heading] for row in rows)]
        print_table(headings, ([row[heading] or "" for heading in headings] for row in rows))
        print()


def _summary(results: "list[FileResult]") -> str:
    from streamwatch.replay.results import position

    tracks = sum((Counter(result.counts) for result in results), Counter[str]())
    alerts, unread = sum(len(result.alerts) for result in results), sum(bool(result.error) for result in results)
    sentences = [
        f"{counted(alerts, 'alert')} in {position(sum(result.seconds for result in results))} of footage.",
        f"Tracks: {tracks['match']} matched, {tracks['no_match']} not on the list,",
        f"{tracks['too_poor']} too poor to tell.",
        unread and f"{counted(unread, 'file')} could not be read.",
        any(result.times_estimated for result in results) and "Times marked ~ are estimated.",
        alerts and "An alert is a lead to review, not an identification.",
    ]
    return " ".join(sentence for sentence in sentences if isinstance(sentence, str))
