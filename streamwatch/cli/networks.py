"""`networks`: prepare the data for the bundled networks, and train them."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from streamwatch.cli import options
from streamwatch.cli.terminal import say, warn
from streamwatch.errors import InputError

Archive = Annotated[Path, typer.Argument(help="The ZIP file to write.")]
Folders = Annotated[list[Path] | None, typer.Option(metavar="DIR")]
Wider = Annotated[Path | None, typer.Option(metavar="DIR", help="Holds WIDER_train and wider_face_split.")]
LEARNING_RATES = {"encoder": 0.008, "aligner": 0.02, "detector": 0.02}
RATE_FROM_SCRATCH = 0.04


def chips(
    archive: Archive, lfw: Folders = None, muct: Folders = None, utkface: Folders = None, wider: Wider = None
) -> None:
    """Cut aligned faces out of data sets, for the encoder and the aligner."""
    options.require_extra("train", "torch")
    from streamwatch.research.networks import sources

    say(f"Wrote {sources.write_chips(archive, lfw or [], muct or [], utkface or [], wider, warn)} faces to {archive}.")


def scenes(archive: Archive, wider: Wider = None, faceless: Folders = None) -> None:
    """Gather scenes with and without faces, for the detector."""
    options.require_extra("train", "torch")
    from streamwatch.research.networks import sources

    say(f"Wrote {sources.write_scenes(archive, wider, faceless or [])} scenes to {archive}.")


def train(
    network: Annotated[Literal["encoder", "aligner", "detector"], typer.Argument()],
    archive: Annotated[Path, typer.Argument(help="From `chips` or, for the detector, from `scenes`.")],
    output: Annotated[Path, typer.Argument(help="The ONNX file to write, again at each checkpoint.")],
    also: Annotated[list[Path] | None, typer.Option(metavar="ZIP", help="More archives of chips.")] = None,
    teacher: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A MobileFaceNet for the encoder; YuNet for the detector.")
    ] = None,
    from_scratch: Annotated[
        bool, typer.Option("--from-scratch", help="A new encoder's first stage, from random weights.")
    ] = False,
    minutes: Annotated[float, typer.Option(min=0.001, help="How long to train.")] = 60,
    start: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Weights to resume from.  [default: bundled]")
    ] = None,
    learning_rate: Annotated[float | None, typer.Option(min=0, help="It falls to zero over the run.")] = None,
    threads: Annotated[int | None, typer.Option(min=1, help="[default: all cores]")] = None,
    seed: int = 0,
) -> None:
    """Train a network further, on a GPU if PyTorch finds one."""
    options.require_extra("train", "torch", "onnx")
    import torch

    from streamwatch.faces.runtime import WEIGHTS
    from streamwatch.files import check_writable
    from streamwatch.machine import cores
    from streamwatch.outputs import NETWORK
    from streamwatch.research.networks import aligner, detector, encoder
    from streamwatch.research.networks.optimisation import DEVICE, Schedule

    archives = [archive, *(also or [])]
    for each in archives:
        _check_archive(each)
    if (from_scratch and (start or network != "encoder")) or (also and network == "detector"):
        raise InputError("--from-scratch is for an encoder without --start, and --also is not for the detector")
    check_writable(output, NETWORK)
    torch.set_num_threads(threads or cores())
    torch.set_flush_denormal(True)
    schedule = Schedule(
        minutes, learning_rate or (RATE_FROM_SCRATCH if from_scratch else LEARNING_RATES[network]), seed
    )
    weights = start or WEIGHTS / f"{network}.onnx"
    if network == "aligner":
        checkpoints = aligner.train(archives, weights, output, schedule)
    elif network == "detector":
        checkpoints = detector.train(archive, teacher, weights, output, schedule)
    elif teacher:
        checkpoints = encoder.train(archives, teacher, None if from_scratch else weights, output, schedule)
    else:
        raise InputError("the encoder learns from another network: name its ONNX file with --teacher")
    for checkpoint in checkpoints:
        say(f"{checkpoint.steps} steps on {DEVICE.type}, loss {checkpoint.loss:.4f}")


def quantise(
    network: Annotated[Literal["encoder", "detector"], typer.Argument()],
    archive: Annotated[Path, typer.Argument(help="From `chips` or, for the detector, from `scenes`.")],
    weights: Annotated[Path, typer.Argument(help="The ONNX file from `train`.")],
) -> None:
    """Write a network's 8-bit copy beside it."""
    options.require_extra("train", "onnx")
    from streamwatch.research.networks.quantise import quantise

    _check_archive(archive)
    say(f"Wrote {quantise(network, archive, weights)}.")


def _check_archive(archive: Path) -> None:
    import zipfile

    if not zipfile.is_zipfile(archive):
        raise InputError(f"{archive}: not a ZIP file")


COMMANDS = (chips, scenes, train, quantise)
