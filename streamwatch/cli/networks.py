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
LEARNING_RATES = {"encoder": 0.009, "aligner": 0.04, "detector": 0.012}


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
    minutes: Annotated[float, typer.Option(min=0.001, help="How long to train.")] = 60,
    start: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Weights to resume from.  [default: bundled]")
    ] = None,
    learning_rate: Annotated[float | None, typer.Option(min=0, help="A step's size, over its tensor's spread.")] = None,
    threads: Annotated[int | None, typer.Option(min=1, help="[default: all cores]")] = None,
    seed: int = 0,
) -> None:
    """Train a network further, on a GPU if PyTorch finds one."""
    options.require_extra("train", "torch", "onnx")
    from importlib import import_module

    import torch

    from streamwatch.faces.runtime import WEIGHTS
    from streamwatch.files import check_writable
    from streamwatch.machine import cores
    from streamwatch.outputs import NETWORK
    from streamwatch.research.networks.optimisation import DEVICE, Schedule

    _check_archive(archive)
    check_writable(output, NETWORK)
    torch.set_num_threads(threads or cores())
    torch.set_flush_denormal(True)
    schedule = Schedule(minutes, learning_rate or LEARNING_RATES[network], seed)
    trainer = import_module(f"streamwatch.research.networks.{network}")
    for checkpoint in trainer.train(archive, start or WEIGHTS / f"{network}.onnx", output, schedule):
        say(f"{checkpoint.steps} steps on {DEVICE.type}, loss {checkpoint.loss:.4f}")


def quantise(
    network: Annotated[Literal["encoder", "detector"], typer.Argument()],
    archive: Annotated[Path, typer.Argument(help="From `chips` or, for the detector, from `scenes`.")],
    weights: Annotated[Path, typer.Argument(help="The ONNX file from `train`.")],
) -> None:
    """Write a network's 8-bit copy beside it."""
    options.require_extra("train", "onnx", "dlib")
    from streamwatch.research.networks.quantise import quantise

    _check_archive(archive)
    say(f"Wrote {quantise(network, archive, weights)}.")


def _check_archive(archive: Path) -> None:
    import zipfile

    if not zipfile.is_zipfile(archive):
        raise InputError(f"{archive}: not a ZIP file")


COMMANDS = (chips, scenes, train, quantise)
