"""`replay`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamwatch.cli import options
from streamwatch.cli.findings import conclude, print_json, print_sought
from streamwatch.cli.terminal import counted, progress_bar, say, warn
from streamwatch.errors import InputError

if TYPE_CHECKING:
    from streamwatch.api import Searcher
    from streamwatch.config import Config
    from streamwatch.outputs import Output
    from streamwatch.replay.results import FileResult
    from streamwatch.store.database import Store

Report = Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write a page to hand over, with the pictures.")]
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
    photo: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE[:N]", help="A photo of the one person sought, or its Nth face. Give it for each."),
    ] = None,
    name: Annotated[str | None, typer.Option("--name", metavar="NAME", help="What to call that person.")] = None,
    best: Annotated[
        int | None,
        typer.Option(min=1, max=1000, metavar="N", help="List each person's N strongest tracks, however weak."),
    ] = None,
    clips: Annotated[Path | None, typer.Option(metavar="DIR", help="Write a short video around each lead.")] = None,
    start_time: Annotated[
        str | None, typer.Option(metavar="TIME", help='When the footage begins, such as "2026-03-01 14:05:00".')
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
    """Look for a person, or several, in recorded footage."""
    from streamwatch.outputs import REPORT, VIDEO
    from streamwatch.replay.inputs import footage_in, parse_framing, parse_start
    from streamwatch.replay.results import Keep

    settings = options.settings(config, method=method, false_alert_rate=false_alert_rate, model=model, encoder=encoder)
    framing, started = parse_framing(rotate, aspect), parse_start(start_time)
    if photo and gallery:
        raise InputError("--photo is for one person and --gallery for a folder of people; give one of them")
    if store and (gallery or photo):
        raise InputError(
            f"--store keeps alerts of enrolled people, so it cannot go with --{'photo' if photo else 'gallery'}"
        )
    if resume and (all_tracks or video or best):
        raise InputError("--resume keeps nothing of strangers, so it cannot go with --all-tracks, --video or --best")
    if best and all_tracks:
        raise InputError("--best lists a few tracks and --all-tracks every one; give one of them")
    if cluster:
        options.require_extra("cluster", "distributed")
    skipped: list[str] = []
    files = _without_clips(footage_in(footage, skipped.append), clips)
    check_outputs([(report, REPORT), (video, VIDEO)], files)
    searcher = _searcher(photo, name, gallery, settings)
    opened = options.store(config) if store else None
    if store and not started:
        from streamwatch.replay.storing import check_start_times

        check_start_times(files)
    print_sought(searcher.sought)
    keep = Keep(
        pictures=store or bool((report or clips) and not best),
        best=best or 0,
        illustrations=bool(report or clips or store),
        tracks=all_tracks or bool(video),
        trails=bool(video),
    )
    unstored: list[FileResult] = []
    on_file = partial(_hand_on, opened, unstored, as_json and not best, all_tracks)
    with progress_bar(f"Replaying {counted(len(files), 'file')}", 1) as on_progress:
        result = searcher.replay(files, keep, started, framing, skipped, cluster, resume, on_file, on_progress)
    conclude(result, as_json, all_tracks)
    written = result.write_clips(clips) if clips else []
    if clips:
        (warn if as_json else say)(f"Wrote {counted(len(set(written) - {None}), 'clip')} to {clips}.")
    if None in written:
        warn(f"{counted(written.count(None), 'clip')} could not be cut, as the footage has changed or is gone.")
    if report:
        result.write_report(report, written)
    if video and (readable := [file for file in result.files if not file.error]):
        from streamwatch.replay.annotate import write_annotated

        write_annotated(video, readable, framing)
    if searcher.sought.missing or unstored or None in written or not result.coverage.complete:
        raise typer.Exit(2)


def _searcher(photos: list[Path] | None, name: str | None, gallery: Path | None, settings: Config) -> Searcher:
    import shlex

    from streamwatch.api import Searcher, SeveralFaces
    from streamwatch.files import save_picture

    try:
        return Searcher(photos or None, name=name, gallery=gallery, config=settings, warn=warn)
    except SeveralFaces as group:
        assert group.path
        sheet = Path(f"{group.path.stem}-faces.jpg")
        try:
            save_picture(sheet, group.sheet)
            numbers = f"They are numbered in {sheet}"
        except InputError as error:
            numbers = f"They count from the left, and a sheet of them was not saved ({error})"
        choice = shlex.quote(f"{group.path}:2")
        raise InputError(
            f"{group.path}: shows {group.count} faces. {numbers}; choose one, as in --photo {choice}"
        ) from None


def _hand_on(
    store: Store | None, unstored: list[FileResult], as_json: bool, all_tracks: bool, file: FileResult
) -> None:
    if store:
        from streamwatch.replay.storing import store_alerts

        try:
            store_alerts(store, file)
        except InputError as error:
            warn(str(error))
            unstored.append(file)
    if as_json:
        print_json(file, all_tracks)


def _without_clips(files: list[Path], folder: Path | None) -> list[Path]:
    """An earlier run's clips may lie among the footage."""
    from streamwatch.outputs import VIDEO
    from streamwatch.replay.clips import prepare_folder

    if folder is None:
        return files
    prepare_folder(folder)
    inside = {file for file in files if file.parent.resolve() == folder.resolve() and file.is_file()}
    return [file for file in files if file not in inside or not VIDEO.recognises(file)] or files


def check_outputs(outputs: list[tuple[Path | None, Output]], footage: list[Path]) -> None:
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
