"""Prints what a replay found."""

import json
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from streamwatch.cli.terminal import counted, print_table, say, warn

if TYPE_CHECKING:
    from streamwatch.config import Matching
    from streamwatch.replay.results import FileResult
    from streamwatch.verdict import Verdict
    from streamwatch.watchlist.from_folder import Sought


def print_json(result: "FileResult", all_tracks: bool) -> None:
    for verdict in _listed(result, all_tracks):
        print(json.dumps(result.fields(verdict)), flush=True)


def conclude(
    results: "list[FileResult]",
    sought: "Sought",
    settings: "Matching",
    as_json: bool,
    all_tracks: bool,
    report: Path | None,
) -> None:
    if not as_json:
        _print_verdicts(results, all_tracks)
    (warn if as_json else say)(_summary(results))
    if sought.missing:
        warn(f"Not looked for, as they have no usable photo: {', '.join(sought.missing)}")
    if report:
        from streamwatch.replay.report import write_report

        write_report(report, results, sought, settings)


def _listed(result: "FileResult", all_tracks: bool) -> "list[Verdict]":
    return result.tracks if all_tracks else [alert.best for alert in result.alerts]


def _print_verdicts(results: "list[FileResult]", all_tracks: bool) -> None:
    rows = [
        {
            "Possibly": verdict.person or f"({verdict.verdict.replace('_', ' ')})",
            "File": result.source if len(results) > 1 else None,
            "Video track": str(result.video_track(verdict) or ""),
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
