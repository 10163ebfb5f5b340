"""Prints what a replay found."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from streamwatch.cli.terminal import counted, print_table, say, warn

if TYPE_CHECKING:
    from streamwatch.replay.findings import Result
    from streamwatch.replay.results import FileResult
    from streamwatch.verdict import Verdict
    from streamwatch.watchlist.sought import Sought

MOST_NAMED = 8


def print_sought(sought: Sought) -> None:
    names, photos = sought.gallery.names, counted(sought.photo_count, "photo")
    if len(names) == 1:
        warn(f"Looking for {names[0]}, from {photos}.")
        return
    listed = [f"{name} ({len(sought.photos_of(name))})" for name in names[:MOST_NAMED]]
    more = f" and {len(names) - MOST_NAMED} more" * (len(names) > MOST_NAMED)
    warn(f"Looking for {len(names)} people, from {photos}: {', '.join(listed)}{more}.")


def print_json(result: FileResult, all_tracks: bool) -> None:
    for verdict in _listed(result, all_tracks):
        print(json.dumps(result.fields(verdict)), flush=True)


def conclude(result: Result, as_json: bool, all_tracks: bool) -> None:
    """Without `best`, the JSON has been printed file by file."""
    if not as_json:
        _print_rows(_lead_rows(result) if result.best else _verdict_rows(result.files, all_tracks))
    elif result.best:
        for lead in result.leads:
            print(json.dumps(lead.fields()), flush=True)
    for line in _summary(result):
        (warn if as_json else say)(line)
    if result.sought.missing:
        warn(f"Not looked for, as they have no usable photo: {', '.join(result.sought.missing)}")


def _listed(result: FileResult, all_tracks: bool) -> list[Verdict]:
    return result.tracks if all_tracks else [alert.best for alert in result.alerts]


def _verdict_rows(files: Sequence[FileResult], all_tracks: bool) -> list[dict[str, str]]:
    return [
        {"Possibly": verdict.person or f"({verdict.verdict.replace('_', ' ')})"}
        | _place(file, verdict, len(files))
        | {"Score": f"{verdict.score:.1f}" if verdict.candidates else "-"}
        | {"Eye distance": f"{verdict.eye_distance:.0f} px", "Frames": str(verdict.frames)}
        for file in files
        for verdict in _listed(file, all_tracks)
    ]


def _lead_rows(result: Result) -> list[dict[str, str]]:
    from streamwatch.replay.leads import by_chance

    return [
        {"Sought": lead.person * (len(result.people) > 1), "Rank": str(lead.rank)}
        | _place(lead.file, lead.verdict, len(result.files))
        | {"Score": f"{lead.score:.1f}", "Standing": lead.standing, "By chance": by_chance(lead.expected_strangers)}
        | {"Eye distance": f"{lead.eye_distance:.0f} px"}
        for lead in result.leads
    ]


def _place(file: FileResult, verdict: Verdict, files: int) -> dict[str, str]:
    seen, assumed = file.time_of_day(verdict.start), bool(file.time_assumptions)
    return {
        "File": file.source * (files > 1),
        "Video track": str(file.video_track(verdict) or ""),
        "Position": file.span(verdict),
        "Time of day": f"{seen:%Y-%m-%d %H:%M:%S}{'?' * assumed}" if seen else "",
    }


def _print_rows(rows: list[dict[str, str]]) -> None:
    if rows:
        headings = [heading for heading in rows[0] if any(row[heading] for row in rows)]
        print_table(headings, ([row[heading] for heading in headings] for row in rows))
        print()


def _summary(result: Result) -> list[str]:
    from streamwatch.replay.results import position
    from streamwatch.replay.wording import missed

    files, share_missed = result.files, result.coverage.share_missed
    tracks = sum((Counter(file.counts) for file in files), Counter[str]())
    alerts, unread = sum(len(file.alerts) for file in files), sum(bool(file.error) for file in files)
    assumptions = dict.fromkeys(each for file in files for each in file.time_assumptions)
    found = [
        f"{counted(alerts, 'alert')} in {position(sum(file.seconds for file in files))} of footage.",
        f"Tracks: {tracks['match']} matched, {tracks['no_match']} under the threshold,",
        f"{tracks['too_poor']} too poor to tell.",
        unread and f"{counted(unread, 'file')} could not be read.",
        any(file.times_estimated for file in files) and "Times marked ~ are estimated.",
        alerts and "An alert is a lead to review, not an identification.",
    ]
    lines = [
        " ".join(sentence for sentence in found if isinstance(sentence, str)),
        assumptions and f"Times of day marked ? are right if {' and '.join(assumptions)}.",
        share_missed is not None and f"With faces like these, the threshold misses {missed(share_missed)} of people.",
        result.best and result.leads and "By chance: how many strangers in this footage would score as high.",
        result.unlisted and f"{counted(result.unlisted, 'more track')} passed the threshold; raise --best to list all.",
        not (result.best or alerts) and tracks["no_match"] and "--best 5 lists the strongest tracks even so.",
    ]
    return [line for line in lines if isinstance(line, str)]
