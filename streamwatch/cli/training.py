"""`train` and `calibrate`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from streamwatch.cli import options
from streamwatch.cli.replay import check_outputs
from streamwatch.cli.terminal import counted, progress_bar, say, warn
from streamwatch.errors import InputError

Output = Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="Where to write the model.")]


def train(
    faces: Annotated[Path, typer.Argument(help="A folder of people: NAME/*.jpg.")],
    output: Output = Path("streamwatch.model"),
    cohort: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR|ZIP", help="Other people, to fit on and for the cohort.  [default: half of FACES]"),
    ] = None,
    split: Annotated[
        Literal["all", "fit"], typer.Option(help="`fit` leaves out the people that `evaluate` uses.")
    ] = "all",
    takes: Annotated[int, typer.Option(min=1, help="How often each photo is filmed in each band.")] = 2,
    pairs: Annotated[int, typer.Option(min=1, help="The most pairs to fit MDS on, over all bands.")] = 40_000,
    distance_weight: Annotated[float, typer.Option("--lambda", min=0.01, max=1, help="MDS's λ.")] = 0.3,
    dimensions: Annotated[int | None, typer.Option(min=2, help="MDS's output dimension.  [default: all]")] = None,
    rbf_centres: Annotated[int, typer.Option(min=0, help="Radial basis functions to add to MDS's linear basis.")] = 0,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the simulated cameras.")] = 0,
    encoder: options.EncoderName = None,
    alone: Annotated[bool, typer.Option("--alone", help="Compare by the features of --encoder only.")] = False,
    config: options.ConfigFile = None,
) -> None:
    """Learn a model from a folder of people."""
    from streamwatch.matching.model_file import save
    from streamwatch.outputs import MODEL
    from streamwatch.training.train import Options, train

    check_outputs([(output, MODEL)], [])
    encoder = options.settings(config, encoder=encoder).matching.encoder
    if alone and not encoder:
        raise InputError("--alone goes with --encoder")
    chosen = Options(cohort or (), split, takes, pairs, distance_weight, dimensions, rbf_centres, alone, seed)
    save(train(faces, encoder, chosen, warn), output)
    say(f"Wrote {output}. Use it with --model, or as `model` under [matching].")


def calibrate(
    footage: options.FootagePaths,
    output: Output = Path("site.model"),
    gallery: options.GalleryFolder = None,
    method: options.MethodName = None,
    false_alert_rate: options.FalseAlertRate = None,
    model: options.ModelFile = None,
    encoder: options.EncoderName = None,
    config: options.ConfigFile = None,
) -> None:
    """Fit the thresholds to a site, from its own footage."""
    import numpy as np
    from msgspec.structs import replace

    from streamwatch.api import Searcher
    from streamwatch.matching.model_file import save
    from streamwatch.outputs import MODEL
    from streamwatch.replay.inputs import footage_in
    from streamwatch.replay.results import Keep
    from streamwatch.training.site_calibration import fit_site

    settings = options.settings(config, method=method, false_alert_rate=false_alert_rate, model=model, encoder=encoder)
    matching, files = settings.matching, footage_in(footage, warn)
    check_outputs([(output, MODEL)], files)
    searcher = Searcher(gallery=gallery, config=settings, warn=warn)
    recogniser, sought = searcher.recogniser, searcher.sought
    with progress_bar(f"Replaying {counted(len(files), 'file')}", 1) as on_progress:
        results = searcher.replay(files, Keep(stranger_scores=True), on_progress=on_progress).files
    matches = sum(result.counts["match"] for result in results)
    fit = fit_site(
        np.concatenate([result.stranger_scores for result in results]),
        matches,
        sum(result.seconds for result in results) / 3600,
        len(sought.gallery.names),
        matching.false_alert_rate,
        recogniser.model.stretch(matching.method),
    )
    save(replace(recogniser.model, sites=recogniser.model.sites | {matching.method: fit.site}), output)
    say(f"{fit.site.tracks} tracks in {fit.site.hours:.2f} hours.")
    if matches:
        say(f"{matches} of them matched, and count as strangers over the threshold. Real matches raise the factor.")
    say(f"Scores are divided by {fit.site.stretch:.2f} for method {matching.method}.")
    say(
        f"A camera this busy sees {fit.tracks_per_day:,.0f} such tracks a day. Expect up to "
        f"{fit.false_alerts_per_day:,.2f} false alerts a day; uncalibrated, {fit.false_alerts_per_day_before:,.2f}."
    )
    say(f"Wrote {output}. Use it with --model, or as `model` under [matching].")
    if sought.missing or any(result.incomplete for result in results):
        raise typer.Exit(2)
