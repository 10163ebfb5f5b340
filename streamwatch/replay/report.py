"""One self-contained page with every alert beside the enrolled photo."""

import base64
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import jinja2
import numpy as np

from streamwatch.alerts.pictures import caption, jpeg, strength, tile
from streamwatch.arrays import Shot
from streamwatch.config import Matching
from streamwatch.files import write_atomically
from streamwatch.matching.reconstruction import reconstruct
from streamwatch.outputs import REPORT
from streamwatch.replay.results import FileResult, position
from streamwatch.verdict import Verdict
from streamwatch.watchlist.from_folder import Sought


def write_report(path: Path, results: Sequence[FileResult], sought: Sought, settings: Matching) -> None:
    people = defaultdict(list)
    for result in results:
        for alert in result.alerts:
            people[alert.best.person or ""].append((result, alert.best))
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.filters |= {
        "picture": _picture,
        "caption": caption,
        "position": position,
        "reconstruction": _reconstruction,
    }
    page = environment.get_template("report.html").render(
        people=dict(sorted(people.items(), key=lambda item: item[0].casefold())),
        results=results,
        sought=sought,
        settings=settings,
        strength=lambda verdict: strength(verdict.score, len(sought.gallery.names)),
    )
    write_atomically(path, page.encode(), REPORT)


def _picture(shot: Shot) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg(tile(shot))).decode()


def _reconstruction(verdict: Verdict) -> Shot:
    return reconstruct([view.shot for view in verdict.views], np.ones(len(verdict.views)))
