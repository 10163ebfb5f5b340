"""`demo`."""

from pathlib import Path
from typing import Annotated

import typer

from streamwatch.cli import options
from streamwatch.cli.findings import conclude, print_json
from streamwatch.cli.replay import AllTracks, Report, Video, check_outputs, replay
from streamwatch.cli.terminal import counted, log_to_terminal, say, warn
from streamwatch.errors import InputError


def demo(
    method: options.MethodName = None,
    as_json: options.AsJson = False,
    all_tracks: AllTracks = False,
    report: Report = None,
    video: Video = None,
    ptz: Annotated[bool, typer.Option("--ptz", help="Let a simulated wide camera steer a simulated PTZ.")] = False,
    serve: Annotated[
        bool, typer.Option("--serve", help="Keep running, and print a link to the operator's page.")
    ] = False,
) -> None:
    """Look for the sample people in a rendered scene."""
    from streamwatch.simulation.samples import folder

    if ptz and video:
        raise InputError("--video draws on a recorded clip, so it cannot go with --ptz")
    if serve and (ptz or as_json or all_tracks or report or video):
        raise InputError("--serve shows its alerts on the page, so it goes only with --method")
    if serve:
        _serve(method or "mds")
    elif ptz:
        _pair(method, as_json, all_tracks, report)
    else:
        warn("Looking for four enrolled people in a rendered clip. Strangers walk by too.")
        replay([folder() / "corridor.mp4"], folder() / "gallery", method, None, as_json, all_tracks, report, video)


def _serve(method: str) -> None:
    from streamwatch.service import demo

    log_to_terminal(quiet=True)
    warn("Starting the service on the sample clip. Ctrl-C stops it, and deletes its store.")
    if not demo.serve(method, lambda link: say(f"Open {link}")):
        raise typer.Exit(1)


def _pair(method: str | None, as_json: bool, all_tracks: bool, report: Path | None) -> None:
    from streamwatch.api import Result, Searcher
    from streamwatch.outputs import REPORT
    from streamwatch.replay.judging import result_of
    from streamwatch.replay.results import Keep
    from streamwatch.simulation import demo, samples

    check_outputs([(report, REPORT)], [])
    warn("A wide camera sees faces with 4 to 6 px between the eyes, and steers a simulated PTZ camera over ONVIF.")
    settings = options.settings(None, method=method)
    searcher = Searcher(gallery=samples.folder() / "gallery", config=settings, warn=warn)
    recogniser, sought = searcher.recogniser, searcher.sought
    filmed, search = demo.film(), recogniser.search(sought.gallery)
    alone, paired = (
        result_of(Path("hall"), demo.SECONDS, tracklets, recogniser.matcher(search), Keep(pictures=True, tracks=True))
        for tracklets in (filmed.master_alone, filmed.paired)
    )
    if as_json:
        print_json(paired, all_tracks)
    result = Result([paired], sought, settings.matching)
    conclude(result, as_json, all_tracks)
    if report:
        result.write_report(report)
    (warn if as_json else say)(
        f"The slave got {filmed.tally.won} of {filmed.tally.won + filmed.tally.lost} walkers. "
        f"The master alone would have raised {counted(len(alone.alerts), 'alert')}."
    )
