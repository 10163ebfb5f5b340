"""`evaluate`."""

from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamwatch.cli import options
from streamwatch.cli.terminal import warn
from streamwatch.errors import InputError

if TYPE_CHECKING:
    from streamwatch.config import Matching
    from streamwatch.research.evaluation.tables import Result


class Study(StrEnum):
    ACCURACY = "accuracy"
    FALSE_ALERTS = "false-alerts"
    GROUPS = "groups"
    COVERED = "covered"
    CHOKEPOINT = "chokepoint"
    DETECTOR = "detector"
    PAPERS = "papers"
    PTZ = "ptz"


OF_ANY_FACES = {Study.ACCURACY, Study.FALSE_ALERTS, Study.COVERED, Study.PTZ}


def evaluate(
    studies: Annotated[list[Study] | None, typer.Argument(help="What to measure.  [default: all]")] = None,
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", envvar="STREAMWATCH_DATA", help="The research data.")
    ] = None,
    faces: Annotated[
        Path | None, typer.Option(metavar="DIR", help="People of your own to film, in place of LFW.")
    ] = None,
    peers: Annotated[
        Path | None, typer.Option(metavar="DIR", envvar="STREAMWATCH_PEERS", help="The comparison pipeline's networks.")
    ] = None,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="For tables and plots.")] = Path(
        "evaluation"
    ),
    method: options.MethodName = None,
    model: options.ModelFile = None,
    encoder: options.EncoderName = None,
    config: options.ConfigFile = None,
) -> None:
    """Measure accuracy, and write tables and plots."""
    options.require_extra("evaluate", "matplotlib", "sklearn")
    from streamwatch.files import check_writable, write_atomically
    from streamwatch.outputs import MARK, TABLES
    from streamwatch.research.evaluation.tables import Table

    chosen = set(studies or ([Study.ACCURACY, Study.FALSE_ALERTS] if faces else Study))
    if data is None and not (faces and chosen <= OF_ANY_FACES):
        raise InputError("name the research data with --data or STREAMWATCH_DATA, or your own people with --faces")
    settings = options.settings(config, method=method, model=model, encoder=encoder).matching
    output.mkdir(parents=True, exist_ok=True)
    check_writable(output / "results.md", TABLES)
    tables = [f"<!-- {MARK} -->\n"]
    for result in _results(chosen, data or Path(), faces, peers, settings):
        if isinstance(result, Table):
            tables.append(result.markdown())
            print(tables[-1], flush=True)
            write_atomically(output / "results.md", "\n".join(tables).encode(), TABLES)
        else:
            result.save(output)
    warn(f"Tables and plots are in {output}.")


def _results(
    chosen: set[Study], data: Path, faces: Path | None, peers: Path | None, settings: Matching
) -> Iterator[Result]:
    from streamwatch.research.evaluation import (
        accuracy,
        chokepoint,
        covered,
        datasets,
        detection,
        false_alerts,
        mds_paper,
        pair,
        s2r2_paper,
        study,
    )

    if chosen & OF_ANY_FACES:
        people = study.Study(faces or data / "lfw", "all" if faces else "report", settings, warn)
        if Study.ACCURACY in chosen:
            yield from accuracy.run(people, peers)
        if Study.FALSE_ALERTS in chosen:
            yield from false_alerts.by_size(people)
        if Study.COVERED in chosen:
            yield from covered.run(people)
        if Study.PTZ in chosen:
            yield from pair.run(people)
    if Study.GROUPS in chosen:
        yield from false_alerts.by_group(data, settings)
    if Study.CHOKEPOINT in chosen:
        yield from chokepoint.run(data, peers, settings)
    if Study.DETECTOR in chosen:
        yield from detection.run(data, peers)
    if Study.PAPERS in chosen:
        for controlled in datasets.muct(data), datasets.yale(data):
            yield from mds_paper.run(controlled)
            yield from s2r2_paper.run(controlled)
