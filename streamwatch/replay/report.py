"""One self-contained page to hand over: who was sought, the leads, what was covered, and how."""

import base64
import math
import os
from collections import defaultdict
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

import jinja2
import numpy as np

from streamwatch.alerts.pictures import caption, jpeg, strength, tile
from streamwatch.arrays import Shot
from streamwatch.files import write_atomically
from streamwatch.machine import in_threads
from streamwatch.matching.calibration import threshold
from streamwatch.matching.reconstruction import reconstruct
from streamwatch.outputs import REPORT
from streamwatch.replay.leads import by_chance
from streamwatch.replay.miss_rates import SMALLEST_EYE_DISTANCE
from streamwatch.replay.results import position
from streamwatch.replay.timeline import Timeline
from streamwatch.replay.wording import TIME_SOURCES, counted, duration, missed
from streamwatch.verdict import Verdict

if TYPE_CHECKING:
    from streamwatch.replay.findings import Result

MOST_PICTURED = 24
"""Of the people without a lead, this many are shown with their photos, and the rest are only named."""


def write_report(path: Path, result: Result, clips: Sequence[Path | None]) -> None:
    people = defaultdict(list)
    for lead in result.leads:
        people[lead.person].append(lead)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.filters |= {
        "picture": lambda shot: _embedded(jpeg(tile(shot))),
        "embedded": _embedded,
        "caption": caption,
        "position": position,
        "duration": duration,
        "counted": counted,
        "by_chance": by_chance,
        "missed": missed,
        "reconstruction": _reconstruction,
        "strength": lambda lead: strength(-math.log10(lead.chance), 1),
    }
    without_lead = [name for name in result.people if name not in people]
    page = environment.get_template("report.html").render(
        result=result,
        coverage=result.coverage,
        people=people,
        pictured=without_lead[:MOST_PICTURED],
        only_named=without_lead[MOST_PICTURED:],
        timeline=Timeline(result.files),
        clips={lead: _link(clip, path) for lead, clip in zip(result.leads, clips, strict=bool(clips)) if clip},
        digests=in_threads(lambda file: file.sha256, result.coverage.files),
        threshold=threshold(result.matching.false_alert_rate, len(result.people)),
        smallest=SMALLEST_EYE_DISTANCE,
        time_sources=TIME_SOURCES,
        version=version("streamwatch"),
    )
    write_atomically(path, page.encode(), REPORT)


def _embedded(picture: bytes) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(picture).decode()


def _link(clip: Path, report: Path) -> str:
    """Relative, so that the two can be handed over together."""
    return quote(os.fsencode(os.path.relpath(clip.resolve(), report.resolve().parent)))


def _reconstruction(verdict: Verdict) -> Shot:
    return reconstruct([view.shot for view in verdict.views], np.ones(len(verdict.views)))
