"""Cuts a short video around each lead. It is encoded anew, as a browser plays few of the formats that recorders use."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from streamwatch.arrays import Floats
from streamwatch.config.cameras import Framing
from streamwatch.errors import InputError
from streamwatch.faces.folders import as_typed
from streamwatch.files import check_writable
from streamwatch.outputs import VIDEO
from streamwatch.replay.drawing import AMBER, Mark, MarkedVideo, box_at, marked_video
from streamwatch.replay.leads import Lead
from streamwatch.replay.results import position
from streamwatch.video.footage import Cut, Footage
from streamwatch.video.frame import Frame
from streamwatch.video.skipping import Need

MARGIN_SECONDS, MOST_SECONDS_EACH_WAY = 2.0, 10.0
SEEK_SECONDS = 20
WAKING_SECONDS = 3
"""From this long before a clip, no frame is skipped."""
MOST_AT_ONCE = 8


@dataclass(frozen=True, eq=False)
class _Clip:
    path: Path
    start: float
    end: float
    trail: Floats
    caption: str


def prepare_folder(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        cause = "is a file, not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(f"{folder}: {cause}") from None
    check_writable(folder / "clip", VIDEO._replace(recognises=lambda _: True))


def write_clips(folder: Path, leads: Sequence[Lead], framing: Framing) -> list[Path | None]:
    if any(lead.file.location is None for lead in leads):
        raise InputError("clips are cut from files, and frames that were fed are not kept")
    prepare_folder(folder)
    planned = [_planned(folder, lead) for lead in leads]
    sources: dict[tuple[Path, int | None], dict[Path, _Clip]] = defaultdict(dict)
    for lead, clip in zip(leads, planned, strict=True):
        assert lead.file.location
        check_writable(clip.path, VIDEO)
        sources[lead.file.location, lead.video_track][clip.path] = clip
    written: set[Path] = set()
    for (location, video_track), clips in sources.items():
        with suppress(InputError):  # The file is gone, or has changed.
            with Footage(location, video_track=video_track) as footage:
                cuts = footage.cuts(SEEK_SECONDS)
            for cut, batch in _passes(sorted(clips.values(), key=lambda clip: clip.start), cuts):
                with Footage(location, framing=framing, video_track=video_track) as footage:
                    written |= _cut(footage, cut, batch)
    return [clip.path if clip.path in written else None for clip in planned]


def _planned(folder: Path, lead: Lead) -> _Clip:
    """The name says which track it shows, so that an earlier report never links to another's clip."""
    trail, middle, name = np.frombuffer(lead.illustration.trail), lead.box_time, as_typed(lead.file.path.name)
    first, last = (trail[0], trail[-5]) if len(trail) else (middle, middle)
    start = max(first - MARGIN_SECONDS, middle - MOST_SECONDS_EACH_WAY, 0)
    end = min(last + MARGIN_SECONDS, middle + MOST_SECONDS_EACH_WAY)
    digest = hashlib.sha256(repr((lead.file.location, lead.video_track, lead.box, middle)).encode()).hexdigest()[:8]
    stem = re.sub(r"\W+", "-", Path(name).stem)[:40].strip("-")
    minutes, seconds = divmod(int(middle), 60)
    return _Clip(folder / f"{stem or 'clip'}-{minutes:03}m{seconds:02}s-{digest}.mp4", start, end, trail, name)


def _passes(clips: list[_Clip], cuts: list[Cut]) -> list[tuple[Cut | None, list[_Clip]]]:
    """A file without an index is read from its start, so one pass serves as many clips as it can."""
    passes: list[tuple[Cut | None, list[_Clip]]] = []
    for clip in clips:
        cut = next((cut for cut in reversed(cuts) if cut.time <= clip.start), None)
        if passes and passes[-1][0] == cut and sum(each.end >= clip.start for each in passes[-1][1]) < MOST_AT_ONCE:
            passes[-1][1].append(clip)
        else:
            passes.append((cut, [clip]))
    return passes


def _cut(footage: Footage, since: Cut | None, waiting: list[_Clip]) -> set[Path]:
    time, written = since.time if since else 0.0, set()
    running: dict[_Clip, tuple[ExitStack, MarkedVideo, float]] = {}

    def need() -> Need:
        return Need.EVERY_FRAME if running or not waiting or waiting[0].start < time + WAKING_SECONDS else Need.CHANGES

    with ExitStack() as every:
        for moment in footage.moments(need, since):
            time = moment.time if isinstance(moment, Frame) else moment
            for clip in [clip for clip in running if clip.end < time]:
                running.pop(clip)[0].close()
            if not (running or waiting):
                break
            if not isinstance(moment, Frame):
                continue
            while waiting and waiting[0].start <= time:
                clip, own = waiting.pop(0), every.enter_context(ExitStack())
                running[clip] = own, own.enter_context(marked_video(clip.path)), time
                written.add(clip.path)
            for clip, (_, video, began) in running.items():
                box = box_at(clip.trail, time)
                marks = [] if box is None else [Mark(_widened(box), AMBER, 2)]
                video.add(moment, time - began, marks, f"{clip.caption}  {position(time)}")
    return written


def _widened(box: Floats) -> Floats:
    """So that the line hides nothing of the head."""
    return np.concatenate([box[:2] - 0.35 * box[2:], 1.7 * box[2:]])
